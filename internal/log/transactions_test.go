package log

import (
	"errors"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

func newLog(t *testing.T, edit ...func(*config.Topic)) *Log {
	return open(t, vfs.NewMem()).create(spec("t", 1), topicConfig(edit...))
}

// roomyLog takes many appends quickly.
func roomyLog(t *testing.T) (*fixture, *Log) {
	f := openTuned(t, vfs.NewMem(), Tuning{})
	return f, f.create(spec("t", 1), topicConfig(func(c *config.Topic) { c.WriteCaching, c.SegmentBytes = true, 1<<20 }))
}

func (w *writer) wantRefused(b record.Batch, guard kafka.TransactionGuard, want error) {
	w.tb.Helper()
	end, before := w.log.Offsets().End, w.log.Producers()
	if _, err := w.try(b, guard); !errors.Is(err, want) || w.log.Offsets().End != end || !slices.Equal(w.log.Producers(), before) {
		w.tb.Fatalf("got %v, want %v and no change", err, want)
	}
}

func TestALateTransactionalWriteIsRefusedAtTheAppend(t *testing.T) {
	w := &writer{tb: t, log: newLog(t), id: 1}
	late := w.batch(item{value: "late"})
	w.wantRefused(late, 0, kerr.InvalidTxnState)

	// The transaction ends while the coordinator's answer is on its way.
	stale := w.guard()
	if _, err := w.log.Guard(w.id, w.epoch+1, 0, false, testTime); err != nil {
		t.Fatal(err)
	}
	w.end(false)
	w.wantRefused(late, stale, kerr.InvalidTxnState)
	w.guard()
	w.wantRefused(late, stale, kerr.InvalidTxnState)

	if w.put("k", "first"); w.guard() != 0 {
		t.Error("an open transaction needs a guard")
	}
	w.wantRefused(batchOf(&record.Producer{ID: 1, BaseSequence: 1}, item{}), 0, kerr.InvalidTxnState)
	w.end(true)
	w.wantRefused(w.batch(item{}), 0, kerr.InvalidTxnState)
	wantLastStable(t, commitAll(w.log), 3)
}

func TestTheMarkerBeforeDoesNotVoidTheNextTransactionsGuard(t *testing.T) {
	w := &writer{tb: t, log: newLog(t), id: 1, bumpsEpoch: true}
	w.put("k", "v")
	next := writer{tb: t, log: w.log, id: 1, epoch: 1, bumpsEpoch: true}
	guard := next.guard()
	w.end(true)
	_, err := next.try(next.batch(item{}), guard)
	must(t, err)

	w.end(false)
	w.wantRefused(next.batch(item{}), guard, kerr.InvalidProducerEpoch)
	if _, err := w.log.Guard(1, 1, 0, true, testTime); !errors.Is(err, kerr.InvalidProducerEpoch) {
		t.Errorf("a guard for an old epoch: %v", err)
	}
}

func TestSequencesAcrossTransactions(t *testing.T) {
	l := newLog(t)
	put(t, l, item{})
	old := &writer{tb: t, log: l, id: 1, sequence: 7} // unknown here, so it may go on anywhere
	first, guard := old.batch(item{}), old.guard()
	old.sequence++
	old.wantRefused(old.batch(item{}), old.guard(), kerr.OutOfOrderSequenceNumber)
	_, err := old.try(first, guard)
	must(t, err)
	old.end(true)
	if a, err := old.try(first, 0); err != nil || !a.Retried {
		t.Errorf("a retry after the marker: %+v, %v", a, err)
	}
	old.put("k", "the sequence goes on under the same epoch")
	old.epoch++
	old.end(false)
	old.wantRefused(old.batch(item{}), old.guard(), kerr.OutOfOrderSequenceNumber)
	old.sequence = 0
	old.put("k", "and starts again under a marker's new one")

	bumping := &writer{tb: t, log: l, id: 2, sequence: 7, bumpsEpoch: true}
	bumping.wantRefused(bumping.batch(item{}), bumping.guard(), kerr.OutOfOrderSequenceNumber)

	offsets := &writer{tb: t, log: l, id: 3, sequence: -1, bumpsEpoch: true}
	for range 2 {
		if a, err := offsets.try(offsets.batch(item{}), offsets.guard()); err != nil || a.Retried {
			t.Errorf("a coordinator's batch: %+v, %v", a, err)
		}
	}
}

func TestALateCopyOfAnOldBatchDoesNotBlockTheNextTransaction(t *testing.T) {
	w := &writer{tb: t, log: newLog(t), id: 1}
	late := *w
	want := []item{w.put("k", "first")}
	w.end(true)
	late.guard() // and the coordinator refuses it
	want = append(want, w.put("k", "second"))
	w.end(true)
	commitAll(w.log)
	wantCommitted(t, w.log, want...)
}

func TestMarkersFromADeposedCoordinatorAreRefused(t *testing.T) {
	w := &writer{tb: t, log: newLog(t), id: 1, coordinatorEpoch: 5}
	w.put("k", "v")
	w.end(true)
	w.put("k", "v")
	w.coordinatorEpoch = 4
	w.wantRefused(w.marker(false), 0, kerr.TransactionCoordinatorFenced)
	wantLastStable(t, commitAll(w.log), 2)
}

func TestARepeatedMarkerSucceedsOnlyWithNoTransactionOpen(t *testing.T) {
	w := &writer{tb: t, log: newLog(t), id: 1, epoch: math.MaxInt16 - 2, bumpsEpoch: true}
	first := w.put("k", "v")
	w.end(true)
	w.coordinatorEpoch++
	repeated := w.marker(true)
	_, err := w.try(repeated, 0)
	must(t, err)

	w.put("k", "the next transaction")
	w.wantRefused(repeated, 0, kerr.InvalidProducerEpoch)
	w.end(false)
	w.wantRefused(repeated, 0, kerr.InvalidProducerEpoch)

	// The last epoch has no next one.
	last := w.put("k", "last")
	_, err = w.try(w.marker(true), 0)
	must(t, err)
	commitAll(w.log)
	wantCommitted(t, w.log, first, last)
}

func TestATransactionIsUndecidedUntilItsMarkerIsCommitted(t *testing.T) {
	f := open(t, vfs.NewMem())
	l := f.create(spec("t", 1), topicConfig())
	a, b := &writer{tb: t, log: l, id: 1}, &writer{tb: t, log: l, id: 2}
	put(t, l, item{})
	a.put("k", "a")
	b.put("k", "b")
	a.end(true)
	b.end(false)
	wantLastStable(t, l.Commit(3), 1)
	l = f.reopen().find("t", topicConfig())
	wantLastStable(t, l.LastStable(), 1)
	wantLastStable(t, l.Commit(4), 2)
	wantLastStable(t, l.Commit(5), 5)
}

func TestAbortedTransactionsAreSortedAndOverlapTheRead(t *testing.T) {
	l := newLog(t)
	long, short := &writer{tb: t, log: l, id: 1}, &writer{tb: t, log: l, id: 2}
	long.put("k", "0")
	for range 3 {
		short.put("k", "1, 3 and 5")
		short.end(false)
	}
	fill(t, l, 50, 100)
	long.end(false)
	span, err := l.Locate(Query{From: 3, Limit: commitAll(l), MaxBytes: 200})
	must(t, err)
	if got, err := span.Aborted(); err != nil || !slices.Equal(got, []AbortedTransaction{{1, 0}, {2, 3}}) {
		t.Errorf("%v, %v", got, err)
	}
}

func TestCuttingOffAMarkerOpensItsTransactionAgain(t *testing.T) {
	for _, how := range []string{"running", "crashed", "stopped", "committed", "without a manifest"} {
		t.Run(how, func(t *testing.T) {
			f := open(t, vfs.NewMem())
			w := &writer{tb: t, log: f.create(spec("t", 1), topicConfig()), id: 1, coordinatorEpoch: 3, bumpsEpoch: true}
			want := []item{w.put("k", "first")}
			w.end(true)
			want = slices.Concat(want, []item{w.put("k", "second")}, fill(t, w.log, 50, 100))
			before, resumed := w.log.Producers(), *w
			w.coordinatorEpoch++
			marker := w.end(false)
			w.put("k", "third")
			(&writer{tb: t, log: w.log, id: 2}).put("k", "another's")

			switch how {
			case "crashed":
				f = open(t, f.mem.Crash(nil))
			case "stopped":
				f = f.reopen()
			case "committed":
				commitAll(w.log)
			case "without a manifest":
				must(t, f.close())
				must(t, f.mem.Remove(filepath.Join(testDir, manifestName)))
				f = open(t, f.mem.Crash(nil))
				f.create(spec("t", 1), topicConfig())
			}
			must(t, f.find("t", topicConfig()).Truncate(marker))
			if read := strings.Contains(f.output.String(), "reading a partition"); read != (how == "committed") {
				t.Errorf("the log was read: %t", read)
			}
			resumed.log = open(t, f.mem.Crash(nil)).find("t", topicConfig())
			if got := resumed.log.Producers(); !slices.Equal(got, before) {
				t.Fatalf("the producers are %+v, want %+v", got, before)
			}
			wantLastStable(t, commitAll(resumed.log), 2)
			resumed.end(true)
			commitAll(resumed.log)
			wantCommitted(t, resumed.log, want...)
		})
	}
}

func TestProducersWithATransactionOpenStayAndAreBounded(t *testing.T) {
	_, l := roomyLog(t)
	early := &writer{tb: t, log: l, id: 3 * MaxProducers}
	guard := early.guard()
	for id := range kafka.ProducerID(MaxOpenTransactions) {
		(&writer{tb: t, log: l, id: id}).put("k", "v")
	}
	early.wantRefused(early.batch(item{}), guard, kerr.NotEnoughReplicas)
	if _, err := l.Guard(early.id+1, 0, 0, false, testTime); !errors.Is(err, kerr.NotEnoughReplicas) {
		t.Errorf("a guard beyond the limit: %v", err)
	}
	for id := range kafka.ProducerID(MaxProducers + 1) {
		_, err := send(l, MaxOpenTransactions+id, 0, 0)
		must(t, err)
	}
	if len(l.producers) > MaxOpenTransactions+MaxProducers {
		t.Errorf("%d producers", len(l.producers))
	}
	if l.ExpireProducers(testTime+1001, time.Second); len(l.producers) != MaxOpenTransactions || len(l.guards) != 0 {
		t.Errorf("%d producers and %d guards are left", len(l.producers), len(l.guards))
	}
	(&writer{tb: t, log: l}).end(true)
	wantLastStable(t, commitAll(l), 1)
	early.put("k", "v")
}

func TestGuardsAreBounded(t *testing.T) {
	l := newLog(t)
	oldest := &writer{tb: t, log: l, id: maxGuards}
	guard := oldest.guard()
	for id := range kafka.ProducerID(maxGuards) {
		(&writer{tb: t, log: l, id: id}).guard()
	}
	if oldest.wantRefused(oldest.batch(item{}), guard, kerr.InvalidTxnState); len(l.guards) > maxGuards {
		t.Errorf("%d guards", len(l.guards))
	}
}

func TestManyUncommittedTransactionsHoldTheStableOffsetInBoundedMemory(t *testing.T) {
	f, l := roomyLog(t)
	w := &writer{tb: t, log: l, id: 1}
	var want []item
	for i := range maxTurns/2 + 10 {
		if it := w.put("k", "v"); i%2 == 0 {
			want = append(want, it)
		}
		w.end(i%2 == 0)
	}
	if pending := len(l.active().aborted.pending); len(l.turns) > maxTurns || pending > maxPendingEntries {
		t.Errorf("%d turns and %d index entries are in memory", len(l.turns), pending)
	}
	l = f.reopen().find("t", topicConfig())
	wantLastStable(t, l.Commit(1), 0)
	wantLastStable(t, commitAll(l), l.Offsets().End)
	wantItems(t, readCommitted(t, l, 0, 20_000), want)
}
