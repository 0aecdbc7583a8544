package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

const (
	groupName      = "workers"
	seats          = 3
	sessionTimeout = 500 * time.Millisecond
	// longestRebalance bounds the members' rebalance timeouts.
	longestRebalance = 700 * time.Millisecond
)

// member is one life of a consumer, as far as the two protocols agree.
type member struct {
	*client
	identity
	seat             int
	topics           []string
	rebalanceTimeout time.Duration

	coordinator kafka.NodeID
	epoch       int32
	holds       map[kafka.TopicPartition]*hold
	// givenUp has the holds that ended in this epoch, in which the coordinator may
	// still take a commit for any partition.
	givenUp []*hold
	// past has the seat's holds that a commit can prove only if nobody has taken over.
	past *[]*hold
}

// protocol is how a member talks to its coordinator.
type protocol interface {
	// step sends what is due.
	step()
	leave()
}

func (w *world) startMembers() {
	for seat := range seats {
		w.spawn(&w.members, fmt.Sprint("member ", seat), func(c *client) { c.occupy(seat) })
	}
}

// occupy runs one member after another, and the last until the run is over.
func (c *client) occupy(seat int) {
	// A late request that claims fewer partitions would give up some that the member
	// has since been assigned. Neither protocol can tell it from a new one.
	c.prompt, c.timeout = true, pick(c.dice, 300*time.Millisecond, 600*time.Millisecond)
	var instance string
	if c.oneIn(3) {
		instance = fmt.Sprint("instance-", seat)
	}
	var past []*hold
	for c.going() {
		m := &member{
			client: c, identity: identity{instance: instance}, seat: seat, topics: []string{topic, groupTopic},
			rebalanceTimeout: pick(c.dice, 300*time.Millisecond, longestRebalance),
			coordinator:      kafka.NoNode, holds: map[kafka.TopicPartition]*hold{}, past: &past,
		}
		if seat > 0 && c.oneIn(4) {
			m.topics = []string{groupTopic}
		}
		p := m.pickProtocol()
		m.live(p)
		if m.lose(); c.going() && m.memberID != "" && !c.oneIn(3) && m.findCoordinator() {
			c.count("groups: member leaves", 1)
			p.leave()
		} else {
			c.count("groups: member dies", 1)
		}
		c.note(c.name, "%s is gone", m.memberID)
		c.owners.seat(seat, "")
		c.think(c.millis(1, 500))
	}
}

func (m *member) pickProtocol() protocol {
	if m.Workload == consumerGroup || m.Workload == migratingGroup && m.oneIn(3) {
		return newConsumerMember(m)
	}
	return &classicMember{member: m, cooperative: m.oneIn(2)}
}

func (m *member) live(p protocol) {
	for end := time.Now().Add(m.millis(400, 4000)); m.going() && (m.calm.Load() || time.Now().Before(end)); m.think(m.millis(20, 120)) {
		if !m.findCoordinator() {
			continue
		}
		p.step()
		switch {
		case m.oneIn(4):
			m.commit()
		case m.oneIn(5):
			m.commitAsBefore()
		case m.oneIn(50) && !m.calm.Load():
			m.count("groups: member stalls", 1)
			time.Sleep(m.millis(300, 1000))
			m.commit()
		}
	}
}

func (m *member) findCoordinator() bool {
	if m.coordinator == kafka.NoNode {
		if found, err := m.client.findCoordinator(ofGroup, groupName); err == nil {
			m.coordinator = found
		}
	}
	return m.coordinator != kafka.NoNode
}

func groupRefusals() []error {
	return []error{
		kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.RebalanceInProgress, kerr.MemberIDRequired, kerr.FencedInstanceID,
		kerr.FencedMemberEpoch, kerr.StaleMemberEpoch, kerr.UnreleasedInstanceID, kerr.GroupIDNotFound,
	}
}

// call sends a request to the coordinator, and forgets that unless it gives an answer of its own.
func call[R kmsg.Response](m *member, req kmsg.Request, code func(R) int16) (resp R, err error) {
	if m.coordinator == kafka.NoNode {
		return resp, kerr.CoordinatorNotAvailable
	}
	if resp, err = ask[R](m.client, m.coordinator, req); err == nil {
		err = m.outcome(code(resp), groupRefusals()...)
	}
	m.note(m.name, "%s of %s in epoch %d at node %d: %v", requestName(req), m.memberID, m.epoch, m.coordinator, err)
	if err == nil {
		m.busyCoordinator.Store(int32(m.coordinator))
	} else if !isAny(err, groupRefusals()...) {
		m.coordinator = kafka.NoNode
	}
	return resp, err
}

func (id identity) instanceID() *string {
	if id.instance == "" {
		return nil
	}
	return &id.instance
}

// enter moves the member to an epoch that the coordinator has named.
func (m *member) enter(epoch int32) {
	if epoch > m.epoch {
		*m.past = append(*m.past, m.givenUp...)
	}
	if epoch != m.epoch {
		m.epoch, m.givenUp = epoch, nil
	}
	m.owners.seat(m.seat, m.memberID)
}

func (m *member) take(partition kafka.TopicPartition) {
	m.note(m.name, "%s takes %v in epoch %d", m.memberID, partition, m.epoch)
	m.holds[partition] = m.owners.take(m.identity, partition, m.epoch)
}

func (m *member) giveUp(partition kafka.TopicPartition) {
	m.note(m.name, "%s gives up %v", m.memberID, partition)
	m.owners.end(m.holds[partition])
	m.givenUp = append(m.givenUp, m.holds[partition])
	delete(m.holds, partition)
}

// lose ends the holds of a member that is out of the group, or believes so.
func (m *member) lose() {
	for _, h := range m.holds {
		m.owners.end(h)
		*m.past = append(*m.past, h)
	}
	clear(m.holds)
	m.givenUp = nil
}

func (m *member) held() (byTopic map[string][]int32) {
	byTopic = map[string][]int32{}
	for _, p := range m.partitions(topic, groupTopic) {
		if m.holds[p] != nil {
			byTopic[p.Topic] = append(byTopic[p.Topic], p.Index)
		}
	}
	return byTopic
}

func (m *member) commit() {
	if len(m.holds) > 0 {
		_ = m.commitAs(m.identity, m.epoch, slices.Collect(maps.Values(m.holds))...)
	}
}

// commitAsBefore sends what a zombie would.
func (m *member) commitAsBefore() {
	if past := *m.past; len(past) > 0 {
		h := pick(m.dice, past[max(0, len(past)-6):]...)
		m.note(m.name, "commits for %v as %v", h.partition, h)
		if isAny(m.commitAs(h.identity, h.last, h), groupRefusals()...) {
			m.count(refusedZombies, 1)
		}
	}
}

// commitAs stores nothing once the cluster has recovered, so that the logs come to rest.
func (m *member) commitAs(who identity, epoch int32, holds ...*hold) error {
	if m.recovered.Load() {
		return nil
	}
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Version, req.Group, req.MemberID, req.InstanceID, req.Generation = 9, groupName, who.memberID, who.instanceID(), epoch
	for _, name := range []string{topic, groupTopic} {
		t := kmsg.OffsetCommitRequestTopic{Topic: name}
		for _, h := range holds {
			if h.partition.Topic == name {
				t.Partitions = append(t.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: h.partition.Index, LeaderEpoch: -1})
			}
		}
		if t.Partitions != nil {
			req.Topics = append(req.Topics, t)
		}
	}
	sent := m.owners.now()
	resp, err := call(m, req, func(r *kmsg.OffsetCommitResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode })
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if name := (kafka.TopicPartition{Topic: t.Topic, Index: p.Partition}); p.ErrorCode == 0 {
				m.owners.prove(holds[slices.IndexFunc(holds, func(h *hold) bool { return h.partition == name })], sent)
			}
		}
	}
	return nil
}
