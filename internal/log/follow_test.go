package log

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

// copyAll brings a follower up to a leader.
func copyAll(t *testing.T, leader, follower *Log) {
	t.Helper()
	for end := leader.Offsets().End; follower.Offsets().End < end; {
		batches, _, err := fetch(leader, Query{From: follower.Offsets().End, Limit: end, MaxBytes: 900, AtLeastOne: true})
		if must(t, err); len(batches) == 0 {
			t.Fatalf("nothing follows offset %d", follower.Offsets().End)
		}
		must(t, follower.Copy(slices.Concat(batches...), 0, testTime))
	}
	must(t, awaitStable(follower, leader.Offsets().End))
}

func TestACopyHasTheSameRecordsAcrossGapsAndFromInsideABatch(t *testing.T) {
	leader := open(t, vfs.NewMem()).create(spec("t", 1), topicConfig(compacted))
	churn(t, leader, rand.New(rand.NewPCG(1, 0)), 100)
	compactAll(t, leader, testTime, 1<<20)
	batches, _, err := fetch(leader, Query{Limit: leader.Offsets().End, MaxBytes: 1 << 20})
	must(t, err)
	wide := batches[slices.IndexFunc(batches, func(b record.Batch) bool { return b.LastOffset() > b.BaseOffset() })]
	must(t, leader.DeleteBefore(wide.LastOffset()))

	f := open(t, vfs.NewMem())
	follower := f.create(spec("t", 1), topicConfig(compacted))
	fill(t, follower, 50, 100)
	must(t, follower.Restart(wide.LastOffset(), 7))
	copyAll(t, leader, follower)
	follower = open(t, f.mem.Crash(nil)).find("t", topicConfig(compacted))
	wantItems(t, readAll(t, follower), readAll(t, leader))
	if follower.PurgedEnd() != 7 {
		t.Errorf("purged up to %d", follower.PurgedEnd())
	}
}

func TestACopyCrossesAGapWiderThanAnIndexCanSpan(t *testing.T) {
	f := open(t, vfs.NewMem())
	l := f.create(spec("t", 1), topicConfig())
	items := append(fill(t, l, 1, 10), item{offset: 1 << 40, key: "k", value: "far"})
	far := batchOf(nil, items[1])
	far.Stamp(items[1].offset, 0)
	must(t, l.Copy(far, 0, testTime))
	must(t, awaitStable(l, 1<<40+1))
	wantItems(t, readAll(t, open(t, f.mem.Crash(nil)).find("t", topicConfig())), items)
}

func TestACopyRefusesDamagedAndMisplacedBatches(t *testing.T) {
	l := open(t, vfs.NewMem()).create(spec("t", 1), topicConfig())
	fill(t, l, 2, 10)
	damaged, overlapping := batchOf(nil, item{value: "v"}), batchOf(nil, item{value: "v"}, item{value: "v"})
	damaged.Stamp(2, 0)
	overlapping.Stamp(1, 0)
	cutShort := slices.Clone(damaged[:len(damaged)-1])
	ofALaterLeader := slices.Clone(damaged)
	ofALaterLeader.Stamp(2, 1)
	damaged[len(damaged)-2] ^= 1
	for _, b := range []record.Batch{damaged, overlapping, cutShort, ofALaterLeader} {
		if err := l.Copy(b, 0, testTime); err == nil || l.Offsets().End != 2 {
			t.Errorf("%v, and the log ends at %d", err, l.Offsets().End)
		}
	}
}

func TestATruncatedLogIsAsIfTheRestWasNeverWritten(t *testing.T) {
	for seed := range uint64(6) {
		rng := rand.New(rand.NewPCG(seed, 2))
		l, items, batches := randomLog(t, rng)
		last := batches[len(batches)/2+rng.IntN(len(batches)/2)]
		must(t, l.Truncate(last.LastOffset()))
		items = slices.DeleteFunc(items, func(it item) bool { return it.offset >= last.BaseOffset() })
		newest := slices.MaxFunc(items, func(a, b item) int { return int(a.time - b.time) })
		if got, err := l.Newest(l.Offsets().End); err != nil || got.Offset != newest.offset {
			t.Errorf("seed %d: the newest is %+v (%v), want %v", seed, got, err, newest.offset)
		}
		items = append(items, fill(t, l, 30, 50)...)
		wantItems(t, readAll(t, l), items)
	}
}

func TestTruncationRewindsProducersAndEpochs(t *testing.T) {
	l := open(t, vfs.NewMem()).create(spec("t", 1), topicConfig())
	for i := range int32(3) {
		b := batchOf(&record.Producer{ID: 1, BaseSequence: 2 * i}, item{value: "a"}, item{value: "b"})
		_, err := l.Append(b, kafka.LeaderEpoch(i), testTime, kafka.TransactionCheck{})
		must(t, err)
	}
	must(t, l.Truncate(2))
	if epoch := l.EpochAt(5); epoch != 0 {
		t.Errorf("the last epoch is %d", epoch)
	}
	if _, err := send(l, 1, 0, 4); err == nil {
		t.Error("a batch overtook the one that was cut")
	}
	for sequence, retried := range map[int32]bool{0: true, 2: false} {
		if a, err := send(l, 1, 0, sequence); err != nil || a.Retried != retried || a.Base != kafka.Offset(sequence) {
			t.Errorf("sequence %d: %+v, %v", sequence, a, err)
		}
	}
}

func TestOnlyALogThatMayHaveLostSomethingIsInDoubt(t *testing.T) {
	f := open(t, vfs.NewMem())
	caching := topicConfig(func(c *config.Topic) { c.WriteCaching = true })
	fill(t, f.create(spec("durable", 1), topicConfig()), 3, 10)
	fill(t, f.create(spec("cached", 1), caching), 3, 10)
	inDoubt := func(f *fixture, name string) bool {
		_, yes := f.find(name, topicConfig()).Doubt()
		return yes
	}
	crashed := open(t, f.mem.Crash(nil)).reopen()
	if inDoubt(crashed, "durable") || !inDoubt(crashed, "cached") || inDoubt(f.reopen(), "cached") {
		t.Error("the doubt does not follow from caching and a crash alone")
	}
	l := crashed.find("cached", topicConfig())
	l.Trust()
	must(t, crashed.Save([]*Log{l}))
	if inDoubt(open(t, crashed.mem.Crash(nil)), "cached") {
		t.Error("the doubt is back")
	}

	mem, _ := closedStore(t)
	must(t, mem.Remove(firstData))
	if from, yes := open(t, mem).find("t", topicConfig()).Doubt(); !yes || from != 0 {
		t.Errorf("with its first segment gone, a log is in doubt: %t, from %d", yes, from)
	}
}

func TestTheHighWatermarkIsStored(t *testing.T) {
	f := open(t, vfs.NewMem())
	l := f.create(spec("t", 1), topicConfig())
	fill(t, l, 5, 10)
	must(t, f.checkpoint())
	l.Commit(4)
	if got := f.reopen().find("t", topicConfig()).Committed(); got != 4 {
		t.Error(got)
	}
}

func TestTombstonesStayForACopyThatHasNotPassedThem(t *testing.T) {
	l := open(t, vfs.NewMem()).create(spec("t", 1), topicConfig(compacted))
	tombstone := put(t, l, item{key: "gone"})
	fill(t, l, 40, 100)
	compactAll(t, l, testTime, 1<<20)
	bounds := cleaning(testTime+1000, 41)
	bounds.PurgeLimit = 0
	if worked, err := l.Compact(context.Background(), bounds); worked || err != nil || l.PurgedEnd() != 0 {
		t.Error(worked, err, l.PurgedEnd())
	}
	wantItems(t, readAll(t, l)[:1], tombstone)
	if compactAll(t, l, testTime+1000, 1<<20); l.PurgedEnd() != 1 {
		t.Errorf("purged up to %d", l.PurgedEnd())
	}
}

func TestAnEmptyLogThatLostItsManifestKeepsACopyFromInsideABatch(t *testing.T) {
	leader := open(t, vfs.NewMem()).create(spec("t", 1), topicConfig())
	put(t, leader, item{value: "a"}, item{value: "b"})
	fill(t, leader, 3, 10)
	must(t, leader.DeleteBefore(1))

	f := open(t, vfs.NewMem())
	must(t, f.create(spec("t", 1), topicConfig()).Restart(1, 0))
	mem := f.mem.Kill()
	must(t, mem.Remove(manifestPath))
	f = open(t, mem)
	follower := f.find("t", topicConfig())
	if follower == nil {
		follower = f.create(spec("t", 1), topicConfig())
	}
	if at := follower.Offsets(); at.Start != 1 {
		t.Fatalf("the log is at %+v", at)
	}
	copyAll(t, leader, follower)
	wantItems(t, readAll(t, open(t, f.mem.Crash(nil)).find("t", topicConfig())), readAll(t, leader))
}
