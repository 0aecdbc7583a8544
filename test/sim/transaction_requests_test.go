package sim

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

// patience is how long a transactional producer retries a request.
const patience = 2 * time.Second

// transactionRefusals end a transaction for its producer. None of them proves an
// outcome: a deposed coordinator or leader may give any.
func transactionRefusals() []error {
	return []error{
		kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidTxnState, kerr.TransactionAbortable,
		kerr.InvalidProducerIDMapping, kerr.OutOfOrderSequenceNumber,
	}
}

// insist sends a request to the broker at to, and to those that find names if that
// fails, until it succeeds or is refused. code takes in each reply.
func (p *transactor) insist(req kmsg.Request, to *kafka.NodeID, find func() (kafka.NodeID, error), code func(kmsg.Response) int16) (err error) {
	for end := time.Now().Add(patience); ; p.backOff() {
		if err = nil; *to == kafka.NoNode {
			*to, err = find()
		}
		if err == nil {
			resp, lost := ask[kmsg.Response](p.client, *to, req)
			if err = lost; lost != nil {
				p.doubt()
			} else {
				err = p.outcome(code(resp), append(transactionRefusals(), kerr.ConcurrentTransactions)...)
			}
			p.note(p.name, "%s as %v at node %d: %v", requestName(req), p.producer, *to, err)
		}
		refused := isAny(err, transactionRefusals()...)
		if refused && p.undisturbed {
			p.fail(badReply, "%s of %s gets %v from a healthy cluster", requestName(req), p.transactionalID, err)
		}
		if err == nil || refused {
			return err
		}
		if !errors.Is(err, kerr.ConcurrentTransactions) {
			*to = kafka.NoNode
		}
		if !p.going() || time.Now().After(end) {
			return err
		}
	}
}

func requestName(req kmsg.Request) string {
	if end, ok := req.(*kmsg.EndTxnRequest); ok {
		if end.Commit {
			return "commit"
		}
		return "abort"
	}
	return kmsg.NameForKey(req.Key())
}

func (p *transactor) askCoordinator(req kmsg.Request, code func(kmsg.Response) int16) error {
	id := p.transactionalID
	if p.oneIn(10) { // it may be one that was the coordinator, and believes it still is
		p.coordinator = p.anyBroker()
	}
	if req.Key() != kmsg.InitProducerID.Int16() {
		p.sent = append(p.sent, lateRequest{req: req, find: func(c *client) (kafka.NodeID, error) { return c.findCoordinator(ofTransaction, id) }})
	}
	return p.insist(req, &p.coordinator, func() (kafka.NodeID, error) { return p.findCoordinator(ofTransaction, id) }, func(resp kmsg.Response) int16 {
		p.busyCoordinator.Store(int32(p.coordinator))
		return code(resp)
	})
}

func (p *transactor) initialize(as producer) error {
	var resp *kmsg.InitProducerIDResponse
	err := p.askCoordinator(&kmsg.InitProducerIDRequest{
		Version: p.version(4, 5), TransactionalID: &p.transactionalID, TransactionTimeoutMillis: int32(p.transactionTimeout.Milliseconds()),
		ProducerID: int64(as.id), ProducerEpoch: int16(as.epoch),
	}, func(r kmsg.Response) int16 { resp = r.(*kmsg.InitProducerIDResponse); return resp.ErrorCode })
	if err != nil {
		return err
	}
	if owner, given := p.producerIDs.LoadOrStore(resp.ProducerID, p.transactionalID); given && owner != p.transactionalID {
		p.fail(reusedID, "%d", resp.ProducerID)
	}
	p.adopt(resp.ProducerID, resp.ProducerEpoch)
	return nil
}

func (p *transactor) add(l *ledger) error {
	if p.bumps || p.added[l.TopicPartition] {
		return nil
	}
	err := p.askCoordinator(&kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: p.transactionalID, ProducerID: int64(p.id), ProducerEpoch: int16(p.epoch),
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: l.Topic, Partitions: []int32{l.Index}}},
	}, func(r kmsg.Response) int16 {
		return r.(*kmsg.AddPartitionsToTxnResponse).Topics[0].Partitions[0].ErrorCode
	})
	p.added[l.TopicPartition] = err == nil
	return err
}

func (p *transactor) write(t *transaction, l *ledger) error {
	if err := p.add(l); err != nil {
		return err
	}
	b, to, hint := p.batch(t, l), l.lastLeader(), kafka.NoNode
	p.sent = append(p.sent, lateBatch(l, b))
	return p.insist(b.req, &to, func() (kafka.NodeID, error) {
		next := pick(p.dice, p.anyBroker(), l.lastLeader())
		if hint > 0 {
			next, hint = hint, kafka.NoNode
		}
		return next, nil
	}, func(r kmsg.Response) int16 {
		reply := p.noteProduced(l, b, to, r)
		hint = kafka.NodeID(reply.CurrentLeader.LeaderID)
		return reply.ErrorCode
	})
}

func (c *client) noteProduced(l *ledger, b pendingBatch, by kafka.NodeID, resp kmsg.Response) kmsg.ProduceResponseTopicPartition {
	reply := resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0]
	if reply.ErrorCode == 0 {
		c.note(c.name, "%v+%d is at offset %d of %v", b.first, b.count, reply.BaseOffset, l.TopicPartition)
		l.acknowledge(b.first, b.count, kafka.Offset(reply.BaseOffset), by)
	}
	return reply
}

// sendOffset commits for the group that has the name of the transactional id.
func (p *transactor) sendOffset(t *transaction, partition int32) error {
	if offsets := (kafka.TopicPartition{Topic: kafka.OffsetsTopic}); !p.bumps && !p.added[offsets] {
		if err := p.askCoordinator(&kmsg.AddOffsetsToTxnRequest{
			Version: 3, TransactionalID: t.id, ProducerID: int64(p.id), ProducerEpoch: int16(p.epoch), Group: t.id,
		}, func(r kmsg.Response) int16 { return r.(*kmsg.AddOffsetsToTxnResponse).ErrorCode }); err != nil {
			return err
		}
		p.added[offsets] = true
	}
	part := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	part.Partition, part.Offset = partition, t.serial
	req := &kmsg.TxnOffsetCommitRequest{
		Version: p.version(4, 5), TransactionalID: t.id, Group: t.id, ProducerID: int64(p.id), ProducerEpoch: int16(p.epoch), Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: ordersTopic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{part}}},
	}
	find := func(c *client) (kafka.NodeID, error) { return c.findCoordinator(ofGroup, t.id) }
	p.sent = append(p.sent, lateRequest{req: req, find: find})
	p.outcomes.includeOffset(t, partition)
	p.note(p.name, "sends offset %d for partition %d", t.serial, partition)
	return p.insist(req, &p.groupCoordinator, func() (kafka.NodeID, error) { return find(p.client) },
		func(r kmsg.Response) int16 {
			return r.(*kmsg.TxnOffsetCommitResponse).Topics[0].Partitions[0].ErrorCode
		})
}

// lateRequest is one that the network holds up, while its sender goes on.
type lateRequest struct {
	req  kmsg.Request
	find func(*client) (kafka.NodeID, error)
	// note, if set, takes in the reply.
	note func(*client, kafka.NodeID, kmsg.Response)
}

func lateBatch(l *ledger, b pendingBatch) lateRequest {
	return lateRequest{
		req:  b.req,
		find: func(*client) (kafka.NodeID, error) { return l.lastLeader(), nil },
		note: func(c *client, by kafka.NodeID, resp kmsg.Response) {
			err := c.outcome(c.noteProduced(l, b, by, resp).ErrorCode, append(transactionRefusals(), kerr.ConcurrentTransactions)...)
			if c.note(c.name, "%v at node %d: %v", b.first, by, err); isAny(err, transactionRefusals()...) {
				c.count(refusedLateBatches, 1)
			}
		},
	}
}

func (p *transactor) sendLate(late lateRequest, delay time.Duration) {
	p.doubt()
	sender := p.producer
	p.alongside("late", func(c *client) {
		time.Sleep(delay)
		to, err := late.find(c)
		if err != nil {
			return
		}
		c.note(c.name, "%s as %v goes to node %d", requestName(late.req), sender, to)
		c.count("transactions: late "+requestName(late.req), 1)
		if resp, err := ask[kmsg.Response](c, to, late.req); err == nil && late.note != nil {
			late.note(c, to, resp)
		}
	})
}
