package replica

import (
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/metadata"
)

// holdings are what the stores have at the start, as far as metadata explains it.
type holdings struct {
	logs map[kafka.PartitionID]*log.Log
	// strays are directories that a store's manifest does not list.
	strays map[kafka.PartitionID]*log.Store
}

const unexplained = "the cluster's metadata has no such partition on this broker, or another data directory has it"

// Intact returns the partitions of which this broker has lost nothing. The
// controller must not count on it for any other. Call it before the first Apply.
func (m *Manager) Intact() (intact []kafka.PartitionID) {
	for _, store := range m.opts.Stores {
		for _, l := range store.Logs() {
			if _, inDoubt := l.Doubt(); !inDoubt {
				intact = append(intact, l.ID())
			}
		}
	}
	return intact
}

// takeStock matches the stores against the first image. A log is deleted only if
// the image says that its topic was, or that the partition is on other brokers.
// Any other that it lacks is set aside.
func (m *Manager) takeStock(image *metadata.Image) holdings {
	h := holdings{logs: map[kafka.PartitionID]*log.Log{}, strays: map[kafka.PartitionID]*log.Store{}}
	lookUp := func(id kafka.PartitionID, name kafka.TopicPartition) (known, ours bool) {
		t := image.TopicByID(id.Topic)
		known = t != nil && t.Name == name.Topic && int(id.Index) < len(t.Partitions)
		return known, known && slices.Contains(t.Partitions[id.Index].Replicas, m.self.ID)
	}
	for _, store := range m.opts.Stores {
		var deleted, unknown []*log.Log
		for _, l := range store.Logs() {
			switch known, ours := lookUp(l.ID(), l.Name()); {
			case ours && h.logs[l.ID()] == nil:
				h.logs[l.ID()] = l
			case known && !ours, image.WasDeleted(l.ID().Topic):
				deleted = append(deleted, l)
			default:
				unknown = append(unknown, l)
			}
		}
		m.report("cannot delete partitions", store.Delete(deleted))
		m.report("cannot set partitions aside", store.SetAside(unknown, unexplained))
	}
	for _, store := range m.opts.Stores {
		strays, err := store.Strays()
		m.report("cannot list a data directory", err)
		for _, stray := range strays {
			if _, ours := lookUp(stray.ID, stray.Name); ours && h.logs[stray.ID] == nil && h.strays[stray.ID] == nil {
				h.strays[stray.ID] = store
			} else {
				m.report("cannot set a directory aside", store.SetAsideStray(stray, unexplained))
			}
		}
	}
	return h
}
