package txn

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
)

// Add makes the partitions part of a producer's transaction, and opens one if
// need be. It returns once that is committed. bumpsEpoch says that the producer
// follows transaction.version=2.
func (c *Coordinator) Add(ctx context.Context, id string, p Producer, partitions []kafka.TopicPartition, bumpsEpoch bool) error {
	added := sortedSet(slices.Clone(partitions))
	return c.ask(ctx, id, kafka.NoProducerID, func(s Status, given facts) (*Status, answer) { return s.add(given, p, added, bumpsEpoch) }).err
}

func (s Status) add(given facts, p Producer, added []kafka.TopicPartition, bumpsEpoch bool) (*Status, answer) {
	if err := s.admit(p); err != nil {
		return s.turnDown(p, err)
	}
	if s.State == Ongoing && s.hasAll(added) {
		return nil, answer{}
	}
	next := s
	if next.Partitions = sortedSet(slices.Concat(s.Partitions, added)); len(next.Partitions) > maxPartitions {
		return refuse(kafka.Errorf(kerr.PolicyViolation, "a transaction may write to at most %d partitions", maxPartitions))
	}
	if s.State != Ongoing {
		next.Started = given.now
	}
	next.State, next.updated, next.bumpsEpoch = Ongoing, given.now, bumpsEpoch
	return &next, answer{}
}

// Verify reports for each partition whether it is part of the producer's open
// transaction (KIP-890).
func (c *Coordinator) Verify(ctx context.Context, id string, p Producer, partitions []kafka.TopicPartition) ([]bool, error) {
	a := c.ask(ctx, id, kafka.NoProducerID, func(s Status, _ facts) (*Status, answer) {
		if err := s.admit(p); err != nil {
			return s.turnDown(p, err)
		}
		if !s.hasAll(partitions) {
			return s.confirm(answer{status: s})
		}
		return nil, answer{status: s}
	})
	if a.err != nil {
		return nil, a.err
	}
	added := make([]bool, len(partitions))
	for i, tp := range partitions {
		added[i] = a.status.has(tp)
	}
	return added, nil
}

func (s Status) hasAll(partitions []kafka.TopicPartition) bool {
	return !slices.ContainsFunc(partitions, func(tp kafka.TopicPartition) bool { return !s.has(tp) })
}

// admit refuses every producer but the current one.
func (s Status) admit(p Producer) error {
	switch {
	case !s.exists() || p.ID != s.Producer.ID:
		return kerr.InvalidProducerIDMapping
	case p.Epoch != s.Producer.Epoch || p.Epoch > lastEpoch:
		return kerr.ProducerFenced
	}
	return nil
}

// turnDown refuses a producer. Unless it is behind the status, it may have been to
// a later coordinator.
func (s Status) turnDown(p Producer, err error) (*Status, answer) {
	if p.ID < 0 || p.ID == s.Producer.ID && p.Epoch <= s.Producer.Epoch {
		return refuse(err)
	}
	return s.confirm(answer{err: err})
}
