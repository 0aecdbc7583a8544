package broker

import (
	"context"
	"strconv"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

// ensureOffsetsTopic returns the topic that holds the groups, and creates it on
// first use.
func (b *Broker) ensureOffsetsTopic(ctx context.Context) (*metadata.Topic, error) {
	if t := b.controller.Image().Topic(kafka.OffsetsTopic); t != nil {
		return t, nil
	}
	ctx, cancel := context.WithTimeout(ctx, firstUseWait)
	defer cancel()
	results, err := b.controller.CreateTopics(ctx, []controller.NewTopic{b.offsetsTopic()}, false)
	if err != nil {
		return nil, err
	}
	// Another request may have been quicker, which does as well.
	if t := b.controller.Image().Topic(kafka.OffsetsTopic); t != nil {
		return t, nil
	}
	return nil, results[0].Err
}

func (b *Broker) offsetsTopic() controller.NewTopic {
	groups := b.cfg.Groups
	return controller.NewTopic{
		Name:              kafka.OffsetsTopic,
		Partitions:        groups.OffsetsTopicPartitions,
		ReplicationFactor: groups.OffsetsTopicReplicationFactor,
		FewerWillDo:       true,
		Configs: []controller.Setting{
			{Key: "cleanup.policy", Value: new("compact")},
			{Key: "compression.type", Value: new("producer")},
			{Key: "segment.bytes", Value: new(strconv.Itoa(groups.OffsetsTopicSegmentBytes))},
		},
	}
}
