package txn

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

// The records of the transactions topic are Kafka's. A key starts with its type
// and a value with its version.
const (
	keyType      = 0
	valueVersion = 1
	// lastEpochTag is the tagged field for the previous epoch. Kafka 4.4 keeps that
	// only in memory, and its decoder passes over the field.
	lastEpochTag = 4
)

func encodeKey(id string) []byte {
	k := kmsg.TxnMetadataKey{Version: keyType, TransactionalID: id}
	return k.AppendTo(nil)
}

// decodeKey returns false for a record of another type.
func decodeKey(raw []byte) (id string, ours bool, err error) {
	if len(raw) < 2 {
		return "", false, errors.New("the key has no type")
	}
	if binary.BigEndian.Uint16(raw) != keyType {
		return "", false, nil
	}
	var k kmsg.TxnMetadataKey
	if err := k.ReadFrom(raw); err != nil {
		return "", false, fmt.Errorf("transaction key: %w", err)
	}
	return k.TransactionalID, true, nil
}

func encodeStatus(s Status) []byte {
	v := kmsg.NewTxnMetadataValue()
	v.Version, v.State, v.TimeoutMillis = valueVersion, kmsg.TransactionState(s.State), s.TimeoutMs
	v.ProducerID, v.ProducerEpoch, v.NextProducerID = int64(s.Producer.ID), int16(s.Producer.Epoch), int64(s.nextID)
	v.StartTimestamp, v.LastUpdateTimestamp = int64(s.Started), int64(s.updated)
	if s.bumpsEpoch {
		v.ClientTransactionVersion = kafka.BumpingVersion
	}
	if s.previous != NoProducer() {
		v.PreviousProducerID = int64(s.previous.ID)
		v.UnknownTags.Set(lastEpochTag, binary.BigEndian.AppendUint16(nil, uint16(s.previous.Epoch)))
	}
	// Kafka's decoder takes a null list only in the state Empty.
	if s.State != Empty {
		v.Topics = []kmsg.TxnMetadataValueTopic{}
	}
	for topic, indexes := range kafka.ByTopic(s.Partitions) {
		v.Topics = append(v.Topics, kmsg.TxnMetadataValueTopic{Topic: topic, Partitions: indexes})
	}
	return v.AppendTo(nil)
}

func decodeStatus(raw []byte) (Status, error) {
	if len(raw) >= 2 && binary.BigEndian.Uint16(raw) > valueVersion {
		return Status{}, fmt.Errorf("the transaction's value has version %d, and this release reads up to %d", binary.BigEndian.Uint16(raw), valueVersion)
	}
	var v kmsg.TxnMetadataValue
	if err := v.ReadFrom(raw); err != nil {
		return Status{}, fmt.Errorf("transaction value: %w", err)
	}
	s := Status{
		Producer: Producer{kafka.ProducerID(v.ProducerID), kafka.ProducerEpoch(v.ProducerEpoch)},
		State:    State(v.State), TimeoutMs: v.TimeoutMillis,
		Started: kafka.Timestamp(v.StartTimestamp), updated: kafka.Timestamp(v.LastUpdateTimestamp),
		previous: NoProducer(), nextID: kafka.ProducerID(v.NextProducerID), bumpsEpoch: v.ClientTransactionVersion >= kafka.BumpingVersion,
	}
	if s.State < Empty || s.State > CompleteAbort || s.Producer.ID < 0 || s.Producer.Epoch < 0 {
		return Status{}, fmt.Errorf("no transaction can have state %d with producer %d and epoch %d", v.State, v.ProducerID, v.ProducerEpoch)
	}
	v.UnknownTags.Each(func(tag uint32, value []byte) {
		if tag == lastEpochTag && len(value) == 2 {
			s.previous = Producer{kafka.ProducerID(v.PreviousProducerID), kafka.ProducerEpoch(binary.BigEndian.Uint16(value))}
		}
	})
	for _, t := range v.Topics {
		for _, index := range t.Partitions {
			s.Partitions = append(s.Partitions, kafka.TopicPartition{Topic: t.Topic, Index: index})
		}
	}
	s.Partitions = sortedSet(s.Partitions)
	return s, nil
}
