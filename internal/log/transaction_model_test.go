package log

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

// event is a batch that was written: plain, transactional, or a marker.
type event struct {
	base, end        kafka.Offset
	id               kafka.ProducerID
	epoch            kafka.ProducerEpoch
	coordinatorEpoch kafka.LeaderEpoch
	commit           bool
	items            []item // none for a marker
}

// history is the model of a log: all that was written and not cut off.
type history []event

func (h history) upTo(end kafka.Offset) history {
	return slices.DeleteFunc(slices.Clone(h), func(e event) bool { return e.end > end })
}

func (h history) after(start kafka.Offset) history {
	return slices.DeleteFunc(slices.Clone(h), func(e event) bool { return e.end <= start })
}

// producers leaves out sequences and times.
func (h history) producers() map[kafka.ProducerID]Producer {
	all := map[kafka.ProducerID]Producer{}
	for _, e := range h {
		p, known := all[e.id]
		if !known {
			p = Producer{ID: e.id, CoordinatorEpoch: -1, TransactionStart: -1}
		}
		if p.Epoch = e.epoch; e.items == nil {
			p.CoordinatorEpoch, p.TransactionStart = e.coordinatorEpoch, -1
		} else if p.TransactionStart < 0 {
			p.TransactionStart = e.base
		}
		all[e.id] = p
	}
	delete(all, kafka.NoProducerID)
	return all
}

func (h history) lastStable(highWatermark kafka.Offset) kafka.Offset {
	stable := highWatermark
	for _, p := range h.upTo(highWatermark).producers() {
		if p.TransactionStart >= 0 {
			stable = min(stable, p.TransactionStart)
		}
	}
	return stable
}

// visible returns the plain and the committed records from from up to end.
func (h history) visible(from, end kafka.Offset) (items []item) {
	committed := map[kafka.ProducerID]bool{kafka.NoProducerID: true}
	for _, e := range slices.Backward(h) {
		if e.items == nil {
			committed[e.id] = e.commit
		} else if committed[e.id] {
			items = append(slices.Clone(e.items), items...)
		}
	}
	return slices.DeleteFunc(items, func(it item) bool { return it.offset < from || it.offset >= end })
}

// check holds a log to the history at the log's own high watermark.
func (h history) check(t *testing.T, l *Log, rng *rand.Rand) {
	t.Helper()
	offsets, highWatermark := l.Offsets(), l.Committed()
	h = h.upTo(offsets.End)
	// A transaction of which no record is left may be forgotten.
	stable := max(l.LastStable(), offsets.Start)
	if low, high := h.lastStable(highWatermark), max(h.after(offsets.Start).lastStable(highWatermark), offsets.Start); stable < low || stable > high {
		t.Fatalf("the last stable offset is %d, not %d to %d; %+v, committed %d", stable, low, high, offsets, highWatermark)
	}

	from := offsets.Start + kafka.Offset(rng.IntN(2)*rng.IntN(int(stable-offsets.Start)+1))
	got, want := readCommitted(t, l, from, rng.IntN(1500)), h.visible(from, stable)
	if l.config.Compact {
		// A record may go if it is superseded, and a tombstone with all before it.
		latest := survivors(want, stable, true)
		want = slices.DeleteFunc(want, func(it item) bool {
			needed := it.value != "" || slices.ContainsFunc(got, func(old item) bool { return old.key == it.key })
			return !slices.Contains(got, it) && (!needed || !slices.Contains(latest, it))
		})
	}
	wantItems(t, got, want)

	if offsets.Start == 0 {
		known := map[kafka.ProducerID]Producer{}
		for _, p := range l.Producers() {
			p.LastSequence, p.LastTimestamp = 0, 0
			known[p.ID] = p
		}
		if want := h.producers(); !l.config.Compact && !maps.Equal(known, want) {
			t.Fatalf("the producers are\n%+v, want\n%+v", known, want)
		}
	}
}

// modelRun changes a log and its history alike, and keeps what crashes would leave.
type modelRun struct {
	t   *testing.T
	rng *rand.Rand
	cfg *config.Topic
	f   *fixture
	log *Log
	now kafka.Timestamp
	// No cut goes below floor: compaction has acted on what was committed by then.
	floor kafka.Offset

	mu      sync.Mutex
	history history
	crashes []modelCrash
}

type modelCrash struct {
	mem     *vfs.Mem
	history history
}

func (r *modelRun) setHistory(h history) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history = h
}

func (r *modelRun) start(mem *vfs.Mem) {
	dice := rand.New(rand.NewPCG(r.rng.Uint64(), 0))
	mem.SetHook(func(op vfs.Op) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		// The steps that touch the index are few, and all taken.
		if op.Mutates() && (strings.Contains(op.Path, abortedSuffix) || dice.IntN(8) == 0) {
			left := mem.Crash(dice)
			if dice.IntN(4) == 0 {
				left = mem.Kill()
			}
			r.crashes = append(r.crashes, modelCrash{mem: left, history: r.history})
		}
		return nil
	})
	r.f = open(r.t, mem)
	if r.log = r.f.find("t", r.cfg); r.log == nil {
		r.log = r.f.create(spec("t", 1), r.cfg)
	}
	r.setHistory(r.history.upTo(r.log.Offsets().End))
	r.log.Commit(max(r.floor, r.log.Committed()))
}

func (r *modelRun) write() {
	e := event{base: r.log.Offsets().End, id: kafka.ProducerID(r.rng.IntN(5) - 1)}
	p := r.history.producers()[e.id]
	var b record.Batch
	if e.epoch = p.Epoch; e.id >= 0 && r.rng.IntN(5) < 2 {
		// Producers with odd ids follow transaction.version=2.
		e.epoch += kafka.ProducerEpoch(e.id % 2)
		e.coordinatorEpoch, e.commit = max(p.CoordinatorEpoch, 0)+kafka.LeaderEpoch(r.rng.IntN(2)), r.rng.IntN(2) == 0
		b = record.Marker{ProducerID: e.id, ProducerEpoch: e.epoch, CoordinatorEpoch: e.coordinatorEpoch, Commit: e.commit}.Batch(testTime)
	} else {
		for i := range kafka.Offset(1 + r.rng.IntN(3)) {
			value := strings.Repeat(fmt.Sprint(r.rng.IntN(1000)), r.rng.IntN(4)*r.rng.IntN(20))
			e.items = append(e.items, item{offset: e.base + i, time: testTime, key: fmt.Sprint("k", r.rng.IntN(12)), value: value})
		}
		b = batchOf(&record.Producer{ID: e.id, Epoch: e.epoch, Transactional: e.id >= 0}, e.items...)
	}
	b.Stamp(e.base, 0)
	e.end = b.LastOffset() + 1
	r.setHistory(append(slices.Clip(r.history), e))
	must(r.t, r.log.Copy(b, 0, r.now))
	must(r.t, awaitStable(r.log, e.end))
}

// boundary picks a place between batches, from from on.
func (r *modelRun) boundary(from kafka.Offset) kafka.Offset {
	later := r.history.after(from - 1)
	if len(later) == 0 {
		return r.log.Offsets().End
	}
	return later[r.rng.IntN(len(later))].end
}

// restart opens the log again after a crash, or after a stop in which files are lost.
func (r *modelRun) restart() {
	if r.rng.IntN(2) == 0 {
		r.f.mem.SetHook(nil) // the old store lives on, and the history is no longer its own
		r.start(r.f.mem.Crash(r.rng))
		return
	}
	must(r.t, r.f.close())
	mem := r.f.mem.Crash(nil)
	for _, seg := range r.log.segments {
		if path := seg.aborted.file.path; seg.aborted.written > 0 && r.rng.IntN(2) == 0 {
			flip(r.t, mem, path, r.rng.IntN(int(seg.aborted.size())))
		} else if r.rng.IntN(2) == 0 {
			must(r.t, ignoreMissing(mem.Remove(path)))
		}
	}
	// Without a manifest, the records that were deleted from the first segment come back.
	if r.log.start == r.log.segments[0].base && r.rng.IntN(3) == 0 {
		must(r.t, mem.Remove(filepath.Join(testDir, manifestName)))
	}
	r.start(mem)
}

// replica returns a new copy of what is left of the log.
func (r *modelRun) replica() *Log {
	offsets, copied := r.log.Offsets(), open(r.t, vfs.NewMem()).create(spec("t", 1), r.cfg)
	must(r.t, copied.Restart(offsets.Start, r.log.PurgedEnd()))
	must(r.t, r.log.Scan(offsets.Start, offsets.End, func(b record.Batch) error { return copied.Copy(b, 0, r.now) }))
	must(r.t, awaitStable(copied, copied.Offsets().End))
	commitAll(copied)
	return copied
}

// markers returns the log's markers with their delete horizons, or -1, and which of
// them follow a batch of their transaction.
func (r *modelRun) markers() (horizons map[kafka.Offset]kafka.Timestamp, needed map[kafka.Offset]bool) {
	horizons, needed = map[kafka.Offset]kafka.Timestamp{}, map[kafka.Offset]bool{}
	unended := map[kafka.ProducerID]bool{}
	must(r.t, r.log.Scan(0, r.log.Offsets().End, func(b record.Batch) error {
		if b.IsControl() {
			horizons[b.BaseOffset()], needed[b.BaseOffset()] = kafka.NoTimestamp, unended[b.ProducerID()]
			if horizon, ok := b.DeleteHorizon(); ok {
				horizons[b.BaseOffset()] = horizon
			}
		}
		unended[b.ProducerID()] = !b.IsControl()
		return nil
	}))
	return horizons, needed
}

// compact makes a pass. Whoever has read a batch just before it goes must have all of
// delete.retention.ms to reach its marker.
func (r *modelRun) compact() {
	r.now += 600
	r.floor = max(r.floor, r.log.Committed())
	r.log.ExpireProducers(r.now, 0)
	bounds := cleaning(r.now, r.log.Committed())
	bounds.MapBytes = int64(6+r.rng.IntN(20)) * keySlotBytes
	before, _ := r.markers()
	_, err := r.log.Compact(context.Background(), bounds)
	must(r.t, err)
	after, needed := r.markers()
	for offset, was := range before {
		switch is, stays := after[offset]; {
		case !stays && (was == kafka.NoTimestamp || was > r.now || offset >= r.log.PurgedEnd()):
			r.t.Fatalf("the marker at %d with horizon %d is gone at %d; purged up to %d", offset, was, r.now, r.log.PurgedEnd())
		case stays && is != was && (needed[offset] || was != kafka.NoTimestamp || is != r.now+kafka.Timestamp(r.cfg.DeleteRetentionMs)):
			r.t.Fatalf("the horizon of the marker at %d went from %d to %d at %d; a batch of it stays: %t", offset, was, is, r.now, needed[offset])
		}
	}
}

func (r *modelRun) step(deletes bool) {
	l := r.log
	switch choice := r.rng.IntN(100); {
	case choice < 15:
		l.Commit(r.boundary(l.Committed()))
	case choice < 20:
		// One cut in three follows an unclean election.
		end := r.boundary(max(r.floor, l.Offsets().Start+1, l.Committed()-kafka.Offset(r.rng.IntN(3)/2*30)))
		must(r.t, l.Truncate(end))
		r.setHistory(r.history.upTo(end))
	case choice < 26 && r.cfg.Compact:
		r.compact()
	case choice == 26 && deletes:
		must(r.t, l.DeleteBefore(min(l.Offsets().Start+kafka.Offset(r.rng.IntN(40)), l.Committed())))
	case choice == 27 && deletes:
		must(r.t, l.ApplyRetention(r.now, l.Committed()))
	case choice == 28 && deletes && r.rng.IntN(3) == 0:
		must(r.t, l.Restart(l.Offsets().End, 0))
	case choice == 29 || choice == 30:
		must(r.t, r.f.Save([]*Log{l}))
	case choice == 31 || choice == 32:
		r.restart()
	default:
		r.write()
	}
}

func TestACommittedReaderSeesWhatTheModelDoes(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := &modelRun{t: t, rng: rand.New(rand.NewPCG(seed, 0)), now: testTime, cfg: topicConfig(func(c *config.Topic) {
				c.SegmentBytes, c.RetentionBytes, c.Compact = 1200, 5000, seed%2 == 1
			})}
			r.start(vfs.NewMem())
			for range 300 {
				r.step(seed%4 >= 2)
				r.history.check(t, r.log, r.rng)
			}
			r.history.check(t, r.replica(), r.rng)
			r.mu.Lock()
			crashes := r.crashes
			r.mu.Unlock()
			for _, c := range crashes {
				f := open(t, c.mem)
				if strings.Contains(f.output.String(), "level=ERROR") {
					t.Fatalf("a crash passes for damage:\n%s", f.output)
				}
				if l := f.find("t", r.cfg); l != nil {
					c.history.check(t, l, r.rng)
					commitAll(l)
					c.history.check(t, l, r.rng)
				}
				must(t, f.close())
			}
		})
	}
}
