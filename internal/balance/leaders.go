package balance

import (
	"cmp"
	"slices"
)

// handovers lists, for each pair of brokers, partitions in which the first is or
// was the preferred leader and the second a follower.
type handovers struct {
	layout *layout
	byPair [][]*partition
}

// evenLeaders makes brokers the preferred leader as equally often as the
// placement allows, by reordering the replicas of the partitions that match.
func (l *layout) evenLeaders(match func(*partition) bool) {
	h := handovers{l, make([][]*partition, len(l.open)*len(l.open))}
	// The last listed are used first, and a partition that moves anyway costs nothing more.
	for _, moved := range []bool{false, true} {
		for _, p := range l.partitions {
			if p.moved() == moved && p.free() && match(p) {
				h.add(p)
			}
		}
	}
	// Once the busiest broker can shed nothing, no later handover changes that.
	for rest := slices.Clone(l.open); len(rest) > 0; {
		busiest := slices.MaxFunc(rest, byLeaders)
		if !h.shed(busiest) {
			rest = slices.DeleteFunc(rest, func(b *broker) bool { return b == busiest })
		}
	}
}

func byLeaders(a, b *broker) int { return cmp.Compare(a.Leaders, b.Leaders) }

func (h handovers) add(p *partition) {
	for _, follower := range p.on[1:] {
		pair := h.layout.pair(p.on[0], follower)
		h.byPair[pair] = append(h.byPair[pair], p)
	}
}

// next returns a partition whose leadership from can hand to to, or nil.
func (h handovers) next(from, to *broker) *partition {
	list := &h.byPair[h.layout.pair(from, to)]
	for ; len(*list) > 0; *list = (*list)[:len(*list)-1] {
		if p := (*list)[len(*list)-1]; p.on[0] == from {
			return p
		}
	}
	return nil
}

// shed passes one leadership to the least busy broker within reach, if that has
// at least two fewer. Where the two share no partition, it goes by the shortest
// chain of brokers that each take one and give one.
func (h handovers) shed(start *broker) bool {
	open := h.layout.open
	fewest := slices.MinFunc(open, byLeaders).Leaders
	giver, end := make([]*broker, len(open)), start
	giver[start.index] = start
	for queue := []*broker{start}; len(queue) > 0 && end.Leaders > fewest; queue = queue[1:] {
		for _, to := range open {
			if giver[to.index] == nil && h.next(queue[0], to) != nil {
				giver[to.index], queue = queue[0], append(queue, to)
				if to.Leaders < end.Leaders {
					end = to
				}
			}
		}
	}
	if start.Leaders-end.Leaders < 2 {
		return false
	}
	for to := end; to != start; to = giver[to.index] {
		from := giver[to.index]
		p := h.next(from, to)
		p.put(slices.Index(p.on, to), from)
		p.put(0, to)
		h.add(p)
	}
	return true
}
