//go:build interop

package interop

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/harness"
)

const troupePartitions = 3 // of each topic

// A troupe is a group whose members run in a puppet, while records keep coming.
// The commands are
//
//	join MEMBER SUBSCRIPTION KEY=VALUE...   topics with commas between, or ^ and a pattern
//	leave MEMBER
//
// and the puppet prints what happens, in order:
//
//	assigned MEMBER TOPIC/PARTITION, revoked MEMBER TOPIC/PARTITION
//	read MEMBER TOPIC/PARTITION OFFSET
//	left MEMBER, unreleased MEMBER
//
// A member commits when it gives up a partition. So the troupe wants each
// record read exactly once, and by the partition's only owner.
type troupe struct {
	*puppet
	server *harness.Server
	client *kgo.Client
	group  string
	topics []string

	owners  map[string]string // by partition
	next    map[string]int64  // offsets, by partition
	revoked map[string]int    // by member
	ended   map[string]string // by member: left or unreleased
}

func TestClientsInConsumerProtocol(t *testing.T) {
	server := startOwnServer(t, "group.consumer.heartbeat.interval.ms=200", "group.consumer.min.heartbeat.interval.ms=200")
	withPuppets(t, "Members.java", "members.py", server.Addr, func(t *testing.T, p *puppet) {
		for _, play := range []func(*troupe){
			(*troupe).uniformAssignor, (*troupe).rangeAssignor, (*troupe).pattern, (*troupe).staticMembers, (*troupe).changeProtocol,
		} {
			client, err := kgo.NewClient(kgo.SeedBrokers(server.Addr), kgo.DisableClientMetrics(), kgo.RecordPartitioner(kgo.ManualPartitioner()))
			check(t, err)
			t.Cleanup(client.Close)
			play(&troupe{
				puppet: p, server: server, client: client, group: unique("troupe"),
				owners: map[string]string{}, next: map[string]int64{}, revoked: map[string]int{}, ended: map[string]string{},
			})
		}
	})
}

// startOwnServer starts one more of the server under test, with other settings.
func startOwnServer(t *testing.T, more ...string) (server *harness.Server) {
	t.Helper()
	var err error
	if subject == referee {
		server, err = harness.NewKafka(t.Context(), tools, t.TempDir(), slices.Concat(settings, more)...)
	} else {
		server, err = harness.NewKlamm(klammBinary, t.TempDir(), slices.Concat(settings, more)...)
	}
	check(t, err)
	check(t, server.Start(t.Context()))
	t.Cleanup(func() {
		server.Kill()
		check(t, loggedErrors(server))
	})
	return server
}

// addTopic makes a topic, and writes to it until stop.
func (g *troupe) addTopic(suffix string) (stop func()) {
	name := createTopic(g.t, g.server, g.group+suffix, troupePartitions).name
	g.topics = append(g.topics, name)
	ctx, cancel := context.WithCancel(g.t.Context())
	var writing sync.WaitGroup
	writing.Go(func() {
		for partition := int32(0); ctx.Err() == nil; partition = (partition + 1) % troupePartitions {
			if err := g.client.ProduceSync(ctx, &kgo.Record{Topic: name, Partition: partition}).FirstErr(); err != nil && ctx.Err() == nil {
				g.t.Error(err)
				return
			}
			time.Sleep(5 * time.Millisecond)
		}
	})
	return func() { cancel(); writing.Wait() }
}

func (g *troupe) join(member string, config ...string) {
	g.subscribe(member, strings.Join(g.topics, ","), config...)
}

func (g *troupe) subscribe(member, subscription string, config ...string) {
	delete(g.ended, member)
	g.tell(append([]string{"join", member, subscription, "group.id=" + g.group, "group.protocol=consumer"}, config...)...)
}

func (g *troupe) joinClassic(member string) {
	g.join(member, "group.protocol=classic", "heartbeat.interval.ms=200")
}

func (g *troupe) leave(members ...string) {
	g.t.Helper()
	for _, member := range members {
		g.tell("leave", member)
		g.await(member+" to leave", func() bool { return g.ended[member] == "left" })
	}
}

// await follows what the members do until done holds.
func (g *troupe) await(what string, done func() bool) {
	g.t.Helper()
	defer func() {
		if g.t.Failed() {
			g.t.Logf("the owners are %v, and the next offsets %v", g.owners, g.next)
		}
	}()
	eventually(g.t, what, func() bool {
		for _, event := range g.news() {
			g.follow(event)
		}
		return done()
	})
}

func (g *troupe) follow(event string) {
	g.t.Helper()
	words := append(strings.Fields(event), "", "")
	verb, member, partition, offset := words[0], words[1], words[2], words[3]
	switch owner := g.owners[partition]; {
	case verb == "left" || verb == "unreleased":
		g.ended[member] = verb
	case verb == "assigned" && owner == "":
		g.owners[partition] = member
	case verb == "revoked" && owner == member:
		delete(g.owners, partition)
		g.revoked[member]++
	case verb == "read" && owner == member && offset == fmt.Sprint(g.next[partition]):
		g.next[partition]++
	default:
		g.t.Fatalf("%q, while the partition's owner is %q and its next offset %d", event, owner, g.next[partition])
	}
}

// awaitShares waits until exactly these members own all the partitions, each so
// many in some order, and have read all that was written up to then.
func (g *troupe) awaitShares(members string, shares ...int) {
	g.t.Helper()
	g.await(fmt.Sprintf("%s to own %v partitions", members, shares), func() bool {
		counts := map[string]int{}
		for _, owner := range g.owners {
			counts[owner]++
		}
		return slices.Equal(slices.Sorted(maps.Keys(counts)), strings.Fields(members)) && slices.Equal(slices.Sorted(maps.Values(counts)), shares)
	})
	ends, err := kadm.NewClient(g.client).ListEndOffsets(g.t.Context(), g.topics...)
	check(g.t, err)
	check(g.t, ends.Error())
	ends.Each(func(end kadm.ListedOffset) {
		partition := fmt.Sprint(end.Topic, "/", end.Partition)
		g.await("more records from "+partition, func() bool { return g.next[partition] > end.Offset })
	})
}

func (g *troupe) awaitStable(want string) {
	g.t.Helper()
	g.await("a stable group of the type "+want, func() bool {
		listed, err := kmsg.NewPtrListGroupsRequest().RequestWith(g.t.Context(), g.client)
		check(g.t, err)
		return slices.ContainsFunc(listed.Groups, func(l kmsg.ListGroupsResponseGroup) bool {
			return l.Group == g.group && l.GroupState == "Stable" && strings.EqualFold(l.GroupType, want)
		})
	})
}

func (g *troupe) uniformAssignor() {
	defer g.addTopic("-x")()
	defer g.addTopic("-y")()
	g.join("a")
	g.awaitShares("a", 6)
	g.awaitStable("consumer")
	g.join("b")
	g.awaitShares("a b", 3, 3)
	g.join("c")
	g.awaitShares("a b c", 2, 2, 2)
	if want := map[string]int{"a": 4, "b": 1}; !maps.Equal(g.revoked, want) {
		g.t.Errorf("the members gave up %v partitions, where %v suffice", g.revoked, want)
	}
	g.leave("a")
	g.awaitShares("b c", 3, 3)
	g.leave("b", "c")
}

func (g *troupe) rangeAssignor() {
	defer g.addTopic("-x")()
	defer g.addTopic("-y")()
	g.join("a", "group.remote.assignor=range")
	g.awaitShares("a", 6)
	g.join("b", "group.remote.assignor=range")
	g.awaitShares("a b", 2, 4)
	for partition := range troupePartitions {
		if g.owners[fmt.Sprint(g.topics[0], "/", partition)] != g.owners[fmt.Sprint(g.topics[1], "/", partition)] {
			g.t.Errorf("partition %d of the two topics has two owners: %v", partition, g.owners)
		}
	}
	g.leave("a", "b")
}

func (g *troupe) pattern() {
	createTopic(g.t, g.server, g.group+"-other", 1)
	defer g.addTopic("-1")()
	g.subscribe("a", "^"+g.group+"-[0-9]+")
	g.awaitShares("a", 3)
	defer g.addTopic("-22")()
	g.awaitShares("a", 6)
	g.leave("a")
}

func (g *troupe) staticMembers() {
	defer g.addTopic("-x")()
	g.join("a", "group.instance.id=a")
	g.awaitShares("a", 3)
	g.join("b", "group.instance.id=b")
	g.awaitShares("a b", 1, 2)
	owners, revoked := maps.Clone(g.owners), g.revoked["a"]

	g.leave("b")
	g.join("b", "group.instance.id=b")
	g.awaitShares("a b", 1, 2)
	g.join("twin", "group.instance.id=b")
	g.await("the twin to be refused", func() bool { return g.ended["twin"] == "unreleased" })
	g.awaitShares("a b", 1, 2)
	if !maps.Equal(g.owners, owners) || g.revoked["a"] != revoked {
		g.t.Errorf("a restart and a twin changed the owners from %v to %v, and took %d partitions from the other member", owners, g.owners, g.revoked["a"]-revoked)
	}
	g.leave("a", "b")
}

// changeProtocol replaces the members one by one, as a rolling upgrade does, and then rolls back.
func (g *troupe) changeProtocol() {
	defer g.addTopic("-x")()
	g.joinClassic("classic1")
	g.awaitShares("classic1", 3)
	g.joinClassic("classic2")
	g.awaitShares("classic1 classic2", 1, 2)
	g.awaitStable("classic")

	g.join("new1")
	g.awaitShares("classic1 classic2 new1", 1, 1, 1)
	g.awaitStable("consumer")
	g.leave("classic1")
	g.join("new2")
	g.awaitShares("classic2 new1 new2", 1, 1, 1)
	g.leave("classic2")
	g.awaitShares("new1 new2", 1, 2)

	g.joinClassic("classic3")
	g.awaitShares("classic3 new1 new2", 1, 1, 1)
	g.leave("new1")
	g.joinClassic("classic4")
	g.awaitShares("classic3 classic4 new2", 1, 1, 1)
	// As in Kafka, a classic member that is an epoch behind at this point would lose its partitions.
	g.awaitStable("consumer")
	g.leave("new2")
	g.awaitShares("classic3 classic4", 1, 2)
	g.awaitStable("classic")
	g.leave("classic3")
	g.awaitShares("classic4", 3)
	g.leave("classic4")
}
