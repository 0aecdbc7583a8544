package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAnyBrokerTakesOffsetsInV0(t *testing.T) {
	n := startAdminCluster(t)
	n.assign([]int32{1})
	committed := func() kmsg.OffsetFetchResponseTopicPartition {
		req := &kmsg.OffsetFetchRequest{Group: "g", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "t", Partitions: []int32{0}}}}
		return n.send(0, req).(*kmsg.OffsetFetchResponse).Topics[0].Partitions[0]
	}
	none := committed()
	n.want("before any group has a coordinator", "-1", none.Offset)
	n.wantCode("the sign for none", kerr.UnknownTopicOrPartition, none.ErrorCode)

	addrs := n.cluster.Addrs()
	for i := range addrs {
		n.connectTo(addrs[i])
		answers := n.send(0, &kmsg.OffsetCommitRequest{Group: "g", Topics: []kmsg.OffsetCommitRequestTopic{{
			Topic: "t", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: int64(i), Metadata: new("note")}, {Partition: 9}},
		}}}).(*kmsg.OffsetCommitResponse).Topics[0].Partitions
		n.want("committing, also to no partition", "0 3", answers[0].ErrorCode, answers[1].ErrorCode)
		n.connectTo(addrs[(i+1)%len(addrs)])
		got := committed()
		n.want("at the next broker", "0 true note", got.ErrorCode, got.Offset == int64(i), *got.Metadata)
	}
}
