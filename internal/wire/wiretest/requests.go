package wiretest

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ProduceRequest writes the first batch to partition 0, the next to 1, and so on.
func ProduceRequest(topic string, acks int16, batches ...[]byte) *kmsg.ProduceRequest {
	t := kmsg.ProduceRequestTopic{Topic: topic}
	for i, b := range batches {
		t.Partitions = append(t.Partitions, kmsg.ProduceRequestTopicPartition{Partition: int32(i), Records: b})
	}
	return &kmsg.ProduceRequest{Version: 12, Acks: acks, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{t}}
}

// FetchRequest reads partition 0 from the first offset, 1 from the next, and so
// on. It does not wait.
func FetchRequest(topic string, offsets ...int64) *kmsg.FetchRequest {
	t := kmsg.FetchRequestTopic{Topic: topic}
	for i, offset := range offsets {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.PartitionMaxBytes = int32(i), offset, 1<<20
		t.Partitions = append(t.Partitions, p)
	}
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.MinBytes, req.Topics = 12, 1, []kmsg.FetchRequestTopic{t}
	return req
}

// CreateTopic creates a topic with settings of the form key=value, and returns its id.
func (c *Conn) CreateTopic(name string, partitions int32, settings ...string) [16]byte {
	c.tb.Helper()
	t := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: 1}
	for _, s := range settings {
		key, value, _ := strings.Cut(s, "=")
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	req := &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 30_000, Topics: []kmsg.CreateTopicsRequestTopic{t}}
	made := c.Do(req).(*kmsg.CreateTopicsResponse).Topics[0]
	if made.ErrorCode != 0 {
		c.tb.Fatalf("creating %s: %s", name, *made.ErrorMessage)
	}
	return made.TopicID
}

// DeleteTopic deletes a topic.
func (c *Conn) DeleteTopic(name string) {
	c.tb.Helper()
	req := &kmsg.DeleteTopicsRequest{Version: 5, TimeoutMillis: 30_000, TopicNames: []string{name}}
	if code := c.Do(req).(*kmsg.DeleteTopicsResponse).Topics[0].ErrorCode; code != 0 {
		c.tb.Fatalf("deleting %s: error %d", name, code)
	}
}

// Produce writes a batch to one partition with acks=all.
func (c *Conn) Produce(topic string, partition int32, batch []byte) kmsg.ProduceResponseTopicPartition {
	c.tb.Helper()
	req := ProduceRequest(topic, -1, batch)
	req.Topics[0].Partitions[0].Partition = partition
	return c.Do(req).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
}

// Fetch reads one partition.
func (c *Conn) Fetch(topic string, partition int32, offset int64) kmsg.FetchResponseTopicPartition {
	c.tb.Helper()
	req := FetchRequest(topic, offset)
	req.Topics[0].Partitions[0].Partition = partition
	return c.Do(req).(*kmsg.FetchResponse).Topics[0].Partitions[0]
}

// ListOffset looks up a timestamp in one partition.
func (c *Conn) ListOffset(topic string, partition int32, timestamp int64) kmsg.ListOffsetsResponseTopicPartition {
	c.tb.Helper()
	req := &kmsg.ListOffsetsRequest{Version: 11, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: timestamp}},
	}}}
	return c.Do(req).(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0]
}

// DeleteRecords moves the start of one partition.
func (c *Conn) DeleteRecords(topic string, partition int32, offset int64) kmsg.DeleteRecordsResponseTopicPartition {
	c.tb.Helper()
	req := &kmsg.DeleteRecordsRequest{Version: 2, Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: offset}},
	}}}
	return c.Do(req).(*kmsg.DeleteRecordsResponse).Topics[0].Partitions[0]
}
