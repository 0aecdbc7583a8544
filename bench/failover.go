//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/test/harness"
)

const (
	rowNoFault = "no fault"

	// faultTimeout covers a rolling restart of Kafka on a busy machine.
	faultTimeout = 5 * time.Minute
)

// A fault is done to a whole cluster, and leaves it whole again.
type fault struct {
	id, row string
	inflict func(context.Context, *harness.Cluster, *pulse) error
}

func (f fault) String() string { return f.id }

func allFaults() []fault {
	return []fault{
		{"kill", "a leader is killed", against(false, kill)},
		{"kill-controller", "a leader that is the active controller is killed", against(true, kill)},
		{"pause", "a leader is paused", against(false, freeze)},
		{"pause-controller", "a leader that is the active controller is paused", against(true, freeze)},
		{"restart", "rolling restart", rollingRestart},
	}
}

// A blow takes a server out, and returns how to bring it back.
type blow func(*harness.Server) (undo func(context.Context) error, err error)

func kill(s *harness.Server) (func(context.Context) error, error) {
	s.Kill()
	return func(ctx context.Context) error { return startAgain(ctx, s) }, nil
}

func freeze(s *harness.Server) (func(context.Context) error, error) {
	return func(context.Context) error { return s.Resume() }, s.Pause()
}

// startAgain starts a server that outlives ctx. The node's finish ends it.
func startAgain(ctx context.Context, s *harness.Server) error {
	return s.Start(context.WithoutCancel(ctx))
}

// against strikes the active controller, or the node after it.
func against(controller bool, strike blow) func(context.Context, *harness.Cluster, *pulse) error {
	return func(ctx context.Context, c *harness.Cluster, p *pulse) error {
		victim, err := c.ActiveController(ctx)
		if err != nil {
			return err
		}
		if !controller {
			victim = c.Brokers[(slices.Index(c.Brokers, victim)+1)%len(c.Brokers)]
		}
		undo, err := strike(victim)
		if err != nil {
			return err
		}
		if err := errors.Join(p.awaitWrites(ctx), undo(ctx)); err != nil {
			return err
		}
		return c.AwaitFullISR(ctx)
	}
}

func rollingRestart(ctx context.Context, c *harness.Cluster, _ *pulse) error {
	for _, s := range c.Brokers {
		if err := s.Stop(); err != nil {
			return err
		}
		if err := startAgain(ctx, s); err != nil {
			return err
		}
		if err := c.AwaitFullISR(ctx); err != nil {
			return err
		}
	}
	return nil
}

// A spread is a number of partitions, and how often each gets a record.
type spread struct {
	partitions int64
	interval   time.Duration
}

func (b *bench) spreads() []spread {
	const few, many = 6, 1000
	return []spread{{few, 10 * time.Millisecond}, {max(few+1, b.scaled(many)), 50 * time.Millisecond}}
}

func (b *bench) failoverTable(s spread) *table {
	return b.durableComparison(fmt.Sprintf("Longest gap in acknowledged writes with %d partitions, ms", s.partitions))
}

func (b *bench) measureFailover(ctx context.Context) error {
	b.report.note("In the failover part the client gives a produce request %s and any other %s, and waits %s before a retry or a new look at the metadata.",
		produceTimeout+timeoutOverhead, timeoutOverhead, retryPause)
	for column, c := range b.durableContestants() {
		if err := b.measureFailoverOf(ctx, c, column); err != nil {
			return fmt.Errorf("%s, failover: %w", c, err)
		}
	}
	return nil
}

func (b *bench) measureFailoverOf(ctx context.Context, c contestant, column int) (err error) {
	n, err := b.startCluster(ctx, c)
	if err != nil {
		return err
	}
	defer func() { err = n.finish(err) }()
	timeouts, err := n.failureTimeouts(ctx)
	if err != nil {
		return err
	}
	rounds := b.clusterRounds
	if !c.isKlamm() {
		rounds = b.kafkaFailoverRounds
	}
	var records int64
	for _, s := range b.spreads() {
		written, err := b.failoverRounds(ctx, n, s, rounds, column)
		if err != nil {
			return fmt.Errorf("with %d partitions: %w", s.partitions, err)
		}
		records += written
	}
	b.report.note("Failover of %s (rounds: %d) ran with %s. All %d acknowledged records were read back.", c, rounds, timeouts, records)
	return nil
}

// failureTimeouts asks the server for the settings that decide how soon it
// notices a failure.
func (n *node) failureTimeouts(ctx context.Context) (string, error) {
	keys := []string{
		"broker.heartbeat.interval.ms", "broker.session.timeout.ms", "replica.lag.time.max.ms",
		"controller.quorum.election.timeout.ms", "controller.quorum.fetch.timeout.ms",
	}
	client, err := n.newClient()
	if err != nil {
		return "", err
	}
	defer client.Close()
	described, err := kadm.NewClient(client).DescribeBrokerConfigs(ctx, 1)
	if err != nil {
		return "", err
	}
	var found []string
	for _, broker := range described {
		if broker.Err != nil {
			return "", broker.Err
		}
		for _, config := range broker.Configs {
			if slices.Contains(keys, config.Key) {
				found = append(found, config.Key+"="+config.MaybeValue())
			}
		}
	}
	slices.Sort(found)
	return strings.Join(found, ", "), nil
}

// failoverRounds returns how many records it wrote and found again.
func (b *bench) failoverRounds(ctx context.Context, n *node, s spread, rounds, column int) (int64, error) {
	t, err := b.newTopic(ctx, n, workload{recordBytes: 100, partitions: s.partitions})
	if err != nil {
		return 0, err
	}
	p, err := t.startPulse(ctx, s.interval)
	if err != nil {
		return 0, err
	}
	defer p.close()
	calm := fault{row: rowNoFault, inflict: func(ctx context.Context, _ *harness.Cluster, _ *pulse) error {
		return pause(ctx, time.Duration(b.scaled(int64(time.Second))))
	}}
	// The first seconds, in which a JVM is slow, are not counted.
	for range warmUpSeconds(n.contestant) {
		if _, err := p.gapDuring(ctx, calm); err != nil {
			return 0, err
		}
	}

	for round := range rounds {
		for _, f := range append([]fault{calm}, b.faults...) {
			gap, err := p.gapDuring(ctx, f)
			if err != nil {
				return 0, fmt.Errorf("%s: %w\n%s", f.row, err, n.cluster.Log())
			}
			b.progress.Printf("%s, %d partitions, round %d, %s: %s", n.contestant, s.partitions, round+1, f.row, gap.Round(time.Millisecond))
			b.failoverTable(s).add(f.row, column, milliseconds(gap))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, turnTimeout)
	defer cancel()
	return p.verify(ctx)
}

func warmUpSeconds(c contestant) int {
	if c.isKlamm() {
		return 1
	}
	return 5
}

func (p *pulse) gapDuring(ctx context.Context, f fault) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, faultTimeout)
	defer cancel()
	c := p.topic.node.cluster
	if err := errors.Join(c.AwaitFullISR(ctx), c.RestoreLeaders(ctx)); err != nil {
		return 0, err
	}
	return p.longestGap(ctx, func() error { return f.inflict(ctx, c, p) })
}

func (b *bench) failoverTargets() (targets []target) {
	klamm := slices.IndexFunc(b.durableContestants(), contestant.isKlamm)
	for _, s := range b.spreads() {
		for _, goal := range []struct {
			kind, when string
			limitMs    float64
		}{{"kill", "when a leader is killed", 1000}, {"pause", "when a leader is paused", 3000}, {"restart", "in a rolling restart", 200}} {
			var gaps samples
			for _, f := range b.faults {
				if strings.HasPrefix(f.id, goal.kind) {
					gaps = append(gaps, b.failoverTable(s).at(f.row, klamm)...)
				}
			}
			if len(gaps) > 0 {
				gaps = samples{slices.Max(gaps)}
			}
			text := fmt.Sprintf("With %d partitions, no gap is over %g ms %s", s.partitions, goal.limitMs, goal.when)
			targets = append(targets, target{text, gaps, atMost(goal.limitMs)})
		}
	}
	return targets
}
