package replica

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Topic is a topic as the broker knows it. It never changes: a new one takes its
// place, with the same partitions.
type Topic struct {
	*metadata.Topic
	Config     *config.Topic
	self       kafka.NodeID
	partitions []*Partition // nil where this broker has no log
}

// Partition returns this broker's replica of one of the topic's partitions.
func (t *Topic) Partition(index int32) (*Partition, error) {
	switch {
	case index < 0 || int(index) >= len(t.partitions):
		return nil, kerr.UnknownTopicOrPartition
	case t.partitions[index] != nil:
		return t.partitions[index], nil
	case !t.assigned(int(index)):
		return nil, kerr.NotLeaderForPartition
	}
	return nil, kafka.Errorf(kerr.KafkaStorageError, "%s-%d is offline: the broker's log says why", t.Name, index)
}

func (t *Topic) assigned(index int) bool {
	return slices.Contains(t.Partitions[index].Replicas, t.self)
}

func (t *Topic) spec(index int) log.Spec {
	return log.Spec{
		ID:   kafka.PartitionID{Topic: t.ID, Index: int32(index)},
		Name: kafka.TopicPartition{Topic: t.Name, Index: int32(index)},
	}
}
