package record

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/klamm-io/klamm/internal/kafka"
)

func TestSprintPassesOnlyWhatTheFullParserDoes(t *testing.T) {
	passed := 0
	const seeds = 50_000
	forSeeds(t, seeds, func(r *rand.Rand) {
		e := pick(r, threeEntries())
		e.offset, e.timestamp = 0, now-r.Int64N(1<<r.IntN(23))
		data := append(withLength(encodeBody(e, now)...), 0, 0, 0)
		for range r.IntN(4) {
			data[r.IntN(len(data))] = pick(r, []byte{0, 1, 2, 3, 4, 6, 0x7f, 0x80, 0x81, 0xff})
		}

		j := judge{earliest: math.MinInt64, latest: math.MaxInt64, requireKeys: r.IntN(2) == 0}
		rest, n := sprint(data, 0, 1, now, &j)
		if n == 0 {
			return
		}
		passed++
		var l layout
		s := stream{unread: data}
		_, err := s.nextRecord(&l)
		if err != nil || !bytes.Equal(rest, s.unread) || l.offsetDelta != 0 || l.nullKey && j.requireKeys || j.maxTimestamp != now+kafka.Timestamp(l.timestampDelta) {
			t.Fatalf("passed % x, of which the full parser says %+v, %v", data, l, err)
		}
	})
	if passed < seeds/5 || passed == seeds {
		t.Fatalf("%d of %d passed", passed, seeds)
	}
}
