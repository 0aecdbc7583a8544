package metadata

import (
	"strings"

	"github.com/klamm-io/klamm/internal/kafka"
)

// Cordoned reports whether a person has closed the broker to new replicas, as a
// drain does.
func (im *Image) Cordoned(id kafka.NodeID) bool {
	return strings.TrimSpace(im.brokerConfigs[id]["cordoned.log.dirs"]) == "*"
}
