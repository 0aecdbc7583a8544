package record

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klamm-io/klamm/internal/kafka"
)

func keepAll(Record) bool { return true }

func mustFilter(tb testing.TB, b Batch, keep func(Record) bool, horizon kafka.Timestamp) Batch {
	tb.Helper()
	out, err := b.Filter([]byte("old contents"), keep, horizon)
	if err != nil {
		tb.Fatal(err)
	}
	return out
}

func TestRepeatedFilteringKeepsTheChosenRecordsAndTheHeader(t *testing.T) {
	forSeeds(t, 120, func(r *rand.Rand) {
		d, p, rules := draft(randomEntries(r)), pick(r, packings), defaultRules()
		d.Attributes, d.ProducerID, d.ProducerEpoch, d.FirstSequence = flagTransactional, 9, 2, 40
		rules.MaxBytes, rules.LogAppendTime = 64<<20, r.IntN(4) == 0
		b := mustAdmit(t, p.encode(d), rules)
		b.Stamp(1000, 6)
		want, entries := decode(t, b)

		for horizon := kafka.Timestamp(now + 1); horizon <= now+3; horizon++ {
			var kept []entry
			asked, share := 0, r.IntN(12)
			b = mustFilter(t, b, func(Record) bool {
				keep := r.IntN(10) < share
				if keep {
					kept = append(kept, entries[asked])
				}
				asked++
				return keep
			}, horizon)
			if asked != len(entries) {
				t.Fatalf("keep was called %d times for %d records", asked, len(entries))
			}
			entries = kept
			wantEntries(t, b, kept)

			got, _ := decode(t, b)
			switch tombstone := slices.ContainsFunc(kept, func(e entry) bool { return e.value == nil }); {
			case len(kept) == 0:
				want.Attributes &^= codecMask | flagDeleteHorizon
				want.FirstTimestamp = -1
			case want.Attributes&flagDeleteHorizon != 0:
			case tombstone:
				want.Attributes |= flagDeleteHorizon
				want.FirstTimestamp = int64(horizon)
			case len(kept) < asked:
				want.FirstTimestamp = kept[0].timestamp
			}
			if len(kept) > 0 {
				want.MaxTimestamp = draft(kept).MaxTimestamp
			}
			want.NumRecords, want.Length, want.CRC, want.Records = int32(len(kept)), got.Length, got.CRC, got.Records
			if wanted := want.AppendTo(nil); !bytes.Equal(b, wanted) {
				t.Fatalf("got the header % x, want % x", b[:HeaderSize], wanted[:HeaderSize])
			}
		}
	})
}

func TestFilterCopiesWhatItDoesNotChange(t *testing.T) {
	entries := threeEntries()
	entries[1].value = []byte("no tombstone")
	for _, p := range packings {
		b := Batch(p.encode(draft(entries)))
		dst := make([]byte, 5, 1000)
		out, err := append(b, "the next batch"...).Filter(dst, keepAll, now)
		if err != nil || !bytes.Equal(out, b) || &out[0] != &dst[0] {
			t.Errorf("%s: not a copy into dst: %v", p.name, err)
		}
	}
}

func TestTombstonesKeepTheirFirstHorizon(t *testing.T) {
	b := mustFilter(t, zstdPacking.encode(draft(threeEntries())), keepAll, now+1000)
	b = mustFilter(t, b, func(r Record) bool { return r.Value == nil }, now+9999)
	wantEntries(t, b, threeEntries()[1:2])
	if horizon, ok := b.DeleteHorizon(); !ok || horizon != now+1000 {
		t.Fatalf("the horizon is %d, %v", horizon, ok)
	}
}
