package group

import (
	"context"
	"maps"
	"math"
	"slices"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafka"
)

// Committed is a group's position in a partition.
type Committed struct {
	TopicID     kafka.TopicID
	Offset      kafka.Offset
	LeaderEpoch kafka.LeaderEpoch
	Metadata    string
	// Time is when the offset was committed. In a [Commit], NoTimestamp means now.
	Time kafka.Timestamp
	// Unstable, in the result of a fetch, says that an open transaction has committed too.
	Unstable bool
	// expiry is NoTimestamp unless the commit brought its own retention.
	expiry kafka.Timestamp
}

// Position is a partition with what is committed for it.
type Position struct {
	kafka.TopicPartition
	Committed
}

// offsets holds a group's commits by topic and partition.
type offsets map[string]map[int32]Committed

func (o *offsets) put(tp kafka.TopicPartition, c Committed) {
	if *o == nil {
		*o = make(offsets)
	}
	if (*o)[tp.Topic] == nil {
		(*o)[tp.Topic] = make(map[int32]Committed)
	}
	(*o)[tp.Topic][tp.Index] = c
}

func (o *offsets) remove(tp kafka.TopicPartition) {
	if delete((*o)[tp.Topic], tp.Index); len((*o)[tp.Topic]) == 0 {
		delete(*o, tp.Topic)
	}
}

// inOrder lists the commits by topic and partition.
func (o *offsets) inOrder() []Position {
	var all []Position
	for _, topic := range slices.Sorted(maps.Keys(*o)) {
		partitions := (*o)[topic]
		for _, index := range slices.Sorted(maps.Keys(partitions)) {
			all = append(all, Position{kafka.TopicPartition{Topic: topic, Index: index}, partitions[index]})
		}
	}
	return all
}

// isCurrent reports whether a position is in the topic that now has its name.
func (s *shard) isCurrent(p Position) bool {
	t := s.Image().Topic(p.Topic)
	return t != nil && t.ID == p.TopicID
}

// A Commit asks to store positions for a group. With a negative generation and
// no ids it comes from outside the group, which must then have no members
// unless the commit is part of a transaction.
type Commit struct {
	Group string
	// Generation is the member's epoch in a group of the consumer protocol.
	Generation int32
	MemberID   string
	InstanceID *string
	// PredatesEpochs marks a request too old for a member of the consumer protocol.
	PredatesEpochs bool
	// RetentionMs is how long to keep the positions, or -1 for the broker's rule.
	RetentionMs int64
	Positions   []Position
	// Transaction, if set, holds the positions back until its marker.
	Transaction *Transaction
}

// Commit stores positions, all in one batch. It returns an error for each, or
// one for all. That is GROUP_ID_NOT_FOUND for a member of an unknown group.
func (c *Coordinator) Commit(ctx context.Context, commit Commit) ([]error, error) {
	errs := make([]error, len(commit.Positions))
	err := c.do(ctx, commit.Group, func(s *shard, step *coordinator.Step) error { return s.commit(step, commit, errs) })
	if err != nil {
		return nil, err
	}
	return errs, nil
}

func (s *shard) commit(step *coordinator.Step, commit Commit, errs []error) error {
	if err := s.checkCommitter(step, commit); err != nil {
		return err
	}
	now, expiry := step.Timestamp(), kafka.NoTimestamp
	if commit.RetentionMs != -1 {
		expiry = addSaturating(now, commit.RetentionMs)
	}
	entries := make([]coordinator.Entry, 0, len(commit.Positions))
	// Each key repeats the group's id, so the records can be far larger than the request.
	room := step.MaxBatchBytes()
	for i, p := range commit.Positions {
		if room < 0 {
			return s.tooLarge(commit.Group, "offsets", kafka.Errorf(kerr.MessageTooLarge, "the write exceeds the internal topic's max.message.bytes"))
		}
		switch {
		case !s.isCurrent(p):
			// The topic went away while the request waited for its turn.
			errs[i] = kerr.UnknownTopicOrPartition
		case s.metadataTooLarge(p.Metadata):
			errs[i] = kerr.OffsetMetadataTooLarge
		default:
			if p.expiry = expiry; p.Time == kafka.NoTimestamp {
				p.Time = now
			}
			e := encodeOffset(commit.Group, p.TopicPartition, p.Committed)
			entries, room = append(entries, e), room-len(e.Key)-len(e.Value)
		}
	}
	var err error
	if commit.Transaction != nil {
		err = step.WritePending(*commit.Transaction, entries...)
	} else if err = step.Write(entries...); err == nil && len(entries) > 0 {
		s.ensure(commit.Group).planSweep(step)
	}
	if err != nil {
		return s.tooLarge(commit.Group, "offsets", err)
	}
	return nil
}

// checkCommitter fences a member of a past generation. A commit from a current
// one counts as a heartbeat, unless its producer sends it.
func (s *shard) checkCommitter(step *coordinator.Step, commit Commit) error {
	g := s.groups[commit.Group]
	switch {
	case g == nil && commit.Generation < 0:
		return s.checkRoom(commit.Group)
	case g == nil:
		return kerr.GroupIDNotFound
	case g.vacant() && commit.Generation < 0:
		return nil
	case commit.Transaction != nil && commit.Generation < 0 && commit.MemberID == "" && commit.InstanceID == nil:
		// Before KIP-447 a producer did not know its consumer's member.
		return nil
	case g.consumers != nil:
		return g.consumers.checkCommitter(commit)
	}
	m, err := g.identifyIn(commit.Generation, commit.MemberID, commit.InstanceID)
	if err != nil || commit.Transaction != nil {
		return err
	}
	if g.state == completing {
		// The member has the new generation, but not yet its partitions in it.
		return kerr.RebalanceInProgress
	}
	g.keepAlive(step, m)
	return nil
}

// metadataTooLarge counts as Kafka does: in UTF-16 units, whatever the name of
// offset.metadata.max.bytes says.
func (s *shard) metadataTooLarge(metadata string) bool {
	if len(metadata) > maxStringBytes {
		return true
	}
	units := 0
	for _, r := range metadata {
		units += utf16.RuneLen(r)
	}
	return units > s.Config.OffsetMetadataMaxBytes
}

// addSaturating returns the time ms after t, within the range of valid times.
func addSaturating(t kafka.Timestamp, ms int64) kafka.Timestamp {
	t = max(t, 0)
	return max(0, t+kafka.Timestamp(min(ms, math.MaxInt64-int64(t))))
}

// Fetch returns a group's position in each of the partitions. Where there is
// none, the offset and the leader epoch are -1. reader may be nil.
func (c *Coordinator) Fetch(ctx context.Context, group string, reader *Reader, partitions []kafka.TopicPartition) ([]Position, error) {
	positions := make([]Position, len(partitions))
	err := c.do(ctx, group, func(s *shard, _ *coordinator.Step) error {
		g := s.groups[group]
		if err := g.checkReader(reader); err != nil {
			return err
		}
		var known offsets
		if g != nil {
			known = g.offsets
		}
		for i, tp := range partitions {
			committed, ok := known[tp.Topic][tp.Index]
			if !ok || !s.isCurrent(Position{tp, committed}) {
				committed = Committed{Offset: kafka.NoOffset, LeaderEpoch: kafka.NoLeaderEpoch}
			}
			committed.Unstable = g != nil && g.isUnstable(tp)
			positions[i] = Position{tp, committed}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return positions, nil
}

// FetchAll returns all of a group's positions, by topic and partition.
func (c *Coordinator) FetchAll(ctx context.Context, group string, reader *Reader) ([]Position, error) {
	var positions []Position
	err := c.do(ctx, group, func(s *shard, _ *coordinator.Step) error {
		if g := s.groups[group]; g != nil {
			if err := g.checkReader(reader); err != nil {
				return err
			}
			positions = slices.DeleteFunc(g.offsets.inOrder(), func(p Position) bool { return !s.isCurrent(p) })
			for i, p := range positions {
				positions[i].Unstable = g.isUnstable(p.TopicPartition)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return positions, nil
}

// DeleteOffsets removes a group's positions in topics that it does not read.
// It returns an error for each partition, or one for all.
func (c *Coordinator) DeleteOffsets(ctx context.Context, group string, partitions []kafka.TopicPartition) ([]error, error) {
	if group == "" {
		return nil, kerr.InvalidGroupID
	}
	errs := make([]error, len(partitions))
	err := c.do(ctx, group, func(s *shard, step *coordinator.Step) error {
		g := s.groups[group]
		if g == nil {
			return kerr.GroupIDNotFound
		}
		return g.deleteOffsets(step, partitions, errs)
	})
	if err != nil {
		return nil, err
	}
	return errs, nil
}

func (g *group) deleteOffsets(step *coordinator.Step, partitions []kafka.TopicPartition, errs []error) error {
	if g.state != empty && g.protocolType != consumerProtocol {
		return kerr.NonEmptyGroup
	}
	var keys [][]byte
	seen := make(map[kafka.TopicPartition]bool)
	for i, tp := range partitions {
		if g.mayRead(tp.Topic) {
			errs[i] = kerr.GroupSubscribedToTopic
		} else if _, ok := g.offsets[tp.Topic][tp.Index]; (ok || g.undecided[tp] != nil) && !seen[tp] {
			seen[tp] = true
			keys = append(keys, encodeOffsetKey(g.id, tp))
		}
	}
	step.Delete(keys...)
	g.planSweep(step)
	return nil
}
