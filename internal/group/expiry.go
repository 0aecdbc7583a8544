package group

import (
	"math"
	"time"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafka"
)

const never kafka.Timestamp = math.MaxInt64

// longestSleep keeps the wait for a far expiry within a [time.Duration].
const longestSleep = 365 * 24 * time.Hour

// planSweep follows each change that may let something expire. Every group has
// a timer of its own, so a shard in which nothing is due never wakes.
func (g *group) planSweep(step *coordinator.Step) {
	interval := g.shard.Config.OffsetsRetentionCheckInterval
	if due, running := g.sweepTimer.Due(); !running || due.Sub(step.Now) > interval {
		step.Schedule(&g.sweepTimer, interval, g.sweep)
	}
}

// mayComeBack reports whether a position is in a deleted topic that is kept.
func (s *shard) mayComeBack(p Position) bool {
	k := s.Image().KeptTopic(p.TopicID)
	return k != nil && k.Name == p.Topic
}

// sweep removes the offsets that have expired or whose topic is gone, and then
// the group if nothing is left of it.
func (g *group) sweep(step *coordinator.Step) {
	now, next := step.Timestamp(), never
	positions := g.offsets.inOrder()
	var keys [][]byte
	for _, p := range positions {
		if g.undecided[p.TopicPartition] != nil {
			continue // the tombstone would take the transaction's offset with it
		}
		if expiry := g.expiryOf(p); expiry > now && (g.shard.isCurrent(p) || g.shard.mayComeBack(p)) {
			next = min(next, expiry)
		} else {
			keys = append(keys, encodeOffsetKey(g.id, p.TopicPartition))
		}
	}
	if len(keys) > 0 {
		g.shard.Logger.Info("group offsets expired", "group", clip(g.id), "partitions", len(keys))
	}
	if len(keys) == len(positions) && g.vacant() && len(g.pending) == 0 && len(g.undecided) == 0 {
		g.delete(step)
		return
	}
	step.Delete(keys...)
	if next != never {
		sleep := time.Duration(min(int64(next-now), longestSleep.Milliseconds())) * time.Millisecond
		step.Schedule(&g.sweepTimer, max(sleep, g.shard.Config.OffsetsRetentionCheckInterval), g.sweep)
	}
}

// expiryOf returns when a position expires if the group stays as it is
// (KIP-211).
func (g *group) expiryOf(p Position) kafka.Timestamp {
	if g.mayRead(p.Topic) || g.state == preparing || g.state == completing {
		return never
	}
	if p.expiry != kafka.NoTimestamp {
		return p.expiry
	}
	since := p.Time
	// Retention counts from when the last member left. Kafka holds to that even
	// for a later commit, and so can drop an offset just after its reset.
	switch {
	case !g.vacant():
	case g.consumers != nil:
		since = max(since, g.consumers.version.since)
	case g.stored != nil:
		since = max(since, g.stateSince)
	}
	return addSaturating(since, g.shard.Config.OffsetsRetention.Milliseconds())
}

// purge removes all offsets in the deleted topics.
func (s *shard) purge(step *coordinator.Step, deleted map[kafka.TopicID]string) {
	names := make(map[string]bool, len(deleted))
	for _, name := range deleted {
		names[name] = true
	}
	var keys [][]byte
	for _, g := range s.groups {
		before := len(keys)
		for topic, partitions := range g.offsets {
			if !names[topic] {
				continue
			}
			for index, c := range partitions {
				// A new topic of the same name may have commits already.
				tp := kafka.TopicPartition{Topic: topic, Index: index}
				if _, gone := deleted[c.TopicID]; gone && !g.isUnstable(tp) {
					keys = append(keys, encodeOffsetKey(g.id, tp))
				}
			}
		}
		if len(keys) > before {
			g.planSweep(step)
		}
	}
	step.Delete(keys...)
}
