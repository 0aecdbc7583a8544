package group

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
)

// checkCommitter accepts a commit under the member's epoch. It accepts an
// earlier epoch for partitions that the member has held ever since, as a commit
// may cross the heartbeat that brings the next one (KIP-1251).
func (c *consumerGroup) checkCommitter(commit Commit) error {
	m, err := c.identify(commit.MemberID, nil)
	given := epoch(commit.Generation)
	switch {
	case err != nil:
		return err
	case commit.PredatesEpochs && m.profile.guest == nil:
		return kerr.UnsupportedVersion
	case given == m.epoch:
		return nil
	case given > m.epoch:
		return m.staleEpoch()
	}
	for _, p := range commit.Positions {
		if c.group.shard.metadataTooLarge(p.Metadata) {
			continue // it gets an error of its own
		}
		partition := kafka.PartitionID{Topic: p.TopicID, Index: p.Index}
		h, held := m.assigned.find(partition)
		if !held {
			h, held = m.revoking.find(partition)
		}
		if !held || given < h.since {
			return m.staleEpoch()
		}
	}
	return nil
}

// A Reader is the member that asks for a group's offsets. Only consumer groups check it.
type Reader struct {
	MemberID *string
	Epoch    int32
}

// checkReader keeps a member that has fallen behind from starting on a
// partition that may no longer be its own. Either g or r may be nil.
func (g *group) checkReader(r *Reader) error {
	if g == nil || g.consumers == nil || r == nil || r.MemberID == nil && r.Epoch < 0 {
		return nil
	}
	m, err := g.consumers.identify(text(r.MemberID), nil)
	if err == nil && epoch(r.Epoch) != m.epoch {
		return m.staleEpoch()
	}
	return err
}

func (m consumerMember) staleEpoch() error {
	if m.profile.guest != nil {
		return kerr.IllegalGeneration
	}
	return kerr.StaleMemberEpoch
}

// mayRead reports whether a member subscribes to the topic, or might for all we know.
func (c *consumerGroup) mayRead(topic string) bool {
	if c.readers[topic] > 0 {
		return true
	}
	image := c.group.shard.Image()
	for expr := range c.patternUsers {
		if p := c.patterns[expr]; p == nil || p.mayMatch(topic) || p.seen.Topic(topic) == nil && image.Topic(topic) != nil {
			return true
		}
	}
	return false
}
