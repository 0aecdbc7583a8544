package group

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafka"
)

// update enters what a member has said, moves the group and then the member on,
// and writes it all. before is blank for a new member, and has another id for a
// static one that has restarted.
func (d *draft) update(id string, before consumerMember, p *profile, r report, settings config.Group) error {
	assignor, bytes, reason := d.assignor(), d.bytes, ""
	if before.id != id {
		if _, taken := d.members[id]; taken {
			reason = "a member took another's place"
		}
		d.dropMember(before.id)
		d.putMember(consumerMember{id: id, profile: p, target: before.target, progress: progress{assigned: before.assigned}})
	}
	d.putProfile(id, p)
	if d.bytes > max(bytes, maxGroupBytes) {
		return kafka.Errorf(kerr.GroupMaxSizeReached, "the subscriptions of a group's members may have %d bytes together", maxGroupBytes)
	}

	resubscribed := before.profile != nil && !p.sameSubscription(before.profile)
	switch {
	case before.profile == nil && !p.sameSubscription(&profile{}):
		reason = "a member joined"
	case resubscribed:
		reason = "a member changed its subscription"
	case d.assignor() != assignor:
		reason = "the members chose another assignor"
	}
	d.review(reason)
	d.retarget(settings)
	d.reconcile(id, r, resubscribed)
	if err := d.write(); err != nil {
		return err
	}

	if before.id != id {
		d.stopClock(d.step, before.id)
	}
	d.renew(d.step, d.member(id), settings)
	if before.profile == nil || resubscribed || before.id != id {
		d.group.planSweep(d.step)
	}
	d.logEpoch(id)
	return nil
}

// logEpoch tells of an epoch that a member's request has started, if any.
func (d *draft) logEpoch(cause string) {
	if d.reason != "" {
		d.group.shard.Logger.Info("group is rebalancing", "group", clip(d.group.id), "epoch", d.version.epoch, "reason", d.reason, "member", clip(cause))
	}
}

func (d *draft) leaveByHeartbeat(b beat, resp *kmsg.ConsumerGroupHeartbeatResponse) error {
	m, err := d.identify(b.MemberID, b.InstanceID)
	if err != nil {
		return err
	}
	resp.MemberID, resp.MemberEpoch = &m.id, b.MemberEpoch
	if b.epoch == leaveEpoch {
		return d.remove("it left", m.id)
	}
	// Its successor's commits are good from its first epoch on.
	d.putProgress(m.id, progress{epoch: awayEpoch, previousEpoch: m.previousEpoch, assigned: holdingsOf(m.assigned.partitions(), 0)})
	if err := d.write(); err != nil {
		return err
	}
	d.clocks[m.id].relieve(d.step)
	return nil
}

// remove takes members out, and frees their partitions.
func (d *draft) remove(reason string, ids ...string) error {
	generation := d.version.epoch
	// The epoch goes first, so that no crash leaves partitions in nobody's target.
	d.review("a member was removed")
	for _, id := range ids {
		d.cut()
		d.dropMember(id)
	}
	d.review("a member was removed")
	if len(d.members) == 0 {
		d.putPlan(&targetVersion{epoch: d.version.epoch})
	}
	if err := d.write(); err != nil {
		return err
	}
	for _, id := range ids {
		d.group.shard.Logger.Info("group member removed", "group", clip(d.group.id), "member", clip(id), "reason", reason)
		d.stopClock(d.step, id)
	}
	d.logEpoch(ids[0])
	d.group.planSweep(d.step)
	d.downgradeIfDue(generation)
	return nil
}

// evict removes a member whose time is up.
func (c *consumerGroup) evict(step *coordinator.Step, reason, id string) {
	d := c.draft(step)
	defer d.close()
	if d.remove(reason, id) != nil {
		// Only a max.message.bytes too small for its keys can refuse. That is logged.
		c.renew(step, c.member(id), c.settings())
	}
}

// leave handles a LeaveGroup request, with which a guest leaves or an operator
// removes members of either protocol.
func (c *consumerGroup) leave(step *coordinator.Step, leavers []kmsg.LeaveGroupRequestMember, errs []error) error {
	var ids []string
	var reason *string
	gone := make(map[string]bool)
	for i, l := range leavers {
		if l.MemberID == "" && l.InstanceID != nil {
			l.MemberID = c.static[*l.InstanceID]
		}
		if _, errs[i] = c.identify(l.MemberID, l.InstanceID); errs[i] == nil && !gone[l.MemberID] {
			ids, reason, gone[l.MemberID] = append(ids, l.MemberID), l.Reason, true
		}
	}
	if len(ids) == 0 {
		return nil
	}
	d := c.draft(step)
	defer d.close()
	return d.remove(withReason("it left", reason), ids...)
}
