package record

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// windowSize is how much of a compressed batch is in the clear at a time.
const windowSize = 128 << 10

// A decoder decompresses one batch after another.
type decoder interface {
	io.Reader
	// open starts on a batch's compressed bytes.
	open(data []byte) error
	// release lets go of those bytes, and reports whether the decoder is worth
	// keeping: one that an unusual batch has made large is not.
	release() bool
}

// inflaters holds idle inflaters by codec. The collector empties a sync.Pool
// that is not in use, so an idle node keeps none.
var inflaters [Zstd + 1]sync.Pool

// inflater feeds a stream from a decoder up to a limit.
type inflater struct {
	codec    Codec
	decoder  decoder
	window   []byte
	maxBytes int
	inflated int
	ended    bool
}

func openInflater(codec Codec, data []byte, maxBytes int) (*inflater, error) {
	if codec > Zstd {
		return nil, fmt.Errorf("compression codec %d is unknown", codec)
	}
	var f *inflater
	if poolable(codec) {
		f, _ = inflaters[codec].Get().(*inflater)
	}
	if f == nil {
		f = &inflater{codec: codec, decoder: newDecoder(codec), window: make([]byte, windowSize)}
	}
	f.maxBytes, f.inflated, f.ended = maxBytes, 0, false
	if err := f.decoder.open(data); err != nil {
		f.close()
		return nil, f.explain(err)
	}
	return f, nil
}

func newDecoder(codec Codec) decoder {
	switch codec {
	case Gzip:
		return new(gzipDecoder)
	case Snappy:
		return new(snappyDecoder)
	case LZ4:
		return new(lz4Decoder)
	default:
		return new(zstdDecoder)
	}
}

func (f *inflater) close() {
	if !f.decoder.release() || !poolable(f.codec) {
		return
	}
	if len(f.window) > windowSize {
		f.window = make([]byte, windowSize)
	}
	inflaters[f.codec].Put(f)
}

// refill returns unread followed by more bytes: at least n in all, unless the
// data ends first. The window grows only as bytes arrive, never on the word of
// a length field.
func (f *inflater) refill(unread []byte, n int) ([]byte, error) {
	if f.ended {
		return unread, nil
	}
	have := copy(f.window, unread)
	for have < n && !f.ended {
		if have == len(f.window) {
			grown := make([]byte, min(n, 4*have))
			copy(grown, f.window)
			f.window = grown
		}
		read, err := f.decoder.Read(f.window[have:])
		have += read
		if f.inflated += read; f.inflated > f.maxBytes {
			return nil, errInflatedTooLarge
		}
		// Only a bare io.EOF is a clean end: decoders wrap it when data is cut off.
		if f.ended = err == io.EOF; err != nil && !f.ended { //nolint:errorlint // see above
			return nil, f.explain(err)
		}
	}
	return f.window[:have], nil
}

// codecError is a failure of the compressed data itself, as opposed to the
// records within.
type codecError struct {
	codec Codec
	cause error
}

func (e *codecError) Error() string {
	return fmt.Sprintf("the %s data is damaged: %v", e.codec, e.cause)
}

func (f *inflater) explain(err error) error {
	if errors.Is(err, errInflatedTooLarge) {
		return err
	}
	return &codecError{f.codec, err}
}

type gzipDecoder struct {
	gzip.Reader
	data bytes.Reader
}

func (d *gzipDecoder) open(data []byte) error {
	d.data.Reset(data)
	return d.Reset(&d.data)
}

func (d *gzipDecoder) release() bool {
	d.data.Reset(nil)
	return true
}
