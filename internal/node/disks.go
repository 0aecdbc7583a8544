package node

import (
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/metadata"
)

// diskChanges is how a broker's disks differ from those of its last registration.
type diskChanges struct {
	// stale are the stores that it did not run with. Their logs may have missed
	// records that it has acknowledged since.
	stale map[*log.Store]bool
	// absent are its earlier disks that are away, for as long as one may hold a
	// partition's only copy.
	absent []string
	// replaced says that such partitions are given up, as it has none of its disks.
	replaced bool
}

// compareDisks takes the stores in the order of self's disk ids.
func (n *Node) compareDisks(image *metadata.Image, self metadata.Broker, stores []*log.Store) diskChanges {
	before, _ := image.Broker(self.ID)
	c := diskChanges{stale: map[*log.Store]bool{}}
	for i, s := range stores {
		c.stale[s] = !slices.Contains(before.DiskIDs, self.DiskIDs[i])
	}
	absent := slices.DeleteFunc(before.AllDiskIDs(), func(id string) bool { return slices.Contains(self.DiskIDs, id) })
	switch {
	case len(absent) == 0 || !lacksAnOnlyCopy(image, self.ID, stores):
	case len(absent) == len(before.AllDiskIDs()) && !n.opts.Config.Alone():
		// With none of the disks it is another machine under the same id. To claim them
		// would let it pass for a restart of a broker that still runs.
		c.replaced = true
	default:
		c.absent = absent
	}
	return c
}

func lacksAnOnlyCopy(image *metadata.Image, self kafka.NodeID, stores []*log.Store) bool {
	held := map[kafka.PartitionID]bool{}
	for _, s := range stores {
		for _, l := range s.Logs() {
			held[l.ID()] = true
		}
	}
	for t := range image.StoredTopics() {
		for i, p := range t.Partitions {
			if p.DependsOn(self) && !held[kafka.PartitionID{Topic: t.ID, Index: int32(i)}] {
				return true
			}
		}
	}
	return false
}
