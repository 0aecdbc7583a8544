package log

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

// Pace is told of the bytes that a scrub has read, and holds it back or ends it.
type Pace func(bytes int) error

// checkedAt is when the segment's oldest bytes were last known to be sound.
func (s *segment) checkedAt() kafka.Timestamp { return cmp.Or(s.scrubbedAt, s.startedAt) }

// stalest returns the segment that has gone unchecked longest, or nil if all are
// empty. The mutex is held.
func (l *Log) stalest() (found *segment) {
	for _, seg := range l.segments {
		if seg.size > 0 && (found == nil || seg.checkedAt() < found.checkedAt()) {
			found = seg
		}
	}
	return found
}

// CheckedAt returns the time since which each of the log's records has been written
// or scrubbed. It reports false for a log that has none, or is out of use.
func (l *Log) CheckedAt() (kafka.Timestamp, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if seg := l.stalest(); seg != nil && l.usable() == nil {
		return seg.checkedAt(), true
	}
	return 0, false
}

// Scrub reads, from the disk itself, the segment that has gone unchecked longest,
// and fences off what is damaged in it.
func (l *Log) Scrub(pace Pace) error {
	l.mu.Lock()
	seg := l.stalest()
	l.mu.Unlock()
	if seg == nil {
		return nil
	}
	err := l.inspect(seg, func(path string) (vfs.File, error) { return vfs.OpenUncached(l.store.FS, path) }, pace)
	if errors.Is(err, ErrGone) {
		return nil
	}
	if !errors.Is(err, context.Canceled) {
		// One that cannot be read must not keep the others from their turn.
		l.mu.Lock()
		defer l.mu.Unlock()
		seg.scrubbedAt = Now()
		l.touch()
	}
	return err
}

// CheckSuspects is Scrub for the segments in which a read has met damage. It reads
// what that read did: the page cache.
func (l *Log) CheckSuspects(ctx context.Context) error {
	for {
		l.mu.Lock()
		i := slices.IndexFunc(l.segments, func(seg *segment) bool { return seg.suspect })
		if i < 0 || l.usable() != nil {
			l.mu.Unlock()
			return nil
		}
		seg := l.segments[i]
		l.mu.Unlock()
		err := l.inspect(seg, l.store.FS.Open, func(int) error { return ctx.Err() })
		if errors.Is(err, ErrGone) {
			continue
		}
		l.mu.Lock()
		seg.suspect = false
		l.mu.Unlock()
		if err != nil {
			return err
		}
	}
}

// inspection is one reading of a segment.
type inspection struct {
	segmentView
	repairs uint64
	aborted txnView
	files   [3]vfs.File // nil for an index that is missing

	found      []fence
	causes     []error
	wrongIndex bool
	// wrongSum is set if all is sound but the sum of the stamps.
	wrongSum error
	// sumIsNeedless says that the order and the epochs vouch for all that is not deleted.
	sumIsNeedless bool
}

// inspect fails with [ErrGone] if the segment has changed under it.
func (l *Log) inspect(seg *segment, open func(path string) (vfs.File, error), pace Pace) error {
	var in inspection
	defer func() {
		for _, f := range in.files {
			closeQuietly(f)
		}
	}()
	err := in.begin(l, seg, open)
	if err == nil {
		err = in.read(pace)
	}
	if err == nil {
		err = in.conclude()
	}
	return err
}

// begin opens the files under the slow lock, while their names are surely the segment's.
func (in *inspection) begin(l *Log, seg *segment, open func(path string) (vfs.File, error)) error {
	l.slow.Lock()
	defer l.slow.Unlock()
	l.mu.Lock()
	i := slices.Index(l.segments, seg)
	if i < 0 || l.usable() != nil {
		l.mu.Unlock()
		return ErrGone
	}
	in.segmentView, in.repairs, in.aborted = l.view(i), l.repairs, seg.aborted.view()
	l.mu.Unlock()
	for i, h := range seg.files() {
		f, err := open(h.path)
		if err != nil && (i == 0 || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
		in.files[i] = f
	}
	return nil
}

// entries returns all of an index, or none if it cannot be read.
func (in *inspection) entries(v indexView, file vfs.File) (all []indexEntry) {
	buf := make([]byte, v.written*v.entryBytes)
	if file == nil {
		in.wrongIndex = true
		return nil
	}
	if n, _ := file.ReadAt(buf, 0); n < len(buf) {
		in.wrongIndex = true
		return nil
	}
	for i := range int(v.written) {
		all = append(all, v.decode(buf, i))
	}
	return append(all, v.pending...)
}

func (in *inspection) read(pace Pace) error {
	buf := scanBuffers.Get().(*scanBuffer)
	defer scanBuffers.Put(buf)
	k := in.checker(&cursor{file: &Handle{path: in.seg.data.path, file: in.files[0]}, end: in.size, buf: buf[:0], fences: in.fences})
	anchors := in.entries(in.offsets, in.files[1])
	offsets, times, paced := anchors, in.entries(in.times, in.files[2]), int64(0)
	gapless := true
	for !k.done() {
		switch b, err := k.checkedBatch(); {
		case err == nil:
			gapless = gapless && b.BaseOffset() <= max(k.next, k.start)
			last := int64(b.LastOffset() - in.seg.base)
			if len(offsets) > 0 && offsets[0] == (indexEntry{key: last, value: k.position}) {
				offsets = offsets[1:]
			}
			if len(times) > 0 && times[0] == (indexEntry{key: int64(b.MaxTimestamp()), value: last}) {
				times = times[1:]
			}
			k.advance(b)
		case isFenced(err):
			f, _ := k.fenceHere()
			k.advance(f.header())
		case isDamage(err):
			f, resumeErr := k.fenceOff(in.seg.base, anchors, err)
			if resumeErr != nil {
				return resumeErr
			}
			in.found, in.causes = append(in.found, f), append(in.causes, err)
		default:
			return err
		}
		if n := k.position - paced; n >= scanBufferBytes || k.done() {
			in.log.store.Counts.ScrubbedBytes.Add(n)
			if err := pace(int(n)); err != nil {
				return err
			}
			paced = k.position
		}
	}
	in.wrongSum, in.sumIsNeedless = k.checkSum(), gapless && k.next == in.end && !k.mixedEpochs
	// Entries for batches that are fenced off cannot be judged.
	in.wrongIndex = in.wrongIndex || len(in.found)+len(in.fences) == 0 && in.wrongSum == nil && len(offsets)+len(times) > 0
	return nil
}

// fenceOff moves past damage to the next batch that is sound. It tries where the
// damaged batch says that it ends, and then the entries of the index. It does not
// search the bytes, as a record may hold what looks like a batch.
func (k *checker) fenceOff(base kafka.Offset, anchors []indexEntry, cause error) (fence, error) {
	f := fence{position: k.position, from: k.next}
	limit := fence{position: k.cursor.end, from: k.stamps.end}
	if i := slices.IndexFunc(k.fences, func(later fence) bool { return later.position > f.position }); i >= 0 {
		limit = k.fences[i]
	}
	k.sum, k.isFirst = noStampSum, false
	stated := func(position int64) int64 {
		if k.position = position; position < limit.position {
			if b, err := k.peek(record.HeaderSize); err == nil {
				return position + int64(b.Size())
			}
		}
		return limit.position
	}
	guess := indexEntry{key: -1, value: stated(f.position)}
	if damage, ok := errors.AsType[*damageError](cause); ok && errors.Is(damage.cause, errOverlap) && guess.value > f.position {
		guess.value = stated(guess.value) // either of the two may be the wrong one
	}
	for _, e := range append([]indexEntry{guess}, anchors...) {
		if e.value < f.position+record.HeaderSize || e.value >= limit.position {
			continue
		}
		k.position, k.next = e.value, f.from+1
		b, err := k.checkedBatch()
		if err != nil && !isDamage(err) {
			return f, err
		}
		if err == nil && (e == guess || b.LastOffset() == base+kafka.Offset(e.key)) {
			limit = fence{position: e.value, from: b.BaseOffset()}
			break
		}
	}
	f.size, f.to = limit.position-f.position, max(limit.from, f.from+1)
	k.position, k.next = limit.position, limit.from
	return f, nil
}

// judgeSum has a segment that fails its sum fenced off whole. It gives up the sum
// instead if only deleted records can be at fault, or if a patch has not put it
// right, as the next one would not either. The log's mutex is held.
func (in *inspection) judgeSum() {
	seg := in.seg
	switch {
	case in.wrongSum == nil:
		seg.failedSum = seg.failedSum && len(seg.fences) > 0
	case in.sumIsNeedless || seg.failedSum:
		seg.stampSum = noStampSum
	default:
		in.found, in.causes = []fence{{size: in.size, from: seg.base, to: in.end}}, []error{in.wrongSum}
		seg.failedSum = true
	}
}

// conclude makes what was found durable, and has it seen to.
func (in *inspection) conclude() error {
	l, seg := in.log, in.seg
	found, err := in.aborted.summarize(func(abortedEntry) bool { return true })
	wrongAborted := errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) || err == nil && found.sum != in.aborted.sum

	l.slow.Lock()
	defer l.slow.Unlock()
	l.mu.Lock()
	if l.usable() != nil || l.tag != in.tag || l.repairs != in.repairs || !slices.Contains(l.segments, seg) || !slices.Equal(seg.fences, in.fences) {
		l.mu.Unlock()
		return ErrGone
	}
	sum := seg.stampSum
	in.judgeSum()
	mustSave := len(in.found) > 0 || seg.stampSum != sum
	newlyWrong := in.wrongIndex && !seg.wrongIndex
	seg.wrongIndex, seg.aborted.unchecked = seg.wrongIndex || in.wrongIndex, seg.aborted.unchecked || wrongAborted
	seg.fences = slices.Concat(seg.fences, in.found)
	slices.SortFunc(seg.fences, func(a, b fence) int { return int(a.position - b.position) })
	l.mu.Unlock()

	for i, f := range in.found {
		l.store.Counts.Found.Add(1)
		l.store.Logger.Error("records are damaged, and are not served until they are repaired", "partition", l.name,
			"from", f.from, "to", f.to, "bytes", f.size, "cause", in.causes[i])
	}
	if newlyWrong {
		l.store.Counts.Found.Add(1)
		l.store.Logger.Warn("an index of a segment is damaged, and will be rebuilt", "path", seg.data.path)
	}
	if err = nil; mustSave {
		err = l.save()
	}
	if len(in.found) > 0 || newlyWrong {
		l.askForCare()
	}
	if wrongAborted {
		err = errors.Join(err, l.checkAborted(seg))
	}
	return err
}
