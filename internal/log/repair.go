package log

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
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
	// GiveUp says whether to go on without records that no copy has brought back.
	GiveUp func(Damage) bool
}

// patch is what takes the place of a fence's bytes.
type patch struct {
	batches []byte
	// exact means that they are the very bytes that were there.
	exact, givenUp bool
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
		if !ok && from.GiveUp(f.damage()) {
			var err error
			if p, err = v.giveUp(f); err != nil {
				return err
			}
			ok = true
		}
		if held += len(p.batches); ok && held <= 2*MaxPatchBytes {
			patches[f] = p
		}
	}
	return v.rewrite(ctx, patches)
}

// findPatch takes the first copy that is sure to change nothing for a reader.
func (v *segmentView) findPatch(f fence, copies func(Damage) iter.Seq[Excerpt]) (p patch, ok bool) {
	l := v.log
	if f.to <= l.Offsets().Start {
		return patch{}, true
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
			p, ok = patch{batches: e.Batches}, true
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
	if p.givenUp {
		l.store.Counts.Discarded.Add(1)
		return
	}
	l.store.Counts.Repaired.Add(1)
	l.store.Logger.Warn("repaired damaged records", "partition", l.name, "from", f.from, "to", f.to)
}

// giveUp sets a fence's bytes aside, and returns what must stand in their place: the
// abort markers, without which aborted records could pass for committed in a copy
// of the log, and an empty batch that takes a reader to the end.
func (v *segmentView) giveUp(f fence) (patch, error) {
	l, p := v.log, patch{givenUp: true}
	var markers []abortedEntry
	err := l.eachAborted(f.from, f.to, func(e abortedEntry) {
		if e.marker < f.to && (len(markers) == 0 || markers[len(markers)-1].marker < e.marker) {
			markers = append(markers, e)
		}
	})
	if err != nil {
		return p, err
	}
	add := func(b record.Batch, offset kafka.Offset) {
		b.Stamp(offset, max(l.EpochAt(offset), 0))
		p.batches = append(p.batches, b...)
	}
	for _, e := range markers {
		l.mu.Lock()
		m := l.abortOf(e.id)
		l.mu.Unlock()
		add(m.Batch(kafka.NoTimestamp), e.marker)
	}
	if len(markers) == 0 || markers[len(markers)-1].marker < f.to-1 {
		add(new(record.Builder).Build(), f.to-1)
	}
	return p, nil
}

// Discards counts how often records were given up since the log was opened. If it has
// changed since an append, the high watermark no longer shows that the batch is there.
func (l *Log) Discards() uint64 { return l.discards.Load() }

// abortOf returns a marker that changes neither of a producer's epochs.
func (g *ledger) abortOf(id kafka.ProducerID) record.Marker {
	m := record.Marker{ProducerID: id}
	if p := g.producers[id]; p != nil {
		m.ProducerEpoch, m.CoordinatorEpoch = p.epoch, max(p.coordinatorEpoch, 0)
	}
	return m
}

// setAside durably copies what can be read of a fence's bytes.
func (v *segmentView) setAside(f fence) error {
	s := v.log.store
	dir, err := s.newAsideDir()
	if err != nil {
		return err
	}
	path := filepath.Join(dir, fmt.Sprintf("%d.from-%d", v.seg.base, f.position))
	target, err := s.FS.Create(path)
	if err != nil {
		return err
	}
	defer closeQuietly(target)
	err = v.seg.data.use(func(source vfs.File) error {
		_, err := io.Copy(io.NewOffsetWriter(target, 0), io.NewSectionReader(source, f.position, f.size))
		return err
	})
	if err != nil && !vfs.IsUnreadable(err) {
		return err
	}
	s.Logger.Error("giving up damaged records that no replica has", "partition", v.log.name, "from", f.from, "to", f.to, "copy", path)
	return errors.Join(target.Sync(), s.FS.SyncDir(dir))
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
