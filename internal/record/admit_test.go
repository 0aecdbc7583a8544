package record

import (
	"bytes"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestSoundBatchesAreStoredAsTheyCame(t *testing.T) {
	forSeeds(t, 200, func(r *rand.Rand) {
		want, rules := randomEntries(r), defaultRules()
		raw := pick(r, packings).encode(draft(want))
		sent := bytes.Clone(raw)
		rules.MaxBytes = len(raw)

		b := mustAdmit(t, raw, rules)
		if &b[0] != &raw[0] || !bytes.Equal(b, sent) {
			t.Fatal("the batch was copied or changed")
		}
		wantEntries(t, b, want)
	})
}

func TestPlainAdmitDoesNotAllocate(t *testing.T) {
	raw := plainPacking.encode(draft(threeEntries()))
	for _, stamp := range []bool{false, true} {
		rules := defaultRules()
		rules.LogAppendTime = stamp
		buf := make([]byte, len(raw))
		allocs := testing.AllocsPerRun(100, func() {
			copy(buf, raw)
			mustAdmit(t, buf, rules)
		})
		if allocs != 0 {
			t.Errorf("%v allocations with LogAppendTime %v", allocs, stamp)
		}
	}
}

func TestUnsetOrWrongMaxTimestampIsComputed(t *testing.T) {
	for _, p := range packings {
		for _, stated := range []int64{-1, 0, now - 30, now + 1} {
			d := draft(threeEntries())
			d.MaxTimestamp = stated
			b := mustAdmit(t, p.encode(d), defaultRules())
			if wantEntries(t, b, threeEntries()); b.MaxTimestamp() != now {
				t.Fatalf("%s: stated %d, stored %d", p.name, stated, b.MaxTimestamp())
			}
		}
	}
}

func TestAppendTimeStandsForEveryRecord(t *testing.T) {
	rules := defaultRules()
	rules.LogAppendTime, rules.Now = true, now+500
	want := threeEntries()
	for i := range want {
		want[i].timestamp = now + 500
	}
	for _, p := range packings {
		wantEntries(t, mustAdmit(t, p.encode(draft(threeEntries())), rules), want)
	}
}

func TestBrokersFlagsFromAClientAreDropped(t *testing.T) {
	for _, flag := range []int16{flagDeleteHorizon, flagLogAppendTime} {
		d := draft(threeEntries())
		d.Attributes = flag
		b := mustAdmit(t, plainPacking.encode(d), defaultRules())
		if want := plainPacking.encode(draft(threeEntries())); !bytes.Equal(b, want) {
			t.Errorf("flag %#x: stored the header % x", flag, b[:HeaderSize])
		}
	}
}

func TestRecompressionKeepsRecordsAndProducer(t *testing.T) {
	forSeeds(t, 120, func(r *rand.Rand) {
		want, rules, p := randomEntries(r), defaultRules(), pick(r, packings)
		rules.MaxBytes, rules.Recompress, rules.Codec = 64<<20, true, pick(r, allCodecs)
		d := draft(want)
		d.Attributes, d.ProducerID, d.ProducerEpoch, d.FirstSequence = flagTransactional, 9, 2, 40
		raw := p.encode(d)

		b := mustAdmit(t, raw, rules)
		wantEntries(t, b, want)
		if b.Codec() != rules.Codec || !b.IsTransactional() || !bytes.Equal(b[atLastOffsetDelta:HeaderSize], raw[atLastOffsetDelta:HeaderSize]) {
			t.Fatalf("wrong header: % x", b[:HeaderSize])
		}
		if inPlace := &b[0] == &raw[0]; inPlace != (p.codec == rules.Codec) {
			t.Fatalf("from %s to %s: in place is %v", p.name, rules.Codec, inPlace)
		}
	})
}

func TestRecompressedSizeIsCheckedAgain(t *testing.T) {
	d := draft([]entry{{timestamp: now, value: make([]byte, 500_000)}})
	rules := defaultRules()
	rules.Recompress, rules.Codec, rules.MaxBytes = true, None, HeaderSize+len(d.Records)
	mustAdmit(t, zstdPacking.encode(d), rules)

	rules.MaxBytes--
	_, err := Admit(zstdPacking.encode(d), rules)
	wantCode(t, err, kerr.MessageTooLarge)

	rules.Codec, rules.MaxBytes = Snappy, 2000
	_, err = Admit(zstdPacking.encode(d), rules)
	wantCode(t, err, kerr.MessageTooLarge)
}

// A record larger than the window is checked by a second parser.
func TestLargeCompressedRecordsAreJudgedLikePlainOnes(t *testing.T) {
	large := threeEntries()[1]
	large.offset, large.value = 0, make([]byte, windowSize)
	sound := encodeBody(large, now)
	refused := 0
	const seeds = 400
	forSeeds(t, seeds, func(r *rand.Rand) {
		body := bytes.Clone(sound)
		at := (len(body) - 10 + r.IntN(20)) % len(body) // among the lengths at either end
		body[at] = pick(r, []byte{0, 1, 2, 3, 4, 0x80, 0xff})
		d := draft([]entry{large})
		d.Records = withLength(body...)

		_, plain := Admit(plainPacking.encode(d), defaultRules())
		_, packed := Admit(snappyPacking.encode(d), defaultRules())
		if (plain == nil) != (packed == nil) {
			t.Fatalf("byte %d set to %d: plain gives %v, compressed %v", at, body[at], plain, packed)
		}
		if plain != nil {
			refused++
		}
	})
	if refused == 0 || refused == seeds {
		t.Fatalf("%d of %d were refused", refused, seeds)
	}
}

func TestCodecsWorkInAndOutOfSynctestBubbles(t *testing.T) {
	use := func(t *testing.T) {
		t.Helper()
		var group sync.WaitGroup
		for i := range 2 * cap(codecSlots) {
			for _, codec := range allCodecs {
				group.Go(func() {
					b := Builder{Codec: codec}
					b.Add(now, nil, bytes.Repeat([]byte{byte(i)}, 1000))
					if _, err := Admit(b.Build(), defaultRules()); err != nil {
						t.Error(err)
					}
				})
			}
		}
		group.Wait()
	}
	synctest.Test(t, use)
	synctest.Test(t, use)
	use(t)
	synctest.Test(t, use)

	if !poolable(Zstd) {
		t.Error("zstd coders are not reused outside a bubble")
	}
}
