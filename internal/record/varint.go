package record

import "math/bits"

const (
	maxVarintSize  = 5
	maxVarlongSize = 10
)

// varlong reads the zigzag number at b[at:] and returns it with the position
// after it. A number that is cut off or too long gives a negative position, and
// so does a negative at: a run of reads needs one check, at its end.
func varlong(b []byte, at int) (int64, int) {
	var u uint64
	for shift := uint(0); shift < 7*maxVarlongSize && uint(at) < uint(len(b)); shift += 7 {
		c := b[at]
		at++
		u |= uint64(c&0x7f) << (shift & 63)
		if c < 0x80 {
			return int64(u>>1) ^ -int64(u&1), at
		}
	}
	return 0, -1
}

// varint is varlong for a 32-bit number.
func varint(b []byte, at int) (int, int) {
	var u uint32
	for shift := uint(0); shift < 7*maxVarintSize && uint(at) < uint(len(b)); shift += 7 {
		c := b[at]
		at++
		u |= uint32(c&0x7f) << (shift & 31)
		if c < 0x80 {
			return int(int32(u>>1) ^ -int32(u&1)), at
		}
	}
	return 0, -1
}

// varintSize returns how many bytes binary.AppendVarint writes for v.
func varintSize(v int64) int {
	return (bits.Len64(uint64(v<<1^v>>63)|1) + 6) / 7
}
