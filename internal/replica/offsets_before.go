package replica

import (
	"math"
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
)

// OffsetsBefore answers ListOffsets v0. That knows nothing of records' timestamps,
// and asks where the segments start that were last written by t, the newest
// first. For the present or [Latest], the high watermark leads the list.
func (p *Partition) OffsetsBefore(t kafka.Timestamp) ([]kafka.Offset, error) {
	if t == Earliest {
		start, err := p.FindOffset(Earliest, kafka.NoLeaderEpoch)
		if err != nil {
			return nil, err
		}
		return []kafka.Offset{start.Offset}, nil
	}
	end, err := p.FindOffset(Latest, kafka.NoLeaderEpoch)
	if err != nil {
		return nil, err
	}
	if t == Latest {
		t = math.MaxInt64
	}
	offsets := slices.DeleteFunc(p.log().SegmentStarts(t), func(o kafka.Offset) bool { return o >= end.Offset })
	if t >= log.Now() {
		offsets = append(offsets, end.Offset)
	}
	slices.Reverse(offsets)
	return offsets, nil
}
