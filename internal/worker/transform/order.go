package transform

import (
	"cmp"
	"slices"
	"unicode/utf16"

	"github.com/klamm-io/klamm/connect"
)

// Kafka builds a map that has no schema as a java.util.HashMap. The order of a key's members
// decides its bytes, and those its partition and what compaction takes for the same key.

// hashOrdered returns the entries as a HashMap lists them, if it has at least so many buckets and
// they were put into it in this order. It does not follow Java where nine fall into one bucket.
func (e entries) hashOrdered(least int) connect.Value {
	buckets := bucketsFor(len(e))
	for buckets < least {
		buckets *= 2
	}
	slices.SortStableFunc(e, func(a, b connect.Entry) int {
		return cmp.Compare(javaHash(a.Key.String())&uint32(buckets-1), javaHash(b.Key.String())&uint32(buckets-1))
	})
	return connect.MapValue(e...)
}

// bucketsFor returns the size to which a HashMap grows for n entries. From Java 19 on, a copy of
// them has that size too.
func bucketsFor(n int) int {
	buckets := 1
	for n > buckets*3/4 {
		buckets *= 2
	}
	return buckets
}

// javaHash is String.hashCode, with the high bits folded in as by HashMap.
func javaHash(name string) (h uint32) {
	for _, r := range name {
		if r > 0xFFFF {
			high, low := utf16.EncodeRune(r)
			h, r = 31*h+uint32(high), low
		}
		h = 31*h + uint32(r)
	}
	return h ^ h>>16
}

// rebuilding is sided for a transform that in Kafka makes a new HashMap of a map with no schema.
// buckets gives the size that this starts with, from the number of entries in the old one.
func rebuilding[C any](name string, build func(*C) edit, buckets func(int) int) []*Class {
	ordered := func(config *C) edit {
		change := build(config)
		return func(old connect.Value, r *connect.Record, origin *connect.Origin) (connect.Value, error) {
			v, err := change(old, r, origin)
			if err != nil || old.Type() != connect.Map || v.Type() != connect.Map || v.Schema() != nil {
				return v, err
			}
			return entriesOf(v).hashOrdered(buckets(old.Len())), nil
		}
	}
	return []*Class{class(name+"$Key", onKey(ordered)), class(name+"$Value", onValue(build))}
}

// oneEach is the size of a HashMap that is asked for a bucket an entry.
func oneEach(n int) int { return n }
