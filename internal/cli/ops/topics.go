package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
)

// changeTimeoutMillis is how long the controller has for a change to a topic.
const changeTimeoutMillis = 15_000

// MissingError says that a topic or a group does not exist.
type MissingError struct {
	Kind, Name string
	// Nearest is the existing name that was most likely meant, if any.
	Nearest string
}

func (e *MissingError) Error() string {
	message := fmt.Sprintf("%s %q does not exist", e.Kind, e.Name)
	if e.Nearest != "" {
		message += fmt.Sprintf(" (the nearest is %q)", e.Nearest)
	}
	return message
}

// IsMissing reports whether err is a [MissingError].
func IsMissing(err error) bool {
	var missing *MissingError
	return errors.As(err, &missing)
}

func (c *Cluster) missingTopic(ctx context.Context, name string) error {
	names, _ := c.ListTopics(ctx) // without them there is only no suggestion
	return &MissingError{"topic", name, config.Nearest(name, names)}
}

// ListTopics returns the names of all topics, sorted.
func (c *Cluster) ListTopics(ctx context.Context) ([]string, error) {
	topics, err := c.admin.ListTopicsWithInternal(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list the topics: %w", err)
	}
	return topics.Names(), nil
}

// lookUp returns a topic's metadata, with its partitions in order. With create,
// it asks the broker to create the topic if need be.
func (c *Cluster) lookUp(ctx context.Context, name string, create bool) (kmsg.MetadataResponseTopic, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	req.AllowAutoTopicCreation = create
	resp, err := req.RequestWith(ctx, c.client)
	if err == nil && len(resp.Topics) != 1 {
		err = fmt.Errorf("the broker answered with %d topics", len(resp.Topics))
	}
	if err == nil {
		err = kerr.ErrorForCode(resp.Topics[0].ErrorCode)
	}
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return kmsg.MetadataResponseTopic{}, c.missingTopic(ctx, name)
	case errors.Is(err, kerr.InvalidTopicException):
		return kmsg.MetadataResponseTopic{}, fmt.Errorf("%q cannot be a topic's name (use up to 249 letters, digits, dots, dashes and underscores, and differ from other topics in more than . and _)", name)
	case err != nil:
		return kmsg.MetadataResponseTopic{}, fmt.Errorf("cannot look up topic %q: %w", name, err)
	}
	topic := resp.Topics[0]
	slices.SortFunc(topic.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return cmp.Compare(a.Partition, b.Partition) })
	return topic, nil
}

// awaitTopic looks for a topic until it is there or patience runs out.
func (c *Cluster) awaitTopic(ctx context.Context, name string, create bool, patience time.Duration) (kmsg.MetadataResponseTopic, error) {
	for deadline := time.Now().Add(patience); ; {
		topic, err := c.lookUp(ctx, name, create)
		if pending := IsMissing(err) || errors.Is(err, kerr.LeaderNotAvailable); !pending || time.Now().After(deadline) {
			return topic, err
		}
		if err := sleep(ctx, topicPollInterval); err != nil {
			return topic, err
		}
	}
}

func checkPartition(topic string, partition int32, count int) error {
	if partition < 0 || int(partition) >= count {
		return fmt.Errorf("topic %q has no partition %d (it has 0 to %d)", topic, partition, count-1)
	}
	return nil
}

// NewTopic says what to create. A count of -1 leaves it to the broker.
type NewTopic struct {
	Name              string
	Partitions        int32
	ReplicationFactor int16
	// Assignment lists each partition's brokers, in place of the two counts.
	Assignment [][]int32
	Configs    map[string]string
}

// CreateTopic creates a topic. The error matches kerr.TopicAlreadyExists if it does.
func (c *Cluster) CreateTopic(ctx context.Context, t NewTopic) error {
	topic := kmsg.CreateTopicsRequestTopic{Topic: t.Name, NumPartitions: t.Partitions, ReplicationFactor: t.ReplicationFactor}
	for _, key := range slices.Sorted(maps.Keys(t.Configs)) {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: new(t.Configs[key])})
	}
	for i, replicas := range t.Assignment {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: replicas})
	}
	req := kmsg.NewPtrCreateTopicsRequest()
	req.TimeoutMillis, req.Topics = changeTimeoutMillis, []kmsg.CreateTopicsRequestTopic{topic}
	resp, err := req.RequestWith(ctx, c.client)
	if err == nil && len(resp.Topics) != 1 {
		err = fmt.Errorf("the broker answered with %d topics", len(resp.Topics))
	}
	if err == nil {
		err = answer(resp.Topics[0].ErrorCode, resp.Topics[0].ErrorMessage)
	}
	if err != nil {
		return cannot("create "+strconv.Quote(t.Name), err)
	}
	return nil
}

// DeleteTopic deletes a topic with all its records.
func (c *Cluster) DeleteTopic(ctx context.Context, name string) error {
	_, err := c.deleteTopic(ctx, name)
	return err
}

func (c *Cluster) deleteTopic(ctx context.Context, name string) (id kafka.TopicID, err error) {
	resp, err := c.admin.DeleteTopic(ctx, name)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return id, c.missingTopic(ctx, name)
	}
	if err != nil {
		return id, cannot("delete "+strconv.Quote(name), explained(err, resp.ErrMessage))
	}
	return kafka.TopicID(resp.ID), nil
}

// TopicChange says what to alter.
type TopicChange struct {
	// Partitions is the new total, or 0 to leave it.
	Partitions int32
	// Assignment, if any, lists the brokers of all partitions. Only those of the new ones count.
	Assignment [][]int32
	Set        map[string]string
	Delete     []string
}

// AlterTopic has the broker check the whole change before it makes any of it.
func (c *Cluster) AlterTopic(ctx context.Context, name string, change TopicChange) error {
	topic, err := c.lookUp(ctx, name, false)
	if err != nil {
		return err
	}
	if n := len(change.Assignment); n > 0 && n != int(change.Partitions) {
		return fmt.Errorf("cannot add partitions to %q: brokers are given for %s, and not for all %d", name, Count(n, "partition"), change.Partitions)
	}
	var configs []kadm.AlterConfig
	for _, key := range slices.Sorted(maps.Keys(change.Set)) {
		configs = append(configs, kadm.AlterConfig{Op: kadm.SetConfig, Name: key, Value: new(change.Set[key])})
	}
	if len(change.Delete) > 0 {
		// A broker deletes a misspelt key without complaint.
		if err := c.checkConfigKeys(ctx, name, change.Delete); err != nil {
			return err
		}
	}
	for _, key := range change.Delete {
		configs = append(configs, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: key})
	}

	for _, onlyCheck := range []bool{true, false} {
		if len(configs) > 0 {
			alter := c.admin.AlterTopicConfigs
			if onlyCheck {
				alter = c.admin.ValidateAlterTopicConfigs
			}
			all, err := alter(ctx, configs, name)
			resp, absent := all.On(name, nil)
			if err := cmp.Or(err, absent, explained(resp.Err, resp.ErrMessage)); err != nil {
				return cannot("alter "+strconv.Quote(name), err)
			}
		}
		if change.Partitions != 0 {
			added := change.Assignment[min(len(topic.Partitions), len(change.Assignment)):]
			if err := c.grow(ctx, name, change.Partitions, added, onlyCheck); err != nil {
				return cannot("add partitions to "+strconv.Quote(name), err)
			}
		}
	}
	return nil
}

func (c *Cluster) grow(ctx context.Context, name string, total int32, added [][]int32, onlyCheck bool) error {
	topic := kmsg.CreatePartitionsRequestTopic{Topic: name, Count: total}
	for _, replicas := range added {
		topic.Assignment = append(topic.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: replicas})
	}
	req := kmsg.NewPtrCreatePartitionsRequest()
	req.TimeoutMillis, req.ValidateOnly, req.Topics = changeTimeoutMillis, onlyCheck, []kmsg.CreatePartitionsRequestTopic{topic}
	resp, err := req.RequestWith(ctx, c.client)
	if err != nil {
		return err
	}
	if len(resp.Topics) != 1 {
		return fmt.Errorf("the broker answered with %d topics", len(resp.Topics))
	}
	return answer(resp.Topics[0].ErrorCode, resp.Topics[0].ErrorMessage)
}

func (c *Cluster) checkConfigKeys(ctx context.Context, topic string, keys []string) error {
	configs, err := c.topicConfigs(ctx, topic)
	if err != nil {
		return err
	}
	known := make([]string, len(configs))
	for i, entry := range configs {
		known[i] = entry.Key
	}
	for _, key := range keys {
		if !slices.Contains(known, key) {
			return &MissingError{"topic config", key, config.Nearest(key, known)}
		}
	}
	return nil
}

// topicConfigs returns all of a topic's settings, sorted.
func (c *Cluster) topicConfigs(ctx context.Context, topic string) ([]kadm.Config, error) {
	all, err := c.admin.DescribeTopicConfigs(ctx, topic)
	resp, absent := all.On(topic, nil)
	if err := cmp.Or(err, absent, explained(resp.Err, resp.ErrMessage)); err != nil {
		return nil, fmt.Errorf("cannot read the configs of %q: %w", topic, err)
	}
	slices.SortFunc(resp.Configs, func(a, b kadm.Config) int { return cmp.Compare(a.Key, b.Key) })
	return resp.Configs, nil
}

// Topic describes a topic.
type Topic struct {
	ID         [16]byte
	Partitions []kmsg.MetadataResponseTopicPartition
	// Spans lacks the partitions whose leader gave no offsets.
	Spans   map[int32]Span
	Configs []kadm.Config
}

// DescribeTopic returns a topic's partitions, offsets and settings.
func (c *Cluster) DescribeTopic(ctx context.Context, name string) (Topic, error) {
	meta, err := c.lookUp(ctx, name, false)
	if err != nil {
		return Topic{}, err
	}
	configs, err := c.topicConfigs(ctx, name)
	if err != nil {
		return Topic{}, err
	}
	// A topic is most worth describing when some of it is offline.
	spans, _ := c.spans(ctx, name)
	return Topic{meta.TopicID, meta.Partitions, spans, configs}, nil
}
