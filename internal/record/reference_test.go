package record

// The tests' reference for the format is franz-go's encoder and decoder, which
// share no code with this package.

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

const now = 1_700_000_000_000

var allCodecs = []Codec{None, Gzip, Snappy, LZ4, Zstd}

func defaultRules() Rules {
	return Rules{MaxBytes: 1<<20 + 12, Now: now, MaxBeforeMs: math.MaxInt64, MaxAfterMs: 3_600_000, AllowZstd: true}
}

// A packing is one way that clients compress.
type packing struct {
	name  string
	codec Codec
	pack  func([]byte) []byte
}

var (
	plainPacking  = packing{"none", None, bytes.Clone}
	gzipPacking   = packing{"gzip", Gzip, packWith(kgo.GzipCompression())}
	snappyPacking = packing{"snappy", Snappy, packWith(kgo.SnappyCompression())}
	xerialPacking = packing{"xerial", Snappy, func(b []byte) []byte { return xerial.Encode(nil, b) }}
	lz4Packing    = packing{"lz4", LZ4, packWith(kgo.Lz4Compression())}
	zstdPacking   = packing{"zstd", Zstd, packWith(kgo.ZstdCompression())}
	packings      = []packing{plainPacking, gzipPacking, snappyPacking, xerialPacking, lz4Packing, zstdPacking}

	decompressor = kgo.DefaultDecompressor()
)

func packWith(codec kgo.CompressionCodec) func([]byte) []byte {
	compressor, err := kgo.DefaultCompressor(codec)
	if err != nil {
		panic(err)
	}
	return func(b []byte) []byte {
		packed, _ := compressor.Compress(new(bytes.Buffer), b)
		return packed
	}
}

// An entry is a record as a consumer sees it.
type entry struct {
	offset, timestamp int64
	key, value        []byte
	headers           []kmsg.Header
}

func threeEntries() []entry {
	return []entry{
		{0, now - 20, []byte("a"), []byte("one"), nil},
		{1, now, []byte("b"), nil, []kmsg.Header{{Key: "h", Value: []byte("x")}, {Key: ""}}},
		{2, now - 30, []byte{}, []byte{}, nil},
	}
}

func randomBytes(r *rand.Rand) []byte {
	var size int
	switch n := r.IntN(200); {
	case n < 30:
		return nil
	case n < 50:
	case n == 50 && r.IntN(4) == 0:
		size = windowSize - 20 + r.IntN(2)*r.IntN(2*windowSize) + r.IntN(40)
	case n < 60:
		size = r.IntN(20_000)
	default:
		size = r.IntN(140)
	}
	b := make([]byte, size)
	for i := 0; i < size; i += 1 + i/50 {
		b[i] = byte(r.Uint32())
	}
	return b
}

func randomEntries(r *rand.Rand) []entry {
	entries := make([]entry, 1+r.IntN(1+r.IntN(100)))
	for i := range entries {
		e := entry{offset: int64(i), timestamp: now - r.Int64N(1<<r.IntN(41)), key: randomBytes(r), value: randomBytes(r)}
		for range r.IntN(2) * r.IntN(4) {
			e.headers = append(e.headers, kmsg.Header{Key: string(randomBytes(r)), Value: randomBytes(r)})
		}
		entries[i] = e
	}
	return entries
}

// forSeeds runs a property with fixed seeds, and names the one that fails.
func forSeeds(t *testing.T, seeds uint64, property func(r *rand.Rand)) {
	t.Helper()
	var seed uint64
	defer func() {
		if seed < seeds {
			t.Logf("seed %d", seed)
		}
	}()
	for ; seed < seeds; seed++ {
		property(rand.New(rand.NewPCG(seed, 0)))
	}
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

// withLength puts a record's length before its body.
func withLength(body ...byte) []byte {
	return append(binary.AppendVarint(nil, int64(len(body))), body...)
}

func encodeBody(e entry, baseTimestamp int64) []byte {
	r := kmsg.Record{TimestampDelta64: e.timestamp - baseTimestamp, OffsetDelta: int32(e.offset), Key: e.key, Value: e.value, Headers: e.headers}
	return r.AppendTo(nil)[1:]
}

// draft returns the uncompressed batch of entries, for a test to change and encode.
func draft(entries []entry) *kmsg.RecordBatch {
	b := &kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		FirstTimestamp: entries[0].timestamp, MaxTimestamp: -1,
		NumRecords: int32(len(entries)), LastOffsetDelta: int32(len(entries) - 1),
	}
	for _, e := range entries {
		b.MaxTimestamp = max(b.MaxTimestamp, e.timestamp)
		b.Records = append(b.Records, withLength(encodeBody(e, b.FirstTimestamp)...)...)
	}
	return b
}

func (p packing) encode(b *kmsg.RecordBatch) []byte {
	packed := *b
	packed.Attributes |= int16(p.codec)
	packed.Records = p.pack(b.Records)
	return resealed(packed.AppendTo(nil))
}

func resealed(raw []byte) []byte {
	binary.BigEndian.PutUint32(raw[8:], uint32(len(raw)-12))
	binary.BigEndian.PutUint32(raw[17:], crc32.Checksum(raw[21:], crc32.MakeTable(crc32.Castagnoli)))
	return raw
}

// decode reads a batch as a client would, and fails the test if it is unsound.
func decode(tb testing.TB, b Batch) (kmsg.RecordBatch, []entry) {
	tb.Helper()
	var header kmsg.RecordBatch
	if err := header.ReadFrom(b); err != nil {
		tb.Fatal(err)
	}
	if !bytes.Equal(b, resealed(bytes.Clone(b))) {
		tb.Fatal("the batch has a wrong length or CRC")
	}
	data, err := decompressor.Decompress(header.Records, kgo.CompressionCodecType(header.Attributes&7))
	if err != nil {
		tb.Fatal(err)
	}
	var entries []entry
	for len(data) > 0 {
		size, at := binary.Varint(data)
		var r kmsg.Record
		if err := r.ReadFrom(data[:at+int(size)]); err != nil {
			tb.Fatal(err)
		}
		data = data[at+int(size):]
		e := entry{header.FirstOffset + int64(r.OffsetDelta), header.FirstTimestamp + r.TimestampDelta64, r.Key, r.Value, nil}
		e.headers = append(e.headers, r.Headers...)
		if header.Attributes&8 != 0 {
			e.timestamp = header.MaxTimestamp
		}
		entries = append(entries, e)
	}
	if len(entries) != int(header.NumRecords) {
		tb.Fatalf("the batch states %d records and holds %d", header.NumRecords, len(entries))
	}
	return header, entries
}

// readAll returns what Each yields.
func readAll(b Batch) ([]entry, error) {
	var entries []entry
	err := b.Each(func(r Record) error {
		e := entry{int64(r.Offset), int64(r.Timestamp), bytes.Clone(r.Key), bytes.Clone(r.Value), nil}
		for h := range r.Headers() {
			e.headers = append(e.headers, kmsg.Header{Key: string(h.Key), Value: bytes.Clone(h.Value)})
		}
		entries = append(entries, e)
		return nil
	})
	return entries, err
}

// wantEntries checks that both the reference and Each read want from b.
func wantEntries(tb testing.TB, b Batch, want []entry) {
	tb.Helper()
	if err := b.CheckHeader(); err != nil {
		tb.Fatal(err)
	}
	_, byReference := decode(tb, b)
	byEach, err := readAll(b)
	if err != nil {
		tb.Fatal(err)
	}
	same := func(a, b entry) bool { return reflect.DeepEqual(a, b) }
	if !slices.EqualFunc(byReference, want, same) {
		tb.Fatalf("the reference reads other records than the %d wanted: %.20v", len(want), byReference[:min(3, len(byReference))])
	}
	if !slices.EqualFunc(byEach, want, same) {
		tb.Fatalf("Each reads other records than the %d wanted: %.20v", len(want), byEach[:min(3, len(byEach))])
	}
}

func mustAdmit(tb testing.TB, records []byte, rules Rules) Batch {
	tb.Helper()
	b, err := Admit(records, rules)
	if err != nil {
		tb.Fatal(err)
	}
	return b
}

func wantCode(tb testing.TB, err error, want *kerr.Error) {
	tb.Helper()
	wanted := int16(0)
	if want != nil {
		wanted = want.Code
	}
	if got := kafka.Code(err); got != wanted {
		tb.Fatalf("got code %d (%v), want %d", got, err, wanted)
	}
}
