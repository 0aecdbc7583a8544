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
	epoch, end := p.log.EndOfEpoch(asked)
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
	p.mu.Lock()
	err := p.checkLeader(expected)
	epoch, highWatermark := p.state.LeaderEpoch, p.highWatermark
	// Until then, an earlier leader may have shown a higher watermark than ours.
	settled := err == nil && highWatermark >= p.leadership.epochStart
	p.mu.Unlock()
	if err != nil {
		return log.NoMatch(), err
	}
	switch t {
	case Earliest, EarliestLocal:
		start := p.log.Offsets().Start
		if wrote := p.log.EpochAt(start); wrote != kafka.NoLeaderEpoch {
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
			return p.log.Newest(highWatermark)
		}
		return log.Match{Offset: highWatermark, Timestamp: kafka.NoTimestamp, Epoch: epoch}, nil
	}
	match, err := p.log.FirstAtOrAfter(t, highWatermark)
	if err == nil && match.Offset < 0 && !settled {
		err = kerr.OffsetNotAvailable
	}
	return match, err
}
