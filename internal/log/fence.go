package log

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

// fence marks damaged bytes of a segment, from the end of a sound batch to the start
// of another. The records that they held had offsets from from up to to.
type fence struct {
	position, size int64
	from, to       kafka.Offset
}

func (f fence) end() int64 { return f.position + f.size }

// header stands in for the lost ones, so that a walk of headers gets past them.
func (f fence) header() record.Batch {
	b := new(record.Builder).Build()
	b.Stamp(f.from, kafka.NoLeaderEpoch)
	const atLength, atLastOffsetDelta, atMaxTimestamp = 8, 23, 35
	binary.BigEndian.PutUint32(b[atLength:], uint32(f.size-atLength-4))
	binary.BigEndian.PutUint32(b[atLastOffsetDelta:], uint32(f.to-f.from-1))
	// A search by time must not pass over what may be its answer.
	binary.BigEndian.PutUint64(b[atMaxTimestamp:], math.MaxInt64)
	return b
}

// noStampSum is the sum of a segment that has lost it to damage.
const noStampSum = -1

// soundness is what a segment knows of damage to it.
type soundness struct {
	// fences are in order, and never changed in place.
	fences []fence
	// stampSum adds up the batches' base offsets and leader epochs, which no CRC covers.
	stampSum int64
	// mixedEpochs says that a batch came with a lower leader epoch than one before it.
	mixedEpochs bool
	scrubbedAt  kafka.Timestamp

	// These are not stored.
	suspect, wrongIndex, failedSum bool
}

func addStamp(sum int64, b record.Batch) int64 {
	if sum == noStampSum {
		return sum
	}
	return (sum + int64(b.BaseOffset()) + int64(b.LeaderEpoch())<<31) & math.MaxInt64
}

// cutAt forgets what lies from a position on. The sum is that of what is left.
func (s *soundness) cutAt(position, stampSum int64) {
	s.fences = slices.DeleteFunc(slices.Clone(s.fences), func(f fence) bool { return f.position >= position })
	s.stampSum = stampSum
}

func (s *soundness) appendTo(buf []byte) []byte {
	buf = kbin.AppendVarlong(kbin.AppendVarlong(kbin.AppendBool(buf, s.mixedEpochs), s.stampSum), int64(s.scrubbedAt))
	buf = kbin.AppendVarlong(buf, int64(len(s.fences)))
	for _, f := range s.fences {
		for _, n := range [...]int64{f.position, f.size, int64(f.from), int64(f.to)} {
			buf = kbin.AppendVarlong(buf, n)
		}
	}
	return buf
}

func (r *stateReader) soundness() soundness {
	s := soundness{mixedEpochs: r.Bool(), stampSum: r.Varlong(), scrubbedAt: r.time()}
	for range r.count() {
		s.fences = append(s.fences, fence{position: r.Varlong(), size: r.Varlong(), from: r.offset(), to: r.offset()})
	}
	return s
}

var errFenced = errors.New("its records there are fenced off until they are repaired")

func (c *cursor) refuse(f fence) error {
	return &damageError{path: c.file.path, position: f.position, cause: errFenced, fenceEnd: f.to}
}

// fenceHere returns the fence that the cursor is in, and moves to its start.
func (c *cursor) fenceHere() (fence, bool) {
	for _, f := range c.fences {
		if f.position <= c.position && c.position < f.end() {
			c.position = f.position
			return f, true
		}
	}
	return fence{}, false
}

// stopAtFence shortens a span to what is sound. One that starts in a fence is an error.
func (v *segmentView) stopAtFence(span Span) (Span, error) {
	for _, f := range v.fences {
		switch {
		case f.end() <= span.Position:
		case f.position <= span.Position: // the length means nothing then
			return Span{}, kafka.Errorf(kerr.KafkaStorageError, "offsets %d to %d of %s are damaged on this broker, and are not served",
				f.from, f.to-1, v.log.name)
		case f.position < span.Position+int64(span.Length):
			span.Length, span.end, span.Partial = int(f.position-span.Position), f.from, true
			return span, nil
		}
	}
	return span, nil
}

// Damage is a run of offsets whose records a log has fenced off.
type Damage struct {
	From, To kafka.Offset
	Bytes    int64
}

func (f fence) damage() Damage { return Damage{From: f.from, To: f.to, Bytes: f.size} }

// Damage returns what is fenced off, in order.
func (l *Log) Damage() (all []Damage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, seg := range l.segments {
		for _, f := range seg.fences {
			all = append(all, f.damage())
		}
	}
	return all
}

// NeedsCare reports whether [Log.CheckSuspects] or [Log.Repair] has work.
func (l *Log) NeedsCare() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.segments, func(seg *segment) bool { return seg.suspect || seg.wrongIndex || len(seg.fences) > 0 })
}

// DamageCounts are a store's totals since it was opened.
type DamageCounts struct {
	ScrubbedBytes atomic.Int64
	// Found counts damaged runs of records and wrong indexes. Each ends up repaired
	// or discarded, unless it is still there, or was deleted or copied anew.
	Found, Repaired, Discarded atomic.Int64
}

// OnSuspicion has fn called with a log in which a read or the scrub has met damage.
// It must not block.
func (s *Store) OnSuspicion(fn func(*Log)) { s.onSuspicion.Store(&fn) }

func (l *Log) askForCare() {
	if fn := l.store.onSuspicion.Load(); fn != nil {
		(*fn)(l)
	}
}

// isDamage reports whether an error of a read is the fault of the bytes at hand.
func isDamage(err error) bool {
	_, damaged := errors.AsType[*damageError](err)
	return damaged || vfs.IsUnreadable(err)
}

func isFenced(err error) bool {
	damage, ok := errors.AsType[*damageError](err)
	return ok && errors.Is(damage.cause, errFenced)
}

// suspect has the segment checked soon. No mutex is held.
func (v *segmentView) suspect() {
	l := v.log
	l.mu.Lock()
	news := l.tag == v.tag && !v.seg.suspect
	v.seg.suspect = v.seg.suspect || news
	l.mu.Unlock()
	if news {
		l.askForCare()
	}
}

// Suspect has the span's segment checked soon, after a read of it has failed.
func (s Span) Suspect() { (&segmentView{log: s.log, tag: s.tag, seg: s.segment}).suspect() }
