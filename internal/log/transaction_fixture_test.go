package log

import (
	"cmp"
	"errors"
	"slices"
	"testing"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// writer is a transactional producer with its coordinator, which follow the rules.
type writer struct {
	tb               testing.TB
	log              *Log
	id               kafka.ProducerID
	epoch            kafka.ProducerEpoch
	sequence         int32
	coordinatorEpoch kafka.LeaderEpoch
	bumpsEpoch       bool
}

func (w *writer) batch(items ...item) record.Batch {
	return batchOf(&record.Producer{ID: w.id, Epoch: w.epoch, BaseSequence: w.sequence, Transactional: true}, items...)
}

func (w *writer) guard() kafka.TransactionGuard {
	w.tb.Helper()
	guard, err := w.log.Guard(w.id, w.epoch, w.sequence, w.bumpsEpoch, testTime)
	must(w.tb, err)
	return guard
}

func (w *writer) try(b record.Batch, guard kafka.TransactionGuard) (Appended, error) {
	a, err := w.log.Append(b, 0, testTime, kafka.TransactionCheck{Guard: guard, BumpsEpoch: w.bumpsEpoch})
	if err == nil {
		err = awaitStable(w.log, a.End)
	}
	return a, err
}

func (w *writer) put(key, value string) item {
	w.tb.Helper()
	it := item{time: testTime, key: key, value: value}
	a, err := w.try(w.batch(it), w.guard())
	must(w.tb, err)
	w.sequence++
	it.offset = a.Base
	return it
}

func (w *writer) marker(commit bool) record.Batch {
	return record.Marker{ProducerID: w.id, ProducerEpoch: w.epoch, CoordinatorEpoch: w.coordinatorEpoch, Commit: commit}.Batch(testTime)
}

// end writes the marker, and returns its offset.
func (w *writer) end(commit bool) kafka.Offset {
	w.tb.Helper()
	if w.bumpsEpoch {
		w.epoch, w.sequence = w.epoch+1, 0
	}
	a, err := w.try(w.marker(commit), 0)
	must(w.tb, err)
	return a.Base
}

// commitAll moves the high watermark to the log's end, and returns the last stable offset.
func commitAll(l *Log) kafka.Offset { return l.Commit(l.Offsets().Stable) }

// readCommitted reads as Kafka's consumer does with read_committed: each fetch is
// judged by its own list of aborted transactions, and the markers that it holds.
func readCommitted(tb testing.TB, l *Log, from kafka.Offset, maxBytes int) (items []item) {
	tb.Helper()
	for limit := l.LastStable(); ; {
		span, err := l.Locate(Query{From: from, Limit: limit, MaxBytes: maxBytes, AtLeastOne: true})
		if must(tb, err); span.Length == 0 {
			return items
		}
		listed, err := span.Aborted()
		must(tb, err)
		batches, err := readSpan(span)
		if errors.Is(err, ErrGone) {
			continue
		}
		must(tb, err)
		if !slices.IsSortedFunc(listed, func(a, b AbortedTransaction) int { return cmp.Compare(a.First, b.First) }) {
			tb.Fatalf("not sorted: %v", listed)
		}
		aborted := map[kafka.ProducerID]bool{}
		for _, b := range batches {
			for ; len(listed) > 0 && listed[0].First <= b.LastOffset(); listed = listed[1:] {
				aborted[listed[0].ProducerID] = true
			}
			if m, ok := b.Marker(); ok && !m.Commit {
				delete(aborted, m.ProducerID)
			}
			if !b.IsControl() && (!b.IsTransactional() || !aborted[b.ProducerID()]) {
				all, err := appendItems(nil, b)
				must(tb, err)
				items = append(items, slices.DeleteFunc(all, func(it item) bool { return it.offset < from })...)
			}
		}
		from = batches[len(batches)-1].LastOffset() + 1
	}
}

func wantCommitted(tb testing.TB, l *Log, want ...item) {
	tb.Helper()
	for _, maxBytes := range []int{1, 1 << 20} {
		wantItems(tb, readCommitted(tb, l, l.Offsets().Start, maxBytes), want)
	}
}

func wantLastStable(tb testing.TB, got, want kafka.Offset) {
	tb.Helper()
	if got != want {
		tb.Fatalf("the last stable offset is %d, want %d", got, want)
	}
}
