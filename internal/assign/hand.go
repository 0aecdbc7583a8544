package assign

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
)

// A hand is what one member holds while [Uniform] works.
type hand struct {
	// position is the member's in the line, and rank its place in a ranking.
	position, rank int
	wants, has     poolSet
	partitions     map[int][]kafka.PartitionID // by pool
	load           int

	// search is the last search that reached the hand, and taker the hand that it
	// would give to on that search's way back.
	search int
	taker  *hand
	// closed is set once the hand will neither gain nor lose.
	closed bool
}

func (h *hand) take(pool int, p kafka.PartitionID) {
	if h.partitions == nil {
		h.partitions = make(map[int][]kafka.PartitionID)
	}
	h.partitions[pool] = append(h.partitions[pool], p)
	h.has.add(pool)
	h.load++
}

// giveUp removes a partition in one of the wanted pools.
func (h *hand) giveUp(wanted poolSet) (pool int, p kafka.PartitionID) {
	pool = h.has.firstIn(wanted)
	held := h.partitions[pool]
	last := len(held) - 1
	if h.partitions[pool] = held[:last]; last == 0 {
		h.has.remove(pool)
	}
	h.load--
	return pool, held[last]
}

// A ranking has hands in the order of their loads, the lightest first.
type ranking []*hand

func (r ranking) sort() {
	slices.SortFunc(r, func(a, b *hand) int { return cmp.Or(a.load-b.load, a.position-b.position) })
	r.number()
}

func (r ranking) number() {
	for i, h := range r {
		h.rank = i
	}
}

// willGain moves a hand to where it belongs once it has one partition more.
func (r ranking) willGain(h *hand) { r.swap(h.rank, r.firstWith(h.load+1)-1) }

// willLose moves a hand to where it belongs once it has one partition less.
func (r ranking) willLose(h *hand) { r.swap(h.rank, r.firstWith(h.load)) }

func (r ranking) firstWith(load int) int {
	i, _ := slices.BinarySearchFunc(r, load, func(h *hand, load int) int { return h.load - load })
	return i
}

func (r ranking) swap(i, j int) {
	r[i], r[j] = r[j], r[i]
	r[i].rank, r[j].rank = i, j
}

// A poolSet has a bit for each pool.
type poolSet []uint64

func newPoolSet(pools int) poolSet { return make(poolSet, (pools+63)/64) }

func (s poolSet) add(pool int)           { s[pool/64] |= 1 << (pool % 64) }
func (s poolSet) remove(pool int)        { s[pool/64] &^= 1 << (pool % 64) }
func (s poolSet) contains(pool int) bool { return s[pool/64]&(1<<(pool%64)) != 0 }

// notIn yields the pools that the other set lacks.
func (s poolSet) notIn(other poolSet) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for rest := word &^ other[i]; rest != 0; rest &= rest - 1 {
				if !yield(64*i + bits.TrailingZeros64(rest)) {
					return
				}
			}
		}
	}
}

// firstIn returns the first pool that is in both sets, or -1.
func (s poolSet) firstIn(other poolSet) int {
	for i, word := range s {
		if both := word & other[i]; both != 0 {
			return 64*i + bits.TrailingZeros64(both)
		}
	}
	return -1
}
