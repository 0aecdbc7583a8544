package group

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
)

var seeds = flag.Uint64("seeds", 100, "how many histories the test of ownership runs")

// smallBatchBytes makes many a step take more than one batch.
const smallBatchBytes = 1000

// Clients of both protocols come, go and crash, and lose replies. Topics change.
// The coordinator is replaced, also between two batches of a step, and on a log
// compacted at random. No partition ever has two owners, a load rebuilds what
// was there, and once left in peace the group reads each partition of its topics.
func TestNoPartitionHasTwoOwnersAndTheGroupConverges(t *testing.T) {
	seen := make(map[string]int)
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			script(t, func(f *fixture) {
				w := &world{fixture: f, rng: rand.New(rand.NewPCG(seed, 1)), seen: seen, apps: make([]app, 4)}
				defer func() {
					if t.Failed() {
						t.Log(strings.Join(w.history, "\n"))
					}
				}()
				f.log = coordinatortest.NewLog(smallBatchBytes)
				f.config.Consumer.AssignmentInterval.Default = time.Duration(w.rng.IntN(2)) * 100 * time.Millisecond
				f.config.Consumer.Downgrade = w.rng.IntN(5) > 0
				f.restart()
				for range 3 {
					for range 150 {
						w.act()
					}
					w.converge()
				}
				for i := range w.apps {
					w.stop(i, true)
				}
				f.pass(3 * retention)
				is(f, f.liveKeys(), 0)
			})
		})
	}
	for _, event := range []string{"upgrade", "downgrade", "torn step", "torn conversion", "fenced"} {
		if !t.Failed() && seen[event] < 5 {
			t.Errorf("too few histories had this: %s (%v)", event, seen)
		}
	}
}

type world struct {
	*fixture
	rng     *rand.Rand
	apps    []app
	seen    map[string]int
	history []string
	lives   int
	// lossy is set while replies may be lost.
	lossy        bool
	wasConsumers bool
	// assignedIn is the image in which a classic leader last assigned.
	assignedIn *metadata.Image
}

// An app is a place for one client at a time. Those at odd places are static.
type app struct {
	peer    *peer
	classic *classicApp
	// unsure is set once a reply was lost, and makes the next request a full one.
	unsure bool
}

type classicApp struct {
	*consumer
	cooperative, mustJoin, leads bool
	assigned, held               []kafka.PartitionID
	// syncedIn gives the names in the awaited assignment their meaning.
	syncedIn *metadata.Image
}

func (a app) owned() []kafka.PartitionID {
	switch {
	case a.peer != nil:
		return a.peer.owned
	case a.classic != nil:
		return a.classic.held
	}
	return nil
}

func (a app) topics() []string {
	switch {
	case a.peer != nil && text(a.peer.pattern) != "":
		return []string{"t", "u"}
	case a.peer != nil:
		return a.peer.topics
	case a.classic != nil:
		return a.classic.topics
	}
	return nil
}

func (w *world) note(args ...any) {
	w.history = append(w.history, strings.TrimSpace(fmt.Sprintln(args...)))
}

func (w *world) lose() bool { return w.lossy && w.rng.IntN(6) == 0 }

func (w *world) someTopics() []string { return [][]string{{"t"}, {"u"}, {"t", "u"}}[w.rng.IntN(3)] }

func (w *world) act() {
	w.lossy = true
	i := w.rng.IntN(len(w.apps))
	a := &w.apps[i]
	switch n := w.rng.IntN(60); {
	case a.peer == nil && a.classic == nil:
		if n < 20 {
			w.start(i)
		}
	case n < 5:
		w.stop(i, n < 4)
	case n < 7:
		w.reload()
	case n == 7:
		topic := w.someTopics()[0]
		w.note("topic changes:", topic)
		if w.rng.IntN(2) == 0 && len(w.image.Load().Topic(topic).Partitions) < 6 {
			w.growTopic(topic)
		} else {
			w.createTopicOf(topic, 1+w.rng.IntN(4))
		}
	case n < 10 && i%2 == 0 && a.peer != nil:
		a.peer.topics, a.peer.pattern, a.unsure = w.someTopics(), new([]string{"", "[tu]"}[w.rng.IntN(2)]), true
	case n < 10 && i%2 == 0:
		a.classic.topics, a.classic.mustJoin = w.someTopics(), true
	case n < 14:
		w.pass(60 * time.Millisecond)
	default:
		w.work(i)
	}
	w.check()
}

func (w *world) start(i int) {
	w.lives++
	name, topics := fmt.Sprint("m", w.lives), w.someTopics()
	var instance *string
	if i%2 == 1 {
		instance, topics = new(fmt.Sprint("i", i)), []string{"t", "u"}
	}
	if w.rng.IntN(5) < 2 {
		p := w.peer(name)
		p.instance, p.topics, p.assignor = instance, topics, []*string{nil, nil, new("range")}[w.rng.IntN(3)]
		w.apps[i] = app{peer: p, unsure: true}
	} else {
		m := w.consumer(name)
		m.instance, m.topics = instance, topics
		w.apps[i] = app{classic: &classicApp{consumer: m, cooperative: w.rng.IntN(2) == 0, mustJoin: true}}
	}
	w.note(i, "starts as", name, topics, "of the consumer protocol:", w.apps[i].peer != nil)
}

func (w *world) stop(i int, politely bool) {
	w.note(i, "stops, politely:", politely)
	a := w.apps[i]
	w.apps[i] = app{}
	before := len(w.log.Batches())
	switch {
	case !politely:
	case a.peer != nil:
		if a.peer.epoch = int32(leaveEpoch); a.peer.instance != nil {
			a.peer.epoch = int32(awayEpoch)
		}
		a.peer.send(a.peer.request())
	case a.classic != nil && a.classic.instance == nil && a.classic.joins == nil:
		_ = a.classic.sendLeave()
	}
	if w.lossy {
		w.tear(before)
	}
}

// work has a client take its next step in its protocol.
func (w *world) work(i int) {
	if a := &w.apps[i]; a.peer != nil {
		w.workAsPeer(i, a)
	} else if a.classic != nil {
		w.workAsClassic(i, a.classic)
	}
}

func (w *world) workAsPeer(i int, a *app) {
	p := a.peer
	req := p.bareRequest()
	if !w.lossy || w.rng.IntN(2) == 0 {
		p.revoke()
		req.Topics = p.request().Topics
	}
	if a.unsure {
		req = p.request()
	}
	before := len(w.log.Batches())
	resp := p.send(req)
	if a.unsure = w.lose(); a.unsure {
		w.note(i, "loses a reply")
		w.tear(before)
		return
	}
	switch resp.ErrorCode {
	case 0:
		p.read(resp)
	case kerr.FencedMemberEpoch.Code, kerr.UnreleasedInstanceID.Code:
		w.seen["fenced"]++
		p.epoch, p.owned, p.assigned, a.unsure = 0, nil, nil, true
	default:
		w.Fatalf("%s got %v: %s", p.id, kerr.ErrorForCode(resp.ErrorCode), text(resp.ErrorMessage))
	}
	w.note(i, "beats:", resp.ErrorCode, "epoch", p.epoch, "is assigned", w.spell(p.assigned), "owns", w.spell(p.owned))
}

func (w *world) workAsClassic(i int, c *classicApp) {
	var code int16
	switch {
	case len(c.joins) > 0:
		resp := <-c.joins
		c.joins, code = nil, resp.ErrorCode
		switch {
		case w.lose():
			code = kerr.NotCoordinator.Code
		case code == kerr.MemberIDRequired.Code:
			c.id = resp.MemberID
		case code == 0:
			c.id, c.generation, c.leads = resp.MemberID, resp.Generation, resp.LeaderID == resp.MemberID
			w.sendSync(c, resp)
		}
		w.note(i, "has joined:", code, "generation", c.generation, "leads:", c.leads)
	case len(c.syncs) > 0:
		resp := <-c.syncs
		if c.syncs, code = nil, resp.ErrorCode; w.lose() {
			code = kerr.NotCoordinator.Code
		}
		if code == 0 {
			c.assigned = nil
			for _, tp := range w.decodeAssignment(resp.MemberAssignment) {
				c.assigned = appendExisting(c.assigned, c.syncedIn.Topic(tp.Topic), []int32{tp.Index})
			}
			c.held = sortedPartitions(append(c.held, c.assigned...))
			c.mustJoin = c.mustJoin || len(c.held) > len(c.assigned)
		}
		w.note(i, "has synced:", code, "is assigned", w.spell(c.assigned), "owns", w.spell(c.held))
	case c.joins != nil || c.syncs != nil:
	case c.mustJoin:
		if c.held, c.owned, c.mustJoin = nil, nil, false; !c.cooperative {
			c.assigned = nil
		}
		for _, p := range c.assigned {
			if t := w.image.Load().TopicByID(p.Topic); t != nil {
				c.held, c.owned = append(c.held, p), append(c.owned, kafka.TopicPartition{Topic: t.Name, Index: p.Index})
			}
		}
		w.note(i, "joins with", c.owned)
		c.sendJoin()
	default:
		code = kafka.Code(c.sendHeartbeat())
		c.mustJoin = c.leads && w.assignedIn != w.image.Load()
		w.note(i, "beats:", code)
	}
	switch code {
	case 0:
		return
	case kerr.UnknownMemberID.Code, kerr.FencedInstanceID.Code:
		c.id = ""
		fallthrough
	case kerr.IllegalGeneration.Code:
		c.held, c.assigned = nil, nil
	}
	c.mustJoin = true
}

// sendSync has a leader deal the partitions, but none that another member still owns.
func (w *world) sendSync(c *classicApp, joined *kmsg.JoinGroupResponse) {
	req := &kmsg.SyncGroupRequest{Version: 5, Group: "g", MemberID: c.id, InstanceID: c.instance, Generation: c.generation, ProtocolType: joined.ProtocolType, Protocol: joined.Protocol}
	c.syncedIn = w.image.Load()
	if c.leads && !joined.SkipAssignment {
		w.assignedIn = c.syncedIn
		readers, owners, shares := map[string][]string{}, map[kafka.TopicPartition]string{}, map[string][]kafka.TopicPartition{}
		for _, m := range joined.Members {
			var s kmsg.ConsumerMemberMetadata
			w.err(s.ReadFrom(m.ProtocolMetadata), nil)
			for _, topic := range s.Topics {
				readers[topic] = append(readers[topic], m.MemberID)
			}
			for _, t := range s.OwnedPartitions {
				owners[kafka.TopicPartition{Topic: t.Topic, Index: t.Partitions[0]}] = m.MemberID
			}
		}
		for _, topic := range slices.Sorted(maps.Keys(readers)) {
			for index := range c.syncedIn.Topic(topic).Partitions {
				tp, id := kafka.TopicPartition{Topic: topic, Index: int32(index)}, readers[topic][index%len(readers[topic])]
				if owners[tp] == "" || owners[tp] == id {
					shares[id] = append(shares[id], tp)
				} else {
					w.assignedIn = nil
				}
			}
		}
		for id, share := range shares {
			req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: id, MemberAssignment: encodeAssignment(share, nil)})
		}
	}
	coordinator, syncs := w.c, make(chan *kmsg.SyncGroupResponse, 1)
	c.syncs = syncs
	go func() { syncs <- coordinator.Sync(w.Context(), req) }()
	synctest.Wait()
}

// tear may crash the coordinator within a step whose reply nobody has read.
func (w *world) tear(before int) {
	written := w.log.Batches()[before:]
	if len(written) < 2 || w.rng.IntN(4) == 0 {
		return
	}
	w.seen["torn step"]++
	for _, batch := range written {
		w.err(batch.Each(func(r record.Record) error {
			if r.Key[1] == groupKeyType {
				w.seen["torn conversion"]++
			}
			return nil
		}), nil)
	}
	kept := 1 + w.rng.IntN(len(written)-1)
	w.note("the coordinator crashes after batch", kept, "of", len(written))
	w.c.Close()
	w.keepBatches(before+kept, smallBatchBytes)
	w.restart()
}

// records is all that a consumer group holds of its records.
type records struct {
	version *groupVersion
	plan    *targetVersion
	members map[string]consumerMember
	tallies
}

func (w *world) consumerRecords() (r records) {
	w.inspect(func(s *shard, _ *coordinator.Step) {
		if g := s.groups["g"]; g != nil && g.consumers != nil {
			r = records{g.consumers.version, g.consumers.plan, g.consumers.members, g.consumers.tallies}
		}
	})
	return r
}

func (w *world) reload() {
	w.note("the coordinator is replaced")
	before := w.consumerRecords()
	w.c.Close()
	w.compact(w.rng)
	w.keepBatches(len(w.log.Batches()), smallBatchBytes)
	w.restart()
	if after := w.consumerRecords(); !reflect.DeepEqual(after, before) {
		w.Fatalf("the group was %+v, and is loaded as %+v", before, after)
	}
}

// check returns the owned partitions.
func (w *world) check() map[kafka.PartitionID]int {
	owners := make(map[kafka.PartitionID]int)
	for i, a := range w.apps {
		for _, p := range a.owned() {
			if other, taken := owners[p]; taken && w.image.Load().TopicByID(p.Topic) != nil {
				w.Fatalf("%d and %d both own %s", other, i, w.spell([]kafka.PartitionID{p}))
			}
			owners[p] = i
		}
	}
	w.inspect(func(s *shard, _ *coordinator.Step) {
		g := s.groups["g"]
		if g == nil {
			return
		}
		if c := g.consumers; c != nil {
			is(w.fixture, g.stored == nil && len(g.members) == 0 && len(c.clocks) == len(c.members), true)
			if !w.wasConsumers && c.guests > 0 {
				w.seen["upgrade"]++
			}
		} else if w.wasConsumers && g.stored != nil && isHandedOver(g.stored) {
			w.seen["downgrade"]++
		}
		w.wasConsumers = g.consumers != nil
	})
	return owners
}

// converge lets the clients work until those that crashed have timed out.
func (w *world) converge() {
	w.lossy = false
	w.note("peace")
	for range 3 * session / (2 * time.Second) {
		for range 3 {
			for i := range w.apps {
				w.work(i)
			}
		}
		w.check()
		w.pass(2 * time.Second)
	}
	owners, wanted := w.check(), 0
	for t := range w.image.Load().Topics() {
		if slices.ContainsFunc(w.apps, func(a app) bool { return slices.Contains(a.topics(), t.Name) }) {
			for index := range t.Partitions {
				wanted++
				if i, ok := owners[kafka.PartitionID{Topic: t.ID, Index: int32(index)}]; !ok || !slices.Contains(w.apps[i].topics(), t.Name) {
					w.Fatalf("no subscriber owns %s-%d", t.Name, index)
				}
			}
		}
	}
	is(w.fixture, len(owners), wanted)
	if w.wasConsumers && wanted > 0 {
		is(w.fixture, w.description().State, string(stable))
	}
}
