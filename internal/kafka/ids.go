// Package kafka holds the vocabulary that every layer shares: ids, offsets,
// epochs, and errors that carry one of Kafka's codes.
package kafka

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strconv"
)

type (
	// NodeID names a broker or a controller.
	NodeID int32
	// Offset is a record's place in its partition.
	Offset int64
	// LeaderEpoch counts the leaderships of a partition.
	LeaderEpoch int32
	// ProducerID names an idempotent producer.
	ProducerID int64
	// ProducerEpoch counts the lives of a producer id.
	ProducerEpoch int16
	// Timestamp is a time in milliseconds since 1970, as records carry it.
	Timestamp int64
)

// Zero is a valid value of each of these types, so absence is -1.
const (
	NoNode          NodeID        = -1
	NoOffset        Offset        = -1
	NoLeaderEpoch   LeaderEpoch   = -1
	NoProducerID    ProducerID    = -1
	NoProducerEpoch ProducerEpoch = -1
	NoTimestamp     Timestamp     = -1
)

// OffsetsTopic stores consumer groups and their committed offsets.
const OffsetsTopic = "__consumer_offsets"

// TransactionsTopic stores the state of each transactional id.
const TransactionsTopic = "__transaction_state"

// IsInternalTopic reports whether only the brokers may write to the topic.
func IsInternalTopic(name string) bool {
	return name == OffsetsTopic || name == TransactionsTopic || name == "__share_group_state"
}

// TopicID names one life of a topic: a topic created again gets a new one.
type TopicID [16]byte

// String gives Kafka's spelling of the id.
func (id TopicID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// ParseTopicID is the inverse of [TopicID.String].
func ParseTopicID(s string) (TopicID, error) {
	raw, err := base64.RawURLEncoding.DecodeString(s)
	if err != nil || len(raw) != len(TopicID{}) {
		return TopicID{}, fmt.Errorf("%q is not a topic id", s)
	}
	return TopicID(raw), nil
}

// RandomID returns a fresh id for a cluster or a disk, in Kafka's spelling. It
// never starts with a dash, which a command line would read as a flag.
func RandomID() string {
	for {
		var id TopicID
		_, _ = rand.Read(id[:]) // documented never to fail
		if s := id.String(); s[0] != '-' {
			return s
		}
	}
}

// PartitionID names a partition by its topic's id.
type PartitionID struct {
	Topic TopicID
	Index int32
}

// TopicPartition names a partition by its topic's name.
type TopicPartition struct {
	Topic string
	Index int32
}

// String gives the form used in messages and directory names: orders-3.
func (tp TopicPartition) String() string { return tp.Topic + "-" + strconv.Itoa(int(tp.Index)) }

// Compare orders partitions by topic, and then by index.
func (tp TopicPartition) Compare(other TopicPartition) int {
	return cmp.Or(cmp.Compare(tp.Topic, other.Topic), cmp.Compare(tp.Index, other.Index))
}
