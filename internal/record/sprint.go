package record

import (
	"math"

	"github.com/klamm-io/klamm/internal/kafka"
)

// sprint passes over the sound, ordinary records that b starts with, numbered
// from index up to count, and returns the bytes and the index after them.
//
// This loop is most of what a produce costs outside the kernel, so it knows
// only numbers of up to three bytes and never says what is wrong. It stops at
// anything else, and at the last bytes of b, and leaves that record to the
// full parser.
func sprint(b []byte, index, count int, base kafka.Timestamp, j *judge) ([]byte, int) {
	start := 0
	for ; index < count; index++ {
		size, at := shortVarint(b, start)
		end := at + int(size>>1)
		timestampDelta, at := shortVarint(b, at+1)
		offsetDelta, at := shortVarint(b, at)
		key, at := shortVarint(b, at)
		value, at := shortVarint(b, at+int(key>>1))
		headers, at := shortVarint(b, at+int(value>>1))

		// In zigzag, odd is negative and 1 is null.
		sound := (size|headers)&1 == 0 && offsetDelta == uint(index)<<1 && isSize(key) && isSize(value)
		for ; headers > 0 && sound; headers -= 2 {
			var name uint
			name, at = shortVarint(b, at)
			value, at = shortVarint(b, at+int(name>>1))
			at += int(value >> 1)
			sound = name&1 == 0 && isSize(value) && at <= len(b)
		}
		// Positions only grow, so a field that ran over shows here.
		if !sound || at != end || end > len(b) {
			break
		}
		if !j.accepts(base+kafka.Timestamp(int(timestampDelta>>1)^-int(timestampDelta&1)), key == 1) {
			break
		}
		start = end
	}
	return b[start:], index
}

func isSize(zigzag uint) bool { return zigzag&1 == 0 || zigzag == 1 }

// shortVarint returns the number at b[at:], still in zigzag, and the position
// after it. When it gives up, that position is far beyond b.
func shortVarint(b []byte, at int) (uint, int) {
	if at < len(b)-2 {
		u := uint(b[at])
		if u < 0x80 {
			return u, at + 1
		}
		if u += uint(b[at+1])<<7 - 1<<7; u < 1<<14 {
			return u, at + 2
		}
		if u += uint(b[at+2])<<14 - 1<<14; u < 1<<21 {
			return u, at + 3
		}
	}
	return 0, math.MaxInt - 1<<22
}
