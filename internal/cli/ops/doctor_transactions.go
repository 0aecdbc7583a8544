package ops

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/internal/kafka"
)

// blockingTransactions finds the transactions at which read_committed readers wait:
// those open for longer than patience, and those that no coordinator will end.
func (c *Cluster) blockingTransactions(ctx context.Context, s *Survey, patience time.Duration) (findings []Finding, _ error) {
	var led kadm.TopicsSet
	for _, p := range s.Partitions {
		if p.Leader != kafka.NoNode {
			led.Add(p.Name.Topic, p.Name.Index)
		}
	}
	open, err := c.oldestOpenTransactions(ctx, led)
	if len(open) == 0 {
		return nil, err
	}
	owners, err := c.transactionsOf(ctx, open)
	if err != nil {
		return nil, err
	}
	// One that has ended meanwhile would seem to have no coordinator.
	var again kadm.TopicsSet
	for _, p := range open {
		again.Add(p.Topic, p.Partition)
	}
	still, err := c.oldestOpenTransactions(ctx, again)
	if err != nil {
		return nil, err
	}
	blocked := map[int64][]kafka.TopicPartition{}
	for _, p := range open {
		if !slices.ContainsFunc(still, func(q kadm.DescribedProducer) bool {
			return q.Topic == p.Topic && q.Partition == p.Partition && q.CurrentTxnStartOffset == p.CurrentTxnStartOffset
		}) {
			continue
		}
		tp := kafka.TopicPartition{Topic: p.Topic, Index: p.Partition}
		if owners[p.ProducerID].Topics.Lookup(p.Topic, p.Partition) {
			blocked[p.ProducerID] = append(blocked[p.ProducerID], tp)
			continue
		}
		findings = append(findings, Finding{
			Problem: true,
			Cause:   fmt.Sprintf("a transaction of producer %d hangs in %s: no coordinator knows of it", p.ProducerID, tp),
			Effects: []string{fmt.Sprintf("read_committed readers wait at offset %d for good", p.CurrentTxnStartOffset)},
			Advice: fmt.Sprintf("run kafka-transactions --bootstrap-server %s abort --topic %s --partition %d --start-offset %d",
				c.seeds[0], p.Topic, p.Partition, p.CurrentTxnStartOffset),
		})
	}
	for _, p := range open {
		t, partitions := owners[p.ProducerID], blocked[p.ProducerID]
		age := time.Since(time.UnixMilli(t.StartTimestamp))
		if delete(blocked, p.ProducerID); len(partitions) == 0 || age < patience {
			continue
		}
		findings = append(findings, Finding{
			Problem: true,
			Cause:   fmt.Sprintf("the transaction of %q has been open for %v", t.TxnID, age.Round(time.Second)),
			Effects: []string{"read_committed readers wait for it in " + some(partitions)},
			Advice: fmt.Sprintf("see why its producer does not commit; it is aborted when it is %v old, or at once by kafka-transactions forceTerminateTransaction",
				time.Duration(t.TimeoutMillis)*time.Millisecond),
		})
	}
	return findings, nil
}

// oldestOpenTransactions returns, for each partition that has one, the producer
// whose open transaction starts first.
func (c *Cluster) oldestOpenTransactions(ctx context.Context, partitions kadm.TopicsSet) (open []kadm.DescribedProducer, _ error) {
	if len(partitions) == 0 {
		return nil, nil // which would ask for all
	}
	described, err := c.admin.DescribeProducers(ctx, partitions)
	for _, p := range described.SortedPartitions() {
		var oldest *kadm.DescribedProducer
		for _, producer := range p.ActiveProducers {
			if start := producer.CurrentTxnStartOffset; start >= 0 && (oldest == nil || start < oldest.CurrentTxnStartOffset) {
				oldest = &producer
			}
		}
		if oldest != nil {
			open = append(open, *oldest)
		}
	}
	return open, err
}

// transactionsOf returns what the coordinators know of the producers, by their ids.
func (c *Cluster) transactionsOf(ctx context.Context, producers []kadm.DescribedProducer) (map[int64]kadm.DescribedTransaction, error) {
	var ids []int64
	for _, p := range producers {
		ids = append(ids, p.ProducerID)
	}
	listed, err := c.admin.ListTransactions(ctx, ids, nil)
	if err != nil || len(listed) == 0 {
		return nil, err
	}
	described, err := c.admin.DescribeTransactions(ctx, listed.TransactionalIDs()...)
	known := map[int64]kadm.DescribedTransaction{}
	for _, t := range described {
		if t.Err != nil {
			return nil, fmt.Errorf("cannot describe the transaction of %q: %w", t.TxnID, t.Err)
		}
		known[t.ProducerID] = t
	}
	return known, err
}
