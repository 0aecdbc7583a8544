package replica

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
)

// Read asks for a partition's committed batches from an offset on.
type Read struct {
	Offset     kafka.Offset
	MaxBytes   int
	AtLeastOne bool
	// CurrentEpoch is the leader epoch that the reader expects, or -1.
	CurrentEpoch kafka.LeaderEpoch
	// LastEpoch is that of the last batch that the reader has, or -1.
	LastEpoch kafka.LeaderEpoch
}

// EpochEnd is where a leader epoch's records end. Both fields are -1 for none.
type EpochEnd struct {
	Epoch kafka.LeaderEpoch
	End   kafka.Offset
}

func noEpochEnd() EpochEnd { return EpochEnd{Epoch: kafka.NoLeaderEpoch, End: kafka.NoOffset} }

// ReadResult is the answer to a [Read].
type ReadResult struct {
	Span                 log.Span
	Start, HighWatermark kafka.Offset
	// Diverging tells a reader whose history differs where the two last agree.
	Diverging EpochEnd
}

// FailedRead is the result that goes with an error.
func FailedRead() ReadResult {
	return ReadResult{Start: kafka.NoOffset, HighWatermark: kafka.NoOffset, Diverging: noEpochEnd()}
}

// committed returns the current epoch and the high watermark.
func (p *Partition) committed(expected kafka.LeaderEpoch) (kafka.LeaderEpoch, kafka.Offset, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state.LeaderEpoch, p.highWatermark, p.checkEpoch(expected)
}

// Read finds the batches, and reads none of their bytes.
func (p *Partition) Read(r Read) (ReadResult, error) {
	epoch, highWatermark, err := p.committed(r.CurrentEpoch)
	if err != nil {
		return FailedRead(), err
	}
	result := ReadResult{Start: p.log.Offsets().Start, HighWatermark: highWatermark, Diverging: noEpochEnd()}
	if r.LastEpoch >= 0 {
		ours := p.endOfEpoch(r.LastEpoch, epoch)
		if ours.End < 0 || r.Offset < result.Start {
			return FailedRead(), kerr.OffsetOutOfRange
		}
		if ours.Epoch < r.LastEpoch || ours.End < r.Offset {
			result.Diverging = ours
			return result, nil
		}
	}
	result.Span, err = p.log.Locate(log.Query{From: r.Offset, Limit: highWatermark, MaxBytes: r.MaxBytes, AtLeastOne: r.AtLeastOne})
	if err != nil {
		return FailedRead(), err
	}
	return result, nil
}

// EndOfEpoch answers OffsetForLeaderEpoch.
func (p *Partition) EndOfEpoch(asked, expected kafka.LeaderEpoch) (EpochEnd, error) {
	current, _, err := p.committed(expected)
	if err != nil {
		return noEpochEnd(), err
	}
	return p.endOfEpoch(asked, current), nil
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
	epoch, highWatermark, err := p.committed(expected)
	if err != nil {
		return log.NoMatch(), err
	}
	switch t {
	case Latest:
		return log.Match{Offset: highWatermark, Timestamp: kafka.NoTimestamp, Epoch: epoch}, nil
	case Earliest, EarliestLocal:
		start := p.log.Offsets().Start
		if wrote := p.log.EpochAt(start); wrote != kafka.NoLeaderEpoch {
			epoch = wrote
		}
		return log.Match{Offset: start, Timestamp: kafka.NoTimestamp, Epoch: epoch}, nil
	case LargestTime:
		return p.log.Newest(highWatermark)
	case LatestTiered, PendingUpload:
		return log.NoMatch(), nil // nothing is in tiered storage
	}
	return p.log.FirstAtOrAfter(t, highWatermark)
}
