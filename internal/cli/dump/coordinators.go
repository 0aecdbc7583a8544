package dump

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/cli/lines"
)

// recordType is the layout of one kind of record that a coordinator keeps.
type recordType struct {
	key, value           kind
	newest, flexibleFrom int16
}

// Coordinator decodes the records of one of Kafka's internal topics.
type Coordinator struct{ types map[int16]recordType }

// The types of record in __consumer_offsets that the console consumer prints.
const (
	legacyOffsetType int16 = iota
	offsetType
	classicGroupType
)

// Groups decodes __consumer_offsets: offsets, and groups of the classic and the
// consumer protocol. With unpack, it decodes what classic consumers exchange too.
func Groups(unpack bool) Coordinator {
	groupID, memberID, topicID := plain("groupId", stringValue), plain("memberId", stringValue), plain("topicId", uuidValue)
	partitions := plain("partitions", list(int32Value))
	offsetKey := object(plain("group", stringValue), plain("topic", stringValue), plain("partition", int32Value))
	offset := object(plain("offset", int64Value), plain("leaderEpoch", int32Value).from(3), plain("metadata", stringValue),
		plain("commitTimestamp", int64Value), plain("expireTimestamp", int64Value).only(1), tagged("topicId", uuidValue, 0, `"AAAAAAAAAAAAAAAAAAAAAA"`))
	held := list(object(topicID, partitions, tagged("assignmentEpochs", list(int32Value), 0, "")))
	return Coordinator{map[int16]recordType{
		legacyOffsetType: {offsetKey, offset, 0, never},
		offsetType:       {offsetKey, offset, 4, 4},
		classicGroupType: {object(plain("group", stringValue)), classicGroup(unpack), 4, 4},

		3: {key: object(groupID), value: object(plain("epoch", int32Value), tagged("metadataHash", int64Value, 0, "0"))},
		4: {key: object(groupID), value: object(plain("topics", list(object(topicID, plain("topicName", stringValue), plain("numPartitions", int32Value),
			plain("partitionMetadata", list(object(plain("partition", int32Value), plain("racks", list(stringValue)))))))))},
		5: {key: object(groupID, memberID), value: object(
			plain("instanceId", stringValue), plain("rackId", stringValue), plain("clientId", stringValue), plain("clientHost", stringValue),
			plain("subscribedTopicNames", list(stringValue)), plain("subscribedTopicRegex", stringValue),
			plain("rebalanceTimeoutMs", int32Value), plain("serverAssignor", stringValue),
			tagged("classicMemberMetadata", orNull(object(plain("sessionTimeoutMs", int32Value),
				plain("supportedProtocols", list(object(plain("name", stringValue), plain("metadata", bytesValue)))))), 0, ""))},
		6: {key: object(groupID), value: object(plain("assignmentEpoch", int32Value), tagged("assignmentTimestamp", int64Value, 0, "0"))},
		7: {key: object(groupID, memberID), value: object(plain("topicPartitions", list(object(topicID, partitions))))},
		8: {key: object(groupID, memberID), value: object(plain("memberEpoch", int32Value), plain("previousMemberEpoch", int32Value),
			plain("state", int8Value), plain("assignedPartitions", held), plain("partitionsPendingRevocation", held))},
		16: {key: object(groupID, plain("regularExpression", stringValue)),
			value: object(plain("topics", list(stringValue)), plain("version", int64Value), plain("timestamp", int64Value))},
	}}
}

func classicGroup(unpack bool) kind {
	group := func(subscription, assignment kind) kind {
		return object(plain("protocolType", stringValue), plain("generation", int32Value), plain("protocol", stringValue), plain("leader", stringValue),
			plain("currentStateTimestamp", int64Value).from(2), plain("members", list(object(
				plain("memberId", stringValue), plain("groupInstanceId", stringValue).from(3), plain("clientId", stringValue),
				plain("clientHost", stringValue), plain("rebalanceTimeout", int32Value).from(1), plain("sessionTimeout", int32Value),
				plain("subscription", subscription), plain("assignment", assignment)))))
	}
	partitions, userData := list(object(plain("topic", stringValue), plain("partitions", list(int32Value)))), plain("userData", bytesValue)
	opaque, ofConsumers := group(bytesValue, bytesValue), group(
		embedded(object(plain("topics", list(stringValue)), userData, plain("ownedPartitions", partitions).from(1),
			plain("generationId", int32Value).from(2), plain("rackId", stringValue).from(3))),
		embedded(object(plain("assignedPartitions", partitions), userData)))
	return func(r *wire) string {
		if ahead := *r; unpack && stringValue(&ahead) == `"consumer"` {
			return ofConsumers(r)
		}
		return opaque(r)
	}
}

// Transactions decodes __transaction_state.
func Transactions() Coordinator {
	names := []string{"Empty", "Ongoing", "PrepareCommit", "PrepareAbort", "CompleteCommit", "CompleteAbort", "Dead", "PrepareEpochFence"}
	status := func(r *wire) string {
		id := int(r.Int8())
		if id >= 0 && id < len(names) {
			return strconv.Quote(names[id])
		}
		return strconv.Itoa(id)
	}
	return Coordinator{map[int16]recordType{0: {object(plain("transactionalId", stringValue)), object(
		plain("producerId", int64Value), tagged("previousProducerId", int64Value, 0, "-1"), tagged("nextProducerId", int64Value, 1, "-1"),
		plain("producerEpoch", int16Value), tagged("nextProducerEpoch", int16Value, 3, "-1"),
		plain("transactionTimeoutMs", int32Value), plain("transactionStatus", status),
		plain("transactionPartitions", list(object(plain("topic", stringValue), plain("partitionIds", list(int32Value))))),
		plain("transactionLastUpdateTimestampMs", int64Value), plain("transactionStartTimestampMs", int64Value),
		tagged("clientTransactionVersion", int16Value, 2, "0")), 1, 1}}}
}

var errUnknownType = errors.New("unknown record type")

// decoded is a record as JSON. Its value is empty for a tombstone.
type decoded struct {
	recordType, version int16
	key, value          string
}

func (c Coordinator) decode(key, value []byte) (d decoded, err error) {
	if len(key) < 2 || value != nil && len(value) < 2 {
		return d, errors.New("it lacks a type or a version")
	}
	d.recordType = int16(binary.BigEndian.Uint16(key))
	t, ok := c.types[d.recordType]
	if !ok {
		return d, errUnknownType
	}
	if d.key, err = decode(t.key, key[2:], 0, false); err != nil || value == nil {
		return d, err
	}
	if d.version = int16(binary.BigEndian.Uint16(value)); d.version < 0 || d.version > t.newest {
		return d, fmt.Errorf("its value has the unknown version %d", d.version)
	}
	d.value, err = decode(t.value, value[2:], d.version, d.version >= t.flexibleFrom)
	return d, err
}

// OffsetsFormat prints the committed offsets in __consumer_offsets.
func OffsetsFormat() lines.Format { return Groups(false).format(legacyOffsetType, offsetType) }

// GroupsFormat prints the classic groups in __consumer_offsets.
func GroupsFormat() lines.Format { return Groups(false).format(classicGroupType) }

// TransactionsFormat prints __transaction_state.
func TransactionsFormat() lines.Format { return Transactions().format(0) }

func (c Coordinator) format(types ...int16) lines.Format {
	return func(text []byte, r *kgo.Record) ([]byte, error) {
		if !slices.ContainsFunc(types, func(t int16) bool { return bytes.HasPrefix(r.Key, []byte{0, byte(t)}) }) {
			return text, nil
		}
		d, err := c.decode(r.Key, r.Value)
		if err != nil {
			return nil, err
		}
		value := "null"
		if d.value != "" {
			value = fmt.Sprintf(`{"version":%d,"data":%s}`, d.version, d.value)
		}
		return fmt.Appendf(text, `{"key":{"type":%d,"data":%s},"value":%s}`, d.recordType, d.key, value), nil
	}
}
