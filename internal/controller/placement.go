package controller

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

// place deals the replicas of new partitions round the brokers, from a random one.
func (d *draft) place(topic string, partitions, factor int) ([][]kafka.NodeID, error) {
	brokers := d.image.Brokers()
	if factor > len(brokers) {
		return nil, kafka.Errorf(kerr.InvalidReplicationFactor, "cannot create %q with %d replicas: %s", topic, factor, brokersUp(brokers))
	}
	start := d.rng.IntN(len(brokers))
	placed := make([][]kafka.NodeID, partitions)
	for p := range placed {
		placed[p] = make([]kafka.NodeID, factor)
		for r := range factor {
			placed[p][r] = brokers[(start+p+r)%len(brokers)].ID
		}
	}
	return placed, nil
}

func brokersUp(brokers []metadata.Broker) string {
	ids := make([]string, len(brokers))
	for i, b := range brokers {
		ids[i] = strconv.Itoa(int(b.ID))
	}
	switch len(ids) {
	case 0:
		return "no broker is up"
	case 1:
		return "only 1 broker is up (id " + ids[0] + ")"
	default:
		return fmt.Sprintf("only %d brokers are up (ids %s)", len(ids), strings.Join(ids, ", "))
	}
}

// checkPlacement checks the replicas that a client chose for the partitions
// numbered from first.
func (d *draft) checkPlacement(topic string, first int, placed [][]kafka.NodeID, factor int) error {
	for i, replicas := range placed {
		if fault := d.placementFault(replicas, factor); fault != "" {
			return kafka.Errorf(kerr.InvalidReplicaAssignment, "the assignment for partition %d of %q %s", first+i, topic, fault)
		}
	}
	return nil
}

func (d *draft) placementFault(replicas []kafka.NodeID, factor int) string {
	if len(replicas) == 0 {
		return "names no broker"
	}
	for i, id := range replicas {
		if _, ok := d.image.Broker(id); !ok {
			return fmt.Sprintf("names broker %d: %s", id, brokersUp(d.image.Brokers()))
		}
		if slices.Contains(replicas[:i], id) {
			return fmt.Sprintf("names broker %d twice", id)
		}
	}
	if len(replicas) != factor {
		return fmt.Sprintf("has %d replicas, and partition 0 has %d", len(replicas), factor)
	}
	return ""
}

func newPartition(replicas []kafka.NodeID) metadata.Partition {
	return metadata.Partition{Replicas: replicas, ISR: replicas, Leader: replicas[0]}
}
