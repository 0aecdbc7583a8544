package log

import (
	"math"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// cutPoint is a segment as it will be once it is cut.
type cutPoint struct {
	end            kafka.Offset
	position       int64
	offsets, times cut
	aborted        abortedSummary
	maxTime        kafka.Timestamp
	maxTimeOffset  kafka.Offset
	stampSum       int64
	// unsureOfTime says that damage hides the largest timestamp. The one from before
	// the cut then stays until the indexes are rebuilt, as retention goes by it.
	unsureOfTime bool
}

func (v *segmentView) emptyCut(end kafka.Offset) cutPoint {
	return cutPoint{
		end: end, maxTime: kafka.NoTimestamp, maxTimeOffset: v.seg.base,
		times: cut{before: indexEntry{key: int64(kafka.NoTimestamp)}},
	}
}

func (v *segmentView) findCut(end kafka.Offset) (cutPoint, error) {
	p := v.emptyCut(end)
	err := v.walk(func(c *cursor) (err error) {
		if err := v.cutTimes(c, &p); err != nil {
			return err
		}
		if p.offsets, err = v.offsets.search(byKey, int64(end-v.seg.base)); err != nil {
			return err
		}
		v.jump(c, p.offsets.before)
		k := v.checker(c)
		if err := v.walkToCut(&k, &p); err != nil {
			return err
		}
		if p.position = c.position; p.position == 0 {
			p = v.emptyCut(p.end)
			return nil
		}
		p.stampSum, err = k.sumWithoutRest()
		return err
	})
	if p.unsureOfTime {
		p.maxTime, p.maxTimeOffset = v.maxTime, v.maxTimeOffset
	}
	return p, err
}

// cutTimes finds the cut in the time index, and holds the entries beside it to their batches.
func (v *segmentView) cutTimes(c *cursor, p *cutPoint) error {
	at, err := v.times.search(byValue, int64(p.end-v.seg.base))
	if err != nil {
		return err
	}
	var beside []indexEntry
	if at.rank > 0 {
		p.times, beside = at, append(beside, at.before)
		p.maxTime, p.maxTimeOffset = kafka.Timestamp(at.before.key), v.seg.base+kafka.Offset(at.before.value)
	}
	if !at.atEnd {
		beside = append(beside, at.after)
	}
	for _, e := range beside {
		offset := v.seg.base + kafka.Offset(e.value)
		var b record.Batch
		if err = v.seek(c, offset); err == nil && !c.done() {
			b, err = c.header()
		}
		switch _, fenced := c.fenceHere(); {
		case fenced || isDamage(err): // the entry cannot be judged
		case err != nil:
			return err
		case b == nil || b.LastOffset() != offset || int64(b.MaxTimestamp()) != e.key:
			p.unsureOfTime = true
		}
	}
	return nil
}

// walkToCut checks the batches on its way: a damaged header would move the cut, and
// what it dropped would pass for compacted.
func (v *segmentView) walkToCut(k *checker, p *cutPoint) error {
	for !k.done() && k.next < p.end {
		b, err := k.checkedBatch()
		f, fenced := k.fenceHere()
		if fenced && f.to <= p.end { // inside it, no batch can be told from the next
			b, err = f.header(), nil
		}
		if err != nil {
			return err
		}
		if b.LastOffset() >= p.end {
			p.end = min(p.end, b.BaseOffset())
			if b.BaseOffset() <= k.next || v.stampSum == noStampSum || len(v.fences) > 0 {
				return nil
			}
			// Only the sum shows whether the batch has moved within its gap, past the cut.
			return v.eachFrom(v.seg.base, func(record.Batch, int64) error { return nil })
		}
		if fenced {
			p.unsureOfTime = p.unsureOfTime || p.maxTime < v.maxTime
		} else if b.MaxTimestamp() > p.maxTime {
			p.maxTime, p.maxTimeOffset = b.MaxTimestamp(), b.LastOffset()
		}
		k.advance(b)
	}
	return nil
}

// sumWithoutRest returns the sum that the batches before the cursor should have. It is
// not made anew from them, which would vouch for any that has changed.
func (k *checker) sumWithoutRest() (int64, error) {
	if k.wantSum == noStampSum {
		return noStampSum, nil
	}
	for k.sum = 0; !k.done(); {
		b, err := k.checkedHeader()
		if isDamage(err) || len(k.fences) > 0 {
			return noStampSum, nil
		}
		if err != nil {
			return 0, err
		}
		k.advance(b)
	}
	return (k.wantSum - k.sum) & math.MaxInt64, nil
}
