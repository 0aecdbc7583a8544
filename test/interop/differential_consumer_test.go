//go:build interop

package interop

import (
	"fmt"
	"regexp"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The member epochs with a meaning of their own.
const joinEpoch, leaveEpoch, pauseEpoch int32 = 0, -1, -2

func ownedTopics(places []place) []kmsg.ConsumerGroupHeartbeatRequestTopic {
	topics := []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	for _, p := range places {
		topics = append(topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: p.id, Partitions: p.partitions})
	}
	return topics
}

func (m *groupClient) beat() *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{Group: m.group, MemberID: m.id, MemberEpoch: m.generation, RebalanceTimeoutMillis: -1}
}

// fullBeat says all there is to say of a member.
func (c *crowd) fullBeat(m *groupClient) *kmsg.ConsumerGroupHeartbeatRequest {
	req := m.beat()
	req.InstanceID, req.RebalanceTimeoutMillis, req.SubscribedTopicNames, req.Topics = m.instance, longMillis, m.topics, ownedTopics(m.owned)
	if c.assignor == "range" || c.oneIn(2) {
		req.ServerAssignor = &c.assignor
	}
	return req
}

// beatFlaws are refused, or change nothing that the crowd keeps track of.
func (c *crowd) beatFlaws(req *kmsg.ConsumerGroupHeartbeatRequest) flaws {
	return flaws{
		"no group id":      func() { req.Group = pick(c.sequence, "", " ") },
		"empty instance":   func() { req.InstanceID = new("") },
		"empty rack":       func() { req.RackID = new("") },
		"unknown assignor": func() { req.ServerAssignor = new(pick(c.sequence, "sticky", "", "Range")) },
		"impossible epoch": func() { req.MemberEpoch = -3 },
	}
}

func (c *crowd) joinAsConsumer(m *groupClient) {
	if c.hasOverhang() {
		c.rejoin(c.client(pick(c.sequence, c.members...)))
		return
	}
	as := *m
	as.starts++
	as.consumer, as.generation, as.assigned, as.owned, as.topics = true, joinEpoch, nil, nil, c.someSubscription(m)
	version := c.version(kmsg.ConsumerGroupHeartbeat)
	switch {
	case m.consumer && c.has(m) && c.oneIn(2) && (m.instance == nil || c.oneIn(12)):
		// It keeps its id, as after being fenced.
		c.flaws = append(c.flaws, "own id")
	case version == 0 && (m.number == 0 || m.instance != nil):
		as.id = ""
	default:
		// These sort after any id that a server makes.
		as.id = fmt.Sprintf("~%d.%d", m.number, as.starts)
	}
	req := c.fullBeat(&as)
	if c.oneIn(4) {
		req.RackID = new("rack")
	}
	choices := c.beatFlaws(req)
	choices["no rebalance timeout"] = func() { req.RebalanceTimeoutMillis = -1 }
	choices["no subscription"] = func() { req.SubscribedTopicNames = nil }
	choices["null partitions"] = func() { req.Topics = nil }
	choices["owns partitions"] = func() { req.Topics = ownedTopics(c.places()) }
	// If a target is due, Kafka makes it as if all members had the subscription of any one.
	if c.state != "Assigning" {
		choices["empty subscription"] = func() { req.SubscribedTopicNames = []string{} }
	}
	if version > 0 {
		choices["no member id"] = func() { req.MemberID = "" }
		choices["bad pattern"] = func() { req.SubscribedTopicRegex = new(pick(c.sequence, "(", "a{2,1}", `(a)\1`, "(?=a)")) }
	}
	if c.rebalancing() {
		c.flaws = append(c.flaws, "into a rebalance")
	}
	c.spoil(choices)
	c.sendBeat(version, req, m, as)
}

func (c *crowd) actAsConsumer(m *groupClient) {
	if m.id == "" || !m.consumer {
		c.joinAsConsumer(m)
		return
	}
	as := *m
	req := as.beat()
	switch n := c.dice.IntN(24); {
	case n == 0 && c.mayBeClassic:
		pick(c.sequence, c.heartbeat, c.leave)(m)
		return
	case n == 0:
		c.leave(m) // as an operator removes a member
		return
	case n < 3, n < 6 && c.mayBeClassic:
		if c.isLastConsumer(m) && len(c.members) > 2 {
			return // either of the others might lead
		}
		req.MemberEpoch, req.InstanceID = leaveEpoch, as.instance
		if as.instance != nil && c.oneIn(2) || c.oneIn(8) {
			req.MemberEpoch = pauseEpoch
		}
	case n < 8:
		as.topics = c.someSubscription(m)
		req.SubscribedTopicNames = as.topics
	case n < 10:
		req = c.fullBeat(&as)
	case n < 12:
		req.Topics = ownedTopics(as.owned) // it is slow to let go
	case n < 20:
		as.owned = as.assigned
		req.Topics = ownedTopics(as.owned)
	}
	choices := c.beatFlaws(req)
	choices["unknown member"] = func() { req.MemberID = "nobody" }
	choices["no member id"] = func() { req.MemberID = "" }
	choices["unknown group"] = func() { req.Group = "missing" + c.mark }
	choices["unknown instance"] = func() { req.InstanceID = new("other") }
	choices["future epoch"] = func() { req.MemberEpoch = max(as.generation, 0) + 1 }
	choices["past epoch"] = func() { req.MemberEpoch = max(as.generation-1, 1) }
	choices["previous epoch"] = func() { req.MemberEpoch = max(as.previousEpoch, 1) }
	choices["owns other partitions"] = func() { req.Topics = ownedTopics(c.places()) }
	choices["new rack"] = func() { req.RackID = new("other") }
	c.spoil(choices)
	c.sendBeat(c.version(kmsg.ConsumerGroupHeartbeat), req, m, as)
}

// reconcile has every member of the consumer protocol give up and take what it is told to.
func (c *crowd) reconcile() {
	for range 2 {
		for _, m := range c.clients {
			if m.consumer && c.has(m) {
				as := *m
				as.owned = as.assigned
				req := as.beat()
				req.Topics = ownedTopics(as.owned)
				c.sendBeat(c.version(kmsg.ConsumerGroupHeartbeat), req, m, as)
			}
		}
	}
}

func (c *crowd) sendBeat(version int16, req *kmsg.ConsumerGroupHeartbeatRequest, m *groupClient, as groupClient) {
	resp := askIn[*kmsg.ConsumerGroupHeartbeatResponse](c.sequence, version, req)
	if resp.ErrorCode != 0 {
		return
	}
	if resp.MemberID != nil {
		as.id = *resp.MemberID
	}
	if resp.MemberEpoch > 0 && resp.MemberEpoch != as.generation {
		as.previousEpoch, as.generation = as.generation, resp.MemberEpoch
	}
	if resp.Assignment != nil {
		as.assigned = nil
		for _, t := range resp.Assignment.Topics {
			as.assigned = append(as.assigned, place{topic{id: t.TopicID}, t.Partitions})
		}
	}
	*m = as
}

// subscribeByPattern uses a group of its own and compares only what the member
// gets in the end: Kafka matches patterns in the background, and at most every
// ten seconds for one group.
func (c *crowd) subscribeByPattern() {
	pattern := "(" + pick(c.sequence, "[ab]", "a|c", ".", "(?i)B", `\w`, "[^a]", "c+") + ")" + c.mark
	matches := false
	for _, t := range c.topics {
		matches = matches || t.partitions > 0 && regexp.MustCompile("^"+pattern+"$").MatchString(t.name)
	}
	if !matches {
		return
	}
	m := &groupClient{groupMember: groupMember{group: fmt.Sprint("pattern", len(c.history)), id: "~"}}
	m.group += c.mark + "." // which keeps it out of lists
	c.history = append(c.history, fmt.Sprintf("%4d a member of a new group subscribes to %s", len(c.history)+1, pattern))
	var assignments []answer
	for _, side := range c.sides {
		req := m.beat()
		req.RebalanceTimeoutMillis, req.SubscribedTopicRegex, req.Topics = longMillis, &pattern, ownedTopics(nil)
		var resp *kmsg.ConsumerGroupHeartbeatResponse
		holdsSoon(func() bool {
			resp = peek[*kmsg.ConsumerGroupHeartbeatResponse](side, 1, req)
			req.MemberEpoch = resp.MemberEpoch
			return resp.ErrorCode != 0 || resp.Assignment != nil && len(resp.Assignment.Topics) > 0
		})
		resp.MemberEpoch = 0
		assignments = append(assignments, side.describe(resp))
	}
	c.wantSame("ConsumerGroupHeartbeat v1 (by pattern)", assignments[1], assignments[0])
}
