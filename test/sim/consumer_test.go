package sim

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

const readUncommitted, readCommitted = 0, 1

// isolation is how the partition is read.
func (l *ledger) isolation() int8 {
	if l.Topic == ordersTopic {
		return readCommitted
	}
	return readUncommitted
}

// consume follows a partition on any of its replicas, and at times goes back.
func (c *client) consume(l *ledger) {
	var position kafka.Offset
	for from := c.anyBroker(); c.going() && !c.recovered.Load(); {
		if c.oneIn(20) {
			position = kafka.Offset(c.Int64N(int64(position) + 1))
		}
		next, err := c.fetch(l, from, position)
		if position = next; err != nil || c.oneIn(5) {
			from = c.anyBroker()
		}
		if errors.Is(err, kerr.OffsetOutOfRange) {
			position = max(position, l.deleted())
		}
		c.think(c.millis(10, 150))
	}
}

// fetch tells the ledger what one read shows, and returns the position after it.
func (c *client) fetch(l *ledger, from kafka.NodeID, position kafka.Offset) (kafka.Offset, error) {
	part := kmsg.NewFetchRequestTopicPartition()
	part.Partition, part.FetchOffset, part.PartitionMaxBytes = l.Index, int64(position), 4<<10
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.MaxWaitMillis, req.MinBytes, req.IsolationLevel = 12, 100, 1, l.isolation()
	req.Topics = []kmsg.FetchRequestTopic{{Topic: l.Topic, Partitions: []kmsg.FetchRequestTopicPartition{part}}}
	resp, err := ask[*kmsg.FetchResponse](c, from, req)
	if err == nil {
		err = c.outcome(resp.ErrorCode)
	}
	if err != nil {
		return position, err
	}
	reply := resp.Topics[0].Partitions[0]
	if err := c.outcome(reply.ErrorCode, kerr.OffsetOutOfRange); err != nil {
		return position, err
	}
	got := extract{start: position, end: position}
	// The last batch may be cut short.
	for rest := record.Batch(reply.RecordBatches); len(rest) >= record.HeaderSize && len(rest) >= rest.Size(); rest = rest[rest.Size():] {
		if err := got.add(rest[:rest.Size()]); err != nil {
			c.fail(changed, "%s read from node %d at offset %d: %v", c.name, from, got.end, err)
			return position, err
		}
	}
	if got.end > position {
		c.note(c.name, "read offsets %d to %d from node %d, which has the aborted transactions %v",
			position, got.end-1, from, reply.AbortedTransactions)
		c.count(consumedRecords, len(got.records))
	}
	by := witness{"read from", from, time.Now()}
	if l.read(got, by); l.isolation() == readCommitted {
		c.outcomes.read(l, got, &reply, by)
		if got.end > position && from != l.lastLeader() {
			c.count(followerReads, 1)
		}
	}
	l.reach(kafka.Offset(reply.HighWatermark), witness{"the high watermark of", from, time.Now()})
	return got.end, nil
}

// readUpTo moves a position on to an end that the broker should have.
func (c *client) readUpTo(l *ledger, from kafka.NodeID, position *kafka.Offset, end kafka.Offset) (err error) {
	for err == nil && *position < end {
		before := *position
		if *position, err = c.fetch(l, from, before); err == nil && *position == before {
			err = fmt.Errorf("node %d shows nothing of %v from offset %d up to %d", from, l.TopicPartition, before, end)
		}
	}
	return err
}

// probe asks brokers for the latest offset, whether they should be leading or not.
func (c *client) probe() {
	for c.going() && !c.recovered.Load() {
		to, l := c.anyBroker(), pick(c.dice, c.ledgers...)
		if c.oneIn(2) {
			to = l.lastLeader()
		}
		c.listOffsets(to, l.Topic, l.isolation())
		if c.oneIn(10) {
			c.newProducerID()
		}
		c.think(c.millis(10, 100))
	}
}

func (c *client) listOffsets(to kafka.NodeID, topic string, isolation int8) {
	const latest = -1
	req := kmsg.NewPtrListOffsetsRequest()
	req.Version, req.ReplicaID, req.Topics = 7, -1, []kmsg.ListOffsetsRequestTopic{{Topic: topic}}
	req.IsolationLevel = isolation
	for _, p := range c.partitions(topic) {
		part := kmsg.NewListOffsetsRequestTopicPartition()
		part.Partition, part.Timestamp = p.Index, latest
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, part)
	}
	asked := time.Now()
	resp, err := ask[*kmsg.ListOffsetsResponse](c, to, req)
	if err != nil {
		return
	}
	for _, reply := range resp.Topics[0].Partitions {
		if c.outcome(reply.ErrorCode) == nil {
			l := c.ledger(kafka.TopicPartition{Topic: topic, Index: reply.Partition})
			c.note(c.name, "%v ends at %d, says node %d in epoch %d", l.TopicPartition, reply.Offset, to, reply.LeaderEpoch)
			l.observe(isolation, asked, latestOffset{
				witness{"the latest offset of", to, time.Now()}, kafka.LeaderEpoch(reply.LeaderEpoch), kafka.Offset(reply.Offset),
			})
		}
	}
}
