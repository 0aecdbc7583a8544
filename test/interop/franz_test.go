//go:build interop

package interop

import (
	"context"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestFranzGo(t *testing.T) {
	balancers := map[string]kgo.GroupBalancer{"eager": kgo.RangeBalancer(), "cooperative": kgo.CooperativeStickyBalancer()}
	for name, balancer := range balancers {
		t.Run(name, func(t *testing.T) {
			exercise(t, library{
				produce: franzProduce,
				consume: func(t *testing.T, topic, group string, count int) []string {
					t.Helper()
					return franzConsume(t, count, kgo.ConsumeTopics(topic), kgo.ConsumerGroup(group), kgo.Balancers(balancer))
				},
			})
		})
	}
}

func franzProduce(t *testing.T, topic string, samples []sample) []string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var acks []string
	for codec := range codecs {
		var records []*kgo.Record
		for _, s := range samples {
			if s.codec == codec {
				records = append(records, &kgo.Record{
					Topic: topic, Partition: s.Partition, Timestamp: s.Timestamp, Key: s.Key, Value: s.Value, Headers: s.Headers,
				})
			}
		}
		client := franzClient(t, kgo.ProducerBatchCompression(codecs[codec].codec), kgo.RecordPartitioner(kgo.ManualPartitioner()))
		check(t, client.ProduceSync(ctx, records...).FirstErr())
		for _, r := range records {
			acks = append(acks, fmt.Sprint(r.Partition, r.Offset))
		}
	}
	return acks
}

func franzConsume(t *testing.T, count int, opts ...kgo.Opt) []string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	client := franzClient(t, append(opts, kgo.DisableAutoCommit())...)
	defer client.Close()
	var lines []string
	for len(lines) < count {
		fetches := client.PollFetches(ctx)
		check(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { lines = append(lines, recordLine(r)) })
	}
	check(t, client.CommitUncommittedOffsets(ctx))
	return lines
}
