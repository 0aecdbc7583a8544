package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
)

// The tagged fields that brokers send each other.
const firstBrokerTag, secondBrokerTag = 10_000, 10_001

// brokersMarker is an abort of partition 0 as another broker sends it.
type brokersMarker struct {
	round                         int64
	topic                         [16]byte
	leaderEpoch, coordinatorEpoch int32
}

func (x *rawTransactor) deliver(m brokersMarker) int16 {
	x.Helper()
	const sender = 7
	topic := kmsg.WriteTxnMarkersRequestMarkerTopic{Topic: "t", Partitions: []int32{0}}
	topic.UnknownTags.Set(secondBrokerTag, kbin.AppendInt32(m.topic[:], m.leaderEpoch))
	req := &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: x.id, ProducerEpoch: x.epoch, CoordinatorEpoch: m.coordinatorEpoch, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{topic},
	}}}
	req.UnknownTags.Set(firstBrokerTag, kbin.AppendInt32(kbin.AppendInt64(kbin.AppendInt64(nil, sender), m.round), coordinator.PartitionFor("x", 2)))
	return x.send(2, req).(*kmsg.WriteTxnMarkersResponse).Markers[0].Topics[0].Partitions[0].ErrorCode
}

func TestAMarkerThatComesAfterItsRepeatDoesNotEndTheNextTransaction(t *testing.T) {
	x := startRawTransactor(t)
	t0 := x.topic("t")
	id, epoch := t0.TopicID, t0.Partitions[0].LeaderEpoch
	x.succeeds("the repeat", x.deliver(brokersMarker{round: 1, topic: id, leaderEpoch: epoch}))
	x.want("adding", "[0]", x.add(3, 0))
	x.succeeds("writing", x.produce(11, 0))

	x.wantCode("of an earlier round", kerr.RequestTimedOut, x.deliver(brokersMarker{topic: id, leaderEpoch: epoch}))
	x.wantCode("for another leader", kerr.NotLeaderForPartition, x.deliver(brokersMarker{round: 1, topic: id, leaderEpoch: epoch + 1}))
	x.wantCode("for a namesake", kerr.NotLeaderForPartition, x.deliver(brokersMarker{round: 1, leaderEpoch: epoch}))
	x.wantEnds("1 2")
}

func TestACoordinatorThatALaterOneHasOverruledVouchesForNoWrite(t *testing.T) {
	x := startRawTransactor(t)
	x.want("adding", "[0]", x.add(3, 0))
	t0 := x.topic("t")
	x.succeeds("the later one's abort", x.deliver(brokersMarker{topic: t0.TopicID, leaderEpoch: t0.Partitions[0].LeaderEpoch, coordinatorEpoch: 9}))
	x.wantCode("a late write", kerr.NotEnoughReplicas, produced(x.Do(x.writing(11, x.batch(0))))[0].ErrorCode)
	x.wantEnds("1 1")
}

func TestACoordinatorVouchesOnlyForTheTopicThatItKnows(t *testing.T) {
	x := startRawTransactor(t)
	x.want("adding", "[0]", x.add(3, 0))
	verify := func(id [16]byte, partition int32) int16 {
		topic := kmsg.AddPartitionsToTxnRequestTransactionTopic{Topic: "t", Partitions: []int32{partition}}
		topic.UnknownTags.Set(firstBrokerTag, id[:])
		req := &kmsg.AddPartitionsToTxnRequest{Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
			TransactionalID: "x", ProducerID: x.id, ProducerEpoch: x.epoch, VerifyOnly: true, Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{topic},
		}}}
		return x.send(4, req).(*kmsg.AddPartitionsToTxnResponse).Transactions[0].Topics[0].Partitions[0].ErrorCode
	}
	id := x.topic("t").TopicID
	x.succeeds("an added partition", verify(id, 0))
	x.wantCode("another", kerr.TransactionAbortable, verify(id, 1))
	x.wantCode("a namesake's", kerr.UnknownTopicOrPartition, verify([16]byte{1}, 0))
	x.awaitState("Ongoing t[0]")
}
