package replica

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/record"
)

// Commit is the promise that a write waits for. It is tied to a leader epoch: a
// later leader may reach the same offset with other records.
type Commit struct {
	partition *Partition
	epoch     kafka.LeaderEpoch
	end       kafka.Offset
}

// Append writes a checked batch, under the given leader epoch or any if it is -1.
func (p *Partition) Append(b record.Batch, epoch kafka.LeaderEpoch, now kafka.Timestamp) (log.Appended, Commit, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkEpoch(epoch); err != nil {
		return log.Appended{}, Commit{}, err
	}
	a, err := p.log.Append(b, p.state.LeaderEpoch, now)
	if err != nil {
		return log.Appended{}, Commit{}, err
	}
	p.advance(a.Offsets.Stable)
	return a, Commit{partition: p, epoch: p.state.LeaderEpoch, end: a.End}, nil
}

// Check reports whether the outcome is known, and if so what it is. The zero
// Commit has succeeded.
func (c Commit) Check() (settled bool, err error) {
	p := c.partition
	if p == nil {
		return true, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state.LeaderEpoch != c.epoch {
		return true, kerr.NotLeaderForPartition
	}
	if p.highWatermark >= c.end && !p.closed {
		return true, nil
	}
	err = p.checkEpoch(c.epoch)
	return err != nil, err
}

// Await returns the outcome. If the deadline or the end of ctx comes first, that
// is REQUEST_TIMED_OUT, and the write may still commit.
func (c Commit) Await(ctx context.Context, deadline time.Time) error {
	if settled, err := c.Check(); settled {
		return err
	}
	w := NewWaiter(deadline)
	defer w.Stop()
	c.partition.Watch(w)
	defer c.partition.Unwatch(w)
	for {
		if settled, err := c.Check(); settled {
			return err
		}
		if !w.Wait(ctx) {
			return kerr.RequestTimedOut
		}
	}
}

// DeleteRecords durably moves the partition's start to offset, or to the high
// watermark if that is -1, and returns the start.
func (p *Partition) DeleteRecords(offset kafka.Offset) (kafka.Offset, error) {
	p.mu.Lock()
	err, cfg, highWatermark := p.checkEpoch(kafka.NoLeaderEpoch), p.config, p.highWatermark
	p.mu.Unlock()
	if offset == kafka.NoOffset {
		offset = highWatermark
	}
	switch {
	case err != nil:
	case cfg.Compact && !cfg.Delete:
		err = kafka.Errorf(kerr.PolicyViolation, "cannot delete records of %s: its cleanup.policy is compact", p.log.Name())
	case offset < 0 || offset > highWatermark:
		err = kafka.Errorf(kerr.OffsetOutOfRange, "cannot delete records of %s up to %d: it ends at %d", p.log.Name(), offset, highWatermark)
	default:
		err = p.log.DeleteBefore(offset)
	}
	if err != nil {
		return kafka.NoOffset, err
	}
	return p.log.Offsets().Start, nil
}
