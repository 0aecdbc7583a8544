package controller

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
)

const cleanupPolicy = "cleanup.policy"

// isReserved reports whether clients may not create the topic. One made with a
// client's settings would be of no use to the feature that it belongs to, and one
// that collides with an internal topic would keep that from being made.
func isReserved(name string) bool {
	canonical := strings.ReplaceAll(name, ".", "_")
	return name != kafka.OffsetsTopic && (canonical == "__cluster_metadata" || kafka.IsInternalTopic(canonical))
}

// checkKeepsGroups refuses settings under which the offsets topic would expire
// live groups or grow without end.
func checkKeepsGroups(configs map[string]string) error {
	// The topic must have a policy of its own, since the brokers' can change.
	if items := listItems(configs[cleanupPolicy]); len(items) != 1 || items[0] != "compact" {
		return kafka.Errorf(kerr.PolicyViolation, "%s must keep %s=compact, or consumer groups would lose their offsets", kafka.OffsetsTopic, cleanupPolicy)
	}
	return nil
}
