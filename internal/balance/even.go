package balance

import (
	"cmp"
	"slices"
)

// Two brokers count as even in bytes if they differ by at most a tenth of the
// average, or by minGapBytes. Sizes change all the time, and copying has a cost.
const (
	gapDivisor  = 10
	minGapBytes = 16 << 20
)

// evenCounts moves replicas between brokers that differ by two or more, and
// reports whether it moved any.
func (l *layout) evenCounts() bool {
	s := newShelves(l)
	return l.level(func(b *broker) int64 { return int64(b.Replicas) }, 1, func(from, to *broker) bool {
		// Replicas of this size would close both gaps at once.
		want := max(0, from.Bytes-to.Bytes) / int64(from.Replicas-to.Replicas)
		p := s.nearest(from, to, want)
		if p != nil {
			s.move(p, from, to)
		}
		return p != nil
	})
}

// evenBytes narrows the gaps in bytes without widening one in replicas, and
// reports whether it moved anything.
func (l *layout) evenBytes() bool {
	s, total := newShelves(l), l.total()
	tolerance := max(minGapBytes, total.Bytes/int64(max(len(l.open), 1))/gapDivisor)
	// Crumbs would take many moves to add up to anything.
	least := max(1, total.Bytes/int64(max(total.Replicas, 1))/4)
	return l.level(func(b *broker) int64 { return b.Bytes }, tolerance, func(from, to *broker) bool {
		gap := from.Bytes - to.Bytes
		// A broker with no replica to spare takes a small one in exchange.
		var back *partition
		var backBytes int64
		if from.Replicas <= to.Replicas {
			if back = s.nearest(to, from, 0); back == nil {
				return false
			}
			backBytes = back.Bytes
		}
		p := s.nearestWhere(from, to, gap/2+backBytes, func(p *partition) bool {
			// The step must not copy far more than it shifts, nor just turn the gap round.
			shift := p.Bytes - backBytes
			return shift >= max(least, backBytes) && shift <= gap-gap/5
		})
		if p == nil {
			return false
		}
		s.move(p, from, to)
		if back != nil {
			s.move(back, to, from)
		}
		return true
	})
}

// level has step shift load from the heaviest broker to the lightest, for as long
// as two differ by more than tolerance. A pair for which step fails is not tried
// again. It reports whether any step succeeded.
func (l *layout) level(load func(*broker) int64, tolerance int64, step func(from, to *broker) bool) (changed bool) {
	order, failed := slices.Clone(l.open), make([]bool, len(l.open)*len(l.open))
	stepOnce := func() bool {
		slices.SortStableFunc(order, func(a, b *broker) int { return cmp.Compare(load(a), load(b)) })
		for _, from := range slices.Backward(order) {
			for _, to := range order {
				if load(from)-load(to) <= tolerance {
					break
				}
				if pair := l.pair(from, to); !failed[pair] {
					if step(from, to) {
						return true
					}
					failed[pair] = true
				}
			}
		}
		return false
	}
	for stepOnce() {
		changed = true
	}
	return changed
}

// pair numbers the ordered pairs of open brokers.
func (l *layout) pair(from, to *broker) int { return from.index*len(l.open) + to.index }
