package controller

import (
	"context"
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Unset stands for a count of partitions or replicas that a client left out.
const Unset = -1

// NewTopic asks for a topic: by counts, or by an assignment with both counts
// Unset. Defaults are the caller's to fill in, since they are a broker's settings.
type NewTopic struct {
	Name string
	// ID, unless zero, is the id to give the topic. A request that is sent again
	// then finds its own topic, and succeeds.
	ID                kafka.TopicID
	Partitions        int32
	ReplicationFactor int16
	// FewerWillDo lowers ReplicationFactor to the number of brokers not cordoned.
	FewerWillDo bool
	Assignment  []Assignment
	Configs     []Setting // of two for one key, the later counts
}

// Assignment names the brokers of a partition, its leader first.
type Assignment struct {
	Partition int32
	Replicas  []kafka.NodeID
}

// Setting is a key and its value as a client sent them.
type Setting struct {
	Key   string
	Value *string
}

// CreateTopics creates those of the topics that are valid, and returns a result
// for each name.
func (c *Controller) CreateTopics(ctx context.Context, topics []NewTopic, validateOnly bool) ([]TopicResult, error) {
	return administer(ctx, c, validateOnly, func(d *draft) []TopicResult { return d.createTopics(topics) })
}

func (d *draft) createTopics(topics []NewTopic) []TopicResult {
	var partitions int64
	for _, t := range topics {
		partitions += int64(max(len(t.Assignment), int(t.Partitions)))
	}
	tooLarge := checkRequestSize(partitions)
	return eachTopicOnce(topics, func(t NewTopic) string { return t.Name }, func(t NewTopic) (*metadata.Topic, error) {
		if tooLarge != nil {
			return nil, tooLarge
		}
		return d.createTopic(t)
	})
}

func (d *draft) createTopic(t NewTopic) (*metadata.Topic, error) {
	if made := d.image.TopicByID(t.ID); made != nil && made.Name == t.Name {
		return made, nil
	}
	if err := d.checkNewName(t.Name); err != nil {
		return nil, err
	}
	configs := make(map[string]string, len(t.Configs))
	for _, s := range t.Configs {
		if s.Value == nil {
			return nil, kafka.Errorf(kerr.InvalidConfig, "%s has a null value: leave the key out to get its default", s.Key)
		}
		configs[s.Key] = *s.Value
	}
	if err := d.checkTopicConfigs(t.Name, nil, configs); err != nil {
		return nil, err
	}
	place := d.placeByCounts
	if len(t.Assignment) > 0 {
		place = d.placeAsAssigned
	}
	placed, err := place(t)
	if err != nil {
		return nil, err
	}
	if err := d.checkRoom(t.Name, len(placed)); err != nil {
		return nil, err
	}
	topic := metadata.Topic{Name: t.Name, ID: d.newTopicID(t.ID), Configs: configs, Partitions: make([]metadata.Partition, len(placed))}
	for i, replicas := range placed {
		topic.Partitions[i] = d.newPartition(replicas)
	}
	d.emit(metadata.TopicCreated{Topic: topic})
	return &topic, nil
}

func (d *draft) placeByCounts(t NewTopic) ([][]kafka.NodeID, error) {
	partitions, factor := int(t.Partitions), int(t.ReplicationFactor)
	if t.FewerWillDo {
		up, down, _ := d.candidates()
		factor = min(factor, max(1, len(up)+len(down)))
	}
	if factor < 1 {
		return nil, kafka.Errorf(kerr.InvalidReplicationFactor, "cannot create %q with %d replicas: give 1 or more, or -1 for the default", t.Name, factor)
	}
	if partitions < 1 {
		return nil, kafka.Errorf(kerr.InvalidPartitions, "cannot create %q with %d partitions: give 1 or more, or -1 for the default", t.Name, partitions)
	}
	return d.place(t.Name, partitions, factor)
}

func (d *draft) placeAsAssigned(t NewTopic) ([][]kafka.NodeID, error) {
	if t.Partitions != Unset || t.ReplicationFactor != Unset {
		return nil, kafka.Errorf(kerr.InvalidRequest, "%q has a replica assignment, so its partition count and replication factor must be -1", t.Name)
	}
	placed := make([][]kafka.NodeID, len(t.Assignment))
	seen := make([]bool, len(placed))
	for _, a := range t.Assignment {
		if a.Partition < 0 || int(a.Partition) >= len(placed) || seen[a.Partition] {
			return nil, kafka.Errorf(kerr.InvalidReplicaAssignment, "the assignment for %q must name each partition from 0 to %d once, and %d does not fit", t.Name, len(placed)-1, a.Partition)
		}
		placed[a.Partition], seen[a.Partition] = a.Replicas, true
	}
	return placed, d.checkPlacement(t.Name, 0, placed, len(placed[0]))
}

// newTopicID returns id if that is fit for a new topic, and else a random one.
func (d *draft) newTopicID(id kafka.TopicID) kafka.TopicID {
	// Kafka reserves the lowest ids, and a leading dash reads as a flag.
	for binary.BigEndian.Uint64(id[:]) == 0 || id.String()[0] == '-' || d.image.StoredTopic(id) != nil || d.image.WasDeleted(id) {
		binary.BigEndian.PutUint64(id[:], d.rng.Uint64())
		binary.BigEndian.PutUint64(id[8:], d.rng.Uint64())
	}
	return id
}
