package record

import (
	"bytes"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

// A sighting is a record with the type of its timestamp.
type sighting struct {
	entry
	appendTime bool
}

// readSet reads a message set with franz-go's consumer, which checks the CRCs.
func readSet(tb testing.TB, set []byte) (seen []sighting) {
	tb.Helper()
	got, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &kmsg.FetchResponseTopicPartition{RecordBatches: bytes.Clone(set)}, decompressor, nil)
	if got.Err != nil {
		tb.Fatal(got.Err)
	}
	for _, r := range got.Records {
		s := sighting{entry{r.Offset, r.Timestamp.UnixMilli(), r.Key, r.Value, nil}, r.Attrs.TimestampType() == 1}
		if r.Attrs.TimestampType() < 0 {
			s.timestamp = -1
		}
		seen = append(seen, s)
	}
	return seen
}

// sightings returns what an old consumer should see of a batch.
func sightings(magic int8, b Batch, entries []entry) (want []sighting) {
	for _, e := range asLegacy(magic, entries) {
		want = append(want, sighting{e, magic > 0 && b.LogAppendTime()})
	}
	return want
}

// writeSet makes the one set of a reply from the batches that a log would offer.
func writeSet(tb testing.TB, w *SetWriter, magic int8, limits SetLimits, batches ...Batch) []byte {
	tb.Helper()
	w.Reset(magic)
	w.Begin(limits)
	for _, b := range batches {
		if b.LastOffset() < limits.From {
			continue
		}
		full, err := w.Add(b)
		if err != nil {
			tb.Fatal(err)
		}
		if full {
			break
		}
	}
	return w.Bytes()
}

// randomLog has batches of every codec, with gaps, and empty and control ones.
func randomLog(t *testing.T, r *rand.Rand, magic int8) (batches []Batch, want []sighting) {
	t.Helper()
	var base kafka.Offset
	for range 1 + r.IntN(5) {
		d := draft(randomEntries(r))
		d.FirstOffset, d.Attributes = int64(base)+r.Int64N(3), pick(r, []int16{0, 0, flagLogAppendTime, flagTransactional, flagControl})
		kept := pick(r, []int{0, 5, 10, 10})
		b, err := Batch(pick(r, packings).encode(d)).Filter(nil, func(Record) bool { return r.IntN(10) < kept }, now)
		if err != nil {
			t.Fatal(err)
		}
		if _, entries := decode(t, b); !b.IsControl() {
			want = append(want, sightings(magic, b, entries)...)
		}
		batches, base = append(batches, b), b.LastOffset()+1
	}
	return batches, want
}

func TestAnOldConsumerReadsEveryRecordOnceWithinItsLimit(t *testing.T) {
	var w SetWriter
	forSeeds(t, 150, func(r *rand.Rand) {
		magic := int8(r.IntN(2))
		batches, want := randomLog(t, r, magic)
		limits := SetLimits{MaxBytes: r.IntN(1 << (10 + r.IntN(11))), MaxFirstBytes: MaxMessageBytes}
		for len(want) > 0 {
			set := writeSet(t, &w, magic, limits, batches...)
			got := readSet(t, set)
			if len(got) == 0 || len(got) > 1 && len(set) > limits.MaxBytes {
				t.Fatalf("%d messages in %d bytes, with %+v", len(got), len(set), limits)
			}
			if len(got) > len(want) || !reflect.DeepEqual(got, want[:len(got)]) {
				t.Fatalf("from offset %d:\n got %.20v\nwant %.20v", limits.From, got[0], want[0])
			}
			want, limits.From = want[len(got):], kafka.Offset(got[len(got)-1].offset+1)
		}
		if rest := writeSet(t, &w, magic, limits, batches...); len(rest) > 0 {
			t.Fatalf("%d bytes follow the last record", len(rest))
		}
	})
}

func TestPlainMessagesAreWhatTheReferenceWrites(t *testing.T) {
	for magic := range int8(2) {
		got := writeSet(t, new(SetWriter), magic, SetLimits{MaxBytes: 1000}, plainPacking.encode(draft(threeEntries())))
		if want := messageSet(magic, threeEntries()); !bytes.Equal(got, want) {
			t.Errorf("v%d:\n got %x\nwant %x", magic, got, want)
		}
	}
}

func TestWrappersHaveACodecAndFieldsThatOldClientsRead(t *testing.T) {
	entries := threeEntries()
	entries[1].value = make([]byte, 5000)
	for _, p := range packings[1:] {
		for magic := range int8(2) {
			d := draft(entries)
			d.FirstOffset = 10
			set := Batch(writeSet(t, new(SetWriter), magic, SetLimits{From: 11, MaxBytes: 1 << 20}, p.encode(d)))
			codec := [2][]Codec{{None, Gzip, Snappy, Gzip, Gzip}, {None, Gzip, Snappy, LZ4, Gzip}}[magic][p.codec]
			inner := slices.Clone(entries[1:])
			inner[0].offset, inner[1].offset = 11-11*int64(magic), 12-11*int64(magic)
			value := set[prefixSize+minMessageSize+8*int(magic):]
			plain, err := decompressor.Decompress(value, kgo.CompressionCodecType(codec))
			if err != nil || !bytes.Equal(plain, messageSet(magic, inner)) ||
				!bytes.Equal(set, encodeMessage(magic, int8(codec), entry{offset: 12, timestamp: now, value: value})) {
				t.Errorf("%s in v%d: %v: %x", p.name, magic, err, set)
			}
		}
	}
}

func TestAMessageOverTheLimitIsNamedUnlessItCompressesToFit(t *testing.T) {
	d := draft([]entry{{timestamp: now, value: make([]byte, 10_000)}})
	var w SetWriter
	limits := SetLimits{MaxBytes: 1000, MaxFirstBytes: 1000}
	if got := readSet(t, writeSet(t, &w, 1, limits, gzipPacking.encode(d))); len(got) != 1 {
		t.Errorf("read %d compressed messages", len(got))
	}
	if set := writeSet(t, &w, 1, limits, plainPacking.encode(d)); len(set) > 0 || w.Set().Oversize != 10_034 {
		t.Fatalf("%d bytes in %+v", len(set), w.Set())
	}
	w.Truncate()
	if start := Batch(w.Bytes()); w.Set().Len() != len(start) || start.Size() != 10_034 || len(readSet(t, start)) > 0 {
		t.Errorf("the message's start is %x", start)
	}
}

func TestABatchThatInflatesHugelyIsConvertedInPieces(t *testing.T) {
	b := zeroBatch(t, slices.Concat([]int{100}, slices.Repeat([]int{1}, 50))...)
	var w SetWriter
	limits := SetLimits{MaxBytes: math.MaxInt32, MaxFirstBytes: math.MaxInt32}
	wantFrugal(t, func() { writeSet(t, &w, 0, limits, b) })
	if set := w.Set(); set.Len() > 0 || set.Oversize != 100<<20+26 {
		t.Errorf("the first message gave %+v", set)
	}
	// Passing it uses up the work for one reply, which still gets a message.
	limits.From = 1
	wantFrugal(t, func() { writeSet(t, &w, 0, limits, b) })
	if got := readSet(t, w.Bytes()); len(got) != 1 || got[0].offset != 1 {
		t.Errorf("read %d messages after it", len(got))
	}
	limits.From = 0
	b = zeroBatch(t, slices.Repeat([]int{1}, 200)...)
	wantFrugal(t, func() { writeSet(t, &w, 0, limits, b) })
	if got := readSet(t, w.Bytes()); len(got) != maxSetWork>>20 {
		t.Errorf("read %d messages of 1 MiB", len(got))
	}
}

func TestDamageGetsNoNewChecksum(t *testing.T) {
	b := plainPacking.encode(draft(threeEntries()))
	b[bytes.Index(b, []byte("one"))]++
	var w SetWriter
	w.Begin(SetLimits{MaxBytes: 1000})
	_, err := w.Add(b)
	if wantCode(t, err, kerr.CorruptMessage); len(w.Bytes()) > 0 {
		t.Errorf("wrote %x", w.Bytes())
	}
}

// Whatever Admit takes, an old consumer must read as a new one does.
func FuzzSetWriter(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, data []byte, options uint8) {
		var w SetWriter
		magic, limits := int8(options&1), SetLimits{From: kafka.Offset(options >> 1 & 1), MaxBytes: 1 << 20}
		w.Reset(magic)
		w.Begin(limits)
		if _, err := w.Add(mended(data)); err != nil {
			wantCode(t, err, kerr.CorruptMessage)
		}
		b, err := Admit(mended(data), legacyRules())
		if err != nil {
			return
		}
		entries, _ := readAll(b)
		want := sightings(magic, b, entries[limits.From:])
		w.Reset(magic)
		w.Begin(limits)
		full, err := w.Add(b)
		got := readSet(t, w.Bytes())
		if err != nil || len(got) > len(want) || !full && len(got) < len(want) {
			t.Fatalf("read %d of %d records: %v", len(got), len(want), err)
		}
		for i := range got {
			if want[i].timestamp < 0 { // which franz-go may overflow
				got[i].timestamp = want[i].timestamp
			}
			if !reflect.DeepEqual(got[i], want[i]) {
				t.Fatalf("got %v, want %v", got[i], want[i])
			}
		}
	})
}
