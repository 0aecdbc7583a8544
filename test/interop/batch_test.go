//go:build interop

package interop

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Batches are made and read here with franz-go alone, so that a mistake in
// Klamm's own batch code cannot cancel itself out.

const (
	batchHeaderBytes = 61

	codecBits        = 0x07
	logAppendTimeBit = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
	deleteHorizonBit = 0x40
)

// codecs has Kafka's names, at the index of their number in a batch's attributes.
var codecs = []struct {
	name  string
	codec kgo.CompressionCodec
}{
	{"none", kgo.NoCompression()},
	{"gzip", kgo.GzipCompression()},
	{"snappy", kgo.SnappyCompression()},
	{"lz4", kgo.Lz4Compression()},
	{"zstd", kgo.ZstdCompression()},
}

const gzipCodec, zstdCodec = 1, 4

// baseTime is the timestamp that test records count from, in milliseconds. It
// is too far back to be mistaken for a broker's clock and too recent for retention.
var baseTime = time.Now().Add(-24 * time.Hour).UnixMilli()

// A batch can be spoiled field by field before it is encoded.
type batch struct {
	kmsg.RecordBatch
	records []kmsg.Record
}

// newBatch has one record for each time, given in milliseconds after baseTime.
func newBatch(times ...int64) batch {
	b := batch{RecordBatch: kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: int32(len(times)), LastOffsetDelta: int32(len(times) - 1), MaxTimestamp: -1,
	}}
	for i, at := range times {
		b.FirstTimestamp = baseTime + times[0]
		b.MaxTimestamp = max(b.MaxTimestamp, baseTime+at)
		b.records = append(b.records, kmsg.Record{
			OffsetDelta: int32(i), TimestampDelta64: at - times[0],
			Key: fmt.Appendf(nil, "k%d", i), Value: fmt.Appendf(nil, "v%d", i),
		})
	}
	return b
}

func (b batch) with(change func(*batch)) batch {
	change(&b)
	return b
}

func (b batch) compressed(codec int) batch {
	b.Attributes |= int16(codec)
	return b
}

func (b batch) from(producerID int64, epoch int16, sequence int32) batch {
	b.ProducerID, b.ProducerEpoch, b.FirstSequence = producerID, epoch, sequence
	return b
}

// encode appends the records to any bytes already in Records. It compresses
// only if there are none, so those bytes can stand in for a damaged stream.
func (b batch) encode() []byte {
	var plain []byte
	for _, r := range b.records {
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		plain = r.AppendTo(plain)
	}
	if codec := int(b.Attributes & codecBits); codec > 0 && codec < len(codecs) && b.Records == nil {
		compressor, err := kgo.DefaultCompressor(codecs[codec].codec)
		if err != nil {
			panic(err)
		}
		plain, _ = compressor.Compress(new(bytes.Buffer), plain)
	}
	b.Records = append(b.Records, plain...)
	b.Length = int32(batchHeaderBytes - 12 + len(b.Records))
	encoded := b.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[17:], batchCRC(encoded))
	return encoded
}

func batchCRC(encoded []byte) uint32 {
	return crc32.Checksum(encoded[21:], crc32.MakeTable(crc32.Castagnoli))
}

// legacyMessage is one message in the format before batches.
func legacyMessage() []byte {
	message := kmsg.MessageV1{Magic: 1, Timestamp: baseTime, Key: []byte("k"), Value: []byte("v")}
	encoded := message.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[8:], uint32(len(encoded)-12))
	binary.BigEndian.PutUint32(encoded[12:], crc32.ChecksumIEEE(encoded[16:]))
	return encoded
}

// wholeBatches leaves out a cut batch at the end, as consumers do.
func wholeBatches(data []byte) [][]byte {
	var batches [][]byte
	for len(data) >= batchHeaderBytes {
		size := 12 + int(binary.BigEndian.Uint32(data[8:]))
		if size > len(data) {
			break
		}
		batches, data = append(batches, data[:size]), data[size:]
	}
	return batches
}

// describeBatch gives all that a consumer can learn from a batch, but for the
// producer's id and the broker's clock.
func describeBatch(encoded []byte) string {
	var b kmsg.RecordBatch
	if err := b.ReadFrom(encoded); err != nil {
		return err.Error()
	}
	if uint32(b.CRC) != batchCRC(encoded) {
		return "wrong CRC"
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%d-%d epoch %d attributes %#x max %s", b.FirstOffset, b.FirstOffset+int64(b.LastOffsetDelta),
		b.PartitionLeaderEpoch, b.Attributes, describeTime(b.MaxTimestamp))
	if b.ProducerID >= 0 {
		fmt.Fprintf(&text, " producer epoch %d sequence %d", b.ProducerEpoch, b.FirstSequence)
	}
	records, err := kgo.DefaultDecompressor().Decompress(b.Records, kgo.CompressionCodecType(b.Attributes&codecBits))
	if err != nil {
		return err.Error()
	}
	for len(records) > 0 {
		length, n := binary.Varint(records)
		var r kmsg.Record
		if err := r.ReadFrom(records); err != nil {
			return err.Error()
		}
		records = records[n+int(length):]
		at := b.FirstTimestamp + r.TimestampDelta64
		if b.Attributes&logAppendTimeBit != 0 {
			at = b.MaxTimestamp
		}
		fmt.Fprintf(&text, " (+%d %s %s=%.8s)", r.OffsetDelta, describeTime(at), r.Key, r.Value)
	}
	return text.String()
}

func describeTime(ms int64) string {
	switch {
	case time.Since(time.UnixMilli(ms)).Abs() < 10*time.Minute:
		return "now"
	case ms >= baseTime:
		return fmt.Sprintf("T+%d", ms-baseTime)
	default:
		return fmt.Sprint(ms)
	}
}

func atTime(msAfterBase int64) time.Time { return time.UnixMilli(baseTime + msAfterBase) }
