package txn

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
)

// End commits or aborts a producer's transaction, and returns once that decision
// is committed. The markers follow. With bumpsEpoch, which is transaction.version=2,
// the result is the producer for the next transaction.
func (c *Coordinator) End(ctx context.Context, id string, p Producer, commit, bumpsEpoch bool) (Producer, error) {
	return c.askForProducer(ctx, id, func(s Status, given facts) (*Status, answer) {
		if bumpsEpoch {
			return s.endAndBump(given, p, commit)
		}
		return s.end(given, p, commit)
	})
}

// end follows the older protocol, in which a retry looks like the first request.
func (s Status) end(given facts, p Producer, commit bool) (*Status, answer) {
	if err := s.admit(p); err != nil {
		return s.turnDown(p, err)
	}
	switch {
	case s.State == Ongoing:
		next := s.decided(given.now, commit, false)
		return &next, answer{producer: p}
	case s.State == CompleteCommit && commit, s.State == CompleteAbort && !commit:
		// It may as well be the end of a later transaction under the same epoch.
		return s.confirm(answer{producer: p})
	}
	return s.confirm(answer{err: kerr.InvalidTxnState})
}

// endAndBump follows KIP-890, in which a retry carries the epoch before the current.
func (s Status) endAndBump(given facts, p Producer, commit bool) (*Status, answer) {
	// The epoch alone does not tell a retry: a fenced producer's is one behind too.
	if (s.State == CompleteCommit || s.State == CompleteAbort) && p == s.previous && p != NoProducer() {
		return s.endAgain(given, p, commit)
	}
	if err := s.admit(p); err != nil {
		return s.turnDown(p, err)
	}
	// A client cannot know whether a failed write opened a transaction, so it may
	// always abort.
	if s.State != Ongoing && commit {
		return s.confirm(answer{err: kerr.InvalidTxnState})
	}
	next := s.decided(given.now, commit, true)
	if p.Epoch < lastEpoch {
		return &next, answer{producer: next.Producer}
	}
	if given.freshID == kafka.NoProducerID {
		return refuse(errNeedsID)
	}
	next.nextID = given.freshID
	return &next, answer{producer: Producer{next.nextID, 0}}
}

// endAgain answers a producer whose transaction has ended without its hearing so.
func (s Status) endAgain(given facts, p Producer, commit bool) (*Status, answer) {
	switch committed := s.State == CompleteCommit; {
	case commit && committed && !s.bumpsEpoch:
		// What committed was a later transaction, under the older protocol.
		return refuse(kerr.ProducerFenced)
	case commit && !committed && int64(s.updated-s.Started) >= int64(s.TimeoutMs):
		// The transaction timed out. Applications recover from this error.
		return refuse(kerr.ProducerFenced)
	case commit != committed:
		return refuse(kerr.InvalidTxnState)
	case s.Producer.Epoch <= lastEpoch:
		return nil, answer{producer: s.Producer}
	case given.freshID == kafka.NoProducerID:
		return refuse(errNeedsID)
	}
	// The coordinator's own abort took the epoch that no client is given.
	next := s
	next.Producer, next.previous, next.updated = Producer{given.freshID, 0}, p, given.now
	return &next, answer{producer: next.Producer}
}

// decided is the status of a transaction whose outcome is fixed.
func (s Status) decided(now kafka.Timestamp, commit, bumpsEpoch bool) Status {
	next := s
	if next.State, next.updated, next.bumpsEpoch = PrepareAbort, now, bumpsEpoch; commit {
		next.State = PrepareCommit
	}
	if s.State != Ongoing {
		next.Started = now
	}
	if bumpsEpoch {
		next.Producer, next.previous = s.Producer.bumped(), s.Producer
	}
	return next
}

// fenced is the status after the coordinator's own abort. The epoch rises under
// either protocol, so the markers shut the producer out.
func (s Status) fenced(given facts) Status {
	next := s.decided(given.now, false, given.bumpsEpoch)
	if !given.bumpsEpoch {
		next.Producer, next.previous = s.Producer.bumped(), NoProducer()
	}
	return next
}

// completed is the status once all markers are written.
func (s Status) completed(now kafka.Timestamp) Status {
	next := s
	if next.State, next.Partitions, next.updated = CompleteAbort, nil, now; s.State == PrepareCommit {
		next.State = CompleteCommit
	}
	if s.nextID != kafka.NoProducerID {
		next.Producer, next.nextID = Producer{s.nextID, 0}, kafka.NoProducerID
	}
	return next
}
