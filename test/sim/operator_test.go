package sim

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

func (c *client) createTopics() error {
	for _, name := range slices.Sorted(maps.Keys(c.topics())) {
		var err error
		switch name {
		case kafka.OffsetsTopic:
			_, err = c.findCoordinator(ofGroup, "first")
		case kafka.TransactionsTopic:
			_, err = c.findCoordinator(ofTransaction, "first")
		default:
			err = c.createTopic(name)
		}
		if err == nil && kafka.IsInternalTopic(name) && c.compactsInternalTopics() {
			err = errors.Join(c.configure(name, "internal.segment.bytes", "4096"), c.configure(name, "min.cleanable.dirty.ratio", "0.1"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *client) createTopic(name string) error {
	t := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: int32(c.topics()[name]), ReplicationFactor: int16(c.Replicas)}
	for name, value := range c.topicSettings() {
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	resp, err := ask[*kmsg.CreateTopicsResponse](c, c.anyBroker(), &kmsg.CreateTopicsRequest{
		Version: 7, TimeoutMillis: 1000, Topics: []kmsg.CreateTopicsRequestTopic{t},
	})
	if err == nil {
		err = kerr.ErrorForCode(resp.Topics[0].ErrorCode)
	}
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	}
	return err
}

// operate does what an administrator might, heedless of the faults. Any request
// may be refused, or take effect long after it timed out.
func (c *client) operate() {
	tasks := []func() (string, error){c.electPreferred, c.setMinISR}
	if !c.Compact && c.oneIn(2) {
		tasks = append(tasks, c.deleteRecords, c.deleteRecords)
	}
	if c.Reassign {
		tasks = append(tasks, c.move, c.move, c.move, c.move, c.cancelMoves)
	}
	for time.Sleep(c.millis(50, 600)); c.going() && !c.calm.Load(); time.Sleep(c.millis(50, 600)) {
		if what, err := pick(c.dice, tasks...)(); err == nil {
			c.count("operator: "+what, 1)
		} else {
			c.note(c.name, "%s: %v", what, err)
		}
	}
}

func (c *client) electPreferred() (what string, err error) {
	c.note(c.name, "asks for the preferred leaders")
	resp, err := ask[*kmsg.ElectLeadersResponse](c, c.anyBroker(), &kmsg.ElectLeadersRequest{Version: 2, TimeoutMillis: 200})
	if err == nil {
		err = refusal(resp.ErrorCode)
	}
	return "preferred election", err
}

// leastCopies is how few replicas, and how low a minimum ISR, the run's losses allow.
func (s shape) leastCopies() int {
	if s.LoseDisks || s.WriteCaching {
		return s.MinISR
	}
	return 1
}

func (c *client) setMinISR() (what string, err error) {
	value := strconv.Itoa(c.from(c.leastCopies(), max(c.MinISR, 2)))
	return "minimum ISR set", c.configure(pick(c.dice, c.ledgers...).Topic, "min.insync.replicas", value)
}

func (c *client) configure(topic, key, value string) error {
	c.note(c.name, "sets %s of %s to %s", key, topic, value)
	resp, err := ask[*kmsg.IncrementalAlterConfigsResponse](c, c.anyBroker(), &kmsg.IncrementalAlterConfigsRequest{
		Version: 1,
		Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic,
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Value: &value}},
		}},
	})
	if err == nil {
		err = refusal(resp.Resources[0].ErrorCode)
	}
	return err
}

func (c *client) deleteRecords() (what string, err error) {
	l := pick(c.dice, c.ledgers...)
	before := l.release(c.dice)
	c.note(c.name, "deletes %v below offset %d", l.TopicPartition, before)
	resp, err := ask[*kmsg.DeleteRecordsResponse](c, l.lastLeader(), &kmsg.DeleteRecordsRequest{
		Version: 2, TimeoutMillis: 200,
		Topics: []kmsg.DeleteRecordsRequestTopic{{
			Topic: l.Topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: l.Index, Offset: int64(before)}},
		}},
	})
	if err == nil {
		err = refusal(resp.Topics[0].Partitions[0].ErrorCode)
	}
	return "records deleted", err
}

func (c *client) move() (what string, err error) {
	name, count := pick(c.dice, c.ledgers...).TopicPartition, c.from(c.leastCopies(), c.Brokers)
	if c.oneIn(4) {
		name, count = pick(c.dice, c.partitions(kafka.OffsetsTopic, kafka.TransactionsTopic)...), c.Replicas
	}
	var replicas []int32
	for _, i := range c.Perm(c.Brokers)[:count] {
		replicas = append(replicas, int32(i+1))
	}
	return "reassignment", c.reassign(name, replicas)
}

// cancelMoves starts a move and calls it off, as few would be under way otherwise.
func (c *client) cancelMoves() (what string, err error) {
	_, _ = c.move()
	time.Sleep(c.millis(0.1, 30))
	for _, l := range c.ledgers {
		if err = c.reassign(l.TopicPartition, nil); err == nil {
			break
		}
	}
	return "reassignment cancelled", err
}

func (c *client) reassign(name kafka.TopicPartition, replicas []int32) error {
	c.note(c.name, "reassigns %v to %v", name, replicas)
	req := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	req.TimeoutMillis, req.Topics = 200, []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic: name.Topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: name.Index, Replicas: replicas}},
	}}
	resp, err := ask[*kmsg.AlterPartitionAssignmentsResponse](c, c.anyBroker(), req)
	if err == nil {
		err = refusal(resp.ErrorCode)
	}
	if err != nil {
		return err
	}
	return refusal(resp.Topics[0].Partitions[0].ErrorCode)
}
