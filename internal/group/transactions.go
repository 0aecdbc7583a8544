package group

import (
	"context"
	"errors"
	"slices"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// Transaction is the producer whose transaction a commit is part of.
type Transaction = coordinator.Transaction

// An undecidedOffset was committed in a transaction that is still open.
type undecidedOffset struct {
	producer kafka.ProducerID
	Committed
	// overtaken is set once a commit that lies later in the log has taken effect.
	// The later one wins whichever is decided first, as it does in compaction.
	overtaken bool
}

// undecidedOffsets holds each partition's in the order of the log, one a producer.
type undecidedOffsets map[kafka.TopicPartition][]undecidedOffset

// overtake notes a commit that has taken effect after all of these in the log.
func overtake(earlier []undecidedOffset) {
	for i := range earlier {
		earlier[i].overtaken = true
	}
}

// take removes a producer's offset for a partition, and returns it with those before it.
func (u undecidedOffsets) take(tp kafka.TopicPartition, producer kafka.ProducerID) (own undecidedOffset, earlier []undecidedOffset, found bool) {
	i := slices.IndexFunc(u[tp], func(o undecidedOffset) bool { return o.producer == producer })
	if i < 0 {
		return undecidedOffset{}, nil, false
	}
	own = u[tp][i]
	if u[tp] = slices.Delete(u[tp], i, i+1); len(u[tp]) == 0 {
		delete(u, tp)
	}
	return own, u[tp][:i], true
}

// isUnstable reports whether an open transaction may yet change a partition's
// position (KIP-447).
func (g *group) isUnstable(tp kafka.TopicPartition) bool {
	return slices.ContainsFunc(g.undecided[tp], func(o undecidedOffset) bool { return g.shard.isCurrent(Position{tp, o.Committed}) })
}

// groupPartition names a position within a shard.
type groupPartition struct {
	group     string
	partition kafka.TopicPartition
}

// ApplyPending implements [coordinator.TransactionalMachine].
func (s *shard) ApplyPending(producer kafka.ProducerID, r record.Record) error {
	key, err := decodeKey(r.Key)
	if err != nil {
		return err
	}
	if key.kind != offsetKey || r.Value == nil {
		return errors.New("a transaction holds something other than an offset")
	}
	c, err := decodeOffset(r)
	if err != nil {
		return err
	}
	g := s.ensure(key.group)
	if g.undecided == nil {
		g.undecided = make(undecidedOffsets)
	}
	g.undecided.take(key.partition, producer)
	g.undecided[key.partition] = append(g.undecided[key.partition], undecidedOffset{producer: producer, Committed: c})
	if s.transactions[producer] == nil {
		s.transactions[producer] = make(map[groupPartition]bool)
	}
	s.transactions[producer][groupPartition{key.group, key.partition}] = true
	return nil
}

// ApplyMarker implements [coordinator.TransactionalMachine].
func (s *shard) ApplyMarker(m record.Marker) {
	for at := range s.transactions[m.ProducerID] {
		g := s.groups[at.group]
		if g == nil {
			continue
		}
		if own, earlier, found := g.undecided.take(at.partition, m.ProducerID); found && m.Commit && !own.overtaken {
			g.offsets.put(at.partition, own.Committed)
			overtake(earlier)
		}
	}
	delete(s.transactions, m.ProducerID)
}

// WriteMarker ends a transaction in a partition of the offsets topic, and returns
// once that is committed.
func (c *Coordinator) WriteMarker(ctx context.Context, partition int32, m record.Marker, bumpsEpoch bool) error {
	return c.runtime.Do(ctx, partition, func(s *shard, step *coordinator.Step) error {
		// Nothing expires while a transaction is open on it.
		for at := range s.transactions[m.ProducerID] {
			if g := s.groups[at.group]; g != nil {
				g.planSweep(step)
			}
		}
		step.WriteMarker(m, bumpsEpoch)
		return nil
	})
}
