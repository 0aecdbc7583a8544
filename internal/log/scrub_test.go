package log

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

func scrubAll(tb testing.TB, l *Log) {
	tb.Helper()
	for _, seg := range slices.Clone(l.segments) {
		must(tb, l.inspect(seg, l.store.FS.Open, func(int) error { return nil }))
	}
}

// from makes other logs the sources of a repair.
func from(giveUp bool, others ...*Log) Sources {
	return Sources{
		GiveUp: func(Damage) ([]Excerpt, bool) { return nil, giveUp },
		Copies: func(d Damage) iter.Seq[Excerpt] {
			return func(yield func(Excerpt) bool) {
				for _, l := range others {
					if e, err := l.ReadChecked(d.From, d.To, math.MaxInt); err == nil && e.Next >= d.To && !yield(e) {
						return
					}
				}
			}
		},
	}
}

// copyOf gives a new store the batches of a log.
func copyOf(tb testing.TB, l *Log, cfg *config.Topic) *Log {
	tb.Helper()
	f := open(tb, vfs.NewMem())
	twin := f.create(spec("t", 1), cfg)
	must(tb, l.Scan(0, l.Offsets().End, func(b record.Batch) error { return twin.Copy(b, math.MaxInt32, testTime) }))
	must(tb, awaitStable(twin, l.Offsets().End))
	return twin
}

// positionOf returns the file and the place of the batch that has an offset.
func positionOf(tb testing.TB, l *Log, offset kafka.Offset) (path string, position int64) {
	tb.Helper()
	span, err := l.Locate(Query{From: offset, Limit: l.Offsets().End, AtLeastOne: true})
	must(tb, err)
	return span.segment.data.path, span.Position
}

func (f *fixture) rot(l *Log, offset kafka.Offset, at int64) {
	f.tb.Helper()
	path, position := positionOf(f.tb, l, offset)
	must(f.tb, f.mem.Rot(path, position+at, 1))
}

// wantFenced requires that each record is either served as it was written, or refused.
func wantFenced(tb testing.TB, l *Log, items []item) (refused int) {
	tb.Helper()
	for _, it := range items {
		batches, _, err := fetch(l, Query{From: it.offset, Limit: l.Offsets().End, MaxBytes: 1000, AtLeastOne: true})
		if errors.Is(err, kerr.KafkaStorageError) {
			refused++
			continue
		}
		must(tb, err)
		got, err := appendItems(nil, batches[0])
		if must(tb, err); !slices.Contains(got, it) {
			tb.Fatalf("offset %d is served as %v", it.offset, got)
		}
	}
	return refused
}

func TestEveryByteOfABatchIsCheckedFencedAndRepaired(t *testing.T) {
	mem, items := closedStore(t)
	sound := open(t, mem.Kill()).find("t", topicConfig())
	_, size := positionOf(t, sound, 1)
	want := readFile(t, mem, firstData)
	for _, offset := range []kafka.Offset{0, 7, sound.segments[1].base - 1} {
		_, position := positionOf(t, sound, offset)
		for at := range size {
			if at > record.HeaderSize && at%16 != 0 {
				continue
			}
			f := open(t, mem.Kill())
			l := f.find("t", topicConfig())
			must(t, f.mem.Rot(firstData, position+at, 1<<(at%8)))
			if _, err := l.ReadChecked(offset, offset+1, 1); err == nil || !l.NeedsCare() {
				t.Fatalf("byte %d of offset %d: a checked read gives %v", at, offset, err)
			}
			must(t, l.CheckSuspects(t.Context()))
			if refused := wantFenced(t, l, items); refused == 0 || refused > 3 {
				t.Fatalf("byte %d of offset %d: %d records are refused: %v", at, offset, refused, l.Damage())
			}
			must(t, l.Repair(t.Context(), from(false, sound)))
			if must(t, l.CheckSuspects(t.Context())); l.NeedsCare() || !bytes.Equal(readFile(t, f.mem.Crash(nil), firstData), want) {
				t.Fatalf("byte %d of offset %d is not repaired:\n%s", at, offset, f.output)
			}
			must(t, f.close())
		}
	}
}

func TestAFenceOutlastsARestartAndAMoveAndOnlyAnOperatorGivesItUp(t *testing.T) {
	mem, items := closedStore(t)
	f := open(t, mem)
	l := f.find("t", topicConfig())
	f.rot(l, 7, 100)
	scrubAll(t, l)
	f.wantLogged("level=ERROR", "records are damaged", "from=7 to=8")

	f = open(t, f.mem.Crash(nil))
	must(t, f.mem.Mkdir("/other"))
	other, err := Open(Options{FS: f.mem, Dir: "/other", Files: f.Files, Logger: f.Logger, Tuning: tiny})
	must(t, err)
	defer other.Close()
	move, err := other.BeginMove(f.find("t", topicConfig()))
	for switched := false; !switched; {
		must(t, err)
		_, _, err = move.Step(1 << 20)
		must(t, err)
		switched, err = move.Switch(newSlowLock(), func(moved *Log) { l = moved })
	}
	must(t, errors.Join(err, l.Repair(t.Context(), from(false))))
	if refused := wantFenced(t, l, items); refused != 1 {
		t.Fatalf("%d records are refused", refused)
	}
	if _, err := l.FirstAtOrAfter(items[7].time, 60); !errors.Is(err, kerr.KafkaStorageError) {
		t.Errorf("a search for its time gives %v", err)
	}
	must(t, l.Repair(t.Context(), from(true)))
	wantItems(t, readAll(t, l), slices.Delete(items, 7, 8))
	f.wantLogged("giving up damaged records", "/other/set-aside")
}

func TestUnreadableBytesAreFencedOff(t *testing.T) {
	mem, items := closedStore(t)
	sound := open(t, mem.Kill()).find("t", topicConfig())
	l := open(t, mem).find("t", topicConfig())
	mem.SetHook(func(op vfs.Op) error {
		if op.Kind == vfs.OpRead && op.Path == firstData {
			return syscall.EIO
		}
		return nil
	})
	if scrubAll(t, l); wantFenced(t, l, items) != int(l.segments[1].base) || l.store.Err() != nil {
		t.Fatal(l.Damage(), l.store.Err())
	}
	mem.SetHook(nil)
	must(t, l.Repair(t.Context(), from(false, sound)))
	wantItems(t, readAll(t, l), items)
}

func TestEachIndexIsCheckedAndRebuilt(t *testing.T) {
	for _, suffix := range []string{offsetsSuffix, timesSuffix, abortedSuffix} {
		f := open(t, vfs.NewMem())
		l := f.create(spec("t", 1), topicConfig())
		w := &writer{tb: t, log: l, id: 1}
		w.put("k", "aborted")
		w.end(false)
		items := fill(t, l, 10, 100)
		commitAll(l)
		must(t, f.checkpoint())
		must(t, f.mem.Rot(segmentPath(l.dir, 0, suffix), 7, 1))
		scrubAll(t, l)
		must(t, l.Repair(t.Context(), from(false)))
		f.wantLogged("rebuilt the index")

		f = f.reopen()
		l = f.find("t", topicConfig())
		if scrubAll(t, l); l.NeedsCare() || f.output.String() != "" {
			t.Errorf("%s: %s", suffix, f.output)
		}
		wantCommitted(t, l, items...)
	}
}

// overwritten returns a compacted log's batches before any compaction: the even keys
// are written twice.
func overwritten(t *testing.T, f *fixture) *Log {
	l := f.create(spec("t", 1), topicConfig(compacted))
	for i := range 90 {
		key := i
		if i >= 30 && i < 45 {
			key = 2 * (i - 30)
		}
		put(t, l, item{time: testTime, key: fmt.Sprint("k", key), value: fmt.Sprintf("%0100d", i)})
	}
	return l
}

func TestCompactionLaundersNoDamage(t *testing.T) {
	for _, at := range []int64{7, 11, 15, 100} {
		f := open(t, vfs.NewMem())
		l := overwritten(t, f)
		sound := copyOf(t, l, topicConfig(compacted))
		f.rot(l, 5, at)
		if _, err := l.Compact(t.Context(), cleaning(testTime, 90)); err == nil {
			t.Fatalf("byte %d: it was compacted", at)
		}
		must(t, l.CheckSuspects(t.Context()))
		must(t, l.Repair(t.Context(), from(false, sound)))
		compactAll(t, l, testTime, 1<<20)
		compactAll(t, sound, testTime, 1<<20)
		wantItems(t, readAll(t, l), readAll(t, sound))
	}
}

func TestACompactedLogIsPatchedFromOneThatIsNot(t *testing.T) {
	f := open(t, vfs.NewMem())
	l := overwritten(t, f)
	sound := copyOf(t, l, topicConfig(compacted))
	compactAll(t, l, testTime, 1<<20)
	want := readAll(t, l)
	for _, at := range []int64{7, 100} { // the first moves offset 5 into the gap before it
		f.rot(l, 5, at)
		if scrubAll(t, l); len(l.Damage()) != 1 {
			t.Fatalf("byte %d: %v", at, l.Damage())
		}
		must(t, l.Repair(t.Context(), from(false, sound)))
		compactAll(t, l, testTime, 1<<20)
		wantItems(t, readAll(t, l), want)
	}
}

func TestAPatchBringsNoDeletedKeyBack(t *testing.T) {
	f := open(t, vfs.NewMem())
	l := f.create(spec("t", 1), topicConfig(compacted))
	put(t, l, item{time: testTime, key: "gone", value: "v"})
	put(t, l, item{time: testTime, key: "stays", value: "v"})
	put(t, l, item{time: testTime, key: "gone"})
	fill(t, l, 40, 100)
	unpurged := copyOf(t, l, topicConfig(compacted))
	compactAll(t, l, testTime, 1<<20)
	compactAll(t, l, testTime+5000, 1<<20)
	alike := copyOf(t, l, topicConfig(compacted))
	want := readAll(t, l)

	f.rot(l, 1, 70)
	scrubAll(t, l)
	if must(t, l.Repair(t.Context(), from(false, unpurged))); len(l.Damage()) != 1 {
		t.Fatal("it took records whose tombstone it has dropped")
	}
	must(t, l.Repair(t.Context(), from(false, alike)))
	wantItems(t, readAll(t, l), want)
}

func TestARepairSurvivesACrashAtEveryStep(t *testing.T) {
	f := open(t, vfs.NewMem())
	l := overwritten(t, f)
	sound := copyOf(t, l, topicConfig(compacted))
	compactAll(t, l, testTime, 1<<20)
	want := readAll(t, l)
	f.rot(l, 5, 100)  // it takes a new segment
	f.rot(l, 89, 100) // it is patched in place
	scrubAll(t, l)
	wrecks := make(chan *vfs.Mem, 1000)
	f.mem.SetHook(func(op vfs.Op) error {
		if op.Mutates() {
			wrecks <- f.mem.Crash(nil)
			wrecks <- f.mem.Kill()
		}
		return nil
	})
	must(t, l.Repair(t.Context(), from(false, sound)))
	for f.mem.SetHook(nil); len(wrecks) > 0; {
		l := open(t, <-wrecks).find("t", topicConfig(compacted))
		wantFenced(t, l, want)
		must(t, l.Repair(t.Context(), from(false, sound)))
		compactAll(t, l, testTime, 1<<20)
		wantItems(t, readAll(t, l), want)
	}
}

// abortThenCommit has one producer abort a transaction and commit the next.
func abortThenCommit(t *testing.T, f *fixture, fillers int) (l *Log, marker kafka.Offset, committed []item) {
	l = f.create(spec("t", 1), topicConfig())
	w := &writer{tb: t, log: l, id: 1}
	w.put("k", "aborted")
	marker = w.end(false)
	committed = append(fill(t, l, fillers, 100), w.put("k", "committed"))
	w.end(true)
	commitAll(l)
	return l, marker, committed
}

func TestAnAbortMarkerThatIsGivenUpIsWrittenAgain(t *testing.T) {
	f := open(t, vfs.NewMem())
	l, marker, committed := abortThenCommit(t, f, 0)
	f.rot(l, marker, 70)
	scrubAll(t, l)
	must(t, l.Repair(t.Context(), from(true)))
	wantCommitted(t, l, committed...)
	twin := copyOf(t, l, topicConfig())
	commitAll(twin)
	wantCommitted(t, twin, committed...)
}

func TestAnAbortMarkerThatARecoveryLosesCommitsNothing(t *testing.T) {
	for _, lost := range []string{manifestPath, "the journal's copy"} {
		f := openTuned(t, vfs.NewMem(), Tuning{JournalBytes: 16 << 10, SmallAppendBytes: 1, CheckpointBytes: 1 << 20})
		l, marker, _ := abortThenCommit(t, f, 30)
		f.rot(l, marker, 70)
		mem := f.mem.Crash(nil)
		if lost == manifestPath {
			must(t, mem.Remove(lost))
		}
		f = open(t, mem)
		if l = f.find("t", topicConfig()); l == nil {
			l = f.create(spec("t", 1), topicConfig())
		}
		f.wantLogged("aborting a transaction whose marker may be among the damaged records")
		(&writer{tb: t, log: l, id: 1}).end(true)
		twin := copyOf(t, l, topicConfig())
		for _, l := range []*Log{l, twin} {
			commitAll(l)
			if got := readCommitted(t, l, 0, 1<<20); slices.ContainsFunc(got, func(it item) bool { return it.value == "aborted" }) {
				t.Errorf("without %s, an aborted record is read", lost)
			}
		}
	}
}

func TestRotInTheLastWriteIsNotTakenForATornOne(t *testing.T) {
	for _, path := range []string{journalPath, manifestPath, firstData} {
		f := open(t, vfs.NewMem())
		l := f.create(spec("t", 1), topicConfig())
		var start, size int64
		switch path {
		case journalPath:
			fill(t, l, 1, 450)
			size = frameHeaderBytes + entryHeaderBytes + l.Size()
		case manifestPath:
			start, size = f.manifest.size-frameAlignBytes, 100
		default:
			fill(t, l, 1, 700)
			start, size = l.Size(), l.Size()
			fill(t, l, 2, 700)
		}
		for at := start; at < start+size; at += 1 + (at-start)/30 {
			mem := f.mem.Crash(nil)
			must(t, mem.Rot(path, at, 0x90))
			after := open(t, mem)
			if l := after.find("t", topicConfig()); l != nil {
				if _, inDoubt := l.Doubt(); !inDoubt {
					t.Errorf("byte %d of %s: the log vouches for itself", at-start, path)
				}
			} else {
				after.wantLogged("the manifest is damaged")
			}
			must(t, after.close())
		}
	}
}

func TestTheScrubGoesOnWhereItStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.UnixMilli(int64(testTime))))
		mem, _ := closedStore(t)
		var read []string
		for range 3 {
			time.Sleep(time.Hour)
			f := open(t, mem)
			mem.SetHook(func(op vfs.Op) error {
				if op.Kind == vfs.OpOpen && strings.HasSuffix(op.Path, dataSuffix) {
					read = append(read, op.Path)
				}
				return nil
			})
			l := f.find("t", topicConfig())
			if err := l.Scrub(func(int) error { return context.Canceled }); !errors.Is(err, context.Canceled) {
				t.Fatal(err)
			}
			must(t, l.Scrub(func(int) error { return nil }))
			mem.SetHook(nil)
			must(t, f.close())
		}
		if len(read) != 6 || len(slices.Compact(slices.Clone(read))) != 3 {
			t.Errorf("it read %v", read)
		}
	})
}

func FuzzScrub(f *testing.F) {
	f.Add(uint16(7), []byte{1})
	f.Add(uint16(180), make([]byte, 512))
	mem, items := closedStore(f)
	f.Fuzz(func(t *testing.T, at uint16, junk []byte) {
		sound, disk := open(t, mem.Kill()).find("t", topicConfig()), mem.Kill()
		data := readFile(t, disk, firstData)
		copy(data[int(at)%len(data):], junk)
		must(t, vfs.ReplaceFile(disk, firstData, data))
		rottedBatchBytes(junk, int64(at), 0)
		frameHasRotted(junk, 0, 0, entriesAreSound)
		l := open(t, disk).find("t", topicConfig())
		scrubAll(t, l)
		wantFenced(t, l, items)
		must(t, l.Repair(t.Context(), from(false, sound)))
		wantItems(t, readAll(t, l), items)
	})
}

func TestALossIsRememberedIfItsRecoveryIsKilled(t *testing.T) {
	f := openTuned(t, vfs.NewMem(), Tuning{JournalBytes: 16 << 10, SmallAppendBytes: 1, CheckpointBytes: 1 << 20})
	l, marker, _ := abortThenCommit(t, f, 3)
	f.rot(l, marker, 70)
	mem, wrecks := f.mem.Crash(nil), make(chan *vfs.Mem, 1000)
	mem.SetHook(func(op vfs.Op) error {
		if op.Mutates() {
			wrecks <- mem.Kill()
		}
		return nil
	})
	must(t, open(t, mem).close())
	for mem.SetHook(nil); len(wrecks) > 0; {
		f = open(t, <-wrecks)
		l = f.find("t", topicConfig())
		if from, _ := l.Doubt(); from != marker {
			t.Fatalf("in doubt from %d", from)
		}
	}
	l.Trust()
	must(t, f.Save([]*Log{l}))
	if _, inDoubt := open(t, f.mem.Crash(nil)).find("t", topicConfig()).Doubt(); inDoubt {
		t.Error("the doubt is back")
	}
}

// The places of the latest appends are remembered, also where a fence has come to cover them.
func TestAReadFromInsideAFenceIsRefusedWhateverItsSize(t *testing.T) {
	f := open(t, vfs.NewMem())
	l := f.create(spec("t", 1), topicConfig())
	fill(t, l, 6, 10)
	const inLength = 10
	f.rot(l, 1, inLength)
	scrubAll(t, l)
	d := l.Damage()[0]
	if d.To-d.From < 2 {
		t.Fatalf("only %+v is fenced off", d)
	}
	for from := d.From; from < d.To; from++ {
		for limit := from + 1; limit <= l.Offsets().End; limit++ {
			for _, maxBytes := range []int{record.HeaderSize, 100, 1 << 20} {
				if span, err := l.Locate(Query{From: from, Limit: limit, MaxBytes: maxBytes}); !errors.Is(err, kerr.KafkaStorageError) {
					t.Fatalf("%d bytes from %d up to %d give %d bytes and %v", maxBytes, from, limit, span.Length, err)
				}
			}
		}
	}
}

func TestASumThatFailsInDeletedRecordsStaysGivenUp(t *testing.T) {
	mem, items := closedStore(t)
	f := open(t, mem)
	l := f.find("t", topicConfig())
	const inEpoch = 13
	f.rot(l, 0, inEpoch)
	must(t, l.DeleteBefore(2))
	scrubAll(t, l)
	l = open(t, f.mem.Crash(nil)).find("t", topicConfig())
	_, err := l.ReadChecked(2, l.Offsets().End, math.MaxInt)
	must(t, errors.Join(err, l.Scan(0, l.Offsets().End, func(record.Batch) error { return nil })))
	wantItems(t, readAll(t, l), items[2:])
}

func TestDeletedRecordsDoNotOutliveTheirDamagedMarker(t *testing.T) {
	f := open(t, vfs.NewMem())
	l := f.create(spec("t", 1), topicConfig())
	w := &writer{tb: t, log: l, id: 1}
	w.put("k", "committed")
	marker := w.end(true)
	kept := fill(t, l, 2, 10)
	commitAll(l)
	f.rot(l, marker, 70)
	must(t, l.DeleteBefore(marker+1))
	scrubAll(t, l)
	must(t, l.Repair(t.Context(), from(false)))

	mem := f.mem.Kill()
	must(t, mem.Remove(manifestPath))
	if l = open(t, mem).create(spec("t", 1), topicConfig()); l.InTransaction() {
		t.Error("with the manifest lost, a transaction is open")
	}
	wantItems(t, readAll(t, l), kept)
}
