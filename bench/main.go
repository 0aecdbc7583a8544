//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/klamm-io/klamm/test/harness"
)

func main() {
	opts, err := parseOptions(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err == nil {
		// The client's collector would otherwise take much of the cores that it shares.
		debug.SetGCPercent(400)
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = run(ctx, opts, os.Stdout, os.Stderr)
		stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// A bench is one run.
type bench struct {
	options
	workDir  string
	klamm    string // the binary
	tools    harness.Tools
	corpus   corpus
	progress *log.Logger
	report   report
	topics   int // how many have been made
}

// run prints what it has measured even if a later part fails.
func run(ctx context.Context, opts options, out, progress io.Writer) (err error) {
	began := time.Now()
	b := &bench{options: opts, corpus: newCorpus(), progress: log.New(progress, "", log.Ltime)}
	if b.workDir, err = os.MkdirTemp(opts.dir, "klamm-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.workDir)) }()
	if err := b.prepare(ctx); err != nil {
		return err
	}

	if err = b.measure(ctx); err != nil && ctx.Err() != nil {
		err = errors.New("interrupted") // which is all that the error of a killed server means
	}
	b.report.writeTables(out)
	if err == nil {
		b.writeTargets(out)
	}
	b.progress.Printf("took %s", time.Since(began).Round(time.Second))
	return err
}

func (b *bench) prepare(ctx context.Context) (err error) {
	neededBytes := 3 * b.scaled(largestTurnBytes)
	if b.runs(partSoak) {
		neededBytes += b.scaled(soakDiskBytes)
	}
	if b.runs(partScaling) {
		neededBytes += b.scaled(largeLogBytes)
	}
	machine, err := describeMachine(b.workDir, neededBytes)
	if err != nil {
		return err
	}
	b.report.note("%s", machine)
	if b.scale != 1 {
		b.report.note("All sizes are multiplied by %g.", b.scale)
	}
	if len(b.klammSettings) > 0 {
		b.report.note("Klamm runs with %s.", b.klammSettings.String())
	}

	compares := slices.ContainsFunc(b.parts, func(p part) bool { return p != partScaling && p != partSoak })
	if compares && slices.Contains(b.contestants, kafkaDefault) {
		if b.tools, err = harness.FindTools(); err != nil {
			return err
		}
		b.report.note("Kafka runs with its defaults, but for %s.", b.kafkaSettings.String())
	}
	if b.runs(partScaling) || b.runs(partSoak) || b.runs(partTools) || slices.ContainsFunc(b.contestants, contestant.isKlamm) {
		b.progress.Print("building klamm")
		b.klamm, err = harness.BuildKlamm(ctx, b.workDir)
	}
	return err
}

func (b *bench) measure(ctx context.Context) error {
	if b.runs(partStart) {
		if err := b.measureStart(ctx); err != nil {
			return err
		}
	}
	if b.runs(partThroughput) || b.runs(partLatency) {
		if err := b.measureUnderLoad(ctx); err != nil {
			return err
		}
	}
	for _, p := range []struct {
		part
		measure func(context.Context) error
	}{
		{partScaling, b.measureScaling}, {partReplicated, b.measureReplicated}, {partFailover, b.measureFailover}, {partSoak, b.measureSoak},
		{partTransactions, b.measureTransactions}, {partSettle, b.measureSettling}, {partTools, b.measureTools},
	} {
		if b.runs(p.part) {
			if err := p.measure(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// measureUnderLoad runs the parts that share warmed-up servers.
func (b *bench) measureUnderLoad(ctx context.Context) (err error) {
	s := series{name: "one node", latencyTitle: "Latency", rounds: b.rounds, kafkaWarmUpRequests: kafkaWarmUpRequests, maxWarmUp: b.maxWarmUp}
	if b.runs(partThroughput) {
		s.workloads = b.workloads
	}
	var nodes []*node
	profile := b.cpuProfile
	for _, c := range b.contestants {
		n, newErr := b.newNode(ctx, c)
		if newErr != nil {
			return newErr
		}
		if c.isKlamm() && profile != "" {
			n.Args, profile = []string{"--cpu-profile", profile}, ""
		}
		if err := n.Start(ctx); err != nil {
			return err
		}
		defer func() { err = n.finish(err) }()
		if err := b.warmUp(ctx, n, s); err != nil {
			return fmt.Errorf("warming up %s: %w", c, err)
		}
		nodes = append(nodes, n)
	}

	if err := b.measureThroughput(ctx, nodes, s); err != nil {
		return err
	}
	if b.runs(partLatency) {
		if err := b.measureLatency(ctx, nodes, s); err != nil {
			return err
		}
	}
	for column, n := range nodes {
		peak, err := memoryMB(n.PID(), peakResident)
		if err != nil {
			return err
		}
		b.comparison(titleFootprint).add(rowPeakMemory, column, peak)
	}
	return nil
}
