package assign

import (
	"bytes"
	"maps"
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
)

// A pool is the topics that have the same subscribers. A group in which all
// read the same topics has one.
type pool struct {
	topics []Topic
	// takers are the subscribers, as ascending positions in the line.
	takers []int
}

// formPools returns the pools in the order of their first topics' ids, and the
// place among them of each topic's pool.
func formPools(members []Member, line []int) ([]pool, map[kafka.TopicID]int) {
	// Each subscription splits every set of topics into those it has and the rest.
	type labelled struct {
		Topic
		label int
	}
	topics := make(map[kafka.TopicID]labelled)
	poolsOf := make(map[*Subscription][]int)
	labels := 0
	for _, m := range members {
		if _, seen := poolsOf[m.Subscription]; seen {
			continue
		}
		poolsOf[m.Subscription] = nil
		split := make(map[int]int)
		for _, t := range m.Subscription.Topics {
			old := topics[t.ID].label
			if split[old] == 0 {
				labels++
				split[old] = labels
			}
			topics[t.ID] = labelled{t, split[old]}
		}
	}

	var pools []pool
	byLabel, byTopic := make(map[int]int), make(map[kafka.TopicID]int, len(topics))
	for _, id := range slices.SortedFunc(maps.Keys(topics), func(a, b kafka.TopicID) int { return bytes.Compare(a[:], b[:]) }) {
		t := topics[id]
		p, known := byLabel[t.label]
		if !known {
			p, byLabel[t.label] = len(pools), len(pools)
			pools = append(pools, pool{})
		}
		pools[p].topics, byTopic[id] = append(pools[p].topics, t.Topic), p
	}
	for s := range poolsOf {
		for _, t := range s.Topics {
			if p := byTopic[t.ID]; pools[p].topics[0].ID == t.ID {
				poolsOf[s] = append(poolsOf[s], p)
			}
		}
	}
	for position, place := range line {
		for _, p := range poolsOf[members[place].Subscription] {
			pools[p].takers = append(pools[p].takers, position)
		}
	}
	return pools, byTopic
}
