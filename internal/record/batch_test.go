package record

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

func TestAccessorsNeedOnlyTheHeader(t *testing.T) {
	d := draft(threeEntries())
	d.Attributes = flagTransactional | flagDeleteHorizon
	d.ProducerID, d.ProducerEpoch, d.FirstSequence = 1<<40, 300, math.MaxInt32-1
	whole := Batch(lz4Packing.encode(d))
	whole.Stamp(1<<35, 12)
	if err := errors.Join(whole.CheckHeader(), whole.CheckCRC()); err != nil {
		t.Fatal(err)
	}

	b := whole[:HeaderSize:HeaderSize]
	horizon, hasHorizon := b.DeleteHorizon()
	for name, ok := range map[string]bool{
		"CheckHeader":     b.CheckHeader() == nil,
		"Size":            b.Size() == len(whole),
		"BaseOffset":      b.BaseOffset() == 1<<35,
		"LastOffset":      b.LastOffset() == 1<<35+2,
		"LeaderEpoch":     b.LeaderEpoch() == 12,
		"Codec":           b.Codec() == LZ4,
		"Count":           b.Count() == 3,
		"BaseTimestamp":   b.BaseTimestamp() == now-20,
		"MaxTimestamp":    b.MaxTimestamp() == now,
		"LogAppendTime":   !b.LogAppendTime(),
		"ProducerID":      b.ProducerID() == 1<<40,
		"ProducerEpoch":   b.ProducerEpoch() == 300,
		"BaseSequence":    b.BaseSequence() == math.MaxInt32-1,
		"LastSequence":    b.LastSequence() == 0,
		"IsControl":       !b.IsControl(),
		"IsTransactional": b.IsTransactional(),
		"DeleteHorizon":   hasHorizon && horizon == now-20,
	} {
		if !ok {
			t.Errorf("%s is wrong", name)
		}
	}
	if got := Batch(plainPacking.encode(draft(threeEntries()))).LastSequence(); got != -1 {
		t.Errorf("the last sequence with no producer is %d", got)
	}
}

func TestImplausibleHeadersAreCorrupt(t *testing.T) {
	for name, change := range map[string]func(*kmsg.RecordBatch){
		"zeros":            func(b *kmsg.RecordBatch) { *b = kmsg.RecordBatch{} },
		"magic":            func(b *kmsg.RecordBatch) { b.Magic = 1 },
		"short":            func(b *kmsg.RecordBatch) { b.Length = HeaderSize - prefixSize - 1 },
		"long":             func(b *kmsg.RecordBatch) { b.Length = math.MaxInt32 },
		"codec":            func(b *kmsg.RecordBatch) { b.Attributes = 5 },
		"negative count":   func(b *kmsg.RecordBatch) { b.NumRecords = -1 },
		"too many records": func(b *kmsg.RecordBatch) { b.NumRecords = 4 },
		"negative delta":   func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 0, -1 },
		"negative offset":  func(b *kmsg.RecordBatch) { b.FirstOffset = -1 },
		"offset overflows": func(b *kmsg.RecordBatch) { b.FirstOffset = math.MaxInt64 },
	} {
		t.Run(name, func(t *testing.T) {
			d, _ := decode(t, plainPacking.encode(draft(threeEntries())))
			change(&d)
			wantCode(t, Batch(d.AppendTo(nil)).CheckHeader(), kerr.CorruptMessage)
		})
	}
}

func TestEveryCutAndCoveredBitFailsTheCRC(t *testing.T) {
	b := Batch(plainPacking.encode(draft(threeEntries())))
	for at := range b {
		wantCode(t, b[:at].CheckCRC(), kerr.CorruptMessage)
		_, err := readAll(b[:at])
		wantCode(t, err, kerr.CorruptMessage)
		if at >= atCRC {
			b[at] ^= 0x10
			wantCode(t, b.CheckCRC(), kerr.CorruptMessage)
			b[at] ^= 0x10
		}
	}
	wantCode(t, append(b, "the next batch"...).CheckCRC(), nil)
}

func TestEachStopsAtTheCallersError(t *testing.T) {
	stop, calls := errors.New("stop"), 0
	err := Batch(gzipPacking.encode(draft(threeEntries()))).Each(func(Record) error { calls++; return stop })
	if !errors.Is(err, stop) || calls != 1 {
		t.Fatalf("got %v after %d calls", err, calls)
	}
}

func TestBuilderWritesWhatTheReferenceWrites(t *testing.T) {
	var b Builder
	forSeeds(t, 120, func(r *rand.Rand) {
		want := randomEntries(r)
		d := draft(want)
		b.Reset()
		if b.Codec, b.Producer = pick(r, allCodecs), nil; r.IntN(2) == 0 {
			b.Producer = &Producer{ID: 7, Epoch: 3, BaseSequence: 11}
			d.ProducerID, d.ProducerEpoch, d.FirstSequence = 7, 3, 11
		}
		for _, e := range want {
			var headers []Header
			for _, h := range e.headers {
				headers = append(headers, Header{[]byte(h.Key), h.Value})
			}
			b.Add(kafka.Timestamp(e.timestamp), e.key, e.value, headers...)
		}

		built, reference := b.Build(), plainPacking.encode(d)
		wantEntries(t, built, want)
		if b.Len() != len(want) || b.Size() != len(reference) || built.Codec() != b.Codec {
			t.Fatalf("Len %d, Size %d, codec %s", b.Len(), b.Size(), built.Codec())
		}
		if !bytes.Equal(built[atLastOffsetDelta:HeaderSize], reference[atLastOffsetDelta:HeaderSize]) || b.Codec == None && !bytes.Equal(built, reference) {
			t.Fatalf("built % x, want % x", built[:HeaderSize], reference[:HeaderSize])
		}
	})
	b.Reset()
	wantEntries(t, b.Build(), nil)
}

func TestTopicCodecKnowsKafkasNames(t *testing.T) {
	for name, want := range map[string]Codec{"uncompressed": None, "gzip": Gzip, "snappy": Snappy, "lz4": LZ4, "zstd": Zstd} {
		if got, ok := TopicCodec(name); !ok || got != want {
			t.Errorf("%s gives %s, %v", name, got, ok)
		}
	}
	if _, ok := TopicCodec("producer"); ok {
		t.Error("producer names a codec")
	}
}
