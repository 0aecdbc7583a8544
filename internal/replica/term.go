package replica

import (
	"context"
	"sync/atomic"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/record"
)

// Term is a partition under one leader epoch, as a coordinator's log.
type Term struct {
	partition *Partition
	epoch     kafka.LeaderEpoch
	// discards is the log's count at the last Replay. With a later one, the
	// coordinator may know of records that are gone.
	discards *atomic.Uint64
}

// Term returns the partition under the given epoch.
func (p *Partition) Term(epoch kafka.LeaderEpoch) Term {
	return Term{partition: p, epoch: epoch, discards: new(atomic.Uint64)}
}

// Append stores a batch and returns the offset after its last record.
func (t Term) Append(b record.Batch, check kafka.TransactionCheck) (kafka.Offset, error) {
	a, _, err := t.partition.Append(Write{Batch: b, Now: log.Now(), Epoch: t.epoch, AllAcks: true, Transaction: check})
	return a.End, err
}

// AwaitCommit returns once every record below end is committed.
func (t Term) AwaitCommit(ctx context.Context, end kafka.Offset) error {
	return t.partition.await(ctx, never(), Commit{partition: t.partition, epoch: t.epoch, end: end, discards: t.discards.Load()}.committed)
}

// Replay waits until the whole log is committed, then reads it in order.
func (t Term) Replay(ctx context.Context, fn func(record.Batch) error) error {
	t.discards.Store(t.partition.log().Discards())
	offsets := t.partition.log().Offsets()
	if err := t.AwaitCommit(ctx, offsets.End); err != nil {
		return err
	}
	return t.partition.log().Scan(offsets.Start, offsets.End, func(b record.Batch) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return fn(b)
	})
}

// MaxBatchBytes is the size of the largest batch that Append takes.
func (t Term) MaxBatchBytes() int {
	t.partition.mu.Lock()
	defer t.partition.mu.Unlock()
	return int(min(int64(t.partition.config.MaxMessageBytes), t.partition.config.SegmentBytes))
}
