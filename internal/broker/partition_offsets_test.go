package broker_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/wire/wiretest"
)

func TestListOffsetsFindsTimesAndEnds(t *testing.T) {
	n := startDataNode(t)
	n.CreateTopic("t", 1, "retention.ms=-1")
	for _, at := range []int64{1000, 3000, 2000} {
		n.Produce("t", 0, stampedBatch(record.Gzip, at, "k", "v"))
	}
	n.restart()
	// Each is the error, offset, timestamp and leader epoch.
	for at, want := range map[int64]string{
		-1: "0 3 -1 2", -2: "0 0 -1 0", -3: "0 1 3000 0", -4: "0 0 -1 0", -5: "0 -1 -1 -1", -7: "35 -1 -1 -1",
		0: "0 0 1000 0", 1500: "0 1 3000 0", 3001: "0 -1 -1 -1",
	} {
		got := n.ListOffset("t", 0, at)
		n.want(fmt.Sprint("timestamp ", at), want, got.ErrorCode, got.Offset, got.Timestamp, got.LeaderEpoch)
	}
	n.wantCode("no such partition", kerr.UnknownTopicOrPartition, n.ListOffset("t", 1, -1).ErrorCode)
	twice := n.Do(&kmsg.ListOffsetsRequest{Version: 1, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic: "t", Partitions: make([]kmsg.ListOffsetsRequestTopicPartition, 2),
	}}}).(*kmsg.ListOffsetsResponse).Topics[0].Partitions
	n.want("one partition twice", "1 42", len(twice), twice[0].ErrorCode)
}

func TestEachStartIsALeaderEpochWithAnEnd(t *testing.T) {
	n := startDataNode(t)
	n.CreateTopic("t", 1)
	n.write("t", 0, "a", "b")
	n.restart()
	n.restart()
	n.write("t", 0, "c")
	n.restart()
	// A restart takes two epochs, the first with no leader.
	// Each is the epoch asked for and the current one, then the error, epoch and end.
	for ask, want := range map[[2]int32]string{
		{0, 6}: "0 0 2", {2, 6}: "0 0 2", {4, -1}: "0 4 3", {6, 6}: "0 6 3", {7, 6}: "0 -1 -1", {-1, 6}: "0 -1 -1",
		{0, 5}: "74 -1 -1", {0, 7}: "75 -1 -1",
	} {
		got := n.Do(&kmsg.OffsetForLeaderEpochRequest{Version: 4, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
			Topic: "t", Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{LeaderEpoch: ask[0], CurrentLeaderEpoch: ask[1]}},
		}}}).(*kmsg.OffsetForLeaderEpochResponse).Topics[0].Partitions[0]
		n.want(fmt.Sprint(ask), want, got.ErrorCode, got.LeaderEpoch, got.EndOffset)
	}
}

func TestDeleteRecordsMovesTheStartForGood(t *testing.T) {
	n := startDataNode(t)
	n.CreateTopic("t", 1)
	n.CreateTopic("compacted", 1, "cleanup.policy=compact")
	n.write("t", 0, "a", "b", "c")
	n.want("up to 2, then to 1", "2 2", n.DeleteRecords("t", 0, 2).LowWatermark, n.DeleteRecords("t", 0, 1).LowWatermark)
	n.wantCode("past the end", kerr.OffsetOutOfRange, n.DeleteRecords("t", 0, 4).ErrorCode)
	n.wantCode("compacted", kerr.PolicyViolation, n.DeleteRecords("compacted", 0, 0).ErrorCode)
	n.restart()
	n.want("records", "[c]", n.Values("t", 0))
	n.wantCode("a deleted offset", kerr.OffsetOutOfRange, n.Fetch("t", 0, 1).ErrorCode)
	n.want("all", "3", n.DeleteRecords("t", 0, -1).LowWatermark)
	n.want("the next write", "3", n.Produce("t", 0, wiretest.Batch(nil, "d")).BaseOffset)
}

func TestRetentionAndCompactionRunByThemselves(t *testing.T) {
	n := startDataNode(t, "log.retention.check.interval.ms=5", "log.cleaner.backoff.ms=5")
	n.CreateTopic("old", 1)
	n.CreateTopic("keyed", 1, "cleanup.policy=compact", "internal.segment.bytes=100", "min.cleanable.dirty.ratio=0")
	n.Produce("old", 0, stampedBatch(record.None, 1000, "k", "from 1970"))
	for i, key := range []string{"a", "b", "a", "b", "c"} {
		n.Produce("keyed", 0, stampedBatch(record.Snappy, 1000, key, fmt.Sprint(key, i)))
	}
	n.await("retention", func() bool { return n.ListOffset("old", 0, -2).Offset == 1 })
	n.await("compaction", func() bool { return fmt.Sprint(n.Values("keyed", 0)) == "[a2 b3 c4]" })
}

func TestARecreatedTopicNeverShowsItsNamesakesRecords(t *testing.T) {
	n := startDataNode(t)
	oldID := n.CreateTopic("t", 1)
	producer := &record.Producer{ID: 1}
	n.Produce("t", 0, wiretest.Batch(producer, "old"))
	n.DeleteTopic("t")
	n.CreateTopic("t", 1)
	n.Produce("t", 0, wiretest.Batch(producer, "new"))
	for range 2 {
		req := wiretest.FetchRequest("t", 0)
		req.Version, req.Topics[0].TopicID = 13, oldID
		n.want("by name and by the old id", "[new] [0!100]", n.Values("t", 0), summary(n.Do(req)))
		n.restart()
	}
}

func TestDescribeLogDirsGivesTheSizesAskedFor(t *testing.T) {
	n := startDataNode(t)
	n.CreateTopic("sized", 2)
	n.write("sized", 1, "a")
	req := &kmsg.DescribeLogDirsRequest{Version: 4}
	dir := n.Do(req).(*kmsg.DescribeLogDirsResponse).Dirs[0]
	n.want("all", "0 69 true", dir.Topics[0].Partitions[0].Size, dir.Topics[0].Partitions[1].Size, dir.TotalBytes > 0)
	req.Topics = []kmsg.DescribeLogDirsRequestTopic{}
	n.want("none", "[]", n.Do(req).(*kmsg.DescribeLogDirsResponse).Dirs[0].Topics)
}
