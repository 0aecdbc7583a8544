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
	// MaxProducers bounds the idempotent producers that one partition remembers.
	// At the bound, the tenth that wrote longest ago is forgotten.
	MaxProducers = 10_000
)

// producers is what a log knows of the idempotent producers that wrote to it.
type producers map[kafka.ProducerID]*producer

type producer struct {
	epoch        kafka.ProducerEpoch
	nextSequence int32
	seenAt       kafka.Timestamp // by our own clock, as records may carry any time
	batches      []producedBatch // the latest, oldest first
}

type producedBatch struct {
	firstSequence, lastSequence int32
	base, end                   kafka.Offset
	maxTimestamp                kafka.Timestamp
}

// check decides whether a batch is new, a retry, or out of turn.
func (ps producers) check(b record.Batch, neverWritten bool) (Appended, error) {
	id, epoch, sequence := b.ProducerID(), b.ProducerEpoch(), b.BaseSequence()
	if id < 0 {
		return Appended{}, nil
	}
	expected := int32(0)
	switch p := ps[id]; {
	case p == nil && !neverWritten:
		// It may have expired, and must be able to go on. On an empty log it cannot
		// have, so there its first batch was refused and must not be overtaken.
		return Appended{}, nil
	case p == nil || epoch > p.epoch:
	case epoch < p.epoch:
		return Appended{}, kafka.Errorf(kerr.InvalidProducerEpoch,
			"producer %d has epoch %d, but has written with epoch %d since", id, epoch, p.epoch)
	default:
		for _, old := range p.batches {
			if old.firstSequence == sequence && old.lastSequence == b.LastSequence() {
				return Appended{Base: old.base, End: old.end, MaxTimestamp: old.maxTimestamp, Retried: true}, nil
			}
		}
		expected = p.nextSequence
	}
	if sequence != expected {
		return Appended{}, kafka.Errorf(kerr.OutOfOrderSequenceNumber,
			"producer %d sent sequence %d in epoch %d, and %d is next", id, sequence, epoch, expected)
	}
	return Appended{}, nil
}

func (ps *producers) note(b record.Batch, now kafka.Timestamp) {
	id := b.ProducerID()
	if id < 0 {
		return
	}
	p := (*ps)[id]
	if p == nil {
		if *ps == nil {
			*ps = producers{}
		}
		ps.makeRoom()
		p = &producer{epoch: b.ProducerEpoch()}
		(*ps)[id] = p
	}
	switch {
	case b.ProducerEpoch() != p.epoch:
		p.batches = p.batches[:0]
	case len(p.batches) == rememberedBatches:
		p.batches = slices.Delete(p.batches, 0, 1)
	}
	p.epoch, p.seenAt = b.ProducerEpoch(), now
	p.nextSequence = (b.LastSequence() + 1) & math.MaxInt32
	p.batches = append(p.batches, producedBatch{
		firstSequence: b.BaseSequence(), lastSequence: b.LastSequence(),
		base: b.BaseOffset(), end: b.LastOffset() + 1, maxTimestamp: b.MaxTimestamp(),
	})
}

// rewind forgets the batches from end on. Each producer goes on with the sequence
// of its first one that is gone.
func (ps producers) rewind(end kafka.Offset) {
	for _, p := range ps {
		if i := slices.IndexFunc(p.batches, func(b producedBatch) bool { return b.end > end }); i >= 0 {
			p.nextSequence, p.batches = p.batches[i].firstSequence, p.batches[:i]
		}
	}
}

// end returns the offset after the producer's last batch.
func (p *producer) end() kafka.Offset {
	if len(p.batches) == 0 {
		return kafka.NoOffset
	}
	return p.batches[len(p.batches)-1].end
}

func (ps producers) makeRoom() {
	if len(ps) < MaxProducers {
		return
	}
	ids := slices.SortedFunc(maps.Keys(ps), func(a, b kafka.ProducerID) int { return cmp.Compare(ps[a].end(), ps[b].end()) })
	for _, id := range ids[:MaxProducers/10] {
		delete(ps, id)
	}
}

// ExpireProducers forgets the producers that have not written for a while.
func (l *Log) ExpireProducers(now kafka.Timestamp, after time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := len(l.producers)
	maps.DeleteFunc(l.producers, func(_ kafka.ProducerID, p *producer) bool {
		return olderThan(p.seenAt, now, after.Milliseconds())
	})
	if len(l.producers) < before {
		l.touch()
	}
}
