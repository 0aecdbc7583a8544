//go:build interop

package interop

import (
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// longMillis is a session or rebalance timeout that outlasts any sequence.
const longMillis = 900_000

// A crowd is one group and the clients that come and go in it.
//
// Its moves keep clear of the choices that Kafka leaves to the order of a hash
// table: which of several members leads next, and what the uniform assignor
// gives to members that share a topic.
type crowd struct {
	*sequence
	name    string
	clients []*groupClient
	// The protocols that its clients may take up.
	mayBeClassic, mayBeConsumer bool
	// assignor is "range", or "uniform" if each client has a topic to itself.
	assignor string

	leader  *groupClient
	waiting []*waitingJoin
	groupState
}

// groupState is what Kafka says of the group.
type groupState struct {
	kind    string // "classic", "consumer", or empty if there is no such group
	state   string
	members []string
}

// A groupClient holds the id and the generation or epoch that it was last given.
type groupClient struct {
	groupMember
	number        int
	consumer      bool // it speaks the consumer protocol
	protocol      string
	previousEpoch int32
	assigned      []place // as last told
	owned         []place // as last reported
	starts        int
}

func newCrowd(s *sequence, name string, classic, consumer bool) *crowd {
	c := &crowd{sequence: s, name: name + s.mark, mayBeClassic: classic, mayBeConsumer: consumer, assignor: "range"}
	if !classic && s.oneIn(3) {
		c.assignor = "uniform"
	}
	for i, instance := range []string{"i", "j", "k"} {
		m := &groupClient{number: i, groupMember: groupMember{group: c.name, generation: -1, protocolType: "consumer", protocols: []string{"range"}}}
		// The range assignor sorts by id, so only one of its members may have a random one.
		if s.oneIn(3) || classic && consumer && i > 0 {
			m.instance = &instance
		}
		c.clients = append(c.clients, m)
	}
	// The group without a name is the one thing that sequences share.
	s.undo = append(s.undo, func() {
		for _, side := range s.sides {
			peek[kmsg.Response](side, 2, &kmsg.DeleteGroupsRequest{Groups: []string{""}})
		}
	})
	return c
}

func groupsTheme(s *sequence, classic, consumer bool) rules {
	s.poolTopics("a", "b", "c")
	s.provideTopics(nil)
	c := newCrowd(s, "g", classic, consumer)
	moves := []move{
		{60, c.act}, {12, c.commit}, {8, c.fetchOffsets}, {2, c.deleteOffsets},
		{3, c.describeGroups}, {3, c.listGroups}, {2, c.deleteGroups}, {1, s.disturbTopics},
	}
	if consumer {
		settings := configured{groupResource, c.name, groupSettings}
		moves = append(moves, move{5, c.reconcile}, move{2, c.describeConsumerGroups}, move{1, s.disturbTopics}, move{1, func() { s.describeConfigs(settings) }},
			move{1, func() { pick(s, s.editConfigs, s.editConfigs, s.replaceConfigs)(settings) }})
	}
	if consumer && !classic {
		moves = append(moves, move{1, c.subscribeByPattern})
	}
	return rules{moves: moves, look: c.look}
}

func classicTheme(s *sequence) rules  { return groupsTheme(s, true, false) }
func consumerTheme(s *sequence) rules { return groupsTheme(s, false, true) }
func mixedTheme(s *sequence) rules    { return groupsTheme(s, true, true) }

func (c *crowd) has(m *groupClient) bool { return slices.Contains(c.members, m.id) }

// client returns the one that is this member.
func (c *crowd) client(id string) *groupClient {
	return c.clients[slices.IndexFunc(c.clients, func(m *groupClient) bool { return m.id == id })]
}

// act lets one client take its next step.
func (c *crowd) act() {
	m := pick(c.sequence, c.clients...)
	if !c.has(m) && !c.oneIn(6) || m.instance != nil && c.oneIn(12) {
		// It starts afresh, perhaps with the other protocol.
		if !c.mayBeClassic || c.mayBeConsumer && c.oneIn(2) {
			c.joinAsConsumer(m)
		} else {
			c.joinAnew(m)
		}
		return
	}
	if m.consumer || !c.mayBeClassic {
		c.actAsConsumer(m)
	} else {
		c.actAsClassic(m)
	}
}

func (c *crowd) someSubscription(m *groupClient) []string {
	if c.assignor == "uniform" {
		return append(some(c.sequence, c.missingTopic().name), c.topics[m.number].name)
	}
	return several(c.sequence, c.topicNames()...)
}

// isLastConsumer says whether the group would have no member of the consumer protocol without m.
func (c *crowd) isLastConsumer(m *groupClient) bool {
	return m.consumer && c.has(m) && !slices.ContainsFunc(c.clients, func(o *groupClient) bool { return o != m && o.consumer && c.has(o) })
}

func (c *crowd) stateOf(classic *kmsg.DescribeGroupsResponse, consumer *kmsg.ConsumerGroupDescribeResponse) groupState {
	var g groupState
	if found := consumer.Groups[0]; found.ErrorCode == 0 {
		g.kind, g.state = "consumer", found.State
		for _, m := range found.Members {
			g.members = append(g.members, m.MemberID)
		}
	} else if found := classic.Groups[0]; found.ErrorCode == 0 {
		g.kind, g.state = "classic", found.State
		for _, m := range found.Members {
			g.members = append(g.members, m.MemberID)
		}
	}
	return g
}

func (c *crowd) peekState(side *side) groupState {
	return c.stateOf(peek[*kmsg.DescribeGroupsResponse](side, 6, &kmsg.DescribeGroupsRequest{Groups: []string{c.name}}),
		peek[*kmsg.ConsumerGroupDescribeResponse](side, 1, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{c.name}}))
}

func (c *crowd) look() {
	c.collectJoins()
	before := c.groupState
	if before.kind == "consumer" && c.mayBeClassic && c.peekState(c.sides[0]).kind == "classic" {
		c.flaws = append(c.flaws, "downgraded")
	}
	c.groupState = c.stateOf(view[*kmsg.DescribeGroupsResponse](c.sequence, &kmsg.DescribeGroupsRequest{Groups: []string{c.name}}),
		view[*kmsg.ConsumerGroupDescribeResponse](c.sequence, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{c.name}}))
	view[kmsg.Response](c.sequence, c.clients[0].offsets(topic{}))
	if len(before.members) > 0 && len(c.members) > 0 && before.kind != c.kind {
		c.reached[map[string]string{"consumer": "a group upgraded", "classic": "a group downgraded"}[c.kind]]++
	}
}

// impostors are the flaws that make a request come from someone else.
func (c *crowd) impostors(m *groupMember) flaws {
	return flaws{
		"unknown member":    func() { m.id = "nobody" },
		"no member id":      func() { m.id = "" },
		"unknown instance":  func() { m.instance = new("other") },
		"no instance":       func() { m.instance = nil },
		"past generation":   func() { m.generation-- },
		"future generation": func() { m.generation++ },
		"no generation":     func() { m.generation = -1 },
		"unknown group":     func() { m.group = "missing" + c.mark },
		"no group id":       func() { m.group = "" },
	}
}

// committer is a member, or at times a client that assigns partitions itself.
func (c *crowd) committer() groupMember {
	if c.oneIn(5) {
		return groupMember{group: c.name, generation: -1}
	}
	return pick(c.sequence, c.clients...).groupMember
}

func (c *crowd) someMetadata() *string {
	if c.oneIn(20) {
		return new(strings.Repeat("x", 4097))
	}
	return pick(c.sequence, nil, new(""), new("note"))
}

func (c *crowd) commit() {
	m := c.committer()
	c.spoil(c.impostors(&m))
	req := m.commit(topic{}, 0)
	req.Topics = nil
	for _, p := range c.places() {
		wanted := m.commit(p.topic, c.dice.Int64N(100)-1, p.partitions...).Topics[0]
		wanted.Partitions[0].Metadata, wanted.Partitions[0].LeaderEpoch = c.someMetadata(), pick[int32](c.sequence, -1, 0, 3)
		req.Topics = append(req.Topics, wanted)
	}
	c.tellIn(c.offsetsVersion(kmsg.OffsetCommit), req)
}

// offsetsVersion favours, in a consumer group, the versions that have member epochs.
func (c *crowd) offsetsVersion(api kmsg.Key) int16 {
	if c.kind == "consumer" && !c.oneIn(3) {
		return c.versionIn(api, 9, math.MaxInt16)
	}
	return c.version(api)
}

func (c *crowd) fetchOffsets() {
	m := c.committer()
	choices := c.impostors(&m)
	for _, moot := range []string{"unknown instance", "no instance"} {
		delete(choices, moot)
	}
	c.spoil(choices)
	req := m.offsets(topic{})
	req.RequireStable = c.oneIn(2)
	group := &req.Groups[0]
	if m.id != "" {
		group.MemberID = &m.id
	}
	group.MemberEpoch = m.generation
	version := c.offsetsVersion(kmsg.OffsetFetch)
	if version < 2 || !c.oneIn(3) {
		for _, p := range c.places() {
			one := m.offsets(p.topic, p.partitions...)
			req.Topics, group.Topics = append(req.Topics, one.Topics...), append(group.Topics, one.Groups[0].Topics...)
		}
	}
	if c.oneIn(6) {
		req.Groups = append(req.Groups, kmsg.OffsetFetchRequestGroup{Group: "other" + c.mark, MemberEpoch: -1})
	}
	c.tellIn(version, req)
}

func (c *crowd) someNames() []string {
	if c.oneIn(4) {
		return several(c.sequence, c.name, "missing"+c.mark, "")
	}
	return []string{c.name}
}

func (c *crowd) deleteOffsets() {
	req := &kmsg.OffsetDeleteRequest{Group: pick(c.sequence, c.someNames()...)}
	for _, p := range c.places() {
		wanted := kmsg.OffsetDeleteRequestTopic{Topic: p.name}
		for _, partition := range p.partitions {
			wanted.Partitions = append(wanted.Partitions, kmsg.OffsetDeleteRequestTopicPartition{Partition: partition})
		}
		req.Topics = append(req.Topics, wanted)
	}
	c.tell(req)
}

func (c *crowd) describeGroups() {
	c.tell(&kmsg.DescribeGroupsRequest{Groups: c.someNames(), IncludeAuthorizedOperations: c.oneIn(2)})
}

func (c *crowd) describeConsumerGroups() {
	c.tell(&kmsg.ConsumerGroupDescribeRequest{Groups: c.someNames(), IncludeAuthorizedOperations: c.oneIn(2)})
}

func (c *crowd) listGroups() {
	req := &kmsg.ListGroupsRequest{}
	if c.oneIn(2) {
		req.StatesFilter = some(c.sequence, "Empty", "stable", "PreparingRebalance", "CompletingRebalance", "Assigning", "RECONCILING", "nonsense")
	}
	if c.oneIn(2) {
		req.TypesFilter = some(c.sequence, "classic", "Consumer", "share", "nonsense")
	}
	c.tell(req)
}

func (c *crowd) deleteGroups() { c.tell(&kmsg.DeleteGroupsRequest{Groups: c.someNames()}) }
