package txn

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
)

// Init starts a session under a transactional id, and returns its producer. Any
// earlier session is fenced, and its open transaction aborted. holder is
// NoProducer, or else the producer that asks to go on under a new epoch (KIP-360).
func (c *Coordinator) Init(ctx context.Context, id string, timeoutMs int32, holder Producer) (Producer, error) {
	if err := CheckID(id); err != nil {
		return NoProducer(), err
	}
	if limit := c.opts.Config.MaxTimeout.Milliseconds(); timeoutMs <= 0 || int64(timeoutMs) > limit {
		return NoProducer(), kafka.Errorf(kerr.InvalidTransactionTimeout, "the timeout must be 1 to %d ms (transaction.max.timeout.ms), and not %d", limit, timeoutMs)
	}
	return c.askForProducer(ctx, id, func(s Status, given facts) (*Status, answer) { return s.init(given, timeoutMs, holder) })
}

func (s Status) init(given facts, timeoutMs int32, holder Producer) (*Status, answer) {
	resumes := s.exists() && holder != NoProducer()
	retries := resumes && holder == s.previous && s.State != Ongoing
	if resumes && !retries && holder != s.Producer {
		return s.turnDown(holder, kerr.ProducerFenced)
	}
	if s.State == Ongoing {
		// The request is decided again when the abort is complete. Only the producer
		// that asks may go on from there.
		next := s.fenced(given)
		next.previous = holder
		return &next, answer{err: kerr.ConcurrentTransactions}
	}

	next := unknown()
	next.TimeoutMs, next.updated = timeoutMs, given.now
	if resumes {
		next.previous = holder
	}
	switch {
	case retries && s.Producer.Epoch <= lastEpoch:
		next.Producer = s.Producer
	case s.exists() && s.Producer.Epoch < lastEpoch:
		next.Producer = s.Producer.bumped()
	case given.freshID == kafka.NoProducerID:
		return refuse(errNeedsID)
	default:
		next.Producer = Producer{given.freshID, 0}
	}
	return &next, answer{producer: next.Producer}
}
