package log

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

// wantBatches checks the offsets of the log's transactional batches and markers.
func wantBatches(t *testing.T, l *Log, want ...kafka.Offset) {
	t.Helper()
	var got []kafka.Offset
	must(t, l.Scan(0, l.Offsets().End, func(b record.Batch) error {
		if b.IsTransactional() {
			got = append(got, b.BaseOffset())
		}
		return nil
	}))
	if !slices.Equal(got, want) {
		t.Fatalf("transactional batches at %v, want %v", got, want)
	}
}

// compactAt commits all, and compacts with more than a segment of other keys after it.
func compactAt(t *testing.T, l *Log, now kafka.Timestamp) (filler []item) {
	filler = fill(t, l, 30, 100)
	commitAll(l)
	compactAll(t, l, now, 1<<20)
	return filler
}

func TestCompactionNeverPassesTheLastStableOffset(t *testing.T) {
	l := newLog(t, compacted)
	w := &writer{tb: t, log: l, id: 1}
	want := put(t, l, item{key: "k", value: "kept"})
	w.put("k", "undecided")
	want = append(want, compactAt(t, l, testTime)...)

	// A marker above the high watermark may yet be cut off.
	marker := w.end(true)
	if worked, err := l.Compact(context.Background(), cleaning(testTime, marker)); worked || err != nil {
		t.Fatal(worked, err)
	}
	must(t, l.Truncate(marker))
	w.end(false)
	want = append(want, compactAt(t, l, testTime)...)
	wantCommitted(t, l, want...)
}

func TestAbortedRecordsAreRemovedAndShadowNothing(t *testing.T) {
	l := newLog(t, compacted)
	w := &writer{tb: t, log: l, id: 1, bumpsEpoch: true}
	put(t, l, item{key: "b", value: "superseded"})
	want := []item{w.put("a", "committed"), w.put("b", "committed")}
	w.end(true)
	w.put("a", "aborted")
	w.put("b", "")
	want = append(want, fill(t, l, 30, 100)...)
	marker := w.end(false)
	compactAll(t, l, testTime, 1<<20) // the marker is still in the active segment
	wantBatches(t, l, 1, 2, 3, marker)
	commitAll(l)
	wantCommitted(t, l, want...)
}

func TestAMarkerGoesOnlyAfterItsRecordsAndTheRetentionTime(t *testing.T) {
	l := newLog(t, compacted)
	w := &writer{tb: t, log: l, id: 1, bumpsEpoch: true}
	w.put("a", "aborted")
	w.end(false)
	w.put("b", "committed")
	w.end(true)
	w.end(true)
	compactAt(t, l, testTime)
	compactAt(t, l, testTime+999)
	wantBatches(t, l, 1, 2, 3, 4)
	compactAll(t, l, testTime+1000, 1<<20)
	if wantBatches(t, l, 2, 3, 4); l.PurgedEnd() != 2 || l.segments[0].aborted.end != 0 {
		t.Errorf("purged up to %d, and the index ends at %d", l.PurgedEnd(), l.segments[0].aborted.end)
	}

	put(t, l, item{key: "b", value: "later"})
	compactAt(t, l, testTime+5000)
	wantBatches(t, l, 3, 4)
	compactAll(t, l, testTime+6000, 1<<20)
	wantBatches(t, l, 4)

	l.ExpireProducers(testTime+6000, time.Second)
	compactAt(t, l, testTime+6000)
	compactAt(t, l, testTime+7000)
	wantBatches(t, l)
}

func TestALogRebuiltWithoutItsManifestKnowsThatMarkersAreGone(t *testing.T) {
	f := open(t, vfs.NewMem())
	w := &writer{tb: t, log: f.create(spec("t", 1), topicConfig(compacted)), id: 1, bumpsEpoch: true}
	w.put("k", "aborted")
	w.end(false)
	w.end(false)
	compactAt(t, w.log, testTime)
	compactAt(t, w.log, testTime+1000)
	wantBatches(t, w.log, 2)
	must(t, f.close())
	must(t, f.mem.Remove(filepath.Join(testDir, manifestName)))
	if end := open(t, f.mem.Crash(nil)).create(spec("t", 1), topicConfig(compacted)).PurgedEnd(); end < 2 || end > 3 {
		t.Errorf("purged up to %d", end)
	}
}

func TestAProducersEmptyLastBatchKeepsItsMarker(t *testing.T) {
	l := newLog(t, compacted)
	w := &writer{tb: t, log: l, id: 1, coordinatorEpoch: 2}
	w.put("k", "aborted")
	w.put("k", "aborted")
	w.end(false)
	w.end(false)
	w.end(false)
	compactAt(t, l, testTime)
	compactAt(t, l, testTime+1000)
	wantBatches(t, l, 1, 2, 4)

	// A new replica learns the same from what is left.
	copied := newLog(t, compacted)
	must(t, l.Scan(0, l.Offsets().End, func(b record.Batch) error { return copied.Copy(b, 0, testTime) }))
	if got := copied.Producers(); !slices.Equal(got, l.Producers()) {
		t.Errorf("the copy knows %+v, and the original %+v", got, l.Producers())
	}
}

func TestAScanThatSawARecordSeesItsMarker(t *testing.T) {
	l := newLog(t, compacted)
	w := &writer{tb: t, log: l, id: 1, bumpsEpoch: true}
	w.put("k", "aborted")
	fill(t, l, 50, 100)
	w.end(false)
	w.end(false)
	fill(t, l, 50, 100)
	markers := 0
	must(t, l.Scan(0, commitAll(l), func(b record.Batch) error {
		if b.BaseOffset() == 0 {
			compactAll(t, l, testTime, 1<<20)
			compactAll(t, l, testTime+1000, 1<<20)
		}
		if b.IsControl() {
			markers++
		}
		return nil
	}))
	if markers != 2 {
		t.Errorf("%d markers", markers)
	}
	compactAll(t, l, testTime+1000, 1<<20)
	wantBatches(t, l, 52)
}

func TestAReaderBesideCompactionSeesNoAbortedRecord(t *testing.T) {
	l := newLog(t, compacted, func(c *config.Topic) { c.SegmentBytes, c.DeleteRetentionMs = 600, 0 })
	ctx, stop := context.WithCancel(t.Context())
	var others sync.WaitGroup
	defer others.Wait()
	defer stop()
	wake := make(chan struct{}, 1)
	others.Go(func() {
		for {
			select {
			case <-wake:
			case <-ctx.Done():
				return
			}
			if _, err := l.Compact(ctx, cleaning(testTime, l.Committed())); err != nil && ctx.Err() == nil {
				t.Error(err)
			}
		}
	})
	w := &writer{tb: t, log: l, id: 1, bumpsEpoch: true}
	for i := range 100 {
		w.put("k", "aborted")
		put(t, l, item{key: "plain", value: strings.Repeat("v", 200)})
		w.end(false)
		want := w.put("k", fmt.Sprint(i))
		w.end(true)
		commitAll(l)
		signal(wake)
		got := readCommitted(t, l, 0, 1)
		if slices.ContainsFunc(got, func(it item) bool { return it.value == "aborted" }) || !slices.Contains(got, want) {
			t.Fatalf("read %v", got)
		}
	}
}

func TestRetentionInsideATransactionShowsNoAbortedRecord(t *testing.T) {
	l := newLog(t, func(c *config.Topic) { c.RetentionBytes = 1 })
	w := &writer{tb: t, log: l, id: 1}
	w.put("k", "deleted")
	fill(t, l, 30, 100)
	w.put("k", "aborted")
	commitAll(l)
	must(t, l.ApplyRetention(testTime, l.Committed()))
	start := l.Offsets().Start
	if wantCommitted(t, l); start == 0 {
		t.Fatal("nothing was deleted")
	}
	w.end(false)
	commitAll(l)
	if got := readCommitted(t, l, start, 1<<20); len(got) != int(31-start) {
		t.Errorf("read %v", got)
	}
}
