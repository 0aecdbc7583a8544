//go:build interop

package interop

import (
	"math"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A JoinGroup or SyncGroup request may wait for other members. The next request
// must not overtake it, so the sequence waits until the group shows that it has
// arrived. Where the group would show nothing, it is sent together with the
// requests that end its wait, and their order does not matter.

type waitingJoin struct {
	*call
	client *groupClient
	// as is what the client becomes if it is let in.
	as groupClient
}

func (c *crowd) rebalancing() bool { return c.kind == "classic" && c.state == "PreparingRebalance" }

// stragglers are the members that a rebalance still waits for.
func (c *crowd) stragglers(members []string) []string {
	return slices.DeleteFunc(slices.Clone(members), func(id string) bool {
		return slices.ContainsFunc(c.waiting, func(w *waitingJoin) bool { return w.as.id == id })
	})
}

func (c *crowd) actAsClassic(m *groupClient) {
	switch n := c.dice.IntN(20); {
	case n < 2:
		c.leave(m)
	case n < 7:
		c.heartbeat(m)
	case n < 10, n < 17 && c.rebalancing(), n < 13 && c.kind == "consumer":
		c.rejoin(m)
	default:
		c.sync(m)
	}
}

// someProtocols keeps one order of preference, so that no vote is tied.
func (c *crowd) someProtocols() []string {
	return append(some(c.sequence, "sticky", "roundrobin"), "range")
}

func (c *crowd) joinAnew(m *groupClient) {
	if c.isLastConsumer(m) {
		if len(c.members) > 1 {
			return // any of them might lead
		}
		c.flaws = append(c.flaws, "for the last consumer")
	}
	as := *m
	as.id, as.generation, as.consumer, as.assigned = "", -1, false, nil
	as.protocolType, as.protocols, as.topics = "consumer", c.someProtocols(), c.someSubscription(m)
	c.join(m, as)
}

func (c *crowd) rejoin(m *groupClient) {
	stragglers := c.stragglers(c.members)
	switch {
	case c.has(m) && !slices.Contains(stragglers, m.id):
		// Kafka would never answer the join that is waiting.
	case c.has(m) && c.rebalancing() && len(stragglers) > 1:
		for _, m := range c.clients {
			if slices.Contains(stragglers, m.id) {
				call := c.start(c.joinVersion(m), c.joinRequest(m))
				c.waiting = append(c.waiting, &waitingJoin{call, m, *m})
			}
		}
	case !c.has(m) && (m.id == "" || c.kind == "consumer"):
		c.joinAnew(m)
	default:
		as := *m
		if c.oneIn(4) {
			as.protocols, as.topics = c.someProtocols(), c.someSubscription(m)
		}
		c.join(m, as)
	}
}

func (c *crowd) joinVersion(m *groupClient) int16 {
	if m.instance != nil {
		return c.versionIn(kmsg.JoinGroup, 5, math.MaxInt16)
	}
	return c.version(kmsg.JoinGroup)
}

func (c *crowd) joinRequest(m *groupClient) *kmsg.JoinGroupRequest {
	req := m.join()
	req.SessionTimeoutMillis, req.RebalanceTimeoutMillis = longMillis, longMillis
	subscription := kmsg.ConsumerMemberMetadata{Version: int16(3 - m.number), Topics: m.topics, Generation: m.generation}
	// The last client is eager: it gives up all that it has before it joins.
	if m.owned = m.assigned; m.number == 2 {
		m.owned = nil
	}
	for _, p := range m.owned {
		subscription.OwnedPartitions = append(subscription.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: p.name, Partitions: p.partitions})
	}
	for i := range req.Protocols {
		req.Protocols[i].Metadata = subscription.AppendTo(nil)
	}
	return req
}

func (c *crowd) join(m *groupClient, as groupClient) {
	version, sessionMillis, group := c.joinVersion(m), int32(longMillis), c.name
	choices := flaws{
		"no group id":         func() { group = "" },
		"bad session timeout": func() { sessionMillis = pick[int32](c.sequence, -1, 5999, 1_800_001) },
		"no protocols":        func() { as.protocols = nil },
		"no protocol type":    func() { as.protocolType = "" },
	}
	if len(c.members) > 0 || c.oneIn(4) {
		choices["other protocol type"] = func() { as.protocolType = "connect" }
		choices["other protocol"] = func() { as.protocols = []string{"x"} }
	}
	// A consumer group would take a dynamic stranger in.
	if c.kind != "consumer" || m.instance != nil {
		choices["unknown member"] = func() { as.id = "nobody" }
	}
	c.spoil(choices)
	if len(c.members) == 0 {
		c.allowChange() // an empty classic group is made before the protocols are judged
	}
	for {
		req := c.joinRequest(&as)
		req.Group, req.SessionTimeoutMillis = group, sessionMillis
		w := c.startJoin(version, req, m, as)
		if version < 4 || as.id != "" || as.instance != nil {
			c.waiting = append(c.waiting, w)
			return
		}
		resp := finish[*kmsg.JoinGroupResponse](c.sequence, w.call)
		if resp.ErrorCode != kerr.MemberIDRequired.Code {
			return
		}
		// An id that is neither used nor given back would hold up every rebalance.
		if as.id = resp.MemberID; c.oneIn(10) {
			c.tell(as.leave())
			return
		}
	}
}

func (c *crowd) startJoin(version int16, req *kmsg.JoinGroupRequest, m *groupClient, as groupClient) *waitingJoin {
	before := c.peekState(c.sides[0])
	w := &waitingJoin{c.start(version, req), m, as}
	c.await("a join to arrive", func(side *side) bool {
		return len(w.replies[slices.Index(c.sides[:], side)]) > 0 || !reflect.DeepEqual(c.peekState(side), before)
	})
	now := c.peekState(c.sides[0])
	for _, id := range now.members {
		if !slices.Contains(before.members, id) {
			w.as.id = id
		}
	}
	if reflect.DeepEqual(now, before) {
		w.as.id = "" // it has been answered, and holds no member's place
	} else if slices.Contains(now.members, w.as.id) {
		*m = w.as
	}
	return w
}

// collectJoins compares the replies to the joins that have no more to wait for.
func (c *crowd) collectJoins() {
	if len(c.waiting) == 0 {
		return
	}
	now := c.peekState(c.sides[0])
	blocked := now.kind == "classic" && now.state == "PreparingRebalance" && len(c.stragglers(now.members)) > 0
	var leader string
	c.waiting = slices.DeleteFunc(c.waiting, func(w *waitingJoin) bool {
		if blocked && slices.Contains(now.members, w.as.id) {
			return false
		}
		if resp := finish[*kmsg.JoinGroupResponse](c.sequence, w.call); resp.ErrorCode == 0 {
			*w.client = w.as
			w.client.joined(resp)
			w.client.protocol, leader = *resp.Protocol, resp.LeaderID
		}
		return true
	})
	if i := slices.IndexFunc(c.clients, func(m *groupClient) bool { return m.id == leader }); leader != "" && i >= 0 {
		c.leader = c.clients[i]
	}
}

func (c *crowd) syncRequest(m *groupClient) *kmsg.SyncGroupRequest {
	req := m.sync()
	req.Protocol = &m.protocol
	if m.number != c.leaderNumber() {
		return req
	}
	assignments := map[string]*kmsg.ConsumerMemberAssignment{}
	for _, t := range c.topics {
		readers := slices.DeleteFunc(slices.Clone(c.clients), func(m *groupClient) bool { return !c.has(m) || !slices.Contains(m.topics, t.name) })
		for i, reader := range readers {
			share := slices.DeleteFunc(t.all(), func(p int32) bool { return int(p)%len(readers) != i })
			if assignments[reader.id] == nil {
				assignments[reader.id] = &kmsg.ConsumerMemberAssignment{}
			}
			if len(share) > 0 {
				assignments[reader.id].Topics = append(assignments[reader.id].Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: t.name, Partitions: share})
			}
		}
	}
	for _, id := range c.members {
		if a := assignments[id]; a != nil && !c.oneIn(10) {
			req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: id, MemberAssignment: a.AppendTo(nil)})
		}
	}
	return req
}

func (c *crowd) leaderNumber() int {
	if c.leader == nil {
		return -1
	}
	return c.leader.number
}

func (c *crowd) sync(m *groupClient) {
	as := *m
	choices := c.impostors(&as.groupMember)
	choices["other protocol type"] = func() { as.protocolType = "connect" }
	choices["other protocol"] = func() { as.protocol = "x" }
	c.spoil(choices)
	call := c.start(c.version(kmsg.SyncGroup), c.syncRequest(&as))
	if c.kind == "classic" && c.state == "CompletingRebalance" && m != c.leader {
		c.leader.synced(c.sequence, ask[*kmsg.SyncGroupResponse](c.sequence, c.syncRequest(c.leader)))
	}
	m.synced(c.sequence, finish[*kmsg.SyncGroupResponse](c.sequence, call))
}

func (m *groupClient) synced(s *sequence, resp *kmsg.SyncGroupResponse) {
	if resp.ErrorCode != 0 {
		return
	}
	m.assigned = s.assignedPlaces(resp.MemberAssignment)
}

func (s *sequence) assignedPlaces(encoded []byte) []place {
	var (
		assignment kmsg.ConsumerMemberAssignment
		places     []place
	)
	if assignment.ReadFrom(encoded) == nil {
		for _, t := range assignment.Topics {
			places = append(places, place{s.topics[slices.Index(s.topicNames(), t.Topic)].topic, t.Partitions})
		}
	}
	return places
}

// hasOverhang says whether a classic member last claimed a partition that is no
// longer its own. At an upgrade only Klamm waits for it to let go.
func (c *crowd) hasOverhang() bool {
	if c.kind != "classic" {
		return false
	}
	for _, found := range peek[*kmsg.DescribeGroupsResponse](c.sides[0], 6, c.clients[0].describe()).Groups[0].Members {
		for _, p := range c.client(found.MemberID).owned {
			if slices.ContainsFunc(p.partitions, func(partition int32) bool {
				return !includes(c.assignedPlaces(found.MemberAssignment), p.name, partition)
			}) {
				return true
			}
		}
	}
	return false
}

func (c *crowd) heartbeat(m *groupClient) {
	as := m.groupMember
	c.spoil(c.impostors(&as))
	c.tell(as.heartbeat())
}

func (c *crowd) leave(m *groupClient) {
	if len(c.members) > 2 && (c.kind == "classic" && m == c.leader || c.isLastConsumer(m)) {
		return // either of the others might lead
	}
	as := m.groupMember
	var others []*groupMember
	choices := c.impostors(&as)
	choices["twice"] = func() { others = append(others, &as) }
	choices["with a stranger"] = func() { others = append(others, as.as("nobody")) }
	c.spoil(choices)
	c.tell(as.leave(others...))
	if now := c.peekState(c.sides[0]); m == c.leader && len(now.members) == 1 {
		c.leader = c.client(now.members[0])
	}
}
