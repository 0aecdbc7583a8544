package log

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/internal/record"
)

// rewrite puts a new copy in the segment's place, with new indexes and with patches
// for its fences. It does nothing unless each fence has one, and there is work.
func (v *segmentView) rewrite(ctx context.Context, patches map[fence]patch) error {
	l := v.log
	aborted, ready, err := v.seal(patches)
	if !ready {
		return err
	}
	return l.withDraft(v.seg.base, aborted.end > 0, func(fresh *segment) (swapped bool, err error) {
		if err := v.copyTo(ctx, fresh, patches); err != nil {
			return false, err
		}
		err = aborted.each(0, func(e abortedEntry) error {
			fresh.aborted.add(e)
			return fresh.flushFullIndexes()
		})
		if err == nil {
			err = l.finishDraft(fresh)
		}
		for f, p := range patches {
			if err == nil && len(p.lost) > 0 {
				err = v.setAside(f, p.lost)
			}
		}
		if err != nil {
			return false, err
		}
		return v.swap(fresh, patches)
	})
}

// seal ends the appends to the segment, and brings the view up to date.
func (v *segmentView) seal(patches map[fence]patch) (aborted txnView, ready bool, err error) {
	l, seg := v.log, v.seg
	l.slow.Lock()
	defer l.slow.Unlock()
	l.mu.Lock()
	ready = v.current() && (seg.wrongIndex || len(seg.fences) > 0) &&
		!slices.ContainsFunc(seg.fences, func(f fence) bool { _, ok := patches[f]; return !ok })
	if ready && seg == l.active() && seg.size > 0 {
		err = l.roll(l.end)
	}
	if ready = ready && seg != l.active(); ready {
		*v = l.view(slices.Index(l.segments, seg))
		seg.aborted.distrust()
	}
	l.mu.Unlock()
	if !ready {
		return aborted, false, err
	}
	err = l.checkAborted(seg)
	l.mu.Lock()
	defer l.mu.Unlock()
	return seg.aborted.view(), err == nil, err
}

func (v *segmentView) copyTo(ctx context.Context, fresh *segment, patches map[fence]patch) error {
	w := v.log.writeDraft(ctx, fresh, defaultIndexIntervalBytes)
	// All before a fence that is dropped as deleted goes with it. Else a lost manifest
	// could bring back records without their markers or tombstones.
	var keepFrom int64
	for f, p := range patches {
		if p.deleted {
			keepFrom = max(keepFrom, f.end())
		}
	}
	err := v.walk(func(c *cursor) error {
		k := v.checker(c)
		for c.buf = make([]byte, 0, scanBufferBytes); !c.done(); {
			b, err := k.checkedBatch()
			batches := b
			if f, fenced := c.fenceHere(); fenced {
				b, batches, err = f.header(), patches[f].batches, nil
			}
			for ; err == nil && len(batches) > 0 && c.position >= keepFrom; batches = batches[batches.Size():] {
				err = w.add(batches[:batches.Size()])
			}
			if err != nil {
				return err
			}
			k.advance(b)
		}
		return k.checkSum()
	})
	if err != nil {
		return err
	}
	return w.flush()
}

func (v *segmentView) swap(fresh *segment, patches map[fence]patch) (swapped bool, err error) {
	l, old := v.log, v.seg
	var held heldFiles
	defer held.close()
	l.slow.Lock()
	defer l.slow.Unlock()
	l.mu.Lock()
	stale := !v.current() || !slices.Equal(old.fences, v.fences)
	for f, p := range patches {
		// A compaction that was past this segment may have dropped a tombstone since.
		stale = stale || p.borrowed && l.purgedEnd > f.from
	}
	if stale {
		l.mu.Unlock()
		return false, ErrGone
	}
	fresh.startedAt, fresh.appendedAt, fresh.untimedAt, fresh.horizon = old.startedAt, old.appendedAt, old.untimedAt, old.horizon
	fresh.mixedEpochs, fresh.scrubbedAt = old.mixedEpochs, Now()
	l.segments[slices.Index(l.segments, old)] = fresh
	// A patch may hold records that our own compaction had removed.
	l.cleanEnd = min(l.cleanEnd, fresh.base)
	l.noteRepair()
	for f, p := range patches {
		l.forgetReplaced(f, p.batches)
		l.discards.Add(uint64(len(p.lost)))
	}
	l.mu.Unlock()
	if err := l.install(fresh, []*segment{old}, &held); err != nil {
		return true, err
	}
	for f, p := range patches {
		l.reportPatch(f, p)
	}
	if len(patches) == 0 {
		l.store.Counts.Repaired.Add(1)
		l.store.Logger.Warn("rebuilt the indexes of a segment", "path", fresh.data.path)
	}
	return true, nil
}

// draftWriter fills the new copy of a segment.
type draftWriter struct {
	ctx                context.Context
	store              *Store
	fresh              *segment
	indexIntervalBytes int64
	out                []byte
}

func (l *Log) writeDraft(ctx context.Context, fresh *segment, indexIntervalBytes int64) *draftWriter {
	return &draftWriter{ctx: ctx, store: l.store, fresh: fresh, indexIntervalBytes: indexIntervalBytes, out: make([]byte, 0, scanBufferBytes)}
}

func (w *draftWriter) add(b record.Batch) error {
	if w.fresh.size+int64(len(b)) > maxSegmentBytes {
		return fmt.Errorf("%s would grow past %d bytes", w.fresh.data.path, maxSegmentBytes)
	}
	w.fresh.note(b, w.indexIntervalBytes)
	if w.out = append(w.out, b...); len(w.out) >= scanBufferBytes {
		return w.flush()
	}
	return nil
}

func (w *draftWriter) flush() error {
	if err := w.store.checkRoomToRewrite(); err != nil {
		return err
	}
	_, err := w.fresh.data.File().WriteAt(w.out, w.fresh.size-int64(len(w.out)))
	w.out = w.out[:0]
	return errors.Join(err, w.fresh.flushFullIndexes(), w.ctx.Err())
}

// finishDraft completes the indexes of a new copy, and syncs it.
func (l *Log) finishDraft(fresh *segment) error {
	fresh.indexMaxTime()
	if err := fresh.flushIndexes(); err != nil {
		return err
	}
	for _, h := range fresh.takeUnsynced(nil, true) {
		if err := h.File().Sync(); err != nil {
			return l.store.fail(err)
		}
	}
	return nil
}
