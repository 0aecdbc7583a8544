package log

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// maxGuards bounds the producers that are between Guard and their first append. At
// the bound, the oldest tenth of the guards is voided.
const maxGuards = 10_000

// guard ties the coordinator's word that a transaction includes this partition to
// the append that follows. If the transaction ends in between, the append would
// start one that no marker ever ends (KIP-890).
type guard struct {
	token      kafka.TransactionGuard
	bumpsEpoch bool
	// lowestSequence keeps a later batch from overtaking one that is being checked.
	lowestSequence int32
	askedAt        kafka.Timestamp
}

type guardKey struct {
	id    kafka.ProducerID
	epoch kafka.ProducerEpoch
}

// Guard starts the check of a transactional write. It returns 0 if the producer has
// a transaction open under this epoch. Otherwise the write needs the guard, which
// the marker that ends its transaction voids.
func (l *Log) Guard(id kafka.ProducerID, epoch kafka.ProducerEpoch, firstSequence int32, bumpsEpoch bool, now kafka.Timestamp) (kafka.TransactionGuard, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.producers[id]
	if p.inTransaction() && p.epoch == epoch {
		return 0, nil
	}
	if err := cmp.Or(l.producers.checkEpoch(id, epoch), l.checkRoomFor(p)); err != nil {
		return 0, err
	}
	g, exists := l.guards[guardKey{id, epoch}]
	if !exists {
		l.makeRoomForGuard()
		g = guard{token: kafka.TransactionGuard(l.store.nextGuard.Add(1)), bumpsEpoch: bumpsEpoch, lowestSequence: firstSequence}
	}
	g.bumpsEpoch, g.lowestSequence, g.askedAt = g.bumpsEpoch && bumpsEpoch, min(g.lowestSequence, firstSequence), now
	l.guards[guardKey{id, epoch}] = g
	return g.token, nil
}

func (l *Log) makeRoomForGuard() {
	if l.guards == nil {
		l.guards = map[guardKey]guard{}
	}
	if len(l.guards) < maxGuards {
		return
	}
	byAge := func(a, b guardKey) int { return cmp.Compare(l.guards[a].token, l.guards[b].token) }
	for _, key := range slices.SortedFunc(maps.Keys(l.guards), byAge)[:maxGuards/10] {
		delete(l.guards, key)
	}
}

// checkRoomFor keeps to MaxOpenTransactions, with an error that every client retries.
func (l *Log) checkRoomFor(p *producer) error {
	if len(l.open) >= MaxOpenTransactions && !p.inTransaction() {
		return kafka.Errorf(kerr.NotEnoughReplicas, "%s has %d open transactions, which is the limit; one must end first", l.name, len(l.open))
	}
	return nil
}

// admit decides whether the leader takes a batch, and recognises a retry. Where
// several errors apply, their order is Kafka's. The mutex is held.
func (l *Log) admit(b record.Batch, check kafka.TransactionCheck) (a Appended, err error) {
	id, epoch := b.ProducerID(), b.ProducerEpoch()
	switch {
	case id < 0:
		return a, nil
	case epoch < kafka.NoProducerEpoch:
		return a, kafka.Errorf(kerr.InvalidProducerEpoch, "producer %d has the impossible epoch %d", id, epoch)
	case b.IsControl():
		return a, l.admitMarker(b, check.BumpsEpoch)
	case hasSequence(b):
		a, err = l.producers.check(b, l.end == 0)
	default:
		err = l.producers.checkEpoch(id, epoch)
	}
	if a.Retried || !b.IsTransactional() && len(l.open) == 0 || errors.Is(err, kerr.InvalidProducerEpoch) {
		return a, err
	}
	switch p := l.producers[id]; {
	case b.IsTransactional() && (!p.inTransaction() || p.epoch != epoch):
		g, guarded := l.guards[guardKey{id, epoch}]
		if !guarded || g.token != check.Guard {
			return a, kafka.Errorf(kerr.InvalidTxnState, "producer %d has no transaction open on %s under epoch %d", id, l.name, epoch)
		}
		return a, cmp.Or(err, g.checkSequence(b, p), l.checkRoomFor(p))
	case err == nil && !b.IsTransactional() && p.inTransaction():
		return a, kafka.Errorf(kerr.InvalidTxnState, "producer %d has a transaction open on %s, and sent a batch that is no part of it", id, l.name)
	}
	return a, err
}

// checkSequence has the rules that only a transaction's first batch is held to.
func (g guard) checkSequence(b record.Batch, p *producer) error {
	switch sequence := b.BaseSequence(); {
	case !hasSequence(b):
	case g.bumpsEpoch && sequence != 0 && (p == nil || len(p.batches) == 0):
		return outOfOrder(b, 0) // each transaction has an epoch of its own
	case p == nil && sequence > g.lowestSequence:
		// A known producer is held to its next sequence, whatever a late copy has asked for.
		return outOfOrder(b, g.lowestSequence)
	}
	return nil
}

func (l *Log) admitMarker(b record.Batch, bumpsEpoch bool) error {
	m, ok := b.Marker()
	if !ok {
		return kafka.Errorf(kerr.InvalidRecord, "a control batch for %s is not a transaction's marker", l.name)
	}
	p := l.producers[m.ProducerID]
	switch {
	case p == nil:
	case m.ProducerEpoch < p.epoch:
		return l.producers.checkEpoch(m.ProducerID, m.ProducerEpoch)
	case bumpsEpoch && m.ProducerEpoch == p.epoch && p.inTransaction() && p.epoch < math.MaxInt16:
		// The open transaction's own marker has the next epoch (KIP-1228). With none open,
		// this is a new coordinator's retry, and the last epoch has no next one.
		return kafka.Errorf(kerr.InvalidProducerEpoch, "the marker of producer %d with epoch %d is for an earlier transaction", m.ProducerID, p.epoch)
	case m.CoordinatorEpoch < p.coordinatorEpoch:
		return kafka.Errorf(kerr.TransactionCoordinatorFenced, "the marker of producer %d has coordinator epoch %d, and %s has seen %d",
			m.ProducerID, m.CoordinatorEpoch, l.name, p.coordinatorEpoch)
	}
	return nil
}

// spendGuard ends the guards that a written batch has used, or a marker has voided.
func (l *Log) spendGuard(b record.Batch, bumpsEpoch bool) {
	key := guardKey{b.ProducerID(), b.ProducerEpoch()}
	// A marker that raises the epoch has that of the next transaction, which the
	// producer starts without waiting for it.
	if !b.IsControl() || !bumpsEpoch || !l.guards[key].bumpsEpoch {
		delete(l.guards, key)
	}
	delete(l.guards, guardKey{key.id, key.epoch - 1})
}
