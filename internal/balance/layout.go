package balance

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/kafka"
)

// layout is the cluster as the plan so far leaves it.
type layout struct {
	brokers    []*broker
	open       []*broker // those that may be given replicas, by id
	partitions []*partition
	before     map[kafka.NodeID]Load
	stuck      []Stuck
}

type broker struct {
	Broker
	Load
	rack  int // Rack, as a number that is quicker to compare
	index int // in layout.open, or -1
}

func (b *broker) isOpen() bool { return b.index >= 0 }

type partition struct {
	Partition
	was, on []*broker
	// turn orders the partitions so that any run of them takes about the same
	// share of each topic. A new broker is then not handed one whole topic.
	turn uint64
}

func newLayout(c Cluster) *layout {
	l := &layout{partitions: make([]*partition, len(c.Partitions))}
	byID, racks := map[kafka.NodeID]*broker{}, map[string]int{}
	add := func(listed Broker) {
		if _, ok := racks[listed.Rack]; !ok {
			racks[listed.Rack] = len(racks)
		}
		b := &broker{Broker: listed, rack: racks[listed.Rack], index: -1}
		byID[b.ID], l.brokers = b, append(l.brokers, b)
		if b.Live && !b.Draining {
			b.index, l.open = len(l.open), append(l.open, b)
		}
	}
	for _, b := range slices.SortedFunc(slices.Values(c.Brokers), func(a, b Broker) int { return cmp.Compare(a.ID, b.ID) }) {
		add(b)
	}
	for i, given := range c.Partitions {
		p := &partition{Partition: given, on: make([]*broker, len(given.Replicas)), turn: turn(given.Name)}
		for slot, id := range given.Replicas {
			if byID[id] == nil {
				add(Broker{ID: id})
			}
			p.on[slot] = byID[id]
			p.count(slot, +1)
		}
		p.was, l.partitions[i] = slices.Clone(p.on), p
	}
	slices.SortFunc(l.partitions, func(a, b *partition) int {
		if a.turn != b.turn {
			return cmp.Compare(a.turn, b.turn)
		}
		return compareNames(a.Name, b.Name)
	})
	l.before = l.loads()
	return l
}

// turn steps round a circle by the golden ratio, which spaces a topic's
// partitions evenly however many there are.
func turn(name kafka.TopicPartition) uint64 {
	const goldenRatio = 0x9e3779b97f4a7c15
	h := fnv.New64a()
	_, _ = h.Write([]byte(name.Topic)) // a hash never fails
	return (h.Sum64() + uint64(name.Index)) * goldenRatio
}

func compareNames(a, b kafka.TopicPartition) int {
	return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
}

// count adds a replica to its broker's load, or with -1 takes it away.
func (p *partition) count(slot, sign int) {
	b := p.on[slot]
	b.Replicas += sign
	b.Bytes += int64(sign) * p.Bytes
	if slot == 0 {
		b.Leaders += sign
	}
}

func (p *partition) put(slot int, b *broker) {
	p.count(slot, -1)
	p.on[slot] = b
	p.count(slot, +1)
}

func (p *partition) move(from, to *broker) { p.put(slices.Index(p.on, from), to) }

func (p *partition) holds(b *broker) bool { return slices.Contains(p.on, b) }

func (p *partition) moved() bool { return !slices.Equal(p.was, p.on) }

// free reports whether the partition may be moved for the sake of evenness.
func (p *partition) free() bool {
	return !p.Offline && len(p.on) > 0 && !slices.ContainsFunc(p.on, func(b *broker) bool { return !b.isOpen() })
}

func (l *layout) loads() map[kafka.NodeID]Load {
	loads := make(map[kafka.NodeID]Load, len(l.brokers))
	for _, b := range l.brokers {
		loads[b.ID] = b.Load
	}
	return loads
}

// total returns the load of all brokers together. No move changes it.
func (l *layout) total() (sum Load) {
	for _, b := range l.brokers {
		sum.Replicas += b.Replicas
		sum.Bytes += b.Bytes
	}
	return sum
}

func (l *layout) plan() Plan {
	plan := Plan{Stuck: l.stuck, Before: l.before, After: l.loads()}
	for _, p := range l.partitions {
		// The order of the followers is not worth a move.
		if !p.moved() || p.on[0] == p.was[0] && !slices.ContainsFunc(p.was, func(b *broker) bool { return !p.holds(b) }) {
			continue
		}
		to := make([]kafka.NodeID, len(p.on))
		for slot, b := range p.on {
			to[slot] = b.ID
		}
		plan.Moves = append(plan.Moves, Move{Partition: p.Name, From: p.Replicas, To: to, Bytes: p.Bytes})
		switch was, is := crowding(p.was), crowding(p.on); {
		case is < was:
			plan.Widened++
		case is > was:
			plan.Narrowed++
		}
	}
	slices.SortFunc(plan.Moves, func(a, b Move) int { return compareNames(a.Partition, b.Partition) })
	slices.SortFunc(plan.Stuck, func(a, b Stuck) int { return compareNames(a.Name, b.Name) })
	return plan
}
