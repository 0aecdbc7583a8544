package log

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

// MaxPatchBytes bounds the damage that is repaired from memory.
const MaxPatchBytes = 64 << 20

// Sources says where the records for a repair come from.
type Sources struct {
	// Copies yields what each other replica has of the damaged offsets, if it has the
	// same history there.
	Copies func(Damage) iter.Seq[Excerpt]
	// GiveUp says whether to go on without records that no copy has brought back, and
	// returns the parts of them that other replicas have, of whatever history.
	GiveUp func(Damage) (parts []Excerpt, ok bool)
}

// patch is what takes the place of a fence's bytes.
type patch struct {
	batches []byte
	// exact means that they are the very bytes that were there, and borrowed that
	// they are not, and some come from another replica.
	exact, borrowed bool
	// deleted means that all the offsets lie below the log's start.
	deleted bool
	// lost has the offsets that are given up.
	lost []Damage
}

// Repair replaces what is fenced off, as far as it can, and rebuilds wrong indexes.
// Calls for one log must not overlap.
func (l *Log) Repair(ctx context.Context, from Sources) (err error) {
	var damaged []segmentView
	l.mu.Lock()
	for i, seg := range l.segments {
		if len(seg.fences) > 0 || seg.wrongIndex {
			damaged = append(damaged, l.view(i))
		}
	}
	l.mu.Unlock()
	for _, v := range damaged {
		if failure := v.repair(ctx, from); !errors.Is(failure, ErrGone) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

func (v *segmentView) repair(ctx context.Context, from Sources) error {
	patches, held := map[fence]patch{}, 0
	for _, f := range v.fences {
		p, ok := v.findPatch(f, from.Copies)
		if ok && p.exact {
			// A disk may refuse to write a part of a block that it cannot read.
			if err := v.overwrite(f, p.batches); err == nil {
				continue
			} else if !vfs.IsBroken(err) || vfs.IsFailedSync(err) {
				return err
			}
		}
		if !ok {
			parts, allowed := from.GiveUp(f.damage())
			if !allowed {
				continue
			}
			var err error
			if p, err = v.giveUp(f, parts); err != nil {
				return err
			}
		}
		if held += len(p.batches); held <= 2*MaxPatchBytes {
			patches[f] = p
		}
	}
	return v.rewrite(ctx, patches)
}

// findPatch takes the first copy that is sure to change nothing for a reader.
func (v *segmentView) findPatch(f fence, copies func(Damage) iter.Seq[Excerpt]) (p patch, ok bool) {
	l := v.log
	if f.to <= l.Offsets().Start {
		return patch{deleted: true}, true
	}
	if f.size > MaxPatchBytes {
		return patch{}, false
	}
	old := make([]byte, f.size)
	_ = v.seg.data.use(func(file vfs.File) error { _, err := file.ReadAt(old, f.position); return err }) // what is unreadable stays zero
	// The page cache may still have what the disk has lost, if its epochs can be checked.
	if gapless, err := v.vet(f, old); err == nil && gapless && !v.stamps().mixedEpochs {
		return patch{batches: old, exact: true}, true
	}
	for e := range copies(f.damage()) {
		gapless, err := v.vet(f, e.Batches)
		// Logs that are compacted apart may stand in for each other only where neither has
		// dropped a tombstone or a marker. Else a deleted or aborted record could come back.
		unpurged := max(e.PurgedEnd, l.PurgedEnd()) <= f.from
		switch compacts := l.compacts(); {
		case err != nil:
		case sameBatches(old, e.Batches), gapless && unpurged && !compacts && len(old) == len(e.Batches):
			return patch{batches: e.Batches, exact: true}, true
		case unpurged && (gapless || compacts) && !ok:
			p, ok = patch{batches: e.Batches, borrowed: len(e.Batches) > 0}, true
		}
	}
	return p, ok
}

// vet checks that batches are sound and fit a fence, and reports whether they cover
// each of its offsets that is not deleted.
func (v *segmentView) vet(f fence, batches []byte) (gapless bool, err error) {
	s := v.stamps()
	s.next, s.end, s.isFirst, gapless = f.from, f.to, s.isFirst && f.position == 0, true
	for b := record.Batch(batches); len(b) > 0; b = b[b.Size():] {
		if err := b.CheckHeader(); err != nil {
			return false, err
		}
		if err := errors.Join(b.CheckCRC(), s.check(b)); err != nil {
			return false, err
		}
		gapless = gapless && b.BaseOffset() <= max(s.next, s.start)
		s.pass(b)
	}
	return gapless && s.next == f.to, nil
}

// sameBatches reports whether damaged bytes were these sound batches: each has
// either its CRC or all that the CRC covers in its place.
func sameBatches(damaged, sound []byte) bool {
	const atCRC, atCovered = 17, 21
	if len(damaged) != len(sound) {
		return false
	}
	for len(sound) > 0 {
		n := record.Batch(sound).Size()
		if !bytes.Equal(damaged[atCRC:atCovered], sound[atCRC:atCovered]) && !bytes.Equal(damaged[atCovered:n], sound[atCovered:n]) {
			return false
		}
		damaged, sound = damaged[n:], sound[n:]
	}
	return true
}

// current reports whether the view's segment is in the log, and has not been cut.
// The mutex is held.
func (v *segmentView) current() bool {
	return v.log.usable() == nil && v.log.tag == v.tag && slices.Contains(v.log.segments, v.seg)
}

// overwrite puts a fence's own bytes back. A crash leaves the fence, or them.
func (v *segmentView) overwrite(f fence, batches []byte) error {
	l, seg := v.log, v.seg
	l.slow.Lock()
	defer l.slow.Unlock()
	l.mu.Lock()
	current := v.current() && slices.Contains(seg.fences, f)
	l.mu.Unlock()
	if !current {
		return ErrGone
	}
	if err := seg.data.use(func(file vfs.File) error { _, err := file.WriteAt(batches, f.position); return err }); err != nil {
		return err
	}
	l.mu.Lock()
	seg.fences = slices.DeleteFunc(slices.Clone(seg.fences), func(other fence) bool { return other == f })
	// The check that follows judges the indexes, and the sum of the stamps.
	seg.unsynced, seg.suspect = true, true
	l.noteRepair()
	l.mu.Unlock()
	if err := l.save(); err != nil {
		return err
	}
	l.reportPatch(f, patch{exact: true})
	return nil
}

// noteRepair voids what was concluded from the damaged bytes. The mutex is held.
func (l *Log) noteRepair() {
	l.repairs++
	for _, seg := range l.segments {
		seg.aborted.broken = nil
	}
}

func (l *Log) reportPatch(f fence, p patch) {
	if len(p.lost) > 0 {
		l.store.Counts.Discarded.Add(1)
		return
	}
	l.store.Counts.Repaired.Add(1)
	l.store.Logger.Warn("repaired damaged records", "partition", l.name, "from", f.from, "to", f.to)
}

// DoubtDamage has a follower copy all again from the first fence on.
func (l *Log) DoubtDamage() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, seg := range l.segments {
		if len(seg.fences) > 0 {
			l.doubtFrom(seg.fences[0].from)
		}
	}
}
