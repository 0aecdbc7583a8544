package record

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
)

// Snappy comes as one raw block, or in the Java client's "xerial" framing: a
// header, then blocks that each follow their 32-bit size.
const (
	xerialMagic     = "\x82SNAPPY\x00"
	xerialHeader    = xerialMagic + "\x00\x00\x00\x01" + "\x00\x00\x00\x01" // version, oldest reader
	xerialBlockSize = 32 << 10

	// maxSnappyRatio is the most that a block can inflate: its densest element
	// gives 64 bytes for 3.
	maxSnappyRatio = 22
	// maxKeptSnappyBlock covers the largest batch that clients send by default.
	maxKeptSnappyBlock = 2 << 20
)

// snappyDecoder holds one block at a time. A block can refer to any earlier
// byte of itself, so it cannot be read in pieces.
type snappyDecoder struct {
	data   []byte
	framed bool
	block  []byte
	unread []byte
}

func (d *snappyDecoder) open(data []byte) error {
	d.data, d.unread = data, nil
	if d.framed = bytes.HasPrefix(data, []byte(xerialMagic)); d.framed {
		if len(data) < len(xerialHeader) {
			return io.ErrUnexpectedEOF
		}
		d.data = data[len(xerialHeader):]
	}
	return nil
}

func (d *snappyDecoder) release() bool {
	d.data = nil
	return cap(d.block) <= maxKeptSnappyBlock
}

func (d *snappyDecoder) Read(p []byte) (int, error) {
	for len(d.unread) == 0 {
		if len(d.data) == 0 {
			return 0, io.EOF
		}
		if err := d.nextBlock(); err != nil {
			return 0, err
		}
	}
	n := copy(p, d.unread)
	d.unread = d.unread[n:]
	return n, nil
}

func (d *snappyDecoder) nextBlock() error {
	packed := d.data
	d.data = nil
	if d.framed {
		if len(packed) < 4 || uint64(binary.BigEndian.Uint32(packed)) > uint64(len(packed)-4) {
			return io.ErrUnexpectedEOF
		}
		end := 4 + int(binary.BigEndian.Uint32(packed))
		packed, d.data = packed[4:end], packed[end:]
	}
	size, err := snappy.DecodedLen(packed)
	switch {
	case err != nil:
		return err
	case size/maxSnappyRatio > len(packed):
		return snappy.ErrCorrupt
	case size > MaxInflatedBytes:
		return errInflatedTooLarge
	}
	d.block = slices.Grow(d.block[:0], size)
	// The lax decoder also takes S2's extensions, which no consumer could read.
	d.unread, err = snappy.DecodeStrict(d.block[:size], packed)
	return err
}

// snappyEncoder writes the xerial framing, which every client reads.
type snappyEncoder struct {
	out     io.Writer
	pending []byte
	frame   []byte
}

func (e *snappyEncoder) Reset(out io.Writer) {
	e.out, e.pending, e.frame = out, e.pending[:0], append(e.frame[:0], xerialHeader...)
}

func (e *snappyEncoder) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if len(e.pending) == xerialBlockSize {
			if err := e.flush(); err != nil {
				return 0, err
			}
		}
		n := min(len(rest), xerialBlockSize-len(e.pending))
		e.pending, rest = append(e.pending, rest[:n]...), rest[n:]
	}
	return len(p), nil
}

func (e *snappyEncoder) Close() error { return e.flush() }

func (e *snappyEncoder) flush() error {
	at := len(e.frame)
	frame := slices.Grow(e.frame, 4+s2.MaxEncodedLen(len(e.pending)))
	block := s2.EncodeSnappy(frame[at+4:cap(frame)], e.pending)
	frame = append(binary.BigEndian.AppendUint32(frame, uint32(len(block))), block...)
	e.frame, e.pending = frame[:0], e.pending[:0]
	_, err := e.out.Write(frame)
	return err
}
