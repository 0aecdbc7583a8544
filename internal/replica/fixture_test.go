package replica

import (
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

var topicID = kafka.TopicID{1}

type ids = []kafka.NodeID

// script is three brokers with one partition. The test plays the controller and
// the network: it sets the partition's state, and carries each fetch by hand.
type script struct {
	*testing.T
	image   *metadata.Image
	brokers map[kafka.NodeID]*testBroker

	mu        sync.Mutex
	proposals []metadata.ISRChange
}

type testBroker struct {
	*Manager
	disk  *vfs.Mem
	store *log.Store
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// play runs a script in which broker 1 leads, with all three in the ISR.
func play(t *testing.T, configs map[string]string, fn func(*script)) {
	synctest.Test(t, func(t *testing.T) {
		s := &script{T: t, image: new(metadata.Image), brokers: map[kafka.NodeID]*testBroker{}}
		for _, id := range (ids{1, 2, 3}) {
			s.register(id, metadata.BrokerEpoch(id), false)
		}
		s.change(metadata.TopicCreated{Topic: metadata.Topic{
			Name: "t", ID: topicID, Configs: configs, Partitions: []metadata.Partition{{Replicas: ids{1, 2, 3}, ISR: ids{1, 2, 3}, Leader: 1}},
		}})
		for _, id := range (ids{1, 2, 3}) {
			s.start(id, vfs.NewMem())
		}
		fn(s)
	})
}

func rackOf(id kafka.NodeID) string { return string(rune('a' + id - 1)) }

func (s *script) start(id kafka.NodeID, disk *vfs.Mem) (intact bool) {
	cfg, _, err := config.Load(config.Source{})
	must(s, err)
	cfg.NodeID, cfg.Rack, cfg.RackAwareFetch, cfg.CleanerEnable = id, rackOf(id), true, false
	logger := slog.New(slog.DiscardHandler)
	must(s, vfs.MkdirAll(disk, "/data"))
	store, err := log.Open(log.Options{FS: disk, Dir: "/data", Files: log.NewFileCache(disk, 100), Logger: logger})
	must(s, err)
	m := NewManager(Options{
		Config: cfg, Stores: []*log.Store{store}, Logger: logger,
		Dial: func(context.Context, string) (net.Conn, error) {
			return nil, errors.New("the test carries the fetches")
		},
		ChangeISR: func(_ context.Context, _ metadata.Member, changes []metadata.ISRChange) error {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.proposals = append(s.proposals, changes...)
			return context.DeadlineExceeded
		},
	})
	s.Cleanup(func() {
		m.Close()
		must(s, store.Close())
	})
	intact = len(Intact(m.Stores(), nil)) == 1
	m.Apply(s.image)
	s.brokers[id] = &testBroker{Manager: m, disk: disk, store: store}
	return intact
}

// change commits records, and shows the result to every broker.
func (s *script) change(records ...metadata.Record) {
	var err error
	s.image, err = s.image.Apply(records...)
	must(s, err)
	for _, b := range s.brokers {
		b.Apply(s.image)
	}
	synctest.Wait()
}

func (s *script) register(id kafka.NodeID, epoch metadata.BrokerEpoch, fenced bool) {
	s.change(metadata.BrokerRegistered{Broker: metadata.Broker{ID: id, Epoch: epoch, Rack: rackOf(id), Fenced: fenced, Settings: metadata.Settings{MinISR: 1}}})
}

func (s *script) state() metadata.Partition { return s.image.Topic("t").Partitions[0] }

func (s *script) edit(fn func(*metadata.Partition)) {
	state := s.state()
	state.PartitionEpoch++
	fn(&state)
	s.change(metadata.PartitionsSet{Topic: topicID, Changes: []metadata.PartitionChange{{Partition: state}}})
}

func (s *script) setISR(isr ...kafka.NodeID) { s.edit(func(p *metadata.Partition) { p.ISR = isr }) }

// elect starts an epoch in which the first of the ISR leads.
func (s *script) elect(isr ...kafka.NodeID) {
	s.edit(func(p *metadata.Partition) {
		if p.Leader, p.ISR = kafka.NoNode, isr; len(isr) > 0 {
			p.Leader = isr[0]
		}
		p.LeaderEpoch++
	})
}

func (s *script) on(id kafka.NodeID) *Partition {
	p, err := s.brokers[id].Partition("t", 0)
	must(s, err)
	return p
}

func (s *script) leader() *Partition { return s.on(s.state().Leader) }

func batchOf(producer *record.Producer, key, value string) record.Batch {
	b := record.Builder{Producer: producer}
	if value == "" {
		b.Add(log.Now(), []byte(key), nil)
	} else {
		b.Add(log.Now(), []byte(key), []byte(value))
	}
	return b.Build()
}

func (s *script) tryWrite(b record.Batch) (log.Appended, Commit, error) {
	defer synctest.Wait()
	return s.leader().Append(Write{Batch: b, Now: log.Now(), Epoch: kafka.NoLeaderEpoch, AllAcks: true})
}

// write appends a batch for each value, and returns the last one's commit.
func (s *script) write(values ...string) (commit Commit) {
	s.Helper()
	for _, value := range values {
		var err error
		_, commit, err = s.tryWrite(batchOf(nil, value, value))
		must(s, err)
	}
	return commit
}

func (s *script) readAs(id kafka.NodeID) *Read {
	c := copying{Partition: s.on(id), epoch: s.state().LeaderEpoch}
	c.aim()
	c.position.MaxBytes = 1 << 20
	return &Read{Position: c.position, AtLeastOne: true, FromFollower: true, Follower: s.brokers[id].self, Now: time.Now()}
}

// fetch has each follower fetch once.
func (s *script) fetch(followers ...kafka.NodeID) {
	s.Helper()
	for _, id := range followers {
		must(s, s.on(id).asFollower(s.state().LeaderEpoch, s.on(id).dropDamage))
		s.carry(id, s.readAs(id))
	}
}

// carry takes a follower's read to the leader, and the answer back.
func (s *script) carry(id kafka.NodeID, read *Read) {
	s.Helper()
	result, err := s.leader().Read(read)
	answer := kmsg.NewFetchResponseTopicPartition()
	answer.ErrorCode, answer.HighWatermark, answer.LogStartOffset = kafka.Code(err), int64(result.HighWatermark), int64(result.Start)
	answer.DivergingEpoch.Epoch, answer.DivergingEpoch.EndOffset = int32(result.Diverging.Epoch), int64(result.Diverging.End)
	if result.PurgedEnd > 0 {
		answer.UnknownTags.Set(PurgedEndTag, binary.BigEndian.AppendUint64(nil, uint64(result.PurgedEnd)))
	}
	if span := result.Span; span.Length > 0 {
		file, err := span.Open()
		must(s, err)
		answer.RecordBatches = make([]byte, span.Length)
		_, err = file.File().ReadAt(answer.RecordBatches, span.Position)
		file.Release()
		must(s, err)
	}
	must(s, s.on(id).asFollower(read.CurrentEpoch, func() error { return s.on(id).take(&answer, read.CurrentEpoch) }))
	synctest.Wait()
}

// settle fetches until the followers have nothing more to learn.
func (s *script) settle(followers ...kafka.NodeID) {
	s.Helper()
	for range 12 {
		s.fetch(followers...)
	}
}

func (s *script) wantLog(id kafka.NodeID, want ...string) {
	s.Helper()
	var got []string
	l := s.on(id).log()
	must(s, l.Scan(0, l.Offsets().End, func(b record.Batch) error {
		return b.Each(func(r record.Record) error {
			got = append(got, string(r.Value))
			return nil
		})
	}))
	if !slices.Equal(got, want) {
		s.Errorf("broker %d has %q, want %q", id, got, want)
	}
}

func (s *script) wantWatermark(want kafka.Offset) {
	s.Helper()
	if got := s.leader().HighWatermark(); got != want {
		s.Errorf("the high watermark is %d, want %d", got, want)
	}
}

// wantProposal checks the last ISR that was proposed since the last call.
func (s *script) wantProposal(want ...kafka.NodeID) {
	s.Helper()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	var got ids
	if n := len(s.proposals); n > 0 {
		for _, m := range s.proposals[n-1].ISR {
			got = append(got, m.ID)
		}
	}
	if s.proposals = nil; !slices.Equal(got, want) {
		s.Errorf("proposed %v, want %v", got, want)
	}
}

func (s *script) wantOutcome(c Commit, wantSettled bool, want error) {
	s.Helper()
	if settled, err := c.Check(); settled != wantSettled || !errors.Is(err, want) {
		s.Errorf("settled is %t with %v, want %t with %v", settled, err, wantSettled, want)
	}
}
