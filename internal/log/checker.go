package log

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// largeBatchBytes is the size from which a batch's length is doubted before memory
// is found for it.
const largeBatchBytes = 4 << 20

type scanBuffer [scanBufferBytes]byte

var scanBuffers = sync.Pool{New: func() any { return new(scanBuffer) }}

var (
	errOverlap  = errors.New("its offsets and those of the next batch overlap")
	errStampSum = errors.New("the offset or the leader epoch of one of its batches has changed")
)

// stamps holds batches to what their log knows of the fields that no CRC covers.
type stamps struct {
	epochs      epochs
	mixedEpochs bool
	start       kafka.Offset
	// A batch lies from next up to end, but the log's first may begin earlier.
	next, end kafka.Offset
	isFirst   bool
}

func (v *segmentView) stamps() stamps {
	l := v.log
	l.mu.Lock()
	defer l.mu.Unlock()
	return stamps{
		epochs: slices.Clone(l.epochs), mixedEpochs: v.seg.mixedEpochs, start: l.start,
		next: v.seg.base, end: v.end, isFirst: v.seg.base <= l.start,
	}
}

func (s *stamps) check(b record.Batch) error {
	last := b.LastOffset()
	if b.BaseOffset() < s.next && !s.isFirst || last < s.next || last >= s.end {
		return fmt.Errorf("a batch has offsets %d to %d, where %d to %d belong", b.BaseOffset(), last, s.next, s.end-1)
	}
	if n := s.epochs.startingBy(last); n > 0 && last >= s.start && !s.mixedEpochs && b.LeaderEpoch() != s.epochs[n-1].epoch {
		return fmt.Errorf("the batch at offset %d has leader epoch %d, and not %d", b.BaseOffset(), b.LeaderEpoch(), s.epochs[n-1].epoch)
	}
	return nil
}

func (s *stamps) pass(b record.Batch) { s.next, s.isFirst = b.LastOffset()+1, false }

// checker walks a segment's batches, and holds all of their bytes to account.
type checker struct {
	*cursor
	stamps
	// sum is that of the batches so far, or noStampSum if the walk has left any out.
	sum, wantSum int64
}

func (v *segmentView) checker(c *cursor) checker {
	return checker{cursor: c, stamps: v.stamps(), wantSum: v.stampSum}
}

// checkedHeader returns the header at the cursor, which may be that of a fence.
func (k *checker) checkedHeader() (record.Batch, error) {
	b, err := k.header()
	if _, fenced := k.fenceHere(); err != nil || fenced {
		return b, err
	}
	if err := k.check(b); err != nil {
		return nil, k.damage(err)
	}
	// Only the next batch can show that a gap before this one is not compaction's.
	after := cursor{file: k.file, position: k.position + int64(b.Size()), end: k.cursor.end, fences: k.fences}
	if after.done() || b.BaseOffset() <= k.next && b.Size() < largeBatchBytes {
		return b, nil
	}
	if after.position+record.HeaderSize <= k.bufPosition+int64(len(k.buf)) {
		after.buf, after.bufPosition = k.buf, k.bufPosition
	}
	switch next, err := after.header(); {
	case err != nil && (b.Size() >= largeBatchBytes || b.BaseOffset() > k.next) && isDamage(err):
		return nil, k.damage(fmt.Errorf("no batch follows it: %w", err))
	case err != nil:
		return nil, err
	case b.BaseOffset() > k.next && next.BaseOffset() <= b.LastOffset():
		return nil, k.damage(errOverlap)
	}
	return b, nil
}

// checkedBatch returns the whole batch at the cursor.
func (k *checker) checkedBatch() (record.Batch, error) {
	if _, err := k.checkedHeader(); err != nil {
		return nil, err
	}
	return k.batch()
}

func (k *checker) advance(b record.Batch) {
	if k.sum = addStamp(k.sum, b); len(k.fences) > 0 {
		k.sum = noStampSum
	}
	k.pass(b)
	k.skip(b)
}

// checkSum is for the end of a walk.
func (k *checker) checkSum() error {
	if k.sum == noStampSum || k.wantSum == noStampSum || k.sum == k.wantSum {
		return nil
	}
	return &damageError{path: k.file.path, cause: errStampSum}
}

// checkerFrom returns a checker on the first batch that reaches an offset. It starts at an
// entry of the index, which vouches for its batch's offset.
func (v *segmentView) checkerFrom(c *cursor, from kafka.Offset) (checker, error) {
	k, passed := v.checker(c), int64(-1)
	if from > v.seg.base {
		at, err := v.offsets.search(byKey, int64(from-v.seg.base))
		if err != nil {
			return k, err
		}
		if v.jump(c, at.before); c.position > 0 {
			b, err := c.header()
			if err != nil {
				return k, err
			}
			// A fence may reach further than the entry's batch did.
			if k.sum = noStampSum; b.LastOffset() < from {
				passed = c.position
				k.advance(b)
			}
		}
	}
	for !c.done() {
		b, err := k.checkedHeader()
		if err == nil && b.BaseOffset() < k.next && k.isFirst {
			err = k.checkStraddling()
		}
		if err != nil || b.BaseOffset() <= from && from <= b.LastOffset() {
			return k, err
		}
		if b.BaseOffset() > from {
			break
		}
		passed = c.position
		k.advance(b)
	}
	// The offset is in a gap, unless a damaged length has hidden its batch.
	return k, k.checkPassed(passed)
}

// checkStraddling is for a first batch that begins before its segment. One whose offset
// has fallen leaves a gap after it, and only the sum tells that from compaction's.
func (k *checker) checkStraddling() error {
	ahead := *k
	ahead.cursor = &cursor{file: k.file, end: k.cursor.end, fences: k.fences, buf: make([]byte, 0, defaultIndexIntervalBytes)}
	for passed := 0; !ahead.done() && ahead.sum != noStampSum; passed++ {
		b, err := ahead.header()
		if err != nil || passed == 1 && b.BaseOffset() == ahead.next {
			return err
		}
		ahead.advance(b)
	}
	return ahead.checkSum()
}

// checkPassed checks all of the batch at an earlier position, unless that is -1 or in a fence.
func (k *checker) checkPassed(position int64) error {
	if position < 0 {
		return nil
	}
	defer func(here int64) { k.position = here }(k.position)
	k.position = position
	b, err := k.header()
	if err == nil {
		err = k.checkInPieces(slices.Clone(b), position)
	}
	if isFenced(err) {
		return nil
	}
	return err
}

// eachFrom calls fn with each batch from the one that reaches an offset, whole and checked.
func (v *segmentView) eachFrom(from kafka.Offset, fn func(b record.Batch, position int64) error) error {
	return v.walk(func(c *cursor) error {
		k, err := v.checkerFrom(c, from)
		if err != nil {
			return err
		}
		buf := scanBuffers.Get().(*scanBuffer)
		defer scanBuffers.Put(buf)
		for c.buf = buf[:0]; !c.done(); {
			b, err := k.checkedBatch()
			if err == nil {
				err = fn(b, c.position)
			}
			if err != nil {
				return err
			}
			k.advance(b)
		}
		return k.checkSum()
	})
}

// Check reads the span, and fails unless its batches are sound and in their places.
// [ErrGone] means that the span has to be found again.
func (s Span) Check() error {
	if s.Length == 0 {
		return nil
	}
	l := s.log
	l.mu.Lock()
	v := l.view(l.segmentAt(s.segment.base))
	l.mu.Unlock()
	if v.seg != s.segment {
		return ErrGone
	}
	err := v.walk(func(c *cursor) error {
		k, err := v.checkerFrom(c, s.from)
		if err != nil {
			return err
		}
		return k.checkUpTo(s.Position + int64(s.Length))
	})
	if errors.Is(err, ErrGone) || s.Stale() {
		return ErrGone
	}
	return l.searchError(err)
}

// checkUpTo checks the batch at the cursor, and those that start before a position.
func (k *checker) checkUpTo(end int64) error {
	buf := scanBuffers.Get().(*scanBuffer)
	defer scanBuffers.Put(buf)
	// What little the cursor has read ahead is not read again.
	k.buf = append(buf[:0], k.buf...)
	for !k.done() {
		b, err := k.checkedHeader()
		if err != nil {
			return err
		}
		header := [record.HeaderSize]byte(b)
		// The next header comes with the last piece.
		if err := k.checkInPieces(header[:], min(end+record.HeaderSize, k.cursor.end)); err != nil {
			return err
		}
		if k.advance(header[:]); k.position >= end {
			return nil
		}
	}
	return k.checkSum()
}

// Excerpt is checked batches of a log, for another replica.
type Excerpt struct {
	Batches []byte
	// Next is the offset up to which they are all that the log has.
	Next kafka.Offset
	// PurgedEnd is that of [Log.PurgedEnd], once they were read.
	PurgedEnd kafka.Offset
}

// ReadChecked returns the batches that have offsets from from up to to. It stops
// once it has maxBytes, and before damage, which is an error only if it comes first.
// If that is a fence, Next is its end.
func (l *Log) ReadChecked(from, to kafka.Offset, maxBytes int) (Excerpt, error) {
	l.mu.Lock()
	tag, err := l.tag, l.checkRange(from)
	to = min(to, l.end)
	l.mu.Unlock()
	if err != nil {
		return Excerpt{}, err
	}
	e, stopped := Excerpt{Next: from}, false
	err = l.Scan(from, to, func(b record.Batch) error {
		e.Batches, e.Next = append(e.Batches, b...), b.LastOffset()+1
		if stopped = len(e.Batches) >= maxBytes || e.Next >= to; stopped {
			return errStop
		}
		return nil
	})
	damage, _ := errors.AsType[*damageError](err)
	switch {
	case l.cutSince(tag) || l.Offsets().Start > from:
		return Excerpt{}, kafka.Errorf(kerr.NotLeaderForPartition, "%s was cut while it was read", l.name)
	case isFenced(err) && len(e.Batches) == 0:
		return Excerpt{Next: damage.fenceEnd}, l.searchError(err)
	case err != nil && (len(e.Batches) == 0 || damage != nil && errors.Is(damage.cause, errStampSum)):
		return Excerpt{}, l.searchError(err)
	case err == nil && !stopped:
		e.Next = max(from, to)
	}
	e.PurgedEnd = l.PurgedEnd()
	return e, nil
}
