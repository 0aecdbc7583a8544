package record

import "strconv"

// Codec is a way to compress a batch's records.
type Codec int8

// The codecs, by their number in a batch's attributes.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// String gives the name that producers' compression.type uses.
func (c Codec) String() string {
	if c < None || c > Zstd {
		return "codec " + strconv.Itoa(int(c))
	}
	return [...]string{"none", "gzip", "snappy", "lz4", "zstd"}[c]
}

// TopicCodec returns the codec that a topic's compression.type asks for. It
// reports false for "producer", which keeps each batch's own.
func TopicCodec(compressionType string) (Codec, bool) {
	if compressionType == "uncompressed" {
		return None, true
	}
	for c := Gzip; c <= Zstd; c++ {
		if compressionType == c.String() {
			return c, true
		}
	}
	return None, false
}
