package record

import (
	"encoding/binary"
	"math/bits"
)

const (
	xxhPrime1, xxhPrime2, xxhPrime3, xxhPrime4, xxhPrime5 uint32 = 2654435761, 2246822519, 3266489917, 668265263, 374761393

	xxhStripeBytes = 16
)

// xxh32 is xxHash32 with seed 0, the checksum of LZ4 frames. The lz4 module does not
// export its own. The zero value has seen nothing.
type xxh32 struct {
	lanes  [4]uint32
	length uint64
	tail   [xxhStripeBytes]byte
}

func sumXXH32(p []byte) uint32 {
	var x xxh32
	x.write(p)
	return x.sum()
}

func (x *xxh32) write(p []byte) {
	if x.length == 0 {
		prime1 := xxhPrime1 // as constants, these would overflow
		x.lanes = [4]uint32{prime1 + xxhPrime2, xxhPrime2, 0, -prime1}
	}
	held := int(x.length % xxhStripeBytes)
	if x.length += uint64(len(p)); held > 0 {
		n := copy(x.tail[held:], p)
		if p = p[n:]; held+n < xxhStripeBytes {
			return
		}
		x.mix(x.tail[:])
	}
	copy(x.tail[:], x.mix(p))
}

// mix takes in whole stripes, and returns the rest.
func (x *xxh32) mix(p []byte) []byte {
	p = x.mixWide(p)
	a, b, c, d := x.lanes[0], x.lanes[1], x.lanes[2], x.lanes[3]
	at := 0
	for ; at+xxhStripeBytes <= len(p); at += xxhStripeBytes {
		stripe := p[at : at+xxhStripeBytes : at+xxhStripeBytes]
		a = bits.RotateLeft32(a+binary.LittleEndian.Uint32(stripe)*xxhPrime2, 13) * xxhPrime1
		b = bits.RotateLeft32(b+binary.LittleEndian.Uint32(stripe[4:])*xxhPrime2, 13) * xxhPrime1
		c = bits.RotateLeft32(c+binary.LittleEndian.Uint32(stripe[8:])*xxhPrime2, 13) * xxhPrime1
		d = bits.RotateLeft32(d+binary.LittleEndian.Uint32(stripe[12:])*xxhPrime2, 13) * xxhPrime1
	}
	x.lanes = [4]uint32{a, b, c, d}
	return p[at:]
}

func (x *xxh32) sum() uint32 {
	h := xxhPrime5
	if x.length >= xxhStripeBytes {
		h = bits.RotateLeft32(x.lanes[0], 1) + bits.RotateLeft32(x.lanes[1], 7) + bits.RotateLeft32(x.lanes[2], 12) + bits.RotateLeft32(x.lanes[3], 18)
	}
	h += uint32(x.length)
	rest := x.tail[:x.length%xxhStripeBytes]
	for ; len(rest) >= 4; rest = rest[4:] {
		h = bits.RotateLeft32(h+binary.LittleEndian.Uint32(rest)*xxhPrime3, 17) * xxhPrime4
	}
	for _, c := range rest {
		h = bits.RotateLeft32(h+uint32(c)*xxhPrime5, 11) * xxhPrime1
	}
	h = (h ^ h>>15) * xxhPrime2
	h = (h ^ h>>13) * xxhPrime3
	return h ^ h>>16
}
