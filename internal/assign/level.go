package assign

import "slices"

// maxLevellingWork bounds the steps of levelling's searches, to about a
// second. Only thousands of interlocked subscriptions reach it, and their
// assignment is then whole but less even.
const maxLevellingWork = 200_000_000

// A leveller evens out hands. A light hand may be unable to take from a heavy
// one, yet able to take from a third that can: so it looks for chains.
type leveller struct {
	pools []pool
	hands []*hand
	// open holds the hands that may yet gain or lose.
	open     ranking
	searches int
	work     int
}

// level moves partitions until no chain leads to a hand from one that has two
// more.
func level(pools []pool, hands []*hand) {
	l := leveller{pools: pools, hands: hands, open: slices.Clone(hands)}
	l.open.sort()
	for len(l.open) > 1 && l.open[len(l.open)-1].load > l.open[0].load+1 && l.work < maxLevellingWork {
		lightest := l.open[0]
		giver := l.findGiver(lightest)
		if giver == nil {
			// Those reached are level, and want nothing that the others have.
			l.open = slices.DeleteFunc(l.open, func(h *hand) bool {
				h.closed = h.search == l.searches
				return h.closed
			})
			l.work += len(l.open)
			l.open.number()
			continue
		}
		for h := giver; h != lightest; h = h.taker {
			l.open.willLose(h)
			pool, p := h.giveUp(h.taker.wants)
			l.open.willGain(h.taker)
			h.taker.take(pool, p)
		}
	}
}

// findGiver returns the start of a shortest chain to a hand from one that has
// at least two more, or nil. Of those as near, it takes the heaviest.
func (l *leveller) findGiver(lightest *hand) *hand {
	// As a rule one of the heaviest hands can give, and no search is needed.
	for _, h := range slices.Backward(l.open[max(0, len(l.open)-8):]) {
		if h.load > lightest.load+1 && h.has.firstIn(lightest.wants) >= 0 {
			h.taker = lightest
			return h
		}
	}
	l.searches++
	lightest.search = l.searches
	searched := make(poolSet, len(lightest.wants))
	for takers := []*hand{lightest}; len(takers) > 0; {
		var reached []*hand
		for _, taker := range takers {
			l.work += len(searched)
			for p := range taker.wants.notIn(searched) {
				searched.add(p)
				l.work += len(l.pools[p].takers)
				for _, position := range l.pools[p].takers {
					if h := l.hands[position]; h.search != l.searches && !h.closed && h.has.contains(p) {
						h.search, h.taker = l.searches, taker
						reached = append(reached, h)
					}
				}
			}
		}
		if takers = reached; len(reached) > 0 {
			if h := slices.MaxFunc(reached, func(a, b *hand) int { return a.rank - b.rank }); h.load > lightest.load+1 {
				return h
			}
		}
	}
	return nil
}
