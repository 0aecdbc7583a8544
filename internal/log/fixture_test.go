package log

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/signal.loop")) }

const (
	testDir  = "/data"
	testTime = kafka.Timestamp(1_700_000_000_000)
)

var tiny = Tuning{JournalBytes: 16 << 10, SmallAppendBytes: 600, CheckpointBytes: 32 << 10}

func topicConfig(edit ...func(*config.Topic)) *config.Topic {
	cfg := &config.Topic{
		Delete: true, RetentionMs: -1, RetentionBytes: -1, SegmentBytes: 4000, SegmentMs: math.MaxInt64,
		SegmentIndexBytes: 1 << 20, IndexIntervalBytes: 200, DeleteRetentionMs: 1000, MaxCompactionLagMs: math.MaxInt64,
	}
	for _, fn := range edit {
		fn(cfg)
	}
	return cfg
}

func compacted(cfg *config.Topic) { cfg.Delete, cfg.Compact = false, true }

// fixture is a store on a file system in memory, with what it has logged.
type fixture struct {
	*Store
	tb     testing.TB
	mem    *vfs.Mem
	output *lockedBuffer
	close  func() error
}

type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

func tryOpen(tb testing.TB, mem *vfs.Mem, tuning Tuning) (*fixture, error) {
	f := &fixture{tb: tb, mem: mem, output: new(lockedBuffer)}
	err := vfs.MkdirAll(mem, testDir)
	if err == nil {
		f.Store, err = Open(Options{
			FS: mem, Dir: testDir, Files: NewFileCache(mem, 8), Logger: slog.New(slog.NewTextHandler(f.output, nil)), Tuning: tuning,
		})
	}
	if err != nil {
		return nil, err
	}
	f.close = sync.OnceValue(f.Close)
	tb.Cleanup(func() { _ = f.close() })
	return f, nil
}

func open(tb testing.TB, mem *vfs.Mem) *fixture { return openTuned(tb, mem, tiny) }

func openTuned(tb testing.TB, mem *vfs.Mem, tuning Tuning) *fixture {
	tb.Helper()
	f, err := tryOpen(tb, mem, tuning)
	must(tb, err)
	return f
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func spec(name string, life byte) Spec {
	id := kafka.TopicID{life}
	copy(id[1:], name)
	return Spec{ID: kafka.PartitionID{Topic: id}, Name: kafka.TopicPartition{Topic: name}}
}

func (f *fixture) create(s Spec, cfg *config.Topic) *Log {
	f.tb.Helper()
	logs, err := f.Create([]Spec{s})
	must(f.tb, err)
	return f.configure(logs[0], cfg)
}

func (f *fixture) configure(l *Log, cfg *config.Topic) *Log {
	if l.Configure(cfg) {
		must(f.tb, f.Save([]*Log{l}))
	}
	return l
}

// find returns the log of that name, or nil.
func (f *fixture) find(name string, cfg *config.Topic) *Log {
	for _, l := range f.Logs() {
		if l.name.Topic == name {
			return f.configure(l, cfg)
		}
	}
	return nil
}

func (f *fixture) reopen() *fixture {
	f.tb.Helper()
	must(f.tb, f.close())
	return open(f.tb, f.mem.Crash(nil))
}

func (f *fixture) wantLogged(texts ...string) {
	f.tb.Helper()
	for _, text := range texts {
		if !strings.Contains(f.output.String(), text) {
			f.tb.Errorf("the store did not log %q, only:\n%s", text, f.output)
		}
	}
}

// asideBytes returns the content of all the files that were set aside.
func (f *fixture) asideBytes() (all []byte) {
	var walk func(dir string)
	walk = func(dir string) {
		entries, _ := f.mem.List(dir)
		for _, e := range entries {
			if path := filepath.Join(dir, e.Name); e.IsDir {
				walk(path)
			} else {
				all = append(all, readFile(f.tb, f.mem, path)...)
			}
		}
	}
	walk(filepath.Join(testDir, asideName))
	return all
}

func readFile(tb testing.TB, mem *vfs.Mem, path string) []byte {
	tb.Helper()
	data, err := vfs.ReadFile(mem, path, 1<<30)
	must(tb, err)
	return data
}

// flip changes the byte at a position, or from the end if that is negative.
func flip(tb testing.TB, mem *vfs.Mem, path string, position int) {
	tb.Helper()
	data := readFile(tb, mem, path)
	data[(position+len(data))%len(data)] ^= 0x55
	must(tb, vfs.ReplaceFile(mem, path, data))
}

// item is a record as the tests write and compare it. An empty value is null.
type item struct {
	offset     kafka.Offset
	time       kafka.Timestamp
	key, value string
}

func batchOf(producer *record.Producer, items ...item) record.Batch {
	b := record.Builder{Producer: producer}
	for _, it := range items {
		var value []byte
		if it.value != "" {
			value = []byte(it.value)
		}
		b.Add(it.time, []byte(it.key), value)
	}
	return b.Build()
}

// awaitStable waits until the log is stable up to end.
func awaitStable(l *Log, end kafka.Offset) error {
	moved := make(chan struct{}, 1)
	l.OnStable(func(kafka.Offset) { signal(moved) })
	for l.Offsets().Stable < end {
		if err := l.store.Err(); err != nil {
			return err
		}
		<-moved
	}
	return nil
}

// put appends the items as one batch, and returns them, with their offsets, once
// they are stable.
func put(tb testing.TB, l *Log, items ...item) []item {
	tb.Helper()
	a, err := l.Append(batchOf(nil, items...), 0, testTime, kafka.TransactionCheck{})
	must(tb, err)
	must(tb, awaitStable(l, a.End))
	for i := range items {
		items[i].offset = a.Base + kafka.Offset(i)
	}
	return items
}

// fill appends n batches of one record each.
func fill(tb testing.TB, l *Log, n, valueBytes int) (all []item) {
	tb.Helper()
	for range n {
		end := l.Offsets().End
		all = append(all, put(tb, l, item{time: testTime + kafka.Timestamp(end), key: fmt.Sprint("k", end), value: fmt.Sprintf("%0*d", valueBytes, end)})...)
	}
	return all
}

func appendItems(items []item, b record.Batch) ([]item, error) {
	err := b.Each(func(r record.Record) error {
		items = append(items, item{offset: r.Offset, time: r.Timestamp, key: string(r.Key), value: string(r.Value)})
		return nil
	})
	return items, err
}

// fetch returns the batches of a span, which must be whole and sound.
func fetch(l *Log, q Query) (batches []record.Batch, span Span, err error) {
	if span, err = l.Locate(q); err == nil && span.Length > 0 {
		batches, err = readSpan(span)
	}
	return batches, span, err
}

func readSpan(span Span) (batches []record.Batch, err error) {
	h, err := span.Open()
	if err != nil {
		return nil, err
	}
	defer h.Release()
	c := cursor{file: h, position: span.Position, end: span.Position + int64(span.Length)}
	err = c.each(func(b record.Batch) error {
		batches = append(batches, bytes.Clone(b))
		return nil
	})
	return batches, err
}

// readAll reads the stable records as a consumer does.
func readAll(tb testing.TB, l *Log) (items []item) {
	tb.Helper()
	offsets := l.Offsets()
	for from := offsets.Start; ; {
		batches, _, err := fetch(l, Query{From: from, Limit: offsets.Stable, MaxBytes: 1500, AtLeastOne: true})
		must(tb, err)
		if len(batches) == 0 {
			for len(items) > 0 && items[0].offset < offsets.Start {
				items = items[1:]
			}
			return items
		}
		for _, b := range batches {
			items, err = appendItems(items, b)
			must(tb, err)
			from = b.LastOffset() + 1
		}
	}
}

func wantItems(tb testing.TB, got, want []item) {
	tb.Helper()
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			tb.Fatalf("%d records and not %d; they differ at %d:\n got %.200s\nwant %.200s",
				len(got), len(want), i, fmt.Sprint(got[i:]), fmt.Sprint(want[i:]))
		}
	}
}

func cleaning(now kafka.Timestamp, limit kafka.Offset) Cleaning {
	return Cleaning{Now: now, Limit: limit, PurgeLimit: limit, MapBytes: 1 << 20}
}

// compactAll compacts until there is nothing left to do, and counts the passes.
func compactAll(tb testing.TB, l *Log, now kafka.Timestamp, mapBytes int64) (passes int) {
	tb.Helper()
	for ; passes < 1000; passes++ {
		bounds := cleaning(now, l.Offsets().Stable)
		bounds.MapBytes = mapBytes
		worked, err := l.Compact(context.Background(), bounds)
		if must(tb, err); !worked {
			return passes
		}
	}
	tb.Fatal("compaction does not come to an end")
	return passes
}
