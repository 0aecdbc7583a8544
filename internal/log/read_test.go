package log

import (
	"errors"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

// randomLog writes batches of uneven sizes and with timestamps out of order.
func randomLog(t *testing.T, rng *rand.Rand) (l *Log, items []item, batches []record.Batch) {
	f := open(t, vfs.NewMem())
	cfg := topicConfig(func(c *config.Topic) {
		c.WriteCaching, c.SegmentBytes, c.IndexIntervalBytes = true, 3000<<rng.IntN(8), rng.Int64N(600)
	})
	l = f.create(spec("t", 1), cfg)
	clock, widest := testTime, min(15, bits.Len64(uint64(cfg.SegmentBytes))-2)
	for i := range 700 {
		batch := make([]item, 1+rng.IntN(4))
		for j := range batch {
			clock += kafka.Timestamp(rng.IntN(50) / 45 * rng.IntN(40))
			batch[j] = item{time: clock - kafka.Timestamp(rng.IntN(3)*rng.IntN(20)), key: "k", value: strings.Repeat("v", 1+rng.IntN(1<<rng.IntN(widest)))}
		}
		items = append(items, put(t, l, batch...)...)
		b := batchOf(nil, batch...)
		b.Stamp(batch[0].offset, 0)
		if batches = append(batches, b); i == 500 {
			f = f.reopen()
			l = f.find("t", cfg)
		}
	}
	if rng.IntN(2) == 0 {
		start := rng.IntN(len(items) / 2)
		must(t, l.DeleteBefore(kafka.Offset(start)))
		items = items[start:]
	}
	return l, items, batches
}

func TestLocateReturnsWholeBatchesWithinTheLimits(t *testing.T) {
	for seed := range uint64(12) {
		rng := rand.New(rand.NewPCG(seed, 0))
		l, items, all := randomLog(t, rng)
		for range 400 {
			from := items[rng.IntN(len(items))].offset
			q := Query{From: from, Limit: all[rng.IntN(len(all))].LastOffset() + 1, MaxBytes: rng.IntN(1 << rng.IntN(17)), AtLeastOne: rng.IntN(2) == 0}
			var want []record.Batch
			size, segmentEnd, more := 0, l.segmentEnd(l.segmentAt(from)), false
			for _, b := range all {
				if b.LastOffset() < from || b.BaseOffset() >= q.Limit {
					continue
				}
				if size += len(b); b.BaseOffset() >= segmentEnd || size > q.MaxBytes && (len(want) > 0 || !q.AtLeastOne) {
					more = true
					break
				}
				want = append(want, b)
			}
			got, span, err := fetch(l, q)
			must(t, err)
			if !slices.EqualFunc(got, want, slices.Equal) || span.Partial != more {
				t.Fatalf("seed %d, %+v: %d batches (partial %t), want %d (%t)", seed, q, len(got), span.Partial, len(want), more)
			}
		}
	}
}

func TestSearchByTimeAgreesWithReadingEverything(t *testing.T) {
	for seed := range uint64(12) {
		rng := rand.New(rand.NewPCG(seed, 1))
		l, items, all := randomLog(t, rng)
		for range 200 {
			limit := all[rng.IntN(len(all))].LastOffset() + 1
			target := items[rng.IntN(len(items))].time + kafka.Timestamp(rng.IntN(3)-1)
			first, newest := NoMatch(), NoMatch()
			for _, it := range items {
				if it.offset < limit && it.time >= target && first.Offset < 0 {
					first = Match{Offset: it.offset, Timestamp: it.time}
				}
				if it.offset < limit && it.time > newest.Timestamp {
					newest = Match{Offset: it.offset, Timestamp: it.time}
				}
			}
			if got, err := l.FirstAtOrAfter(target, limit); err != nil || got != first {
				t.Fatalf("seed %d: first at %d below %d is %+v (%v), want %+v", seed, target, limit, got, err, first)
			}
			if got, err := l.Newest(limit); err != nil || got != newest {
				t.Fatalf("seed %d: newest below %d is %+v (%v), want %+v", seed, limit, got, err, newest)
			}
		}
	}
}

func TestOffsetsOutsideTheLogAreRefused(t *testing.T) {
	l := open(t, vfs.NewMem()).create(spec("t", 1), topicConfig())
	fill(t, l, 10, 10)
	must(t, l.DeleteBefore(4))
	for offset, want := range map[kafka.Offset]error{-1: kerr.OffsetOutOfRange, 3: kerr.OffsetOutOfRange, 4: nil, 10: nil, 11: kerr.OffsetOutOfRange} {
		if _, err := l.Locate(Query{From: offset, Limit: 10, MaxBytes: 1000}); !errors.Is(err, want) {
			t.Errorf("offset %d: %v, want %v", offset, err, want)
		}
	}
}

func TestLookupCostDoesNotGrowWithTheSegment(t *testing.T) {
	reads := func(batches int) int64 {
		f := openTuned(t, vfs.NewMem(), Tuning{})
		l := f.create(spec("t", 1), topicConfig(func(c *config.Topic) { c.WriteCaching, c.SegmentBytes, c.IndexIntervalBytes = true, 1<<30, 0 }))
		fill(t, l, batches, 10)
		var count atomic.Int64
		f.mem.SetHook(func(op vfs.Op) error {
			if op.Kind == vfs.OpRead {
				count.Add(1)
			}
			return nil
		})
		for i := range 100 {
			_, err := l.Locate(Query{From: kafka.Offset(1 + i*batches/110), Limit: kafka.Offset(batches), MaxBytes: 100})
			must(t, err)
		}
		return count.Load()
	}
	if small, large := reads(2000), reads(50_000); large > small+small/10 {
		t.Errorf("100 lookups take %d reads among 2,000 batches, and %d among 50,000", small, large)
	}
}

func TestTheTailIsReadWithoutTheIndex(t *testing.T) {
	f := open(t, vfs.NewMem())
	l := f.create(spec("t", 1), topicConfig())
	fill(t, l, 20, 10)
	f.mem.SetHook(func(op vfs.Op) error {
		if op.Kind == vfs.OpRead {
			t.Errorf("read %s", op.Path)
		}
		return nil
	})
	if span, err := l.Locate(Query{From: 15, Limit: 18, MaxBytes: 1 << 20}); err != nil || span.Length == 0 {
		t.Errorf("%+v, %v", span, err)
	}
}

func TestOpenFilesAreBounded(t *testing.T) {
	f := open(t, vfs.NewMem())
	var logs []*Log
	for i := range 40 {
		logs = append(logs, f.create(spec(strings.Repeat("t", i+1), byte(i)), topicConfig()))
		fill(t, logs[i], 5, 100)
	}
	for _, l := range logs {
		if got := len(readAll(t, l)); got != 5 {
			t.Errorf("%s has %d records", l.name, got)
		}
	}
	must(t, f.checkpoint())
	if n := f.mem.OpenFiles(); n > 8+2+maxParallelSyncs {
		t.Errorf("%d files are open", n)
	}
	must(t, f.close())
	if n := f.mem.OpenFiles(); n != 0 {
		t.Errorf("%d files are open after Close", n)
	}
}

func TestEpochsSurviveACrashAndFollowTheStart(t *testing.T) {
	f := open(t, vfs.NewMem())
	l := f.create(spec("t", 1), topicConfig())
	for _, epoch := range []kafka.LeaderEpoch{2, 2, 5, 5, 6} {
		_, err := l.Append(batchOf(nil, item{value: "v"}), epoch, testTime, kafka.TransactionCheck{})
		must(t, err)
	}
	must(t, awaitStable(l, 5))
	l = open(t, f.mem.Crash(nil)).find("t", topicConfig())
	for asked, want := range map[kafka.LeaderEpoch]epochStart{1: {1, 0}, 2: {2, 2}, 4: {2, 2}, 5: {5, 4}, 6: {6, 5}, 9: {6, 5}} {
		if epoch, end := l.EndOfEpoch(asked); (epochStart{epoch, end}) != want {
			t.Errorf("epoch %d: %d ends at %d, want %v", asked, epoch, end, want)
		}
	}
	must(t, l.DeleteBefore(3))
	if epoch, end := l.EndOfEpoch(2); epoch != 2 || end != 3 || l.EpochAt(3) != 5 {
		t.Errorf("after the deletion epoch %d ends at %d, and offset 3 has epoch %d", epoch, end, l.EpochAt(3))
	}
}
