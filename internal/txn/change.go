package txn

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

const (
	// recordOverhead bounds what a batch of one record takes beside key and value.
	recordOverhead = record.HeaderSize + 32
	// growthToEnd bounds what the tagged fields add to a record when its
	// transaction ends. Leaving room for them lets every transaction end.
	growthToEnd = 64
)

// A change is what one step does to one transactional id. It may pass through
// several states, so that one transaction's completion and the next one's start
// share a sync.
type change struct {
	shard   *shard
	step    *coordinator.Step
	t       *transaction
	status  Status // after the entries
	entries []coordinator.Entry
}

func (s *shard) change(step *coordinator.Step, t *transaction) *change {
	return &change{shard: s, step: step, t: t, status: t.Status}
}

func (c *change) facts(freshID kafka.ProducerID) facts {
	return facts{now: c.step.Timestamp(), bumpsEpoch: c.shard.BumpsEpoch(), freshID: freshID}
}

// take answers a request, or parks it behind a transaction that is being completed.
func (c *change) take(r request) {
	if !c.status.prepared() {
		next, a := r.decide(c.status, c.facts(r.freshID))
		if next != nil {
			if err := c.move(*next); err != nil {
				a = answer{err: err}
			}
		}
		if !errors.Is(a.err, kerr.ConcurrentTransactions) {
			r.reply.Send(c.step, a)
			return
		}
	}
	if !c.t.overdue && len(c.t.parked) < maxParked {
		c.t.parked = append(c.t.parked, r)
		return
	}
	r.reply.Send(c.step, answer{status: c.status, err: kerr.ConcurrentTransactions})
}

// move makes next the status, unless a limit forbids it.
func (c *change) move(next Status) error {
	if !c.status.exists() && next.exists() {
		if err := c.shard.checkRoom(c.t.id); err != nil {
			return err
		}
	}
	e := coordinator.Entry{Key: encodeKey(c.t.id)}
	if next.exists() {
		e.Value = encodeStatus(next)
	}
	size := len(e.Key) + len(e.Value) + recordOverhead
	if next.State == Empty || next.State == Ongoing {
		size += growthToEnd
	}
	if limit := c.step.MaxBatchBytes(); size > limit {
		return kafka.Errorf(kerr.PolicyViolation, "the transaction's record needs %d bytes, and max.message.bytes of %s is %d", size, kafka.TransactionsTopic, limit)
	}
	c.status, c.entries = next, append(c.entries, e)
	return nil
}

// store writes the entries, and reports whether they leave the id a new status.
func (c *change) store() bool {
	if len(c.entries) == 0 {
		return false
	}
	if c.step.Write(c.entries...) != nil {
		// The last says all that counts, and move has seen that it fits.
		_ = c.step.Write(c.entries[len(c.entries)-1])
	}
	if !c.status.exists() {
		return false
	}
	c.shard.pursue(c.step, c.t, c.status)
	return true
}
