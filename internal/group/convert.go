package group

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

// A group changes its protocol in one batch, which writes the group's record
// for one and deletes that for the other. The records of a consumer group's
// members may take many batches. They go before that batch or are deleted after
// it, and a load erases those that a crash has left without their group.

// found makes a consumer group for its first heartbeat. g is nil, or a classic
// group, which stays as it is unless the heartbeat succeeds.
func (s *shard) found(step *coordinator.Step, g *group, b beat, resp *kmsg.ConsumerGroupHeartbeatResponse) error {
	if g == nil {
		if err := s.checkRoom(b.Group); err != nil {
			return err
		}
		g = &group{shard: s, id: b.Group, state: empty}
	}
	d := newConsumerGroup(g).draft(step)
	defer d.close()
	version := groupVersion{epoch: firstEpoch, since: step.Timestamp()}
	plan := targetVersion{epoch: firstEpoch}
	if g.state != empty {
		if err := d.takeInGuests(); err != nil {
			s.Logger.Info("group keeps the classic protocol", "group", clip(g.id), "reason", err)
			return kafka.Errorf(kerr.GroupIDNotFound, "the classic group %q cannot take up the consumer protocol: %v", clip(g.id), err)
		}
		switch {
		case g.generation > 0:
			version.epoch, plan.epoch = epoch(g.generation), epoch(g.generation)
		case text(b.SubscribedTopicRegex) == "":
			// The first target is sure to be made in this step, so no member is told epoch 0.
			plan.epoch, d.reason = 0, "a member joined"
		}
		// Without the hash of its topics, the group makes targets of its own at once.
		if g.state == stable && d.coversItsTopics() {
			version.topicsHash = d.hashTopics(s.Image())
		}
	}
	d.putPlan(&plan)
	d.putVersion(&version)
	if g.stored != nil {
		d.add(encodeGroupKey(g.id), nil)
	}
	if err := d.heartbeat(b, resp); err != nil {
		return err
	}

	if g.state != empty {
		s.Logger.Info("group takes up the consumer protocol", "group", clip(g.id), "classic_members", len(g.members))
	}
	g.disband(step)
	s.groups[g.id], g.consumers = g, d.consumerGroup
	d.start(step)
	return nil
}

// takeInGuests enters the members of the classic group, with all that they may own.
func (d *draft) takeInGuests() error {
	g := d.group
	switch {
	case !g.shard.Config.Consumer.Upgrade:
		return errors.New("group.consumer.migration.policy allows no upgrade")
	case g.protocolType != consumerProtocol:
		return fmt.Errorf("its members are of type %q", clip(g.protocolType))
	case len(g.members) > d.maxSize():
		return errors.New("it has more members than group.consumer.max.size")
	}
	for _, m := range g.inOrder() {
		guest, err := g.asGuest(m, g.shard.Image())
		if err != nil {
			return err
		}
		d.putMember(guest)
		d.cut()
	}
	return nil
}

// coversItsTopics reports whether each partition of the subscribed topics is in a target.
func (c *consumerGroup) coversItsTopics() bool {
	targets := make(map[kafka.PartitionID]bool)
	for _, m := range c.members {
		for _, p := range m.target {
			targets[p] = true
		}
	}
	image := c.group.shard.Image()
	for name := range c.readers {
		t := image.Topic(name)
		for index := 0; t != nil && index < len(t.Partitions); index++ {
			if !targets[kafka.PartitionID{Topic: t.ID, Index: int32(index)}] {
				return false
			}
		}
	}
	return true
}

func (g *group) asGuest(m *member, image *metadata.Image) (consumerMember, error) {
	subscription := m.metadata(g.protocol)
	if subscription == nil {
		subscription = m.protocols[0].Metadata
	}
	p, r, err := readGuest(m, subscription, image)
	if err != nil {
		return consumerMember{}, err
	}
	var a kmsg.ConsumerMemberAssignment
	if len(m.assignment) > 0 && (a.ReadFrom(m.assignment) != nil || a.Version < 0) {
		return consumerMember{}, errors.New("a member's assignment is not a consumer's")
	}
	if len(a.UserData) > 0 {
		return consumerMember{}, fmt.Errorf("its assignor %q hands out data of its own, which would be lost", clip(g.protocol))
	}
	guest := consumerMember{id: m.id, profile: p}
	for _, t := range a.Topics {
		guest.target = appendExisting(guest.target, image.Topic(t.Topic), t.Partitions)
	}
	guest.target = sortedPartitions(guest.target)
	generation := epoch(g.generation)
	guest.progress = progress{epoch: generation, previousEpoch: generation, assigned: holdingsOf(guest.target, generation)}
	// A cooperative member owns what it named in its last join until it joins again.
	if _, guest.revoking = holdingsOf(r.owned, generation).split(guest.assigned.has); len(guest.revoking) > 0 {
		guest.phase = yielding
	}
	return guest, nil
}

// disband ends the classic membership, and has those who wait in it rejoin.
func (g *group) disband(step *coordinator.Step) {
	for _, m := range g.members {
		g.dismiss(step, m, kerr.RebalanceInProgress)
	}
	for id := range g.pending {
		g.dropPending(step, id)
	}
	step.Cancel(&g.phaseTimer)
	g.state, g.generation, g.protocolType, g.protocol = empty, 0, "", ""
	g.leader, g.subscribed, g.roster, g.gathering = nil, nil, roster{}, false
}

// downgradeIfDue makes a classic group of one that has only guests left. It
// starts with a rebalance, in which its leader learns that it leads.
func (d *draft) downgradeIfDue(generation epoch) {
	g := d.group
	if d.guests == 0 || d.guests < len(d.members) || !g.shard.Config.Consumer.Downgrade || len(d.members) > g.maxSize() {
		return
	}
	guests := d.inOrder()
	shared := slices.IndexFunc(guests[0].profile.guest.protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return d.supporters[p.Name] == d.guests })
	if shared < 0 {
		return
	}
	protocol := guests[0].profile.guest.protocols[shared].Name
	v := kmsg.GroupMetadataValue{
		Version: groupValueVersion, ProtocolType: consumerProtocol, Protocol: &protocol,
		Generation: int32(generation), CurrentStateTimestamp: int64(d.step.Timestamp()),
	}
	for _, m := range guests {
		classic := member{protocols: m.profile.guest.protocols}
		v.Members = append(v.Members, kmsg.GroupMetadataValueMember{
			MemberID: m.id, InstanceID: m.profile.instanceID, ClientID: m.profile.client.ID, ClientHost: m.profile.client.Host,
			RebalanceTimeoutMillis: int32(m.profile.rebalanceTimeout.Milliseconds()),
			SessionTimeoutMillis:   int32(m.profile.guest.sessionTimeout.Milliseconds()),
			Subscription:           classic.metadata(protocol), Assignment: m.classicAssignment(g.shard.Image()),
		})
	}
	// A group too large for one classic record goes on as a consumer group.
	if d.becomeClassic(&v) == nil {
		g.shard.Logger.Info("group returns to the classic protocol", "group", clip(g.id), "members", len(guests))
		for _, guest := range guests {
			m := g.members[guest.id]
			g.strike(m)
			m.protocols = guest.profile.guest.protocols
			g.enroll(m)
		}
	}
}

// becomeClassic replaces the consumer group with the classic one of a record.
func (d *draft) becomeClassic(v *kmsg.GroupMetadataValue) error {
	g := d.group
	d.add(encodeGroupKey(g.id), v.AppendTo(nil))
	d.putVersion(nil)
	d.putPlan(nil)
	if err := d.write(); err != nil {
		return err
	}
	d.step.Delete(d.memberKeys()...)
	for id := range d.members {
		d.stopClock(d.step, id)
	}
	g.restore(d.step, v)
	return nil
}

// joinEmptyConsumerGroup makes the group a classic one for its next member.
func (g *group) joinEmptyConsumerGroup(step *coordinator.Step, req *joinRequest, reply *joinReply) error {
	switch {
	case req.applicant.id != "":
		return kerr.UnknownMemberID
	case !g.supports(req.protocolType, req.applicant.protocols):
		return kerr.InconsistentGroupProtocol
	}
	d := g.consumers.draft(step)
	defer d.close()
	if err := d.becomeClassic(&kmsg.GroupMetadataValue{Version: groupValueVersion, CurrentStateTimestamp: int64(d.version.since)}); err != nil {
		return err
	}
	return g.join(step, req, reply)
}
