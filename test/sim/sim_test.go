package sim

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// quickShare is how many seeds run by default.
const quickShare = 120

var (
	firstSeed   = flag.Uint64("seed", 1, "the first seed")
	seedCount   = flag.Uint64("seeds", quickShare, "how many seeds to run")
	repeats     = flag.Uint64("repeat", 1, "how often to run each seed, as the order of goroutines varies")
	workers     = flag.Int("workers", runtime.GOMAXPROCS(0), "how many seeds run at once")
	maxFailures = flag.Int64("failures", 1, "stop after this many runs have failed")
	only        = flag.String("workload", "", "skip the seeds of other workloads than these, separated by commas")
	showHistory = flag.Bool("history", false, "print the history of runs that pass too")
)

// hangAfter is real time. The simulated clock stands still while a goroutine spins
// or waits for a mutex, so no timeout inside the run would notice.
const hangAfter = 2 * time.Minute

func TestClusterKeepsItsPromisesThroughFaults(t *testing.T) {
	t.Setenv("GODEBUG", "tracebacklabels=1") // a panic in a node names its seed
	// A run's heap is small, so the default would collect many times in each.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	var (
		next     atomic.Uint64
		failures atomic.Int64
		total    tally
		running  sync.WaitGroup
	)
	for range *workers {
		running.Go(func() {
			for i := next.Add(1) - 1; i < *seedCount**repeats && failures.Load() < *maxFailures; i = next.Add(1) - 1 {
				seed := *firstSeed + i / *repeats
				if *only != "" && !slices.Contains(strings.Split(*only, ","), string(newShape(seed).Workload)) {
					continue
				}
				if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { runSeed(t, seed, &total) }) {
					failures.Add(1)
				}
			}
		})
	}
	running.Wait()
	t.Log(total.String())
	if !t.Failed() && *repeats == 1 && uint64(total.runs) == *seedCount {
		total.requireReach(t)
	}
}

func runSeed(t *testing.T, seed uint64, total *tally) {
	s := newShape(seed)
	h := new(history)
	report := func() string { return fmt.Sprintf("seed %d: %+v\n%s", seed, s, h) }
	watchdog := time.AfterFunc(hangAfter, func() {
		fmt.Fprintln(os.Stderr, report())
		debug.SetTraceback("all")
		panic(fmt.Sprintf("seed %d hangs", seed))
	})
	defer watchdog.Stop()
	pprof.Do(t.Context(), pprof.Labels("seed", strconv.FormatUint(seed, 10)), func(context.Context) {
		synctest.Test(t, func(t *testing.T) {
			newWorld(seed, s, h).run()
			if violation := h.violation(); violation != "" {
				t.Errorf("seed %d: %s\n%s", seed, violation, report())
			} else if *showHistory {
				t.Log(report())
			}
		})
	})
	total.add(h)
}
