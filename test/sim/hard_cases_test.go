package sim

import (
	"log/slog"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

// These are counted to show that the runs get where it is hard.
const (
	olderCommits          = "transactions: committed under the older protocol"
	bumpingCommits        = "transactions: committed under transaction.version=2"
	abortedTransactions   = "transactions: aborted"
	abandonedTransactions = "transactions: abandoned"
	unknownOutcomes       = "transactions: commit not acknowledged"
	zombieCommits         = "transactions: commit by a fenced producer"
	refusedLateBatches    = "transactions: late batch refused"
	visibleOffsets        = "transactions: committed offset read"
	unstableOffsets       = "transactions: offsets unstable"
	followerReads         = "transactions: read from a follower"
	cleanedAborts         = "transactions: aborted record compacted"
	truncatedMarkers      = "transactions: marker truncated"
	truncatedWrites       = "transactions: record truncated"
	inheritedDecisions    = "transactions: prepared by one coordinator and completed by another"
	inheritedTransactions = "transactions: begun at one coordinator and prepared by another"

	provenHolds    = "groups: ownership proven by a commit"
	handovers      = "groups: partition changes its owner"
	refusedZombies = "groups: commit under a past identity refused"
	fencedMembers  = "groups: member finds itself removed"
	upgrades       = "groups: classic group with members becomes a consumer group"
	downgrades     = "groups: consumer group with members becomes a classic group"
)

// offsetsIn returns the partition and the offsets that a line of a node's log is about.
func offsetsIn(attrs []slog.Attr) (name kafka.TopicPartition, from, to kafka.Offset) {
	for _, attr := range attrs {
		switch value := attr.Value.Any().(type) {
		case kafka.TopicPartition:
			name = value
		case kafka.Offset:
			if attr.Key == "to" {
				to = value
			} else {
				from = value
			}
		}
	}
	return name, from, to
}

// countTruncated looks at what a follower is about to cut off.
func (p *process) countTruncated(attrs []slog.Attr) {
	name, _, to := offsetsIn(attrs)
	if name.Topic != ordersTopic {
		return
	}
	w := p.machine.world
	held := w.readDisk(p.machine.name, p.disk)[name]
	for _, m := range held.markers {
		if m.offset >= to {
			w.count(truncatedMarkers, 1)
		}
	}
	for _, r := range held.records {
		if r.offset >= to && r.transactional {
			w.count(truncatedWrites, 1)
		}
	}
}

// countStored finds in the coordinators' logs what they went through.
func (w *world) countStored(name kafka.TopicPartition, e extract) {
	switch name.Topic {
	case kafka.TransactionsTopic:
		w.countFailovers(e)
	case kafka.OffsetsTopic:
		w.countMigrations(e)
	}
}

func (w *world) countFailovers(e extract) {
	type step struct {
		state kmsg.TransactionState
		epoch kafka.LeaderEpoch
	}
	prepared := func(s step) bool {
		return s.state == kmsg.TransactionStatePrepareCommit || s.state == kmsg.TransactionStatePrepareAbort
	}
	last := map[string]step{}
	for _, r := range e.records {
		var value kmsg.TxnMetadataValue
		if value.ReadFrom([]byte(r.value)) != nil {
			continue
		}
		before, now := last[r.key], step{value.State, r.epoch}
		switch last[r.key] = now; {
		case before.epoch == now.epoch:
		case prepared(before):
			w.count(inheritedDecisions, 1)
		case before.state == kmsg.TransactionStateOngoing && prepared(now):
			w.count(inheritedTransactions, 1)
		}
	}
}

// countMigrations goes by the records of the run's one group with members.
func (w *world) countMigrations(e extract) {
	const classicKey, consumerKey = "\x00\x02", "\x00\x03"
	var classicMembers, consumer bool
	for _, r := range e.records {
		switch kind := r.key[:2]; {
		case r.isTombstone():
		case kind == classicKey:
			var value kmsg.GroupMetadataValue
			if classicMembers = value.ReadFrom([]byte(r.value)) == nil && len(value.Members) > 0; classicMembers && consumer {
				w.count(downgrades, 1)
			}
			consumer = false
		case kind == consumerKey:
			if classicMembers {
				w.count(upgrades, 1)
			}
			classicMembers, consumer = false, true
		}
	}
}
