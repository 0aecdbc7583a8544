package group

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafka"
)

// A state is a phase of a group, under the name that clients see.
type state string

const (
	empty state = "Empty"
	// preparing waits for the members' JoinGroup requests.
	preparing state = "PreparingRebalance"
	// completing waits for the leader's SyncGroup request.
	completing state = "CompletingRebalance"
	stable     state = "Stable"
	// dead describes a group that does not exist.
	dead state = "Dead"
)

// A group has durable state, which only [shard.Apply] changes, and a live
// membership. The membership is stored whenever it comes to rest, stable or
// empty. A rebalance in between is lost with the coordinator and starts over.
//
// That is the classic membership. It is empty while consumers is set.
type group struct {
	shard *shard
	id    string

	offsets   offsets
	undecided undecidedOffsets
	stored    *kmsg.GroupMetadataValue
	// consumers is set while the group is of the consumer protocol.
	consumers *consumerGroup

	state      state
	stateSince kafka.Timestamp
	generation int32
	// protocolType is empty for a group that only stores offsets.
	protocolType string
	protocol     string
	// leader is nil between the loss of a leader and the next generation.
	leader *member
	// subscribed is nil unless the members' topics are known.
	subscribed map[string]bool
	roster
	// pending holds the expiry of each id that MEMBER_ID_REQUIRED handed out.
	pending map[string]*coordinator.Timer

	// phaseTimer ends the wait for joins, or for syncs.
	phaseTimer coordinator.Timer
	// gathering is set during the initial delay, and newcomers if a member has
	// arrived in its current stretch.
	gathering, newcomers bool
	sweepTimer           coordinator.Timer
}

func (g *group) enter(step *coordinator.Step, s state) {
	g.state, g.stateSince = s, step.Timestamp()
	g.planSweep(step)
}

// vacant reports whether the group has no members, of either protocol.
func (g *group) vacant() bool {
	return g.state == empty && (g.consumers == nil || len(g.consumers.members) == 0)
}

func (g *group) maxSize() int { return min(g.shard.Config.MaxSize, maxMembers) }

// A member is one client in a group.
type member struct {
	id string
	// instanceID is set for a static member.
	instanceID *string
	client     Client
	// seniority orders the members by their arrival.
	seniority int

	sessionTimeout   time.Duration
	rebalanceTimeout time.Duration
	protocols        []kmsg.JoinGroupRequestProtocol
	assignment       []byte

	session coordinator.Timer
	// isNew holds until the member's first join is answered.
	isNew bool
	// owesSync holds from the start of a generation to the member's SyncGroup.
	owesSync bool
	joining  *joinReply
	syncing  *syncReply
}

// metadata returns what the member sent with a protocol.
func (m *member) metadata(protocol string) []byte {
	for _, p := range m.protocols {
		if p.Name == protocol {
			return p.Metadata
		}
	}
	return nil
}

func sameProtocols(a, b []kmsg.JoinGroupRequestProtocol) bool {
	return slices.EqualFunc(a, b, func(p, q kmsg.JoinGroupRequestProtocol) bool {
		return p.Name == q.Name && bytes.Equal(p.Metadata, q.Metadata)
	})
}

// size is the member's share of maxGroupBytes.
func (m *member) size() int {
	size := len(m.client.ID)
	if m.instanceID != nil {
		size += len(*m.instanceID)
	}
	for _, p := range m.protocols {
		size += len(p.Name) + len(p.Metadata)
	}
	return size
}

// A roster is a group's members, with the tallies that keep the cost of a join
// independent of their number.
type roster struct {
	members map[string]*member
	static  map[string]*member
	// supporters counts the members that offer each protocol.
	supporters map[string]int
	// joined counts the members that wait for a JoinGroup reply.
	joined   int
	bytes    int
	arrivals int
}

// enroll enters a member. Its ids and protocols must not change until strike.
func (r *roster) enroll(m *member) {
	if r.members == nil {
		r.members, r.static, r.supporters = map[string]*member{}, map[string]*member{}, map[string]int{}
	}
	if m.seniority == 0 {
		r.arrivals++
		m.seniority = r.arrivals
	}
	r.members[m.id] = m
	if m.instanceID != nil {
		r.static[*m.instanceID] = m
	}
	for _, p := range m.protocols {
		r.supporters[p.Name]++
	}
	r.bytes += m.size()
}

func (r *roster) strike(m *member) {
	delete(r.members, m.id)
	if m.instanceID != nil {
		delete(r.static, *m.instanceID)
	}
	for _, p := range m.protocols {
		if r.supporters[p.Name]--; r.supporters[p.Name] == 0 {
			delete(r.supporters, p.Name)
		}
	}
	r.bytes -= m.size()
}

// inOrder lists the members, the most senior first.
func (r *roster) inOrder() []*member {
	return slices.SortedFunc(maps.Values(r.members), func(a, b *member) int { return cmp.Compare(a.seniority, b.seniority) })
}

// identify returns the member that a request speaks for.
func (r *roster) identify(memberID string, instanceID *string) (*member, error) {
	m := r.members[memberID]
	if instanceID != nil {
		if m = r.static[*instanceID]; m != nil && m.id != memberID {
			return nil, kerr.FencedInstanceID
		}
	}
	if m == nil {
		return nil, kerr.UnknownMemberID
	}
	return m, nil
}

// identifyIn is identify for a request that must be of the current generation.
func (g *group) identifyIn(generation int32, memberID string, instanceID *string) (*member, error) {
	m, err := g.identify(memberID, instanceID)
	if err == nil && generation != g.generation {
		return nil, kerr.IllegalGeneration
	}
	return m, err
}
