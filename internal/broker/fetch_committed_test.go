package broker_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/wire/wiretest"
)

// openTransaction writes one record to t-0, and returns its producer's id and the
// way to end the transaction, which waits for the marker.
func (n *dataNode) openTransaction(id string) (producer int64, end func(kgo.TransactionEndTry)) {
	n.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(n.cluster.Addr()), kgo.TransactionalID(id), kgo.DisableClientMetrics())
	if err != nil {
		n.Fatal(err)
	}
	n.Cleanup(client.Close)
	r := &kgo.Record{Topic: "t", Value: []byte(id)}
	if err = client.BeginTransaction(); err == nil {
		err = client.ProduceSync(n.Context(), r).FirstErr()
	}
	if err != nil {
		n.Fatal(err)
	}
	return r.ProducerID, func(how kgo.TransactionEndTry) {
		n.Helper()
		before := n.ListOffset("t", 0, -1).Offset
		if err := client.EndTransaction(n.Context(), how); err != nil {
			n.Fatal(err)
		}
		n.await("the marker", func() bool { return n.ListOffset("t", 0, -1).Offset > before })
	}
}

func TestReadCommittedStopsAtOpenTransactionsAndListsAbortedOnesInOrder(t *testing.T) {
	n := startDataNode(t, "transaction.state.log.num.partitions=1")
	id := n.CreateTopic("t", 1)
	n.write("t", 0, "plain")
	first, endFirst := n.openTransaction("first")
	second, endSecond := n.openTransaction("second")
	endSecond(kgo.TryAbort)
	endFirst(kgo.TryAbort)
	_, endThird := n.openTransaction("third")

	for version := int16(4); version <= 18; version++ {
		for isolation, want := range []string{"[0:6] 5 6 true []", fmt.Sprintf("[0:5] 5 6 false [%d@1 %d@2]", first, second)} {
			req := wiretest.FetchRequest("t", 0)
			req.Version, req.IsolationLevel, req.Topics[0].TopicID = version, int8(isolation), id
			resp := n.Do(req).(*kmsg.FetchResponse)
			p := resp.Topics[0].Partitions[0]
			var aborted []string
			for _, a := range p.AbortedTransactions {
				aborted = append(aborted, fmt.Sprint(a.ProducerID, "@", a.FirstOffset))
			}
			n.want(fmt.Sprint("v", version), want, summary(resp), p.LastStableOffset, p.HighWatermark, p.AbortedTransactions == nil, aborted)
		}
	}
	latest := func(isolation int8) int64 {
		return n.Do(&kmsg.ListOffsetsRequest{Version: 2, ReplicaID: -1, IsolationLevel: isolation, Topics: []kmsg.ListOffsetsRequestTopic{{
			Topic: "t", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: -1}},
		}}}).(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0].Offset
	}
	n.want("the latest offsets", "6 5", latest(0), latest(1))

	consumer, req := n.dial(), wiretest.FetchRequest("t", 5)
	req.IsolationLevel, req.MaxWaitMillis = 1, 300_000
	consumer.Send(req)
	endThird(kgo.TryCommit)
	n.want("a fetch that waits for the commit", "[0:2]", summary(consumer.Receive(req)))
}

func TestAnOldConsumerWaitsAtMarkersAndThenPassesThem(t *testing.T) {
	n := startDataNode(t, "transaction.state.log.num.partitions=1")
	n.CreateTopic("t", 1)
	_, endFirst := n.openTransaction("first")
	_, endSecond := n.openTransaction("second")
	endFirst(kgo.TryAbort)
	n.want("aborted and open records", "[[0 1]]", messageOffsets(n.Do(oldFetch(2, 1000, 0))))
	n.want("a marker alone", "[[]]", messageOffsets(n.Do(oldFetch(2, 1000, 2))))

	consumer, req := n.dial(), oldFetch(2, 40, 2)
	req.MaxWaitMillis = 300_000
	consumer.Send(req)
	endSecond(kgo.TryCommit)
	n.write("t", 0, "after")
	n.want("the first reply", "[[4]]", messageOffsets(consumer.Receive(req)))
}
