package group

import (
	"slices"

	"github.com/klamm-io/klamm/internal/assign"
	"github.com/klamm-io/klamm/internal/kafka"
)

// A phase says what stands between a member and the target of its epoch. The
// values are those in the records.
type phase int8

const (
	settled phase = iota
	// yielding waits for the member to say that it has revoked partitions.
	yielding
	// awaiting waits for other members to revoke partitions.
	awaiting
)

// progress is how far a member has come towards its target.
type progress struct {
	// previousEpoch is the epoch of a member that has missed the last reply.
	epoch, previousEpoch epoch
	phase                phase
	assigned, revoking   holdings
}

func (p progress) equal(q progress) bool {
	return p.epoch == q.epoch && p.previousEpoch == q.previousEpoch && p.phase == q.phase &&
		slices.Equal(p.assigned, q.assigned) && slices.Equal(p.revoking, q.revoking)
}

// A holding is a partition with the epoch in which its member got it (KIP-1251).
type holding struct {
	kafka.PartitionID
	since epoch
}

// holdings are ordered by [assign.Compare].
type holdings []holding

func holdingsOf(sorted []kafka.PartitionID, since epoch) holdings {
	var held holdings
	for _, p := range sorted {
		held = append(held, holding{p, since})
	}
	return held
}

func (hs holdings) find(p kafka.PartitionID) (holding, bool) {
	i, ok := slices.BinarySearchFunc(hs, p, func(h holding, p kafka.PartitionID) int { return assign.Compare(h.PartitionID, p) })
	if !ok {
		return holding{}, false
	}
	return hs[i], true
}

func (hs holdings) has(p kafka.PartitionID) bool {
	_, ok := hs.find(p)
	return ok
}

func (hs holdings) partitions() []kafka.PartitionID {
	var partitions []kafka.PartitionID
	for _, h := range hs {
		partitions = append(partitions, h.PartitionID)
	}
	return partitions
}

func (hs holdings) split(keep func(kafka.PartitionID) bool) (kept, rest holdings) {
	for _, h := range hs {
		if keep(h.PartitionID) {
			kept = append(kept, h)
		} else {
			rest = append(rest, h)
		}
	}
	return kept, rest
}

func (hs holdings) with(others holdings) holdings {
	all := slices.Concat(hs, others)
	slices.SortFunc(all, func(a, b holding) int { return assign.Compare(a.PartitionID, b.PartitionID) })
	return all
}

type topicPartitions struct {
	id      kafka.TopicID
	indexes []int32
}

// byTopic puts sorted partitions under their topics.
func byTopic(sorted []kafka.PartitionID) []topicPartitions {
	var topics []topicPartitions
	for i, p := range sorted {
		if i == 0 || p.Topic != sorted[i-1].Topic {
			topics = append(topics, topicPartitions{id: p.Topic})
		}
		last := &topics[len(topics)-1]
		last.indexes = append(last.indexes, p.Index)
	}
	return topics
}

// A report is what a request says about the partitions that its member owns.
type report struct {
	// given is false if the request leaves them out, as unchanged.
	given bool
	owned []kafka.PartitionID
}

func (r report) mayOwnAny(hs holdings) bool {
	return len(hs) > 0 && (!r.given || slices.ContainsFunc(r.owned, hs.has))
}

func (r report) ownsOnly(hs holdings) bool {
	return r.given && !slices.ContainsFunc(r.owned, func(p kafka.PartitionID) bool { return !hs.has(p) })
}

// reconcile takes a member as far towards its target as is safe. It first has
// to give up what it is to lose, and then gets what nobody else holds.
func (d *draft) reconcile(id string, r report, resubscribed bool) {
	m := d.member(id)
	switch {
	case m.phase == settled && m.epoch == d.plan.epoch && !resubscribed:
		return
	case r.mayOwnAny(m.revoking):
		if resubscribed {
			kept, dropped := m.assigned.split(d.subscriptionTest(m.profile))
			m.assigned, m.revoking = kept, m.revoking.with(dropped)
			d.putProgress(id, m.progress)
		}
		return
	}

	target := m.target
	if d.version.epoch > d.plan.epoch {
		// The target may have been made for another subscription.
		subscribed := d.subscriptionTest(m.profile)
		target = slices.DeleteFunc(slices.Clone(target), func(p kafka.PartitionID) bool { return !subscribed(p) })
	}
	kept, surplus := m.assigned.split(func(p kafka.PartitionID) bool {
		_, found := slices.BinarySearchFunc(target, p, assign.Compare)
		return found
	})
	if r.mayOwnAny(surplus) {
		d.putProgress(id, progress{epoch: m.epoch, previousEpoch: m.epoch, phase: yielding, assigned: kept, revoking: surplus})
		return
	}

	next := progress{epoch: d.plan.epoch, previousEpoch: m.epoch}
	for _, p := range target {
		switch h, ok := kept.find(p); {
		case ok:
			next.assigned = append(next.assigned, h)
		case d.heldByOthers(m, p):
			next.phase = awaiting
		default:
			next.assigned = append(next.assigned, holding{p, next.epoch})
		}
	}
	d.putProgress(id, next)
}

// heldByOthers is for a partition that the member is not assigned.
func (c *consumerGroup) heldByOthers(m consumerMember, p kafka.PartitionID) bool {
	if m.revoking.has(p) {
		return c.holders[p] > 1
	}
	return c.holders[p] > 0
}
