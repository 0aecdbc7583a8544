package ops

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

// skipEmptyTails finishes the partitions in which compaction or retention has
// removed all that was left to read. The client reports no progress there.
func (r *reader) skipEmptyTails(ctx context.Context, topic kmsg.MetadataResponseTopic) error {
	positions, _ := r.progress.unfinished()
	previous := r.checked
	r.checked = positions
	for _, partition := range topic.Partitions {
		tp := kafka.TopicPartition{Topic: *topic.Topic, Index: partition.Partition}
		position, unfinished := positions[tp]
		if before, seen := previous[tp]; !unfinished || position == unknownOffset || seen && before != position {
			continue
		}
		end := r.progress.spans[tp].End
		empty, err := r.cluster.isEmptyBetween(ctx, topic, partition, position, end)
		if err != nil {
			return fmt.Errorf("cannot read %s-%d: %w", tp.Topic, tp.Index, err)
		}
		if empty {
			r.progress.pass(tp, end, -1)
		}
	}
	return nil
}

// isEmptyBetween reports whether a partition is known to hold no record from
// offset up to end.
func (c *Cluster) isEmptyBetween(ctx context.Context, topic kmsg.MetadataResponseTopic, partition kmsg.MetadataResponseTopicPartition, offset, end int64) (bool, error) {
	for offset < end {
		reply, err := c.fetchOnce(ctx, topic, partition, offset)
		if err != nil {
			return false, err
		}
		fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{KeepControlRecords: true, Offset: offset}, reply, kgo.DefaultDecompressor(), nil)
		switch {
		case errors.Is(fetched.Err, kerr.OffsetOutOfRange):
			spans, err := c.spans(ctx, *topic.Topic)
			if next = spans[partition.Partition].Start; err != nil || next <= offset {
				return false, err
			}
		case kerr.IsRetriable(fetched.Err):
			return false, nil
		case fetched.Err != nil:
			return false, fetched.Err
		case len(fetched.Records) > 0:
			return fetched.Records[0].Offset >= end, nil
		case next <= offset:
			return len(reply.RecordBatches) == 0 && reply.HighWatermark >= end, nil
		}
		offset = next
	}
	return true, nil
}

func (c *Cluster) fetchOnce(ctx context.Context, topic kmsg.MetadataResponseTopic, partition kmsg.MetadataResponseTopicPartition, offset int64) (*kmsg.FetchResponseTopicPartition, error) {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition.Partition, offset, 64<<10
	req := kmsg.NewPtrFetchRequest()
	req.Topics = []kmsg.FetchRequestTopic{{Topic: *topic.Topic, TopicID: topic.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	resp, err := req.RequestWith(ctx, c.client.Broker(int(partition.Leader)))
	if err != nil {
		return nil, err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return nil, errors.Join(errors.New("the broker's answer lacks the partition"), kerr.ErrorForCode(resp.ErrorCode))
	}
	return &resp.Topics[0].Partitions[0], nil
}
