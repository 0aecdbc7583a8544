package assign

import (
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
)

// Range gives each subscriber of a topic a run of its partitions, of which the
// first runs may be one longer. Topics with the same subscribers and as many
// partitions are cut alike, so a member can join them by key.
func Range(members []Member) [][]kafka.PartitionID {
	line := lineUp(members)
	pools, _ := formPools(members, line)
	shares := make([][]kafka.PartitionID, len(members))
	for _, p := range pools {
		takers := int32(len(p.takers))
		for _, t := range p.topics {
			next := int32(0)
			for turn := range min(takers, t.Partitions) {
				end := next + t.Partitions/takers
				if turn < t.Partitions%takers {
					end++
				}
				for place := line[p.takers[turn]]; next < end; next++ {
					shares[place] = append(shares[place], kafka.PartitionID{Topic: t.ID, Index: next})
				}
			}
		}
	}
	for _, share := range shares {
		slices.SortFunc(share, Compare)
	}
	return shares
}
