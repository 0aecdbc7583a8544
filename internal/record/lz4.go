package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/bits"

	"github.com/pierrec/lz4/v4"
)

// An LZ4 frame is a magic number, a descriptor (flags, block size, maybe the
// content's size), a checksum byte, blocks that each follow their size, and a
// zero size.
const (
	lz4Magic = "\x04\x22\x4d\x18"

	lz4ContentChecksum = 0x04
	lz4ContentSize     = 0x08
	lz4BlockChecksum   = 0x10
	// lz4Required is version 1 with independent blocks. Any other bit but the
	// three above is one that Java clients cannot read.
	lz4Required = 0x60

	lz4StoredBlock = 1 << 31
)

// lz4HeaderSize returns the size of the frame's header, checksum included.
func lz4HeaderSize(frame []byte) (int, error) {
	size := len(lz4Magic) + 3
	if len(frame) < size || !bytes.HasPrefix(frame, []byte(lz4Magic)) {
		return 0, errors.New("it does not start with an LZ4 frame header")
	}
	if frame[len(lz4Magic)]&lz4ContentSize != 0 {
		size += 8
	}
	if len(frame) < size {
		return 0, io.ErrUnexpectedEOF
	}
	return size, nil
}

// checkLZ4Frame checks that data is one whole frame that every client can
// read. The library alone would take several, and linked blocks.
func checkLZ4Frame(data []byte) error {
	at, err := lz4HeaderSize(data)
	if err != nil {
		return err
	}
	flags := data[len(lz4Magic)]
	if flags&^(lz4ContentChecksum|lz4ContentSize|lz4BlockChecksum) != lz4Required {
		return errors.New("its frame needs linked blocks, a dictionary or another version, which Java clients cannot read")
	}
	for {
		if len(data)-at < 4 {
			return io.ErrUnexpectedEOF
		}
		size := int(binary.LittleEndian.Uint32(data[at:]) &^ lz4StoredBlock)
		if at += 4; size == 0 {
			break
		}
		if size > len(data)-at {
			return io.ErrUnexpectedEOF
		}
		if at += size; flags&lz4BlockChecksum != 0 {
			at += 4
		}
	}
	if flags&lz4ContentChecksum != 0 {
		at += 4
	}
	if at != len(data) {
		return errors.New("its frame does not end where the batch does")
	}
	return nil
}

// repairLZ4Header rewrites the frame's header checksum. Producers of format v0
// computed it over the wrong bytes, so there it says nothing.
func repairLZ4Header(frame []byte) {
	if size, err := lz4HeaderSize(frame); err == nil {
		frame[size-1] = byte(shortXXH32(frame[len(lz4Magic):size-1]) >> 8)
	}
}

// shortXXH32 is xxHash32 with seed 0, for fewer than 16 bytes. The lz4 module
// does not export its own.
func shortXXH32(b []byte) uint32 {
	const prime1, prime2, prime3, prime4, prime5 = 2654435761, 2246822519, 3266489917, 668265263, 374761393
	h := prime5 + uint32(len(b))
	for ; len(b) >= 4; b = b[4:] {
		h = bits.RotateLeft32(h+binary.LittleEndian.Uint32(b)*prime3, 17) * prime4
	}
	for _, c := range b {
		h = bits.RotateLeft32(h+uint32(c)*prime5, 11) * prime1
	}
	h = (h ^ h>>15) * prime2
	h = (h ^ h>>13) * prime3
	return h ^ h>>16
}

type lz4Decoder struct {
	*lz4.Reader
	data bytes.Reader
}

func (d *lz4Decoder) open(data []byte) error {
	if d.Reader == nil {
		d.Reader = lz4.NewReader(nil)
	}
	d.data.Reset(data)
	d.Reset(&d.data)
	return checkLZ4Frame(data)
}

// Read asks for one block of the usual size. The library inflates a block straight
// into a buffer that can hold it, and any other through a copy.
func (d *lz4Decoder) Read(p []byte) (int, error) {
	return d.Reader.Read(p[:min(len(p), int(lz4.Block64Kb))])
}

func (d *lz4Decoder) release() bool {
	d.data.Reset(nil)
	d.Reset(nil)
	return true
}

func newLZ4Encoder() (*lz4.Writer, error) {
	w := lz4.NewWriter(io.Discard)
	return w, w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false))
}
