package log

import (
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

// wipe zeroes the batches from one offset up to another, and has them fenced off.
func (f *fixture) wipe(l *Log, from, to kafka.Offset) Damage {
	f.tb.Helper()
	path, start := positionOf(f.tb, l, from)
	_, end := positionOf(f.tb, l, to)
	for at, b := range readFile(f.tb, f.mem, path)[start:end] {
		must(f.tb, f.mem.Rot(path, start+int64(at), b))
	}
	scrubAll(f.tb, l)
	return l.Damage()[0]
}

func TestACheckedReadFromInsideAFenceIsRefused(t *testing.T) {
	mem, items := closedStore(t)
	f := open(t, mem)
	l := f.find("t", topicConfig())
	d := f.wipe(l, 3, 12)
	for _, it := range items {
		e, err := l.ReadChecked(it.offset, it.offset+1, math.MaxInt)
		if fenced := d.From <= it.offset && it.offset < d.To; errors.Is(err, kerr.KafkaStorageError) != fenced || fenced == (len(e.Batches) > 0) {
			t.Errorf("offset %d gives %d bytes and %v, with %+v", it.offset, len(e.Batches), err, d)
		}
	}
}

func TestACompactedLogIsNotPatchedFromAnothersDamage(t *testing.T) {
	var stores [2]*fixture
	var logs [2]*Log
	for i := range logs {
		stores[i] = open(t, vfs.NewMem())
		logs[i] = stores[i].create(spec("t", 1), topicConfig(compacted))
		fill(t, logs[i], 20, 100)
	}
	stores[0].wipe(logs[0], 9, 10)
	stores[1].wipe(logs[1], 3, 15)
	if must(t, logs[0].Repair(t.Context(), from(false, logs[1]))); len(logs[0].Damage()) != 1 {
		t.Errorf("it counts as repaired, with %d records of 20", len(readAll(t, logs[0])))
	}
}

// The kernel reports a lost write to only one of the syncs of a descriptor.
func TestNoSyncOfTheVolumeSucceedsBesideOneThatFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCrowd(t)
		var reported atomic.Bool
		c.mem.SetHook(func(op vfs.Op) error {
			if op.Kind != vfs.OpSyncVolume || reported.Swap(true) {
				return nil
			}
			time.Sleep(time.Second)
			return syscall.EIO
		})
		first := make(chan error, 1)
		go func() { first <- c.checkpoint() }()
		synctest.Wait()
		if second := c.syncMany(c.Logs()); <-first == nil || second == nil {
			t.Errorf("the second sync gives %v", second)
		}
	})
}

func TestALastBatchThatMayHaveMovedIsNotVouchedFor(t *testing.T) {
	for _, c := range []struct {
		name            string
		valueBytes, gap int
		rots, inDoubt   bool
	}{
		{name: "moved", valueBytes: 700, rots: true, inDoubt: true},
		{name: "in its place", valueBytes: 700},
		{name: "after a gap that the journal has too", valueBytes: 10, gap: 4},
	} {
		f := open(t, vfs.NewMem())
		l := f.create(spec("t", 1), topicConfig())
		fill(t, l, 1, 700)
		position, last := l.Size(), batchOf(nil, item{value: string(make([]byte, c.valueBytes))})
		last.Stamp(kafka.Offset(1+c.gap), 0)
		must(t, l.Copy(last, 0, testTime))
		must(t, awaitStable(l, last.LastOffset()+1))
		mem := f.mem.Crash(nil)
		if c.rots {
			must(t, mem.Rot(firstData, position+atOffsetsLowByte, 4))
		}
		if from, inDoubt := open(t, mem).find("t", topicConfig()).Doubt(); inDoubt != c.inDoubt || inDoubt && from != 1 {
			t.Errorf("%s: the doubt is from %d", c.name, from)
		}
	}
}

const atEpochsLowByte = 15

func TestAChangedEpochAmongDeletedRecordsCostsNoOthers(t *testing.T) {
	mem, items := closedStore(t)
	f := open(t, mem)
	l := f.find("t", topicConfig())
	f.rot(l, 2, atEpochsLowByte)
	must(t, l.DeleteBefore(5))
	if scrubAll(t, l); l.NeedsCare() {
		t.Fatalf("fenced off: %+v", l.Damage())
	}
	_, err := l.ReadChecked(5, 60, math.MaxInt)
	must(t, err)
	wantItems(t, readAll(t, l), items[5:])
}

func TestASegmentThatFailsItsSumIsPatchedOnceAndNotFromItself(t *testing.T) {
	mixed := func(epochs ...kafka.LeaderEpoch) (*fixture, *Log) {
		f := open(t, vfs.NewMem())
		l := f.create(spec("t", 1), topicConfig())
		for _, epoch := range epochs {
			_, err := l.Append(batchOf(nil, item{value: "v"}), epoch, testTime, kafka.TransactionCheck{})
			must(t, err)
		}
		return f, l
	}
	f, l := mixed(7, 2, 7)
	_, other := mixed(7, 4, 7)
	f.rot(l, 1, atEpochsLowByte)
	scrubAll(t, l)
	if must(t, l.Repair(t.Context(), from(false))); len(l.Damage()) != 1 {
		t.Error("its own bytes have passed for a patch")
	}
	must(t, l.Repair(t.Context(), from(false, other)))
	if must(t, l.CheckSuspects(t.Context())); l.NeedsCare() {
		t.Errorf("it is fenced off again: %+v", l.Damage())
	}
}

// Only the journal may have had the last records of a segment that was followed by another.
func TestWithoutTheManifestAGapBetweenSegmentsIsNotVouchedFor(t *testing.T) {
	mem, _ := closedStore(t)
	l := open(t, mem.Kill()).find("t", topicConfig())
	lost := l.segments[1].base - 2
	_, position := positionOf(t, l, lost)
	must(t, vfs.ReplaceFile(mem, firstData, readFile(t, mem, firstData)[:position]))
	must(t, mem.Remove(manifestPath))
	if from, _ := open(t, mem).create(spec("t", 1), topicConfig()).Doubt(); from != lost {
		t.Errorf("the doubt is from %d, and the gap from %d", from, lost)
	}
}

func TestATruncationIsNotMisledByADamagedHeader(t *testing.T) {
	const end = 6
	mem, items := closedStore(t)
	sound := open(t, mem.Kill()).find("t", topicConfig())
	for _, offset := range []kafka.Offset{end - 2, end - 1, end} {
		_, position := positionOf(t, sound, offset)
		for at := range int64(record.HeaderSize) {
			for _, bits := range []byte{0x02, 0x10} {
				f := open(t, mem.Kill())
				l := f.find("t", topicConfig())
				must(t, f.mem.Rot(firstData, position+at, bits))
				care := func() {
					scrubAll(t, l)
					must(t, l.Repair(t.Context(), from(false, sound)))
				}
				if err := l.Truncate(end); err != nil {
					if offset == end || !l.NeedsCare() {
						t.Fatalf("byte %d of offset %d: %v", at, offset, err)
					}
					care()
					must(t, l.Truncate(end))
				}
				care()
				if got := readAll(t, l); !slices.Equal(got, items[:end]) || l.Offsets().End != end {
					t.Fatalf("byte %d of offset %d, bits %#x: %d records are left, up to offset %d", at, offset, bits, len(got), l.Offsets().End)
				}
				must(t, f.close())
			}
		}
	}
}

func TestAFirstBatchThatHasMovedBelowTheStartIsNotServed(t *testing.T) {
	for _, batchesAfter := range []int{0, 2} {
		f := open(t, vfs.NewMem())
		l := f.create(spec("t", 1), topicConfig())
		fill(t, l, 6, 10)
		must(t, l.DeleteBefore(6))
		put(t, l, item{value: "a"}, item{value: "b"}, item{value: "c"}, item{value: "d"})
		fill(t, l, batchesAfter, 10)
		path, _ := positionOf(t, l, 6)
		must(t, f.mem.Rot(path, atOffsetsLowByte, 2))
		for from := kafka.Offset(6); from < 10; from++ {
			span, err := l.Locate(Query{From: from, Limit: l.Offsets().End, AtLeastOne: true})
			if err == nil {
				err = span.Check()
			}
			if !errors.Is(err, kerr.KafkaStorageError) {
				t.Errorf("with %d batches after it, a consumer at %d gets %v", batchesAfter, from, err)
			}
			if _, err := l.ReadChecked(from, l.Offsets().End, 1); !errors.Is(err, kerr.KafkaStorageError) {
				t.Errorf("with %d batches after it, a follower at %d gets %v", batchesAfter, from, err)
			}
		}
		if must(t, l.CheckSuspects(t.Context())); len(l.Damage()) == 0 {
			t.Errorf("with %d batches after it, nothing is fenced off", batchesAfter)
		}
	}
}

func TestAFirstBatchMayBeginBeforeTheStartAndHaveAGapAfterIt(t *testing.T) {
	l := open(t, vfs.NewMem()).create(spec("t", 1), topicConfig(compacted))
	must(t, l.Restart(6, 0))
	for _, base := range []kafka.Offset{5, 9} {
		b := batchOf(nil, item{value: "a"}, item{value: "b"})
		b.Stamp(base, 0)
		must(t, l.Copy(b, 0, testTime))
	}
	for from := kafka.Offset(6); from < 11; from++ {
		if e, err := l.ReadChecked(from, 11, 1); err != nil || len(e.Batches) == 0 {
			t.Errorf("offset %d gives %d bytes and %v", from, len(e.Batches), err)
		}
	}
}

// A follower that cannot reach the end never joins the ISR, and nothing may be written until it has.
func TestAReaderGetsPastALossBeforeAnEmptySegment(t *testing.T) {
	for _, known := range []string{"to no manifest", "before the checkpoint", "after the checkpoint"} {
		f := open(t, vfs.NewMem())
		l := f.create(spec("t", 1), topicConfig())
		fill(t, l, 3, 700)
		l.mu.Lock()
		err := l.roll(l.end)
		l.mu.Unlock()
		if must(t, err); known == "before the checkpoint" {
			must(t, f.close())
		} else {
			f.rot(l, 2, 100)
		}
		mem := f.mem.Kill()
		switch known {
		case "before the checkpoint":
			data := readFile(t, mem, firstData)
			must(t, vfs.ReplaceFile(mem, firstData, data[:len(data)-1]))
		case "to no manifest":
			must(t, mem.Remove(manifestPath))
		}
		for range 2 {
			f = open(t, mem)
			if l = f.find("t", topicConfig()); l == nil {
				l = f.create(spec("t", 1), topicConfig())
			}
			if batches, _, err := fetch(l, Query{From: 2, Limit: 3, AtLeastOne: true}); len(batches) != 1 || l.Offsets().End != 3 {
				t.Errorf("known %s: the log ends at %d, and a read of the lost offset gives %d batches and %v", known, l.Offsets().End, len(batches), err)
			}
			mem = f.mem.Crash(nil)
		}
	}
}

func TestAGapThatIsBridgedStaysInDoubtIfTheManifestIsLostAgain(t *testing.T) {
	f := open(t, vfs.NewMem())
	l := f.create(spec("t", 1), topicConfig())
	fill(t, l, 3, 700)
	_, lost := positionOf(t, l, 1)
	l.mu.Lock()
	err := l.roll(l.end)
	l.mu.Unlock()
	must(t, err)
	mem := f.mem.Kill()
	must(t, vfs.ReplaceFile(mem, firstData, readFile(t, mem, firstData)[:lost]))
	for i := range 2 {
		must(t, mem.Remove(manifestPath))
		f = open(t, mem)
		if from, inDoubt := f.create(spec("t", 1), topicConfig()).Doubt(); !inDoubt || from != 1 {
			t.Errorf("start %d: in doubt is %t, from %d", i+1, inDoubt, from)
		}
		mem = f.mem.Crash(nil)
	}
}
