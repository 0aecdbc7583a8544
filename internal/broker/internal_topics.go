package broker

import (
	"context"
	"strconv"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/replica"
)

// ensureInternalTopic returns a topic that holds a coordinator's state, and creates
// it on first use.
func (b *Broker) ensureInternalTopic(ctx context.Context, name string) (*metadata.Topic, error) {
	if t := b.controller.Image().Topic(name); t != nil {
		return t, nil
	}
	ctx, cancel := context.WithTimeout(ctx, firstUseWait)
	defer cancel()
	results, err := b.controller.CreateTopics(ctx, []controller.NewTopic{b.topicOnFirstUse(name)}, false)
	if err != nil {
		return nil, err
	}
	// Another request may have been quicker, which does as well.
	if t := b.controller.Image().Topic(name); t != nil {
		return t, nil
	}
	return nil, results[0].Err
}

// topicOnFirstUse describes a topic that is created because a client needs it.
func (b *Broker) topicOnFirstUse(name string) controller.NewTopic {
	switch name {
	case kafka.OffsetsTopic:
		cfg := b.cfg.Groups
		return controller.NewTopic{
			Name: name, Partitions: cfg.OffsetsTopicPartitions, ReplicationFactor: cfg.OffsetsTopicReplicationFactor, FewerWillDo: true,
			Configs: []controller.Setting{
				{Key: "cleanup.policy", Value: new("compact")},
				{Key: "compression.type", Value: new("producer")},
				{Key: "segment.bytes", Value: new(strconv.Itoa(cfg.OffsetsTopicSegmentBytes))},
			},
		}
	case kafka.TransactionsTopic:
		cfg := b.cfg.Transactions
		return controller.NewTopic{
			Name: name, Partitions: cfg.TopicPartitions, ReplicationFactor: cfg.TopicReplicationFactor, FewerWillDo: true,
			Configs: []controller.Setting{
				{Key: "cleanup.policy", Value: new("compact")},
				{Key: "compression.type", Value: new("uncompressed")},
				// A partition never needs more in-sync replicas than it has replicas.
				{Key: "min.insync.replicas", Value: new(strconv.Itoa(cfg.TopicMinISR))},
				{Key: "segment.bytes", Value: new(strconv.Itoa(cfg.TopicSegmentBytes))},
				{Key: "unclean.leader.election.enable", Value: new("false")},
			},
		}
	}
	return controller.NewTopic{Name: name, Partitions: b.cfg.NumPartitions, ReplicationFactor: b.cfg.DefaultReplicationFactor}
}

// leadCoordinators hands the coordinators each partition of their topics that this
// broker leads under a new epoch, and takes from them those that it no longer does.
func (b *Broker) leadCoordinators(t *replica.Topic) {
	count := int32(len(t.Partitions))
	switch t.Name {
	case kafka.OffsetsTopic:
		b.trackLeadership(t, b.groups.Resign, func(index int32, p *replica.Partition, epoch kafka.LeaderEpoch) {
			b.groups.Lead(index, count, p.Term(epoch))
		})
	case kafka.TransactionsTopic:
		b.trackLeadership(t, b.transactions.Resign, func(index int32, p *replica.Partition, epoch kafka.LeaderEpoch) {
			b.transactions.Lead(index, count, epoch, p.Term(epoch))
		})
	}
}

func (b *Broker) trackLeadership(t *replica.Topic, resign func(int32), lead func(int32, *replica.Partition, kafka.LeaderEpoch)) {
	for i, state := range t.Partitions {
		tp := kafka.TopicPartition{Topic: t.Name, Index: int32(i)}
		epoch, led := b.led[tp]
		switch p, err := t.Partition(tp.Index); {
		case err != nil || state.Leader != b.cfg.NodeID:
			if delete(b.led, tp); led {
				resign(tp.Index)
			}
		case !led || epoch != state.LeaderEpoch:
			b.led[tp] = state.LeaderEpoch
			lead(tp.Index, p, state.LeaderEpoch)
		}
	}
}
