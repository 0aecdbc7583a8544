package group

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/assign"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// A consumerKeyType is the type of one of Kafka's records of a consumer group.
// All their values have version 0 and are flexible.
type consumerKeyType int16

const (
	groupVersionKey  consumerKeyType = 3 // ConsumerGroupMetadata
	profileKey       consumerKeyType = 5 // ConsumerGroupMemberMetadata
	targetVersionKey consumerKeyType = 6 // ConsumerGroupTargetAssignmentMetadata
	targetKey        consumerKeyType = 7 // ConsumerGroupTargetAssignmentMember
	progressKey      consumerKeyType = 8 // ConsumerGroupCurrentMemberAssignment
)

func (t consumerKeyType) known() bool {
	return t == groupVersionKey || t == targetVersionKey || t.ofMember()
}

func (t consumerKeyType) ofMember() bool {
	return t == profileKey || t == targetKey || t == progressKey
}

// encode returns a key. Only the records of a member have its id in it.
func (t consumerKeyType) encode(group, member string) []byte {
	b := kbin.AppendString(kbin.AppendInt16(nil, int16(t)), group)
	if t.ofMember() {
		b = kbin.AppendString(b, member)
	}
	return b
}

func decodeConsumerKey(raw []byte) (key, error) {
	b := kbin.Reader{Src: raw}
	k := key{kind: consumerKey, consumerType: consumerKeyType(b.Int16()), group: b.String()}
	if k.consumerType.ofMember() {
		k.member = b.String()
	}
	if err := b.Complete(); err != nil {
		return key{}, fmt.Errorf("consumer group key: %w", err)
	}
	return k, nil
}

// applyConsumerRecord takes in a record or a tombstone. The group is of the
// consumer protocol for as long as it has any such record.
func (g *group) applyConsumerRecord(k key, r record.Record) error {
	if g.consumers == nil {
		g.consumers = newConsumerGroup(g)
	}
	c := g.consumers
	err := c.apply(k, r)
	if c.version == nil && c.plan == nil && len(c.members) == 0 {
		g.consumers = nil
	}
	return err
}

func (c *consumerGroup) apply(k key, r record.Record) error {
	var b *valueReader
	if r.Value != nil {
		b = &valueReader{kbin.Reader{Src: r.Value}}
		if version := b.Int16(); version != 0 {
			return fmt.Errorf("the value has version %d, which only a newer release can read", version)
		}
	}
	var err error
	switch k.consumerType {
	case groupVersionKey:
		c.version, err = readValue(b, func(b *valueReader) *groupVersion {
			return &groupVersion{epoch: epoch(b.Int32()), topicsHash: b.taggedInt64(), since: r.Timestamp}
		})
	case targetVersionKey:
		c.plan, err = readValue(b, func(b *valueReader) *targetVersion {
			return &targetVersion{epoch: epoch(b.Int32()), made: kafka.Timestamp(b.taggedInt64())}
		})
	case profileKey:
		var p *profile
		p, err = readValue(b, (*valueReader).profile)
		c.setProfile(k.member, p)
	case targetKey:
		var target []kafka.PartitionID
		target, err = readValue(b, (*valueReader).target)
		c.setTarget(k.member, target)
	case progressKey:
		var p progress
		p, err = readValue(b, (*valueReader).progress)
		c.setProgress(k.member, p)
	}
	return err
}

// readValue returns the zero value for a tombstone, which has no reader.
func readValue[T any](b *valueReader, read func(*valueReader) T) (T, error) {
	var none T
	if b == nil {
		return none, nil
	}
	value := read(b)
	if !b.Ok() {
		return none, errors.New("the value of a consumer group's record is malformed")
	}
	return value, nil
}

type valueReader struct{ kbin.Reader }

// refuse marks the value as malformed.
func (b *valueReader) refuse() { b.Span(-1) }

// tags reads a structure's tagged fields. None has any but field 0, which goes
// to first if that is not nil.
func (b *valueReader) tags(first func(*valueReader)) {
	for n := b.Uvarint(); n > 0 && b.Ok(); n-- {
		tag := b.Uvarint()
		field := valueReader{kbin.Reader{Src: b.Span(int(b.Uvarint()))}}
		if tag == 0 && first != nil {
			if first(&field); !field.Ok() {
				b.refuse()
			}
		}
	}
}

// appendTags ends a structure, with field 0 unless that is nil.
func appendTags(b, first []byte) []byte {
	if first == nil {
		return append(b, 0)
	}
	return append(kbin.AppendUvarint(append(b, 1, 0), uint32(len(first))), first...)
}

func newValue() []byte { return kbin.AppendInt16(nil, 0) }

func (b *valueReader) taggedInt64() (n int64) {
	b.tags(func(field *valueReader) { n = field.Int64() })
	return n
}

func encodeEpoch(e epoch, tagged int64) []byte {
	var field []byte
	if tagged != 0 {
		field = kbin.AppendInt64(nil, tagged)
	}
	return appendTags(kbin.AppendInt32(newValue(), int32(e)), field)
}

func (v *groupVersion) encode() []byte {
	if v == nil {
		return nil
	}
	return encodeEpoch(v.epoch, v.topicsHash)
}

func (v *targetVersion) encode() []byte {
	if v == nil {
		return nil
	}
	return encodeEpoch(v.epoch, int64(v.made))
}

func (p *profile) encode() []byte {
	if p == nil {
		return nil
	}
	b := kbin.AppendCompactNullableString(newValue(), p.instanceID)
	b = kbin.AppendCompactNullableString(b, p.rackID)
	b = kbin.AppendCompactString(kbin.AppendCompactString(b, p.client.ID), p.client.Host)
	b = kbin.AppendCompactArrayLen(b, len(p.topics))
	for _, topic := range p.topics {
		b = kbin.AppendCompactString(b, topic)
	}
	b = kbin.AppendCompactString(b, p.pattern)
	b = kbin.AppendInt32(b, int32(p.rebalanceTimeout.Milliseconds()))
	b = kbin.AppendCompactNullableString(b, p.assignor)
	if p.guest == nil {
		return appendTags(b, nil)
	}
	guest := kbin.AppendInt32([]byte{1}, int32(p.guest.sessionTimeout.Milliseconds())) // 1 is "not null"
	guest = kbin.AppendCompactArrayLen(guest, len(p.guest.protocols))
	for _, protocol := range p.guest.protocols {
		guest = appendTags(kbin.AppendCompactBytes(kbin.AppendCompactString(guest, protocol.Name), protocol.Metadata), nil)
	}
	return appendTags(b, appendTags(guest, nil))
}

func (b *valueReader) profile() *profile {
	p := &profile{
		instanceID: b.CompactNullableString(), rackID: b.CompactNullableString(),
		client: Client{ID: b.CompactString(), Host: b.CompactString()},
	}
	for range b.CompactArrayLen() {
		p.topics = append(p.topics, b.CompactString())
	}
	p.topics, p.pattern = sortedSet(p.topics), text(b.CompactNullableString())
	p.rebalanceTimeout, p.assignor = millis(b.Int32()), b.CompactNullableString()
	b.tags(func(field *valueReader) {
		if field.Int8() <= 0 {
			return
		}
		p.guest = &guestProfile{sessionTimeout: millis(field.Int32())}
		for range field.CompactArrayLen() {
			p.guest.protocols = append(p.guest.protocols, kmsg.JoinGroupRequestProtocol{Name: field.CompactString(), Metadata: bytes.Clone(field.CompactBytes())})
			field.tags(nil)
		}
		if len(p.guest.protocols) == 0 {
			field.refuse()
		}
	})
	return p
}

func millis(ms int32) time.Duration { return time.Duration(ms) * time.Millisecond }

// appendPartitions writes sorted partitions under their topics. since is nil,
// or has an epoch for each partition.
func appendPartitions(b []byte, partitions []kafka.PartitionID, since []int32) []byte {
	topics := byTopic(partitions)
	b = kbin.AppendCompactArrayLen(b, len(topics))
	for _, t := range topics {
		var epochs []byte
		if since != nil {
			epochs, since = appendInt32s(nil, since[:len(t.indexes)]), since[len(t.indexes):]
		}
		b = appendTags(appendInt32s(kbin.AppendUuid(b, t.id), t.indexes), epochs)
	}
	return b
}

func appendInt32s(b []byte, values []int32) []byte {
	b = kbin.AppendCompactArrayLen(b, len(values))
	for _, v := range values {
		b = kbin.AppendInt32(b, v)
	}
	return b
}

// holdings is the inverse of appendPartitions.
func (b *valueReader) holdings() holdings {
	var all holdings
	for range b.CompactArrayLen() {
		topic, first := kafka.TopicID(b.Uuid()), len(all)
		for range b.CompactArrayLen() {
			all = append(all, holding{PartitionID: kafka.PartitionID{Topic: topic, Index: b.Int32()}})
		}
		b.tags(func(field *valueReader) {
			for i := range min(int(field.CompactArrayLen()), len(all)-first) {
				all[first+i].since = epoch(field.Int32())
			}
		})
	}
	slices.SortFunc(all, func(a, b holding) int { return assign.Compare(a.PartitionID, b.PartitionID) })
	return all
}

// encodeTarget returns a tombstone for an empty target.
func encodeTarget(target []kafka.PartitionID) []byte {
	if len(target) == 0 {
		return nil
	}
	return appendTags(appendPartitions(newValue(), target, nil), nil)
}

func (b *valueReader) target() []kafka.PartitionID {
	target := b.holdings().partitions()
	b.tags(nil)
	return target
}

// encode returns a tombstone for a member that has neither epoch nor partitions.
func (p progress) encode() []byte {
	if p.equal(progress{}) {
		return nil
	}
	b := kbin.AppendInt32(kbin.AppendInt32(newValue(), int32(p.epoch)), int32(p.previousEpoch))
	b = kbin.AppendInt8(b, int8(p.phase))
	for _, held := range []holdings{p.assigned, p.revoking} {
		since := make([]int32, len(held))
		for i, h := range held {
			since[i] = int32(h.since)
		}
		b = appendPartitions(b, held.partitions(), since)
	}
	return appendTags(b, nil)
}

func (b *valueReader) progress() progress {
	p := progress{epoch: epoch(b.Int32()), previousEpoch: epoch(b.Int32()), phase: phase(b.Int8()), assigned: b.holdings(), revoking: b.holdings()}
	if b.tags(nil); p.phase < settled || p.phase > awaiting {
		b.refuse()
	}
	return p
}
