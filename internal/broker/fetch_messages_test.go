package broker_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/wire/wiretest"
)

// oldFetch reads the topic "t" with one limit for each partition.
func oldFetch(version int16, partitionBytes int32, offsets ...int64) *kmsg.FetchRequest {
	req := wiretest.FetchRequest("t", offsets...)
	req.Version = version
	for i := range req.Topics[0].Partitions {
		req.Topics[0].Partitions[i].PartitionMaxBytes = partitionBytes
	}
	return req
}

// messageOffsets gives for each partition the offsets that franz-go reads, its
// error, or "cut" if it has bytes but no whole message.
func messageOffsets(resp kmsg.Response) (parts []string) {
	for _, p := range resp.(*kmsg.FetchResponse).Topics[0].Partitions {
		got, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &p, kgo.DefaultDecompressor(), nil)
		var offsets []int64
		for _, r := range got.Records {
			offsets = append(offsets, r.Offset)
		}
		switch {
		case got.Err != nil:
			parts = append(parts, strings.Split(got.Err.Error(), ":")[0])
		case len(offsets) == 0 && len(p.RecordBatches) > 0:
			parts = append(parts, "cut")
		default:
			parts = append(parts, fmt.Sprint(offsets))
		}
	}
	return parts
}

func TestOldFetchRepliesAreWhatKmsgEncodes(t *testing.T) {
	n := startDataNode(t)
	n.CreateTopic("t", 3)
	n.Produce("t", 0, stampedBatch(record.Zstd, 1000, "k", "v"))
	for version := range int16(4) {
		message := (&kmsg.MessageV0{MessageSize: 16, Key: []byte("k"), Value: []byte("v")}).AppendTo(nil)
		if version >= 2 {
			message = (&kmsg.MessageV1{MessageSize: 24, Magic: 1, Timestamp: 1000, Key: []byte("k"), Value: []byte("v")}).AppendTo(nil)
		}
		want := kmsg.FetchResponse{Version: version, Topics: []kmsg.FetchResponseTopic{{Topic: "t", Partitions: []kmsg.FetchResponseTopicPartition{
			{Partition: 0, HighWatermark: 1, RecordBatches: withMessageCRC(message)},
			{Partition: 1, RecordBatches: []byte{}},
			{Partition: 2, HighWatermark: -1, ErrorCode: kerr.OffsetOutOfRange.Code, RecordBatches: []byte{}},
			{Partition: 3, HighWatermark: -1, ErrorCode: kerr.UnknownTopicOrPartition.Code, RecordBatches: []byte{}},
		}}}}
		req := oldFetch(version, 1000, 0, 0, 9, 0)
		req.ReplicaID = int32(version) - 2 // some old consumers leave it at 0
		n.Send(req)
		if got, want := n.Body(req), want.AppendTo(nil); !bytes.Equal(got, want) {
			t.Errorf("v%d:\n got %x\nwant %x", version, got, want)
		}
	}
}

func TestAnOldFetchIsCutBetweenMessagesAndTellsOfOneTooLarge(t *testing.T) {
	n := startDataNode(t)
	n.CreateTopic("t", 2)
	small, large := strings.Repeat("s", 66), strings.Repeat("l", 966) // 100 and 1,000 bytes in format v1
	for partition := range int32(2) {
		n.Produce("t", partition, wiretest.Batch(nil, small, small, small, large, small))
	}
	ask := func(req *kmsg.FetchRequest) []string { return messageOffsets(n.Do(req)) }
	n.want("parts of a batch", "[[0 1] [1 2]]", ask(oldFetch(2, 299, 0, 1)))
	n.want("up to the large one, and at it", "[[2] cut]", ask(oldFetch(2, 999, 2, 3)))
	n.want("the same in v0", "[cut [2]]", ask(oldFetch(0, 900, 3, 2)))
	n.want("with just the room", "[[3] [3]]", ask(oldFetch(2, 1000, 3, 3)))
	n.want("v3 gets the first of the reply at any size", "[[3] []]", ask(oldFetch(3, 0, 3, 3)))
	req := oldFetch(3, 1<<20, 2, 0)
	req.MaxBytes = 1399
	n.want("v3 limits the reply", "[[2 3 4] [0]]", ask(req))
}

func TestAMessageTooLargeToConvertIsAnError(t *testing.T) {
	n := startDataNode(t)
	n.CreateTopic("t", 1)
	n.Produce("t", 0, stampedBatch(record.Zstd, 1000, "k", strings.Repeat("v", record.MaxMessageBytes)))
	n.write("t", 0, "next")
	n.want("in v2, v3 and after it", "[cut] [MESSAGE_TOO_LARGE] [MESSAGE_TOO_LARGE] [[1]]",
		messageOffsets(n.Do(oldFetch(2, 1<<20, 0))), messageOffsets(n.Do(oldFetch(2, 1<<30, 0))),
		messageOffsets(n.Do(oldFetch(3, 1<<20, 0))), messageOffsets(n.Do(oldFetch(3, 1<<20, 1))))
}

func TestOldRepliesAreBoundedAndEveryPartitionGetsItsTurn(t *testing.T) {
	n := startDataNode(t, "message.max.bytes=10000000")
	n.CreateTopic("t", 3)
	noise := make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	n.Produce("t", 0, wiretest.Batch(nil, slices.Repeat([]string{string(noise[:1<<20])}, 5)...))
	n.Produce("t", 1, stampedBatch(record.Snappy, 1000, "k", string(noise)))
	n.Produce("t", 2, wiretest.Batch(nil, string(noise[:3<<20])))
	// These replies are together far more than may be unsent at once.
	seen := map[string]bool{}
	for i := 0; i < 30 || len(seen) < 3 && i < 300; i++ {
		seen[fmt.Sprint(messageOffsets(n.Do(oldFetch(2, 1<<30, 0, 0, 0))))] = true
	}
	n.want("the replies", "map[[[0 1 2] [] []]:true [[] [0] []]:true [[] [] [0]]:true]", seen)
}

func TestOldClientsThatDoNotReadOnlySlowTheOthers(t *testing.T) {
	n := startDataNode(t, "socket.send.buffer.bytes=4096")
	n.CreateTopic("t", 1)
	for range 5 {
		n.Produce("t", 0, wiretest.Batch(nil, slices.Repeat([]string{strings.Repeat("v", 10_000)}, 100)...))
	}
	n.write("t", 0, strings.Repeat("v", 500_000))
	replyBytes := func(c *wiretest.Conn) (size uint32) {
		c.Send(oldFetch(0, 1<<30, 0))
		if err := binary.Read(c, binary.BigEndian, &size); err != nil {
			t.Fatal(err)
		}
		return size
	}
	var stalled []*wiretest.Conn
	for range 16 {
		stalled = append(stalled, n.dial())
		n.want("a reply of about 4 MiB", "3", replyBytes(stalled[len(stalled)-1])>>20)
	}
	n.want("the next reply", "[[0 1 2 3 4 5]]", messageOffsets(n.Do(oldFetch(0, 1<<30, 0))))
	waiting, large := n.dial(), oldFetch(0, 1<<30, 500)
	waiting.Send(large)
	n.want("one while a large message waits", "[[1 2 3 4 5 6]]", messageOffsets(n.Do(oldFetch(0, 1<<30, 1))))
	for _, c := range stalled {
		_ = c.Close()
	}
	n.want("the large message", "[[500]]", messageOffsets(waiting.Receive(large)))
}

func TestAnOldLongPollEndsWithAMessageOrItsTime(t *testing.T) {
	n := startDataNode(t)
	n.CreateTopic("t", 1)
	n.write("t", 0, "a")
	consumer, req := n.dial(), oldFetch(1, 1000, 0)
	req.MaxWaitMillis, req.MinBytes = 10, 1000
	n.want("with too little", "[[0]]", messageOffsets(consumer.Do(req)))
	req = oldFetch(1, 1000, 1)
	req.MaxWaitMillis = 300_000
	consumer.Send(req)
	n.write("t", 0, "b")
	n.want("with enough", "[[1]]", messageOffsets(consumer.Receive(req)))
}

func TestAnOldConsumerPassesWhatCompactionHasEmptied(t *testing.T) {
	n := startDataNode(t, "log.cleaner.backoff.ms=5")
	n.CreateTopic("t", 1, "cleanup.policy=compact", "internal.segment.bytes=150", "min.cleanable.dirty.ratio=0")
	// The first batch loses its last record. The second is a producer's last, and stays empty.
	for i, keys := range []string{"ab", "c", "bc", "d"} {
		b := record.Builder{Producer: &record.Producer{ID: 1, BaseSequence: []int32{0, 0, 2, 4}[i]}}
		if i == 1 {
			b.Producer.ID = 2
		}
		for _, key := range keys {
			b.Add(1000, []byte{byte(key)}, fmt.Append(nil, string(key), i))
		}
		n.want("writing", "0", n.Produce("t", 0, b.Build()).ErrorCode)
	}
	n.await("compaction", func() bool { return fmt.Sprint(n.Values("t", 0)) == "[a0 b2 c2 d3]" })
	n.want("from the gap, with room for one", "[[3]]", messageOffsets(n.Do(oldFetch(0, 30, 1))))
	n.want("all", "[[0 3 4 5]]", messageOffsets(n.Do(oldFetch(0, 1000, 0))))
}
