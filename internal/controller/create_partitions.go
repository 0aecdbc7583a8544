package controller

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Growth asks for a topic to have Count partitions.
type Growth struct {
	Name  string
	Count int32
	// Assignment has the replicas of each new partition. Nil, unlike an empty
	// list, leaves the choice to the controller.
	Assignment [][]kafka.NodeID
}

// CreatePartitions adds partitions to topics, and returns a result for each name.
func (c *Controller) CreatePartitions(ctx context.Context, topics []Growth, validateOnly bool) ([]TopicResult, error) {
	return administer(ctx, c, validateOnly, func(d *draft) []TopicResult { return d.createPartitions(topics) })
}

func (d *draft) createPartitions(topics []Growth) []TopicResult {
	var added int64
	for _, g := range topics {
		if t := d.image.Topic(g.Name); t != nil {
			added += max(0, int64(g.Count)-int64(len(t.Partitions)))
		}
	}
	tooLarge := checkRequestSize(added)
	return eachTopicOnce(topics, func(g Growth) string { return g.Name }, func(g Growth) (*metadata.Topic, error) {
		if tooLarge != nil {
			return nil, tooLarge
		}
		return d.grow(g)
	})
}

func (d *draft) grow(g Growth) (*metadata.Topic, error) {
	t := d.image.Topic(g.Name)
	if t == nil {
		return nil, UnknownTopic(g.Name)
	}
	have := len(t.Partitions)
	if int(g.Count) <= have {
		return nil, kafka.Errorf(kerr.InvalidPartitions, "cannot grow %q to %d partitions: it has %d, and the count can only rise", g.Name, g.Count, have)
	}
	if kafka.IsInternalTopic(g.Name) {
		return nil, refuseGrowth(g.Name)
	}
	added := int(g.Count) - have
	if err := d.checkRoom(g.Name, added); err != nil {
		return nil, err
	}
	var err error
	placed, factor := g.Assignment, len(t.Partitions[0].Target())
	switch {
	case placed == nil:
		placed, err = d.place(g.Name, added, factor)
	case len(placed) != added:
		err = kafka.Errorf(kerr.InvalidReplicaAssignment, "%q would get %d new partitions, but the assignment is for %d", g.Name, added, len(placed))
	default:
		err = d.checkPlacement(g.Name, have, placed, factor)
	}
	if err != nil {
		return nil, err
	}
	changes := make([]metadata.PartitionChange, added)
	for i, replicas := range placed {
		changes[i] = metadata.PartitionChange{Index: int32(have + i), Partition: d.newPartition(replicas)}
	}
	d.emit(metadata.PartitionsSet{Topic: t.ID, Changes: changes})
	return d.image.TopicByID(t.ID), nil
}
