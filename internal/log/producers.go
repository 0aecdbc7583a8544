package log

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

const (
	// rememberedBatches is how many requests a producer may have in flight.
	rememberedBatches = 5
	// MaxProducers bounds the producers without an open transaction that one
	// partition remembers. At the bound, the tenth that wrote longest ago is forgotten.
	MaxProducers = 10_000
)

// producers is what a log knows of the idempotent producers that wrote to it.
type producers map[kafka.ProducerID]*producer

type producer struct {
	epoch        kafka.ProducerEpoch
	nextSequence int32
	seenAt       kafka.Timestamp // by our own clock, as records may carry any time
	batches      []producedBatch // the latest, oldest first

	// These are of its last batch or marker.
	lastEnd  kafka.Offset
	lastTime kafka.Timestamp
	// first is where its open transaction starts, or -1.
	first kafka.Offset
	// These are of its last marker, or -1.
	markerEnd        kafka.Offset
	coordinatorEpoch kafka.LeaderEpoch
}

type producedBatch struct {
	firstSequence, lastSequence int32
	base, end                   kafka.Offset
	maxTimestamp                kafka.Timestamp
	// firstLost is not stored. If afterLoss is set, the batches from that sequence up to
	// this one are lost to damage.
	firstLost int32
	afterLoss bool
}

// turnWithout returns the sequence that is next once the batch and all later ones are gone.
func (b producedBatch) turnWithout() int32 {
	if b.afterLoss {
		return b.firstLost
	}
	return b.firstSequence
}

func newProducer(epoch kafka.ProducerEpoch) *producer {
	return &producer{epoch: epoch, first: kafka.NoOffset, markerEnd: kafka.NoOffset, coordinatorEpoch: kafka.NoLeaderEpoch}
}

// clone returns a copy that shares nothing, and nil for nil.
func (p *producer) clone() *producer {
	if p == nil {
		return nil
	}
	c := *p
	c.batches = slices.Clone(p.batches)
	return &c
}

func (p *producer) inTransaction() bool { return p != nil && p.first != kafka.NoOffset }

// hasSequence is false for a marker, and for offsets that a coordinator writes.
func hasSequence(b record.Batch) bool { return !b.IsTransactional() || b.BaseSequence() >= 0 }

func (ps producers) checkEpoch(id kafka.ProducerID, epoch kafka.ProducerEpoch) error {
	if p := ps[id]; p != nil && epoch < p.epoch {
		return kafka.Errorf(kerr.InvalidProducerEpoch, "producer %d has epoch %d, but has written with epoch %d since", id, epoch, p.epoch)
	}
	return nil
}

// check decides whether a producer's batch is new, a retry, or out of turn.
func (ps producers) check(b record.Batch, neverWritten bool) (Appended, error) {
	id, epoch, sequence := b.ProducerID(), b.ProducerEpoch(), b.BaseSequence()
	expected := int32(0)
	switch p := ps[id]; {
	case p == nil && !neverWritten:
		// It may have expired, and must be able to go on. On an empty log it cannot
		// have, so there its first batch was refused and must not be overtaken.
		return Appended{}, nil
	case p == nil || epoch > p.epoch:
	case epoch < p.epoch:
		return Appended{}, ps.checkEpoch(id, epoch)
	default:
		for _, old := range p.batches {
			if old.firstSequence == sequence && old.lastSequence == b.LastSequence() {
				return Appended{Base: old.base, End: old.end, MaxTimestamp: old.maxTimestamp, Retried: true}, nil
			}
		}
		expected = p.nextSequence
	}
	if sequence != expected {
		return Appended{}, outOfOrder(b, expected)
	}
	return Appended{}, nil
}

func outOfOrder(b record.Batch, expected int32) error {
	return kafka.Errorf(kerr.OutOfOrderSequenceNumber,
		"producer %d sent sequence %d in epoch %d, and %d is next", b.ProducerID(), b.BaseSequence(), b.ProducerEpoch(), expected)
}

// note takes account of the producer's batch or marker, but for its transaction.
func (p *producer) note(b record.Batch, now kafka.Timestamp) {
	if b.ProducerEpoch() != p.epoch {
		p.epoch, p.nextSequence, p.batches = b.ProducerEpoch(), 0, p.batches[:0]
	}
	p.seenAt, p.lastEnd, p.lastTime = now, b.LastOffset()+1, b.MaxTimestamp()
	if !hasSequence(b) {
		return
	}
	if len(p.batches) == rememberedBatches {
		p.batches = slices.Delete(p.batches, 0, 1)
	}
	p.nextSequence = (b.LastSequence() + 1) & math.MaxInt32
	p.batches = append(p.batches, producedBatch{
		firstSequence: b.BaseSequence(), lastSequence: b.LastSequence(),
		base: b.BaseOffset(), end: p.lastEnd, maxTimestamp: p.lastTime,
	})
}

// rewind forgets the batches from end on. Each producer goes on with the sequence
// of its first one that is gone.
func (ps producers) rewind(end kafka.Offset) {
	for _, p := range ps {
		p.lastEnd = min(p.lastEnd, end)
		if i := slices.IndexFunc(p.batches, func(b producedBatch) bool { return b.end > end }); i >= 0 {
			if p.nextSequence, p.batches = p.batches[i].turnWithout(), p.batches[:i]; i > 0 {
				p.lastTime = p.batches[i-1].maxTimestamp
			}
		}
	}
}

// forget keeps a retry of the batches between two offsets from passing for a duplicate.
// It is in turn again if no later batch stays.
func (p *producer) forget(from, to kafka.Offset) {
	gone := func(b producedBatch) bool { return from < b.end && b.base < to }
	i := slices.IndexFunc(p.batches, gone)
	if i < 0 {
		return
	}
	turn := p.batches[i].turnWithout()
	if p.batches = slices.DeleteFunc(p.batches, gone); i == len(p.batches) {
		p.nextSequence = turn
	} else {
		p.batches[i].firstLost, p.batches[i].afterLoss = turn, true
	}
}

// end returns the offset after the producer's last batch that has a sequence.
func (p *producer) end() kafka.Offset {
	if len(p.batches) == 0 {
		return kafka.NoOffset
	}
	return p.batches[len(p.batches)-1].end
}

// makeRoom keeps to MaxProducers, given how many have a transaction open.
func (ps producers) makeRoom(open int) {
	if len(ps)-open < MaxProducers {
		return
	}
	idle := slices.DeleteFunc(slices.Collect(maps.Keys(ps)), func(id kafka.ProducerID) bool { return ps[id].inTransaction() })
	slices.SortFunc(idle, func(a, b kafka.ProducerID) int { return cmp.Compare(ps[a].lastEnd, ps[b].lastEnd) })
	for _, id := range idle[:len(idle)-MaxProducers*9/10] {
		delete(ps, id)
	}
}

// ExpireProducers forgets the producers that have no transaction open and have not
// written for a while, and the guards that are as old.
func (l *Log) ExpireProducers(now kafka.Timestamp, after time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.guards, func(_ guardKey, g guard) bool { return olderThan(g.askedAt, now, after.Milliseconds()) })
	before := len(l.producers)
	maps.DeleteFunc(l.producers, func(_ kafka.ProducerID, p *producer) bool {
		return !p.inTransaction() && olderThan(p.seenAt, now, after.Milliseconds())
	})
	if len(l.producers) < before {
		l.touch()
	}
}

// Producer is what a log knows of one producer. A field that does not apply is -1.
type Producer struct {
	ID            kafka.ProducerID
	Epoch         kafka.ProducerEpoch
	LastSequence  int32
	LastTimestamp kafka.Timestamp
	// CoordinatorEpoch is that of its last marker.
	CoordinatorEpoch kafka.LeaderEpoch
	// TransactionStart is the first offset of its open transaction.
	TransactionStart kafka.Offset
}

// Producers returns the producers that the log remembers, by id.
func (l *Log) Producers() []Producer {
	l.mu.Lock()
	all := make([]Producer, 0, len(l.producers))
	for id, p := range l.producers {
		last := p.nextSequence - 1
		if n := len(p.batches); n > 0 {
			last = p.batches[n-1].lastSequence
		}
		all = append(all, Producer{
			ID: id, Epoch: p.epoch, LastSequence: last, LastTimestamp: p.lastTime, CoordinatorEpoch: p.coordinatorEpoch, TransactionStart: p.first,
		})
	}
	l.mu.Unlock()
	slices.SortFunc(all, func(a, b Producer) int { return cmp.Compare(a.ID, b.ID) })
	return all
}
