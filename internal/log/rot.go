package log

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"iter"
	"math/bits"
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

// A flaw in the last thing written is what a crash leaves, and costs nothing that was
// acknowledged. But the write may have been whole, and have rotted since. A torn
// write lacks sectors. One that is right but for a single byte has rotted.

// wrongBytes yields each byte whose change would explain why data does not have the
// stored CRC-32C, with the bits that would have changed. One in the stored CRC is at -1.
// By chance, there is one for every 16 MiB.
func wrongBytes(data []byte, stored uint32) iter.Seq2[int, byte] {
	return func(yield func(at int, changed byte) bool) {
		diff := crc32.Checksum(data, castagnoli) ^ stored
		if diff == 0 || diff>>(bits.TrailingZeros32(diff)&^7) <= 0xff && !yield(-1, 0) {
			return
		}
		// The CRC is linear, so running the difference backwards leads to its cause.
		var table [256]struct{ index, entry uint32 }
		for i := range 256 {
			entry := ^crc32.Update(^uint32(0), castagnoli, []byte{byte(i)})
			table[entry>>24].index, table[entry>>24].entry = uint32(i), entry
		}
		for at := len(data) - 1; at >= 0; at-- {
			t := table[diff>>24]
			if diff = (diff^t.entry)<<8 | t.index; diff <= 0xff && !yield(at, byte(diff)) {
				return
			}
		}
	}
}

func isZeros(data []byte) bool { return len(bytes.TrimLeft(data, "\x00")) == 0 }

// sectorAt returns what data, which lies at a position, has of the sector of one of its bytes.
func sectorAt(data []byte, position int64, at int) []byte {
	start := at - int((position+int64(at))%frameAlignBytes)
	return data[max(start, 0):min(start+frameAlignBytes, len(data))]
}

// lacksSector reports whether a batch has the zeros of a sector that was never written.
// The few zeros that it may end with anyway do not count.
func lacksSector(batch []byte, position int64) bool {
	const fewBytes = 8
	for at := int(frameAlignBytes - position%frameAlignBytes); at+fewBytes < len(batch); at += frameAlignBytes {
		if isZeros(sectorAt(batch, position, at)) {
			return true
		}
	}
	return false
}

// otherLengths yields the lengths up to limit that differ from n in one byte.
func otherLengths(n uint32, limit int, yield func(int) bool) bool {
	for shift := 0; shift < 32; shift += 8 {
		for change := uint32(1); change <= 0xff; change++ {
			if other := int64(n ^ change<<shift); other <= int64(limit) && yield(int(other)) {
				return true
			}
		}
	}
	return false
}

// mayBeFrame reports whether a header is that of the frame at position, but for a byte.
func mayBeFrame(header []byte, position int64, salt uint64) bool {
	if len(header) < frameHeaderBytes {
		return false
	}
	wrong := 0
	for i, want := range binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(position)), salt) {
		if header[8+i] != want {
			wrong++
		}
	}
	return wrong <= 1
}

// frameHasRotted is for data that should start with a frame, and does not. Among the
// bytes of a large frame, one is likely to explain a torn write by chance, so the
// payload must also make sense once that byte is put right.
func frameHasRotted(data []byte, position int64, salt uint64, makesSense func(payload []byte) bool) bool {
	if !mayBeFrame(data, position, salt) {
		return false
	}
	data = slices.Clone(data)
	n, inPlace := frameLength(data, position, salt)
	isSound := func() bool { _, ok := openFrame(data, position, salt); return ok }
	if !inPlace {
		binary.BigEndian.PutUint64(data[8:], uint64(position))
		binary.BigEndian.PutUint64(data[16:], salt)
		return isSound()
	}
	if n <= len(data)-frameHeaderBytes {
		end := frameHeaderBytes + n
		// The last sector may hold just one byte of the frame, and show only by its padding that it is old.
		padded := isZeros(data[end:min(frameBytes(n), len(data))])
		for at, changed := range wrongBytes(data[4:end], binary.BigEndian.Uint32(data)) {
			if at < 0 || frameBytes(n) == frameAlignBytes {
				return true
			}
			mended := slices.Clone(data[:end])
			if mended[4+at] ^= changed; padded && !isZeros(sectorAt(data, 0, 4+at)) && makesSense(mended[frameHeaderBytes:]) {
				return true
			}
		}
	}
	return otherLengths(uint32(n), len(data)-frameHeaderBytes, func(other int) bool {
		binary.BigEndian.PutUint32(data[4:], uint32(other))
		return isSound()
	})
}

// rottedBatchBytes returns the size of the batch that data starts with, if that has
// rotted, or else 0. The batch has some flaw, and belongs at a position and an offset.
func rottedBatchBytes(data []byte, position int64, offset kafka.Offset) (size int) {
	const atLength, prefixBytes, atCRC, atCovered = 8, 12, 17, 21
	if len(data) < record.HeaderSize {
		return 0
	}
	// A first sector that was never written is zeros, but so are the first bytes of an offset.
	lead := sectorAt(data, position, 0)
	if isZeros(lead) && !bytes.HasPrefix(binary.BigEndian.AppendUint64(nil, uint64(offset)), lead) {
		return 0
	}
	stated, stored := binary.BigEndian.Uint32(data[atLength:]), binary.BigEndian.Uint32(data[atCRC:])
	matches := func(length int) bool {
		size = prefixBytes + length
		return size >= record.HeaderSize && crc32.Checksum(data[atCovered:size], castagnoli) == stored
	}
	if int64(stated) <= int64(len(data)-prefixBytes) {
		if matches(int(stated)) {
			return size
		}
		// In a large batch, some byte is likely to explain a missing sector by chance.
		if size >= record.HeaderSize && !lacksSector(data[:size], position) {
			for at := range wrongBytes(data[atCovered:size], stored) {
				if at < 0 || !isZeros(sectorAt(data[:size], position, atCovered+at)) {
					return size
				}
			}
		}
	}
	if otherLengths(stated, len(data)-prefixBytes, matches) {
		return size
	}
	return 0
}

// maxRotBytes bounds what a recovery reads to tell rot from a torn write.
const maxRotBytes = 2 << 20

// rottedEnd returns the end of the records that are lost if the active segment is cut
// at its flaw, if that has rotted, or else 0.
func (r *recovery) rottedEnd() (end kafka.Offset) {
	seg := r.active()
	if r.cutting {
		return 0 // what follows the end may be what a truncation has dropped
	}
	c := cursor{file: &seg.data, position: seg.size, end: r.sizes[seg.data.path]}
	_ = seg.data.use(func(vfs.File) error { // what cannot be read proves nothing
		data, err := c.peek(int(min(c.end-c.position, maxRotBytes)))
		size := rottedBatchBytes(data, c.position, r.end)
		if size == 0 {
			return err
		}
		if end = r.end + 1; data.CheckHeader() == nil && data.LastOffset()-data.BaseOffset() < kafka.Offset(data.Count()) {
			end = r.end + kafka.Offset(data.Count())
		}
		c.position += int64(size)
		return c.each(func(b record.Batch) error {
			if b.BaseOffset() != end {
				return errStop
			}
			end = b.LastOffset() + 1
			return nil
		})
	})
	return end
}
