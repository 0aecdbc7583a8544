//go:build linux

package main

import (
	"context"
	"fmt"
	"time"
)

const (
	rowProduceCPU = "produce, server CPU-s/GB"
	rowConsumeCPU = "consume, server CPU-s/GB"

	// turnTimeout ends the run when a server stops answering or loses records.
	turnTimeout = 2 * time.Minute
)

// A transfer is the outcome of one turn: records in, and the same records out.
type transfer struct {
	records, bytes   int64
	produce, consume cost
	meanBatchBytes   float64
}

func (t transfer) cpuPerGB(c cost) float64 { return c.cpu.Seconds() / (float64(t.bytes) / 1e9) }

func (b *bench) newTransfer(w workload) transfer {
	records := b.scaled(w.turnBytes) / w.recordBytes
	return transfer{records: records, bytes: records * w.recordBytes}
}

func (b *bench) measureThroughput(ctx context.Context, nodes []*node, s series) error {
	for _, w := range s.workloads {
		table := b.comparison(w.title)
		if !w.lz4 && nodes[0].cluster == nil {
			table.columns = append(table.columns[:len(nodes)], "floor")
		}
		for round, column := range turns(s.rounds, len(table.columns)) {
			var t transfer
			var err error
			if column < len(nodes) {
				t, err = b.transferThrough(ctx, nodes[column], w)
			} else {
				t, err = b.transferThroughFloor(ctx, w)
			}
			if err != nil {
				return fmt.Errorf("%s, workload %s: %w", table.columns[column], w, err)
			}
			b.progress.Printf("%s, round %d, %s: %.3f CPU-s/GB in, %.3f out", w, round+1, table.columns[column], t.cpuPerGB(t.produce), t.cpuPerGB(t.consume))

			table.add(rowProduceCPU, column, t.cpuPerGB(t.produce))
			table.add("produce, MB/s", column, float64(t.bytes)/1e6/t.produce.elapsed.Seconds())
			table.add("produce, 1,000 records/s", column, float64(t.records)/1e3/t.produce.elapsed.Seconds())
			table.add(rowConsumeCPU, column, t.cpuPerGB(t.consume))
			table.add("consume, MB/s", column, float64(t.bytes)/1e6/t.consume.elapsed.Seconds())
			table.add("consume, 1,000 records/s", column, float64(t.records)/1e3/t.consume.elapsed.Seconds())
			table.add("mean batch as sent, kB", column, t.meanBatchBytes/1e3)
		}
	}
	return nil
}

func (b *bench) transferThrough(ctx context.Context, n *node, w workload) (transfer, error) {
	ctx, cancel := context.WithTimeout(ctx, turnTimeout)
	defer cancel()
	t := b.newTransfer(w)
	topic, err := b.newTopic(ctx, n, w)
	if err != nil {
		return t, err
	}
	err = topic.withClients(ctx, fullBatches, func(p *producer, c *consumer) error {
		// The consumer's waiting fetch takes the first batch. It then fetches
		// nothing more until it is read.
		if t.produce, err = b.timedAppend(ctx, p, t.records); err != nil {
			return err
		}
		t.meanBatchBytes = float64(p.batchBytes.Load()) / float64(p.batches.Load())
		t.consume, err = costOf(ctx, n.pids(), func() error { return c.readUpTo(ctx, topic.records, nil) })
		return err
	})
	if err != nil {
		return t, err
	}
	return t, topic.remove(ctx)
}

// timedAppend adds records to the producer's topic as fast as they go.
func (b *bench) timedAppend(ctx context.Context, p *producer, records int64) (cost, error) {
	pids := p.topic.node.pids()
	if _, err := quietCPU(ctx, pids); err != nil {
		return cost{}, err
	}
	if err := levelPageCache(b.workDir, records*p.topic.recordBytes*int64(len(pids))); err != nil {
		return cost{}, err
	}
	return costOf(ctx, pids, func() error { return p.sendAll(ctx, records) })
}
