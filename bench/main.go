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
	"strings"
	"syscall"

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
	shared   []*node
	supply   supply
}

// run prints each part as it ends, and goes on after one that fails.
func run(ctx context.Context, opts options, out, progress io.Writer) (err error) {
	b := &bench{options: opts, corpus: newCorpus(), progress: log.New(progress, "", log.Ltime)}
	defer b.timed("the run")()
	if err := b.loadResults(); err != nil {
		return err
	}
	if b.workDir, err = os.MkdirTemp(opts.dir, "klamm-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.endShared(), os.RemoveAll(b.workDir)) }()
	introduction := b.report.begin(preamble)
	if err := b.prepare(ctx); err != nil {
		return err
	}
	introduction.write(out)

	for _, p := range b.chosenPlans() {
		err = errors.Join(err, b.measure(ctx, p))
		b.report.current().write(out)
		if ctx.Err() != nil {
			return errors.New("interrupted") // which is all that the error of a killed server means
		}
		err = errors.Join(err, b.saveResults())
	}
	b.writeTargets(out)
	return err
}

func (b *bench) prepare(ctx context.Context) (err error) {
	neededBytes := b.scaled(usualDiskBytes)
	if b.runs(partSoak) {
		neededBytes += b.scaled(soakDiskBytes)
	}
	if b.runs(partLogSize) {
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

	compares := slices.ContainsFunc(b.chosenPlans(), func(p partPlan) bool { return p.servers != ownKlamm })
	if compares && slices.Contains(b.contestants, kafkaDefault) || b.runs(partPerfTools) {
		if b.tools, err = harness.FindTools(); err != nil {
			return err
		}
		b.report.note("Kafka runs with its defaults, but for %s.", b.kafkaSettings.String())
	}
	b.progress.Print("building klamm")
	b.klamm, err = harness.BuildKlamm(ctx, b.workDir)
	return err
}

// measure runs one part. The shared servers end before a part that has its own.
func (b *bench) measure(ctx context.Context, p partPlan) (err error) {
	defer b.timed("part " + string(p.part))()
	b.report.begin(p.part)
	if p.servers != sharedContestants || slices.ContainsFunc(b.shared, func(n *node) bool { return !n.Running() }) {
		err = b.endShared()
	}
	if failure := p.measure(b, ctx); failure != nil {
		b.progress.Printf("part %s failed: %v", p.part, failure)
		cause, _, _ := strings.Cut(failure.Error(), "\n")
		b.report.note("**This part failed**, and its tables are incomplete: %s", cause)
		err = errors.Join(err, fmt.Errorf("part %s: %w", p.part, failure))
	}
	return errors.Join(err, b.supply.close())
}
