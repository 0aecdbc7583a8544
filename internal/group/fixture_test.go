package group

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/internal/kafka"
)

const (
	session          = 10 * time.Second
	rebalanceTimeout = time.Minute
	retention        = 24 * time.Hour
	checkInterval    = 10 * time.Minute
	maxBatchBytes    = 10_000
)

// A fixture is a coordinator with one partition, on a fake clock.
type fixture struct {
	*testing.T
	c      *Coordinator
	config config.Groups
	log    *coordinatortest.Log

	mu     sync.Mutex
	topics map[string]kafka.TopicID
	lives  byte
}

func script(t *testing.T, test func(*fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, log: coordinatortest.NewLog(maxBatchBytes), topics: map[string]kafka.TopicID{}, config: config.Groups{
			MinSessionTimeout: time.Second, MaxSessionTimeout: 1000 * time.Hour, MaxSize: 1 << 30,
			OffsetsRetention: retention, OffsetsRetentionCheckInterval: checkInterval,
			CommitTimeout: 5 * time.Second, OffsetMetadataMaxBytes: 4096,
		}}
		f.createTopic("t")
		f.createTopic("u")
		f.restart()
		defer func() { f.c.Close() }()
		test(f)
	})
}

// restart replaces the coordinator with one that has the current config and log.
func (f *fixture) restart() {
	if f.c != nil {
		f.c.Close()
	}
	f.c = New(Options{Config: f.config, Logger: slog.New(slog.DiscardHandler), TopicID: f.topicID})
	f.c.Lead(0, 1, f.log)
	synctest.Wait()
}

func (f *fixture) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (f *fixture) topicID(name string) (kafka.TopicID, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	id, ok := f.topics[name]
	return id, ok
}

// createTopic gives the name to a new topic, and tells nobody of the old one's end.
func (f *fixture) createTopic(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lives++
	f.topics[name] = kafka.TopicID{0: f.lives}
}

func is[T comparable](f *fixture, got, want T) {
	f.Helper()
	if got != want {
		f.Fatalf("got %v, want %v", got, want)
	}
}

func (f *fixture) code(got int16, want error) {
	f.Helper()
	if got != kafka.Code(want) {
		f.Fatalf("got %v, want %v", kerr.ErrorForCode(got), want)
	}
}

func (f *fixture) err(got, want error) {
	f.Helper()
	f.code(kafka.Code(got), want)
}

// is checks group g's state and its members' client ids, as in "Stable a b".
func (f *fixture) is(want string) {
	f.Helper()
	synctest.Wait()
	d, _ := f.c.Describe(f.Context(), "g")
	got := d.State
	for _, m := range d.Members {
		got += " " + m.ClientID
	}
	is(f, got, want)
}

// A consumer is a scripted member of group g.
type consumer struct {
	f          *fixture
	group      string
	name, id   string
	instance   *string
	version    int16
	generation int32
	session    time.Duration
	kind       string
	protocols  []string
	topics     []string
	userData   []byte

	joins chan *kmsg.JoinGroupResponse
	syncs chan *kmsg.SyncGroupResponse
}

func (f *fixture) consumer(name string) *consumer {
	return &consumer{
		f: f, group: "g", name: name, version: 9, generation: -1, session: session,
		kind: consumerProtocol, protocols: []string{"range"}, topics: []string{"t"},
	}
}

func (f *fixture) static(name string) *consumer {
	m := f.consumer(name)
	m.instance = &name
	return m
}

// stable brings members into a new group, with the first as their leader.
func (f *fixture) stable(members ...*consumer) {
	f.Helper()
	for i, m := range members {
		m.join()
		for _, earlier := range members[:i] {
			earlier.join()
		}
		for _, present := range members[:i+1] {
			present.joined(nil)
		}
	}
	f.settle(members...)
}

// settle has the first member assign each its own name, and all fetch that.
func (f *fixture) settle(members ...*consumer) {
	f.Helper()
	for _, m := range members {
		is(f, m.sync(members...).synced(nil), m.name)
	}
}

func (m *consumer) joinRequest() *kmsg.JoinGroupRequest {
	req := &kmsg.JoinGroupRequest{
		Version: m.version, Group: m.group, MemberID: m.id, InstanceID: m.instance, ProtocolType: m.kind,
		SessionTimeoutMillis: int32(m.session.Milliseconds()), RebalanceTimeoutMillis: int32(rebalanceTimeout.Milliseconds()),
	}
	subscription := kmsg.ConsumerMemberMetadata{Version: 3, Topics: m.topics, UserData: m.userData}
	for _, name := range m.protocols {
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: subscription.AppendTo(nil)})
	}
	return req
}

// sendJoin sends one JoinGroup request.
func (m *consumer) sendJoin() *consumer {
	c, req, client, joins := m.f.c, m.joinRequest(), Client{ID: m.name, Host: "/127.0.0.1"}, make(chan *kmsg.JoinGroupResponse, 1)
	m.joins = joins
	go func() { joins <- c.Join(m.f.Context(), client, req) }()
	synctest.Wait()
	return m
}

// join fetches a member id first if it takes one.
func (m *consumer) join() *consumer {
	m.f.Helper()
	if m.id == "" && m.instance == nil && m.version >= versionMemberIDRequired {
		m.sendJoin().joined(kerr.MemberIDRequired)
	}
	return m.sendJoin()
}

func answer[T any](f *fixture, replies chan T) T {
	f.Helper()
	synctest.Wait()
	if len(replies) == 0 {
		f.Fatal("no reply yet")
	}
	return <-replies
}

func (m *consumer) joined(want error) *kmsg.JoinGroupResponse {
	m.f.Helper()
	resp := answer(m.f, m.joins)
	m.f.code(resp.ErrorCode, want)
	m.id, m.generation = resp.MemberID, resp.Generation
	return resp
}

func (m *consumer) waits() {
	m.f.Helper()
	synctest.Wait()
	if len(m.joins)+len(m.syncs) > 0 {
		m.f.Fatalf("%s was answered too early", m.name)
	}
}

func (m *consumer) sync(members ...*consumer) *consumer {
	c, syncs := m.f.c, make(chan *kmsg.SyncGroupResponse, 1)
	req := &kmsg.SyncGroupRequest{Version: 3, Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation}
	for _, peer := range members {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: peer.id, MemberAssignment: []byte(peer.name)})
	}
	m.syncs = syncs
	go func() { syncs <- c.Sync(m.f.Context(), req) }()
	synctest.Wait()
	return m
}

func (m *consumer) synced(want error) string {
	m.f.Helper()
	resp := answer(m.f, m.syncs)
	m.f.code(resp.ErrorCode, want)
	return string(resp.MemberAssignment)
}

func (m *consumer) sendHeartbeat() error {
	return m.f.c.Heartbeat(m.f.Context(), &kmsg.HeartbeatRequest{Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation})
}

func (m *consumer) heartbeat(want error) {
	m.f.Helper()
	m.f.err(m.sendHeartbeat(), want)
}

// beatFor sends a heartbeat each second, the last a second before the time is up.
func (m *consumer) beatFor(d time.Duration, want error) {
	m.f.Helper()
	for range d / time.Second {
		m.heartbeat(want)
		m.f.pass(time.Second)
	}
}

func only(errs []error, err error) error {
	if err != nil {
		return err
	}
	return errs[0]
}

func (m *consumer) sendLeave() error {
	return only(m.f.c.Leave(m.f.Context(), m.group, []kmsg.LeaveGroupRequestMember{{MemberID: m.id, InstanceID: m.instance}}))
}

func (m *consumer) leave() {
	m.f.Helper()
	m.f.err(m.sendLeave(), nil)
}

// commitOf is a commit to partition 0 of a topic.
func (m *consumer) commitOf(topic string, offset kafka.Offset) Commit {
	id, _ := m.f.topicID(topic)
	return Commit{
		Group: m.group, Generation: m.generation, MemberID: m.id, InstanceID: m.instance, RetentionMs: -1,
		Positions: []Position{{kafka.TopicPartition{Topic: topic}, Committed{TopicID: id, Offset: offset, Time: kafka.NoTimestamp}}},
	}
}

func (f *fixture) commit(c Commit, want error) {
	f.Helper()
	f.err(only(f.c.Commit(f.Context(), c)), want)
}

func (m *consumer) commit(topic string, offset kafka.Offset, want error) {
	m.f.Helper()
	m.f.commit(m.commitOf(topic, offset), want)
}

// offsetsAre checks group g's offsets, as in "t-0@5 u-0@7".
func (f *fixture) offsetsAre(want string) {
	f.Helper()
	positions, err := f.c.FetchAll(f.Context(), "g")
	f.err(err, nil)
	var got []string
	for _, p := range positions {
		got = append(got, fmt.Sprintf("%s@%d", p.TopicPartition, p.Offset))
	}
	is(f, strings.Join(got, " "), want)
}
