//go:build linux

package main

import (
	"context"
	"fmt"
)

// clusterWarmUpRequests is lower than a lone Kafka's: each of them also brings
// four fetches of the followers.
const clusterWarmUpRequests = 6_000

// replicatedWorkloads give each of three nodes the same share to lead.
func replicatedWorkloads() []workload {
	return []workload{
		{id: "large", title: "3 replicas: 1 KiB records, 1 MB batches, 3 partitions", recordBytes: 1024, batchBytes: largeBatchBytes, partitions: 3, turnBytes: 200e6},
		{id: "small", title: "3 replicas: 100-byte records, 16 KiB batches, 9 partitions", recordBytes: 100, batchBytes: smallBatchBytes, partitions: 9, turnBytes: 60e6},
	}
}

func (b *bench) measureReplicated(ctx context.Context) (err error) {
	s := series{
		name: "three nodes", workloads: replicatedWorkloads(), latencyTitle: "3 replicas: latency",
		rounds: b.clusterRounds, kafkaWarmUpRequests: clusterWarmUpRequests, maxWarmUp: b.maxClusterWarmUp,
	}
	var nodes []*node
	for _, c := range b.contestants {
		n, startErr := b.startCluster(ctx, c)
		if startErr != nil {
			return startErr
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
	return b.measureLatency(ctx, nodes, s)
}
