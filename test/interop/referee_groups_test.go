//go:build interop

package interop

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
)

// A groupProbe plays group scripts. In its answers the random part of a member
// id gives way to a number, and lists of members and groups are sorted.
type groupProbe struct {
	*probe
	numbers map[string]int
}

var memberUUID = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

func compareGroups(t *testing.T, api kmsg.Key, script func(*groupProbe)) {
	t.Helper()
	compare(t, api, func(p *probe) {
		g := &groupProbe{probe: p, numbers: map[string]int{}}
		p.offsetsTopic()
		eventually(p.t, "the coordinator to load", func() bool {
			req := kmsg.NewPtrDescribeGroupsRequest()
			for i := range 500 {
				req.Groups = append(req.Groups, fmt.Sprint("absent", i))
			}
			return !slices.ContainsFunc(g.send(5, req).(*kmsg.DescribeGroupsResponse).Groups,
				func(d kmsg.DescribeGroupsResponseGroup) bool { return d.ErrorCode != 0 })
		})
		script(g)
	})
}

func (g *groupProbe) send(version int16, req kmsg.Request) kmsg.Response {
	g.t.Helper()
	req.SetVersion(version)
	resp, err := g.conn.Request(g.t.Context(), req)
	check(g.t, err)
	return resp
}

func (g *groupProbe) ask(question string, req kmsg.Request) kmsg.Response {
	g.t.Helper()
	return g.askIn(g.version, question, req)
}

func (g *groupProbe) askIn(version int16, question string, req kmsg.Request) kmsg.Response {
	g.t.Helper()
	resp := g.send(version, req)
	g.record(question, resp)
	return resp
}

func (g *groupProbe) record(question string, resp kmsg.Response) {
	g.t.Helper()
	switch r := resp.(type) {
	case *kmsg.JoinGroupResponse:
		g.plain(r.MemberID)
		slices.SortFunc(r.Members, func(a, b kmsg.JoinGroupResponseMember) int {
			return strings.Compare(g.plain(a.MemberID), g.plain(b.MemberID))
		})
	case *kmsg.DescribeGroupsResponse:
		slices.SortFunc(r.Groups, func(a, b kmsg.DescribeGroupsResponseGroup) int { return strings.Compare(a.Group, b.Group) })
		for _, d := range r.Groups {
			slices.SortFunc(d.Members, func(a, b kmsg.DescribeGroupsResponseGroupMember) int {
				return strings.Compare(g.plain(a.MemberID), g.plain(b.MemberID))
			})
		}
	case *kmsg.DeleteGroupsResponse:
		slices.SortFunc(r.Groups, func(a, b kmsg.DeleteGroupsResponseGroup) int { return strings.Compare(a.Group, b.Group) })
	case *kmsg.ListGroupsResponse:
		r.Groups = slices.DeleteFunc(r.Groups, func(l kmsg.ListGroupsResponseGroup) bool { return !strings.HasSuffix(l.Group, g.suffix) })
		slices.SortFunc(r.Groups, func(a, b kmsg.ListGroupsResponseGroup) int { return strings.Compare(a.Group, b.Group) })
	}
	a := g.describe(resp)
	for _, field := range slices.Sorted(maps.Keys(a)) {
		if a[field] = g.plain(a[field]); len(a[field]) > 200 {
			a[field] = fmt.Sprint(len(a[field]), " characters")
		}
	}
	g.note(question, a)
}

func (g *groupProbe) plain(text string) string {
	return memberUUID.ReplaceAllStringFunc(strings.ReplaceAll(text, g.suffix, ""), func(uuid string) string {
		if g.numbers[uuid] == 0 {
			g.numbers[uuid] = len(g.numbers) + 1
		}
		return fmt.Sprintf("#%02d", g.numbers[uuid])
	})
}

// A groupMember makes the requests of one member.
type groupMember struct {
	group, id    string
	instance     *string
	generation   int32
	protocolType string
	protocols    []string
	topics       []string
}

func (g *groupProbe) member(group string, topics ...string) *groupMember {
	return &groupMember{group: group + g.suffix, generation: -1, protocolType: "consumer", protocols: []string{"range"}, topics: topics}
}

func (m *groupMember) with(change func(*groupMember)) *groupMember {
	changed := *m
	change(&changed)
	return &changed
}

func (m *groupMember) static(instance string) *groupMember {
	return m.with(func(m *groupMember) { m.instance = &instance })
}

func (m *groupMember) as(id string) *groupMember { return m.with(func(m *groupMember) { m.id = id }) }

func (m *groupMember) in(generation int32) *groupMember {
	return m.with(func(m *groupMember) { m.generation = generation })
}

func (m *groupMember) withoutGroup() *groupMember {
	return m.with(func(m *groupMember) { m.group = "" })
}

func (m *groupMember) join() *kmsg.JoinGroupRequest {
	req := kmsg.NewPtrJoinGroupRequest()
	req.Group, req.MemberID, req.InstanceID, req.ProtocolType = m.group, m.id, m.instance, m.protocolType
	req.SessionTimeoutMillis, req.RebalanceTimeoutMillis = 120_000, 120_000
	subscription := kmsg.ConsumerMemberMetadata{Topics: m.topics}
	for _, name := range m.protocols {
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: subscription.AppendTo(nil)})
	}
	return req
}

func (m *groupMember) joined(resp kmsg.Response) {
	r := resp.(*kmsg.JoinGroupResponse)
	m.id, m.generation = r.MemberID, r.Generation
}

// sync gives the first of the members the assignment {1}, the second {2}, and so on.
func (m *groupMember) sync(members ...*groupMember) *kmsg.SyncGroupRequest {
	req := kmsg.NewPtrSyncGroupRequest()
	req.Group, req.MemberID, req.InstanceID, req.Generation = m.group, m.id, m.instance, m.generation
	req.ProtocolType, req.Protocol = &m.protocolType, &m.protocols[0]
	for i, peer := range members {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: peer.id, MemberAssignment: []byte{byte(i + 1)}})
	}
	return req
}

func (m *groupMember) heartbeat() *kmsg.HeartbeatRequest {
	return &kmsg.HeartbeatRequest{Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation}
}

func (m *groupMember) leave(others ...*groupMember) *kmsg.LeaveGroupRequest {
	req := &kmsg.LeaveGroupRequest{Group: m.group, MemberID: m.id}
	for _, l := range append([]*groupMember{m}, others...) {
		req.Members = append(req.Members, kmsg.LeaveGroupRequestMember{MemberID: l.id, InstanceID: l.instance})
	}
	return req
}

func (m *groupMember) commit(to topic, offset int64, partitions ...int32) *kmsg.OffsetCommitRequest {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.MemberID, req.InstanceID, req.Generation = m.group, m.id, m.instance, m.generation
	req.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: to.name, TopicID: to.id}}
	for _, partition := range partitions {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions,
			kmsg.OffsetCommitRequestTopicPartition{Partition: partition, Offset: offset, Timestamp: -1, LeaderEpoch: 3})
	}
	return req
}

// offsets asks for all of the group's offsets if no partition is given.
func (m *groupMember) offsets(from topic, partitions ...int32) *kmsg.OffsetFetchRequest {
	req := &kmsg.OffsetFetchRequest{Group: m.group, Groups: []kmsg.OffsetFetchRequestGroup{{Group: m.group, MemberEpoch: -1}}}
	if len(partitions) > 0 {
		req.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: from.name, Partitions: partitions}}
		req.Groups[0].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: from.name, TopicID: from.id, Partitions: partitions}}
	}
	return req
}

func (m *groupMember) describe() *kmsg.DescribeGroupsRequest {
	return &kmsg.DescribeGroupsRequest{Groups: []string{m.group}}
}

// enter brings a member's new group to CompletingRebalance.
func (g *groupProbe) enter(m *groupMember) *groupMember {
	g.t.Helper()
	version := int16(3)
	if m.instance != nil {
		version = 5
	}
	m.joined(g.setUp(version, m.join()))
	g.plain(m.id)
	return m
}

// settle brings a member's new group to Stable.
func (g *groupProbe) settle(m *groupMember) *groupMember {
	g.t.Helper()
	g.setUp(5, g.enter(m).sync(m))
	return m
}

// disturb sends a join that starts a rebalance, on a connection of its own. The
// function that it returns waits for the reply.
func (g *groupProbe) disturb(version int16, m *groupMember) func() kmsg.Response {
	g.t.Helper()
	conn, req, done := dial(g.t, g.server), m.join(), make(chan kmsg.Response, 1)
	req.Version = version
	go func() {
		resp, _ := conn.Request(g.t.Context(), req) // nil if the test ends first
		done <- resp
	}()
	eventually(g.t, "a rebalance", func() bool {
		return g.send(5, m.describe()).(*kmsg.DescribeGroupsResponse).Groups[0].State == "PreparingRebalance"
	})
	return func() kmsg.Response { return <-done }
}

// everyState returns a member of a group in each state, the first two no longer or never in it.
func (g *groupProbe) everyState(topics ...string) (states []string, members []*groupMember) {
	g.t.Helper()
	left := g.settle(g.member("empty", topics...))
	g.setUp(0, left.leave())
	rebalancing := g.settle(g.member("preparing", topics...))
	g.disturb(3, rebalancing.as(""))
	return []string{"unknown", "empty", "preparing", "completing", "stable"}, []*groupMember{
		g.member("unknown").as("nobody").in(1), left, rebalancing,
		g.enter(g.member("completing", topics...)), g.settle(g.member("stable", topics...)),
	}
}

// strangers asks the same question for everyone who must not pass for a member.
func (g *groupProbe) strangers(request func(*groupMember) kmsg.Request) {
	g.t.Helper()
	m := g.settle(g.member("strangers").static("i"))
	g.ask("no group id", request(m.withoutGroup()))
	g.ask("unknown member", request(m.with(func(m *groupMember) { m.id, m.instance = "nobody", nil })))
	g.ask("unknown instance", request(m.static("other").as("nobody")))
	g.ask("fenced instance", request(m.as("nobody")))
	g.ask("no ids", request(m.with(func(m *groupMember) { m.id, m.instance = "", nil })))
	g.ask("past generation", request(m.in(0)))
	g.ask("future generation", request(m.in(2)))
}

func TestRefereeFindCoordinator(t *testing.T) {
	compareGroups(t, kmsg.FindCoordinator, func(g *groupProbe) {
		find := func(kind int8, keys ...string) *kmsg.FindCoordinatorRequest {
			return &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKey: keys[0], CoordinatorKeys: keys}
		}
		g.ask("groups", find(0, "a", "größe", "😀"))
		g.ask("no group id", find(0, ""))
		g.ask("no keys", &kmsg.FindCoordinatorRequest{})
		g.ask("unknown kind", find(9, "a"))
	})
}

func TestRefereeJoinGroup(t *testing.T) {
	compareGroups(t, kmsg.JoinGroup, func(g *groupProbe) {
		// claimID takes the extra round that a dynamic member needs from v4.
		claimID := func(question string, m *groupMember) {
			if g.version >= 4 {
				m.joined(g.ask(question, m.join()))
			}
		}
		a := g.member("g")
		a.protocols = []string{"sticky", "range"}
		g.ask("no group id", a.withoutGroup().as("x").join())
		g.ask("unknown group", a.as("nobody").join())
		for _, millis := range []int32{-1, 5999, 1_800_001} {
			req := a.as("x").join()
			req.SessionTimeoutMillis = millis
			g.ask(fmt.Sprint("session timeout ", millis), req)
		}
		g.ask("no protocols", a.with(func(m *groupMember) { m.protocols = nil }).join())
		g.ask("no protocol type", a.with(func(m *groupMember) { m.protocolType = "" }).join())

		claimID("first id", a)
		g.askIn(5, "before the first member", a.describe())
		a.joined(g.ask("first member", a.join()))
		g.ask("again while completing", a.join())
		g.setUp(5, a.sync(a))
		g.ask("unknown member", a.as("nobody").join())
		g.ask("other protocol type", a.as("").with(func(m *groupMember) { m.protocolType = "connect" }).join())
		g.ask("no shared protocol", a.as("").with(func(m *groupMember) { m.protocols = []string{"x"} }).join())
		g.ask("a lone member changes all protocols", a.with(func(m *groupMember) { m.protocols = []string{"x"} }).join())

		b := g.member("g", "t")
		claimID("second id", b)
		second := g.disturb(g.version, b)
		a.protocols = []string{"sticky", "range"}
		leader := g.send(g.version, a.join())
		follower := second()
		g.record("second member", follower)
		g.record("leader of two", leader)
		a.joined(leader)
		b.joined(follower)
		g.setUp(3, a.sync(a, b))
		g.ask("follower again while stable", b.join())
		third := g.disturb(g.version, a)
		g.ask("follower after the leader rejoined", b.join())
		g.record("leader after it rejoined", third())
		if g.version >= 5 {
			staticJoins(g)
		}
	})
}

func staticJoins(g *groupProbe) {
	old := g.member("static").static("i")
	old.joined(g.ask("static member", old.join()))
	g.setUp(5, old.sync(old))
	restarted := old.as("")
	restarted.joined(g.ask("static leader restarts", restarted.join()))
	g.askIn(5, "its assignment", restarted.sync())
	g.ask("its former self", old.join())
	g.ask("unknown instance", restarted.static("other").join())

	follower := g.member("static").static("j")
	joining := g.disturb(g.version, follower)
	restarted.joined(g.setUp(g.version, restarted.join()))
	follower.joined(joining())
	g.setUp(5, restarted.sync(restarted, follower))
	follower.id, follower.topics = "", []string{"other"}
	follower.joined(g.ask("static follower restarts with other topics", follower.join()))
	g.askIn(5, "the group afterwards", follower.describe())

	waiting := g.disturb(g.version, restarted)
	successor := restarted.as("")
	conn, req := dial(g.t, g.server), successor.join()
	req.Version = g.version
	check(g.t, conn.Send(g.t.Context(), req))
	g.record("a waiting join is fenced", waiting())
}

func TestRefereeSyncGroup(t *testing.T) {
	compareGroups(t, kmsg.SyncGroup, func(g *groupProbe) {
		states, members := g.everyState()
		for i, m := range members {
			g.ask(states[i], m.sync(m.as("nobody"), m))
		}
		g.strangers(func(m *groupMember) kmsg.Request { return m.sync() })

		m := g.enter(g.member("g"))
		g.ask("other protocol type", m.with(func(m *groupMember) { m.protocolType = "connect" }).sync())
		g.ask("other protocol", m.with(func(m *groupMember) { m.protocols = []string{"x"} }).sync())
		req := m.sync()
		req.ProtocolType, req.Protocol = nil, nil
		g.ask("no protocol", req)
		g.ask("no assignment", m.sync())

		m = g.enter(g.member("large"))
		req = m.sync(m)
		req.GroupAssignment[0].MemberAssignment = make([]byte, 2<<20)
		g.ask("too large to store", req)
		g.askIn(4, "heartbeat afterwards", m.heartbeat())
	})
}

func TestRefereeHeartbeat(t *testing.T) {
	compareGroups(t, kmsg.Heartbeat, func(g *groupProbe) {
		states, members := g.everyState()
		for i, m := range members {
			g.ask(states[i], m.heartbeat())
		}
		g.strangers(func(m *groupMember) kmsg.Request { return m.heartbeat() })
	})
}

func TestRefereeLeaveGroup(t *testing.T) {
	compareGroups(t, kmsg.LeaveGroup, func(g *groupProbe) {
		states, members := g.everyState()
		for i, m := range members {
			g.ask(states[i], m.leave(m.as("nobody"), m))
			g.askIn(5, states[i]+", afterwards", m.describe())
		}
		g.strangers(func(m *groupMember) kmsg.Request { return m.leave() })
		g.ask("by instance id", g.settle(g.member("static").static("i")).as("").leave())
		g.ask("nobody", &kmsg.LeaveGroupRequest{Group: members[1].group})

		pending := g.member("pending")
		pending.joined(g.send(4, pending.join()))
		g.ask("pending member", pending.leave())
		g.askIn(4, "its id afterwards", pending.join())
	})
}

func TestRefereeOffsetCommit(t *testing.T) {
	compareGroups(t, kmsg.OffsetCommit, func(g *groupProbe) {
		plain := g.topic("t", 3)
		states, members := g.everyState()
		for i, m := range members {
			g.ask(states[i], m.commit(plain, 5, 0))
			g.ask(states[i]+", with only a member id", m.in(-1).commit(plain, 6, 1))
			g.ask(states[i]+", from outside", m.as("").in(-1).commit(plain, 7, 2))
			g.askIn(8, states[i]+", afterwards", m.offsets(plain))
		}
		g.strangers(func(m *groupMember) kmsg.Request { return m.commit(plain, 5, 0) })

		m := g.member("simple")
		g.ask("from outside with no group id", m.withoutGroup().commit(plain, 1, 0))
		g.askIn(5, "the group with no id", m.withoutGroup().describe())
		g.askIn(2, "its deletion", &kmsg.DeleteGroupsRequest{Groups: []string{""}})
		g.ask("unknown topic", m.commit(g.missingTopic(), 1, 0))
		g.ask("no partitions", m.commit(plain, 1))
		g.askIn(5, "the group after those", m.describe())
		g.ask("unknown partitions", m.commit(plain, -5, 3, 0, -1))
		g.ask("unknown partition from a stranger", m.as("nobody").in(4).commit(plain, 1, 3, 0))
		req := m.commit(plain, 9, 1, 1)
		req.Topics[0].Partitions[1].Offset, req.Topics[0].Partitions[1].LeaderEpoch = 8, -7
		g.ask("one partition twice", req)
		g.askIn(8, "the offsets after those", m.offsets(plain))

		req = m.commit(plain, 10, 0, 1, 2)
		req.RetentionTimeMillis = 3_600_000
		for i, metadata := range []string{strings.Repeat("é", 4096), strings.Repeat("x", 4097), strings.Repeat("😀", 2049)} {
			req.Topics[0].Partitions[i].Metadata = &metadata
		}
		g.ask("long metadata", req)
		req = m.commit(plain, 11, make([]int32, 300)...)
		for i := range req.Topics[0].Partitions {
			req.Topics[0].Partitions[i].Metadata = new(strings.Repeat("x", 4096))
		}
		refused := g.send(g.version, req).(*kmsg.OffsetCommitResponse)
		refused.Topics[0].Partitions = refused.Topics[0].Partitions[:1]
		g.record("too large to store", refused)
		g.askIn(8, "the offsets in the end", m.offsets(plain, 0, 1, 2))
	})
}

func TestRefereeOffsetFetch(t *testing.T) {
	compareGroups(t, kmsg.OffsetFetch, func(g *groupProbe) {
		plain, other, m := g.topic("t", 3), g.topic("other", 1), g.member("g")
		req := m.commit(plain, 5, 0, 2)
		req.Topics[0].Partitions[0].Metadata = new("note")
		g.setUp(8, req)
		g.setUp(8, m.commit(other, 6, 0))

		g.ask("some", m.offsets(plain, 0, 1, 2))
		g.ask("unknown partitions", m.offsets(plain, 3, -1))
		g.ask("unknown topic", m.offsets(g.missingTopic(), 0))
		g.ask("unknown group", g.member("unknown").offsets(plain, 0))
		g.ask("no group id", m.withoutGroup().offsets(plain, 0))
		fetch := m.offsets(plain)
		fetch.Topics, fetch.Groups[0].Topics = []kmsg.OffsetFetchRequestTopic{}, []kmsg.OffsetFetchRequestGroupTopic{}
		g.ask("no topics", fetch)
		fetch = m.offsets(plain, 0)
		fetch.RequireStable, fetch.Groups[0].MemberID, fetch.Groups[0].MemberEpoch = true, new("nobody"), 7
		g.ask("stable, by a stranger", fetch)
		if g.version < 2 {
			return
		}
		fetch = m.offsets(plain)
		fetch.Groups = append(fetch.Groups, g.member("unknown").offsets(plain).Groups...)
		g.ask("all", fetch)

		g.setUp(5, &kmsg.DeleteTopicsRequest{TopicNames: []string{other.name}, TimeoutMillis: 60_000})
		eventually(g.t, "the deleted topic's offsets to go", func() bool {
			return len(g.send(7, m.offsets(plain)).(*kmsg.OffsetFetchResponse).Topics) == 1
		})
		g.ask("a topic created again", m.offsets(g.topic("other", 1), 0))
	})
}

func TestRefereeOffsetDelete(t *testing.T) {
	compareGroups(t, kmsg.OffsetDelete, func(g *groupProbe) {
		read, unread := g.topic("read", 1), g.topic("unread", 2)
		remove := func(m *groupMember) *kmsg.OffsetDeleteRequest {
			req := &kmsg.OffsetDeleteRequest{Group: m.group}
			for _, from := range []topic{read, unread, g.missingTopic()} {
				req.Topics = append(req.Topics, kmsg.OffsetDeleteRequestTopic{
					Topic: from.name, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: 0}, {Partition: 1}},
				})
			}
			return req
		}
		states, members := g.everyState(read.name)
		connect := g.settle(g.member("connect").with(func(m *groupMember) { m.protocolType = "connect" }))
		states, members = append(states, "connect", "simple"), append(members, connect, g.member("simple"))
		for i, m := range members {
			if states[i] == "empty" {
				m = m.as("").in(-1)
			}
			g.send(8, m.commit(read, 1, 0))
			g.send(8, m.commit(unread, 2, 0))
			g.ask(states[i], remove(m))
			g.askIn(8, states[i]+", afterwards", m.offsets(read))
		}
		g.ask("no group id", remove(connect.withoutGroup()))
	})
}

func TestRefereeListGroups(t *testing.T) {
	compareGroups(t, kmsg.ListGroups, func(g *groupProbe) {
		g.everyState()
		g.setUp(8, g.member("simple").commit(g.topic("t", 1), 1, 0))
		g.ask("all", &kmsg.ListGroupsRequest{})
		for _, states := range [][]string{{"Stable", "Empty"}, {" preparingREBALANCE "}, {"Dead"}, {"nonsense"}} {
			g.ask(fmt.Sprint("states ", states), &kmsg.ListGroupsRequest{StatesFilter: states})
		}
		for _, types := range [][]string{{"Classic"}, {"consumer"}, {"nonsense", "classic"}, {"nonsense"}} {
			g.ask(fmt.Sprint("types ", types), &kmsg.ListGroupsRequest{StatesFilter: []string{"stable"}, TypesFilter: types})
		}
	})
}

func TestRefereeDescribeGroups(t *testing.T) {
	compareGroups(t, kmsg.DescribeGroups, func(g *groupProbe) {
		states, members := g.everyState("t")
		simple := g.member("simple")
		g.setUp(8, simple.commit(g.topic("t", 1), 1, 0))
		states, members = append(states, "simple", "static"), append(members, simple, g.settle(g.member("static").static("i")))
		for i, m := range members {
			req := m.describe()
			g.ask(states[i], req)
			req.IncludeAuthorizedOperations = true
			g.ask(states[i]+", with operations", req)
		}
		g.ask("no groups", &kmsg.DescribeGroupsRequest{})
	})
}

func TestRefereeDeleteGroups(t *testing.T) {
	compareGroups(t, kmsg.DeleteGroups, func(g *groupProbe) {
		_, members := g.everyState()
		plain, simple := g.topic("t", 1), g.member("simple")
		g.setUp(8, simple.commit(plain, 1, 0))
		req := &kmsg.DeleteGroupsRequest{Groups: []string{simple.group, simple.group}}
		for _, m := range members {
			req.Groups = append(req.Groups, m.group)
		}
		g.ask("every state", req)
		g.ask("again", req)
		g.askIn(8, "offsets afterwards", simple.offsets(plain))
		g.askIn(5, "groups afterwards", &kmsg.ListGroupsRequest{})

		reborn := members[1].as("")
		g.askIn(3, "a deleted group starts over", reborn.join())
	})
}

// The records of a group's life, in the partition that Kafka's hash gives.
func TestRefereeGroupRecords(t *testing.T) {
	compareGroups(t, kmsg.OffsetDelete, func(g *groupProbe) {
		plain, offsets := g.topic("t", 2), g.offsetsTopic()
		m := g.settle(g.member("größe😀", "t").static("i"))
		req := m.commit(plain, 5, 0)
		req.Topics[0].Partitions[0].Metadata = new("note")
		g.setUp(9, req)
		req.RetentionTimeMillis = 3_600_000
		g.setUp(4, req)
		g.setUp(3, m.leave())
		g.setUp(2, &kmsg.DeleteGroupsRequest{Groups: []string{m.group}})

		partition := coordinator.PartitionFor(m.group, 50)
		client, err := kgo.NewClient(kgo.SeedBrokers(g.server.Addr),
			kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{offsets.name: {partition: kgo.NewOffset().AtStart()}}))
		check(g.t, err)
		defer client.Close()
		ctx, cancel := context.WithTimeout(g.t.Context(), patience)
		defer cancel()
		for n, deleted := 0, false; !deleted; {
			fetches := client.PollFetches(ctx)
			check(g.t, fetches.Err())
			for _, r := range fetches.Records() {
				if !bytes.Contains(r.Key, []byte(m.group)) {
					continue
				}
				// Kafka alone stores a group before its first assignment.
				if a := g.describeGroupRecord(r); a["Generation"] != "0" {
					n++
					g.note(fmt.Sprint("record ", n), a)
				}
				deleted = r.Key[1] == 2 && r.Value == nil
			}
		}
	})
}

// describeGroupRecord leaves out the clock's readings.
func (g *groupProbe) describeGroupRecord(r *kgo.Record) answer {
	g.t.Helper()
	a := answer{"key type": fmt.Sprintf("%x", r.Key[:2]), "key length": fmt.Sprint(len(r.Key)), "value length": fmt.Sprint(len(r.Value))}
	if r.Value == nil {
		return a
	}
	a["value version"] = fmt.Sprintf("%x", r.Value[:2])
	if r.Key[1] == 2 {
		var v kmsg.GroupMetadataValue
		check(g.t, v.ReadFrom(r.Value))
		v.CurrentStateTimestamp = min(v.CurrentStateTimestamp, 1)
		g.flatten(a, "", reflect.ValueOf(v))
	} else {
		var v kmsg.OffsetCommitValue
		check(g.t, v.ReadFrom(r.Value))
		v.CommitTimestamp, v.ExpireTimestamp = min(v.CommitTimestamp, 1), max(v.ExpireTimestamp-v.CommitTimestamp, -1)
		g.flatten(a, "", reflect.ValueOf(v))
	}
	for field := range a {
		a[field] = g.plain(a[field])
	}
	return a
}
