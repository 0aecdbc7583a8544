package assign

import "slices"

// maxLevellingWork bounds the words that levelling compares, to well under a
// second. Only thousands of interlocked subscriptions reach it, and their
// assignment is then whole but less even.
const maxLevellingWork = 200_000_000

// A leveller evens out hands. A light hand may be unable to take from a heavy
// one, yet able to take from a third that can: so it looks for chains.
type leveller struct {
	// open holds the hands that may yet gain or lose.
	open     ranking
	searches int
	work     int
}

// level moves partitions until no chain leads to a hand from one that has two
// more.
func level(hands []*hand) {
	l := leveller{open: slices.Clone(hands)}
	l.open.sort()
	for len(l.open) > 1 && l.open[len(l.open)-1].load > l.open[0].load+1 && l.work < maxLevellingWork {
		lightest := l.open[0]
		giver := l.findGiver(lightest)
		if giver == nil {
			// Those reached are level, and want nothing that the others have.
			l.open = slices.DeleteFunc(l.open, func(h *hand) bool { return h.search == l.searches })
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
	l.searches++
	lightest.search = l.searches
	wanted := slices.Clone(lightest.wants)
	for takers := []*hand{lightest}; len(takers) > 0; {
		var reached []*hand
		for _, h := range slices.Backward(l.open) {
			l.work += len(wanted)
			if h.search == l.searches || h.has.firstIn(wanted) < 0 {
				continue
			}
			first := slices.IndexFunc(takers, func(t *hand) bool { return h.has.firstIn(t.wants) >= 0 })
			l.work += first * len(wanted)
			h.search, h.taker = l.searches, takers[first]
			if h.load > lightest.load+1 {
				return h
			}
			reached = append(reached, h)
		}
		for _, h := range reached {
			wanted.addAll(h.wants)
		}
		takers = reached
	}
	return nil
}
