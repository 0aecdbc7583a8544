// Package record reads, checks and writes Kafka's record batches.
//
// Only format v2 is stored. A batch is a 61-byte header and its records, which
// are compressed as one stream when the header names a codec:
//
//	 0 int64  base offset         27 int64 base timestamp, or delete horizon
//	 8 int32  bytes that follow   35 int64 largest timestamp
//	12 int32  leader epoch        43 int64 producer id
//	16 int8   magic, always 2     51 int16 producer epoch
//	17 uint32 CRC-32C from 21 on  53 int32 base sequence
//	21 int16  attributes          57 int32 number of records
//	23 int32  last offset delta
package record

import (
	"encoding/binary"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/crc32c"
	"github.com/klamm-io/klamm/internal/kafka"
)

// HeaderSize is the size of a batch with no records.
const HeaderSize = 61

// Where the header's fields are.
const (
	atBaseOffset      = 0
	atLength          = 8
	atLeaderEpoch     = 12
	atMagic           = 16
	atCRC             = 17
	atAttributes      = 21
	atLastOffsetDelta = 23
	atBaseTimestamp   = 27
	atMaxTimestamp    = 35
	atProducerID      = 43
	atProducerEpoch   = 51
	atBaseSequence    = 53
	atCount           = 57

	// prefixSize covers the offset and the length, which the length leaves out.
	prefixSize = 12
	magicV2    = 2
	noSequence = -1
)

// The bits of the attributes field.
const (
	codecMask         = 0x07
	flagLogAppendTime = 0x08
	flagTransactional = 0x10
	flagControl       = 0x20
	flagDeleteHorizon = 0x40
)

// Batch is one v2 record batch. The accessors need only its first HeaderSize
// bytes and trust them: call CheckHeader first on bytes from a disk or a peer.
type Batch []byte

func (b Batch) int32At(at int) int32     { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64At(at int) int64     { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b Batch) setInt16(at int, v int16) { binary.BigEndian.PutUint16(b[at:], uint16(v)) }
func (b Batch) setInt32(at int, v int32) { binary.BigEndian.PutUint32(b[at:], uint32(v)) }
func (b Batch) setInt64(at int, v int64) { binary.BigEndian.PutUint64(b[at:], uint64(v)) }

// Every attribute in use is in the field's low byte.
func (b Batch) has(flag byte) bool { return b[atAttributes+1]&flag != 0 }
func (b Batch) set(flag byte)      { b[atAttributes+1] |= flag }
func (b Batch) unset(flag byte)    { b[atAttributes+1] &^= flag }

func (b Batch) setCodec(c Codec) {
	b.unset(codecMask)
	b.set(byte(c))
}

// Size returns the bytes of the whole batch, as its header states them.
func (b Batch) Size() int { return prefixSize + int(b.int32At(atLength)) }

// BaseOffset returns the first offset that the batch covers.
func (b Batch) BaseOffset() kafka.Offset { return kafka.Offset(b.int64At(atBaseOffset)) }

// LastOffset returns the last offset that the batch covers. Compaction may
// have removed the record that had it.
func (b Batch) LastOffset() kafka.Offset {
	return b.BaseOffset() + kafka.Offset(b.int32At(atLastOffsetDelta))
}

// LeaderEpoch returns the epoch of the leader that appended the batch.
func (b Batch) LeaderEpoch() kafka.LeaderEpoch { return kafka.LeaderEpoch(b.int32At(atLeaderEpoch)) }

// Codec returns how the records are compressed.
func (b Batch) Codec() Codec { return Codec(b[atAttributes+1] & codecMask) }

// Count returns the number of records.
func (b Batch) Count() int32 { return b.int32At(atCount) }

// BaseTimestamp returns the time that the records' own are relative to: the
// first record's, or the delete horizon if the batch has one.
func (b Batch) BaseTimestamp() kafka.Timestamp { return kafka.Timestamp(b.int64At(atBaseTimestamp)) }

// MaxTimestamp returns the largest timestamp of the records.
func (b Batch) MaxTimestamp() kafka.Timestamp { return kafka.Timestamp(b.int64At(atMaxTimestamp)) }

// LogAppendTime reports whether MaxTimestamp is the broker's time of the
// append, which then stands for every record's.
func (b Batch) LogAppendTime() bool { return b.has(flagLogAppendTime) }

// ProducerID returns the idempotent producer's id, or kafka.NoProducerID.
func (b Batch) ProducerID() kafka.ProducerID { return kafka.ProducerID(b.int64At(atProducerID)) }

// ProducerEpoch returns the idempotent producer's epoch.
func (b Batch) ProducerEpoch() kafka.ProducerEpoch {
	return kafka.ProducerEpoch(binary.BigEndian.Uint16(b[atProducerEpoch:]))
}

// BaseSequence returns the producer's number for the first record, or -1.
func (b Batch) BaseSequence() int32 { return b.int32At(atBaseSequence) }

// LastSequence returns the producer's number for the last offset, or -1.
// Sequences wrap from the largest int32 to zero.
func (b Batch) LastSequence() int32 {
	base := b.BaseSequence()
	if base < 0 {
		return noSequence
	}
	return (base + b.int32At(atLastOffsetDelta)) & math.MaxInt32
}

// IsControl reports whether the batch holds a broker's marker and no user data.
func (b Batch) IsControl() bool { return b.has(flagControl) }

// IsTransactional reports whether the batch belongs to a transaction.
func (b Batch) IsTransactional() bool { return b.has(flagTransactional) }

// DeleteHorizon returns the time from which compaction may drop the batch's
// tombstones, if an earlier compaction has set one.
func (b Batch) DeleteHorizon() (kafka.Timestamp, bool) {
	if !b.has(flagDeleteHorizon) {
		return kafka.NoTimestamp, false
	}
	return b.BaseTimestamp(), true
}

// Stamp gives the batch its place in a log. The CRC covers neither field.
func (b Batch) Stamp(base kafka.Offset, epoch kafka.LeaderEpoch) {
	b.setInt64(atBaseOffset, int64(base))
	b.setInt32(atLeaderEpoch, int32(epoch))
}

// CheckHeader checks that b starts with a header that a stored batch could
// have. It reads only the first HeaderSize bytes.
func (b Batch) CheckHeader() error {
	if len(b) < HeaderSize {
		return corrupt("a batch header takes %d bytes, but only %d are there", HeaderSize, len(b))
	}
	length, lastDelta, count := b.int32At(atLength), b.int32At(atLastOffsetDelta), b.Count()
	switch {
	case b[atMagic] != magicV2:
		return corrupt("the batch has format version %d, not %d", int8(b[atMagic]), magicV2)
	case length < HeaderSize-prefixSize || length > math.MaxInt32-prefixSize:
		return corrupt("the batch states an impossible length of %d bytes", length)
	case b.Codec() > Zstd:
		return corrupt("the batch names the unknown compression codec %d", b.Codec())
	case lastDelta < 0 || count < 0 || count-1 > lastDelta:
		return corrupt("the batch states %d records and a last offset delta of %d", count, lastDelta)
	case b.BaseOffset() < 0 || b.LastOffset() < 0:
		return corrupt("the batch states the impossible base offset %d", b.BaseOffset())
	}
	return nil
}

// CheckCRC checks the checksum of the batch that b starts with.
func (b Batch) CheckCRC() error {
	whole, err := b.whole()
	if err != nil {
		return err
	}
	return b.ExpectCRC(whole.checksum())
}

// HeaderCRC returns the CRC-32C of the header's part of what the batch's CRC covers.
// A batch can so be checked in pieces.
func (b Batch) HeaderCRC() uint32 { return b[:HeaderSize].checksum() }

// ExpectCRC fails unless the header states that CRC.
func (b Batch) ExpectCRC(actual uint32) error {
	if stored := uint32(b.int32At(atCRC)); stored != actual {
		return corrupt("the batch is damaged: it states the CRC %#08x, but its bytes give %#08x", stored, actual)
	}
	return nil
}

// whole cuts b to the size that its header states.
func (b Batch) whole() (Batch, error) {
	if len(b) < HeaderSize {
		return nil, corrupt("a batch header takes %d bytes, but only %d are there", HeaderSize, len(b))
	}
	size := b.Size()
	if size < HeaderSize || size > len(b) {
		return nil, corrupt("the batch states a size of %d bytes, but %d are there", size, len(b))
	}
	return b[:size], nil
}

func (b Batch) checksum() uint32 { return crc32c.Sum(b[atAttributes:]) }

// seal sets the length and the CRC once all else is written.
func (b Batch) seal() {
	b.setInt32(atLength, int32(len(b)-prefixSize))
	b.setInt32(atCRC, int32(b.checksum()))
}

// appendHeader appends the header of an empty batch from no known producer.
func appendHeader(dst []byte) Batch {
	dst = append(dst, make([]byte, HeaderSize)...)
	b := Batch(dst[len(dst)-HeaderSize:])
	b[atMagic] = magicV2
	b.Stamp(0, kafka.NoLeaderEpoch)
	b.setInt64(atBaseTimestamp, int64(kafka.NoTimestamp))
	b.setInt64(atMaxTimestamp, int64(kafka.NoTimestamp))
	b.setProducer(kafka.NoProducerID, kafka.NoProducerEpoch, noSequence)
	return dst
}

func (b Batch) setProducer(id kafka.ProducerID, epoch kafka.ProducerEpoch, baseSequence int32) {
	b.setInt64(atProducerID, int64(id))
	b.setInt16(atProducerEpoch, int16(epoch))
	b.setInt32(atBaseSequence, baseSequence)
}

func corrupt(format string, args ...any) error {
	return kafka.Errorf(kerr.CorruptMessage, format, args...)
}

func invalid(format string, args ...any) error {
	return kafka.Errorf(kerr.InvalidRecord, format, args...)
}
