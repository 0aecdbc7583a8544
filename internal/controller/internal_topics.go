package controller

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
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

// growOffsetsTopic gives the offsets topic the replicas that it lacked for want of
// brokers. It runs only as a broker comes up, so it does not fight an administrator
// who is taking replicas away.
func (d *draft) growOffsetsTopic() {
	t := d.image.Topic(kafka.OffsetsTopic)
	if t == nil {
		return
	}
	up, _, _ := d.candidates()
	want := MaxBrokers
	for _, b := range up {
		want = min(want, b.Settings.OffsetsTopicReplicas)
	}
	edits := d.editPartitions()
	for i, p := range t.Partitions {
		target := p.Target()
		var chosen []metadata.Broker
		for _, id := range target {
			b, _ := d.image.Broker(id)
			chosen = append(chosen, b)
		}
		spare := slices.DeleteFunc(slices.Clone(up), func(b metadata.Broker) bool { return slices.Contains(p.Replicas, b.ID) })
		added := addFollowers(chosen, spare, want, i)[len(target):]
		for _, b := range added {
			// Each newcomer is the preferred leader of its share of the partitions.
			at := len(target)
			if i%(len(target)+1) == len(target) {
				at = 0
			}
			target = slices.Insert(target, at, b.ID)
		}
		if len(added) > 0 {
			edits.set(t, int32(i), retargeted(p, target, d.image.MinISR(t, p)))
		}
	}
	edits.emit()
}
