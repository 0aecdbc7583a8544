package assign

import (
	"cmp"
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
)

// Uniform makes the members' numbers of partitions as even as their
// subscriptions allow, and leaves partitions where they were as far as it can.
// If all read the same topics, no even assignment moves fewer.
func Uniform(members []Member) [][]kafka.PartitionID {
	line := lineUp(members)
	pools, poolOf := formPools(members, line)
	hands := make([]*hand, len(line))
	for position := range hands {
		hands[position] = &hand{position: position, wants: newPoolSet(len(pools)), has: newPoolSet(len(pools))}
	}
	taken := make(map[kafka.TopicID][]bool, len(poolOf))
	for i, p := range pools {
		for _, position := range p.takers {
			hands[position].wants.add(i)
		}
		for _, t := range p.topics {
			taken[t.ID] = make([]bool, t.Partitions)
		}
	}

	for position, h := range hands {
		// A hand gives up its last partitions first. In this order they come from
		// all of its topics, so each topic stays spread over the members.
		previous := slices.Clone(members[line[position]].Previous)
		slices.SortFunc(previous, func(a, b kafka.PartitionID) int { return cmp.Or(cmp.Compare(a.Index, b.Index), Compare(a, b)) })
		for _, p := range previous {
			if t := taken[p.Topic]; p.Index >= 0 && int(p.Index) < len(t) && !t[p.Index] && h.wants.contains(poolOf[p.Topic]) {
				t[p.Index] = true
				h.take(poolOf[p.Topic], p)
			}
		}
	}
	deal(pools, hands, taken)
	level(pools, hands)

	shares := make([][]kafka.PartitionID, len(members))
	for position, h := range hands {
		share := slices.Grow([]kafka.PartitionID(nil), h.load)
		for _, partitions := range h.partitions {
			share = append(share, partitions...)
		}
		slices.SortFunc(share, Compare)
		shares[line[position]] = share
	}
	return shares
}

// deal gives each partition that is not taken to a subscriber with the fewest.
// Pools with few subscribers go first, as they leave the least choice.
func deal(pools []pool, hands []*hand, taken map[kafka.TopicID][]bool) {
	order := make([]int, len(pools))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return len(pools[a].takers) - len(pools[b].takers) })
	for _, i := range order {
		var takers ranking
		for _, t := range pools[i].topics {
			for index, kept := range taken[t.ID] {
				if kept {
					continue
				}
				if takers == nil {
					for _, position := range pools[i].takers {
						takers = append(takers, hands[position])
					}
					takers.sort()
				}
				h := takers[0]
				takers.willGain(h)
				h.take(i, kafka.PartitionID{Topic: t.ID, Index: int32(index)})
			}
		}
	}
}
