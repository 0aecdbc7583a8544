package broker_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/wire/wiretest"
)

// A rawTransactor sends the requests of the transactional id "x" as they are, to
// a node with the topic "t".
type rawTransactor struct {
	*dataNode
	id    int64
	epoch int16
}

func startRawTransactor(t *testing.T) *rawTransactor {
	t.Helper()
	t.Parallel()
	x := &rawTransactor{dataNode: startDataNode(t, "transaction.state.log.num.partitions=2", "offsets.topic.num.partitions=1")}
	x.CreateTopic("t", 2)
	for kind := range int8(2) {
		x.succeeds("finding a coordinator", x.send(3, &kmsg.FindCoordinatorRequest{CoordinatorKey: "x", CoordinatorType: kind}).(*kmsg.FindCoordinatorResponse).ErrorCode)
	}
	x.begin()
	return x
}

func (x *rawTransactor) succeeds(what string, code int16) {
	x.Helper()
	if code != 0 {
		x.Fatalf("%s: %v", what, kerr.ErrorForCode(code))
	}
}

// patiently repeats a request that a busy machine has kept waiting for too long.
func (x *rawTransactor) patiently(send func() int16) (code int16) {
	x.Helper()
	x.await("a settled answer", func() bool {
		code = send()
		return code != kerr.ConcurrentTransactions.Code && code != kerr.CoordinatorLoadInProgress.Code && code != kerr.NotEnoughReplicas.Code
	})
	return code
}

// begin starts a new session.
func (x *rawTransactor) begin() {
	x.Helper()
	x.succeeds("starting a session", x.patiently(func() int16 {
		req := &kmsg.InitProducerIDRequest{TransactionalID: new("x"), TransactionTimeoutMillis: 600_000, ProducerID: -1, ProducerEpoch: -1}
		resp := x.send(5, req).(*kmsg.InitProducerIDResponse)
		x.id, x.epoch = resp.ProducerID, resp.ProducerEpoch
		return resp.ErrorCode
	}))
}

func (x *rawTransactor) add(version int16, partitions ...int32) (codes []int16) {
	x.Helper()
	x.patiently(func() int16 {
		req := &kmsg.AddPartitionsToTxnRequest{
			TransactionalID: "x", ProducerID: x.id, ProducerEpoch: x.epoch, Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: "t", Partitions: partitions}},
		}
		codes = nil
		for _, p := range x.send(version, req).(*kmsg.AddPartitionsToTxnResponse).Topics[0].Partitions {
			codes = append(codes, p.ErrorCode)
		}
		return codes[0]
	})
	return codes
}

func (x *rawTransactor) batch(sequence int32) []byte {
	return wiretest.Batch(&record.Producer{ID: kafka.ProducerID(x.id), Epoch: kafka.ProducerEpoch(x.epoch), BaseSequence: sequence, Transactional: true}, "v")
}

func (x *rawTransactor) writing(version int16, batches ...[]byte) *kmsg.ProduceRequest {
	req := wiretest.ProduceRequest("t", -1, batches...)
	req.Version, req.TransactionID = version, new("x")
	return req
}

func produced(resp kmsg.Response) []kmsg.ProduceResponseTopicPartition {
	return resp.(*kmsg.ProduceResponse).Topics[0].Partitions
}

// produce writes to partition 0.
func (x *rawTransactor) produce(version int16, sequence int32) int16 {
	x.Helper()
	return x.patiently(func() int16 { return produced(x.Do(x.writing(version, x.batch(sequence))))[0].ErrorCode })
}

// end takes on the producer that the reply names.
func (x *rawTransactor) end(version int16, commit bool) int16 {
	x.Helper()
	return x.patiently(func() int16 {
		resp := x.send(version, &kmsg.EndTxnRequest{TransactionalID: "x", ProducerID: x.id, ProducerEpoch: x.epoch, Commit: commit}).(*kmsg.EndTxnResponse)
		if version >= 5 && resp.ErrorCode == 0 {
			x.id, x.epoch = resp.ProducerID, resp.ProducerEpoch
		}
		return resp.ErrorCode
	})
}

func (x *rawTransactor) commitOffset(version int16, offset int64) int16 {
	x.Helper()
	topic := kmsg.TxnOffsetCommitRequestTopic{
		Topic: "t", TopicID: x.topic("t").TopicID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}},
	}
	return x.patiently(func() int16 {
		req := &kmsg.TxnOffsetCommitRequest{
			TransactionalID: "x", Group: "g", ProducerID: x.id, ProducerEpoch: x.epoch, Generation: -1, Topics: []kmsg.TxnOffsetCommitRequestTopic{topic},
		}
		return x.send(version, req).(*kmsg.TxnOffsetCommitResponse).Topics[0].Partitions[0].ErrorCode
	})
}

func (x *rawTransactor) committedOffset() int64 {
	x.Helper()
	req := &kmsg.OffsetFetchRequest{Group: "g", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "t", Partitions: []int32{0}}}}
	return x.send(7, req).(*kmsg.OffsetFetchResponse).Topics[0].Partitions[0].Offset
}

// awaitState waits for a description such as "Ongoing t[0 1]".
func (x *rawTransactor) awaitState(want string) {
	x.Helper()
	x.await(want, func() bool {
		s := x.send(0, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"x"}}).(*kmsg.DescribeTransactionsResponse).TransactionStates[0]
		got := s.State
		for _, t := range s.Topics {
			got += fmt.Sprint(" ", t.Topic, t.Partitions)
		}
		return got == want
	})
}

// wantEnds compares the last stable offset and the high watermark of partition 0.
func (x *rawTransactor) wantEnds(want string) {
	x.Helper()
	got := x.Fetch("t", 0, 0)
	x.want("the stable and the committed end", want, got.LastStableOffset, got.HighWatermark)
}

func (x *rawTransactor) writeMarker(version int16, coordinatorEpoch int32) int16 {
	x.Helper()
	req := &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: x.id, ProducerEpoch: x.epoch, CoordinatorEpoch: coordinatorEpoch,
		Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: "t", Partitions: []int32{0}}},
	}}}
	return x.send(version, req).(*kmsg.WriteTxnMarkersResponse).Markers[0].Topics[0].Partitions[0].ErrorCode
}

func TestATransactionalWriteIsCheckedWithTheCoordinatorSoALateOneCannotHang(t *testing.T) {
	x := startRawTransactor(t)
	x.wantCode("before the partition is added", kerr.InvalidTxnState, x.produce(10, 0))
	x.wantCode("the same for a newer client", kerr.TransactionAbortable, x.produce(11, 0))
	x.want("with an unknown partition", "[55 3]", x.add(3, 0, 2))
	x.awaitState("Empty")

	x.want("adding", "[0]", x.add(3, 0))
	x.succeeds("writing", x.produce(11, 0))
	x.wantEnds("0 1")
	x.succeeds("aborting", x.end(4, false))
	x.awaitState("CompleteAbort")
	x.wantCode("a late write", kerr.InvalidTxnState, x.produce(3, 1))
	x.wantEnds("2 2")
}

func TestNewerClientsAddPartitionsAndGroupsByWriting(t *testing.T) {
	x := startRawTransactor(t)
	for round := range int16(3) {
		x.succeeds("writing", x.produce(12, 0))
		x.succeeds("committing an offset", x.commitOffset(5+round%2, int64(round)))
		x.awaitState("Ongoing __consumer_offsets[0] t[0]")
		x.succeeds("ending", x.end(5, round < 2))
		x.want("the epoch", fmt.Sprint(round+1), x.epoch)
	}
	x.awaitState("CompleteAbort")
	x.want("the group's offset", "1", x.committedOffset())
	x.epoch--
	x.wantCode("a late write", kerr.InvalidProducerEpoch, x.produce(12, 1))
	x.wantCode("a late offset", kerr.InvalidProducerEpoch, x.commitOffset(5, 9))
	x.wantEnds("6 6")
}

func TestOlderClientsMustAddTheGroupBeforeTheyCommitOffsets(t *testing.T) {
	x := startRawTransactor(t)
	x.wantCode("v3", kerr.InvalidTxnState, x.commitOffset(3, 7))
	x.wantCode("v4", kerr.TransactionAbortable, x.commitOffset(4, 7))
	req := &kmsg.AddOffsetsToTxnRequest{TransactionalID: "x", ProducerID: x.id, ProducerEpoch: x.epoch, Group: "g"}
	x.succeeds("adding the group", x.send(0, req).(*kmsg.AddOffsetsToTxnResponse).ErrorCode)
	x.succeeds("committing the offset", x.commitOffset(0, 7))
	x.want("before the end", "-1", x.committedOffset())
	x.succeeds("ending", x.end(0, true))
	x.awaitState("CompleteCommit")
	x.want("after the end", "7", x.committedOffset())
}

func TestAFencedProducerGetsTheErrorThatItsVersionKnows(t *testing.T) {
	x := startRawTransactor(t)
	old := *x
	x.begin()
	x.want("adding", "[47] [90]", old.add(1, 0), old.add(2, 0))
	x.want("ending", "47 90", old.end(1, true), old.end(2, true))
	x.want("writing", "47 47 47", old.produce(3, 0), old.produce(12, 0), old.commitOffset(4, 0))
	for version, want := range map[int16]*kerr.Error{3: kerr.InvalidProducerEpoch, 4: kerr.ProducerFenced} {
		req := &kmsg.InitProducerIDRequest{TransactionalID: new("x"), TransactionTimeoutMillis: 1000, ProducerID: old.id, ProducerEpoch: old.epoch}
		x.wantCode("going on", want, x.send(version, req).(*kmsg.InitProducerIDResponse).ErrorCode)
	}
	x.awaitState("Empty")
	x.wantEnds("0 0")
}

func TestAnImpossibleTransactionalWriteChangesNothing(t *testing.T) {
	x := startRawTransactor(t)
	other := *x
	other.id++
	nameless := x.writing(12, wiretest.Batch(nil, "plain"), x.batch(0))
	nameless.TransactionID = nil
	for want, req := range map[*kerr.Error]*kmsg.ProduceRequest{
		kerr.TransactionalIDAuthorizationFailed: nameless,
		kerr.InvalidProducerIDMapping:           x.writing(12, x.batch(0), other.batch(0)),
		kerr.InvalidRecord:                      x.writing(12, x.batch(-1)),
	} {
		for _, p := range produced(x.Do(req)) {
			x.wantCode("writing", want, p.ErrorCode)
		}
	}
	x.wantCode("another producer's id", kerr.InvalidProducerIDMapping, other.produce(12, 0))
	other.id, other.epoch = x.id, -1
	x.wantCode("no epoch", kerr.InvalidProducerEpoch, other.produce(12, 0))
	x.awaitState("Empty")
	x.wantEnds("0 0")
}

func TestWritesBehindOneThatIsBeingCheckedKeepTheirOrder(t *testing.T) {
	x := startRawTransactor(t)
	requests := []*kmsg.ProduceRequest{x.writing(12, x.batch(0)), x.writing(12, wiretest.Batch(nil, "plain")), x.writing(12, x.batch(1))}
	for _, req := range requests {
		x.Send(req)
	}
	for i, req := range requests {
		got := produced(x.Receive(req))[0]
		x.want("the error and the offset", fmt.Sprint(0, i), got.ErrorCode, got.BaseOffset)
	}
}

func TestMarkersFromADeposedCoordinatorAreRefusedAndRepeatedOnesSucceed(t *testing.T) {
	x := startRawTransactor(t)
	x.succeeds("writing", x.produce(12, 0))
	x.succeeds("an operator's abort", x.writeMarker(1, 5))
	x.wantEnds("2 2")
	x.succeeds("the same again", x.writeMarker(0, 5))
	x.wantCode("an earlier coordinator's", kerr.TransactionCoordinatorFenced, x.writeMarker(2, 4))
	x.wantEnds("3 3")
}

func TestATransactionEndsThoughItsTopicWasDeletedOrCreatedAgain(t *testing.T) {
	x := startRawTransactor(t)
	x.want("adding", "[0 0]", x.add(3, 0, 1))
	x.DeleteTopic("t")
	x.CreateTopic("t", 1)
	x.succeeds("writing to the namesake", x.produce(11, 0))
	x.succeeds("committing", x.end(4, true))
	x.awaitState("CompleteCommit")
	x.wantEnds("2 2")

	x.want("adding", "[0]", x.add(3, 0))
	x.DeleteTopic("t")
	x.succeeds("committing", x.end(4, true))
	x.awaitState("CompleteCommit")
}

func TestAnOpenTransactionOutlastsARestart(t *testing.T) {
	x := startRawTransactor(t)
	x.succeeds("writing", x.produce(12, 0))
	x.restart()
	x.wantEnds("0 1")
	req := &kmsg.ListTransactionsRequest{StateFilters: []string{"Ongoing", "Lost"}, DurationFilterMillis: -1, TransactionalIDPattern: new("x|y")}
	var listed *kmsg.ListTransactionsResponse
	x.patiently(func() int16 { listed = x.send(2, req).(*kmsg.ListTransactionsResponse); return listed.ErrorCode })
	x.want("listing", "[Lost] 1", listed.UnknownStateFilters, len(listed.TransactionStates))
	x.succeeds("committing", x.end(5, true))
	x.awaitState("CompleteCommit")
	x.wantEnds("2 2")
}

func TestTheTransactionsTopicIsCreatedOnFirstUseAndProtected(t *testing.T) {
	x := startRawTransactor(t)
	const name = kafka.TransactionsTopic
	topic := x.topic(name)
	x.want("the topic", "true 2 1", topic.IsInternal, len(topic.Partitions), len(topic.Partitions[0].Replicas))
	x.wantCode("deleting", kerr.PolicyViolation, x.delete(5, name))
	x.wantCode("growing", kerr.PolicyViolation, x.grow(3, name, 3))
	x.wantCode("ending compaction", kerr.PolicyViolation, x.set(1, kmsg.ConfigResourceTypeTopic, name, "cleanup.policy", "delete"))
	x.wantCode("writing", kerr.InvalidTopicException, x.Produce(name, 0, wiretest.Batch(nil, "v")).ErrorCode)
}
