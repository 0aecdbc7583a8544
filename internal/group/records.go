package group

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// The records of the offsets topic are Kafka's, in the versions that Kafka 4.4
// writes. A key starts with its type and a value with its version.
const (
	offsetKeyType = 1
	groupKeyType  = 2

	offsetValueVersion = 4
	// expiringOffsetValueVersion is the only one with an expiry time. It has no
	// field for the topic id, which goes into the header topicIDHeader.
	expiringOffsetValueVersion = 1
	groupValueVersion          = 3
	// newestValueVersion is the last that can be read, for both kinds of value.
	newestValueVersion = 4

	topicIDHeader = "topic_id"
)

type keyKind int

const (
	// unknownKey marks the records of other kinds of groups, which are skipped.
	unknownKey keyKind = iota
	offsetKey
	groupKey
	consumerKey
)

type key struct {
	kind      keyKind
	group     string
	partition kafka.TopicPartition
	// consumerType and member are a consumerKey's.
	consumerType consumerKeyType
	member       string
}

func encodeOffsetKey(group string, tp kafka.TopicPartition) []byte {
	k := kmsg.OffsetCommitKey{Version: offsetKeyType, Group: group, Topic: tp.Topic, Partition: tp.Index}
	return k.AppendTo(nil)
}

func encodeGroupKey(group string) []byte {
	k := kmsg.GroupMetadataKey{Version: groupKeyType, Group: group}
	return k.AppendTo(nil)
}

func decodeKey(raw []byte) (key, error) {
	if len(raw) < 2 {
		return key{}, errors.New("the key has no type")
	}
	keyType := binary.BigEndian.Uint16(raw)
	if consumerKeyType(keyType).known() {
		return decodeConsumerKey(raw)
	}
	switch keyType {
	case 0, offsetKeyType:
		var k kmsg.OffsetCommitKey
		if err := k.ReadFrom(raw); err != nil {
			return key{}, fmt.Errorf("offset key: %w", err)
		}
		return key{kind: offsetKey, group: k.Group, partition: kafka.TopicPartition{Topic: k.Topic, Index: k.Partition}}, nil
	case groupKeyType:
		var k kmsg.GroupMetadataKey
		if err := k.ReadFrom(raw); err != nil {
			return key{}, fmt.Errorf("group key: %w", err)
		}
		return key{kind: groupKey, group: k.Group}, nil
	default:
		return key{kind: unknownKey}, nil
	}
}

func checkVersion(value []byte) error {
	if len(value) < 2 {
		return errors.New("the value has no version")
	}
	if version := binary.BigEndian.Uint16(value); version > newestValueVersion {
		return fmt.Errorf("the value has version %d, which only a newer release can read", version)
	}
	return nil
}

func encodeOffset(group string, tp kafka.TopicPartition, c Committed) coordinator.Entry {
	v := kmsg.OffsetCommitValue{
		Version:         offsetValueVersion,
		Offset:          int64(c.Offset),
		LeaderEpoch:     int32(c.LeaderEpoch),
		Metadata:        c.Metadata,
		CommitTimestamp: int64(c.Time),
		ExpireTimestamp: int64(c.expiry),
		TopicID:         c.TopicID,
	}
	entry := coordinator.Entry{Key: encodeOffsetKey(group, tp)}
	if c.expiry != kafka.NoTimestamp {
		v.Version = expiringOffsetValueVersion
		entry.Headers = []record.Header{{Key: []byte(topicIDHeader), Value: c.TopicID[:]}}
	}
	entry.Value = v.AppendTo(nil)
	return entry
}

func decodeOffset(r record.Record) (Committed, error) {
	if err := checkVersion(r.Value); err != nil {
		return Committed{}, err
	}
	var v kmsg.OffsetCommitValue
	if err := v.ReadFrom(r.Value); err != nil {
		return Committed{}, fmt.Errorf("offset value: %w", err)
	}
	for h := range r.Headers() {
		if string(h.Key) == topicIDHeader {
			copy(v.TopicID[:], h.Value)
		}
	}
	return Committed{
		TopicID:     v.TopicID,
		Offset:      kafka.Offset(v.Offset),
		LeaderEpoch: kafka.LeaderEpoch(v.LeaderEpoch),
		Metadata:    v.Metadata,
		Time:        kafka.Timestamp(v.CommitTimestamp),
		expiry:      kafka.Timestamp(v.ExpireTimestamp),
	}, nil
}

func decodeGroup(raw []byte) (*kmsg.GroupMetadataValue, error) {
	if err := checkVersion(raw); err != nil {
		return nil, err
	}
	var v kmsg.GroupMetadataValue
	// The members' bytes point into what is decoded.
	if err := v.ReadFrom(bytes.Clone(raw)); err != nil {
		return nil, fmt.Errorf("group value: %w", err)
	}
	return &v, nil
}

// store writes the membership as it stands.
func (g *group) store(step *coordinator.Step) error {
	v := kmsg.GroupMetadataValue{
		Version:               groupValueVersion,
		ProtocolType:          g.protocolType,
		Generation:            g.generation,
		CurrentStateTimestamp: int64(g.stateSince),
	}
	if g.leader != nil {
		v.Protocol, v.Leader = &g.protocol, &g.leader.id
	}
	for _, m := range g.inOrder() {
		v.Members = append(v.Members, kmsg.GroupMetadataValueMember{
			MemberID:               m.id,
			InstanceID:             m.instanceID,
			ClientID:               m.client.ID,
			ClientHost:             m.client.Host,
			RebalanceTimeoutMillis: int32(m.rebalanceTimeout.Milliseconds()),
			SessionTimeoutMillis:   int32(m.sessionTimeout.Milliseconds()),
			Subscription:           m.metadata(g.protocol),
			Assignment:             m.assignment,
		})
	}
	if err := step.Write(coordinator.Entry{Key: encodeGroupKey(g.id), Value: v.AppendTo(nil)}); err != nil {
		return g.shard.tooLarge(g.id, "members", err)
	}
	return nil
}

// tooLarge logs a write that does not fit into a batch, as the reply has no
// room for a message, and returns the error that Kafka gives for it.
func (s *shard) tooLarge(group, what string, err error) error {
	s.Logger.Warn("cannot store a group's "+what, "group", clip(group), "topic", kafka.OffsetsTopic, "error", err)
	return kerr.UnknownServerError
}

// restore is the inverse of store.
func (g *group) restore(step *coordinator.Step, v *kmsg.GroupMetadataValue) {
	g.protocolType, g.protocol, g.generation = v.ProtocolType, text(v.Protocol), v.Generation
	g.stateSince = kafka.Timestamp(v.CurrentStateTimestamp)
	for _, sm := range v.Members {
		m := &member{
			id:               sm.MemberID,
			instanceID:       sm.InstanceID,
			client:           Client{ID: sm.ClientID, Host: sm.ClientHost},
			sessionTimeout:   time.Duration(sm.SessionTimeoutMillis) * time.Millisecond,
			rebalanceTimeout: time.Duration(sm.RebalanceTimeoutMillis) * time.Millisecond,
			protocols:        []kmsg.JoinGroupRequestProtocol{{Name: g.protocol, Metadata: sm.Subscription}},
			assignment:       sm.Assignment,
		}
		g.enroll(m)
		g.keepAlive(step, m)
		if g.leader == nil || m.id == text(v.Leader) {
			g.leader = m
		}
		g.state = stable
	}
	g.readSubscriptions()
	switch {
	case len(g.members) > g.maxSize():
		g.rebalance(step, "the group has more members than group.max.size", g.leader)
	case isHandedOver(v):
		g.rebalance(step, "the group has returned to the classic protocol", g.leader)
	}
}

// isHandedOver reports whether a record is that of a former consumer group,
// whose members have yet to elect a leader.
func isHandedOver(v *kmsg.GroupMetadataValue) bool { return v.Leader == nil && len(v.Members) > 0 }
