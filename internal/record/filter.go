package record

import (
	"fmt"
	"math"

	"github.com/klamm-io/klamm/internal/kafka"
)

// Filter returns the batch with only the records that keep accepts, written
// over dst, which must not overlap b. It calls keep once for each record, in order.
//
// The result covers the same offsets and has the same producer fields, leader
// epoch and codec, except that a batch left with no records is uncompressed. If
// a kept record is a tombstone and the batch has no delete horizon, it gets
// horizon (KIP-534), which can make it a few bytes a record larger.
func (b Batch) Filter(dst []byte, keep func(Record) bool, horizon kafka.Timestamp) (Batch, error) {
	kept, err := b.choose(keep)
	if err != nil {
		return nil, err
	}
	oldHorizon, hasHorizon := b.DeleteHorizon()
	if kept.count == b.Count() && (hasHorizon || !kept.tombstone) {
		return append(dst[:0], b[:b.Size()]...), nil
	}

	out := Batch(append(dst[:0], b[:HeaderSize]...))
	out.setInt32(atCount, kept.count)
	if kept.count == 0 {
		// The largest timestamp stays: retention and the time index go by it.
		out.setCodec(None)
		out.unset(flagDeleteHorizon)
		out.setInt64(atBaseTimestamp, int64(kafka.NoTimestamp))
		out.seal()
		return out, nil
	}

	base := kept.firstTimestamp
	switch {
	case hasHorizon:
		base = oldHorizon
	case kept.tombstone:
		base = horizon
		out.set(flagDeleteHorizon)
	}
	out.setInt64(atBaseTimestamp, int64(base))
	out.setInt64(atMaxTimestamp, int64(kept.maxTimestamp))

	p := newPacker(out, b.Codec(), math.MaxInt32)
	index := 0
	err = b.walk(func(r Record, rest []byte) error {
		if kept.has(index) {
			p.writeLead(int64(r.Timestamp-base), int(r.Offset-b.BaseOffset()), len(rest))
			p.write(rest)
		}
		index++
		return p.err
	})
	if err == nil {
		out, err = p.finish()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot rewrite the batch at offset %d: %w", b.BaseOffset(), err)
	}
	out.seal()
	return out, nil
}

// choice is the outcome of Filter's first pass. The header depends on all the
// kept records, and the records' encoding on the header, so there are two.
type choice struct {
	bits           []byte // one for each record
	count          int32
	tombstone      bool
	firstTimestamp kafka.Timestamp
	maxTimestamp   kafka.Timestamp
}

func (c *choice) has(index int) bool { return c.bits[index/8]&(1<<(index%8)) != 0 }

func (b Batch) choose(keep func(Record) bool) (choice, error) {
	c := choice{maxTimestamp: kafka.NoTimestamp}
	index := 0
	err := b.Each(func(r Record) error {
		if index%8 == 0 {
			c.bits = append(c.bits, 0)
		}
		if keep(r) {
			if c.count == 0 {
				c.firstTimestamp = r.Timestamp
			}
			c.bits[index/8] |= 1 << (index % 8)
			c.count++
			c.tombstone = c.tombstone || r.Value == nil
			c.maxTimestamp = max(c.maxTimestamp, r.Timestamp)
		}
		index++
		return nil
	})
	return c, err
}
