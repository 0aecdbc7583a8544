//go:build linux

package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/klamm-io/klamm/test/harness"
)

// A target bounds a figure's median.
type target struct {
	text     string
	measured samples
	met      func(median float64) bool
}

func below(limit float64) func(float64) bool   { return func(v float64) bool { return v < limit } }
func atMost(limit float64) func(float64) bool  { return func(v float64) bool { return v <= limit } }
func atLeast(limit float64) func(float64) bool { return func(v float64) bool { return v >= limit } }

func (b *bench) targets() (targets []target) {
	if b.runs(partStart) || b.runs(partThroughput) || b.runs(partScaling) {
		targets = b.loneTargets()
	}
	if b.runs(partFailover) {
		targets = append(targets, b.failoverTargets()...)
	}
	if b.runs(partSoak) {
		targets = append(targets, b.soakTarget())
	}
	if b.runs(partTools) {
		targets = append(targets, b.toolTargets()...)
	}
	klamm, kafka := slices.Index(b.durableContestants(), klammDefault), slices.Index(b.durableContestants(), kafkaDefault)
	if b.runs(partTransactions) {
		for _, load := range slices.Concat(b.transactionLoads(1), b.transactionLoads(harness.ClusterSize)) {
			text := fmt.Sprintf("Committed transactions a second of %s: Klamm ÷ Kafka is at least 1", load)
			targets = append(targets, target{text, b.transactionTable(load).ratio(rowTransactions, klamm, kafka), atLeast(1)})
		}
	}
	if b.runs(partSettle) {
		for _, p := range allProtocols() {
			text := fmt.Sprintf("Time for %d members to settle after one more joins, in the %s protocol: Klamm ÷ Kafka is at most 1", b.groupSize(), p)
			targets = append(targets, target{text, b.settleTable(p).ratio(rowSettled, klamm, kafka), atMost(1)})
		}
	}
	return targets
}

func (b *bench) loneTargets() []target {
	var targets []target
	caching, kafka := slices.Index(b.contestants, klammCaching), slices.Index(b.contestants, kafkaDefault)
	for _, w := range b.workloads {
		for _, side := range []struct{ verb, row string }{{"produce", rowProduceCPU}, {"consume", rowConsumeCPU}} {
			table, what := b.comparison(w.title), fmt.Sprintf("CPU a GB to %s (%s)", side.verb, w.title)
			if b.selfCheck {
				targets = append(targets, target{
					what + ": Klamm ÷ Klamm is between 0.9 and 1.1", table.ratio(side.row, 0, 1),
					func(v float64) bool { return v >= 0.9 && v <= 1.1 },
				})
			} else {
				targets = append(targets, target{what + ": Klamm with `write.caching=true` ÷ Kafka is below 1", table.ratio(side.row, caching, kafka), below(1)})
			}
		}
	}
	if b.selfCheck {
		return targets
	}

	footprint, klamm := b.comparison(titleFootprint), slices.Index(b.contestants, klammDefault)
	scaling := b.report.table(titleScaling)
	const sizes = " takes at most 1.2 times as long with 5 GB in the partition as with 50 MB"
	return append(targets,
		target{"An empty node answers within 200 ms of its start", footprint.at(rowStartTime, klamm), atMost(200)},
		target{"An empty node idles under 50 MB", footprint.at(rowIdleMemory, klamm), below(50)},
		target{"An append" + sizes, scaling.ratio(rowAppend, largeLog, smallLog), atMost(1.2)},
		target{"A fetch by offset" + sizes, scaling.ratio(rowFetch, largeLog, smallLog), atMost(1.2)},
		target{"A restart after a crash" + sizes, scaling.ratio(rowRestart, largeLog, smallLog), atMost(1.2)},
	)
}

func (t target) verdict() string {
	if len(t.measured) == 0 {
		return "not measured"
	}
	met, verdict := t.met(t.measured.median()), "**missed**"
	if met {
		verdict = "met"
	}
	if low, high := t.measured.interval(); t.met(low) != met || t.met(high) != met {
		verdict += ", within the noise"
	}
	return verdict
}

func (b *bench) writeTargets(w io.Writer) {
	targets := b.targets()
	if len(targets) == 0 {
		return
	}
	if b.scale != 1 {
		fmt.Fprintln(w, "\nThe targets are judged only at -scale 1.")
		return
	}
	fmt.Fprint(w, "\n### Targets\n\n| Target | Measured | |\n| --- | --: | --- |\n")
	for _, t := range targets {
		fmt.Fprintf(w, "| %s | %s | %s |\n", t.text, t.measured, t.verdict())
	}
}
