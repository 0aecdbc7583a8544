package record

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

// A fault is a change to a sound batch of three records, and the answer to it.
type fault struct {
	name  string
	want  *kerr.Error
	draft func(*kmsg.RecordBatch) // before compression and the CRC
	raw   func([]byte) []byte     // after them
	rules func(*Rules)
}

func (f fault) apply(p packing) ([]byte, Rules) {
	b, rules := draft(threeEntries()), defaultRules()
	if f.draft != nil {
		f.draft(b)
	}
	raw := p.encode(b)
	if f.raw != nil {
		raw = f.raw(raw)
	}
	if f.rules != nil {
		f.rules(&rules)
	}
	return raw, rules
}

func oneRecord(raw ...byte) func(*kmsg.RecordBatch) {
	return func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta, b.Records = 1, 0, raw }
}

func changeEntries(change func([]entry)) func(*kmsg.RecordBatch) {
	return func(b *kmsg.RecordBatch) {
		entries := threeEntries()
		change(entries)
		*b = *draft(entries)
	}
}

func setByte(at int, to byte) func([]byte) []byte {
	return func(b []byte) []byte { b[at] = to; return b }
}

func setLength(to int32) func([]byte) []byte {
	return func(b []byte) []byte { Batch(b).setInt32(atLength, to); return b }
}

func faults() []fault {
	type batch = kmsg.RecordBatch
	bad, damaged := kerr.InvalidRecord, kerr.CorruptMessage
	const null = 1 // -1 as a zigzag varint; n >= 0 is 2n
	return []fault{
		{name: "sound"},
		{name: "no bytes", want: bad, raw: func([]byte) []byte { return []byte{} }},
		{name: "5 bytes", want: bad, raw: func(b []byte) []byte { return b[:5] }},
		{name: "14 bytes", want: bad, raw: func(b []byte) []byte { return b[:14] }},
		{name: "half a header", want: bad, raw: func(b []byte) []byte { return b[:30] }},
		{name: "last byte missing", want: bad, raw: func(b []byte) []byte { return b[:len(b)-1] }},
		{name: "two batches", want: bad, raw: func(b []byte) []byte { return slices.Concat(b, b) }},
		{name: "half a second batch", want: bad, raw: func(b []byte) []byte { return slices.Concat(b, b[:40]) }},
		{name: "negative length", want: damaged, raw: setLength(-5)},
		{name: "length 5", want: damaged, raw: setLength(5)},
		{name: "length within the header", want: damaged, raw: func(b []byte) []byte { return setLength(30)(b)[:42] }},
		{name: "largest length", want: bad, raw: setLength(math.MaxInt32)},
		{name: "magic 1", want: bad, raw: setByte(atMagic, 1)},
		{name: "magic 3", want: damaged, raw: setByte(atMagic, 3)},
		{name: "magic -1", want: damaged, raw: setByte(atMagic, 0xff)},
		{name: "wrong CRC", want: damaged, raw: func(b []byte) []byte { b[atCRC]++; return b }},
		{name: "flipped bit", want: damaged, raw: func(b []byte) []byte { b[len(b)-1] ^= 1; return b }},
		{name: "too large", want: kerr.MessageTooLarge, rules: func(r *Rules) { r.MaxBytes = 70 }},
		{name: "codec 5", want: bad, raw: func(b []byte) []byte { return resealed(setByte(atAttributes+1, 5)(b)) }},
		{name: "base offset", want: bad, draft: func(b *batch) { b.FirstOffset = 7 }},
		{name: "no records", want: bad, draft: func(b *batch) { b.NumRecords, b.LastOffsetDelta, b.Records = 0, -1, nil }},
		{name: "negative count", want: bad, draft: func(b *batch) { b.NumRecords, b.LastOffsetDelta = -2, -3 }},
		{name: "wrong last offset delta", want: bad, draft: func(b *batch) { b.LastOffsetDelta = 9 }},
		{name: "count too low", want: bad, draft: func(b *batch) { b.NumRecords, b.LastOffsetDelta = 2, 1 }},
		{name: "count too high", want: bad, draft: func(b *batch) { b.NumRecords, b.LastOffsetDelta = 4, 3 }},
		{name: "largest count", want: bad, draft: func(b *batch) { b.NumRecords, b.LastOffsetDelta = math.MaxInt32, math.MaxInt32-1 }},
		{name: "byte after the records", want: bad, draft: func(b *batch) { b.Records = append(b.Records, 0) }},
		{name: "offset delta repeats", want: bad, draft: changeEntries(func(e []entry) { e[1].offset = 0 })},
		{name: "offset delta jumps", want: bad, draft: changeEntries(func(e []entry) { e[2].offset = 5 })},
		{name: "control batch", want: bad, draft: func(b *batch) { b.Attributes = flagControl }},
		{name: "producer without sequence", want: bad, draft: func(b *batch) { b.ProducerID, b.ProducerEpoch = 5, 0 }},
		{name: "delete horizon", draft: func(b *batch) { b.Attributes = flagDeleteHorizon }},
		{name: "append time", draft: func(b *batch) { b.Attributes = flagLogAppendTime }},
		{
			name: "append time on such a topic", want: kerr.InvalidTimestamp,
			draft: func(b *batch) { b.Attributes = flagLogAppendTime }, rules: func(r *Rules) { r.LogAppendTime = true },
		},

		{name: "smallest record", draft: oneRecord(withLength(0, 0, 0, null, null, 0)...)},
		{name: "padded varint", draft: oneRecord(withLength(0, 0, 0x80, 0, null, null, 0)...)},
		{name: "record of no length", want: bad, draft: oneRecord(0)},
		{name: "record of negative length", want: bad, draft: oneRecord(null, 0, 0, 0, null, null, 0)},
		{name: "record longer than the batch", want: bad, draft: oneRecord(40, 0, 0, 0, null, null, 0)},
		{name: "record longer than its fields", want: bad, draft: oneRecord(withLength(0, 0, 0, null, null, 0, 0)...)},
		{name: "record without header count", want: bad, draft: oneRecord(withLength(0, 0, 0, null, null)...)},
		{name: "endless varint", want: bad, draft: oneRecord(withLength(0, 0, 0x80, 0x80, 0x80, 0x80, 0x80, 0, null, null, 0)...)},
		{name: "key past the record", want: bad, draft: oneRecord(withLength(0, 0, 0, 20, null, 0)...)},
		{name: "key length -2", want: bad, draft: oneRecord(withLength(0, 0, 0, 3, null, 0)...)},
		{name: "value past the record", want: bad, draft: oneRecord(withLength(0, 0, 0, null, 0xfe, 0xff, 0xff, 0xff, 0x0f, 0)...)},
		{name: "negative header count", want: bad, draft: oneRecord(withLength(0, 0, 0, null, null, null)...)},
		{name: "header missing", want: bad, draft: oneRecord(withLength(0, 0, 0, null, null, 4, 0, 0)...)},
		{name: "null header key", want: bad, draft: oneRecord(withLength(0, 0, 0, null, null, 2, null, 0)...)},
		{name: "header value past the record", want: bad, draft: oneRecord(withLength(0, 0, 0, null, null, 2, 0, 8)...)},

		{name: "empty key when compacted", rules: func(r *Rules) { r.RequireKeys = true }},
		{
			name: "null key when compacted", want: bad,
			draft: changeEntries(func(e []entry) { e[1].key = nil }), rules: func(r *Rules) { r.RequireKeys = true },
		},
		{
			name: "null key and late", want: kerr.InvalidTimestamp,
			draft: changeEntries(func(e []entry) { e[0].key, e[2].timestamp = nil, 2*now }), rules: func(r *Rules) { r.RequireKeys = true },
		},
		{name: "late", want: kerr.InvalidTimestamp, draft: changeEntries(func(e []entry) { e[2].timestamp = 2 * now })},
		{name: "early", want: kerr.InvalidTimestamp, rules: func(r *Rules) { r.MaxBeforeMs = 29 }},
		{name: "before 1970", draft: changeEntries(func(e []entry) { e[2].timestamp = -5000 })},
		{
			name:  "no timestamps",
			draft: changeEntries(func(e []entry) { e[0].timestamp, e[1].timestamp, e[2].timestamp = -1, -1, -1 }), rules: func(r *Rules) { r.MaxBeforeMs = 29 },
		},
		{name: "late when stamped", draft: changeEntries(func(e []entry) { e[2].timestamp = 2 * now }), rules: func(r *Rules) { r.LogAppendTime = true }},
	}
}

func TestAdmitAnswersFaultsWithKafkasCodes(t *testing.T) {
	for _, f := range faults() {
		for _, p := range packings {
			t.Run(f.name+"/"+p.name, func(t *testing.T) {
				_, err := Admit(f.apply(p))
				wantCode(t, err, f.want)
			})
		}
	}
}

func TestTimestampLimitsAreInclusive(t *testing.T) {
	for _, c := range []struct {
		ts, before, after int64
		want              *kerr.Error
	}{
		{now - 10, 10, 20, nil},
		{now - 11, 10, 20, kerr.InvalidTimestamp},
		{now + 20, 10, 20, nil},
		{now + 21, 10, 20, kerr.InvalidTimestamp},
		{math.MaxInt64, 0, math.MaxInt64, nil},
		{math.MinInt64, 10, math.MaxInt64, kerr.InvalidTimestamp},
	} {
		rules := defaultRules()
		rules.MaxBeforeMs, rules.MaxAfterMs = c.before, c.after
		_, err := Admit(plainPacking.encode(draft([]entry{{timestamp: c.ts}})), rules)
		wantCode(t, err, c.want)
	}
}

func TestRefusedRecordsAreListedUpToALimit(t *testing.T) {
	var b Builder
	b.Add(now, []byte("k"), nil)
	for range MaxListedRecords + 5 {
		b.Add(now, nil, nil)
	}
	b.Add(2*now, []byte("k"), nil)
	rules := defaultRules()
	rules.RequireKeys = true

	_, err := Admit(b.Build(), rules)
	wantCode(t, err, kerr.InvalidTimestamp)
	refused, ok := errors.AsType[*InvalidRecords](err)
	if !ok || len(refused.Records) != MaxListedRecords || refused.Records[0].Index != 1 || refused.Records[9].Index != 10 {
		t.Fatalf("got %v", err)
	}
	want := "the batch is refused because of 1006 records, of which the first is record 1: it has no key, which a compacted topic needs"
	if got := *kafka.Message(err); got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestZstdIsRefusedOnOldVersions(t *testing.T) {
	rules := defaultRules()
	rules.AllowZstd = false
	_, err := Admit(zstdPacking.encode(draft(threeEntries())), rules)
	wantCode(t, err, kerr.UnsupportedCompressionType)

	rules.Recompress, rules.Codec = true, Zstd
	if b := mustAdmit(t, plainPacking.encode(draft(threeEntries())), rules); b.Codec() != Zstd {
		t.Fatalf("a zstd topic stored an old producer's batch with %s", b.Codec())
	}
}

// damagedPackings give sound records in compressed data that is not.
func damagedPackings() []packing {
	after := func(p packing, name string, change func([]byte) []byte) packing {
		return packing{p.name + " " + name, p.codec, func(b []byte) []byte { return change(p.pack(b)) }}
	}
	lz4Flags := func(flip byte) func([]byte) []byte {
		return func(b []byte) []byte { b[len(lz4Magic)] ^= flip; repairLZ4Header(b); return b }
	}
	list := []packing{
		after(gzipPacking, "with a wrong checksum", func(b []byte) []byte { b[len(b)-6]++; return b }),
		after(lz4Packing, "with a wrong header checksum", func(b []byte) []byte { b[6]++; return b }),
		after(lz4Packing, "with linked blocks", lz4Flags(0x20)),
		{"lz4 in two frames", LZ4, func(b []byte) []byte { return append(lz4Packing.pack(b[:9]), lz4Packing.pack(b[9:])...) }},
	}
	for _, p := range packings[1:] {
		list = append(list,
			after(p, "empty", func([]byte) []byte { return nil }),
			after(p, "cut in half", func(b []byte) []byte { return b[:len(b)/2] }),
			after(p, "without its last byte", func(b []byte) []byte { return b[:len(b)-1] }),
			after(p, "followed by rubbish", func(b []byte) []byte { return append(b, "rubbish"...) }),
			packing{p.name + " that is not compressed", p.codec, bytes.Clone})
	}
	return list
}

func TestDamagedCompressedDataIsRefused(t *testing.T) {
	for _, p := range damagedPackings() {
		t.Run(p.name, func(t *testing.T) {
			raw := p.encode(draft(threeEntries()))
			_, err := Admit(raw, defaultRules())
			wantCode(t, err, kerr.InvalidRecord)
			_, err = readAll(raw)
			wantCode(t, err, kerr.CorruptMessage)

			// The decoder that met the damage is used again.
			b := Builder{Codec: p.codec}
			b.Add(now, nil, []byte("sound"))
			mustAdmit(t, b.Build(), defaultRules())
		})
	}
}

func TestS2IsNotTakenForSnappy(t *testing.T) {
	p := packing{"s2", Snappy, func(b []byte) []byte { return s2.Encode(nil, b) }}
	_, err := Admit(p.encode(draft([]entry{{timestamp: now, value: make([]byte, 300)}})), defaultRules())
	wantCode(t, err, kerr.InvalidRecord)
}
