package record

import (
	"io"
	"time"

	"github.com/klauspost/compress/zstd"
)

const (
	// maxZstdWindow is the most history that a frame may ask for. It is what
	// level 22 asks for, and where consumers' decoders stop.
	maxZstdWindow = 128 << 20
	// zstdHistory is how far back a frame may really refer: all that the levels
	// up to 19 use, and more than any batch of an ordinary size can.
	zstdHistory           = 1 << zstdHistoryLog
	zstdHistoryLog        = 23
	zstdHistoryDescriptor = (zstdHistoryLog - 10) << 3
	// zstdEncoderWindow covers a batch of the default largest size.
	zstdEncoderWindow = 1 << 20

	// A frame starts with a magic number, flags and, unless the flags say that
	// it is a single segment, a byte that describes its window.
	zstdFlagsAt       = 4
	zstdSingleSegment = 0x20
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
	return now != now.Round(0) // Equal would ignore the reading
}

type zstdDecoder struct {
	*zstd.Decoder
	start [zstdFlagsAt + 2]byte
	input splicedReader
}

func (d *zstdDecoder) open(data []byte) error {
	if d.Decoder == nil {
		// With a concurrency of one it starts no goroutine and needs no Close.
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1),
			zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(zstdHistory))
		if err != nil {
			return err
		}
		d.Decoder = decoder
	}
	var header zstd.Header
	if err := header.Decode(data); err != nil {
		return err
	}
	if len(data) < len(d.start) {
		return io.ErrUnexpectedEOF
	}
	window, rest := header.WindowSize, data[len(d.start):]
	if header.SingleSegment {
		window, rest = header.FrameContentSize, data[zstdFlagsAt+1:]
	}
	switch {
	case window > maxZstdWindow:
		return zstd.ErrWindowSizeExceeded
	case window > zstdHistory:
		// The decoder allocates the whole window up front, and the highest
		// levels ask for theirs however small the batch. Show it a smaller one.
		copy(d.start[:], data)
		d.start[zstdFlagsAt] &^= zstdSingleSegment
		d.start[zstdFlagsAt+1] = zstdHistoryDescriptor
		d.input = splicedReader{d.start[:], rest}
	default:
		d.input = splicedReader{data, nil}
	}
	return d.Reset(&d.input)
}

func (d *zstdDecoder) release() bool {
	d.input = splicedReader{}
	return true
}

// splicedReader reads head and then tail.
type splicedReader struct{ head, tail []byte }

func (r *splicedReader) Read(p []byte) (int, error) {
	if len(r.head) == 0 {
		if r.head, r.tail = r.tail, nil; len(r.head) == 0 {
			return 0, io.EOF
		}
	}
	n := copy(p, r.head)
	r.head = r.head[n:]
	return n, nil
}

func newZstdEncoder() (*zstd.Encoder, error) {
	return zstd.NewWriter(io.Discard, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
		zstd.WithWindowSize(zstdEncoderWindow), zstd.WithLowerEncoderMem(true))
}
