package log

import (
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/vfs"
)

func TestNothingIsDecidedByAnIndexOfAbortsThatRottedAfterItsFirstUse(t *testing.T) {
	for name, decide := range map[string]func(l *Log, cut kafka.Offset){
		"truncation": func(l *Log, cut kafka.Offset) { must(t, l.Truncate(cut)) },
		"compaction": func(l *Log, _ kafka.Offset) { compactAll(t, l, testTime, 1<<20) },
	} {
		t.Run(name, func(t *testing.T) {
			for at := int64(9); at < abortedEntryBytes; at += 8 {
				f := open(t, vfs.NewMem())
				l := f.create(spec("t", 1), topicConfig(compacted))
				w := &writer{tb: t, log: l, id: 1}
				want := []item{w.put("a", "committed")}
				w.end(true)
				w.put("a", "aborted")
				w.end(false)
				cut := w.put("b", "aborted").offset
				w.end(false)
				if later := fill(t, l, 30, 100); name == "compaction" {
					want = append(want, later...)
				}
				commitAll(l)
				must(t, f.checkpoint())
				must(t, f.mem.Rot(segmentPath(l.dir, 0, abortedSuffix), at, 2))
				decide(l, cut)
				scrubAll(t, l)
				wantCommitted(t, l, want...)
			}
		})
	}
}

// mend does what a replica does for a damaged log.
func mend(t *testing.T, l, sound *Log) {
	t.Helper()
	must(t, l.CheckSuspects(t.Context()))
	must(t, l.Repair(t.Context(), from(false, sound)))
}

// truncate tries again once the damage that it meets is repaired.
func truncate(t *testing.T, l *Log, end kafka.Offset, sound *Log) {
	t.Helper()
	if l.Truncate(end) != nil {
		mend(t, l, sound)
		must(t, l.Truncate(end))
	}
}

func TestDamageAtACutDoesNotAgeASegment(t *testing.T) {
	const newest, end = 3, 9
	cfg := topicConfig(func(c *config.Topic) { c.RetentionMs = 1000 })
	f := open(t, vfs.NewMem())
	l := f.create(spec("t", 1), cfg)
	for _, at := range []kafka.Timestamp{1, 2, 3, testTime, 4, 5, 6, 7, 8, 9, testTime + 1, 10, 11} {
		put(t, l, item{time: at, value: strings.Repeat("v", 100)})
	}
	must(t, f.close())
	sound := open(t, f.mem.Kill()).find("t", cfg)
	try := func(path string, at int64, end kafka.Offset) {
		f := open(t, f.mem.Kill())
		l := f.find("t", cfg)
		if must(t, f.mem.Rot(path, at, 0x81)); path == firstData {
			scrubAll(t, l)
		}
		must(t, l.Truncate(end))
		if must(t, l.ApplyRetention(testTime, end)); l.Offsets().Start > 0 {
			t.Errorf("with byte %d of %s changed, retention deletes a new record", at, path)
			return
		}
		mend(t, l, sound)
		if got, err := l.Newest(end); err != nil || got.Offset != newest {
			t.Errorf("with byte %d of %s changed, the newest is %+v (%v)", at, path, got, err)
		}
		must(t, f.close())
	}
	for at := range sound.segments[0].times.size() {
		try(segmentPath(l.dir, 0, timesSuffix), at, end)
	}
	_, position := positionOf(t, sound, newest)
	try(firstData, position+100, newest+1)
}

func TestAnIndexThatCannotBeReadDoesNotHoldUpACut(t *testing.T) {
	for _, suffix := range []string{offsetsSuffix, timesSuffix} {
		mem, items := closedStore(t)
		l := open(t, mem).find("t", topicConfig())
		mem.SetHook(func(op vfs.Op) error {
			if op.Kind == vfs.OpRead && op.Path == segmentPath(l.dir, 0, suffix) {
				return syscall.EIO
			}
			return nil
		})
		if l.Truncate(6) == nil || !l.NeedsCare() {
			t.Fatalf("%s is not seen to", suffix)
		}
		mend(t, l, nil)
		mem.SetHook(nil)
		must(t, l.Truncate(6))
		wantItems(t, readAll(t, l), items[:6])
	}
}

// gappy returns a closed store whose log has every eighth offset, and the records.
func gappy(t *testing.T) (mem *vfs.Mem, items []item) {
	f := open(t, vfs.NewMem())
	l := f.create(spec("t", 1), topicConfig(compacted))
	for i := range kafka.Offset(10) {
		it := item{offset: 8*i + 2, key: "k", value: strings.Repeat("v", 100)}
		b := batchOf(nil, it)
		b.Stamp(it.offset, 0)
		must(t, l.Copy(b, 0, testTime))
		items = append(items, it)
	}
	must(t, f.close())
	return f.mem, items
}

func TestACutDoesNotHideABatchThatHasMovedInAGap(t *testing.T) {
	mem, items := gappy(t)
	sound := open(t, mem.Kill()).find("t", topicConfig(compacted))
	for _, moved := range items[:5] {
		for _, bits := range []byte{2, 4} {
			for _, end := range []kafka.Offset{3, 25, 27, 28} {
				f := open(t, mem.Kill())
				l := f.find("t", topicConfig(compacted))
				path, position := positionOf(t, l, moved.offset)
				must(t, f.mem.Rot(path, position+atOffsetsLowByte, bits))
				truncate(t, l, end, sound)
				scrubAll(t, l)
				mend(t, l, sound)
				want := slices.DeleteFunc(slices.Clone(items), func(it item) bool { return it.offset >= end })
				if got := readAll(t, l); !slices.Equal(got, want) {
					t.Errorf("offset %d has become %d, and a cut at %d leaves other records", moved.offset, moved.offset^kafka.Offset(bits), end)
				}
				must(t, f.close())
			}
		}
	}
}

func TestAStartThatRebuildsAnIndexDoesNotHideABatchThatHasMoved(t *testing.T) {
	for _, fenced := range []bool{false, true} {
		mem, items := gappy(t)
		sound, f := open(t, mem.Kill()).find("t", topicConfig(compacted)), open(t, mem)
		l := f.find("t", topicConfig(compacted))
		if f.rot(l, items[3].offset, atOffsetsLowByte); fenced {
			scrubAll(t, l)
		}
		must(t, f.close())
		must(t, mem.Remove(segmentPath(l.dir, 0, offsetsSuffix)))
		l = open(t, mem).find("t", topicConfig(compacted))
		if !fenced {
			scrubAll(t, l)
		}
		mend(t, l, sound)
		wantItems(t, readAll(t, l), items)
	}
}

func TestARecoveryVouchesForNoBatchThatHasMoved(t *testing.T) {
	large := item{value: strings.Repeat("v", 700)}
	for name, c := range map[string]struct {
		moved kafka.Offset
		bits  byte
	}{
		"to below the log's start":       {3, 1},
		"to the end of the next segment": {5, 2},
	} {
		cfg := topicConfig(func(c *config.Topic) { c.SegmentBytes = 1000 })
		f := open(t, vfs.NewMem())
		l := f.create(spec("t", 1), cfg)
		fill(t, l, 3, 10)
		must(t, l.DeleteBefore(3))
		put(t, l, large, item{})
		if c.moved == 3 {
			put(t, l, item{})
		}
		for range 3 {
			put(t, l, large, item{})
		}
		path, position := positionOf(t, l, c.moved)
		mem := f.mem.Crash(nil)
		must(t, mem.Rot(path, position+atOffsetsLowByte, c.bits))
		if from, inDoubt := open(t, mem).find("t", cfg).Doubt(); !inDoubt || from != c.moved {
			t.Errorf("%s: the doubt is from %d", name, from)
		}
	}
}

// A replica in the ISR must not drop more than its leader has told it to.
func TestAFenceThatIsSetDuringACutDoesNotMoveIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mem, _ := closedStore(t)
		f := open(t, mem)
		l := f.find("t", topicConfig())
		path, position := positionOf(t, l, 5)
		must(t, mem.Rot(path, position+atOffsetsLowByte, 2)) // this fences off the next batch too
		var done sync.WaitGroup
		var in inspection
		must(t, in.begin(l, l.segments[0], mem.Open))
		must(t, in.read(func(int) error { return nil }))
		l.slow.Lock()
		done.Go(func() { _ = in.conclude() })
		synctest.Wait()
		done.Go(func() { _ = l.Truncate(6) })
		synctest.Wait()
		l.slow.Unlock()
		if done.Wait(); l.Offsets().End < 6 {
			t.Errorf("the log ends at %d", l.Offsets().End)
		}
	})
}

func TestNoReaderTrustsAnIndexOfAbortsThatRottedAfterItsFirstUse(t *testing.T) {
	const aborts = 2*markedEntries + 10
	f := open(t, vfs.NewMem())
	cfg := topicConfig(func(cfg *config.Topic) { cfg.SegmentBytes = 1 << 20 })
	l := f.create(spec("t", 1), cfg)
	w := &writer{tb: t, log: l, id: 1}
	var want []item
	for i := range aborts {
		if i == markedEntries+5 { // the rest is added to a file that nobody has checked
			f = f.reopen()
			w.log = f.find("t", cfg)
		}
		want = append(want, w.put("a", "committed"))
		w.end(true)
		w.put("a", "aborted")
		w.end(false)
	}
	l = w.log
	commitAll(l)
	for _, entry := range []int64{0, markedEntries - 1, markedEntries, aborts - 1} {
		for at := int64(9); at < abortedEntryBytes; at += 8 {
			must(t, f.checkpoint())
			wantCommitted(t, l, want...)
			must(t, f.mem.Rot(segmentPath(l.dir, 0, abortedSuffix), entry*abortedEntryBytes+at, 2))
			wantCommitted(t, l, want...)
		}
	}
	if n := strings.Count(f.output.String(), "rebuilt the index"); n != 16 {
		t.Errorf("16 changed bytes led to %d repairs", n)
	}
}
