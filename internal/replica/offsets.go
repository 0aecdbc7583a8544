package replica

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
)

// EndOfEpoch answers OffsetForLeaderEpoch.
func (p *Partition) EndOfEpoch(asked, expected kafka.LeaderEpoch) (EpochEnd, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkLeader(expected); err != nil {
		return noEpochEnd(), err
	}
	return p.endOfEpoch(asked, p.state.LeaderEpoch), nil
}

func (p *Partition) endOfEpoch(asked, current kafka.LeaderEpoch) EpochEnd {
	if asked < 0 || asked > current {
		return noEpochEnd()
	}
	epoch, end := p.log().EndOfEpoch(asked)
	if asked == current {
		epoch = current // though it may not have written yet
	}
	return EpochEnd{Epoch: epoch, End: end}
}

// The timestamps with which ListOffsets asks for something else than a time.
const (
	Latest        kafka.Timestamp = -1
	Earliest      kafka.Timestamp = -2
	LargestTime   kafka.Timestamp = -3
	EarliestLocal kafka.Timestamp = -4
	LatestTiered  kafka.Timestamp = -5
	PendingUpload kafka.Timestamp = -6
)

// FindOffset answers ListOffsets.
func (p *Partition) FindOffset(t kafka.Timestamp, expected kafka.LeaderEpoch) (log.Match, error) {
	return p.findOffset(t, expected, false)
}

// FindStableOffset is FindOffset for read_committed, to which the log ends at the
// last stable offset.
func (p *Partition) FindStableOffset(t kafka.Timestamp, expected kafka.LeaderEpoch) (log.Match, error) {
	return p.findOffset(t, expected, true)
}

func (p *Partition) findOffset(t kafka.Timestamp, expected kafka.LeaderEpoch, committed bool) (log.Match, error) {
	p.mu.Lock()
	err := p.checkLeader(expected)
	start := p.log().Offsets().Start
	epoch, highWatermark, limit := p.state.LeaderEpoch, p.highWatermark, p.readLimit(committed, start)
	// Until then, an earlier leader may have shown a higher watermark than ours.
	settled := err == nil && highWatermark >= p.leadership.epochStart
	p.mu.Unlock()
	if err != nil {
		return log.NoMatch(), err
	}
	switch t {
	case Earliest, EarliestLocal:
		if wrote := p.log().EpochAt(start); wrote != kafka.NoLeaderEpoch {
			epoch = wrote
		}
		return log.Match{Offset: start, Timestamp: kafka.NoTimestamp, Epoch: epoch}, nil
	case LatestTiered, PendingUpload:
		return log.NoMatch(), nil // nothing is in tiered storage
	case Latest, LargestTime:
		if !settled {
			return log.NoMatch(), kerr.OffsetNotAvailable
		}
		if t == LargestTime {
			return p.log().Newest(limit)
		}
		return log.Match{Offset: limit, Timestamp: kafka.NoTimestamp, Epoch: epoch}, nil
	}
	match, err := p.log().FirstAtOrAfter(t, limit)
	if err == nil && match.Offset < 0 && !settled {
		err = kerr.OffsetNotAvailable
	}
	return match, err
}
