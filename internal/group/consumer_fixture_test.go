package group

import (
	"fmt"
	"slices"
	"strings"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/internal/kafka"
)

// A peer is a scripted member of group g that speaks the consumer protocol.
type peer struct {
	f                           *fixture
	id                          string
	instance, pattern, assignor *string
	topics                      []string

	epoch int32
	// assigned is what the coordinator last said, and owned what the peer will report.
	assigned, owned []kafka.PartitionID
	interval        time.Duration
}

func (f *fixture) peer(id string) *peer { return &peer{f: f, id: id, topics: []string{"t"}} }

func (f *fixture) staticPeer(id, instance string) *peer {
	p := f.peer(id)
	p.instance = &instance
	return p
}

// request has all fields, as after an error.
func (p *peer) request() *kmsg.ConsumerGroupHeartbeatRequest {
	req := p.bareRequest()
	req.InstanceID, req.RebalanceTimeoutMillis = p.instance, int32(rebalanceTimeout.Milliseconds())
	req.SubscribedTopicNames, req.SubscribedTopicRegex, req.ServerAssignor = p.topics, p.pattern, p.assignor
	req.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	for _, owned := range p.owned {
		req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: owned.Topic, Partitions: []int32{owned.Index}})
	}
	return req
}

// bareRequest says that nothing has changed.
func (p *peer) bareRequest() *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: "g", MemberID: p.id, MemberEpoch: p.epoch, RebalanceTimeoutMillis: -1}
}

// send leaves the reply unread.
func (p *peer) send(req *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	return p.f.c.ConsumerHeartbeat(p.f.Context(), Client{ID: p.id, Host: "/127.0.0.1"}, req)
}

// read takes up new partitions at once, and revokes none yet.
func (p *peer) read(resp *kmsg.ConsumerGroupHeartbeatResponse) {
	p.epoch, p.interval = resp.MemberEpoch, millis(resp.HeartbeatIntervalMillis)
	if resp.Assignment == nil {
		return
	}
	p.assigned = nil
	for _, t := range resp.Assignment.Topics {
		for _, index := range t.Partitions {
			p.assigned = append(p.assigned, kafka.PartitionID{Topic: t.TopicID, Index: index})
		}
	}
	p.owned = sortedPartitions(append(p.owned, p.assigned...))
}

func (p *peer) beat() *peer {
	p.f.Helper()
	resp := p.send(p.request())
	p.f.code(resp.ErrorCode, nil)
	p.read(resp)
	return p
}

func (p *peer) refused(want error) {
	p.f.Helper()
	before := len(p.f.log.Batches())
	p.f.code(p.send(p.request()).ErrorCode, want)
	is(p.f, len(p.f.log.Batches()), before)
}

func (p *peer) revoke() *peer {
	p.owned = slices.Clone(p.assigned)
	return p
}

func (p *peer) leave(with epoch) {
	p.f.Helper()
	p.epoch, p.owned, p.assigned = int32(with), nil, nil
	is(p.f, p.beat().epoch, int32(with))
	p.epoch = 0
}

// has checks the epoch and the assignment, as in "3: t-0 t-1".
func (p *peer) has(want string) *peer {
	p.f.Helper()
	is(p.f, strings.TrimSpace(fmt.Sprintf("%d: %s", p.epoch, p.f.spell(p.assigned))), want)
	return p
}

func (f *fixture) spell(partitions []kafka.PartitionID) string {
	var names []string
	for _, p := range partitions {
		name := "gone"
		if t := f.image.Load().TopicByID(p.Topic); t != nil {
			name = t.Name
		}
		names = append(names, fmt.Sprint(name, "-", p.Index))
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

// converge lets the peers join and reach their targets.
func (f *fixture) converge(peers ...*peer) {
	f.Helper()
	for range 3 {
		for _, p := range peers {
			p.beat().revoke().beat()
		}
	}
}

// commit sends a commit for one partition of t under an epoch.
func (p *peer) commit(epoch, index int32, want error) {
	p.f.Helper()
	c := (&consumer{f: p.f, group: "g", id: p.id, generation: epoch}).commitOf("t", 5)
	c.Positions[0].Index = index
	p.f.commit(c, want)
}

// keepBatches replaces the log with one that has only its first batches.
func (f *fixture) keepBatches(n, maxBytes int) {
	f.Helper()
	kept := coordinatortest.NewLog(maxBytes)
	for _, batch := range f.log.Batches()[:n] {
		_, err := kept.Append(batch, kafka.TransactionCheck{})
		f.err(err, nil)
	}
	f.log = kept
}

func (f *fixture) description() kmsg.ConsumerGroupDescribeResponseGroup {
	f.Helper()
	synctest.Wait()
	d, err := f.c.DescribeConsumerGroup(f.Context(), "g")
	f.err(err, nil)
	return d
}

// consumersAre checks group g's state and its members' client ids, as in "Stable a b".
func (f *fixture) consumersAre(want string) {
	f.Helper()
	d := f.description()
	got := d.State
	for _, m := range d.Members {
		got += " " + m.ClientID
	}
	is(f, got, want)
}
