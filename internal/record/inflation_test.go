package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kerr"
)

func wantFrugal(t *testing.T, fn func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fn()
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 24<<20 {
		t.Errorf("allocated %d MiB", allocated>>20)
	}
}

// zeroBatch returns a zstd batch of records whose values are so many MiB of zeros.
func zeroBatch(t *testing.T, mebibytes ...int) Batch {
	t.Helper()
	d := draft([]entry{{timestamp: now}})
	d.NumRecords, d.LastOffsetDelta, d.Records = int32(len(mebibytes)), int32(len(mebibytes)-1), nil
	zeros := zstdPacking.pack(make([]byte, 1<<20))
	for i, n := range mebibytes {
		sizes := binary.AppendVarint([]byte{1}, int64(n)<<20) // after a null key
		lead := append(appendLead(nil, 0, i, len(sizes)+n<<20+1), sizes...)
		d.Records = slices.Concat(d.Records, zstdPacking.pack(lead), bytes.Repeat(zeros, n), zstdPacking.pack([]byte{0}))
	}
	return packing{codec: Zstd, pack: bytes.Clone}.encode(d)
}

func TestInflationIsLimitedWithoutHoldingTheData(t *testing.T) {
	const limit = MaxInflatedBytes >> 20
	under, over, overAtOnce := zeroBatch(t, limit-1), zeroBatch(t, limit/2, limit/2), zeroBatch(t, 2000)
	wantFrugal(t, func() {
		mustAdmit(t, under, defaultRules())
		for _, b := range []Batch{over, overAtOnce} {
			_, err := Admit(b, defaultRules())
			wantCode(t, err, kerr.MessageTooLarge)
		}

		rules := defaultRules()
		rules.Recompress, rules.Codec = true, None
		_, err := Admit(zeroBatch(t, 64), rules)
		wantCode(t, err, kerr.MessageTooLarge)
	})
}

func TestWrappersShareOneInflationLimit(t *testing.T) {
	wrapper := lz4Packing.wrap(1, messageSet(1, []entry{{value: make([]byte, 4<<20)}}))
	set := bytes.Repeat(wrapper, MaxInflatedBytes>>22)
	rules := legacyRules()
	rules.MaxBytes = 64 << 20
	_, err := Admit(set, rules)
	wantCode(t, err, kerr.MessageTooLarge)
}

func TestLargeLegacyMessagesAreNotHeld(t *testing.T) {
	set := gzipPacking.wrap(0, messageSet(0, []entry{{value: make([]byte, 40<<20)}}))
	wantFrugal(t, func() { mustAdmit(t, set, legacyRules()) })
}

func TestEachHoldsOneRecordAtATime(t *testing.T) {
	b := zeroBatch(t, slices.Repeat([]int{1}, 100)...)
	wantFrugal(t, func() {
		total := 0
		err := b.Each(func(r Record) error { total += len(r.Value); return nil })
		if err != nil || total != 100<<20 {
			t.Fatalf("read %d bytes: %v", total, err)
		}
	})
}

func TestStatedSizesAreNotTakenOnTrust(t *testing.T) {
	claim := binary.AppendVarint(nil, 100<<20)
	d := draft(threeEntries())
	d.Records = claim
	longRecord := gzipPacking.encode(d)
	longBlock := packing{codec: Snappy, pack: bytes.Clone}.encode(d)
	wantFrugal(t, func() {
		for _, b := range []Batch{longRecord, longBlock} {
			_, err := Admit(b, defaultRules())
			wantCode(t, err, kerr.InvalidRecord)
			_, err = readAll(b)
			wantCode(t, err, kerr.CorruptMessage)
		}
	})
}

func TestZstdWindowsAreJudgedByUse(t *testing.T) {
	// A frame with one stored block, as a streaming encoder writes it.
	frame := func(windowLog byte) Batch {
		return packing{codec: Zstd, pack: func(b []byte) []byte {
			block := len(b)<<3 | 1
			return append([]byte{0x28, 0xb5, 0x2f, 0xfd, 0, (windowLog - 10) << 3, byte(block), byte(block >> 8), 0}, b...)
		}}.encode(draft(threeEntries()))
	}
	wantFrugal(t, func() {
		got, err := readAll(mustAdmit(t, frame(27), defaultRules()))
		if err != nil || len(got) != 3 {
			t.Fatalf("read %d records: %v", len(got), err)
		}
	})
	_, err := Admit(frame(28), defaultRules())
	wantCode(t, err, kerr.InvalidRecord)

	// A single segment's window is its size.
	encoder, err := zstd.NewWriter(nil, zstd.WithSingleSegment(true), zstd.WithWindowSize(16<<20), zstd.WithEncoderConcurrency(1))
	if err != nil {
		t.Fatal(err)
	}
	single := packing{codec: Zstd, pack: func(b []byte) []byte { return encoder.EncodeAll(b, nil) }}
	value := make([]byte, zstdHistory+1<<20)
	mustAdmit(t, single.encode(draft([]entry{{timestamp: now, value: value}})), defaultRules())

	_, _ = rand.NewChaCha8([32]byte{}).Read(value[:10_000])
	copy(value[len(value)-10_000:], value)
	_, err = Admit(single.encode(draft([]entry{{timestamp: now, value: value}})), defaultRules())
	if !errors.Is(err, kerr.InvalidRecord) {
		t.Fatalf("a reference past the history gave %v", err)
	}
}
