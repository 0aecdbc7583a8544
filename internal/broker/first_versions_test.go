package broker_test

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/wire/wiretest"
)

func withMessageCRC(message []byte) []byte {
	binary.BigEndian.PutUint32(message[12:], crc32.ChecksumIEEE(message[16:]))
	return message
}

func TestListOffsetsV0ListsWhereSegmentsStart(t *testing.T) {
	n := startDataNode(t)
	n.CreateTopic("t", 1, "internal.segment.bytes=150") // two batches each
	list := func(partition int32, at int64, count int32) []int64 {
		p := n.Do(&kmsg.ListOffsetsRequest{ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{
			Topic: "t", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: partition, Timestamp: at, MaxNumOffsets: count}},
		}}}).(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0]
		if p.ErrorCode != 0 {
			return []int64{-int64(p.ErrorCode)}
		}
		return p.OldStyleOffsets
	}
	n.want("an empty log", "[0] [0] []", list(0, -1, 9), list(0, -2, 9), list(0, 1000, 9))
	n.write("t", 0, "a", "b", "c", "d")
	between := time.Now().UnixMilli()
	n.await("the clock", func() bool { return time.Now().UnixMilli() > between })
	n.write("t", 0, "e")
	n.DeleteRecords("t", 0, 1)
	n.want("the latest", "[5 4 2 1] [5] [] []", list(0, -1, 9), list(0, -1, 1), list(0, -1, 0), list(0, -1, -1))
	n.want("the earliest", "[1]", list(0, -2, 9))
	n.want("by time", "[] [2 1] [5 4]", list(0, 1000, 9), list(0, between, 9), list(0, 2*between, 2))
	n.want("no such partition", "[-3]", list(1, -1, 1))
}

func TestEveryAPIIsServedFromItsFirstVersion(t *testing.T) {
	n := startAdminNode(t)
	for _, api := range n.send(0, &kmsg.ApiVersionsRequest{}).(*kmsg.ApiVersionsResponse).ApiKeys {
		if api.MinVersion > 0 {
			t.Errorf("%s starts at v%d", kmsg.Key(api.ApiKey).Name(), api.MinVersion)
		}
	}
}

func TestDescribeConfigsV0TellsDefaultsFromSettings(t *testing.T) {
	n := startAdminNode(t)
	n.create(0, "t", 1)
	isDefault := func(key string) bool { return n.configs(0, kmsg.ConfigResourceTypeTopic, "t", key)[0].IsDefault }
	n.want("set and not set", "false true", isDefault("retention.ms"), isDefault("retention.bytes"))
}

func TestOnlyProducersThatKnowTheFieldAreToldTheLeader(t *testing.T) {
	n := startAdminCluster(t)
	n.assign([]int32{2, 1})
	n.await(0, "error 0 leader 2 replicas [2 1] isr [2 1] offline []")
	for version, want := range map[int16]string{0: "6 -1 0", 9: "6 -1 0", 10: "6 2 1"} {
		resp := n.send(version, wiretest.ProduceRequest("t", 1, wiretest.Batch(nil, "v"))).(*kmsg.ProduceResponse)
		p := resp.Topics[0].Partitions[0]
		n.want(fmt.Sprint("v", version), want, p.ErrorCode, p.CurrentLeader.LeaderID, len(resp.Brokers))
	}
}
