package replica

import (
	"cmp"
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

// Intact returns the partitions of which the stores have lost nothing. The
// controller must not count on the broker for any other. A log in a stale store is
// not among them, nor one of which there are two.
func Intact(stores []*log.Store, stale map[*log.Store]bool) (intact []kafka.PartitionID) {
	for id, logs := range copies(stores) {
		if _, inDoubt := logs[0].Doubt(); len(logs) == 1 && !inDoubt && !stale[logs[0].Store()] {
			intact = append(intact, id)
		}
	}
	return intact
}

func copies(stores []*log.Store) map[kafka.PartitionID][]*log.Log {
	all := map[kafka.PartitionID][]*log.Log{}
	for _, store := range stores {
		for _, l := range store.Logs() {
			all[l.ID()] = append(all[l.ID()], l)
		}
	}
	return all
}

// freshest picks the copy that the broker last ran with, or else the fullest.
func (m *Manager) freshest(logs []*log.Log) *log.Log {
	return slices.MaxFunc(logs, func(a, b *log.Log) int {
		if stale := m.opts.Stale[a.Store()]; stale != m.opts.Stale[b.Store()] {
			if stale {
				return -1
			}
			return 1
		}
		endA, endB := a.Offsets().End, b.Offsets().End
		return cmp.Or(cmp.Compare(a.EpochAt(endA), b.EpochAt(endB)), cmp.Compare(endA, endB))
	})
}

// takeStock matches the stores against the first image. A log is deleted only if
// the image says that its topic was, or that the partition has moved to other
// brokers, who then had this log to copy. Any other that it lacks is set aside.
func (m *Manager) takeStock(image *metadata.Image) holdings {
	all := copies(m.opts.Stores)
	h := holdings{logs: map[kafka.PartitionID]*log.Log{}, strays: map[kafka.PartitionID]*log.Store{}}
	lookUp := func(id kafka.PartitionID, name kafka.TopicPartition) (known, ours bool) {
		t := image.StoredTopic(id.Topic)
		known = t != nil && mayHaveHad(image, t, name.Topic) && int(id.Index) < len(t.Partitions)
		return known, known && slices.Contains(t.Partitions[id.Index].Replicas, m.self.ID)
	}
	for _, store := range m.opts.Stores {
		var deleted, unknown []*log.Log
		for _, l := range store.Logs() {
			switch known, ours := lookUp(l.ID(), l.Name()); {
			case ours && l == m.freshest(all[l.ID()]):
				h.logs[l.ID()] = l
			case known && !ours && !m.opts.Stale[store] && !m.opts.Unproven[store], image.WasDeleted(l.ID().Topic):
				deleted = append(deleted, l)
			default:
				unknown = append(unknown, l)
			}
		}
		m.report("cannot delete partitions", store.Delete(deleted))
		m.report("cannot set partitions aside", store.SetAside(unknown, unexplained))
	}
	specs := map[kafka.PartitionID]log.Spec{}
	for _, store := range m.opts.Stores {
		strays, err := store.Strays()
		m.report("cannot list a data directory", err)
		for _, stray := range strays {
			if _, ours := lookUp(stray.ID, stray.Name); ours && h.logs[stray.ID] == nil && h.strays[stray.ID] == nil {
				h.strays[stray.ID], specs[stray.ID] = store, stray
			} else {
				m.report("cannot set a directory aside", store.SetAsideStray(stray, unexplained))
			}
		}
	}
	m.shelveFound(image, h, specs)
	return h
}
