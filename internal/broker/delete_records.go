package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/wire"
)

// deleteRecords serves DeleteRecords. The new start is durable before the reply.
func (b *Broker) deleteRecords(_ context.Context, _ *wire.Client, req *kmsg.DeleteRecordsRequest) *kmsg.DeleteRecordsResponse {
	resp := kmsg.NewPtrDeleteRecordsResponse()
	for _, t := range req.Topics {
		topic := kmsg.DeleteRecordsResponseTopic{Topic: t.Topic}
		for _, ask := range t.Partitions {
			start := kafka.NoOffset
			p, err := b.replicas.Partition(t.Topic, ask.Partition)
			if err == nil && kafka.IsInternalTopic(t.Topic) {
				err = kerr.InvalidTopicException
			}
			if err == nil {
				start, err = p.DeleteRecords(kafka.Offset(ask.Offset))
			}
			topic.Partitions = append(topic.Partitions, kmsg.DeleteRecordsResponseTopicPartition{
				Partition: ask.Partition, LowWatermark: int64(start), ErrorCode: kafka.Code(err),
			})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
