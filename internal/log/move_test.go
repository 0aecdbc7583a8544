package log

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

const otherDir = "/other"

// beside opens a second store on the fixture's file system.
func (f *fixture) beside() *fixture {
	f.tb.Helper()
	must(f.tb, vfs.MkdirAll(f.mem, otherDir))
	s, err := Open(Options{FS: f.mem, Dir: otherDir, Files: f.Files, Logger: slog.New(slog.NewTextHandler(f.output, nil)), Tuning: tiny})
	must(f.tb, err)
	other := &fixture{Store: s, tb: f.tb, mem: f.mem, output: f.output, close: sync.OnceValue(s.Close)}
	f.tb.Cleanup(func() { _ = other.close() })
	return other
}

// moveAll runs a move to its end. It calls between before each step, and during
// with the new log at the moment of the switch.
func moveAll(tb testing.TB, l *Log, to *fixture, between func(), during func(*Log)) (fresh *Log) {
	tb.Helper()
	m, err := to.BeginMove(l)
	must(tb, err)
	for fresh == nil {
		between()
		_, caughtUp, err := m.Step(3000)
		if must(tb, err); caughtUp {
			between()
			_, err = m.Switch(new(sync.Mutex), func(l *Log) { fresh = l; during(l) })
			must(tb, err)
		}
	}
	return fresh
}

func TestAMovedLogKeepsItsRecordsAndItsProducers(t *testing.T) {
	f := open(t, vfs.NewMem())
	l, other := f.create(spec("t", 0), topicConfig()), f.beside()
	fill(t, l, 40, 300)
	must(t, l.DeleteBefore(15))
	retried := func() record.Batch {
		return batchOf(&record.Producer{ID: 7}, item{time: testTime, key: "k", value: "v"})
	}
	first, err := l.Append(retried(), 3, testTime, kafka.TransactionCheck{})
	must(t, err)
	must(t, awaitStable(l, first.End))
	want := readAll(t, l)

	fresh := moveAll(t, l, other, func() {}, func(*Log) {})
	wantItems(t, readAll(t, fresh), want)
	must(t, errors.Join(f.close(), other.close()))
	f = open(t, f.mem.Crash(nil))
	fresh = f.beside().find("t", topicConfig())
	wantItems(t, readAll(t, fresh), want)
	if again, err := fresh.Append(retried(), 3, testTime, kafka.TransactionCheck{}); err != nil || !again.Retried || again.Base != first.Base || fresh.EpochAt(first.Base) != 3 {
		t.Errorf("a retry gets %+v, %v, in epoch %d", again, err, fresh.EpochAt(first.Base))
	}
	if _, inDoubt := fresh.Doubt(); inDoubt || f.Len() != 0 || f.output.String() != "" {
		t.Errorf("in doubt: %t; %d logs stay behind; logged: %s", inDoubt, f.Len(), f.output)
	}
}

func TestTransactionsGoOnInAMovedLog(t *testing.T) {
	f := open(t, vfs.NewMem())
	l, other := f.create(spec("t", 0), topicConfig()), f.beside()
	ongoing, checked := &writer{tb: t, log: l, id: 1}, &writer{tb: t, log: l, id: 2}
	ongoing.put("k", "aborted")
	ongoing.end(false)
	want := []item{ongoing.put("k", "open")}
	guard := checked.guard()

	fresh := moveAll(t, l, other, func() {}, func(*Log) {})
	ongoing.log, checked.log = fresh, fresh
	if stable := commitAll(fresh); stable != want[0].offset {
		t.Errorf("the last stable offset is %d, want %d", stable, want[0].offset)
	}
	_, err := checked.try(checked.batch(item{value: "aborted too"}), guard)
	must(t, err)
	checked.end(false)
	ongoing.end(true)
	commitAll(fresh)
	if wantItems(t, readCommitted(t, fresh, 0, 1<<20), want); f.output.String() != "" {
		t.Errorf("logged: %s", f.output)
	}
}

func TestAMoveFollowsTruncationRetentionAndCompaction(t *testing.T) {
	for seed := range uint64(30) {
		rng, f := rand.New(rand.NewPCG(seed, 0)), open(t, vfs.NewMem())
		l, other := f.create(spec("t", 0), topicConfig(compacted)), f.beside()
		write := func() {
			put(t, l, item{time: testTime, key: fmt.Sprint(rng.IntN(20)), value: fmt.Sprintf("%0300d", rng.Int())})
		}
		for range 40 {
			write()
		}
		var want []item
		fresh := moveAll(t, l, other, func() {
			switch offsets := l.Offsets(); rng.IntN(12) {
			case 0:
				must(t, l.Truncate(max(offsets.Start, offsets.End-3)))
				write()
			case 1:
				must(t, l.DeleteBefore(offsets.Start+5))
			case 2:
				_, err := l.Compact(context.Background(), cleaning(testTime, offsets.Stable))
				must(t, err)
			default:
				write()
			}
			want = readAll(t, l)
		}, func(*Log) {})
		wantItems(t, readAll(t, fresh), want)
		after := open(t, f.mem.Crash(nil))
		if wantItems(t, readAll(t, after.beside().find("t", topicConfig())), want); after.output.String() != "" {
			t.Fatalf("seed %d: recovery logged %s", seed, after.output)
		}
	}
}

// Either directory may be missing at the next start, so each log that a crash
// leaves must have all that was stable.
func TestACrashDuringAMoveLeavesOnlyWholeLogs(t *testing.T) {
	for seed := range uint64(4) {
		run, s := &crashRun{rng: rand.New(rand.NewPCG(seed, 1)), promises: map[Spec]promise{}}, spec("t", 0)
		stores := []*fixture{open(t, vfs.NewMem())}
		stores = append(stores, stores[0].beside())
		l := stores[0].create(s, topicConfig())
		promiseStable := func(stable kafka.Offset) { run.edit(s, func(p *promise) { p.stable = max(p.stable, stable) }) }
		write := func(l *Log) {
			it := item{offset: l.Offsets().End, time: testTime, key: "k", value: fmt.Sprintf("%0300d", l.Offsets().End)}
			run.edit(s, func(p *promise) { p.exists, p.mayExist, p.written = true, true, append(slices.Clip(p.written), it) })
			l.OnStable(promiseStable)
			_, err := l.Append(batchOf(nil, it), 0, testTime, kafka.TransactionCheck{})
			must(t, err)
		}
		for range 20 {
			write(l)
		}
		run.watch(stores[0].mem)
		for _, to := range []*fixture{stores[1], stores[0]} {
			l = moveAll(t, l, to, func() { write(l) }, write)
			promiseStable(l.Offsets().Stable)
			write(l)
		}
		must(t, errors.Join(stores[0].close(), stores[1].close()))

		var twice, unfinished int
		for _, p := range run.points {
			f, found := open(t, p.mem), 0
			for _, store := range []*fixture{f, f.beside()} {
				interrupted, err := store.InterruptedMoves()
				must(t, err)
				unfinished += len(interrupted)
				found += store.Len()
				strays, err := store.Strays()
				must(t, err)
				_, err = store.Create(strays)
				if must(t, err); store.Len() > 0 {
					p.check(t, store)
				}
				must(t, store.close())
			}
			if twice += found / 2; found == 0 {
				t.Fatalf("step %s: neither store has the log", p.step)
			}
		}
		if twice == 0 || unfinished == 0 {
			t.Fatalf("of %d crashes, %d left two logs and %d an unfinished copy", len(run.points), twice, unfinished)
		}
	}
}

func TestAMoveOntoAFullDiskLeavesTheLogAsItWas(t *testing.T) {
	f := open(t, vfs.NewMem())
	l, other := f.create(spec("t", 0), topicConfig()), f.beside()
	want := fill(t, l, 20, 300)
	m, err := other.BeginMove(l)
	must(t, err)
	f.mem.SetHook(func(op vfs.Op) error {
		if op.Kind == vfs.OpWrite && strings.HasPrefix(op.Path, otherDir) {
			return syscall.ENOSPC
		}
		return nil
	})
	if _, _, err := m.Step(1 << 20); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the step ends with %v", err)
	}
	f.mem.SetHook(nil)
	must(t, m.Abandon())
	want = append(want, fill(t, l, 1, 300)...)
	wantItems(t, readAll(t, l), want)
	if left, err := other.InterruptedMoves(); len(left) > 0 || err != nil || other.Err() != nil {
		t.Errorf("left %v, %v, and the store has %v", left, err, other.Err())
	}
}
