//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// turnTimeout ends a turn when a server stops answering or loses records.
const turnTimeout = 2 * time.Minute

const (
	toProduce   = "produce"
	toConsume   = "consume"
	toDoBoth    = "in and out"
	oneNode     = "One node"
	rowLoadPeak = "at the peak of all these workloads"
)

// A stretch is a timed step of a turn.
type stretch struct {
	verb  string
	bytes int64
	// requests is 0 unless each has one record.
	requests       int64
	meanBatchBytes float64
	cost
}

func (s stretch) cpuPerGB() float64 { return s.cpu.Seconds() / (float64(s.bytes) / 1e9) }

func (s stretch) String() string {
	if s.requests > 0 {
		return fmt.Sprintf("%s %.1f CPU-µs a request at %.0f a second",
			s.verb, s.cpu.Seconds()*1e6/float64(s.requests), float64(s.requests)/s.elapsed.Seconds())
	}
	text := fmt.Sprintf("%s %.3f CPU-s/GB at %.0f MB/s", s.verb, s.cpuPerGB(), float64(s.bytes)/1e6/s.elapsed.Seconds())
	if s.meanBatchBytes > 0 {
		text += fmt.Sprintf(" in batches of %.1f kB", s.meanBatchBytes/1e3)
	}
	return text
}

// titles name the tables of a series of workloads.
type titles struct{ cpu, rate, requestCPU, requestRate, memory string }

func titlesOf(series string) titles {
	return titles{
		cpu: series + ": server CPU-seconds a GB", rate: series + ": MB/s",
		requestCPU: series + ": requests a CPU-second", requestRate: series + ": requests a second",
		memory: series + ": resident MB",
	}
}

func rowOf(w workload, verb string) string { return w.title + ": " + verb }

// A turnFunc gives a node its turn at a workload.
type turnFunc func(context.Context, *node, workload) ([]stretch, error)

func (b *bench) measureOneNode(ctx context.Context) error {
	nodes, err := b.sharedNodes(ctx, b.contestants)
	if err != nil {
		return err
	}
	// A workload that fails in the warm-up is dropped, so that the others are measured.
	failed := map[string]error{}
	err = b.warmUp(ctx, nodes, func(ctx context.Context, n *node, w workload) (stretches []stretch, _ error) {
		if failed[w.id] == nil {
			if stretches, err = b.transferThrough(ctx, n, w); err != nil {
				failed[w.id] = fmt.Errorf("%s, workload %s: %w", n.contestant, w, err)
			}
		}
		return stretches, ctx.Err()
	}, b.workloads...)
	if err != nil {
		return err
	}
	sound := slices.DeleteFunc(slices.Clone(b.workloads), func(w workload) bool { return failed[w.id] != nil })
	err = errors.Join(append(slices.Collect(maps.Values(failed)), b.measureThroughput(ctx, oneNode, nodes, b.transferThrough, sound...))...)
	for column, n := range nodes {
		peak, failure := memoryMB(n.PID(), peakResident)
		if err = errors.Join(err, failure); failure == nil {
			b.comparison(titlesOf(oneNode).memory).add(rowLoadPeak, column, peak)
		}
	}
	return err
}

// measureThroughput goes on after a workload that fails, and leaves that one out.
func (b *bench) measureThroughput(ctx context.Context, series string, nodes []*node, turn turnFunc, workloads ...workload) (err error) {
	for _, w := range workloads {
		byColumn, failure := b.takeTurns(ctx, series, nodes, turn, w)
		if err = errors.Join(err, failure); failure == nil {
			b.tabulate(titlesOf(series), nodes, w, byColumn)
		}
	}
	return err
}

// takeTurns returns the stretches of each node, and then those of the floor.
func (b *bench) takeTurns(ctx context.Context, series string, nodes []*node, turn turnFunc, w workload) ([][]stretch, error) {
	contestants := contestantsOf(nodes)
	if w.floored {
		contestants = append(contestants, floor)
	}
	byColumn := make([][]stretch, len(contestants))
	for round, column := range turns(b.rounds, len(contestants)) {
		var stretches []stretch
		var err error
		if contestants[column] == floor {
			stretches, err = b.transferThroughFloor(ctx, w)
		} else {
			stretches, err = turn(ctx, nodes[column], w)
		}
		if err != nil {
			return nil, fmt.Errorf("%s, workload %s: %w", contestants[column], w, err)
		}
		b.progress.Printf("%s, %s, round %d, %s: %v", series, w, round+1, contestants[column], stretches)
		byColumn[column] = append(byColumn[column], stretches...)
	}
	return byColumn, nil
}

func contestantsOf(nodes []*node) (contestants []contestant) {
	for _, n := range nodes {
		contestants = append(contestants, n.contestant)
	}
	return contestants
}

func (b *bench) tabulate(titles titles, nodes []*node, w workload, byColumn [][]stretch) {
	add := func(title string, s stretch, column int, value float64) {
		t := b.report.comparison(title, contestantsOf(nodes))
		if column == len(t.Columns) {
			t.Columns = append(t.Columns, floor.heading())
		}
		t.add(rowOf(w, s.verb), column, value)
	}
	for column, stretches := range byColumn {
		for _, s := range stretches {
			if s.requests > 0 {
				add(titles.requestCPU, s, column, float64(s.requests)/s.cpu.Seconds())
				add(titles.requestRate, s, column, float64(s.requests)/s.elapsed.Seconds())
			} else {
				add(titles.cpu, s, column, s.cpuPerGB())
				add(titles.rate, s, column, float64(s.bytes)/1e6/s.elapsed.Seconds())
			}
		}
	}
}

// transferThrough is a turn on a new topic.
func (b *bench) transferThrough(ctx context.Context, n *node, w workload) ([]stretch, error) {
	ctx, cancel := context.WithTimeout(ctx, turnTimeout)
	defer cancel()
	t, err := b.newTopic(ctx, n, w)
	if err != nil {
		return nil, err
	}
	transfer := b.transferBatches
	if w.pattern == singleRecords {
		transfer = b.transferSingleRecords
	}
	stretches, err := transfer(ctx, t)
	return stretches, errors.Join(err, t.remove(ctx))
}

// produceThrough is transferThrough, for a series in which only writing counts.
func (b *bench) produceThrough(ctx context.Context, n *node, w workload) ([]stretch, error) {
	stretches, err := b.transferThrough(ctx, n, w)
	return slices.DeleteFunc(stretches, func(s stretch) bool { return s.verb != toProduce }), err
}

func (b *bench) transferBatches(ctx context.Context, t *topic) ([]stretch, error) {
	c, err := t.connect(ctx, fullBatches)
	if err != nil {
		return nil, err
	}
	defer c.close()
	if t.pattern == writeThenRead {
		return b.writeThenRead(ctx, c, b.turnRecords(t.workload))
	}
	return b.writeAndRead(ctx, c, b.turnRecords(t.workload))
}

func (b *bench) writeThenRead(ctx context.Context, c *clients, records int64) ([]stretch, error) {
	t := c.topic
	in := stretch{verb: toProduce, bytes: records * t.recordBytes}
	out := stretch{verb: toConsume, bytes: in.bytes * int64(len(c.consumers))}
	// A consumer's waiting fetch takes the first batch. It then fetches nothing
	// more until it is read.
	var err error
	if in.cost, err = b.timedAppend(ctx, c.producer, records); err != nil {
		return nil, err
	}
	in.meanBatchBytes = float64(c.batchBytes.Load()) / float64(c.batches.Load())
	out.cost, err = costOf(ctx, t.node.pids(), func() error { return c.readDuring(ctx, t.records, nil, func() error { return nil }) })
	if len(c.consumers) > 1 {
		return []stretch{out}, err
	}
	return []stretch{in, out}, err
}

func (b *bench) writeAndRead(ctx context.Context, c *clients, records int64) ([]stretch, error) {
	t := c.topic
	both := stretch{verb: toDoBoth, bytes: 2 * records * t.recordBytes}
	if t.pattern == catchUp {
		if err := c.sendAll(ctx, records); err != nil {
			return nil, err
		}
		if err := t.node.evictSegments(); err != nil {
			return nil, err
		}
		both.bytes += records * t.recordBytes
	}
	var err error
	both.cost, err = b.timedWrite(ctx, t.node, both.bytes, func() error {
		return c.readDuring(ctx, t.records+records, nil, func() error { return c.sendAll(ctx, records) })
	})
	return []stretch{both}, err
}

// timedAppend adds records to the producer's topic as fast as they go.
func (b *bench) timedAppend(ctx context.Context, p *producer, records int64) (cost, error) {
	return b.timedWrite(ctx, p.topic.node, records*p.topic.recordBytes, func() error { return p.sendAll(ctx, records) })
}

// timedWrite is costOf for work that takes size bytes of page cache on each server.
func (b *bench) timedWrite(ctx context.Context, n *node, size int64, work func() error) (spent cost, err error) {
	err = b.supplied(ctx, n, size, func() (err error) {
		spent, err = costOf(ctx, n.pids(), work)
		return err
	})
	return spent, err
}

// supplied runs such work once the servers are quiet.
func (b *bench) supplied(ctx context.Context, n *node, size int64, work func() error) error {
	if _, err := quietCPU(ctx, n.pids()); err != nil {
		return err
	}
	return b.supply.during(b.workDir, size*int64(len(n.servers())), work)
}
