package log

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/vfs"
)

// promise is what has been said of one log.
type promise struct {
	spec Spec
	// written holds every record by its offset, and those below stable were promised.
	written []item
	stable  kafka.Offset
	// The start is at least start, and at most maxStart.
	start, maxStart  kafka.Offset
	exists, mayExist bool
}

// crashPoint is the disk after a crash, with what had been promised by then.
type crashPoint struct {
	step     string
	mem      *vfs.Mem
	promises map[Spec]promise
}

// crashRun crashes a store before each step that changes the disk.
type crashRun struct {
	mu       sync.Mutex
	rng      *rand.Rand
	promises map[Spec]promise
	points   []crashPoint
}

func (r *crashRun) watch(mem *vfs.Mem) {
	mem.SetHook(func(op vfs.Op) error {
		if op.Mutates() {
			r.mu.Lock()
			defer r.mu.Unlock()
			p := crashPoint{step: fmt.Sprint(len(r.points), " ", op.Kind, " ", op.Path), promises: maps.Clone(r.promises)}
			if p.mem = mem.Crash(r.rng); r.rng.IntN(4) == 0 {
				p.mem = mem.Kill()
			}
			r.points = append(r.points, p)
		}
		return nil
	})
}

func (r *crashRun) edit(s Spec, fn func(*promise)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.promises[s]
	p.spec = s
	fn(&p)
	r.promises[s] = p
}

func crashConfig(name string) *config.Topic {
	return topicConfig(func(c *config.Topic) { c.SegmentBytes, c.Compact = 2500, name == "compacted" })
}

// work does a mix of all that changes a store.
func (r *crashRun) work(t *testing.T, f *fixture, rng *rand.Rand) {
	specs := []Spec{spec("plain", 0), spec("compacted", 0), spec("brief", 0)}
	logs := make([]*Log, len(specs))
	create := func(i int) {
		r.edit(specs[i], func(p *promise) { p.mayExist = true })
		logs[i] = f.create(specs[i], crashConfig(specs[i].Name.Topic))
		r.edit(specs[i], func(p *promise) { p.exists = true })
	}
	for i := range specs {
		create(i)
	}
	for step := range 160 {
		i := rng.IntN(len(logs))
		l, s := logs[i], specs[i]
		switch choice := rng.IntN(20); {
		case choice == 0 && i == 2:
			r.edit(s, func(p *promise) { p.exists = false })
			must(t, f.Delete([]*Log{l}))
			r.edit(s, func(p *promise) { p.mayExist = false })
			specs[i] = spec("brief", byte(step))
			create(i)
		case choice == 1 && i != 1:
			start := kafka.Offset(rng.Int64N(int64(l.Offsets().Stable) + 1))
			r.edit(s, func(p *promise) { p.maxStart = max(p.maxStart, start) })
			must(t, l.DeleteBefore(start))
			r.edit(s, func(p *promise) { p.start = p.maxStart })
		case choice == 4 && i != 1:
			// Until the cut is done the log may end anywhere after it, and then only there.
			offsets := l.Offsets()
			end := offsets.Start + kafka.Offset(rng.Int64N(int64(offsets.End-offsets.Start)+1))
			r.edit(s, func(p *promise) { p.stable = min(p.stable, end) })
			must(t, l.Truncate(end))
			r.edit(s, func(p *promise) { p.written = p.written[:end] })
		case choice == 5 && i == 2 && rng.IntN(2) == 0:
			start := l.Offsets().End
			r.edit(s, func(p *promise) { p.maxStart = start })
			must(t, l.Restart(start, 0))
			r.edit(s, func(p *promise) { p.start = start })
		case choice <= 3:
			_, err := logs[1].Compact(context.Background(), cleaning(testTime, logs[1].Offsets().Stable))
			must(t, err)
		default:
			it := item{offset: l.Offsets().End, time: testTime, key: fmt.Sprint("k", rng.IntN(5)), value: fmt.Sprintf("%0*d", 1+rng.IntN(800), step)}
			r.edit(s, func(p *promise) { p.written = append(slices.Clip(p.written), it) })
			a, err := l.Append(batchOf(nil, it), 0, testTime, kafka.TransactionCheck{})
			if must(t, err); rng.IntN(3) > 0 {
				must(t, awaitStable(l, a.End))
				r.edit(s, func(p *promise) { p.stable = a.End })
			}
		}
	}
}

func (p crashPoint) check(t *testing.T, f *fixture) map[Spec][]item {
	t.Helper()
	if strings.Contains(f.output.String(), "level=ERROR") {
		t.Fatalf("step %s: a crash passes for damage:\n%s", p.step, f.output)
	}
	found := map[Spec][]item{}
	for s, promised := range p.promises {
		l := f.logs[s.ID]
		if l == nil && promised.exists || l != nil && !promised.mayExist {
			t.Fatalf("step %s: %v exists: %t", p.step, s, l != nil)
		}
		if l == nil {
			continue
		}
		offsets := l.Offsets()
		if offsets.Start < promised.start || offsets.Start > promised.maxStart || offsets.End < promised.stable || int(offsets.End) > len(promised.written) {
			t.Fatalf("step %s: %s has %+v, but was promised %d to %d", p.step, s.Name, offsets, promised.start, promised.stable)
		}
		got, want := readAll(t, l), promised.written[offsets.Start:offsets.End]
		if s.Name.Topic == "compacted" {
			latest := survivors(want, offsets.End, true)
			want = slices.DeleteFunc(slices.Clone(want), func(it item) bool { return !slices.Contains(got, it) && !slices.Contains(latest, it) })
		}
		if !slices.Equal(got, want) {
			t.Logf("step %s: %s", p.step, s.Name)
			wantItems(t, got, want)
		}
		found[s] = got
	}
	return found
}

func TestACrashAtAnyStepLosesNothingThatWasPromised(t *testing.T) {
	for seed := range uint64(2) {
		run := &crashRun{rng: rand.New(rand.NewPCG(seed, 1)), promises: map[Spec]promise{}}
		mem := vfs.NewMem()
		run.watch(mem)
		f := open(t, mem)
		run.work(t, f, rand.New(rand.NewPCG(seed, 2)))
		must(t, f.close())
		if len(run.points) < 400 {
			t.Fatalf("only %d steps", len(run.points))
		}
		for i, p := range run.points {
			// Now and then, recovery itself is cut short at each of its steps.
			again := &crashRun{rng: run.rng, promises: p.promises}
			if i%25 == 0 {
				again.watch(p.mem)
			}
			f := open(t, p.mem)
			p.mem.SetHook(nil)
			found := p.check(t, f)

			// What recovery shows to readers must survive a power loss right after.
			after := open(t, p.mem.Crash(nil))
			if !maps.EqualFunc(found, p.check(t, after), slices.Equal) {
				t.Fatalf("step %s: recovery showed records that were not durable", p.step)
			}
			must(t, after.close())
			must(t, f.close())
			for _, second := range again.points {
				second.step = p.step + ", then " + second.step
				f := open(t, second.mem)
				second.check(t, f)
				must(t, f.close())
			}
		}
	}
}
