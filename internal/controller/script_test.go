package controller

import (
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	beat        = 100 * time.Millisecond
	sessionTime = 1500 * time.Millisecond
	steadyTime  = 5 * time.Second
)

// script plays brokers and time against the rules, with no log and no goroutines.
type script struct {
	*draft
	t        *testing.T
	cfg      *config.Node
	sessions *sessions
	now      time.Time
	brokers  map[kafka.NodeID]*process
	lives    int
	// edit, if set, changes each registration.
	edit func(*metadata.Broker)
	// entries counts the times that tending changed something.
	entries      int
	afterTending func()
}

// process is a broker's process, and what its heartbeats say.
type process struct {
	Heartbeat
	silent bool
}

// newScript starts the brokers 1 to n.
func newScript(t *testing.T, n int, overrides ...string) *script {
	t.Helper()
	s := &script{
		draft: &draft{image: new(metadata.Image), rng: rand.New(rand.NewPCG(1, 2))},
		t:     t, now: time.Unix(1e9, 0), brokers: map[kafka.NodeID]*process{},
		cfg: testConfig(t, append([]string{
			"broker.heartbeat.interval.ms=100", "broker.session.timeout.ms=1500", "leader.imbalance.check.interval.seconds=5",
		}, overrides...)...),
	}
	s.emit(metadata.ClusterNamed{ID: "cluster"})
	s.restartController()
	for id := range n {
		s.start(kafka.NodeID(id + 1))
	}
	return s
}

// restartController makes active a controller that has heard nothing.
func (s *script) restartController() {
	s.sessions = newSessions(s.cfg, slog.New(slog.DiscardHandler), func() {})
	s.sessions.activated()
	s.tend()
}

func (s *script) tend() time.Time {
	before := s.image
	next := s.sessions.tend(s.draft, s.now)
	if s.image != before {
		s.entries++
	}
	if len(s.records) > 0 && s.afterTending != nil {
		s.afterTending()
	}
	s.records = nil
	return next
}

// registration is that of a new process on the broker's disk, with all logs intact.
func (s *script) registration(id kafka.NodeID) Registration {
	s.lives++
	r := Registration{ClusterID: "cluster", Broker: metadata.Broker{
		ID: id, Incarnation: fmt.Sprint("life", s.lives), DiskIDs: []string{fmt.Sprint("disk", id)},
		Settings: metadata.Settings{MinISR: 1, AutoLeaderRebalance: true, OffsetsTopicReplicas: 3},
	}}
	if earlier, ok := s.image.Broker(id); ok {
		r.Broker.DiskIDs = earlier.DiskIDs
	}
	if s.edit != nil {
		s.edit(&r.Broker)
	}
	for t := range s.image.Topics() {
		for i := range t.Partitions {
			r.Intact = append(r.Intact, kafka.PartitionID{Topic: t.ID, Index: int32(i)})
		}
	}
	return r
}

// tryRegister asks until each registration has its answer, as Register does.
func (s *script) tryRegister(rs ...Registration) error {
	s.t.Helper()
	for began := s.now; s.now.Sub(began) < 2*sessionTime; s.run(beat) {
		for i := 0; i < len(rs); i++ {
			epoch, err := s.sessions.register(s.draft, rs[i], began, s.now)
			if err != nil {
				return err
			}
			if id := rs[i].Broker.ID; epoch != 0 {
				s.brokers[id] = &process{Heartbeat: Heartbeat{ID: id, Epoch: epoch}}
				rs, i = slices.Delete(rs, i, i+1), -1
			}
		}
		if s.tend(); len(rs) == 0 {
			return nil
		}
	}
	s.t.Fatalf("broker %d gets no answer to its registration", rs[0].Broker.ID)
	return nil
}

// boot replaces the brokers' processes with new ones, and lets those become ready.
func (s *script) boot(rs ...Registration) {
	s.t.Helper()
	for _, r := range rs {
		delete(s.brokers, r.Broker.ID)
	}
	check(s.t, s.tryRegister(slices.Clone(rs)...))
	for _, r := range rs {
		s.brokers[r.Broker.ID].Ready = true
	}
	s.run(beat)
}

func (s *script) start(brokers ...kafka.NodeID) {
	s.t.Helper()
	var rs []Registration
	for _, id := range brokers {
		rs = append(rs, s.registration(id))
	}
	s.boot(rs...)
}

// startDamaged starts a broker that can vouch for none of its logs.
func (s *script) startDamaged(id kafka.NodeID) {
	s.t.Helper()
	r := s.registration(id)
	r.Intact = nil
	s.boot(r)
}

// kill ends processes, and waits until their closed connections have been acted on.
func (s *script) kill(brokers ...kafka.NodeID) {
	for _, id := range brokers {
		s.sessions.disconnected(s.member(id), s.now)
		delete(s.brokers, id)
	}
	s.run(2 * beat)
}

// run lets time pass in whole beats, each ending with the brokers' heartbeats.
func (s *script) run(d time.Duration) {
	for range d / beat {
		end := s.now.Add(beat)
		if next := s.tend(); !next.IsZero() && next.Before(end) {
			s.now = next
			s.tend()
		}
		s.now = end
		s.heartbeats(s.tend)
	}
}

func (s *script) heartbeats(afterEach func() time.Time) {
	for _, id := range slices.Sorted(maps.Keys(s.brokers)) {
		if p := s.brokers[id]; !p.silent {
			check(s.t, s.sessions.heartbeat(s.image, p.Heartbeat, s.now))
			afterEach()
		}
	}
}

// standBy is run for a voter that hears the brokers but does not decide.
func (s *script) standBy(d time.Duration) {
	for range d / beat {
		s.now = s.now.Add(beat)
		s.heartbeats(func() time.Time { return time.Time{} })
	}
}

func (s *script) member(id kafka.NodeID) metadata.Member {
	b, _ := s.image.Broker(id)
	return member(b)
}

// topic creates the topic that the script is about, "t".
func (s *script) topic(minISR int, replicas ...ids) {
	s.t.Helper()
	s.mustCreate(s.t, with(assigned("t", replicas...), "min.insync.replicas", new(fmt.Sprint(minISR))))
}

var t0 = kafka.TopicPartition{Topic: "t"}

func (s *script) first() metadata.Partition { return s.image.Topic("t").Partitions[0] }

func (s *script) proposal(topic string, index int32, isr ...kafka.NodeID) metadata.ISRChange {
	t := s.image.Topic(topic)
	p := t.Partitions[index]
	change := metadata.ISRChange{Partition: kafka.PartitionID{Topic: t.ID, Index: index}, LeaderEpoch: p.LeaderEpoch, PartitionEpoch: p.PartitionEpoch}
	for _, id := range isr {
		change.ISR = append(change.ISR, s.member(id))
	}
	return change
}

// propose has the leader of t-0 ask for an ISR.
func (s *script) propose(isr ...kafka.NodeID) {
	s.t.Helper()
	s.send(s.proposal("t", 0, isr...))
}

func (s *script) send(change metadata.ISRChange) {
	s.t.Helper()
	check(s.t, s.changeISR(s.member(s.first().Leader), []metadata.ISRChange{change}))
}

// catchUp has every leader ask for all of its replicas.
func (s *script) catchUp() {
	s.t.Helper()
	for t := range s.image.Topics() {
		for i, p := range t.Partitions {
			check(s.t, s.changeISR(s.member(p.Leader), []metadata.ISRChange{s.proposal(t.Name, int32(i), p.Replicas...)}))
		}
	}
}

// report has a broker say how much it holds of t-0.
func (s *script) report(id kafka.NodeID, last kafka.LeaderEpoch, end kafka.Offset, epochs ...metadata.EpochStart) {
	s.brokers[id].LogEnds = []metadata.LogEnd{{
		Partition: kafka.PartitionID{Topic: s.image.Topic("t").ID}, LeaderEpoch: s.first().LeaderEpoch, LastEpoch: last, End: end, Epochs: epochs,
	}}
	s.run(beat)
}

func (s *script) configure(r Resource, edits ...string) {
	s.t.Helper()
	check(s.t, s.alterConfigs([]ConfigChange{edit(r, edits...)})[0])
	s.tend()
}

func describe(p metadata.Partition) string {
	text := "no leader"
	if p.Leader != kafka.NoNode {
		text = fmt.Sprint("leader ", p.Leader, ", isr ", p.ISR)
	}
	if len(p.ELR) > 0 {
		text += fmt.Sprint(", elr ", p.ELR)
	}
	if p.Reassigning() {
		text += fmt.Sprint(", adding ", p.Adding, ", removing ", p.Removing)
	}
	return text
}

// want checks the first partitions of "t".
func (s *script) want(states ...string) {
	s.t.Helper()
	for i, want := range states {
		if got := describe(s.image.Topic("t").Partitions[i]); got != want {
			s.t.Fatalf("t-%d has %s, want %s", i, got, want)
		}
	}
}

func (s *script) wantReplicas(want ...kafka.NodeID) {
	s.t.Helper()
	if got := s.first().Replicas; !slices.Equal(got, want) {
		s.t.Fatalf("t-0 has the replicas %v, want %v", got, want)
	}
}

func (s *script) wantFenced(want ...kafka.NodeID) {
	s.t.Helper()
	var got ids
	for _, b := range s.image.Brokers() {
		if b.Fenced {
			got = append(got, b.ID)
		}
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("the brokers %v are fenced, want %v", got, want)
	}
}
