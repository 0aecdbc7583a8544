package sim

import (
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

func (w *world) startTransactions() {
	for i, l := range w.ledgersOf(ordersTopic) {
		l.pinners = 1
		if i == 0 && w.faultDice.oneIn(2) {
			l.pinners++
			w.spawn(&w.clients, "writer", func(c *client) { c.produce(l) })
		}
		w.spawn(&w.clients, fmt.Sprint("committed ", i), func(c *client) { c.consume(l) })
	}
	for i := range 3 {
		w.spawn(&w.clients, fmt.Sprint("app ", i), (*client).transact)
	}
	w.spawn(&w.clients, "offsets", (*client).followOffsets)
}

// transactor is one life of a transactional producer. It has one request in flight.
type transactor struct {
	*client
	transactionalID string
	// bumps is set if it follows transaction.version=2.
	bumps              bool
	transactionTimeout time.Duration
	undisturbed        bool

	producer
	// ready is unset when the next transaction needs a new epoch from InitProducerId.
	ready     bool
	sequences map[*ledger]int32
	added     map[kafka.TopicPartition]bool
	// sent has the requests of the current transaction, of which copies may come late.
	sent []lateRequest

	coordinator, groupCoordinator kafka.NodeID
}

func (c *client) newTransactor(id string) *transactor {
	c.timeout = pick(c.dice, 150*time.Millisecond, 400*time.Millisecond, 1500*time.Millisecond)
	return &transactor{
		client: c, transactionalID: id, bumps: c.oneIn(2), transactionTimeout: c.millis(400, 1500),
		producer: producer{kafka.NoProducerID, kafka.NoProducerEpoch}, coordinator: kafka.NoNode, groupCoordinator: kafka.NoNode,
	}
}

// transact returns once a transaction begun after the cluster recovered has
// committed. It leaves each id for good, so that nothing covers up what hangs.
func (c *client) transact() {
	for c.going() {
		p := c.newTransactor(c.outcomes.newID())
		if c.recovered.Load() {
			if p.runLast() {
				return
			}
			continue
		}
		for left := c.from(2, 10); left > 0 && c.going() && !c.recovered.Load() && p.prepare() && p.runAny(); {
			left--
		}
	}
}

// runLast has no rival and meets no fault, so nothing may refuse it.
func (p *transactor) runLast() bool {
	p.transactionTimeout, p.undisturbed = recoveryBound/2, true
	if !p.prepare() {
		return false
	}
	t := p.begin()
	return p.fill(t) && p.commit(t)
}

// runAny gives a transaction one of its fates, and reports whether the producer lives on.
func (p *transactor) runAny() bool {
	p.think(p.millis(5, 150))
	if !p.calm.Load() && p.oneIn(20) { // it is replaced between two transactions
		p.startSuccessor()
		p.finish(p.begin())
		return false
	}
	t := p.begin()
	filled := p.fill(t)
	p.think(p.millis(1, 150))
	switch fate := p.IntN(20); {
	case !filled || fate < 4:
		p.abort(t)
	case p.calm.Load() || fate >= 9:
		p.commit(t)
	case fate < 6:
		p.note(p.name, "abandons %v", t)
		p.count(abandonedTransactions, 1)
		return false
	case fate < 7: // a race with the timeout
		time.Sleep(p.transactionTimeout - p.millis(1, 300))
		p.commit(t)
	default:
		if p.startSuccessor(); p.oneIn(2) {
			p.commit(t)
		} else {
			p.finish(t)
		}
		return false
	}
	return true
}

func (p *transactor) startSuccessor() {
	id := p.transactionalID
	p.alongside(p.name+"+", func(c *client) { c.newTransactor(id).succeed() })
	time.Sleep(p.millis(1, 400))
}

func (p *transactor) finish(t *transaction) {
	if p.fill(t) {
		p.commit(t)
	} else {
		p.abort(t)
	}
}

// succeed takes over the id of a producer that is still at work.
func (p *transactor) succeed() {
	if !p.prepare() {
		return
	}
	if t := p.begin(); p.fill(t) {
		if p.think(p.millis(1, 150)); p.oneIn(3) {
			p.abort(t)
		} else {
			p.commit(t)
		}
	}
}

func (c *client) alongside(name string, work func(*client)) {
	other := c.newClient(name, c.dice)
	c.clients.Go(func() {
		defer other.hangUp()
		work(other)
	})
}

func (p *transactor) prepare() bool {
	if !p.ready {
		// With its own epoch a producer asks to go on, and without it to take over.
		p.ready = p.id != kafka.NoProducerID && p.oneIn(2) && p.initialize(p.producer) == nil ||
			p.initialize(producer{kafka.NoProducerID, kafka.NoProducerEpoch}) == nil
	}
	return p.ready
}

func (p *transactor) adopt(id int64, epoch int16) {
	p.producer, p.sequences = producer{kafka.ProducerID(id), kafka.ProducerEpoch(epoch)}, map[*ledger]int32{}
	p.outcomes.grant(p.transactionalID, p.producer)
}

func (p *transactor) begin() *transaction {
	p.added, p.sent = map[kafka.TopicPartition]bool{}, nil
	t := p.outcomes.begin(p.transactionalID, p.producer)
	p.note(p.name, "begins %v; bumps its epoch: %v", t, p.bumps)
	return t
}

// fill reports whether all that it adds to the transaction is acknowledged.
func (p *transactor) fill(t *transaction) bool {
	for range p.from(1, 4) {
		var err error
		if l := pick(p.dice, p.ledgersOf(ordersTopic)...); p.oneIn(4) {
			err = p.sendOffset(t, l.Index)
		} else {
			err = p.write(t, l)
		}
		if err != nil {
			p.doubt()
			return false
		}
		if p.oneIn(3) {
			p.think(p.millis(1, 60))
		}
	}
	return true
}

// doubt is for when a request of this transaction may yet arrive. The older protocol
// cannot tell it from one of the next, unless that has a new epoch.
func (p *transactor) doubt() { p.ready = p.ready && p.bumps }

// batch makes the producer's next. All producers write the same few keys.
func (p *transactor) batch(t *transaction, l *ledger) pendingBatch {
	first := recordID{p.producer, p.sequences[l]}
	b := record.Builder{Producer: &record.Producer{ID: p.id, Epoch: p.epoch, BaseSequence: first.sequence, Transactional: true}}
	for range p.from(1, 3) {
		id := recordID{p.producer, p.sequences[l]}
		r := content{key: fmt.Sprint(t.serial/8 + p.Int64N(4)), value: id.String()}
		switch p.IntN(5) {
		case 0:
			r.value = ""
		case 1:
			r.value += strings.Repeat("-", p.from(100, 500))
		}
		l.send(id, r)
		p.outcomes.include(t, write{l.Index, id})
		r.addTo(&b)
		p.sequences[l]++
	}
	req := p.produceRequest(l, b.Build())
	if req.TransactionID = &t.id; p.bumps {
		req.Version = 12
	}
	return pendingBatch{first, int32(b.Len()), req}
}

func (p *transactor) commit(t *transaction) bool {
	p.outcomes.askCommit(t)
	if p.end(true) != nil {
		p.count(unknownOutcomes, 1)
		return false
	}
	p.outcomes.acknowledge(t, witness{"acknowledged by", p.coordinator, time.Now()})
	if p.bumps {
		p.count(bumpingCommits, 1)
	} else {
		p.count(olderCommits, 1)
	}
	if p.oneIn(2) {
		p.readOwnOffsets(t)
	}
	return true
}

func (p *transactor) abort(t *transaction) {
	// A batch that was given up on arrives just before the abort, or after it.
	if l := pick(p.dice, p.ledgersOf(ordersTopic)...); !p.oneIn(3) && p.add(l) == nil {
		p.sendLate(lateBatch(l, p.batch(t, l)), pick(p.dice, 0, p.millis(0.1, 400)))
		time.Sleep(4*p.Latency + p.millis(0.1, 3))
	}
	if p.end(false) == nil {
		p.count(abortedTransactions, 1)
	}
}

func (p *transactor) end(commit bool) error {
	req := &kmsg.EndTxnRequest{
		Version: p.version(4, 5), TransactionalID: p.transactionalID, ProducerID: int64(p.id), ProducerEpoch: int16(p.epoch), Commit: commit,
	}
	var resp *kmsg.EndTxnResponse
	err := p.askCoordinator(req, func(r kmsg.Response) int16 { resp = r.(*kmsg.EndTxnResponse); return resp.ErrorCode })
	if !p.calm.Load() && p.oneIn(3) {
		p.sendLate(pick(p.dice, p.sent...), p.millis(0.1, 400))
	}
	if err != nil {
		p.ready = false
	} else if p.bumps {
		p.adopt(resp.ProducerID, resp.ProducerEpoch)
	}
	return err
}

func (p *transactor) version(older, bumping int16) int16 {
	if p.bumps {
		return bumping
	}
	return older
}
