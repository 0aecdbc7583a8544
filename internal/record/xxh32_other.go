//go:build !amd64

package record

func (x *xxh32) mixWide(p []byte) []byte { return p }
