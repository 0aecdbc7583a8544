package group

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafka"
)

// The versions of JoinGroup from which a client knows each feature.
const (
	versionMemberIDRequired = 4 // KIP-394
	versionSkipAssignment   = 9 // KIP-814
)

// Client says who sent a request.
type Client struct {
	ID string
	// Host is the client's address as Java prints it: /127.0.0.1.
	Host string
}

type joinReply = coordinator.Reply[*kmsg.JoinGroupResponse]

// A joinRequest is a checked JoinGroup request that shares no memory with the
// connection's buffer.
type joinRequest struct {
	version      int16
	group        string
	protocolType string
	reason       *string
	// applicant is the member as the request describes it.
	applicant *member
}

// Join answers a JoinGroup request, as a rule once the rebalance has all its
// members.
func (c *Coordinator) Join(ctx context.Context, client Client, req *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	join, err := c.checkJoin(client, req)
	if err != nil {
		return joinError(req.MemberID, err)
	}
	resp, err := ask(ctx, c, req.Group, func(s *shard, step *coordinator.Step, reply *joinReply) {
		if err := s.join(step, join, reply); err != nil {
			reply.Send(step, joinError(req.MemberID, err))
		}
	})
	if err != nil {
		return joinError("", err)
	}
	return resp
}

func (c *Coordinator) checkJoin(client Client, req *kmsg.JoinGroupRequest) (*joinRequest, error) {
	m := &member{
		id:               req.MemberID,
		instanceID:       req.InstanceID,
		client:           client,
		sessionTimeout:   time.Duration(req.SessionTimeoutMillis) * time.Millisecond,
		rebalanceTimeout: time.Duration(req.RebalanceTimeoutMillis) * time.Millisecond,
	}
	if req.Version == 0 || m.rebalanceTimeout < 0 {
		m.rebalanceTimeout = m.sessionTimeout
	}
	switch {
	case req.Group == "":
		return nil, kerr.InvalidGroupID
	case m.sessionTimeout < c.opts.Config.MinSessionTimeout, m.sessionTimeout > c.opts.Config.MaxSessionTimeout:
		return nil, kerr.InvalidSessionTimeout
	case len(req.Protocols) > maxProtocols, len(req.ProtocolType) > maxStringBytes, len(text(req.InstanceID)) > maxStringBytes:
		return nil, kerr.InvalidRequest
	}
	for _, p := range req.Protocols {
		if len(p.Name) > maxStringBytes {
			return nil, kerr.InvalidRequest
		}
		if !slices.ContainsFunc(m.protocols, func(q kmsg.JoinGroupRequestProtocol) bool { return q.Name == p.Name }) {
			m.protocols = append(m.protocols, kmsg.JoinGroupRequestProtocol{Name: p.Name, Metadata: bytes.Clone(p.Metadata)})
		}
	}
	return &joinRequest{version: req.Version, group: req.Group, protocolType: req.ProtocolType, reason: req.Reason, applicant: m}, nil
}

// join either takes charge of the reply or returns the error to send.
func (s *shard) join(step *coordinator.Step, req *joinRequest, reply *joinReply) error {
	g := s.groups[req.group]
	if g == nil {
		if req.applicant.id != "" {
			return kerr.UnknownMemberID
		}
		if err := s.checkRoom(req.group); err != nil {
			return err
		}
		g = s.ensure(req.group)
		g.enter(step, empty)
	}
	switch {
	case g.consumers == nil:
		return g.join(step, req, reply)
	case g.vacant():
		return g.joinEmptyConsumerGroup(step, req, reply)
	default:
		if err := g.consumers.joinGuest(step, req, reply); err != nil {
			reply.Send(step, joinError("", err))
		}
		return nil
	}
}

func (g *group) join(step *coordinator.Step, req *joinRequest, reply *joinReply) error {
	a := req.applicant
	known := g.members[a.id]
	if a.id == "" && a.instanceID != nil {
		known = g.static[*a.instanceID]
	}
	if !g.hasRoom(known, a) {
		if m := g.members[a.id]; m != nil {
			g.evict(step, "the group is full", m)
		}
		reply.Send(step, joinError("", kerr.GroupMaxSizeReached))
		return nil
	}
	if !g.supports(req.protocolType, a.protocols) {
		return kerr.InconsistentGroupProtocol
	}

	switch {
	case a.id == "" && known != nil:
		return g.replaceStatic(step, known, req, reply)
	case a.id == "" && a.instanceID == nil && req.version >= versionMemberIDRequired:
		return g.issueID(step, a, reply)
	case a.id == "":
		a.id = g.newMemberID(a)
		g.admit(step, req, reply)
	case a.instanceID == nil && g.dropPending(step, a.id):
		g.admit(step, req, reply)
	default:
		m, err := g.identify(a.id, a.instanceID)
		if err != nil {
			return err
		}
		g.rejoin(step, m, req, reply)
	}
	return nil
}

// hasRoom reports whether an applicant fits. known is the member that it is or
// replaces, if any.
func (g *group) hasRoom(known, applicant *member) bool {
	size := g.bytes + applicant.size()
	if known != nil {
		size -= known.size()
	}
	switch {
	case size > maxGroupBytes, known == nil && len(g.members) >= maxMembers:
		return false
	case g.state == preparing:
		// First come, first served: this is how a group sheds members after
		// group.max.size was lowered.
		return known != nil && known.joining != nil || g.joined < g.maxSize()
	default:
		return known != nil || len(g.members) < g.maxSize()
	}
}

// supports reports whether all members share one of the protocols.
func (g *group) supports(protocolType string, protocols []kmsg.JoinGroupRequestProtocol) bool {
	if g.state == empty {
		return protocolType != "" && len(protocols) > 0
	}
	return protocolType == g.protocolType && slices.ContainsFunc(protocols, func(p kmsg.JoinGroupRequestProtocol) bool {
		return g.supporters[p.Name] == len(g.members)
	})
}

func (g *group) newMemberID(m *member) string {
	prefix := m.client.ID
	if m.instanceID != nil {
		prefix = *m.instanceID
	}
	return clip(prefix) + "-" + g.shard.newUUID()
}

// issueID makes a client come back with an id. One that times out and retries
// then takes up one place in the group, and not one for each attempt.
func (g *group) issueID(step *coordinator.Step, a *member, reply *joinReply) error {
	if len(g.pending) >= maxPendingMembers {
		// Clients back off and retry on this, and the ids expire meanwhile.
		return kerr.CoordinatorLoadInProgress
	}
	if g.pending == nil {
		g.pending = make(map[string]*coordinator.Timer)
	}
	id, expiry := g.newMemberID(a), new(coordinator.Timer)
	g.pending[id] = expiry
	step.Schedule(expiry, a.sessionTimeout, func(step *coordinator.Step) {
		g.dropPending(step, id)
		g.completeJoinIfReady(step)
	})
	reply.Send(step, joinError(id, kerr.MemberIDRequired))
	return nil
}

// dropPending forgets an issued id, and reports whether it was one.
func (g *group) dropPending(step *coordinator.Step, id string) bool {
	expiry := g.pending[id]
	if expiry == nil {
		return false
	}
	step.Cancel(expiry)
	delete(g.pending, id)
	g.planSweep(step)
	return true
}

func (g *group) admit(step *coordinator.Step, req *joinRequest, reply *joinReply) {
	m := req.applicant
	if len(g.members) == 0 {
		g.protocolType, g.leader = req.protocolType, m
	}
	g.newcomers, m.isNew = true, true
	g.enroll(m)
	g.holdJoin(step, m, reply)
	step.Schedule(&m.session, newMemberTimeout, func(step *coordinator.Step) { g.sessionEnded(step, m) })
	g.rebalance(step, withReason("a member joined", req.reason), m)
}

// rejoin handles a join from a current member.
func (g *group) rejoin(step *coordinator.Step, m *member, req *joinRequest, reply *joinReply) {
	same := sameProtocols(m.protocols, req.applicant.protocols)
	// Such a member has only missed its reply. A leader, though, rejoins a stable
	// group when it has seen a reason to assign anew, such as more partitions.
	if same && (g.state == completing || g.state == stable && m != g.leader) {
		reply.Send(step, g.joinResult(m))
		return
	}
	g.strike(m)
	m.protocols, m.sessionTimeout, m.rebalanceTimeout = req.applicant.protocols, req.applicant.sessionTimeout, req.applicant.rebalanceTimeout
	g.enroll(m)
	g.holdJoin(step, m, reply)
	g.rebalance(step, withReason("a member rejoined", req.reason), m)
}

// replaceStatic gives a restarted static member the place and the assignment
// of its former self, which is fenced from then on (KIP-345).
func (g *group) replaceStatic(step *coordinator.Step, old *member, req *joinRequest, reply *joinReply) error {
	m := req.applicant
	m.id, m.seniority, m.assignment = g.newMemberID(m), old.seniority, old.assignment
	g.swap(old, m)
	inPlace := g.state == stable && g.selectProtocol() == g.protocol
	if inPlace {
		// Unless the new id is stored, the next coordinator would fence it.
		if err := g.store(step); err != nil {
			g.swap(m, old)
			return err
		}
	}
	g.dismiss(step, old, kerr.FencedInstanceID)
	g.keepAlive(step, m)
	if !inPlace {
		g.holdJoin(step, m, reply)
		g.rebalance(step, withReason("a static member restarted", req.reason), m)
		return nil
	}

	g.readSubscriptions()
	g.planSweep(step)
	resp := g.joinResult(m)
	if m == g.leader {
		// A stable group ignores a new assignment, so the leader must not make one.
		// An older client can only be told so by not being told that it leads.
		resp.SkipAssignment = req.version >= versionSkipAssignment
		if !resp.SkipAssignment {
			resp.LeaderID, resp.Members = old.id, nil
		}
	}
	reply.Send(step, resp)
	return nil
}

func (g *group) swap(out, in *member) {
	g.strike(out)
	g.enroll(in)
	if g.leader == out {
		g.leader = in
	}
}

// holdJoin keeps a member's reply until the generation is complete.
func (g *group) holdJoin(step *coordinator.Step, m *member, reply *joinReply) {
	g.answerJoin(step, m, joinError(m.id, kerr.RebalanceInProgress))
	m.joining = reply
	g.joined++
}

// answerJoin answers the member's join, if one is waiting.
func (g *group) answerJoin(step *coordinator.Step, m *member, resp *kmsg.JoinGroupResponse) {
	if m.joining != nil {
		m.joining.Send(step, resp)
		m.joining = nil
		g.joined--
	}
}

// joinResult describes the current generation to a member.
func (g *group) joinResult(m *member) *kmsg.JoinGroupResponse {
	resp := kmsg.NewPtrJoinGroupResponse()
	resp.Generation, resp.MemberID, resp.LeaderID = g.generation, m.id, g.leader.id
	resp.ProtocolType, resp.Protocol = new(g.protocolType), new(g.protocol)
	if m == g.leader {
		for _, peer := range g.inOrder() {
			resp.Members = append(resp.Members, kmsg.JoinGroupResponseMember{
				MemberID: peer.id, InstanceID: peer.instanceID, ProtocolMetadata: peer.metadata(g.protocol),
			})
		}
	}
	return resp
}

func joinError(memberID string, err error) *kmsg.JoinGroupResponse {
	resp := kmsg.NewPtrJoinGroupResponse()
	resp.MemberID, resp.ErrorCode = memberID, kafka.Code(err)
	return resp
}

// text reads a nullable string, with null as empty.
func text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}
