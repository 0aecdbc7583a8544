package sim

import (
	"errors"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

func (c *client) createTopics() error {
	t := kmsg.CreateTopicsRequestTopic{Topic: topic, NumPartitions: int32(c.Partitions), ReplicationFactor: int16(c.Replicas)}
	for name, value := range c.topicSettings() {
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	resp, err := ask[*kmsg.CreateTopicsResponse](c, c.anyBroker(), &kmsg.CreateTopicsRequest{
		Version: 7, TimeoutMillis: 1000, Topics: []kmsg.CreateTopicsRequestTopic{t},
	})
	if err == nil {
		err = kerr.ErrorForCode(resp.Topics[0].ErrorCode)
	}
	if err == nil || errors.Is(err, kerr.TopicAlreadyExists) {
		_, err = c.findCoordinator("first") // makes the offsets topic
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
	c.note(c.name, "sets min.insync.replicas to %s", value)
	resp, err := ask[*kmsg.IncrementalAlterConfigsResponse](c, c.anyBroker(), &kmsg.IncrementalAlterConfigsRequest{
		Version: 1,
		Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic,
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "min.insync.replicas", Value: &value}},
		}},
	})
	if err == nil {
		err = refusal(resp.Resources[0].ErrorCode)
	}
	return "minimum ISR set", err
}

func (c *client) deleteRecords() (what string, err error) {
	l := pick(c.dice, c.ledgers...)
	before := l.release(c.dice)
	c.note(c.name, "deletes partition %d below offset %d", l.index, before)
	resp, err := ask[*kmsg.DeleteRecordsResponse](c, l.lastLeader(), &kmsg.DeleteRecordsRequest{
		Version: 2, TimeoutMillis: 200,
		Topics: []kmsg.DeleteRecordsRequestTopic{{
			Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: l.index, Offset: int64(before)}},
		}},
	})
	if err == nil {
		err = refusal(resp.Topics[0].Partitions[0].ErrorCode)
	}
	return "records deleted", err
}

func (c *client) move() (what string, err error) {
	name, count := kafka.TopicPartition{Topic: topic, Index: pick(c.dice, c.ledgers...).index}, c.from(c.leastCopies(), c.Brokers)
	if c.oneIn(4) {
		name, count = kafka.TopicPartition{Topic: kafka.OffsetsTopic, Index: c.Int32N(offsetsPartitions)}, c.Replicas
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
		if err = c.reassign(kafka.TopicPartition{Topic: topic, Index: l.index}, nil); err == nil {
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
