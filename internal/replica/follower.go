package replica

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
)

// PurgedEndTag is the tagged field, in a partition of a Fetch reply to a follower,
// that carries [ReadResult.PurgedEnd] as an int64.
const PurgedEndTag = 10_000

// errDeposed means that the leader from which an answer came no longer counts.
var errDeposed = errors.New("the leader epoch has changed")

// asFollower runs fn, which may change the log, if the epoch is still the current one.
func (p *Partition) asFollower(epoch kafka.LeaderEpoch, fn func() error) error {
	p.role <- struct{}{}
	defer func() { <-p.role }()
	p.mu.Lock()
	current := p.closed == nil && p.state.LeaderEpoch == epoch
	p.mu.Unlock()
	if !current {
		return errDeposed
	}
	return fn()
}

// dropDamage cuts the log where it is damaged, so that the rest is copied again.
func (p *Partition) dropDamage() error {
	from, inDoubt := p.log().Doubt()
	if !inDoubt {
		return nil
	}
	if d, inside := p.damageAround(from); inside {
		from = d.From
	}
	// A log that has lost its manifest takes any gap for a purge. It may then still hold
	// the records whose tombstones or markers were in the gap.
	if from < p.log().PurgedEnd() {
		from = min(from, p.log().Offsets().Start)
	}
	if err := p.shorten(func() error { return p.log().Truncate(from) }); err != nil {
		return err
	}
	p.log().Trust()
	p.manager.opts.Logger.Warn("copying a damaged partition again from its leader", "partition", p.log().Name(), "from", from)
	return p.log().Store().Save([]*log.Log{p.log()})
}

// take applies the leader's answer to a fetch.
func (p *Partition) take(answer *kmsg.FetchResponseTopicPartition, epoch kafka.LeaderEpoch) error {
	start, purgedEnd := kafka.Offset(answer.LogStartOffset), kafka.Offset(0)
	answer.UnknownTags.Each(func(tag uint32, value []byte) {
		if tag == PurgedEndTag && len(value) == 8 {
			purgedEnd = kafka.Offset(binary.BigEndian.Uint64(value))
		}
	})
	switch err := kerr.ErrorForCode(answer.ErrorCode); {
	case errors.Is(err, kerr.OffsetOutOfRange) && start >= 0:
		return p.startOver(start, 0, "the leader's log does not reach this replica's end")
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return errors.New("the leader does not take this broker for a node: add its principal, which the leader's log names, to super.users")
	case err != nil:
		return err
	case answer.DivergingEpoch.EndOffset >= 0:
		return p.diverge(EpochEnd{kafka.LeaderEpoch(answer.DivergingEpoch.Epoch), kafka.Offset(answer.DivergingEpoch.EndOffset)}, start, epoch)
	case p.cannotCompare(p.log().Offsets().End, start, epoch):
		return p.startOver(start, 0, leaderDeletedTail)
	case len(answer.RecordBatches) > 0 && purgedEnd != p.log().PurgedEnd() && max(purgedEnd, p.log().PurgedEnd()) > p.log().Offsets().End:
		// Below a purge, a copy must come whole from logs that had purged alike. Else
		// we may hold records whose tombstones or markers we never get.
		return p.startOver(start, purgedEnd, "the leader has dropped tombstones or markers that this replica lacks")
	case len(answer.RecordBatches) > 0 && purgedEnd > 0 && epoch != p.copiedUnder && p.log().InTransaction():
		// Two logs with the same end of their purges may still have dropped different markers.
		return p.startOver(start, purgedEnd, "the leader may have dropped the marker of a transaction that is open here")
	}
	if len(answer.RecordBatches) > 0 {
		p.copiedUnder = epoch
	}
	// A full disk must still learn of the records that it may delete.
	err := p.log().Copy(answer.RecordBatches, epoch, log.Now())
	if errors.Is(err, log.ErrFull) {
		p.manager.disks.withdrawing.add(p)
	} else if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.traffic.copied(len(answer.RecordBatches))
	}
	p.heard.start, p.heard.highWatermark = start, kafka.Offset(answer.HighWatermark)
	offsets := p.log().Offsets()
	if p.advance(offsets.Stable); start > offsets.Start {
		p.manager.trimming.add(p)
	}
	return err
}

const leaderDeletedTail = "the leader has deleted the records at which this replica may differ from it"

// cannotCompare reports whether the log, up to end, has uncommitted records that lie
// below the leader's start. The leader has forgotten its epochs there, so it takes
// any history for its own.
func (p *Partition) cannotCompare(end, leaderStart kafka.Offset, epoch kafka.LeaderEpoch) bool {
	return end <= leaderStart && end > max(p.HighWatermark(), p.log().Offsets().Start) && p.log().EpochAt(end-1) != epoch
}

// diverge cuts the log back to where it may last agree with the leader's. The next
// fetch shows whether it does, or has to go back another epoch.
func (p *Partition) diverge(leaders EpochEnd, leaderStart kafka.Offset, epoch kafka.LeaderEpoch) error {
	_, ours := p.log().EndOfEpoch(leaders.Epoch)
	end, had := min(ours, leaders.End), p.log().Offsets().End
	if end >= had {
		return p.startOver(leaderStart, 0, "this replica has deleted the records at which it differs from the leader")
	}
	if p.cannotCompare(end, leaderStart, epoch) {
		return p.startOver(leaderStart, 0, leaderDeletedTail)
	}
	if err := p.checkCut(end); err != nil {
		return err
	}
	if committed := p.HighWatermark(); end < committed {
		p.manager.opts.Logger.Warn("dropping committed records that the new leader does not have",
			"partition", p.log().Name(), "from", end, "to", committed)
	}
	p.manager.opts.Logger.Info("truncating to match the leader", "partition", p.log().Name(), "from", had, "to", end)
	return p.shorten(func() error { return p.log().Truncate(end) })
}

func (p *Partition) startOver(start, purgedEnd kafka.Offset, cause string) error {
	if offsets := p.log().Offsets(); offsets.Start < offsets.End {
		p.manager.opts.Logger.Info("copying a partition afresh", "partition", p.log().Name(), "from", start, "cause", cause)
	}
	return p.shorten(func() error { return p.log().Restart(start, purgedEnd) })
}

// shorten runs a cut of the log, and keeps the high watermark within what is left.
func (p *Partition) shorten(cut func() error) error {
	err := cut()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.highWatermark, p.lastStable = p.log().Committed(), p.log().LastStable()
	p.heard.start, p.heard.highWatermark = p.log().Offsets().Start, p.highWatermark
	return err
}

// awaitSync returns once the whole log is stable, which is what a fetch from its
// end tells the leader.
func (p *Partition) awaitSync(ctx context.Context, epoch kafka.LeaderEpoch) error {
	return p.await(ctx, never(), func() (bool, error) {
		if p.closed != nil || p.state.LeaderEpoch != epoch {
			return false, errDeposed
		}
		offsets := p.log().Offsets()
		return offsets.Stable == offsets.End, p.log().Store().Err()
	})
}

// standing returns what a fetcher needs to know of the partition.
func (p *Partition) standing() (throttled, trimming bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.throttledFollower && !p.inISR(p.self()), min(p.heard.start, p.highWatermark) > p.log().Offsets().Start
}

// runTrimming moves followers' starts up to their leaders'. Deleting large files
// is slow, so the fetchers do not do it themselves.
func (m *Manager) runTrimming(ctx context.Context) {
	for partitions := range m.trimming.batches(ctx) {
		for _, p := range partitions {
			p.mu.Lock()
			start := min(p.heard.start, p.highWatermark)
			p.mu.Unlock()
			l := p.log()
			if err := l.DeleteBefore(start); err != nil && p.uses(l) {
				m.opts.Logger.Error("cannot delete records", "partition", p.log().Name(), "cause", err)
			}
		}
	}
}
