package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// writer is idempotent, writes one partition with acks=all, and retries for ever.
type writer struct {
	*client
	ledger   *ledger
	id       kafka.ProducerID
	sequence int32
	leader   kafka.NodeID
	ackedBy  kafka.NodeID
	pending  []pendingBatch
	firstKey int // the keys below are never written again
}

type pendingBatch struct {
	first recordID
	count int32
	req   *kmsg.ProduceRequest
}

// produce returns once a batch made after the cluster recovered is acknowledged,
// and all before it. So the ledger then has the offset of every record ever sent.
func (c *client) produce(l *ledger) {
	p := &writer{client: c, ledger: l, leader: c.anyBroker()}
	// A patient producer still waits at a leader when that learns it is deposed.
	c.timeout = pick(c.dice, 150*time.Millisecond, 400*time.Millisecond, 1500*time.Millisecond)
	for ok := false; !ok && c.going(); {
		if p.id, ok = c.newProducerID(); !ok {
			c.backOff()
		}
	}
	l.pin(p.id, 0)
	// Compaction keeps only a producer's last batch, so a replica made anew could
	// not match the retry of an earlier one. Nor is one taken again once it is given up.
	window := pick(c.dice, 1, 2, 5)
	if c.Compact || c.discardsDamage() {
		window = 1
	}
	for last := false; c.going() && (!last || len(p.pending) > 0); {
		if len(p.pending) == 0 {
			c.think(c.millis(20, 250))
			last = c.recovered.Load()
			p.add()
		}
		// A broker takes any sequence from a producer it does not know, so the
		// first batch goes alone.
		for !last && len(p.pending) < window && p.pending[0].first.sequence > 0 && c.oneIn(2) {
			p.add()
		}
		if !p.send() {
			c.backOff()
		}
	}
}

func (c *client) newProducerID() (kafka.ProducerID, bool) {
	req := kmsg.NewPtrInitProducerIDRequest()
	req.Version = 4
	resp, err := ask[*kmsg.InitProducerIDResponse](c, c.anyBroker(), req)
	if err != nil || c.outcome(resp.ErrorCode) != nil {
		return kafka.NoProducerID, false
	}
	if _, given := c.producerIDs.LoadOrStore(resp.ProducerID, true); given {
		c.fail(reusedID, "%d", resp.ProducerID)
	}
	return kafka.ProducerID(resp.ProducerID), true
}

func (p *writer) add() {
	b := record.Builder{Producer: &record.Producer{ID: p.id, BaseSequence: p.sequence}}
	first := recordID{producer{id: p.id}, p.sequence}
	for i := range p.from(1, 4) {
		id := recordID{producer{id: p.id}, p.sequence}
		r := content{key: fmt.Sprint(p.id, "/", p.firstKey+p.IntN(3)), value: id.String()}
		switch {
		case p.oneIn(5):
			r.key, r.value = fmt.Sprint(p.id, "/", p.firstKey), ""
			p.firstKey++
		case i == 0 && p.oneIn(6):
			r.value += strings.Repeat("-", p.from(200, 1000)) // past the journal, or across sectors
		}
		p.ledger.send(id, r)
		r.addTo(&b)
		p.sequence++
	}
	p.pending = append(p.pending, pendingBatch{first: first, count: int32(b.Len()), req: p.produceRequest(p.ledger, b.Build())})
}

func (c content) addTo(b *record.Builder) {
	var value []byte
	if !c.isTombstone() {
		value = []byte(c.value)
	}
	b.Add(kafka.Timestamp(time.Now().UnixMilli()), []byte(c.key), value)
}

func (c *client) produceRequest(l *ledger, b record.Batch) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{
		Version: 11, Acks: -1, TimeoutMillis: int32(c.timeout.Milliseconds()),
		Topics: []kmsg.ProduceRequestTopic{{
			Topic: l.Topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: l.Index, Records: b}},
		}},
	}
}

// send sends all that is pending, and reports whether all was acknowledged.
func (p *writer) send() bool {
	reqs := make([]kmsg.Request, len(p.pending))
	for i, b := range p.pending {
		reqs[i] = b.req
	}
	acked, to, next := 0, p.leader, p.anyBroker()
	err := p.exchange(to, reqs, func(i int, resp kmsg.Response) {
		b, reply := p.pending[i], resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0]
		if err := p.outcome(reply.ErrorCode, kerr.OutOfOrderSequenceNumber); err != nil {
			p.note(p.name, "%v+%d at node %d: %v", b.first, b.count, to, err)
			// A batch is rightly out of order behind one that failed or, as in Kafka, at
			// a deposed leader that never got the one before.
			if errors.Is(err, kerr.OutOfOrderSequenceNumber) && acked == i && to == p.ackedBy {
				p.ledger.fail(lost, "node %d acknowledged the batch before %v, and now finds that out of order", to, b.first)
			}
			if hint := reply.CurrentLeader.LeaderID; hint > 0 {
				next = kafka.NodeID(hint)
			}
			return
		}
		base := kafka.Offset(reply.BaseOffset)
		p.note(p.name, "%v+%d is acknowledged by node %d at offset %d", b.first, b.count, to, base)
		p.ledger.acknowledge(b.first, b.count, base, to)
		if acked == i {
			acked, p.ackedBy = acked+1, to
			p.ledger.pin(p.id, base)
			p.count(acknowledgedRecords, int(b.count))
		}
	})
	if p.pending = slices.Delete(p.pending, 0, acked); len(p.pending) == 0 {
		return true
	}
	if err != nil {
		p.note(p.name, "%v at node %d: %v", p.pending[0].first, to, err)
	}
	p.leader = next
	return false
}
