package record

import (
	"bytes"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
)

func addSeeds(f *testing.F) {
	f.Helper()
	for i, p := range packings {
		f.Add(p.encode(draft(threeEntries())), uint8(i))
		f.Add(p.wrap(int8(i%2), messageSet(int8(i%2), threeEntries())), uint8(0xff-i))
	}
	for _, fault := range faults() {
		raw, _ := fault.apply(plainPacking)
		f.Add(raw, uint8(0))
	}
}

// mended gives data a right length and CRC, which a fuzzer would never find.
func mended(data []byte) Batch {
	switch data = bytes.Clone(data); {
	case len(data) >= HeaderSize && data[atMagic] == magicV2:
		return resealed(data)
	case len(data) > atMagic && data[atMagic] < magicV2:
		return resealedMessage(data)
	}
	return data
}

// Whatever Admit takes, consumers and compaction must be able to read.
func FuzzAdmit(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, data []byte, options uint8) {
		rules := defaultRules()
		rules.AllowLegacy, rules.Codec = true, Codec(options&0x0f)%(Zstd+1)
		rules.Recompress, rules.LogAppendTime, rules.RequireKeys = options&0x10 != 0, options&0x20 != 0, options&0x40 != 0
		for _, records := range [][]byte{bytes.Clone(data), mended(data)} {
			b, err := Admit(records, rules)
			if kafka.Code(err) == kerr.UnknownServerError.Code {
				t.Fatalf("an error with no code: %v", err)
			}
			if err != nil {
				continue
			}
			entries, err := readAll(b)
			if err != nil || b.CheckHeader() != nil || b.CheckCRC() != nil || len(b) != b.Size() || len(b) > rules.MaxBytes {
				t.Fatalf("admitted an unsound batch: %v", err)
			}
			if int(b.LastOffset()) != len(entries)-1 || int64(b.MaxTimestamp()) != draft(entries).MaxTimestamp {
				t.Fatalf("the header % x does not match the records", b[:HeaderSize])
			}
		}
	})
}

func FuzzEach(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, data []byte, _ uint8) {
		for _, b := range []Batch{data, mended(data)} {
			entries, err := readAll(b)
			if err != nil {
				wantCode(t, err, kerr.CorruptMessage)
			} else if len(entries) != int(b.Count()) {
				t.Fatalf("read %d of %d records", len(entries), b.Count())
			}
		}
	})
}

func FuzzFilter(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, data []byte, mask uint8) {
		b := mended(data)
		entries, unreadable := readAll(b)
		var want []entry
		index := 0
		out, err := b.Filter(nil, func(Record) bool {
			keep := mask>>(index%8)&1 != 0
			if keep {
				want = append(want, entries[index])
			}
			index++
			return keep
		}, now)
		if (err == nil) != (unreadable == nil) {
			t.Fatalf("Each gives %v, but Filter %v", unreadable, err)
		}
		if err != nil {
			return
		}
		got, err := readAll(out)
		if err != nil || len(got) != len(want) {
			t.Fatalf("read %d of %d kept records: %v", len(got), len(want), err)
		}
		for i := range got {
			if got[i].offset != want[i].offset || !bytes.Equal(encodeBody(got[i], got[i].timestamp), encodeBody(want[i], want[i].timestamp)) ||
				got[i].timestamp != want[i].timestamp && !b.LogAppendTime() {
				t.Fatalf("record %d changed from %v to %v", i, want[i], got[i])
			}
		}
	})
}
