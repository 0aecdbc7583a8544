package controller

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

// place deals the leaders of new partitions round the brokers, from a random one,
// and gives each followers in other racks. Brokers that are down or cordoned are
// used only when the others are too few.
func (d *draft) place(topic string, partitions, factor int) ([][]kafka.NodeID, error) {
	up, down, cordoned := d.candidates()
	if len(up) == 0 {
		up = slices.DeleteFunc(slices.Clone(cordoned), func(b metadata.Broker) bool { return !b.Active() })
		cordoned = slices.DeleteFunc(cordoned, metadata.Broker.Active)
	}
	if len(up) == 0 || factor > len(d.image.Brokers()) {
		return nil, kafka.Errorf(kerr.InvalidReplicationFactor, "cannot create %q with %d replicas: %s", topic, factor, brokersUp(d.image.Brokers()))
	}
	ring := alternateRacks(up)
	start, shift := d.rng.IntN(len(ring)), d.rng.IntN(1<<16)
	placed := make([][]kafka.NodeID, partitions)
	for p := range placed {
		first := (start + p) % len(ring)
		chosen := []metadata.Broker{ring[first]}
		// Each round of the ring gives a leader another first follower, so that its
		// partitions fail over to different brokers.
		chosen = addFollowers(chosen, slices.Concat(ring[first+1:], ring[:first]), factor, shift+p/len(ring))
		for _, reserve := range [][]metadata.Broker{down, cordoned} {
			if len(chosen) < factor {
				chosen = addFollowers(chosen, slices.Clone(reserve), factor, shift+p)
			}
		}
		for _, b := range chosen {
			placed[p] = append(placed[p], b.ID)
		}
	}
	return placed, nil
}

// candidates sorts the brokers by how fit they are for new replicas.
func (d *draft) candidates() (up, down, cordoned []metadata.Broker) {
	for _, b := range d.image.Brokers() {
		switch {
		case d.image.Cordoned(b.ID):
			cordoned = append(cordoned, b)
		case b.Active():
			up = append(up, b)
		default:
			down = append(down, b)
		}
	}
	return up, down, cordoned
}

// alternateRacks orders brokers so that neighbours are in different racks.
func alternateRacks(brokers []metadata.Broker) []metadata.Broker {
	byRack := map[string][]metadata.Broker{}
	for _, b := range brokers {
		byRack[b.Rack] = append(byRack[b.Rack], b)
	}
	racks := slices.Sorted(maps.Keys(byRack))
	ring := make([]metadata.Broker, 0, len(brokers))
	for turn := 0; len(ring) < len(brokers); turn++ {
		for _, rack := range racks {
			if turn < len(byRack[rack]) {
				ring = append(ring, byRack[rack][turn])
			}
		}
	}
	return ring
}

// addFollowers moves brokers from spare, which it uses up, to chosen until that
// has count. Each is from a rack that has the fewest so far: first the one that
// shift picks, then the next in turn.
func addFollowers(chosen, spare []metadata.Broker, count, shift int) []metadata.Broker {
	inRack := map[string]int{}
	for _, b := range chosen {
		inRack[b.Rack]++
	}
	var best []int
	for ; len(chosen) < count && len(spare) > 0; shift = 0 {
		best = append(best[:0], 0)
		for i := 1; i < len(spare); i++ {
			if n, fewest := inRack[spare[i].Rack], inRack[spare[best[0]].Rack]; n < fewest {
				best = append(best[:0], i)
			} else if n == fewest {
				best = append(best, i)
			}
		}
		i := best[shift%len(best)]
		inRack[spare[i].Rack]++
		chosen, spare = append(chosen, spare[i]), append(spare[i+1:], spare[:i]...)
	}
	return chosen
}

func brokersUp(brokers []metadata.Broker) string {
	var up, down []kafka.NodeID
	for _, b := range brokers {
		if b.Active() {
			up = append(up, b.ID)
		} else {
			down = append(down, b.ID)
		}
	}
	text := "no broker is up"
	if len(up) > 0 {
		text = "only " + countBrokers(up, "up")
	}
	if len(down) > 0 {
		text += ", and " + countBrokers(down, "down")
	}
	return text
}

func countBrokers(ids []kafka.NodeID, state string) string {
	if len(ids) == 1 {
		return fmt.Sprintf("1 broker is %s (id %d)", state, ids[0])
	}
	return fmt.Sprintf("%d brokers are %s (ids %s)", len(ids), state, joinIDs(ids))
}

func joinIDs(ids []kafka.NodeID) string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = strconv.Itoa(int(id))
	}
	return strings.Join(texts, ", ")
}

// checkPlacement checks the replicas that a client chose for the partitions
// numbered from first.
func (d *draft) checkPlacement(topic string, first int, placed [][]kafka.NodeID, factor int) error {
	for i, replicas := range placed {
		fault := d.replicasFault(replicas)
		switch {
		case fault != "":
		case len(replicas) != factor:
			fault = fmt.Sprintf("has %d replicas, and partition 0 has %d", len(replicas), factor)
		case !slices.ContainsFunc(replicas, isActive(d.image)):
			fault = "names no broker that is up: " + brokersUp(d.image.Brokers())
		default:
			continue
		}
		return kafka.Errorf(kerr.InvalidReplicaAssignment, "the assignment for partition %d of %q %s", first+i, topic, fault)
	}
	return nil
}

func (d *draft) replicasFault(replicas []kafka.NodeID) string {
	if len(replicas) == 0 {
		return "names no broker"
	}
	for i, id := range replicas {
		if _, ok := d.image.Broker(id); !ok {
			return fmt.Sprintf("names broker %d, which is not in the cluster: %s", id, brokersUp(d.image.Brokers()))
		}
		if slices.Contains(replicas[:i], id) {
			return fmt.Sprintf("names broker %d twice", id)
		}
	}
	return ""
}

// newPartition needs an active broker among the replicas.
func (d *draft) newPartition(replicas []kafka.NodeID) metadata.Partition {
	isr := keep(replicas, isActive(d.image))
	return metadata.Partition{Replicas: replicas, ISR: isr, Leader: isr[0]}
}
