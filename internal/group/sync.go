package group

import (
	"bytes"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafka"
)

// versionSyncProtocol is the first SyncGroup that must name the protocol (KIP-559).
const versionSyncProtocol = 5

type syncReply = coordinator.Reply[*kmsg.SyncGroupResponse]

// Sync answers a SyncGroup request, once the leader's assignment is committed.
func (c *Coordinator) Sync(ctx context.Context, req *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	if req.Version >= versionSyncProtocol && (req.ProtocolType == nil || req.Protocol == nil) {
		return syncError(kerr.InconsistentGroupProtocol)
	}
	if req.Group == "" {
		return syncError(kerr.InvalidGroupID)
	}
	resp, err := ask(ctx, c, req.Group, func(s *shard, step *coordinator.Step, reply *syncReply) {
		var err error = kerr.UnknownMemberID
		if g := s.groups[req.Group]; g != nil && g.consumers != nil {
			err = g.consumers.syncGuest(step, req, reply)
		} else if g != nil {
			err = g.sync(step, req, reply)
		}
		if err != nil {
			reply.Send(step, syncError(err))
		}
	})
	if kafka.Code(err) == kerr.CoordinatorLoadInProgress.Code {
		// Older clients do not expect that error here. On this one they rejoin.
		err = kerr.RebalanceInProgress
	}
	if err != nil {
		return syncError(err)
	}
	return resp
}

// sync either takes charge of the reply or returns the error to send.
func (g *group) sync(step *coordinator.Step, req *kmsg.SyncGroupRequest, reply *syncReply) error {
	m, err := g.identifyIn(req.Generation, req.MemberID, req.InstanceID)
	switch {
	case err != nil:
		return err
	case g.state == preparing && g.stored != nil && isHandedOver(g.stored):
		// As a guest the member may have been told another protocol than the group's.
		return kerr.RebalanceInProgress
	case req.ProtocolType != nil && *req.ProtocolType != g.protocolType, req.Protocol != nil && *req.Protocol != g.protocol:
		return kerr.InconsistentGroupProtocol
	case g.state == preparing:
		return kerr.RebalanceInProgress
	}
	m.answerSync(step, syncError(kerr.RebalanceInProgress))
	m.syncing, m.owesSync = reply, false
	if g.state == stable {
		m.answerSync(step, g.syncResult(m))
	} else if m == g.leader {
		g.assign(step, req.GroupAssignment)
	}
	return nil
}

// assign stores the leader's assignment and hands it out. A member that the
// leader left out gets an empty one.
func (g *group) assign(step *coordinator.Step, assignments []kmsg.SyncGroupRequestGroupAssignment) {
	g.clearAssignments()
	for _, a := range assignments {
		if m := g.members[a.MemberID]; m != nil {
			m.assignment = bytes.Clone(a.MemberAssignment)
		}
	}
	if err := g.store(step); err != nil {
		g.answerSyncs(step, err)
		g.rebalance(step, "the assignment is too large to store", g.leader)
		return
	}
	g.enter(step, stable)
	g.shard.Logger.Info("group is stable", "group", clip(g.id), "generation", g.generation, "members", len(g.members), "protocol", clip(g.protocol))
	g.answerSyncs(step, nil)
}

func (g *group) clearAssignments() {
	for _, m := range g.members {
		m.assignment = nil
	}
}

// answerSyncs gives each waiting member its assignment, or the error.
func (g *group) answerSyncs(step *coordinator.Step, err error) {
	for _, m := range g.members {
		if m.syncing == nil {
			continue
		}
		if err != nil {
			m.answerSync(step, syncError(err))
		} else {
			m.answerSync(step, g.syncResult(m))
		}
		g.keepAlive(step, m)
	}
}

// answerSync answers the member's sync, if one is waiting.
func (m *member) answerSync(step *coordinator.Step, resp *kmsg.SyncGroupResponse) {
	if m.syncing != nil {
		m.syncing.Send(step, resp)
		m.syncing = nil
	}
}

// syncTimedOut removes the members that never fetched their assignment. Their
// heartbeats alone would keep their partitions unread for good.
func (g *group) syncTimedOut(step *coordinator.Step) {
	var late []*member
	for _, m := range g.inOrder() {
		if m.owesSync {
			late = append(late, m)
		}
	}
	g.evict(step, "it did not sync within the rebalance timeout", late...)
}

func (g *group) syncResult(m *member) *kmsg.SyncGroupResponse {
	resp := kmsg.NewPtrSyncGroupResponse()
	resp.ProtocolType, resp.Protocol, resp.MemberAssignment = new(g.protocolType), new(g.protocol), m.assignment
	return resp
}

func syncError(err error) *kmsg.SyncGroupResponse {
	resp := kmsg.NewPtrSyncGroupResponse()
	resp.ErrorCode = kafka.Code(err)
	return resp
}
