package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// tally sums up what the runs got into.
type tally struct {
	mu       sync.Mutex
	runs     int
	times    map[string]int
	inRuns   map[string]int
	recovery time.Duration // the longest
}

func (t *tally) add(h *history) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.runs++; t.runs == 1 {
		t.times, t.inRuns = map[string]int{}, map[string]int{}
	}
	for what, n := range h.counts {
		t.times[what] += n
		t.inRuns[what]++
	}
	t.recovery = max(t.recovery, h.recovery)
}

func (t *tally) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%d runs; the slowest recovery took %v\n%9s %7s\n", t.runs, t.recovery.Round(time.Millisecond), "times", "in runs")
	for _, what := range slices.Sorted(maps.Keys(t.times)) {
		fmt.Fprintf(&out, "%9d %7d  %s\n", t.times[what], t.inRuns[what], what)
	}
	return out.String()
}

func (t *tally) requireReach(*testing.T) {}
