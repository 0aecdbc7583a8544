package balance

import (
	"cmp"
	"slices"
)

// inRack counts the replicas in a rack.
func inRack(replicas []*broker, rack int) (n int) {
	for _, b := range replicas {
		if b.rack == rack {
			n++
		}
	}
	return n
}

// crowding is lowest when the replicas are spread evenly over many racks.
func crowding(replicas []*broker) (sum int) {
	for _, b := range replicas {
		sum += inRack(replicas, b.rack)
	}
	return sum
}

// rackGain is positive if the move spreads the partition better over racks, and
// negative if worse.
func (p *partition) rackGain(from, to *broker) int {
	if from.rack == to.rack {
		return 0
	}
	return inRack(p.on, from.rack) - 1 - inRack(p.on, to.rack)
}

// mayMove reports whether a replica can go from one broker to the other at no
// cost to the spread over racks.
func (p *partition) mayMove(from, to *broker) bool {
	return p.holds(from) && !p.holds(to) && p.rackGain(from, to) >= 0
}

// weigher returns a measure of load in which replicas and bytes count alike.
func (l *layout) weigher() func(*broker) float64 {
	total := l.total()
	perReplica, perByte := 1/float64(max(total.Replicas, 1)), 1/float64(max(total.Bytes, minGapBytes))
	return func(b *broker) float64 { return float64(b.Replicas)*perReplica + float64(b.Bytes)*perByte }
}

// bestHome returns the broker that should take over from's replica: the lightest
// of those that are best for the racks. It is nil if all hold the partition.
func (l *layout) bestHome(p *partition, from *broker, weigh func(*broker) float64) (best *broker) {
	bestGain := 0
	for _, b := range l.open {
		if p.holds(b) {
			continue
		}
		if gain := p.rackGain(from, b); best == nil || gain > bestGain || gain == bestGain && weigh(b) < weigh(best) {
			best, bestGain = b, gain
		}
	}
	return best
}

// largestFirst returns the partitions that match. Placing the large ones first
// leaves the small ones to fill the gaps.
func (l *layout) largestFirst(match func(*partition) bool) (chosen []*partition) {
	for _, p := range l.partitions {
		if match(p) {
			chosen = append(chosen, p)
		}
	}
	slices.SortStableFunc(chosen, func(a, b *partition) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return chosen
}

// evacuate takes each partition that a chosen broker holds off all of the draining
// brokers, or leaves it as it is.
func (l *layout) evacuate(chosen func(*broker) bool) {
	weigh := l.weigher()
	for _, p := range l.largestFirst(func(p *partition) bool { return slices.ContainsFunc(p.on, chosen) }) {
		if obstacle := l.obstacle(p); obstacle != 0 {
			l.stuck = append(l.stuck, Stuck{p.Partition, obstacle})
			continue
		}
		for slot, b := range p.on {
			if b.Draining {
				p.put(slot, l.bestHome(p, b, weigh))
			}
		}
		// Where two replicas left, the first was placed as if the second stayed.
		for l.spreadOnce(p, weigh, func(b *broker) bool { return !slices.Contains(p.was, b) }) {
		}
	}
}

func (l *layout) obstacle(p *partition) Obstacle {
	switch {
	case p.Offline:
		return NoLeader
	case slices.ContainsFunc(p.on, func(b *broker) bool { return !b.Live && !b.Draining }):
		return ReplicaDown
	case len(p.on) > len(l.open):
		return TooFewBrokers
	}
	return 0
}

// repairRacks spreads each partition over the racks as evenly as the brokers allow.
func (l *layout) repairRacks() {
	if !slices.ContainsFunc(l.open, func(b *broker) bool { return b.rack != l.open[0].rack }) {
		return
	}
	weigh := l.weigher()
	for _, p := range l.largestFirst(func(p *partition) bool { return p.free() && crowding(p.on) > len(p.on) }) {
		for l.spreadOnce(p, weigh, func(*broker) bool { return true }) {
		}
	}
}

// spreadOnce moves the heaviest broker's replica out of the partition's most
// crowded rack, and reports whether there was a better rack for it.
func (l *layout) spreadOnce(p *partition, weigh func(*broker) float64, mayLeave func(*broker) bool) bool {
	var from *broker
	for _, b := range p.on {
		if mayLeave(b) && (from == nil || cmp.Or(cmp.Compare(inRack(p.on, b.rack), inRack(p.on, from.rack)), cmp.Compare(weigh(b), weigh(from))) > 0) {
			from = b
		}
	}
	to := l.bestHome(p, from, weigh)
	if to == nil || p.rackGain(from, to) <= 0 {
		return false
	}
	p.move(from, to)
	return true
}
