// Package balance plans the moves that spread replicas evenly over brokers. It
// does no I/O, and the same cluster always gives the same plan.
//
// The aims rank in this order: draining brokers hold nothing; a partition's
// replicas are spread over racks; brokers hold as many replicas as each other;
// they hold about as many bytes; they are the preferred leader equally often. A
// step serves one aim and harms none above it, and planning ends when no step is
// left. So it always ends, and planning again afterwards finds nothing to do.
package balance

import (
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
)

// Broker is a place for replicas.
type Broker struct {
	ID   kafka.NodeID
	Rack string // brokers with none count as one rack
	// A broker that is not live is given nothing. Unless it is draining, its
	// partitions stay as they are, because a move ends only once every replica
	// that it keeps is in sync.
	Live bool
	// A draining broker gives up all that it holds.
	Draining bool
}

// Partition is a partition as it is placed now.
type Partition struct {
	Name kafka.TopicPartition
	// Replicas has the preferred leader first. One on a broker that is not listed
	// counts as on a broker that is not live.
	Replicas []kafka.NodeID
	Bytes    int64 // of one replica
	// Offline says that there is no leader to copy from.
	Offline bool
}

// Cluster is what a plan starts from. The order of its lists does not matter.
type Cluster struct {
	Brokers    []Broker
	Partitions []Partition
}

// Move gives a partition other replicas, or another preferred leader.
type Move struct {
	Partition kafka.TopicPartition
	From, To  []kafka.NodeID
	Bytes     int64 // of one replica
}

// Added returns the brokers that must copy the partition.
func (m Move) Added() []kafka.NodeID {
	return slices.DeleteFunc(slices.Clone(m.To), func(id kafka.NodeID) bool { return slices.Contains(m.From, id) })
}

// Obstacle is why a replica cannot leave a draining broker.
type Obstacle int

// The obstacles.
const (
	// TooFewBrokers: every broker that could take it holds the partition already.
	TooFewBrokers Obstacle = iota + 1
	// NoLeader: there is nothing to copy from.
	NoLeader
	// ReplicaDown: another of the partition's brokers is down, and not draining.
	ReplicaDown
)

// Stuck is a partition that stays on a draining broker.
type Stuck struct {
	Partition
	Obstacle Obstacle
}

// Load is what a broker carries.
type Load struct {
	Replicas int
	Leaders  int // partitions whose preferred leader it is
	Bytes    int64
}

// Plan is what to do, and what comes of it.
type Plan struct {
	Moves []Move  // by topic and partition
	Stuck []Stuck // likewise
	// Before and After have every broker that is listed or holds a replica.
	Before, After map[kafka.NodeID]Load
	// Widened counts the partitions that end up better spread over racks, and
	// Narrowed those that end up worse. Only a drain that leaves no choice narrows.
	Widened, Narrowed int
}

// Rebalance plans for all of the aims.
func Rebalance(c Cluster) Plan {
	l := newLayout(c)
	l.evacuate(func(b *broker) bool { return b.Draining })
	l.repairRacks()
	for l.evenCounts() || l.evenBytes() {
	}
	l.evenLeaders(func(*partition) bool { return true })
	return l.plan()
}

// Drain plans to empty one of the draining brokers, and touches only the
// partitions that it holds. Those leave every draining broker.
func Drain(c Cluster, id kafka.NodeID) Plan {
	l := newLayout(c)
	l.evacuate(func(b *broker) bool { return b.Draining && b.ID == id })
	l.evenLeaders((*partition).moved)
	return l.plan()
}
