package metadata

import (
	"slices"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
)

// Cordoned reports whether a person has closed all the broker's data directories
// to new replicas, as a drain does.
func (im *Image) Cordoned(id kafka.NodeID) bool {
	b, _ := im.Broker(id)
	closed := im.cordonedDirs(id)
	return slices.Contains(closed, config.AllDirs) ||
		len(b.Dirs) > 0 && !slices.ContainsFunc(b.Dirs, func(dir string) bool { return !slices.Contains(closed, dir) })
}

// DirCordoned reports whether a data directory is closed to new replicas.
func (im *Image) DirCordoned(id kafka.NodeID, dir string) bool {
	closed := im.cordonedDirs(id)
	return slices.Contains(closed, config.AllDirs) || slices.Contains(closed, dir)
}

func (im *Image) cordonedDirs(id kafka.NodeID) []string {
	if list, ok := im.brokerConfigs[id][config.CordonKey]; ok {
		return config.CordonedDirs(list)
	}
	b, _ := im.Broker(id)
	return b.CordonedDirs
}
