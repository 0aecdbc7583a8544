package log

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

// giveUp returns what stands in for a fence of which no replica has all: the batches
// that some replica has, and stand-ins for the rest.
func (v *segmentView) giveUp(f fence, parts []Excerpt) (p patch, err error) {
	next := max(f.from, v.log.Offsets().Start) // what is deleted is not lost
	for _, b := range v.salvage(f, parts) {
		if err := v.log.standIn(&p, next, b.BaseOffset()); err != nil {
			return p, err
		}
		p.batches, p.borrowed, next = append(p.batches, b...), true, max(next, b.LastOffset()+1)
	}
	err = v.log.standIn(&p, next, f.to)
	return p, err
}

// salvage returns the batches of the parts that surely belong in the fence, in order.
// As in a patch, none may come from a log that has purged there, nor go into one.
func (v *segmentView) salvage(f fence, parts []Excerpt) (kept []record.Batch) {
	s := v.stamps()
	if s.mixedEpochs {
		return nil // only a batch's epoch shows that it is of our history
	}
	var all []record.Batch
	for _, e := range parts {
		if max(e.PurgedEnd, v.log.PurgedEnd()) > f.from {
			continue
		}
		for b := record.Batch(e.Batches); b.CheckHeader() == nil && b.CheckCRC() == nil; b = b[b.Size():] {
			all = append(all, b[:b.Size()])
		}
	}
	slices.SortStableFunc(all, func(a, b record.Batch) int { return cmp.Compare(a.BaseOffset(), b.BaseOffset()) })
	s.next, s.end, s.isFirst = f.from, f.to, s.isFirst && f.position == 0
	for _, b := range all {
		if s.check(b) == nil {
			s.pass(b)
			kept = append(kept, b)
		}
	}
	return kept
}

// standIn adds to a patch what must take the place of lost offsets: the abort markers,
// without which aborted records could pass for committed in a copy of the log, and
// an empty batch that takes a reader to the end.
func (l *Log) standIn(p *patch, from, to kafka.Offset) error {
	if from >= to {
		return nil
	}
	p.lost = append(p.lost, Damage{From: from, To: to})
	var markers []abortedEntry
	err := l.eachAborted(from, to, func(e abortedEntry) {
		if e.marker < to && (len(markers) == 0 || markers[len(markers)-1].marker < e.marker) {
			markers = append(markers, e)
		}
	})
	if err != nil {
		return err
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
	if len(markers) == 0 || markers[len(markers)-1].marker < to-1 {
		add(new(record.Builder).Build(), to-1)
	}
	return nil
}

// forgetReplaced forgets the producers' batches for which a patch has only stand-ins,
// whichever replica has given them up. The mutex is held.
func (l *Log) forgetReplaced(f fence, batches []byte) {
	next := f.from
	for b := record.Batch(batches); len(b) > 0; b = b[b.Size():] {
		if b.Count() == 0 && b.ProducerID() < 0 || b.IsControl() && b.MaxTimestamp() == kafka.NoTimestamp {
			l.forgetBatches(next, b.LastOffset()+1)
		}
		next = b.LastOffset() + 1
	}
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
func (v *segmentView) setAside(f fence, lost []Damage) error {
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
	for _, d := range lost {
		s.Logger.Error("giving up damaged records that no replica has", "partition", v.log.name, "from", d.From, "to", d.To, "copy", path)
	}
	return errors.Join(target.Sync(), s.FS.SyncDir(dir))
}
