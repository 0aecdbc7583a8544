package record

import (
	"encoding/binary"
	"errors"
	"iter"

	"github.com/klamm-io/klamm/internal/kafka"
)

// Record is one record of a batch. A nil Key or Value is null, which is not
// the same as empty.
//
// Stored, a record is its length and a body, with all numbers as zigzag varints:
// an unused attributes byte, timestamp delta, offset delta, key, value, the
// number of headers, and a key and a value for each. Keys and values are a
// length, -1 for null, and the bytes.
type Record struct {
	Offset    kafka.Offset
	Timestamp kafka.Timestamp
	Key       []byte
	Value     []byte

	headers []byte // as stored, from their number on
}

// Header is a record's header. A nil Value is null; a Key never is.
type Header struct {
	Key   []byte
	Value []byte
}

// Headers yields the record's headers in order.
func (r Record) Headers() iter.Seq[Header] {
	return func(yield func(Header) bool) {
		count, at := varint(r.headers, 0)
		for range count {
			var h Header
			h.Key, at = field(r.headers, at)
			h.Value, at = field(r.headers, at)
			if !yield(h) {
				return
			}
		}
	}
}

// What can be wrong with a record.
var (
	errCutOff    = errors.New("it is cut off or missing")
	errMalformed = errors.New("its fields do not add up to its length")
)

// layout says what a record's body holds and where.
type layout struct {
	timestampDelta int64
	offsetDelta    int
	keyAt          int // the position of the key's length
	nullKey        bool
}

// parse checks every length in a record's body, and reports whether they add up.
func (l *layout) parse(body []byte) bool {
	var at, size int
	l.timestampDelta, at = varlong(body, 1)
	l.offsetDelta, at = varint(body, at)
	l.keyAt = at
	size, at = varint(body, at)
	l.nullKey = size < 0
	size, at = varint(body, pass(body, at, size))
	headers, at := varint(body, pass(body, at, size))
	for ; headers > 0 && at >= 0; headers-- {
		if size, at = varint(body, at); size < 0 {
			return false
		}
		size, at = varint(body, pass(body, at, size))
		at = pass(body, at, size)
	}
	return headers == 0 && at == len(body)
}

// pass returns the position after a key or value that starts at b[at:], with
// varlong's convention for failure.
func pass(b []byte, at, size int) int {
	if size < -1 || size > len(b)-at {
		return -1
	}
	return at + max(size, 0)
}

// field reads a key or value of a body that has been parsed.
func field(body []byte, at int) ([]byte, int) {
	size, at := varint(body, at)
	if size < 0 {
		return nil, at
	}
	return body[at : at+size : at+size], at + size
}

func fieldSize(b []byte) int { return varintSize(int64(len(b))) + len(b) }

func appendField(dst, b []byte) []byte {
	if b == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(b))), b...)
}

// maxLeadSize bounds what appendLead writes.
const maxLeadSize = maxVarintSize + 1 + maxVarlongSize + maxVarintSize

// appendLead appends a record up to its key. restSize counts the bytes from there on.
func appendLead(dst []byte, timestampDelta int64, offsetDelta, restSize int) []byte {
	size := 1 + varintSize(timestampDelta) + varintSize(int64(offsetDelta)) + restSize
	dst = append(binary.AppendVarint(dst, int64(size)), 0)
	dst = binary.AppendVarint(dst, timestampDelta)
	return binary.AppendVarint(dst, int64(offsetDelta))
}
