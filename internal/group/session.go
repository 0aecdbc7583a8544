package group

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
)

// Heartbeat renews a member's session, and tells it of a rebalance.
func (c *Coordinator) Heartbeat(ctx context.Context, req *kmsg.HeartbeatRequest) error {
	if req.Group == "" {
		return kerr.InvalidGroupID
	}
	err := c.do(ctx, req.Group, func(s *shard, step *coordinator.Step) error {
		g := s.groups[req.Group]
		if g == nil {
			return kerr.UnknownMemberID
		}
		if g.consumers != nil {
			return g.consumers.heartbeatGuest(step, req)
		}
		m, err := g.identifyIn(req.Generation, req.MemberID, req.InstanceID)
		if err != nil {
			return err
		}
		g.keepAlive(step, m)
		if g.state == preparing {
			return kerr.RebalanceInProgress
		}
		return nil
	})
	if errors.Is(err, kerr.CoordinatorLoadInProgress) {
		// Sessions start afresh after the load, so the member has nothing to fear.
		return nil
	}
	return err
}

// Leave removes members from a group, each named by its member id, its
// instance id or both. It returns an error for each, or one for all.
func (c *Coordinator) Leave(ctx context.Context, group string, leavers []kmsg.LeaveGroupRequestMember) ([]error, error) {
	if group == "" {
		return nil, kerr.InvalidGroupID
	}
	errs := make([]error, len(leavers))
	err := c.do(ctx, group, func(s *shard, step *coordinator.Step) error {
		g := s.groups[group]
		if g == nil {
			for i := range errs {
				errs[i] = kerr.UnknownMemberID
			}
			return nil
		}
		if g.consumers != nil {
			return g.consumers.leave(step, leavers, errs)
		}
		g.leave(step, leavers, errs)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return errs, nil
}

func (g *group) leave(step *coordinator.Step, leavers []kmsg.LeaveGroupRequestMember, errs []error) {
	var gone *member
	for i, l := range leavers {
		if g.dropPending(step, l.MemberID) {
			gone = &member{id: l.MemberID}
			continue
		}
		// An operator removes a static member by its instance id alone.
		if l.MemberID == "" && l.InstanceID != nil && g.static[*l.InstanceID] != nil {
			l.MemberID = g.static[*l.InstanceID].id
		}
		var m *member
		if m, errs[i] = g.identify(l.MemberID, l.InstanceID); m != nil {
			gone = m
			g.remove(step, withReason("it left", l.Reason), m)
		}
	}
	if gone != nil && g.state != empty {
		g.rebalance(step, "a member left", gone)
	}
}

// keepAlive starts a member's session anew.
func (g *group) keepAlive(step *coordinator.Step, m *member) {
	if !m.isNew {
		step.Schedule(&m.session, m.sessionTimeout, func(step *coordinator.Step) { g.sessionEnded(step, m) })
	}
}

func (g *group) sessionEnded(step *coordinator.Step, m *member) {
	// A member cannot send heartbeats while it waits for a reply. The reply
	// starts its next session.
	if m.isNew || m.joining == nil && m.syncing == nil {
		g.evict(step, "its session timed out", m)
	}
}

// evict removes members and rebalances the rest.
func (g *group) evict(step *coordinator.Step, reason string, members ...*member) {
	for _, m := range members {
		g.remove(step, reason, m)
	}
	if len(members) > 0 {
		g.rebalance(step, "a member was removed", members[0])
	}
}

func (g *group) remove(step *coordinator.Step, reason string, m *member) {
	g.shard.Logger.Info("group member removed", "group", clip(g.id), "member", m.id, "reason", reason)
	g.dismiss(step, m, kerr.UnknownMemberID)
	g.strike(m)
	if g.leader == m {
		g.leader = nil
	}
}

// dismiss ends a member's session and fails the requests it has waiting.
func (g *group) dismiss(step *coordinator.Step, m *member, err error) {
	step.Cancel(&m.session)
	id := m.id
	if errors.Is(err, kerr.UnknownMemberID) {
		id = ""
	}
	g.answerJoin(step, m, joinError(id, err))
	m.answerSync(step, syncError(err))
}

// withReason adds a client's own reason (KIP-800) to an event for the log.
func withReason(event string, reason *string) string {
	if text(reason) == "" {
		return event
	}
	return event + ": " + clip(*reason)
}
