package log

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

func churn(t *testing.T, l *Log, rng *rand.Rand, batches int) (items []item) {
	for range batches {
		batch := make([]item, 1+rng.IntN(5))
		for i := range batch {
			batch[i] = item{time: testTime, key: fmt.Sprint("k", rng.IntN(60))}
			if rng.IntN(5) > 0 {
				batch[i].value = strings.Repeat(fmt.Sprint(rng.IntN(10)), 1+rng.IntN(60))
			}
		}
		items = append(items, put(t, l, batch...)...)
	}
	return items
}

// survivors returns the items that compaction up to end leaves.
func survivors(items []item, end kafka.Offset, tombstones bool) []item {
	latest := map[string]kafka.Offset{}
	for _, it := range items {
		if it.offset < end {
			latest[it.key] = it.offset
		}
	}
	return slices.DeleteFunc(slices.Clone(items), func(it item) bool {
		return it.offset < end && (latest[it.key] != it.offset || it.value == "" && !tombstones)
	})
}

func TestCompactionKeepsTheLatestOfEachKeyInAnyMemory(t *testing.T) {
	for seed, mapBytes := range []int64{1 << 20, 12 * keySlotBytes} {
		f := open(t, vfs.NewMem())
		cfg := topicConfig(compacted)
		l := f.create(spec("t", 1), cfg)
		items := churn(t, l, rand.New(rand.NewPCG(uint64(seed), 0)), 200)
		end, segments := l.active().base, len(l.segments)
		if passes := compactAll(t, l, testTime, mapBytes); (passes > 1) != (mapBytes < 1<<20) {
			t.Errorf("%d passes with %d bytes", passes, mapBytes)
		}
		wantItems(t, readAll(t, l), survivors(items, end, true))

		// Tombstones go after their time, with no new write and across a restart.
		l = f.reopen().find("t", cfg)
		if compactAll(t, l, testTime+999, mapBytes) != 0 {
			t.Error("a pass ran with nothing to do")
		}
		compactAll(t, l, testTime+1000, mapBytes)
		wantItems(t, readAll(t, l), survivors(items, end, false))
		if entries, _ := l.store.FS.List(l.dir); len(l.segments) >= segments || len(entries) != 3*len(l.segments)+1 {
			t.Errorf("%d of %d segments are left, in %d files", len(l.segments), segments, len(entries))
		}
	}
}

func TestAnyByteLimitFindsTheNextBatchInACompactedLog(t *testing.T) {
	l := open(t, vfs.NewMem()).create(spec("t", 1), topicConfig(compacted))
	items := churn(t, l, rand.New(rand.NewPCG(1, 0)), 200)
	compactAll(t, l, testTime, 1<<20)
	for _, it := range items {
		batches, _, err := fetch(l, Query{From: it.offset, Limit: l.Offsets().End, MaxBytes: -1, AtLeastOne: true})
		if err != nil || len(batches) != 1 || batches[0].LastOffset() < it.offset {
			t.Fatalf("offset %d: %d batches, %v", it.offset, len(batches), err)
		}
	}
}

func TestCompactionStopsAtTheLimitAndTheLag(t *testing.T) {
	l := open(t, vfs.NewMem()).create(spec("t", 1), topicConfig(compacted, func(c *config.Topic) { c.MinCompactionLagMs = 50 }))
	items := churn(t, l, rand.New(rand.NewPCG(1, 0)), 100)
	if compactAll(t, l, testTime+49, 1<<20) != 0 {
		t.Error("records younger than min.compaction.lag.ms were compacted")
	}
	end := l.segments[2].base
	_, err := l.Compact(context.Background(), cleaning(testTime+50, end+1))
	must(t, err)
	wantItems(t, readAll(t, l), survivors(items, end, true))
}

func TestTheMaximumLagReachesTheActiveSegment(t *testing.T) {
	l := open(t, vfs.NewMem()).create(spec("t", 1), topicConfig(compacted, func(c *config.Topic) { c.MaxCompactionLagMs, c.MinCleanableRatio = 50, 1 }))
	put(t, l, item{time: testTime, key: "k", value: "old"})
	latest := put(t, l, item{time: testTime, key: "k", value: "new"})
	compactAll(t, l, testTime+51, 1<<20)
	wantItems(t, readAll(t, l), latest)
}

func TestCompactionKeepsALiveProducersLastBatchThoughEmpty(t *testing.T) {
	l := open(t, vfs.NewMem()).create(spec("t", 1), topicConfig(compacted))
	for _, sequence := range []int32{0, 2} {
		_, err := send(l, 7, 0, sequence)
		must(t, err)
	}
	put(t, l, item{key: "k", value: "latest"})
	fill(t, l, 40, 100)
	compactAll(t, l, testTime, 1<<20)
	batches, _, err := fetch(l, Query{Limit: 5, MaxBytes: 1 << 20})
	must(t, err)
	if b := batches[0]; len(batches) != 2 || b.Count() != 0 || b.ProducerID() != 7 || b.LastSequence() != 3 {
		t.Errorf("%d batches, the first with %d records and sequence %d", len(batches), b.Count(), b.LastSequence())
	}
}

func TestCompactionDoesNotGiveDamageANewChecksum(t *testing.T) {
	mem, _ := closedStore(t)
	flip(t, mem, firstData, 100)
	before := readFile(t, mem, firstData)
	_, err := open(t, mem).find("t", topicConfig(compacted)).Compact(context.Background(), cleaning(testTime, 60))
	if _, ok := errors.AsType[*damageError](err); !ok || !slices.Equal(readFile(t, mem, firstData), before) {
		t.Error(err)
	}
}

func TestReadsWritesCompactionAndRetentionRunTogether(t *testing.T) {
	l := open(t, vfs.NewMem()).create(spec("t", 1), topicConfig(func(c *config.Topic) { c.Compact, c.RetentionBytes = true, 12000 }))
	ctx, stop := context.WithCancel(context.Background())
	var others sync.WaitGroup
	repeat := func(fn func() error) {
		others.Go(func() {
			for ctx.Err() == nil {
				if err := fn(); err != nil && ctx.Err() == nil {
					t.Error(err)
				}
			}
		})
	}
	repeat(func() error { _, err := l.Compact(ctx, cleaning(testTime, l.Offsets().Stable)); return err })
	repeat(func() error { return l.ApplyRetention(testTime, l.Offsets().Stable) })
	repeat(func() error {
		next := kafka.Offset(0)
		return l.Scan(0, l.Offsets().Stable, func(b record.Batch) error {
			if b.BaseOffset() < next {
				return fmt.Errorf("offset %d comes after %d", b.BaseOffset(), next-1)
			}
			next = b.LastOffset() + 1
			return nil
		})
	})
	items := churn(t, l, rand.New(rand.NewPCG(3, 0)), 150)
	stop()
	others.Wait()
	got := readAll(t, l)
	for _, it := range survivors(items, l.Offsets().End, true) {
		if it.offset >= l.Offsets().Start && !slices.Contains(got, it) {
			t.Errorf("%v is lost", it)
		}
	}
}
