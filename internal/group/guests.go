package group

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/assign"
	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

// A guest is a member of a consumer group that speaks the classic protocol. It
// is never the leader, and its generation is its epoch. Its JoinGroup says what
// it owns, its SyncGroup fetches what it is assigned, and its Heartbeat is told
// of a rebalance whenever a join would take it further.

// newestAssignmentVersion is the last version of a classic consumer's assignment.
const newestAssignmentVersion = 3

func (c *consumerGroup) joinGuest(step *coordinator.Step, req *joinRequest, reply *joinReply) error {
	a, s := req.applicant, c.group.shard
	id := a.id
	if id == "" {
		id = c.group.newMemberID(a)
	}
	if err := c.checkRoom(id, a.instanceID); err != nil {
		return err
	}
	shared := slices.ContainsFunc(a.protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return c.supporters[p.Name] == c.guests })
	switch {
	case !s.Config.Consumer.Upgrade && !s.Config.Consumer.Downgrade, req.protocolType != consumerProtocol, !shared:
		return kerr.InconsistentGroupProtocol
	case len(id) > maxStringBytes:
		return kerr.InvalidRequest
	case a.id == "" && a.instanceID == nil && req.version >= versionMemberIDRequired:
		reply.Send(step, joinError(id, kerr.MemberIDRequired))
		return nil
	case a.id != "" && a.instanceID != nil:
		if _, err := c.identify(id, a.instanceID); err != nil {
			return err
		}
	}
	p, r, err := readGuest(a, a.protocols[0].Metadata, s.Image())
	if err != nil {
		return kerr.InconsistentGroupProtocol
	}
	before := c.placeOf(id, a.instanceID)
	if old := before.profile; old != nil {
		p.instanceID, p.rackID, p.assignor = cmp.Or(p.instanceID, old.instanceID), cmp.Or(p.rackID, old.rackID), old.assignor
	}

	d := c.draft(step)
	defer d.close()
	if err := d.update(id, before, p, r, c.settings()); err != nil {
		return err
	}
	m := d.member(id)
	c.demand(step, m, syncUp)
	resp := kmsg.NewPtrJoinGroupResponse()
	resp.MemberID, resp.Generation = id, int32(m.epoch)
	resp.ProtocolType, resp.Protocol = new(consumerProtocol), &a.protocols[0].Name
	if before.profile != nil && before.profile.guest == nil {
		d.downgradeIfDue(d.version.epoch)
	}
	reply.Send(step, resp)
	return nil
}

// readGuest takes a classic member's subscription apart.
func readGuest(m *member, subscription []byte, image *metadata.Image) (*profile, report, error) {
	var s kmsg.ConsumerMemberMetadata
	if err := s.ReadFrom(subscription); err != nil || s.Version < 0 {
		return nil, report{}, errors.New("a member's subscription is not a consumer's")
	}
	p := &profile{
		instanceID: m.instanceID, client: m.client, topics: sortedSet(s.Topics), rebalanceTimeout: m.rebalanceTimeout,
		guest: &guestProfile{sessionTimeout: m.sessionTimeout, protocols: m.protocols},
	}
	if text(s.Rack) != "" {
		p.rackID = s.Rack
	}
	r := report{given: true}
	for _, t := range s.OwnedPartitions {
		r.owned = appendExisting(r.owned, image.Topic(t.Topic), t.Partitions)
	}
	r.owned = sortedPartitions(r.owned)
	return p, r, nil
}

// appendExisting adds those partitions that a topic has. The topic may be nil.
func appendExisting(partitions []kafka.PartitionID, t *metadata.Topic, indexes []int32) []kafka.PartitionID {
	for _, index := range indexes {
		if t != nil && index >= 0 && int(index) < len(t.Partitions) {
			partitions = append(partitions, kafka.PartitionID{Topic: t.ID, Index: index})
		}
	}
	return partitions
}

func sortedPartitions(partitions []kafka.PartitionID) []kafka.PartitionID {
	slices.SortFunc(partitions, assign.Compare)
	return slices.Compact(partitions)
}

// identifyGuest returns the guest that a request of the current generation speaks for.
func (c *consumerGroup) identifyGuest(generation int32, memberID string, instanceID *string) (consumerMember, error) {
	m, err := c.identify(memberID, instanceID)
	switch {
	case err != nil:
		return m, err
	case m.profile.guest == nil:
		return m, kerr.UnknownMemberID
	case epoch(generation) != m.epoch:
		return m, kerr.IllegalGeneration
	}
	return m, nil
}

func (c *consumerGroup) syncGuest(step *coordinator.Step, req *kmsg.SyncGroupRequest, reply *syncReply) error {
	m, err := c.identifyGuest(req.Generation, req.MemberID, req.InstanceID)
	switch {
	case err != nil:
		return err
	case req.ProtocolType != nil && *req.ProtocolType != consumerProtocol, req.Protocol != nil && *req.Protocol != m.profile.guest.protocols[0].Name:
		return kerr.InconsistentGroupProtocol
	case m.epoch < c.plan.epoch && m.phase != yielding:
		// One that yields must hear which partitions it keeps before it can rejoin.
		return c.callToRejoin(step, m)
	}
	c.renew(step, m, c.settings())
	if k := c.clocks[m.id]; k.duty == syncUp {
		k.relieve(step)
	}
	resp := kmsg.NewPtrSyncGroupResponse()
	resp.ProtocolType, resp.Protocol, resp.MemberAssignment = req.ProtocolType, req.Protocol, m.classicAssignment(c.group.shard.Image())
	reply.Send(step, resp)
	return nil
}

// classicAssignment encodes a guest's partitions in the version of its subscription.
func (m consumerMember) classicAssignment(image *metadata.Image) []byte {
	var a kmsg.ConsumerMemberAssignment
	if subscription := m.profile.guest.protocols[0].Metadata; len(subscription) >= 2 {
		a.Version = int16(min(int(subscription[0])<<8|int(subscription[1]), newestAssignmentVersion))
	}
	for _, t := range describePartitions(m.assigned.partitions(), image).TopicPartitions {
		a.Topics = append(a.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: t.Topic, Partitions: t.Partitions})
	}
	return a.AppendTo(nil)
}

func (c *consumerGroup) heartbeatGuest(step *coordinator.Step, req *kmsg.HeartbeatRequest) error {
	m, err := c.identifyGuest(req.Generation, req.MemberID, req.InstanceID)
	if err != nil {
		return err
	}
	settings := c.settings()
	c.renew(step, m, settings)
	d := c.draft(step)
	defer d.close()
	if c.guests == len(c.members) {
		// No other heartbeat will notice that topics have changed or members have left.
		d.review("")
		d.retarget(settings)
		if err := d.write(); err != nil {
			return err
		}
		d.logEpoch(m.id)
	}
	if m = c.member(m.id); m.epoch >= c.plan.epoch && m.phase != yielding && (m.phase == settled || c.stillAwaits(m)) {
		return nil
	}
	return c.callToRejoin(step, m)
}

func (c *consumerGroup) callToRejoin(step *coordinator.Step, m consumerMember) error {
	if c.clocks[m.id].duty == nothing {
		c.demand(step, m, rejoin)
	}
	return kerr.RebalanceInProgress
}

// stillAwaits reports whether others hold any of a member's target. A guest
// waits for all of it, as each join may stop an eager one's work.
func (c *consumerGroup) stillAwaits(m consumerMember) bool {
	return slices.ContainsFunc(m.target, func(p kafka.PartitionID) bool { return !m.assigned.has(p) && c.heldByOthers(m, p) })
}
