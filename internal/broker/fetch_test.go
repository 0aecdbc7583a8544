package broker_test

import (
	"bytes"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/wire/wiretest"
)

func TestFetchRepliesAreWhatKmsgEncodes(t *testing.T) {
	n := startDataNode(t)
	id := n.CreateTopic("t", 5)
	// One is copied into the reply and one is sent from its file. Both have offset 0 and epoch 0.
	small, large := record.Batch(wiretest.Batch(nil, "v")), record.Batch(wiretest.Batch(nil, strings.Repeat("v", 100_000)))
	small.Stamp(0, 0)
	large.Stamp(0, 0)
	n.Do(wiretest.ProduceRequest("t", -1, small, large))
	n.restart()
	n.write("t", 4, "of epoch 2")
	host, port := n.metadata(12, false).Brokers[0].Host, n.metadata(12, false).Brokers[0].Port
	self := n.metadata(12, false).Brokers[0].NodeID

	for version := int16(4); version <= 18; version++ {
		for isolation := range int8(2) {
			req := wiretest.FetchRequest("t", 0, 0, 9, 0, 1)
			req.Version, req.IsolationLevel, req.Topics[0].TopicID = version, isolation, id
			asks := req.Topics[0].Partitions
			asks[3].CurrentLeaderEpoch, asks[4].LastFetchedEpoch = 0, 0
			// The topic comes twice in the request, with another between.
			req.Topics = append(req.Topics, wiretest.FetchRequest("unknown", 0).Topics[0], req.Topics[0])
			req.Topics[0].Partitions, req.Topics[2].Partitions = asks[:2], asks[2:]

			served := func(index int32, end int64, records []byte) kmsg.FetchResponseTopicPartition {
				p := kmsg.NewFetchResponseTopicPartition()
				p.Partition, p.HighWatermark, p.LastStableOffset, p.LogStartOffset = index, end, end, 0
				if p.RecordBatches = append([]byte{}, records...); isolation == 1 {
					p.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{}
				}
				return p
			}
			failed := func(index int32, err *kerr.Error) kmsg.FetchResponseTopicPartition {
				p := served(index, -1, nil)
				p.ErrorCode, p.LogStartOffset, p.AbortedTransactions = err.Code, -1, nil
				return p
			}
			want := kmsg.FetchResponse{Version: version}
			fenced, diverged, unknown := served(3, 0, nil), served(4, 1, nil), failed(0, kerr.UnknownTopicOrPartition)
			unknown.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{}
			if version >= 9 {
				fenced = failed(3, kerr.FencedLeaderEpoch)
			}
			diverged.DivergingEpoch.Epoch, diverged.DivergingEpoch.EndOffset = 0, 0
			if version >= 12 {
				diverged.AbortedTransactions = nil
			}
			if version >= 13 {
				unknown.ErrorCode = kerr.UnknownTopicID.Code
			}
			if version >= 16 {
				fenced.CurrentLeader.LeaderID, fenced.CurrentLeader.LeaderEpoch = self, 2
				want.Brokers = []kmsg.FetchResponseBroker{{NodeID: self, Host: host, Port: port}}
			}
			want.Topics = []kmsg.FetchResponseTopic{
				{Topic: "t", TopicID: id, Partitions: []kmsg.FetchResponseTopicPartition{
					served(0, 1, small), served(1, 1, large), failed(2, kerr.OffsetOutOfRange), fenced, diverged,
				}},
				{Topic: "unknown", Partitions: []kmsg.FetchResponseTopicPartition{unknown}},
			}
			n.Send(req)
			if got, want := n.Body(req), want.AppendTo(nil); !bytes.Equal(got, want) {
				t.Errorf("v%d, isolation %d:\n got %x\nwant %x", version, isolation, bytes.Replace(got, large, nil, 1), bytes.Replace(want, large, nil, 1))
			}
		}
	}
}

// summary gives each partition of a reply as index:batches, or index!error.
func summary(resp kmsg.Response) (parts []string) {
	for _, topic := range resp.(*kmsg.FetchResponse).Topics {
		for _, p := range topic.Partitions {
			batches := 0
			for b := record.Batch(p.RecordBatches); len(b) > 0; b = b[b.Size():] {
				batches++
			}
			if p.ErrorCode != 0 {
				parts = append(parts, fmt.Sprintf("%d!%d", p.Partition, p.ErrorCode))
			} else {
				parts = append(parts, fmt.Sprintf("%d:%d", p.Partition, batches))
			}
		}
	}
	return parts
}

func TestFetchKeepsToItsLimitsButAlwaysGivesOneBatch(t *testing.T) {
	n := startDataNode(t)
	n.CreateTopic("t", 3)
	n.write("t", 1, "a", "b", "c")
	n.write("t", 2, "a", "b", "c")
	size := int32(len(wiretest.Batch(nil, "a")))
	for _, c := range []struct {
		request, partition int32
		want               string
	}{
		{1, 1 << 20, "[0:0 1:1 2:0]"},
		{1 << 20, 0, "[0:0 1:1 2:0]"},
		{1 << 20, 3*size - 1, "[0:0 1:2 2:2]"},
		{4 * size, 1 << 20, "[0:0 1:3 2:1]"},
	} {
		req := wiretest.FetchRequest("t", 0, 0, 0)
		req.MaxBytes = c.request
		for i := range req.Topics[0].Partitions {
			req.Topics[0].Partitions[i].PartitionMaxBytes = c.partition
		}
		n.want(fmt.Sprint("limits ", c.request, c.partition), c.want, summary(n.Do(req)))
	}
}

func TestALongPollEndsWithEnoughBytesItsTopicOrItsTime(t *testing.T) {
	n := startDataNode(t)
	n.CreateTopic("t", 2)
	consumer, req := n.dial(), wiretest.FetchRequest("t", 0, 0)
	req.MaxWaitMillis = 10
	n.want("with nothing", "[0:0 1:0]", summary(consumer.Do(req)))

	// The wait is longer than the connection's patience.
	req.MaxWaitMillis, req.MinBytes = 300_000, int32(2*len(wiretest.Batch(nil, "a")))
	consumer.Send(req)
	n.write("t", 0, "a")
	n.write("t", 1, "a")
	n.want("with enough", "[0:1 1:1]", summary(consumer.Receive(req)))

	req.MinBytes, req.Topics[0].Partitions = 1<<20, req.Topics[0].Partitions[:1]
	consumer.Send(req)
	n.DeleteTopic("t")
	n.want("with the topic gone", "[0!3]", summary(consumer.Receive(req)))
}

func TestASessionReportsOnlyNewsAndTakesTurns(t *testing.T) {
	n := startDataNode(t, "max.incremental.fetch.session.cache.slots=1")
	n.CreateTopic("t", 3)
	open := wiretest.FetchRequest("t", 0, 0, 0)
	open.SessionEpoch = 0
	first := n.Do(open).(*kmsg.FetchResponse)
	n.want("the first reply", "[0:0 1:0 2:0] true", summary(first), first.SessionID != 0)
	n.want("a session with no slot free", "0", n.Do(open).(*kmsg.FetchResponse).SessionID)

	req := wiretest.FetchRequest("t")
	req.Topics, req.SessionID, req.SessionEpoch, req.MaxBytes = nil, first.SessionID, 0, 1
	next := func() *kmsg.FetchResponse {
		req.SessionEpoch++
		return n.Do(req).(*kmsg.FetchResponse)
	}
	n.want("no news", "[]", summary(next()))
	n.write("t", 0, "a")
	n.write("t", 2, "a")
	n.want("room for one", "[0:1 2:0]", summary(next()))
	n.want("the other's turn", "[2:1]", summary(next()))
	req.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: "t", Partitions: []int32{2}}}
	req.Topics = wiretest.FetchRequest("t", 1).Topics
	n.want("one forgotten and one read", "[]", summary(next()))

	n.wantCode("an epoch again", kerr.InvalidFetchSessionEpoch, n.Do(req).(*kmsg.FetchResponse).ErrorCode)
	req.Version = 13
	n.wantCode("ids after names", kerr.FetchSessionTopicIDError, next().ErrorCode)
	req.Version, req.SessionEpoch = 12, -2
	n.want("closing", "0", next().SessionID)
	req.SessionEpoch = 4
	n.wantCode("once closed", kerr.FetchSessionIDNotFound, next().ErrorCode)
}

// The one allocation is kmsg's, for the topic's list of partitions.
func TestFetchingAllocatesOnlyToDecodeTheRequest(t *testing.T) {
	n := startDataNode(t)
	n.CreateTopic("t", 1)
	n.write("t", 0, "a", "b", "c")
	limit := 1.0
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		limit = 10 // the race detector makes pools drop a part of what they get
	}
	for isolation := range int8(2) {
		req := wiretest.FetchRequest("t", 0)
		req.IsolationLevel = isolation
		n.Send(req)
		frame, reply := wiretest.Frame(req, 0), make([]byte, 8+len(n.Next()))
		allocations := testing.AllocsPerRun(200, func() {
			_, _ = n.Write(frame)
			if _, err := io.ReadFull(n.Conn, reply); err != nil {
				t.Fatal(err)
			}
		})
		if allocations > limit {
			t.Errorf("a fetch with isolation level %d allocates %v times, want %v", isolation, allocations, limit)
		}
	}
}
