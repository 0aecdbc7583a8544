package lines

import (
	"errors"
	"io"
	"os"
)

var errStopped = errors.New("stopped")

// Input is a reader that can be told to stop. A read of standard input cannot
// itself be interrupted, so the goroutine that makes it may outlive Close until
// the process ends.
type Input struct {
	interrupted, failed <-chan struct{}
	chunks              chan chunk
	closed              chan struct{}
	current             chunk
}

type chunk struct {
	data []byte
	err  error
}

// NewInput returns a reader of in that fails once either channel is closed.
func NewInput(in io.Reader, interrupted, failed <-chan struct{}) *Input {
	i := &Input{interrupted: interrupted, failed: failed, chunks: make(chan chunk), closed: make(chan struct{})}
	go func() {
		// The one is filled while the other is read.
		filling, other := make([]byte, blockBytes), make([]byte, blockBytes)
		for err := error(nil); err == nil; filling, other = other, filling {
			var n int
			n, err = in.Read(filling)
			select {
			case i.chunks <- chunk{filling[:n], err}:
			case <-i.closed:
				return
			}
		}
	}()
	return i
}

func (i *Input) Read(p []byte) (int, error) {
	for len(i.current.data) == 0 {
		// Ctrl-C also ends the writer of a pipe, and what it left is no last line.
		select {
		case <-i.interrupted:
			return 0, errStopped
		default:
		}
		if i.current.err != nil {
			return 0, i.current.err
		}
		select {
		case i.current = <-i.chunks:
		case <-i.interrupted:
		case <-i.failed:
			return 0, errStopped
		}
	}
	n := copy(p, i.current.data)
	i.current.data = i.current.data[n:]
	return n, nil
}

// hasMore reports whether bytes have come that were not read. It drops them.
func (i *Input) hasMore() bool {
	select {
	case next := <-i.chunks:
		return len(next.data) > 0
	default:
		return false
	}
}

// Close ends the reading.
func (i *Input) Close() { close(i.closed) }

// IsTerminal reports whether a person types what in gives.
func IsTerminal(in io.Reader) bool {
	info := statOf(in)
	if info == nil || info.Mode()&os.ModeCharDevice == 0 {
		return false
	}
	null, err := os.Stat(os.DevNull)
	return err != nil || !os.SameFile(info, null)
}

func isRegularFile(in io.Reader) bool {
	info := statOf(in)
	return info != nil && info.Mode().IsRegular()
}

// statOf returns nil unless in is an open file.
func statOf(in io.Reader) os.FileInfo {
	if file, ok := in.(*os.File); ok {
		if info, err := file.Stat(); err == nil {
			return info
		}
	}
	return nil
}
