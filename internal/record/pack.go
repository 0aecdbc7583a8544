package record

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
)

var errPackedTooLarge = errors.New("the batch is too large")

// An encoder compresses one batch after another.
type encoder interface {
	io.WriteCloser
	Reset(out io.Writer)
}

// encoders holds idle encoders by codec.
var encoders [Zstd + 1]sync.Pool

func takeEncoder(codec Codec) (encoder, error) {
	if codec < Gzip || codec > Zstd {
		return nil, fmt.Errorf("compression codec %d is unknown", codec)
	}
	if poolable(codec) {
		if e, ok := encoders[codec].Get().(encoder); ok {
			return e, nil
		}
	}
	switch codec {
	case Gzip:
		return gzip.NewWriter(io.Discard), nil
	case Snappy:
		return new(snappyEncoder), nil
	case LZ4:
		return newLZ4Encoder()
	default:
		return newZstdEncoder()
	}
}

// cappedBuffer collects bytes up to a limit.
type cappedBuffer struct {
	bytes    []byte
	maxBytes int
}

func (c *cappedBuffer) Write(p []byte) (int, error) {
	if len(p) > c.maxBytes-len(c.bytes) {
		return 0, errPackedTooLarge
	}
	c.bytes = append(c.bytes, p...)
	return len(p), nil
}

// packer appends records to a header, compressing them as they come. Its first
// error sticks, and finish returns it.
type packer struct {
	codec   Codec
	encoder encoder // nil for plain records
	out     cappedBuffer
	lead    [maxLeadSize]byte
	err     error
}

func newPacker(header Batch, codec Codec, maxBytes int) *packer {
	header.setCodec(codec)
	return packInto(header, codec, maxBytes)
}

// packInto is newPacker for bytes that are no batch's header.
func packInto(dst []byte, codec Codec, maxBytes int) *packer {
	p := &packer{codec: codec, out: cappedBuffer{bytes: dst, maxBytes: maxBytes}}
	if codec != None {
		if p.encoder, p.err = takeEncoder(codec); p.err == nil {
			p.encoder.Reset(&p.out)
		}
	}
	return p
}

func (p *packer) Write(b []byte) (int, error) {
	if p.write(b); p.err != nil {
		return 0, p.err
	}
	return len(b), nil
}

func (p *packer) write(b []byte) {
	switch {
	case p.err != nil:
	case p.codec == None:
		_, p.err = p.out.Write(b)
	default:
		_, p.err = p.encoder.Write(b)
	}
}

// writeLead starts a record, of which restSize bytes from the key on must follow.
func (p *packer) writeLead(timestampDelta int64, offsetDelta, restSize int) {
	p.write(appendLead(p.lead[:0], timestampDelta, offsetDelta, restSize))
}

// finish returns the header and the records, yet to be sealed.
func (p *packer) finish() (Batch, error) {
	if p.err == nil && p.codec != None {
		if p.err = p.encoder.Close(); p.err == nil && poolable(p.codec) {
			p.encoder.Reset(io.Discard)
			encoders[p.codec].Put(p.encoder)
		}
	}
	return p.out.bytes, p.err
}
