package txn

import (
	"context"
	"sync"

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
	ticket := c.starts.enter(id)
	defer c.starts.leave(id, ticket)
	return c.askForProducer(ctx, id, func(s Status, given facts) (*Status, answer) {
		if !c.starts.isLatest(id, ticket) {
			// Clients retry on this code.
			return refuse(kafka.Errorf(kerr.CoordinatorLoadInProgress, "a later request starts a session under the same id"))
		}
		return s.init(given, timeoutMs, holder)
	})
}

// starts knows the latest of the requests under way that start a session under each
// id. A request may wait for a load or a producer id until its client has asked
// again, and must not then come last and fence the session that the client holds.
type starts struct {
	mu     sync.Mutex
	count  uint64
	latest map[string]uint64
}

func (s *starts) enter(id string) (ticket uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil {
		s.latest = make(map[string]uint64)
	}
	s.count++
	s.latest[id] = s.count
	return s.count
}

func (s *starts) isLatest(id string, ticket uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest[id] == ticket
}

func (s *starts) leave(id string, ticket uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest[id] == ticket {
		delete(s.latest, id)
	}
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
