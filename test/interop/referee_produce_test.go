//go:build interop

package interop

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func produceRequest(to topic, partition int32, records []byte) *kmsg.ProduceRequest {
	req := kmsg.NewPtrProduceRequest()
	req.Acks, req.TimeoutMillis = -1, 30_000
	req.Topics = []kmsg.ProduceRequestTopic{{
		Topic: to.name, TopicID: to.id,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: records}},
	}}
	return req
}

func (p *probe) produce(question string, to topic, b batch) {
	p.t.Helper()
	p.ask(question, produceRequest(to, 0, b.encode()))
}

func TestRefereeProduce(t *testing.T) {
	compare(t, kmsg.Produce, func(p *probe) {
		plain, one := p.topic("t", 2), newBatch(0).encode()
		for codec := range codecs {
			p.produce("codec "+codecs[codec].name, plain, newBatch(5, 9, 7).compressed(codec))
		}
		for _, acks := range []struct {
			name  string
			value int16
		}{{"1", 1}, {"2", 2}, {"-2", -2}} {
			req := produceRequest(plain, 0, one)
			req.Acks = acks.value
			p.ask("acks "+acks.name, req)
		}
		// Klamm shows consumers an acks=1 write once it is synced, which this one waits for.
		p.produce("acks all", plain, newBatch(1))
		p.readBack("stored", plain, 0)

		p.ask("unknown topic", produceRequest(p.missingTopic(), 0, one))
		p.ask("empty name and id", produceRequest(topic{}, 0, one))
		p.ask("unknown partition", produceRequest(plain, 2, one))
		p.ask("negative partition", produceRequest(plain, -1, one))
		p.ask("internal topic", produceRequest(p.offsetsTopic(), 0, one))

		req := produceRequest(p.missingTopic(), 0, one)
		req.Acks = 2
		p.ask("bad acks and unknown topic", req)

		req = produceRequest(plain, 1, one)
		req.Topics[0].Partitions = append(req.Topics[0].Partitions,
			kmsg.ProduceRequestTopicPartition{Partition: 0, Records: one[:30]}, kmsg.ProduceRequestTopicPartition{Partition: 7, Records: one})
		req.Topics = append(req.Topics, produceRequest(p.missingTopic(), 0, one).Topics...)
		p.ask("good and bad partitions together", req)

		req.Topics = nil
		p.ask("no topics", req)
	})
}

func TestRefereeProduceWithoutAcks(t *testing.T) {
	compare(t, kmsg.Produce, func(p *probe) {
		plain := p.topic("t", 1)
		send := func(question string, req *kmsg.ProduceRequest) {
			req.Version, req.Acks = p.version, 0
			check(p.t, p.conn.Send(p.t.Context(), req))
			p.produce("after "+question, plain, newBatch(1))
		}
		send("a good batch", produceRequest(plain, 0, newBatch(0).encode()))
		send("a bad batch", produceRequest(plain, 0, newBatch(0).with(func(b *batch) { b.NumRecords = 2 }).encode()))
		send("an unknown topic", produceRequest(p.missingTopic(), 0, newBatch(0).encode()))
		p.readBack("stored", plain, 0)
	})
}

func TestRefereeProduceBadBatches(t *testing.T) {
	good := newBatch(0, 1).encode()
	patched := func(position int, b byte) []byte {
		spoiled := slices.Clone(good)
		spoiled[position] = b
		return spoiled
	}
	withLength := func(length int32) []byte {
		spoiled := slices.Clone(good)
		binary.BigEndian.PutUint32(spoiled[8:], uint32(length))
		return spoiled
	}
	// Null records are left out: Kafka never answers them.
	raw := []struct {
		name    string
		records []byte
	}{
		{"empty records", []byte{}},
		{"ten bytes", good[:10]},
		{"half a header", good[:30]},
		{"last byte missing", good[:len(good)-1]},
		{"length 5", withLength(5)},
		{"length 30", withLength(30)},
		{"negative length", withLength(-1)},
		{"wrong CRC", patched(len(good)-2, 'x')},
		{"magic 3", patched(16, 3)},
		{"legacy message", legacyMessage()},
		{"two batches", slices.Concat(good, good)},
		{"three bytes after the batch", slices.Concat(good, []byte{1, 2, 3})},
		{"half a batch after the batch", slices.Concat(good, good[:30])},
	}
	changes := []struct {
		name   string
		change func(*batch)
	}{
		{"no records", func(b *batch) { b.records, b.NumRecords, b.LastOffsetDelta = nil, 0, -1 }},
		{"count too high", func(b *batch) { b.NumRecords = 3 }},
		{"count too low", func(b *batch) { b.NumRecords = 1 }},
		{"negative count", func(b *batch) { b.NumRecords = -1 }},
		{"a record missing", func(b *batch) { b.records = b.records[:1] }},
		{"a record too many", func(b *batch) { b.NumRecords, b.LastOffsetDelta = 1, 0 }},
		{"last offset delta too high", func(b *batch) { b.LastOffsetDelta = 5 }},
		{"offset deltas out of order", func(b *batch) { b.records[0].OffsetDelta, b.records[1].OffsetDelta = 1, 0 }},
		{"base offset not zero", func(b *batch) { b.FirstOffset = 7 }},
		{"garbage for records", func(b *batch) { b.records, b.Records = nil, bytes.Repeat([]byte{0x7e}, 20) }},
		{"control batch", func(b *batch) { b.Attributes |= controlBit }},
		{"transactional batch without a transaction", func(b *batch) { *b = b.from(1, 0, 0); b.Attributes |= transactionalBit }},
		{"producer id without a sequence", func(b *batch) { *b = b.from(1, 0, -1) }},
		{"unknown codec", func(b *batch) { b.Attributes = 5 }},
		{"log append time from the client", func(b *batch) { b.Attributes |= logAppendTimeBit }},
		{"delete horizon from the client", func(b *batch) { b.Attributes |= deleteHorizonBit }},
		{"leader epoch from the client", func(b *batch) { b.PartitionLeaderEpoch = 9 }},
		{"largest timestamp unset", func(b *batch) { b.MaxTimestamp = -1 }},
		{"largest timestamp too high", func(b *batch) { b.MaxTimestamp += 50 }},
	}
	compare(t, kmsg.Produce, func(p *probe) {
		// A partition for each, so that one difference does not shift all later offsets.
		plain := p.topic("t", int32(len(raw)+len(changes)))
		var partition int32
		for _, c := range raw {
			p.ask(c.name, produceRequest(plain, partition, c.records))
			p.readBack(c.name+", stored", plain, partition)
			partition++
		}
		for _, c := range changes {
			p.ask(c.name, produceRequest(plain, partition, newBatch(0, 1).with(c.change).encode()))
			p.ask(c.name+", gzip", produceRequest(plain, partition, newBatch(0, 1).compressed(gzipCodec).with(c.change).encode()))
			p.readBack(c.name+", stored", plain, partition)
			partition++
		}
	})
}

func TestRefereeProduceTopicRules(t *testing.T) {
	sized := func(valueBytes int) batch {
		return newBatch(0).with(func(b *batch) { b.records[0].Value = bytes.Repeat([]byte("x"), valueBytes) })
	}
	overhead := len(sized(500).encode()) - 500
	keyless := func() batch {
		return newBatch(0, 1, 2).with(func(b *batch) { b.records[0].Key, b.records[2].Key = nil, nil })
	}
	const day = int64(24 * time.Hour / time.Millisecond)
	untimed := newBatch(0).with(func(b *batch) { b.FirstTimestamp, b.MaxTimestamp = -1, -1 })

	compare(t, kmsg.Produce, func(p *probe) {
		small := p.topic("small", 1, "max.message.bytes=1000")
		p.produce("at the size limit", small, sized(1000-overhead))
		p.produce("over the size limit", small, sized(1001-overhead))
		p.produce("under the size limit once compressed", small, sized(5000).compressed(gzipCodec))
		p.produce("over the default size limit", p.topic("default", 1), sized(1<<20))
		p.produce("larger than a segment", p.topic("short", 1, "segment.bytes=1048576", "max.message.bytes=2000000"), sized(1<<20))

		compacted := p.topic("compacted", 1, "cleanup.policy=compact")
		p.produce("null keys on a compacted topic", compacted, keyless())
		p.produce("null keys on a compacted topic, gzip", compacted, keyless().compressed(gzipCodec))
		p.produce("empty key and null value on a compacted topic", compacted,
			newBatch(0).with(func(b *batch) { b.records[0].Key, b.records[0].Value = []byte{}, nil }))

		timely := p.topic("timely", 1, "message.timestamp.before.max.ms=172800000")
		p.produce("timestamp too old", timely, newBatch(0, -2*day))
		p.produce("timestamp too new", timely, newBatch(2*day, 0))
		p.produce("timestamp too new, gzip", timely, newBatch(2*day, 0).compressed(gzipCodec))
		p.produce("no timestamp", timely, untimed)
		p.readBack("stored with timestamp limits", timely, 0)

		stamped := p.topic("stamped", 1, "message.timestamp.type=LogAppendTime")
		p.produce("log append time", stamped, newBatch(0, 2*day))
		p.produce("log append time, gzip", stamped, newBatch(0, 1).compressed(gzipCodec))
		p.readBack("stored with log append time", stamped, 0)

		for _, compression := range []string{"uncompressed", "lz4", "zstd"} {
			to := p.topic(compression, 1, "compression.type="+compression, "max.message.bytes=1000")
			p.produce("plain into "+compression, to, newBatch(0, 1))
			p.produce("gzip into "+compression, to, newBatch(3, 2).compressed(gzipCodec))
			p.produce("large gzip into "+compression, to, sized(5000).compressed(gzipCodec))
			p.readBack("stored as "+compression, to, 0)
		}

		strict := p.topic("strict", 1, "min.insync.replicas=2")
		p.produce("fewer replicas than min.insync.replicas", strict, newBatch(0))
	})
}

func TestRefereeIdempotentProduce(t *testing.T) {
	compare(t, kmsg.Produce, func(p *probe) {
		plain, id := p.topic("t", 1), p.producerID()
		p.produce("first sequence not 0 on an empty log", p.topic("empty", 1), newBatch(0).from(id, 0, 5))
		p.produce("first", plain, newBatch(0, 1).from(id, 0, 0))
		p.produce("duplicate", plain, newBatch(0, 1).from(id, 0, 0))
		p.produce("same start, other length", plain, newBatch(0).from(id, 0, 0))
		p.produce("overlap", plain, newBatch(0, 1).from(id, 0, 1))
		p.produce("gap", plain, newBatch(0).from(id, 0, 3))
		for sequence := range int32(5) {
			p.write(plain, 0, newBatch(2).from(id, 0, 2+sequence))
		}
		p.produce("duplicate of the fifth last", plain, newBatch(2).from(id, 0, 2))
		p.produce("duplicate of the sixth last", plain, newBatch(0, 1).from(id, 0, 0))
		p.produce("new epoch, sequence not 0", plain, newBatch(0).from(id, 2, 7))
		p.produce("new epoch", plain, newBatch(0).from(id, 2, 0))
		p.produce("old epoch", plain, newBatch(0).from(id, 0, 7))
		p.produce("old epoch, duplicate", plain, newBatch(2).from(id, 0, 6))
		p.produce("negative epoch", plain, newBatch(0).from(id, -1, 1))

		late := p.producerID()
		p.produce("first sequence not 0 on a log with records", plain, newBatch(0, 1).from(late, 3, math.MaxInt32-2))
		p.produce("sequence wraps", plain, newBatch(0, 1).from(late, 3, math.MaxInt32))
		p.produce("duplicate across the wrap", plain, newBatch(0, 1).from(late, 3, math.MaxInt32))
		p.produce("after the wrap", plain, newBatch(0).from(late, 3, 1))
		p.readBack("stored", plain, 0)

		p.setUp(2, deleteRecordsRequest(plain, 0, -1))
		p.produce("duplicate of a deleted batch", plain, newBatch(0).from(late, 3, 1))
		p.produce("gap after all was deleted", plain, newBatch(0).from(id, 2, 9))
		p.produce("first sequence not 0 after all was deleted", plain, newBatch(0).from(p.producerID(), 0, 5))

		stamped := p.topic("stamped", 1, "message.timestamp.type=LogAppendTime")
		p.write(stamped, 0, newBatch(0).from(id, 0, 0))
		p.produce("duplicate with log append time", stamped, newBatch(0).from(id, 0, 0))
	})
}

func TestRefereeInitProducerID(t *testing.T) {
	compare(t, kmsg.InitProducerID, func(p *probe) {
		id := p.producerID()
		ask := func(question string, change func(*kmsg.InitProducerIDRequest)) {
			req := kmsg.NewPtrInitProducerIDRequest()
			change(req)
			if resp, ok := p.ask(question, req).(*kmsg.InitProducerIDResponse); ok && resp.ProducerID == id {
				p.answers[question]["ProducerID"] = "the same"
			}
		}
		ask("new", func(*kmsg.InitProducerIDRequest) {})
		ask("negative timeout", func(r *kmsg.InitProducerIDRequest) { r.TransactionTimeoutMillis = -1 })
		ask("with an id and an epoch", func(r *kmsg.InitProducerIDRequest) { r.ProducerID, r.ProducerEpoch = id, 0 })
		ask("with an id alone", func(r *kmsg.InitProducerIDRequest) { r.ProducerID = id })
		ask("with an epoch alone", func(r *kmsg.InitProducerIDRequest) { r.ProducerEpoch = 0 })
		ask("empty transactional id", func(r *kmsg.InitProducerIDRequest) { r.TransactionalID = new("") })
	})
}
