package log

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

// The calls in this file make a log the copy of another. They must not overlap
// with each other, or with Append.

// ErrUnsound is among the causes of an error for a batch that came damaged.
var ErrUnsound = errors.New("is not sound")

// Copy appends batches that have their offsets already, from the leader of an
// epoch. It keeps those before the first that is damaged or out of place.
func (l *Log) Copy(batches []byte, leader kafka.LeaderEpoch, now kafka.Timestamp) error {
	for len(batches) > 0 {
		b := record.Batch(batches)
		err := b.CheckHeader()
		if err == nil {
			err = b.CheckCRC()
		}
		// A deposed leader's file may have been cut and rewritten under its reply.
		if err == nil && b.LeaderEpoch() > leader {
			err = fmt.Errorf("it has epoch %d, and comes from the leader of epoch %d", b.LeaderEpoch(), leader)
		}
		if err != nil {
			return fmt.Errorf("the batch after offset %d %w: %w", l.Offsets().End-1, ErrUnsound, err)
		}
		b, batches = b[:b.Size()], batches[b.Size():]
		switch end := l.Offsets().End; {
		case b.LastOffset()-end > maxSegmentOffsets:
			err = l.skipTo(b.BaseOffset())
		case b.BaseOffset() < end && end <= b.LastOffset():
			err = l.allowStraddling()
		}
		if err == nil {
			err = l.copyOne(b, now)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) copyOne(b record.Batch, now kafka.Timestamp) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.usable(); err != nil {
		return err
	}
	// Compaction leaves gaps, and the log's start may lie inside a batch.
	if b.LastOffset() < l.end || b.BaseOffset() < l.end && (l.active().size > 0 || l.end > l.start) {
		return fmt.Errorf("a batch with offsets %d to %d cannot follow offset %d", b.BaseOffset(), b.LastOffset(), l.end-1)
	}
	l.guards = nil // they are a leader's, and a marker may pass here
	return l.write(b, now)
}

// allowStraddling readies an empty log for a batch that begins before its start, which
// a recovery takes for damage unless the segment has an edition.
func (l *Log) allowStraddling() error {
	l.mu.Lock()
	start, purgedEnd, needless := l.start, l.purgedEnd, l.end > l.start || l.active().size > 0 || l.active().edition != 0
	l.mu.Unlock()
	if needless {
		return nil
	}
	return l.Restart(start, purgedEnd)
}

// skipTo passes a gap too wide for a segment's indexes. Recovery takes a gap
// between segments for a torn write unless the manifest has it.
func (l *Log) skipTo(base kafka.Offset) error {
	l.slow.Lock()
	defer l.slow.Unlock()
	l.mu.Lock()
	err := l.usable()
	if err == nil && base > l.end {
		if err = l.roll(base); err == nil {
			l.end = base
		}
	}
	l.mu.Unlock()
	if err != nil {
		return err
	}
	return l.save()
}

// Truncate durably drops the batches that reach end or lie beyond it. It fails at
// damage just before the cut until that is fenced off, and inside a fence.
//
// The manifest gets the shorter log first, under a new tag that voids its entries
// in the journal. A crash before the files are cut merely brings the tail back.
func (l *Log) Truncate(end kafka.Offset) error {
	rewound, end, err := l.ledgerAt(end)
	if err != nil {
		return err
	}
	var held heldFiles
	defer held.close()
	l.slow.Lock()
	defer l.slow.Unlock()
	l.mu.Lock()
	if err = l.usable(); err != nil || end >= l.end {
		l.mu.Unlock()
		return err
	}
	start, i := l.start, l.segmentAt(end)
	if i > 0 && l.segments[i-1].aborted.end > end {
		i-- // it still lists a marker that it has lost
	}
	err = l.segments[i].flushIndexes()
	v := l.view(i)
	l.mu.Unlock()
	if end <= start {
		return l.restart(end, 0, &held)
	}
	var point cutPoint
	if err == nil {
		point, err = v.findCut(end)
	}
	if err == nil {
		point.aborted, err = l.abortedBelow(v.seg, point.end)
	}
	if err != nil {
		return l.storageError(err)
	}
	if point.end <= start {
		return l.restart(start, 0, &held)
	}

	if err := l.beginCut(); err != nil {
		return err
	}
	dropped, files := l.cut(v.seg, point, rewound)
	if err := l.save(); err != nil {
		return err
	}
	err = held.remove(l.store.FS, dropped)
	sizes := []int64{point.position, point.offsets.rank * offsetEntryBytes, point.times.rank * timeEntryBytes, point.aborted.size()}
	for i, h := range files {
		if err == nil {
			err = l.store.insist(func() error { return h.use(func(f vfs.File) error { return f.Truncate(sizes[i]) }) })
		}
	}
	if err != nil {
		return l.store.fail(err)
	}
	l.mu.Lock()
	v.seg.unsynced, l.newNames = true, l.newNames || len(dropped) > 0
	l.mu.Unlock()
	if point.unsureOfTime {
		l.askForCare()
	}
	return l.settleAtEnd()
}

// cutMarkName is a file that exists while a cut may be unsynced. If the process is
// killed then, the files look right to the next one, which has to know that a
// power loss could still bring the old bytes back.
const cutMarkName = "cutting"

func (l *Log) beginCut() error {
	f, err := l.store.FS.Create(filepath.Join(l.dir, cutMarkName))
	closeQuietly(f)
	return err
}

// endCut has the next sync cover the directory. A mark that came back would make rot
// in later appends pass for the cut's leftovers. The mutex is held, unless a start calls it.
func (l *Log) endCut() error {
	l.newNames = true
	return l.store.FS.Remove(filepath.Join(l.dir, cutMarkName))
}

// settleAtEnd syncs the files after a cut, and counts all that is left as stable.
func (l *Log) settleAtEnd() error {
	if err := l.syncFiles(false); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stable, l.cached = l.end, false
	return l.endCut()
}

// cut shortens the log in memory, and returns the segments that it drops and the
// files to be shortened.
func (l *Log) cut(seg *segment, p cutPoint, rewound ledger) (dropped []*segment, files []*Handle) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.segments, seg)
	l.segments, dropped = slices.Clone(l.segments[:i+1]), l.segments[i+1:]
	for _, s := range dropped {
		s.retire()
	}
	if p.position < seg.size {
		seg.cutAt(p.position, p.stampSum)
	}
	seg.allocated, seg.wrongIndex = 0, seg.wrongIndex || p.unsureOfTime
	seg.size, seg.maxTime, seg.maxTimeOffset = p.position, p.maxTime, p.maxTimeOffset
	seg.offsets.reset(p.offsets.rank, p.offsets.before)
	seg.times.reset(p.times.rank, p.times.before)
	seg.aborted.abortedSummary, seg.aborted.broken = p.aborted, nil
	l.rewind(p.end, rewound)
	return dropped, seg.existingFiles()
}

// rewind forgets what is known of the offsets from end on. The mutex is held.
func (l *Log) rewind(end kafka.Offset, rewound ledger) {
	l.tag, l.recent = logTag(l.store.nextTag.Add(1)), nil
	l.end, l.stable, l.committed, l.cleanEnd = end, min(l.stable, end), min(l.committed, end), min(l.cleanEnd, end)
	l.epochs = l.epochs[:l.epochs.startingBy(end-1)]
	l.ledger, l.guards, l.syncTo = rewound, nil, min(l.syncTo, end)
}

// Restart durably empties the log, to copy another from its start. That one lacks
// the tombstones and markers below purgedEnd, and so will this.
func (l *Log) Restart(start, purgedEnd kafka.Offset) error {
	var held heldFiles
	defer held.close()
	l.slow.Lock()
	defer l.slow.Unlock()
	// The directory of a log that was deleted may be a namesake's by now.
	l.mu.Lock()
	err := l.usable()
	l.mu.Unlock()
	if err != nil {
		return err
	}
	return l.restart(start, purgedEnd, &held)
}

// restart swaps all segments for an empty one, the way a compaction swaps some.
func (l *Log) restart(start, purgedEnd kafka.Offset, held *heldFiles) error {
	if err := l.beginCut(); err != nil {
		return err
	}
	return l.withDraft(start, false, func(fresh *segment) (swapped bool, err error) {
		l.mu.Lock()
		old := l.segments
		l.rewind(start, ledger{})
		l.segments, l.start, l.committed, l.purgedEnd = []*segment{fresh}, start, start, purgedEnd
		l.epochs = nil
		l.mu.Unlock()
		if err := l.install(fresh, old, held); err != nil {
			return true, err
		}
		return true, l.settleAtEnd()
	})
}
