package record

import (
	"bytes"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"
)

const (
	// maxZstdWindow is the most history that a frame may ask for. It is what
	// level 22 uses, and where the reference decoder stops too.
	maxZstdWindow = 128 << 20
	// maxKeptZstdWindow covers the levels up to 19.
	maxKeptZstdWindow = 8 << 20
	// zstdEncoderWindow covers a batch of the default largest size.
	zstdEncoderWindow = 1 << 20
)

// poolable reports whether the caller may share coders of this codec with other
// goroutines. zstd's hold channels, and a channel made inside a
// testing/synctest bubble is fatal to use outside it. Only in a bubble does the
// time lack a monotonic reading.
func poolable(codec Codec) bool {
	if codec != Zstd {
		return true
	}
	now := time.Now()
	return now != now.Round(0) //nolint:staticcheck // Equal would ignore the reading
}

type zstdDecoder struct {
	*zstd.Decoder
	data  bytes.Reader
	large bool
}

func (d *zstdDecoder) open(data []byte) error {
	if d.Decoder == nil {
		// With a concurrency of one it starts no goroutine and needs no Close.
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1),
			zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return err
		}
		d.Decoder = decoder
	}
	var header zstd.Header
	if err := header.Decode(data); err != nil {
		return err
	}
	d.large = header.WindowSize > maxKeptZstdWindow || header.FrameContentSize > maxKeptZstdWindow
	d.data.Reset(data)
	return d.Reset(&d.data)
}

func (d *zstdDecoder) release() bool {
	d.data.Reset(nil)
	return !d.large
}

func newZstdEncoder() (*zstd.Encoder, error) {
	return zstd.NewWriter(io.Discard, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
		zstd.WithWindowSize(zstdEncoderWindow), zstd.WithLowerEncoderMem(true))
}
