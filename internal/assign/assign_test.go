package assign

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/klamm-io/klamm/internal/kafka"
)

func topic(n int, partitions int32) Topic {
	return Topic{ID: kafka.TopicID{0: byte(n >> 8), 1: byte(n)}, Partitions: partitions}
}

func subscribers(n int, topics ...Topic) []Member {
	members, s := make([]Member, n), &Subscription{Topics: topics}
	for i := range members {
		members[i] = Member{ID: fmt.Sprintf("m%04d", i), Subscription: s}
	}
	return members
}

// randomGroup has previous partitions of every kind: fair ones, ones that are
// gone or not subscribed to, and ones that two members claim.
func randomGroup(rng *rand.Rand, mixed bool) []Member {
	topics := make([]Topic, 1+rng.IntN(6))
	for i := range topics {
		topics[i] = topic(i, 1+rng.Int32N(12))
	}
	members := subscribers(1+rng.IntN(9), topics...)
	for i := range members {
		m := &members[i]
		if mixed {
			m.Subscription = &Subscription{Topics: slices.DeleteFunc(slices.Clone(topics), func(Topic) bool { return rng.IntN(5) < 3 })}
		}
		if rng.IntN(3) == 0 {
			m.InstanceID = fmt.Sprint(rng.IntN(100), "-", i)
		}
		for range rng.IntN(3) * rng.IntN(15) {
			m.Previous = append(m.Previous, kafka.PartitionID{Topic: topic(rng.IntN(7), 0).ID, Index: rng.Int32N(14) - 1})
		}
	}
	return members
}

func reads(m Member, id kafka.TopicID) bool {
	return slices.ContainsFunc(m.Subscription.Topics, func(t Topic) bool { return t.ID == id })
}

func checkWhole(t testing.TB, members []Member, shares [][]kafka.PartitionID) {
	t.Helper()
	unowned, seen := make(map[kafka.PartitionID]bool), make(map[kafka.TopicID]bool)
	for i, m := range members {
		if i > 0 && m.Subscription == members[i-1].Subscription {
			continue
		}
		for _, topic := range m.Subscription.Topics {
			for index := int32(0); !seen[topic.ID] && index < topic.Partitions; index++ {
				unowned[kafka.PartitionID{Topic: topic.ID, Index: index}] = true
			}
			seen[topic.ID] = true
		}
	}
	for i, share := range shares {
		if !slices.IsSortedFunc(share, Compare) {
			t.Fatalf("%s's partitions are out of order: %v", members[i].ID, share)
		}
		for _, p := range share {
			if !unowned[p] || !reads(members[i], p.Topic) {
				t.Fatalf("%s got %v, which is taken, unknown or not subscribed to", members[i].ID, p)
			}
			delete(unowned, p)
		}
	}
	if len(unowned) > 0 {
		t.Fatalf("%d partitions have no owner", len(unowned))
	}
}

// checkEven fails if a chain of gifts could take one partition from a member
// and add one to a member that has two fewer.
func checkEven(t *testing.T, members []Member, shares [][]kafka.PartitionID) {
	t.Helper()
	for from := range members {
		reached := []int{from}
		for i := 0; i < len(reached); i++ {
			for to, m := range members {
				if !slices.Contains(reached, to) && slices.ContainsFunc(shares[reached[i]], func(p kafka.PartitionID) bool { return reads(m, p.Topic) }) {
					reached = append(reached, to)
					if len(shares[from]) > len(shares[to])+1 {
						t.Fatalf("%s has %d partitions and could relieve itself on %s with %d", members[from].ID, len(shares[from]), m.ID, len(shares[to]))
					}
				}
			}
		}
	}
}

func adopt(members []Member, shares [][]kafka.PartitionID) {
	for i := range members {
		members[i].Previous = shares[i]
	}
}

func lost(members []Member, shares [][]kafka.PartitionID) (n int) {
	for i, m := range members {
		for _, p := range m.Previous {
			if _, kept := slices.BinarySearchFunc(shares[i], p, Compare); !kept {
				n++
			}
		}
	}
	return n
}

func forSeeds(t *testing.T, test func(*testing.T, *rand.Rand)) {
	t.Helper()
	seed := uint64(0)
	defer func() {
		if t.Failed() {
			t.Logf("seed %d", seed)
		}
	}()
	for ; seed < 2000; seed++ {
		test(t, rand.New(rand.NewPCG(seed, 0)))
	}
}

func TestEveryPartitionGoesToOneSubscriberWhateverTheOrder(t *testing.T) {
	for _, name := range []string{"uniform", "range"} {
		forSeeds(t, func(t *testing.T, rng *rand.Rand) {
			members := randomGroup(rng, rng.IntN(2) == 0)
			shares := Named(name)(members)
			checkWhole(t, members, shares)
			rng.Shuffle(len(members), func(i, j int) {
				members[i], members[j], shares[i], shares[j] = members[j], members[i], shares[j], shares[i]
			})
			for i := range members {
				topics := slices.Clone(members[i].Subscription.Topics)
				slices.Reverse(topics)
				members[i].Subscription = &Subscription{Topics: topics}
			}
			if again := Named(name)(members); !reflect.DeepEqual(again, shares) {
				t.Fatalf("%s gave %v, and in another order %v", name, shares, again)
			}
		})
	}
}

func TestUniformIsAsEvenAsSubscriptionsAllowAndThenStays(t *testing.T) {
	forSeeds(t, func(t *testing.T, rng *rand.Rand) {
		members := randomGroup(rng, rng.IntN(4) > 0)
		shares := Uniform(members)
		checkEven(t, members, shares)
		adopt(members, shares)
		if n := lost(members, Uniform(members)); n > 0 {
			t.Fatalf("%d partitions moved though nothing changed", n)
		}
	})
}

func TestUniformMovesTheFewestAmongLikeSubscribers(t *testing.T) {
	forSeeds(t, func(t *testing.T, rng *rand.Rand) {
		members := randomGroup(rng, false)
		all := slices.Concat(Uniform(members)...)
		adopt(members, make([][]kafka.PartitionID, len(members)))
		for _, p := range all {
			if i := rng.IntN(1 + rng.IntN(len(members)+1)); i < len(members) && rng.IntN(5) > 0 {
				members[i].Previous = append(members[i].Previous, p)
			}
		}
		fewest, quota, spare := 0, len(all)/len(members), len(all)%len(members)
		for _, m := range members {
			excess := max(0, len(m.Previous)-quota)
			if excess > 0 && spare > 0 {
				excess, spare = excess-1, spare-1
			}
			fewest += excess
		}
		if n := lost(members, Uniform(members)); n != fewest {
			t.Fatalf("%d partitions moved where %d would do", n, fewest)
		}
	})
}

func TestUniformSpreadsEachTopic(t *testing.T) {
	members := subscribers(2, topic(0, 4), topic(1, 4))
	members[0].Previous = Uniform(members[:1])[0]
	if got := indexes(Uniform(members)); got != "[[0 1 0 1] [2 3 2 3]]" {
		t.Fatal(got)
	}
}

func indexes(shares [][]kafka.PartitionID) string {
	all := make([][]int32, len(shares))
	for i, share := range shares {
		for _, p := range share {
			all[i] = append(all[i], p.Index)
		}
	}
	return fmt.Sprint(all)
}

func TestRangeCutsLikeTopicsAlike(t *testing.T) {
	if got := indexes(Range(subscribers(3, topic(0, 7), topic(1, 7), topic(2, 2)))); got != "[[0 1 2 0 1 2 0] [3 4 3 4 1] [5 6 5 6]]" {
		t.Fatal(got)
	}
}

func TestRangeLeavesRestartedStaticMembersTheirPartitions(t *testing.T) {
	forSeeds(t, func(t *testing.T, rng *rand.Rand) {
		members := randomGroup(rng, true)
		adopt(members, Range(members))
		for i, m := range members {
			if m.InstanceID != "" {
				members[i].ID = fmt.Sprint(rng.Uint64())
			}
		}
		if n := lost(members, Range(members)); n > 0 {
			t.Fatalf("%d partitions moved", n)
		}
	})
}

// largeGroups have 1,000 members and 50,000 partitions.
func largeGroups() map[string][]Member {
	rng := rand.New(rand.NewPCG(1, 0))
	topics := make([]Topic, 1000)
	for i := range topics {
		topics[i] = topic(i, 50)
	}
	groups := map[string][]Member{"alike": subscribers(1000, topics...), "random": subscribers(1000), "chain": subscribers(1000)}
	for i := range 1000 {
		some := slices.DeleteFunc(slices.Clone(topics), func(Topic) bool { return rng.IntN(10) > 0 })
		groups["random"][i].Subscription = &Subscription{Topics: some}
		groups["chain"][i].Subscription = &Subscription{Topics: topics[max(0, i-1):min(i+2, 1000)]}
	}
	return groups
}

func TestLargeGroupsComeOutEven(t *testing.T) {
	for name, members := range largeGroups() {
		adopt(members[:500], Uniform(members[:500]))
		shares := Uniform(members)
		checkWhole(t, members, shares)
		for i, share := range shares {
			if len(share) != 50 {
				t.Fatalf("%s: member %d has %d partitions", name, i, len(share))
			}
		}
	}
}

func BenchmarkOneOfAThousandMembersJoins(b *testing.B) {
	for shape, members := range largeGroups() {
		for _, name := range []string{"uniform", "range"} {
			adopt(members[1:], Named(name)(members[1:]))
			b.Run(name+"/"+shape, func(b *testing.B) {
				for b.Loop() {
					Named(name)(members)
				}
			})
		}
	}
}
