//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/harness"
)

const (
	titlePartitions = "Partitions on one node, within 4,096 open files"
	scalePartitions = 100_000
	openFileLimit   = 4096

	rowCreate         = "create, s"
	rowCreateCPU      = "create, CPU-s"
	rowEmptyMemory    = "empty: resident when idle, MB"
	rowEmptyIdle      = "empty: idle, % of a core"
	rowEmptyRestart   = "empty: start after a clean stop, s"
	rowEmptyCrash     = "empty: start after kill -9, s"
	rowWriteCPU       = "write a record to each, CPU-s"
	rowWriteMemory    = "resident straight after that, MB"
	rowWrittenCrash   = "written: start after kill -9, s"
	rowWrittenRestart = "written: start after a clean stop, s"
	rowWrittenMemory  = "written: resident when idle, MB"
	rowWrittenIdle    = "written: idle, % of a core"

	// Within this time a node gives back the memory that its work left over.
	comingToRest = 11 * time.Second
	// The largest node is watched for a period of its most frequent chore, and a smaller one for its share of that.
	cleanerPeriod = 15 * time.Second

	partitionsPerTopic = 1000
	topicsPerRequest   = 10
)

// A crowd is a node with many partitions.
type crowd struct {
	*node
	topics  []*topic
	written int64 // records in each partition
}

func (b *bench) partitionsTurn(ctx context.Context, count int64, add func(row string, value float64)) (err error) {
	// Go raises its soft limit to the hard one, so the shell lowers both.
	limited := filepath.Join(b.workDir, "limited")
	script := fmt.Appendf(nil, "#!/bin/sh\nulimit -n %d && exec \"$KLAMM\" \"$@\"\n", openFileLimit)
	if err := os.WriteFile(limited, script, 0o700); err != nil { //nolint:gosec // it is a program
		return err
	}
	n, err := b.newNodeOf(ctx, limited, klammDefault)
	if err != nil {
		return err
	}
	n.Env = []string{"KLAMM=" + b.klamm}
	if err := n.Start(ctx); err != nil {
		return err
	}
	defer func() { err = n.finish(err) }()
	c := &crowd{node: n}
	for left := count; left > 0; left -= partitionsPerTopic {
		w := workload{recordBytes: 100, partitions: min(left, partitionsPerTopic)}
		c.topics = append(c.topics, &topic{workload: w, node: n, name: fmt.Sprint("crowd-", len(c.topics)), corpus: b.corpus})
	}

	work := func(row, cpuRow string, do func(context.Context) error) func() error {
		return func() error {
			took, err := costOf(ctx, n.pids(), func() error { return do(ctx) })
			if err == nil {
				add(row, took.elapsed.Seconds())
				add(cpuRow, took.cpu.Seconds())
			}
			return err
		}
	}
	idle := func(memoryRow, cpuRow string) func() error {
		return func() error {
			if err := pause(ctx, b.scaledTime(comingToRest)); err != nil {
				return err
			}
			return b.addIdle(ctx, n, cleanerPeriod*time.Duration(count)/scalePartitions, memoryRow, cpuRow, add)
		}
	}
	restart := func(row string, stop func() error) func() error {
		return func() error {
			if err := stop(); err != nil {
				return err
			}
			launched := time.Now()
			if err := n.Start(ctx); err != nil {
				return err
			}
			if err := c.checkEnds(ctx); err != nil {
				return err
			}
			add(row, time.Since(launched).Seconds())
			used, err := processCPU(n.PID())
			b.progress.Printf("that start took %.2f CPU-s", used.Seconds())
			return err
		}
	}
	kill := func() error { n.Kill(); return nil }
	for _, step := range []func() error{
		work(rowCreate, rowCreateCPU, c.create),
		idle(rowEmptyMemory, rowEmptyIdle),
		restart(rowEmptyRestart, n.Stop),
		restart(rowEmptyCrash, kill),
		// Each record takes a page of the cache.
		func() error {
			return b.supplied(ctx, n, count*int64(os.Getpagesize()), work("write a record to each, s", rowWriteCPU, c.writeToEach))
		},
		func() error {
			now, err := memoryMB(n.PID(), resident)
			add(rowWriteMemory, now)
			return err
		},
		restart(rowWrittenCrash, kill),
		restart(rowWrittenRestart, n.Stop),
		func() error { return c.readEach(ctx) },
		idle(rowWrittenMemory, rowWrittenIdle),
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// create returns once every partition answers.
func (c *crowd) create(ctx context.Context) error {
	conn, err := harness.Dial(ctx, c.Addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	for topics := range slices.Chunk(c.topics, topicsPerRequest) {
		req := kmsg.NewPtrCreateTopicsRequest()
		req.Version, req.TimeoutMillis = 7, 60_000
		for _, t := range topics {
			req.Topics = append(req.Topics, kmsg.CreateTopicsRequestTopic{Topic: t.name, NumPartitions: int32(t.partitions), ReplicationFactor: 1})
		}
		resp, err := req.RequestWith(ctx, conn)
		if err != nil {
			return err
		}
		for _, t := range resp.Topics {
			if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
				return fmt.Errorf("creating %s: %w", t.Topic, err)
			}
		}
	}
	return c.checkEnds(ctx)
}

// checkEnds waits until every partition answers, with the end that it should have.
func (c *crowd) checkEnds(ctx context.Context) error {
	return c.eachTopic(ctx, func(t *topic, l *line) error {
		req := kmsg.NewPtrListOffsetsRequest()
		req.Version, req.Topics = 7, []kmsg.ListOffsetsRequestTopic{{Topic: t.name}}
		for partition := range int32(t.partitions) {
			req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: -1})
		}
		return retried(ctx, func() error {
			resp, err := req.RequestWith(ctx, l)
			if err != nil {
				return err
			}
			if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != int(t.partitions) {
				return errors.New("the list of offsets lacks a partition")
			}
			for _, p := range resp.Topics[0].Partitions {
				if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
					return err
				}
				if p.Offset != c.written {
					return fmt.Errorf("partition %d ends at %d, not at %d", p.Partition, p.Offset, c.written)
				}
			}
			return nil
		})
	})
}

func (c *crowd) writeToEach(ctx context.Context) error {
	c.written = 1
	return c.eachTopic(ctx, func(t *topic, l *line) error { return t.produceEach(ctx, l, 0, int32(t.partitions), 0) })
}

func (c *crowd) readEach(ctx context.Context) error {
	return c.eachTopic(ctx, func(t *topic, l *line) error { return t.fetchEach(ctx, l.Conn, 0, int32(t.partitions), 0) })
}

func (c *crowd) eachTopic(ctx context.Context, do func(*topic, *line) error) error {
	l, err := dialLine(ctx, c.Addr)
	if err != nil {
		return err
	}
	defer l.Close()
	for _, t := range c.topics {
		if err := do(t, l); err != nil {
			return fmt.Errorf("topic %s: %w", t.name, err)
		}
	}
	return nil
}
