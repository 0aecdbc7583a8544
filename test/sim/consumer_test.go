package sim

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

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
	part.Partition, part.FetchOffset, part.PartitionMaxBytes = l.index, int64(position), 4<<10
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.MaxWaitMillis, req.MinBytes = 12, 100, 1
	req.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{part}}}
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
		c.note(c.name, "read offsets %d to %d from node %d", position, got.end-1, from)
		c.count(consumedRecords, len(got.records))
	}
	l.read(got, witness{"read from", from, time.Now()})
	l.reach(kafka.Offset(reply.HighWatermark), witness{"the high watermark of", from, time.Now()})
	return got.end, nil
}

// probe asks brokers for the latest offset, whether they should be leading or not.
func (c *client) probe() {
	for c.going() && !c.recovered.Load() {
		to := c.anyBroker()
		if c.oneIn(2) {
			to = pick(c.dice, c.ledgers...).lastLeader()
		}
		c.listOffsets(to)
		if c.oneIn(10) {
			c.newProducerID()
		}
		c.think(c.millis(10, 100))
	}
}

func (c *client) listOffsets(to kafka.NodeID) {
	const latest = -1
	req := kmsg.NewPtrListOffsetsRequest()
	req.Version, req.ReplicaID, req.Topics = 7, -1, []kmsg.ListOffsetsRequestTopic{{Topic: topic}}
	for _, l := range c.ledgers {
		part := kmsg.NewListOffsetsRequestTopicPartition()
		part.Partition, part.Timestamp = l.index, latest
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, part)
	}
	asked := time.Now()
	resp, err := ask[*kmsg.ListOffsetsResponse](c, to, req)
	if err != nil {
		return
	}
	for _, reply := range resp.Topics[0].Partitions {
		if c.outcome(reply.ErrorCode) == nil {
			c.note(c.name, "partition %d ends at %d, says node %d in epoch %d", reply.Partition, reply.Offset, to, reply.LeaderEpoch)
			c.ledgers[reply.Partition].observe(asked, latestOffset{
				witness{"the latest offset of", to, time.Now()}, kafka.LeaderEpoch(reply.LeaderEpoch), kafka.Offset(reply.Offset),
			})
		}
	}
}
