package txn

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/kafka"
)

// State is where a transactional id stands. The values are those in the records.
type State int8

// Dead and PrepareEpochFence are Kafka's, and known here only as filters.
const (
	Empty State = iota
	Ongoing
	PrepareCommit
	PrepareAbort
	CompleteCommit
	CompleteAbort
	Dead
	PrepareEpochFence
)

// String gives Kafka's name for the state.
func (s State) String() string {
	return [...]string{"Empty", "Ongoing", "PrepareCommit", "PrepareAbort", "CompleteCommit", "CompleteAbort", "Dead", "PrepareEpochFence"}[s]
}

// ParseState is the inverse of [State.String].
func ParseState(name string) (State, bool) {
	for s := range PrepareEpochFence + 1 {
		if s.String() == name {
			return s, true
		}
	}
	return 0, false
}

// Producer is one life of a producer.
type Producer struct {
	ID    kafka.ProducerID
	Epoch kafka.ProducerEpoch
}

// NoProducer stands where a request or a reply names none.
func NoProducer() Producer { return Producer{kafka.NoProducerID, kafka.NoProducerEpoch} }

// lastEpoch is the highest that a client is given. The one above it is kept for
// the markers that fence that client.
const lastEpoch = math.MaxInt16 - 1

func (p Producer) bumped() Producer { return Producer{p.ID, p.Epoch + 1} }

// Status is what the coordinator knows of a transactional id: the value of its
// latest record. It is never changed in place.
type Status struct {
	Producer  Producer
	State     State
	TimeoutMs int32
	// Partitions are those of the open transaction, by topic and index.
	Partitions []kafka.TopicPartition
	// Started is when the latest transaction began, if there was one in this session.
	Started kafka.Timestamp
	updated kafka.Timestamp

	// previous is who Producer was before the last bump or rotation, and may not
	// have heard of it. It is NoProducer once another session has fenced that one.
	previous Producer
	// nextID takes over when a transaction that uses up the epochs is complete.
	nextID kafka.ProducerID
	// bumpsEpoch says that the last change followed transaction.version=2.
	bumpsEpoch bool
}

// unknown is the status of an id that has no record.
func unknown() Status {
	return Status{Producer: NoProducer(), previous: NoProducer(), nextID: kafka.NoProducerID, Started: kafka.NoTimestamp}
}

func (s Status) exists() bool { return s.Producer.ID != kafka.NoProducerID }

// prepared reports whether the outcome is decided, and markers are still due.
func (s Status) prepared() bool { return s.State == PrepareCommit || s.State == PrepareAbort }

func (s Status) has(tp kafka.TopicPartition) bool {
	_, found := slices.BinarySearchFunc(s.Partitions, tp, comparePartitions)
	return found
}

// sortedSet orders the partitions in place and drops repeats.
func sortedSet(partitions []kafka.TopicPartition) []kafka.TopicPartition {
	slices.SortFunc(partitions, comparePartitions)
	return slices.Compact(partitions)
}

func comparePartitions(a, b kafka.TopicPartition) int {
	return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
}
