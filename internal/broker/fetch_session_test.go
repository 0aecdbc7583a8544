package broker

import (
	"testing"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/wire/wiretest"
)

func TestASessionReportsALastStableOffsetThatMovesAlone(t *testing.T) {
	cache := newSessionCache(1)
	req := wiretest.FetchRequest("t", 9)
	for epoch, c := range []struct {
		lastStable kafka.Offset
		reported   int
	}{{3, 1}, {3, 0}, {5, 1}} {
		req.SessionEpoch = int32(epoch)
		f := fetch{request: *req}
		use, err := cache.begin(&f)
		if err != nil {
			t.Fatal(err)
		}
		result := replica.FailedRead()
		result.Start, result.LastStable, result.HighWatermark = 0, c.lastStable, 9
		f.items[0].result = result
		if use.finish(&f); len(f.items) != c.reported {
			t.Errorf("request %d: %d partitions in the reply, want %d", epoch, len(f.items), c.reported)
		}
		req.SessionID = f.sessionID
	}
}
