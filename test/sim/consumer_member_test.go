package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

// consumerMember speaks the consumer protocol (KIP-848).
type consumerMember struct {
	*member
	assignor *string
	byRegex  bool
	// described is set while the coordinator knows the member's settings, and
	// reported while it knows its partitions. Heartbeats then leave those out.
	described, reported bool
	assigned            map[kafka.TopicPartition]bool
	// revokeAt is set while the member holds partitions that are no longer assigned.
	revokeAt time.Time
}

func newConsumerMember(base *member) *consumerMember {
	m := &consumerMember{member: base, assignor: pick(base.dice, nil, new("uniform"), new("range")), byRegex: base.oneIn(4)}
	m.newID()
	return m
}

func (m *consumerMember) newID() { m.memberID = fmt.Sprintf("consumer-%d-%08x", m.seat, m.Uint32()) }

func (m *consumerMember) step() {
	if !m.revokeAt.IsZero() {
		if m.commit(); time.Now().After(m.revokeAt) {
			for partition := range m.holds {
				if !m.assigned[partition] {
					m.giveUp(partition)
				}
			}
			m.revokeAt, m.reported = time.Time{}, false
		}
	}
	resp, err := m.heartbeat(m.request())
	m.described, m.reported = err == nil, err == nil
	switch {
	case err == nil:
		m.reconcile(resp)
	case isAny(err, kerr.UnknownMemberID, kerr.FencedMemberEpoch, kerr.FencedInstanceID, kerr.GroupIDNotFound):
		m.count(fencedMembers, 1)
		// If epochs may start over, the id is all that tells a member's two lives apart.
		if m.lose(); m.Workload == migratingGroup || m.oneIn(2) {
			m.newID()
		}
		m.epoch, m.assigned, m.revokeAt = 0, nil, time.Time{}
	}
}

func (m *consumerMember) request() *kmsg.ConsumerGroupHeartbeatRequest {
	req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	req.MemberEpoch = m.epoch
	if !m.described {
		req.RebalanceTimeoutMillis, req.SubscribedTopicNames, req.ServerAssignor = int32(m.rebalanceTimeout.Milliseconds()), m.topics, m.assignor
		if m.byRegex {
			req.SubscribedTopicNames, req.SubscribedTopicRegex = m.topics[:len(m.topics)-1], new(groupTopic[:2]+".*")
		}
	}
	if !m.reported {
		req.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		for name, indexes := range m.held() {
			req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: m.topicIDs[name], Partitions: indexes})
		}
	}
	return req
}

func (m *consumerMember) heartbeat(req *kmsg.ConsumerGroupHeartbeatRequest) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
	req.Version, req.Group, req.MemberID, req.InstanceID = 1, groupName, m.memberID, m.instanceID()
	return call(m.member, req, func(r *kmsg.ConsumerGroupHeartbeatResponse) int16 { return r.ErrorCode })
}

// reconcile takes new partitions at once, and is slow to give up others.
func (m *consumerMember) reconcile(resp *kmsg.ConsumerGroupHeartbeatResponse) {
	if resp.MemberEpoch < m.epoch {
		m.fail(backwards, "%s is moved from epoch %d to %d", m.memberID, m.epoch, resp.MemberEpoch)
	}
	m.enter(resp.MemberEpoch)
	if resp.Assignment != nil {
		m.assigned = map[kafka.TopicPartition]bool{}
		for _, partition := range m.partitions(topic, groupTopic) {
			m.assigned[partition] = slices.ContainsFunc(resp.Assignment.Topics, func(t kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic) bool {
				return t.TopicID == m.topicIDs[partition.Topic] && slices.Contains(t.Partitions, partition.Index)
			})
		}
	}
	for partition, assigned := range m.assigned {
		switch h := m.holds[partition]; {
		case h != nil && assigned:
			m.owners.keep(h, m.epoch)
		case h != nil && m.revokeAt.IsZero():
			m.revokeAt = time.Now().Add(m.millis(10, 500))
		// Only a deposed coordinator hands back a partition in the epoch that revoked it.
		case assigned && !slices.ContainsFunc(m.givenUp, func(h *hold) bool { return h.partition == partition }):
			m.take(partition)
			m.reported = false
		}
	}
	if !m.reported {
		m.commit()
	}
}

func (m *consumerMember) leave() {
	const forGood, forNow = -1, -2
	req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	if req.MemberEpoch = forGood; m.instance != "" && !m.oneIn(3) {
		req.MemberEpoch = forNow
	}
	_, _ = m.heartbeat(req)
}
