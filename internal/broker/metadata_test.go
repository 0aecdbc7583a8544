package broker_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestMetadataTellsNoTopicsFromAll(t *testing.T) {
	n := startAdminNode(t)
	n.create(7, "t", 1)
	n.want("an empty list in v0", "1", len(n.metadata(0, false).Topics))
	for v := int16(1); v <= 13; v++ {
		n.want("an empty list", "0", len(n.metadata(v, false).Topics))
		n.want("a null list", "1", len(n.send(v, kmsg.NewPtrMetadataRequest()).(*kmsg.MetadataResponse).Topics))
	}
}

func TestMetadataAnswersWithTheTopicThatItCreates(t *testing.T) {
	n := startAdminNode(t, "num.partitions=3", "node.id=5")
	for v := range int16(14) {
		name := fmt.Sprint("t", v)
		topics := n.metadata(v, true, name, name).Topics
		n.want(name, "1 0 3", len(topics), topics[0].ErrorCode, len(topics[0].Partitions))
		last := topics[0].Partitions[2]
		n.want(name, "2 5 [5] [5]", last.Partition, last.Leader, last.Replicas, last.ISR)
		if hasID := topics[0].TopicID != [16]byte{}; hasID != (v >= 10) {
			t.Errorf("v%d has the topic id %x", v, topics[0].TopicID)
		}
	}
	n.wantCode("not allowed by the client", kerr.UnknownTopicOrPartition, n.metadata(4, false, "u").Topics[0].ErrorCode)
	n.wantCode("an invalid name", kerr.InvalidTopicException, n.metadata(13, true, "a b").Topics[0].ErrorCode)
	n.wantCode("a reserved name", kerr.UnknownTopicOrPartition, n.metadata(13, true, "__share_group_state").Topics[0].ErrorCode)

	n = startAdminNode(t, "auto.create.topics.enable=false")
	n.wantCode("not allowed by the broker", kerr.UnknownTopicOrPartition, n.metadata(0, true, "u").Topics[0].ErrorCode)
}

func TestMetadataFindsTopicsByID(t *testing.T) {
	n := startAdminNode(t)
	id := n.create(7, "t", 1).TopicID
	ask := func(version int16, id [16]byte) kmsg.MetadataResponseTopic {
		req := &kmsg.MetadataRequest{IncludeTopicAuthorizedOperations: true, Topics: []kmsg.MetadataRequestTopic{{TopicID: id}}}
		return n.send(version, req).(*kmsg.MetadataResponse).Topics[0]
	}
	found := ask(12, id)
	n.want("by id", "t true 3576", *found.Topic, found.TopicID == id, found.AuthorizedOperations)
	n.wantCode("before v12", kerr.InvalidRequest, ask(11, id).ErrorCode)
	n.wantCode("neither name nor id", kerr.InvalidRequest, ask(13, [16]byte{}).ErrorCode)

	n.delete(6, "t")
	n.create(7, "t", 1)
	n.wantCode("the id of a namesake", kerr.UnknownTopicID, ask(13, id).ErrorCode)
}

func TestMetadataMarksWhatWasNotAskedForAsAbsent(t *testing.T) {
	n := startAdminNode(t)
	resp := n.metadata(10, true, "t", "a b")
	n.want("operations", "-2147483648 -2147483648 -2147483648", resp.AuthorizedOperations, resp.Topics[0].AuthorizedOperations, resp.Topics[1].AuthorizedOperations)
	n.want("rack", "<nil>", resp.Brokers[0].Rack)
}

func TestABrokerNamesItself(t *testing.T) {
	for setting, want := range map[string]string{
		"broker.rack=r": "127.0.0.1:PORT",
		"advertised.listeners=PLAINTEXT://kafka.test:1234": "kafka.test:1234",
		"advertised.listeners=PLAINTEXT://kafka.test:0":    "kafka.test:PORT",
		"advertised.listeners=PLAINTEXT://:1234":           "127.0.0.1:1234",
	} {
		n := startAdminNode(t, setting)
		_, port, _ := net.SplitHostPort(n.cluster.Addr())
		want = strings.Replace(want, "PORT", port, 1)
		broker := n.metadata(13, false).Brokers[0]
		n.want(setting, want, fmt.Sprint(broker.Host, ":", broker.Port))
		described := n.send(2, kmsg.NewPtrDescribeClusterRequest()).(*kmsg.DescribeClusterResponse).Brokers[0]
		n.want(setting, want, fmt.Sprint(described.Host, ":", described.Port))
	}
}

func TestDescribeClusterAgreesWithMetadata(t *testing.T) {
	n := startAdminNode(t, "node.id=3", "broker.rack=r")
	id := *n.metadata(13, false).ClusterID
	for v := range int16(3) {
		resp := n.send(v, &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeClusterAuthorizedOperations: true}).(*kmsg.DescribeClusterResponse)
		n.want("cluster", id+" 3 3 r 8096", resp.ClusterID, resp.ControllerID, resp.Brokers[0].NodeID, *resp.Brokers[0].Rack, resp.ClusterAuthorizedOperations)
	}
	for kind, want := range map[int8]*kerr.Error{2: kerr.MismatchedEndpointType, 9: kerr.UnsupportedEndpointType} {
		n.wantCode("endpoint type", want, n.send(1, &kmsg.DescribeClusterRequest{EndpointType: kind}).(*kmsg.DescribeClusterResponse).ErrorCode)
	}
}
