package sim

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

const protocolType, assignorName = "consumer", "in-turn"

// classicMember joins and syncs. Unless it is cooperative, it gives up all its
// partitions before it joins.
type classicMember struct {
	*member
	cooperative bool
	synced      bool
	// rejoinAt is set for a leader that may have left partitions without an owner.
	rejoinAt time.Time
}

func (m *classicMember) step() {
	if m.synced && (m.rejoinAt.IsZero() || time.Now().Before(m.rejoinAt)) {
		_, err := call(m.member, &kmsg.HeartbeatRequest{
			Version: 4, Group: groupName, Generation: m.epoch, MemberID: m.memberID, InstanceID: m.instanceID(),
		}, func(r *kmsg.HeartbeatResponse) int16 { return r.ErrorCode })
		if m.heed(err); m.synced {
			return
		}
		// It finishes its work, while its partitions must not go to anyone else.
		m.think(m.millis(1, 250))
		m.commit()
	}
	m.synced, m.rejoinAt = false, time.Time{}
	if !m.cooperative {
		m.giveUpAll()
	}
	defer func(usual time.Duration) { m.timeout = usual }(m.timeout)
	m.timeout += longestRebalance
	joined, err := m.join()
	if errors.Is(err, kerr.MemberIDRequired) {
		m.memberID = joined.MemberID
		joined, err = m.join()
	}
	if err == nil {
		m.memberID = joined.MemberID
		err = m.sync(joined)
	}
	m.heed(err)
}

func (m *classicMember) heed(err error) {
	switch {
	case errors.Is(err, kerr.RebalanceInProgress):
		m.synced = false
	case errors.Is(err, kerr.IllegalGeneration):
		m.giveUpAll()
		m.synced = false
	case isAny(err, kerr.UnknownMemberID, kerr.FencedInstanceID):
		m.count(fencedMembers, 1)
		m.lose()
		m.synced, m.memberID = false, ""
	}
}

func (m *classicMember) giveUpAll() {
	for partition := range m.holds {
		m.giveUp(partition)
	}
}

func (m *classicMember) join() (*kmsg.JoinGroupResponse, error) {
	subscription, held := kmsg.ConsumerMemberMetadata{Version: 2, Topics: m.topics, Generation: m.epoch}, m.held()
	for _, name := range slices.Sorted(maps.Keys(held)) {
		subscription.OwnedPartitions = append(subscription.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: name, Partitions: held[name]})
	}
	return call(m.member, &kmsg.JoinGroupRequest{
		Version: 9, Group: groupName, MemberID: m.memberID, InstanceID: m.instanceID(), ProtocolType: protocolType,
		SessionTimeoutMillis: int32(sessionTimeout.Milliseconds()), RebalanceTimeoutMillis: int32(m.rebalanceTimeout.Milliseconds()),
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: assignorName, Metadata: subscription.AppendTo(nil)}},
	}, func(r *kmsg.JoinGroupResponse) int16 { return r.ErrorCode })
}

// sync begins new holds in each generation: a static member keeps its place through
// generations in which others may have had its partitions.
func (m *classicMember) sync(joined *kmsg.JoinGroupResponse) error {
	req := &kmsg.SyncGroupRequest{
		Version: 5, Group: groupName, Generation: joined.Generation, MemberID: m.memberID, InstanceID: m.instanceID(),
		ProtocolType: new(protocolType), Protocol: new(assignorName),
	}
	if joined.LeaderID == m.memberID {
		complete := false
		if !joined.SkipAssignment {
			req.GroupAssignment, complete = m.assign(joined.Members)
		}
		if !complete { // a static member that was to rejoin may be replaced without a rebalance
			m.rejoinAt = time.Now().Add(2 * longestRebalance)
		}
	}
	resp, err := call(m.member, req, func(r *kmsg.SyncGroupResponse) int16 { return r.ErrorCode })
	if err != nil {
		return err
	}
	var assignment kmsg.ConsumerMemberAssignment
	if len(resp.MemberAssignment) > 0 && assignment.ReadFrom(resp.MemberAssignment) != nil {
		m.fail(badReply, "%s gets the assignment %x", m.memberID, resp.MemberAssignment)
	}
	revoked := maps.Clone(m.holds)
	m.giveUpAll()
	m.enter(joined.Generation)
	for _, t := range assignment.Topics {
		for _, index := range t.Partitions {
			partition := kafka.TopicPartition{Topic: t.Topic, Index: index}
			m.take(partition)
			delete(revoked, partition)
		}
	}
	m.synced = len(revoked) == 0
	m.commit()
	return nil
}

// assign deals the partitions out in turn, but for those that another member still holds.
func (m *classicMember) assign(members []kmsg.JoinGroupResponseMember) (all []kmsg.SyncGroupRequestGroupAssignment, complete bool) {
	slices.SortFunc(members, func(a, b kmsg.JoinGroupResponseMember) int { return strings.Compare(a.MemberID, b.MemberID) })
	subscribers, holders := map[string][]int{}, map[kafka.TopicPartition][]int{}
	for i, peer := range members {
		var subscription kmsg.ConsumerMemberMetadata
		if err := subscription.ReadFrom(peer.ProtocolMetadata); err != nil {
			m.fail(badReply, "%s has the subscription %x", peer.MemberID, peer.ProtocolMetadata)
		}
		for _, name := range subscription.Topics {
			subscribers[name] = append(subscribers[name], i)
		}
		for _, t := range subscription.OwnedPartitions {
			for _, index := range t.Partitions {
				partition := kafka.TopicPartition{Topic: t.Topic, Index: index}
				holders[partition] = append(holders[partition], i)
			}
		}
	}
	assignments, complete := make([]kmsg.ConsumerMemberAssignment, len(members)), true
	for _, name := range []string{topic, groupTopic} {
		shares := map[int][]int32{}
		for _, partition := range m.partitions(name) {
			if n := len(subscribers[name]); n > 0 {
				owner := subscribers[name][int(partition.Index)%n]
				if slices.ContainsFunc(holders[partition], func(holder int) bool { return holder != owner }) {
					complete = false
				} else {
					shares[owner] = append(shares[owner], partition.Index)
				}
			}
		}
		for owner, share := range shares {
			assignments[owner].Topics = append(assignments[owner].Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: name, Partitions: share})
		}
	}
	for i, peer := range members {
		all = append(all, kmsg.SyncGroupRequestGroupAssignment{MemberID: peer.MemberID, MemberAssignment: assignments[i].AppendTo(nil)})
	}
	return all, complete
}

func (m *classicMember) leave() {
	_, _ = call(m.member, &kmsg.LeaveGroupRequest{
		Version: 5, Group: groupName, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.memberID, InstanceID: m.instanceID()}},
	}, func(r *kmsg.LeaveGroupResponse) int16 { return r.ErrorCode })
}
