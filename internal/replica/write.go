package replica

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/record"
)

// Write is a checked batch for the leader to append.
type Write struct {
	Batch record.Batch
	Now   kafka.Timestamp
	// Epoch is the leader epoch that the writer expects, or -1 for any.
	Epoch kafka.LeaderEpoch
	// AllAcks means that the writer will wait for the commit.
	AllAcks bool
	// Transaction is needed only for a transactional batch or a marker.
	Transaction kafka.TransactionCheck
}

// Commit is the promise that a write waits for. It is tied to a leader epoch: a
// later leader may reach the same offset with other records.
type Commit struct {
	partition *Partition
	epoch     kafka.LeaderEpoch
	end       kafka.Offset
	// discards is the log's count from before the write.
	discards uint64
}

var errDiscarded = kafka.Errorf(kerr.NotLeaderForPartition, "damaged records were given up while the write waited, and it may be among them")

// Append writes a batch. Its sync and its replication start at the same time.
func (p *Partition) Append(w Write) (log.Appended, Commit, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// A coordinator, which names its epoch, cannot wait here.
	if w.Epoch == kafka.NoLeaderEpoch {
		p.awaitHandOver()
	}
	if !w.AllAcks {
		p.awaitSwitch()
	}
	if err := p.checkLeader(w.Epoch); err != nil {
		return log.Appended{}, Commit{}, err
	}
	if w.AllAcks && len(p.state.ISR) < p.minISR {
		return log.Appended{}, Commit{}, p.tooFewReplicas(kerr.NotEnoughReplicas)
	}
	if !p.leadership.writable {
		if taken, err := p.admitWrite(w.Batch); !taken {
			return log.Appended{}, Commit{}, err
		}
	}
	discards := p.log().Discards()
	a, err := p.log().Append(w.Batch, p.state.LeaderEpoch, w.Now, w.Transaction)
	if err != nil {
		return log.Appended{}, Commit{}, err
	}
	p.traffic.appended(w.Batch, a.Retried)
	if !p.advance(a.Offsets.Stable) {
		p.wakeFollowers()
	}
	return a, Commit{partition: p, epoch: p.state.LeaderEpoch, end: a.End, discards: discards}, nil
}

func (p *Partition) tooFewReplicas(code *kerr.Error) error {
	return kafka.Errorf(code, "%s has %d in-sync replicas (brokers %v), and min.insync.replicas is %d",
		p.log().Name(), len(p.state.ISR), p.state.ISR, p.minISR)
}

// committed reports whether the write is, or why it never will be under its
// epoch. The mutex is held.
func (c Commit) committed() (bool, error) {
	p := c.partition
	if p.leadership == nil || p.state.LeaderEpoch != c.epoch {
		return false, cmp.Or(p.closed, error(kerr.NotLeaderForPartition))
	}
	if p.log().Discards() != c.discards {
		return false, errDiscarded
	}
	if p.highWatermark >= c.end {
		return true, nil
	}
	return false, p.log().Store().Err()
}

// outcome is committed for a producer, which does not wait for the ISR to grow.
func (c Commit) outcome() (bool, error) {
	done, err := c.committed()
	if p := c.partition; !done && err == nil && len(p.state.ISR) < p.minISR {
		err = p.tooFewReplicas(kerr.NotEnoughReplicasAfterAppend)
	}
	return done, err
}

// Check reports whether the outcome is known, and if so what it is. The zero
// Commit has succeeded.
func (c Commit) Check() (settled bool, err error) {
	if c.partition == nil {
		return true, nil
	}
	c.partition.mu.Lock()
	defer c.partition.mu.Unlock()
	done, err := c.outcome()
	return done || err != nil, err
}

// Await returns the outcome. If the deadline or the end of ctx comes first, that
// is REQUEST_TIMED_OUT, and the write may still commit.
func (c Commit) Await(ctx context.Context, deadline time.Time) error {
	if c.partition == nil {
		return nil
	}
	return c.partition.await(ctx, deadline, c.outcome)
}

// DeleteRecords durably moves the partition's start to offset, or to the high
// watermark if that is -1, and returns the start.
func (p *Partition) DeleteRecords(offset kafka.Offset) (kafka.Offset, error) {
	// Under a later leader, the offset could be another record's.
	p.role <- struct{}{}
	defer func() { <-p.role }()
	p.mu.Lock()
	err, cfg, highWatermark := p.checkLeader(kafka.NoLeaderEpoch), p.config, p.highWatermark
	p.mu.Unlock()
	if offset == kafka.NoOffset {
		offset = highWatermark
	}
	switch {
	case err != nil:
	case cfg.Mirrored:
		err = p.readOnly()
	case cfg.Compact && !cfg.Delete:
		err = kafka.Errorf(kerr.PolicyViolation, "cannot delete records of %s: its cleanup.policy is compact", p.log().Name())
	case offset < 0 || offset > highWatermark:
		err = kafka.Errorf(kerr.OffsetOutOfRange, "cannot delete records of %s up to %d: it ends at %d", p.log().Name(), offset, highWatermark)
	default:
		err = p.log().DeleteBefore(offset)
	}
	if err != nil {
		return kafka.NoOffset, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wakeFollowers()
	return p.log().Offsets().Start, nil
}

// AwaitStart returns once no in-sync replica has records below start.
func (p *Partition) AwaitStart(ctx context.Context, start kafka.Offset, deadline time.Time) error {
	return p.await(ctx, deadline, func() (bool, error) {
		if err := p.checkLeader(kafka.NoLeaderEpoch); err != nil {
			return false, err
		}
		return !slices.ContainsFunc(p.leadership.followers, func(f *follower) bool { return p.inISR(f.ID) && f.start < start }), nil
	})
}
