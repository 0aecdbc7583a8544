package balance

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/kafka"
)

// brokers returns live brokers numbered from 1, one for each letter of racks. A
// dash is no rack.
func brokers(racks string) (list []Broker) {
	for i, rack := range racks {
		b := Broker{ID: kafka.NodeID(i + 1), Live: true}
		if rack != '-' {
			b.Rack = string(rack)
		}
		list = append(list, b)
	}
	return list
}

// roundRobin places a topic on brokers 1 to over.
func roundRobin(topic string, partitions, replicas, over int, bytes int64) (list []Partition) {
	for i := range partitions {
		p := Partition{Name: kafka.TopicPartition{Topic: topic, Index: int32(i)}, Bytes: bytes}
		for r := range replicas {
			p.Replicas = append(p.Replicas, kafka.NodeID((i+r)%over+1))
		}
		list = append(list, p)
	}
	return list
}

func one(index int32, bytes int64, replicas ...kafka.NodeID) Partition {
	return Partition{Name: kafka.TopicPartition{Topic: "t", Index: index}, Replicas: replicas, Bytes: bytes}
}

func applied(c Cluster, moves []Move) Cluster {
	to := map[kafka.TopicPartition][]kafka.NodeID{}
	for _, m := range moves {
		to[m.Partition] = m.To
	}
	c.Partitions = slices.Clone(c.Partitions)
	for i, p := range c.Partitions {
		if replicas, ok := to[p.Name]; ok {
			c.Partitions[i].Replicas = replicas
		}
	}
	return c
}

func copies(moves []Move) (n int) {
	for _, m := range moves {
		n += len(m.Added())
	}
	return n
}

func TestBalancedClusterNeedsNothing(t *testing.T) {
	for _, c := range []Cluster{
		{},
		{Brokers: brokers("-"), Partitions: roundRobin("t", 5, 1, 1, 1<<30)},
		{Brokers: brokers("abcabc"), Partitions: roundRobin("t", 60, 3, 6, 1<<30)},
		{Brokers: brokers("--"), Partitions: []Partition{one(0, 100<<30, 1), one(1, 0, 2)}},
		{Brokers: brokers("--"), Partitions: []Partition{one(0, 5<<20, 1), one(1, 5<<20, 1), one(2, 0, 2), one(3, 0, 2)}},
	} {
		if plan := Rebalance(c); len(plan.Moves) > 0 {
			t.Errorf("%v: moves %v", c, plan.Moves)
		}
	}
}

func TestNewBrokerGetsItsShareOfEachTopicAndNothingElseMoves(t *testing.T) {
	c := Cluster{Brokers: brokers("----")}
	for _, topic := range []string{"a", "b", "c", "d"} {
		c.Partitions = append(c.Partitions, roundRobin(topic, 60, 2, 3, 1<<30)...)
	}
	plan := Rebalance(c)
	for id, load := range plan.After {
		if want := (Load{Replicas: 120, Leaders: 60, Bytes: 120 << 30}); load != want {
			t.Errorf("broker %d: %+v, want %+v", id, load, want)
		}
	}
	if len(plan.Moves) != 120 || copies(plan.Moves) != 120 {
		t.Errorf("%d moves make %d copies, want 120", len(plan.Moves), copies(plan.Moves))
	}
	share := map[string]int{}
	for _, m := range plan.Moves {
		share[m.Partition.Topic]++
	}
	for topic, n := range share {
		if n < 26 || n > 34 {
			t.Errorf("the new broker gets %d replicas of %s, want about 30", n, topic)
		}
	}
}

func TestLargePartitionsAreSwappedForSmall(t *testing.T) {
	plan := Rebalance(Cluster{brokers("--"), []Partition{one(0, 10<<30, 1), one(1, 10<<30, 1), one(2, 1<<20, 2), one(3, 1<<20, 2)}})
	if len(plan.Moves) != 2 || plan.After[1] != plan.After[2] {
		t.Errorf("moves %v leave %v", plan.Moves, plan.After)
	}
}

func TestLeadershipPassesAlongAChainWithoutCopying(t *testing.T) {
	plan := Rebalance(Cluster{brokers("----"), []Partition{one(0, 0, 1, 2), one(1, 0, 1, 4), one(2, 0, 2, 3), one(3, 0, 4, 3)}})
	if len(plan.Moves) != 2 || copies(plan.Moves) != 0 || plan.After[1].Leaders != 1 || plan.After[3].Leaders != 1 {
		t.Errorf("moves %v leave %v", plan.Moves, plan.After)
	}
}

func TestDrainSaysWhatStaysAndWhy(t *testing.T) {
	c := Cluster{brokers("aabc"), []Partition{one(0, 0, 4, 1), one(1, 0, 4, 1, 2), one(2, 0, 4, 3), one(3, 0, 4), one(4, 0, 1)}}
	c.Brokers[2].Live, c.Brokers[3].Draining, c.Partitions[3].Offline = false, true, true
	plan := Drain(c, 4)
	want := []Stuck{{c.Partitions[1], TooFewBrokers}, {c.Partitions[2], ReplicaDown}, {c.Partitions[3], NoLeader}}
	if !reflect.DeepEqual(plan.Stuck, want) {
		t.Errorf("stuck: %v, want %v", plan.Stuck, want)
	}
	if len(plan.Moves) != 1 || !slices.Equal(plan.Moves[0].To, []kafka.NodeID{2, 1}) || plan.Narrowed != 1 {
		t.Errorf("moves %v narrow %d", plan.Moves, plan.Narrowed)
	}
}

// randomCluster has lopsided placement, and sizes that span many powers of two.
func randomCluster(rng *rand.Rand, trouble bool) Cluster {
	var c Cluster
	racks := rng.IntN(5)
	for i := range 1 + rng.IntN(9) {
		b := Broker{ID: kafka.NodeID(10 * i), Live: !trouble || rng.IntN(8) > 0, Draining: trouble && rng.IntN(6) == 0}
		if racks > 0 {
			b.Rack = fmt.Sprint(rng.IntN(racks))
		}
		c.Brokers = append(c.Brokers, b)
	}
	for topic := range rng.IntN(8) {
		over := 1 + rng.IntN(len(c.Brokers))
		replicas, scale := 1+rng.IntN(min(over, 5)), int64(1)<<rng.IntN(36)
		for index := range rng.Int32N(30) {
			p := Partition{Name: kafka.TopicPartition{Topic: fmt.Sprint("t", topic), Index: index}, Bytes: rng.Int64N(scale), Offline: trouble && rng.IntN(40) == 0}
			for _, i := range rng.Perm(over)[:replicas] {
				p.Replicas = append(p.Replicas, c.Brokers[i].ID)
			}
			c.Partitions = append(c.Partitions, p)
		}
	}
	return c
}

func (c Cluster) broker(id kafka.NodeID) Broker {
	return c.Brokers[slices.IndexFunc(c.Brokers, func(b Broker) bool { return b.ID == id })]
}

func (c Cluster) racksOf(ids []kafka.NodeID) int {
	racks := map[string]bool{}
	for _, id := range ids {
		racks[c.broker(id).Rack] = true
	}
	return len(racks)
}

func (c Cluster) openIDs() (ids []kafka.NodeID) {
	for _, b := range c.Brokers {
		if b.Live && !b.Draining {
			ids = append(ids, b.ID)
		}
	}
	return ids
}

func (c Cluster) drains(ids []kafka.NodeID) bool {
	return slices.ContainsFunc(ids, func(id kafka.NodeID) bool { return c.broker(id).Draining })
}

func eachSeed(t *testing.T, check func(t *testing.T, rng *rand.Rand)) {
	for seed := uint64(0); seed < 1000 && !t.Failed(); seed++ {
		if check(t, rand.New(rand.NewPCG(seed, 0))); t.Failed() {
			t.Logf("seed %d", seed)
		}
	}
}

func TestPlansAreSafeRepeatableAndFinal(t *testing.T) {
	for name, planner := range map[string]func(Cluster) Plan{"rebalance": Rebalance, "drain": func(c Cluster) Plan { return Drain(c, 0) }} {
		t.Run(name, func(t *testing.T) {
			eachSeed(t, func(t *testing.T, rng *rand.Rand) {
				c := randomCluster(rng, true)
				c.Brokers[0].Draining = c.Brokers[0].Draining || name == "drain"
				toEmpty := func(ids []kafka.NodeID) bool { return c.drains(ids) && (name != "drain" || slices.Contains(ids, 0)) }
				plan, open := planner(c), c.openIDs()
				for _, m := range plan.Moves {
					p := c.Partitions[slices.IndexFunc(c.Partitions, func(p Partition) bool { return p.Name == m.Partition })]
					distinct := slices.Compact(slices.Sorted(slices.Values(m.To)))
					switch {
					case p.Offline || !slices.Equal(m.From, p.Replicas) || len(distinct) != len(m.From) || len(m.To) != len(m.From):
						t.Errorf("%v is no move for %v", m, p)
					case slices.ContainsFunc(m.To, func(id kafka.NodeID) bool { return !slices.Contains(open, id) }):
						t.Errorf("%v ends on a broker that is down or draining", m)
					case c.racksOf(m.To) < min(c.racksOf(m.From), c.racksOf(open)):
						t.Errorf("%v loses a rack", m)
					case name == "drain" && (!toEmpty(m.From) || slices.ContainsFunc(m.From, func(id kafka.NodeID) bool { return !slices.Contains(m.To, id) && !c.broker(id).Draining })):
						t.Errorf("%v is not part of a drain", m)
					}
				}
				after := applied(c, plan.Moves)
				for _, p := range after.Partitions {
					if stuck := slices.ContainsFunc(plan.Stuck, func(s Stuck) bool { return s.Name == p.Name }); stuck != toEmpty(p.Replicas) {
						t.Errorf("%v: reported as stuck: %v", p, stuck)
					}
				}
				if again := planner(after); len(again.Moves) > 0 || !reflect.DeepEqual(again.Before, plan.After) {
					t.Errorf("a second plan starts from %v, not %v, or moves %v", again.Before, plan.After, again.Moves)
				}
				slices.Reverse(c.Brokers)
				rng.Shuffle(len(c.Partitions), reflect.Swapper(c.Partitions))
				if !reflect.DeepEqual(planner(c), plan) {
					t.Error("the order of the input changes the plan")
				}
			})
		})
	}
}

func TestRebalanceUsesEveryRackAndEvensEach(t *testing.T) {
	eachSeed(t, func(t *testing.T, rng *rand.Rand) {
		c := randomCluster(rng, false)
		plan := Rebalance(c)
		for _, p := range applied(c, plan.Moves).Partitions {
			if want := min(len(p.Replicas), c.racksOf(c.openIDs())); c.racksOf(p.Replicas) != want {
				t.Errorf("%v is not in %d racks", p, want)
			}
			for _, id := range p.Replicas {
				if plan.After[p.Replicas[0]].Leaders > plan.After[id].Leaders+1 {
					t.Errorf("%v should be led by %d: %v", p, id, plan.After)
				}
			}
		}
		for _, a := range c.Brokers {
			for _, b := range c.Brokers {
				if a.Rack == b.Rack && plan.After[a.ID].Replicas > plan.After[b.ID].Replicas+1 {
					t.Errorf("brokers %d and %d are uneven: %v", a.ID, b.ID, plan.After)
				}
			}
		}
	})
}

// grown is a cluster of mixed sizes whose last brokers have just joined.
func grown(rng *rand.Rand, racks string, joined, partitions int) Cluster {
	c := Cluster{brokers(racks), roundRobin("t", partitions, 3, len(racks)-joined, 0)}
	for i := range c.Partitions {
		c.Partitions[i].Bytes = rng.Int64N(1 << (24 + rng.IntN(8)))
	}
	return c
}

func TestGrowingEvensBytesWithFewCopies(t *testing.T) {
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 0))
		plan := Rebalance(grown(rng, "--------", 2, 400))
		var sizes []int64
		for _, load := range plan.After {
			sizes = append(sizes, load.Bytes)
		}
		if float64(slices.Max(sizes)) > 1.12*float64(slices.Min(sizes)) {
			t.Errorf("seed %d: the brokers hold %v bytes", seed, sizes)
		}
		// The two new brokers need 300 replicas between them.
		if n := copies(plan.Moves); n > 330 {
			t.Errorf("seed %d: %d copies", seed, n)
		}
	}
}

func TestWavesAreBoundedAndLoseNothing(t *testing.T) {
	c := grown(rand.New(rand.NewPCG(1, 0)), "----------", 6, 3000)
	c.Partitions[0].Bytes = 2 * maxWaveBytes
	c.Brokers[0].Draining = true
	moves := Rebalance(c).Moves
	var all []Move
	for rest := moves; len(rest) > 0; {
		var wave []Move
		if wave, rest = NextWave(rest); len(wave) == 0 || len(wave) > maxWaveMoves {
			t.Fatalf("a wave of %d", len(wave))
		}
		count, bytes := map[kafka.NodeID]int{}, map[kafka.NodeID]int64{}
		for _, m := range wave {
			for _, id := range m.Added() {
				count[id]++
				if bytes[id] += m.Bytes; count[id] > maxWaveCopies || count[id] > 1 && bytes[id] > maxWaveBytes {
					t.Fatalf("broker %d receives %d replicas of %d bytes", id, count[id], bytes[id])
				}
			}
		}
		all = append(all, wave...)
	}
	slices.SortFunc(all, func(a, b Move) int { return compareNames(a.Partition, b.Partition) })
	if !reflect.DeepEqual(all, moves) {
		t.Error("the waves are not the plan")
	}
}

func BenchmarkRebalance100kPartitions(b *testing.B) {
	for name, c := range map[string]struct {
		racks  string
		joined int
	}{
		"3 to 4 brokers":   {"----", 1},
		"a rack is added":  {"ababababababcccccc", 6},
		"60 to 90 brokers": {strings.Repeat("abcabd", 15), 30},
	} {
		cluster := grown(rand.New(rand.NewPCG(1, 0)), c.racks, c.joined, 100_000)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(float64(copies(Rebalance(cluster).Moves)), "copies")
			}
		})
	}
}
