package broker_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestATopicChangeIsVisibleOnceAnsweredInEveryVersion(t *testing.T) {
	n := startAdminNode(t)
	for v := range int16(8) {
		created := n.create(v, "t", 2)
		n.want("created", "0 2 5000 DYNAMIC_TOPIC_CONFIG", created.ErrorCode, len(n.topic("t").Partitions), n.setting("t", "retention.ms"))
		if v >= 5 {
			i := slices.IndexFunc(created.Configs, func(c kmsg.CreateTopicsResponseTopicConfig) bool { return c.Name == "retention.ms" })
			n.want("the reply", "2 1 5000", created.NumPartitions, created.ReplicationFactor, *created.Configs[i].Value)
		}
		again := n.create(v, "t", 2)
		n.wantCode("again", kerr.TopicAlreadyExists, again.ErrorCode)
		n.want("counts beside an error", "-1 -1", again.NumPartitions, again.ReplicationFactor)

		n.want("grown", "0 3", n.grow(min(v, 3), "t", 3), len(n.topic("t").Partitions))
		offsets := kmsg.NewPtrListOffsetsRequest()
		offsets.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: "t", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: 2, Timestamp: -1}}}}
		served := n.send(1, offsets).(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0]
		n.want("the new partition", "0 0", served.ErrorCode, served.Offset)

		n.want("deleted", "0", n.delete(min(v, 6), "t"))
		n.wantCode("deleted", kerr.UnknownTopicOrPartition, n.topic("t").ErrorCode)
	}
}

func TestARestartKeepsTopicsAndRaisesTheirLeaderEpochs(t *testing.T) {
	n := startAdminNode(t)
	id := n.create(7, "kept", 1).TopicID
	n.create(7, "gone", 1)
	n.delete(6, "gone")
	n.set(1, kmsg.ConfigResourceTypeBroker, "", "log.segment.bytes", "2000000")
	cluster := *n.metadata(13, false).ClusterID
	n.want("a new partition's epoch", "0", n.topic("kept").Partitions[0].LeaderEpoch)

	n.cluster.Restart()
	n.connect()
	kept := n.topic("kept")
	n.want("after a restart", cluster+" true 2", *n.metadata(13, false).ClusterID, kept.TopicID == id, kept.Partitions[0].LeaderEpoch)
	n.want("settings", "5000 DYNAMIC_TOPIC_CONFIG 2000000 DYNAMIC_DEFAULT_BROKER_CONFIG", n.setting("kept", "retention.ms"), n.setting("kept", "segment.bytes"))
	n.wantCode("the deleted topic", kerr.UnknownTopicOrPartition, n.topic("gone").ErrorCode)
}

func TestDeletionCanBeForbidden(t *testing.T) {
	n := startAdminNode(t, "delete.topic.enable=false")
	n.create(7, "t", 1)
	n.wantCode("v2", kerr.InvalidRequest, n.delete(2, "t"))
	n.wantCode("v3", kerr.TopicDeletionDisabled, n.delete(3, "t"))
	n.want("the topic", "0", n.topic("t").ErrorCode)
}

func TestTheOffsetsTopicIsCreatedOnFirstUseAndProtected(t *testing.T) {
	const name = "__consumer_offsets"
	for _, firstUse := range []kmsg.Request{
		&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new(name)}}},
		&kmsg.FindCoordinatorRequest{CoordinatorKey: "group"},
	} {
		n := startAdminNode(t, "offsets.topic.num.partitions=4", "offsets.topic.replication.factor=3")
		n.wantCode("before its first use", kerr.UnknownTopicOrPartition, n.topic(name).ErrorCode)
		n.send(1, firstUse)
		n.wantCode("more partitions", kerr.PolicyViolation, n.grow(3, name, 5))
		n.wantCode("expiry", kerr.PolicyViolation, n.set(1, kmsg.ConfigResourceTypeTopic, name, "cleanup.policy", "compact,delete"))
		n.wantCode("deletion", kerr.PolicyViolation, n.delete(6, name))
		topic := n.topic(name)
		n.want(name, "true 4 1 compact DYNAMIC_TOPIC_CONFIG", topic.IsInternal, len(topic.Partitions), len(topic.Partitions[0].Replicas), n.setting(name, "cleanup.policy"))
	}
}

func TestDescribeTopicPartitionsPagesThroughEachPartitionOnce(t *testing.T) {
	n := startAdminNode(t)
	for name, partitions := range map[string]int32{"a": 2, "b": 3, "c": 1} {
		n.create(7, name, partitions)
	}
	for want, topics := range map[string][]kmsg.DescribeTopicPartitionsRequestTopic{
		"[a0 a1 b0 b1 b2 c0]": nil,
		"[a0 a1 bb? c0]":      {{Topic: "c"}, {Topic: "bb"}, {Topic: "a"}, {Topic: "c"}},
	} {
		for limit := range int32(8) {
			var got []string
			req := &kmsg.DescribeTopicPartitionsRequest{Topics: topics, ResponsePartitionLimit: limit}
			for len(got) < 20 {
				resp := n.send(0, req).(*kmsg.DescribeTopicPartitionsResponse)
				onPage := 0
				for _, topic := range resp.Topics {
					if topic.ErrorCode != 0 {
						got = append(got, *topic.Topic+"?")
					}
					for _, p := range topic.Partitions {
						got, onPage = append(got, fmt.Sprint(*topic.Topic, p.Partition)), onPage+1
					}
				}
				if onPage > max(int(limit), 1) {
					t.Errorf("a page has %d partitions, and the limit is %d", onPage, limit)
				}
				if resp.NextCursor == nil {
					break
				}
				req.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: resp.NextCursor.Topic, Partition: resp.NextCursor.Partition}
			}
			n.want(fmt.Sprint("pages of ", limit), want, got)
		}
	}
	for _, cursor := range []kmsg.DescribeTopicPartitionsRequestCursor{{Topic: "b"}, {Topic: "a", Partition: -1}} {
		req := &kmsg.DescribeTopicPartitionsRequest{Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: "a"}}, Cursor: &cursor}
		n.wantCode("a cursor outside the topics", kerr.InvalidRequest, n.send(0, req).(*kmsg.DescribeTopicPartitionsResponse).Topics[0].ErrorCode)
	}
}
