package coordinator

import (
	"encoding/binary"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// An Entry is a record to be written.
type Entry struct {
	Key, Value []byte
	Headers    []record.Header
}

// A Step collects what a machine decides on one request or timer. Nothing is
// written, applied or sent until the decision has returned.
type Step struct {
	// Now is the time of the step, and the only clock that a machine reads.
	Now time.Time

	log     Log
	timers  *timerHeap
	writes  []write
	replies []chan<- kafka.Offset
	tasks   []task
	// refused hears why the log has turned a producer away, if anyone asks.
	refused func(error)
}

type write struct {
	batch record.Batch
	check kafka.TransactionCheck
}

// Timestamp is Now as records carry it.
func (s *Step) Timestamp() kafka.Timestamp { return kafka.Timestamp(s.Now.UnixMilli()) }

// MaxBatchBytes is the size of the largest batch that a step can write.
func (s *Step) MaxBatchBytes() int { return s.log.MaxBatchBytes() }

// Write stores the entries as one batch: all of them or none survive a crash.
// If they do not fit, it stores nothing and returns MESSAGE_TOO_LARGE.
func (s *Step) Write(entries ...Entry) error {
	return s.write(record.Builder{}, kafka.TransactionCheck{}, entries)
}

func (s *Step) write(b record.Builder, check kafka.TransactionCheck, entries []Entry) error {
	if len(entries) == 0 {
		return nil
	}
	limit := s.log.MaxBatchBytes()
	for _, e := range entries {
		b.Add(s.Timestamp(), e.Key, e.Value, e.Headers...)
		if b.Size() > limit {
			return kafka.Errorf(kerr.MessageTooLarge, "the write exceeds the internal topic's max.message.bytes of %d", limit)
		}
	}
	s.writes = append(s.writes, write{b.Build(), check})
	return nil
}

// tombstoneOverhead bounds what a record takes beside its key: six varints and
// the attributes.
const tombstoneOverhead = 6*binary.MaxVarintLen32 + 1

// Delete stores a tombstone for each key, in order, in as many batches as it
// takes. A crash may keep only the first ones.
func (s *Step) Delete(keys ...[]byte) {
	if len(keys) == 0 {
		return
	}
	limit := s.log.MaxBatchBytes()
	var b record.Builder
	for _, key := range keys {
		if b.Len() > 0 && b.Size()+len(key)+tombstoneOverhead > limit {
			s.writes = append(s.writes, write{batch: b.Build()})
			b = record.Builder{}
		}
		b.Add(s.Timestamp(), key, nil)
	}
	s.writes = append(s.writes, write{batch: b.Build()})
}

// A Reply is the way back to a request that waits in [Ask].
type Reply[T any] struct {
	value T
	sent  bool
	// released carries the offset that must commit before the value leaves.
	released chan kafka.Offset
}

// Send answers the request, once the step and all before it are committed. A
// reply is sent at most once.
func (r *Reply[T]) Send(step *Step, value T) {
	if r.sent {
		panic("coordinator: a reply was sent twice")
	}
	r.value, r.sent = value, true
	step.replies = append(step.replies, r.released)
}
