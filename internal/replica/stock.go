package replica

import (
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

// takeStock matches the stores against the first image. A log is deleted only if
// the image says that its topic was. Any other that it lacks is set aside.
func (m *Manager) takeStock(image *metadata.Image) holdings {
	h := holdings{logs: map[kafka.PartitionID]*log.Log{}, strays: map[kafka.PartitionID]*log.Store{}}
	wanted := func(id kafka.PartitionID, name kafka.TopicPartition) bool {
		t := image.TopicByID(id.Topic)
		return t != nil && t.Name == name.Topic && int(id.Index) < len(t.Partitions) && h.logs[id] == nil && h.strays[id] == nil
	}
	for _, store := range m.opts.Stores {
		var deleted, unknown []*log.Log
		for _, l := range store.Logs() {
			switch {
			case wanted(l.ID(), l.Name()):
				h.logs[l.ID()] = l
			case image.WasDeleted(l.ID().Topic):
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
			if wanted(stray.ID, stray.Name) {
				h.strays[stray.ID] = store
			} else {
				m.report("cannot set a directory aside", store.SetAsideStray(stray, unexplained))
			}
		}
	}
	return h
}
