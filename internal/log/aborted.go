package log

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

// AbortedTransaction tells a reader to pass over a producer's records from First up
// to its next abort marker.
type AbortedTransaction struct {
	ProducerID kafka.ProducerID
	First      kafka.Offset
}

// Aborted returns the aborted transactions that overlap a span below the last
// stable offset, by their first offsets. Call it before Open: compaction removes
// the entry of a transaction only after the files that have its records.
func (s Span) Aborted() (all []AbortedTransaction, err error) {
	if s.Length == 0 {
		return nil, nil
	}
	err = s.log.eachAborted(s.from, s.end, func(e abortedEntry) {
		all = append(all, AbortedTransaction{ProducerID: e.id, First: e.first})
	})
	if s.Stale() {
		return nil, kafka.Errorf(kerr.NotLeaderForPartition, "%s was cut while it was read", s.log.name)
	}
	slices.SortFunc(all, func(a, b AbortedTransaction) int { return cmp.Compare(a.First, b.First) })
	return all, s.log.searchError(err)
}

// eachAborted calls fn for the aborted transactions that overlap the offsets from
// from up to end, in the order of their markers. The slow lock is not held.
func (l *Log) eachAborted(from, end kafka.Offset, fn func(abortedEntry)) error {
	for failedAt := kafka.NoOffset; ; {
		l.mu.Lock()
		later := l.segments[l.segmentAt(from):]
		i := slices.IndexFunc(later, func(seg *segment) bool { return seg.aborted.end > from })
		if err := l.usable(); err != nil || i < 0 || later[i].aborted.from >= end {
			l.mu.Unlock()
			return err
		}
		seg := later[i]
		v, unchecked := seg.aborted.view(), seg.aborted.unchecked
		l.mu.Unlock()

		if unchecked {
			l.slow.Lock()
			err := l.checkAborted(seg)
			if l.slow.Unlock(); err != nil {
				return err
			}
			continue
		}
		err := v.each(from, func(e abortedEntry) error {
			if from = e.marker + 1; e.first < end {
				fn(e)
			}
			if e.lastStable >= end {
				return errStop
			}
			return nil
		})
		switch {
		case err == nil:
			from = v.end
		case errors.Is(err, errStop):
			return nil
		case !errors.Is(err, ErrGone):
			l.mu.Lock()
			seg.aborted.unchecked = true // so that the next reading repairs it
			l.mu.Unlock()
			if failedAt == from || !errors.Is(err, errAbortedChanged) {
				return err
			}
			failedAt = from
		}
	}
}

// distrust has the whole file checked again before its next use. The log's mutex is held.
func (x *txnIndex) distrust() { x.unchecked = x.unchecked || x.written > 0 }

// checkAborted holds a segment's index of aborted transactions to its sum, once, and
// rebuilds it if they differ. Unlike an entry of the other indexes, a wrong one here
// would show records that nobody may see. The slow lock is held.
func (l *Log) checkAborted(seg *segment) error {
	x := &seg.aborted
	l.mu.Lock()
	v, needless, broken := x.view(), !x.unchecked || l.closed || !slices.Contains(l.segments, seg), x.broken
	l.mu.Unlock()
	if needless || broken != nil {
		return broken
	}
	found, err := v.summarize(func(abortedEntry) bool { return true })
	sound := err == nil && found.sum == v.sum
	if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) || err == nil && !sound {
		err = l.rebuildAborted(seg)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if sound {
		x.takeMarks(found)
	}
	if _, damaged := errors.AsType[*damageError](err); damaged {
		x.broken = err
	}
	x.unchecked = err != nil
	return err
}

// rebuildAborted writes a segment's index anew from the log. If that is cut short,
// the file still fails its sum. The slow lock is held.
func (l *Log) rebuildAborted(seg *segment) error {
	x := &seg.aborted
	l.mu.Lock()
	err := x.flush()
	if err == nil && seg == l.active() {
		err = l.roll(l.end) // so that no entry is added meanwhile
	}
	end := x.end
	l.mu.Unlock()
	if err != nil {
		return err
	}
	rebuilt, err := l.rewriteAborted(seg, end)
	if err != nil {
		return err
	}
	l.store.Logger.Warn("rebuilt the index of a segment's aborted transactions", "path", x.file.path)
	l.mu.Lock()
	defer l.mu.Unlock()
	x.abortedSummary = rebuilt
	l.touch()
	return nil
}

var errMarkersLost = errors.New("it has lost markers, and so has its index of aborted transactions")

// rewriteAborted fills the file of a segment's index from the markers below end. The
// slow lock is held, and no reader uses the file.
func (l *Log) rewriteAborted(seg *segment, end kafka.Offset) (rebuilt abortedSummary, err error) {
	x := &seg.aborted
	l.mu.Lock()
	from, size, whole := x.from, seg.size, end == x.end
	l.mu.Unlock()

	var g ledger
	var buf []byte
	flush := func() error {
		err := writeCreating(&x.file, buf, rebuilt.size())
		rebuilt.count(buf)
		buf = buf[:0]
		return err
	}
	reached := seg.base
	if end > reached {
		err = l.Scan(from, end, func(b record.Batch) error {
			e, aborts := g.note(b, 0)
			if g.commit(end); aborts && e.marker >= seg.base {
				rebuilt.cover(e)
				buf = e.appendTo(buf)
			}
			// A whole index ends with a marker, and not with the empty batch that follows a loss.
			if !whole || b.IsControl() {
				reached = max(reached, b.LastOffset()+1)
			}
			switch {
			case reached >= end:
				return errStop // before the next batch, which may be damaged
			case len(buf) >= scanBufferBytes:
				return flush()
			}
			return nil
		})
	}
	// A transaction that is open where the segment breaks off may have been aborted.
	if err == nil && reached < end && len(g.open) > 0 {
		err = &damageError{path: seg.data.path, position: size, cause: errMarkersLost}
	}
	if err == nil {
		err = flush()
	}
	if err == nil {
		err = x.file.use(func(f vfs.File) error { return f.Truncate(rebuilt.size()) })
	}
	if err != nil {
		return abortedSummary{}, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	x.exists, x.newName, x.unsynced = true, true, true
	return rebuilt, nil
}

// abortedBelow returns a segment's index as it will be without the markers from end
// on. The slow lock is held, and the index flushed.
func (l *Log) abortedBelow(seg *segment, end kafka.Offset) (abortedSummary, error) {
	view := func() txnView {
		l.mu.Lock()
		defer l.mu.Unlock()
		return seg.aborted.view()
	}
	if v := view(); v.end <= end {
		return v.abortedSummary, nil
	}
	l.mu.Lock()
	seg.aborted.distrust()
	l.mu.Unlock()
	err := l.checkAborted(seg)
	if _, damaged := errors.AsType[*damageError](err); damaged {
		return l.rewriteAborted(seg, end) // the damage may be in what is cut off
	}
	if err != nil {
		return abortedSummary{}, err
	}
	return view().summarize(func(e abortedEntry) bool { return e.marker < end })
}
