//go:build interop

package interop

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The timestamps with a meaning of their own in ListOffsets.
const (
	latest = -1 - iota
	earliest
	largestTimestamp
	earliestLocal
	latestTiered
	earliestPendingUpload
	undefinedTimestamp
)

func listOffsetsRequest(of topic, partition int32, timestamp int64) *kmsg.ListOffsetsRequest {
	wanted := kmsg.NewListOffsetsRequestTopicPartition()
	wanted.Partition, wanted.Timestamp = partition, timestamp
	req := kmsg.NewPtrListOffsetsRequest()
	req.ReplicaID = -1
	req.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: of.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{wanted}}}
	return req
}

func deleteRecordsRequest(of topic, partition int32, offset int64) *kmsg.DeleteRecordsRequest {
	req := kmsg.NewPtrDeleteRecordsRequest()
	req.Topics = []kmsg.DeleteRecordsRequestTopic{{
		Topic: of.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: offset}},
	}}
	return req
}

func TestRefereeListOffsets(t *testing.T) {
	compare(t, kmsg.ListOffsets, func(p *probe) {
		plain := p.topic("t", 4)
		for _, partition := range []int32{0, 2, 3} {
			p.write(plain, partition, newBatch(10, 30, 20), newBatch(25, 50, 50).compressed(gzipCodec), newBatch(50, 40))
		}
		p.setUp(2, deleteRecordsRequest(plain, 2, 5))
		p.setUp(2, deleteRecordsRequest(plain, 3, 8))
		for partition, state := range []string{"full", "empty", "partly deleted", "all deleted"} {
			for timestamp := int64(0); timestamp >= undefinedTimestamp; timestamp-- {
				if state == "all deleted" && timestamp == largestTimestamp {
					continue // Kafka's answer changes when it gets round to deleting the segment.
				}
				p.ask(fmt.Sprintf("%s, timestamp %d", state, timestamp), listOffsetsRequest(plain, int32(partition), timestamp))
			}
		}
		for _, after := range []int64{10, 15, 30, 31, 51} {
			p.ask(fmt.Sprint("time T+", after), listOffsetsRequest(plain, 0, baseTime+after))
		}

		stamped := p.topic("stamped", 1, "message.timestamp.type=LogAppendTime")
		p.write(stamped, 0, newBatch(10, 30, 20))
		p.ask("log append time, by time", listOffsetsRequest(stamped, 0, baseTime+25))
		p.ask("log append time, largest", listOffsetsRequest(stamped, 0, largestTimestamp))

		p.ask("unknown topic", listOffsetsRequest(p.missingTopic(), 0, latest))
		p.ask("unknown partition", listOffsetsRequest(plain, 4, latest))
		for _, epoch := range []int32{-2, 0, 1} {
			req := listOffsetsRequest(plain, 0, latest)
			req.Topics[0].Partitions[0].CurrentLeaderEpoch = epoch
			p.ask(fmt.Sprint("current leader epoch ", epoch), req)
		}
		req := listOffsetsRequest(plain, 0, latest)
		req.IsolationLevel = 1
		p.ask("read committed", req)
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, req.Topics[0].Partitions[0])
		p.ask("one partition twice", req)
		req.Topics = nil
		p.ask("no topics", req)
	})
}

func TestRefereeOffsetForLeaderEpoch(t *testing.T) {
	compare(t, kmsg.OffsetForLeaderEpoch, func(p *probe) {
		plain := p.topic("t", 3)
		p.write(plain, 0, newBatch(0, 1, 2))
		p.write(plain, 2, newBatch(0, 1, 2))
		p.setUp(2, deleteRecordsRequest(plain, 2, -1))
		ask := func(question string, of topic, partition, epoch, current int32) {
			req := kmsg.NewPtrOffsetForLeaderEpochRequest()
			req.ReplicaID = -1
			req.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{{
				Topic:      of.name,
				Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{Partition: partition, LeaderEpoch: epoch, CurrentLeaderEpoch: current}},
			}}
			p.ask(question, req)
		}
		ask("the current epoch", plain, 0, 0, -1)
		ask("a future epoch", plain, 0, 1, -1)
		ask("no epoch", plain, 0, -1, -1)
		ask("empty partition", plain, 1, 0, -1)
		ask("all deleted", plain, 2, 0, -1)
		ask("current leader epoch", plain, 0, 0, 0)
		ask("future leader epoch", plain, 0, 0, 1)
		ask("past leader epoch", plain, 0, 0, -2)
		ask("unknown partition", plain, 3, 0, -1)
		ask("unknown topic", p.missingTopic(), 0, 0, -1)
	})
}

func TestRefereeDeleteRecords(t *testing.T) {
	compare(t, kmsg.DeleteRecords, func(p *probe) {
		plain := p.topic("t", 2)
		p.write(plain, 0, newBatch(0, 1, 2), newBatch(3, 4))
		p.ask("nothing", deleteRecordsRequest(plain, 0, 0))
		p.ask("into a batch", deleteRecordsRequest(plain, 0, 2))
		p.ask("backwards", deleteRecordsRequest(plain, 0, 1))
		p.ask("past the end", deleteRecordsRequest(plain, 0, 6))
		p.ask("offset -2", deleteRecordsRequest(plain, 0, -2))
		p.ask("all", deleteRecordsRequest(plain, 0, -1))
		p.askIn(9, "produce afterwards", produceRequest(plain, 0, newBatch(5).encode()))
		p.ask("empty partition", deleteRecordsRequest(plain, 1, -1))
		p.ask("unknown partition", deleteRecordsRequest(plain, 2, 0))
		p.ask("unknown topic", deleteRecordsRequest(p.missingTopic(), 0, 0))
		p.ask("internal topic", deleteRecordsRequest(p.offsetsTopic(), 0, 0))
		for _, policy := range []struct{ name, value string }{{"compact", "compact"}, {"both", "compact,delete"}, {"neither", ""}} {
			of := p.topic(policy.name, 1, "cleanup.policy="+policy.value)
			p.write(of, 0, newBatch(0, 1))
			p.ask("cleanup policy "+policy.name, deleteRecordsRequest(of, 0, 1))
		}
	})
}
