//go:build linux

package main

import (
	"context"
	"slices"
	"time"
)

const (
	// The JVM's optimising compiler takes up a method only after thousands of
	// calls, and a turn of large batches makes some hundreds of requests.
	kafkaWarmUpRequests = 25_000
	klammWarmUpRequests = 2_000

	settledPasses = 3
	settledGain   = 0.05
)

// warmUp brings a node to the state of one that has long been running. Klamm
// compiles nothing, so it only needs its buffers filled.
func (b *bench) warmUp(ctx context.Context, n *node, s series) error {
	b.progress.Printf("warming up %s", n.contestant)
	began, requests := time.Now(), s.kafkaWarmUpRequests
	if n.contestant.isKlamm() {
		requests = klammWarmUpRequests
	}
	if err := b.exchangeSingleRecords(ctx, n, b.scaled(requests)); err != nil || len(s.workloads) == 0 {
		return err
	}

	// Each pass runs all the workloads, as one can undo what was compiled for another.
	var produce, consume []float64
	for {
		var in, out float64
		for _, w := range s.workloads {
			t, err := b.transferThrough(ctx, n, w)
			if err != nil {
				return err
			}
			in += t.cpuPerGB(t.produce) / float64(len(s.workloads))
			out += t.cpuPerGB(t.consume) / float64(len(s.workloads))
		}
		produce, consume = append(produce, in), append(consume, out)
		b.progress.Printf("warm-up pass %d: %.3f CPU-s/GB in, %.3f out", len(produce), in, out)

		switch took := time.Since(began).Round(time.Second); {
		case n.contestant.isKlamm():
			return nil
		case settled(produce) && settled(consume):
			b.report.note("On %s, Kafka's CPU a GB settled after %d passes over the workloads, in %s.", s.name, len(produce), took)
			return nil
		case took >= s.maxWarmUp:
			b.report.note("**On %s, Kafka's CPU a GB had not settled** after %d passes over the workloads, in %s: allow a longer warm-up.", s.name, len(produce), took)
			return nil
		}
	}
}

// settled reports whether the latest costs have stopped falling.
func settled(costs []float64) bool {
	earlier := len(costs) - settledPasses
	return earlier > 0 && slices.Min(costs[earlier:]) >= (1-settledGain)*slices.Min(costs[:earlier])
}

// exchangeSingleRecords produces and fetches with one record a request.
func (b *bench) exchangeSingleRecords(ctx context.Context, n *node, count int64) error {
	ctx, cancel := context.WithTimeout(ctx, 2*turnTimeout)
	defer cancel()
	return b.withTail(ctx, n, count, nil, func(p *producer) error {
		for range count {
			if err := p.sendAll(ctx, 1); err != nil {
				return err
			}
		}
		return nil
	})
}
