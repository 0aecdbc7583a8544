package broker_test

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/wire/wiretest"
)

// Positions in a batch's header.
const atCRC, atAttributes, atMaxTimestamp, atCount = 17, 21, 35, 57

// patched overwrites a part of a batch, and makes its CRC right again.
func patched(b []byte, at int, with ...byte) []byte {
	copy(b[at:], with)
	binary.BigEndian.PutUint32(b[atCRC:], crc32.Checksum(b[atAttributes:], crc32.MakeTable(crc32.Castagnoli)))
	return b
}

func TestProduceInEveryVersionAndWithEveryAcks(t *testing.T) {
	n := startDataNode(t)
	id := n.CreateTopic("t", 1)
	for version := int16(3); version <= 13; version++ {
		req := wiretest.ProduceRequest("t", 0, wiretest.Batch(nil, "v"))
		req.Version, req.Topics[0].TopicID = version, id
		n.SendBytes(wiretest.Frame(req, -1)) // a reply would upset the order of the next
		for i, acks := range []int16{1, -1} {
			req.Acks = acks
			p := n.Do(req).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
			n.want(fmt.Sprint("v", version), fmt.Sprint(0, 3*int(version-3)+1+i, -1), p.ErrorCode, p.BaseOffset, p.LogAppendTime)
		}
	}
	n.want("records", "33", len(n.Values("t", 0)))
	n.SendBytes(wiretest.Frame(wiretest.ProduceRequest("unknown", 0, wiretest.Batch(nil, "v")), -1))
	n.WantClosed()
}

func TestOldMessageFormatsAreConverted(t *testing.T) {
	n := startDataNode(t)
	n.CreateTopic("t", 1)
	message := (&kmsg.MessageV0{Value: []byte("old")}).AppendTo(nil)
	binary.BigEndian.PutUint32(message[8:], uint32(len(message)-12))
	binary.BigEndian.PutUint32(message[12:], crc32.ChecksumIEEE(message[16:]))
	for version := range int16(3) {
		req := wiretest.ProduceRequest("t", -1, message)
		req.Version = version
		n.Do(req)
	}
	n.wantCode("in a new version", kerr.InvalidRecord, n.Produce("t", 0, message).ErrorCode)
	n.want("records", "[old old old]", n.Values("t", 0))
}

func TestBatchesAreStoredInTheProducersCodecOrTheTopics(t *testing.T) {
	n := startDataNode(t)
	n.CreateTopic("kept", 1)
	n.CreateTopic("lz4", 1, "compression.type=lz4")
	for i, codec := range []record.Codec{record.None, record.Gzip, record.Snappy, record.LZ4, record.Zstd} {
		sent := stampedBatch(codec, 1000, "k", "v")
		n.Produce("kept", 0, sent)
		n.Produce("lz4", 0, sent)
		n.want("as sent", "true", slices.Equal(n.Fetch("kept", 0, int64(i)).RecordBatches[atCRC:], sent[atCRC:]))
		n.want("recompressed", fmt.Sprint(record.LZ4), record.Batch(n.Fetch("lz4", 0, int64(i)).RecordBatches).Codec())
	}
	n.want("records", "[v v v v v] [v v v v v]", n.Values("kept", 0), n.Values("lz4", 0))
}

func TestTimestampsAreTheProducersOrTheBrokers(t *testing.T) {
	n := startDataNode(t)
	n.CreateTopic("created", 1)
	n.CreateTopic("appended", 1, "message.timestamp.type=LogAppendTime")
	n.Produce("created", 0, patched(stampedBatch(record.None, 1000, "k", "v"), atMaxTimestamp, slices.Repeat([]byte{0xff}, 8)...))
	records, _, _ := n.Consume("created", 0)
	n.want("with the maximum left unset", "1000 1000", records[0].Timestamp, record.Batch(n.Fetch("created", 0, 0).RecordBatches).MaxTimestamp())

	before := time.Now().UnixMilli()
	stamped := n.Produce("appended", 0, stampedBatch(record.Gzip, 1000, "k", "v")).LogAppendTime
	records, _, _ = n.Consume("appended", 0)
	n.want("the broker's", "true true", stamped >= before, records[0].Timestamp == stamped)
}

func TestARefusedBatchStoresNothingAndSparesTheOthers(t *testing.T) {
	n := startDataNode(t)
	n.CreateTopic("t", 2, "max.message.bytes=1000", "internal.segment.bytes=500", "cleanup.policy=compact")
	sound := func() []byte { return stampedBatch(record.None, 1000, "k", "v") }
	flipped := sound()
	flipped[len(flipped)-2] ^= 1
	for name, c := range map[string]struct {
		batch []byte
		want  *kerr.Error
	}{
		"wrong CRC":      {flipped, kerr.CorruptMessage},
		"null":           {nil, kerr.InvalidRecord},
		"cut short":      {sound()[:65], kerr.InvalidRecord},
		"two batches":    {append(sound(), sound()...), kerr.InvalidRecord},
		"wrong count":    {patched(sound(), atCount+3, 2), kerr.InvalidRecord},
		"control":        {patched(sound(), atAttributes+1, 0x20), kerr.InvalidRecord},
		"no key":         {wiretest.Batch(nil, "v"), kerr.InvalidRecord},
		"far future":     {stampedBatch(record.None, 1<<50, "k", "v"), kerr.InvalidTimestamp},
		"too large":      {stampedBatch(record.None, 1000, "k", strings.Repeat("v", 1000)), kerr.MessageTooLarge},
		"over a segment": {stampedBatch(record.None, 1000, "k", strings.Repeat("v", 500)), kerr.RecordListTooLarge},
	} {
		got := n.Do(wiretest.ProduceRequest("t", -1, c.batch, sound(), sound())).(*kmsg.ProduceResponse).Topics[0].Partitions
		n.want(name, fmt.Sprint(c.want.Code, -1, 0, kerr.UnknownTopicOrPartition.Code), got[0].ErrorCode, got[0].BaseOffset, got[1].ErrorCode, got[2].ErrorCode)
	}
	code := func(version, acks int16, batch []byte) int16 {
		req := wiretest.ProduceRequest("t", acks, batch)
		req.Version = version
		return n.Do(req).(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode
	}
	n.wantCode("acks=2", kerr.InvalidRequiredAcks, code(12, 2, sound()))
	n.wantCode("zstd in v6", kerr.UnsupportedCompressionType, code(6, 1, stampedBatch(record.Zstd, 1000, "k", "v")))
	n.wantCode("no topic id", kerr.UnknownTopicID, code(13, 1, sound()))
	n.Do(&kmsg.FindCoordinatorRequest{CoordinatorKey: "g"})
	n.wantCode("an internal topic", kerr.InvalidTopicException, n.Produce(kafka.OffsetsTopic, 0, sound()).ErrorCode)
	n.want("ends", "0 10", n.ListOffset("t", 0, -1).Offset, n.ListOffset("t", 1, -1).Offset)
}

func TestRetriesGetTheirFirstOffsetAlsoAfterARestart(t *testing.T) {
	n := startDataNode(t)
	n.CreateTopic("t", 1)
	newID := func() kafka.ProducerID {
		return kafka.ProducerID(n.Do(kmsg.NewPtrInitProducerIDRequest()).(*kmsg.InitProducerIDResponse).ProducerID)
	}
	id := newID()
	send := func(id kafka.ProducerID, epoch kafka.ProducerEpoch, sequence int32) string {
		p := n.Produce("t", 0, wiretest.Batch(&record.Producer{ID: id, Epoch: epoch, BaseSequence: sequence}, "v"))
		if p.ErrorCode != 0 {
			return kerr.TypedErrorForCode(p.ErrorCode).Message
		}
		return fmt.Sprint(p.BaseOffset)
	}
	const outOfOrder = "OUT_OF_ORDER_SEQUENCE_NUMBER"
	n.want("a second batch on a log that was never written", outOfOrder, send(id, 0, 1))
	for sequence := range int32(6) {
		send(id, 0, sequence)
	}
	for range 2 {
		n.want("the last five", "1 5", send(id, 0, 1), send(id, 0, 5))
		n.want("an older one, and a gap", outOfOrder+" "+outOfOrder, send(id, 0, 0), send(id, 0, 7))
		n.restart()
	}
	n.want("a new epoch, then the old", "6 INVALID_PRODUCER_EPOCH", send(id, 1, 0), send(id, 0, 6))
	n.want("an unknown producer", "7", send(newID(), 0, 40))
}

func TestProducingAllocatesNothing(t *testing.T) {
	n := startDataNode(t)
	n.CreateTopic("t", 1)
	req := wiretest.ProduceRequest("t", 1, wiretest.Batch(nil, slices.Repeat([]string{"value"}, 1000)...))
	n.Send(req)
	frame, reply := wiretest.Frame(req, 0), make([]byte, 8+len(n.Next()))
	allocations := testing.AllocsPerRun(200, func() {
		_, _ = n.Write(frame)
		if _, err := io.ReadFull(n.Conn, reply); err != nil {
			t.Fatal(err)
		}
	})
	limit := 0.0
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		limit = 10 // the race detector makes pools drop a part of what they get
	}
	if allocations > limit {
		t.Errorf("a request of 1,000 records allocates %v times, want %v", allocations, limit)
	}
}
