package metadata

import (
	"hash/maphash"
	"iter"
)

// rankSeed is drawn once, so that no choice of topic names can unbalance a tree.
var rankSeed = maphash.MakeSeed()

// tree is an immutable sorted map, and nil is the empty one. A change copies
// one path and shares the rest.
//
// It is a treap whose ranks are hashes of the keys. Its shape so depends on the
// keys alone, which lets [diff] skip all that two versions share.
type tree[V comparable] struct {
	key         string
	value       V
	rank        uint64
	left, right *tree[V]
	born        generation
}

// generation numbers the calls of [Image.Apply] that led to an image. Nobody else
// can see the nodes made in the current one, so it changes them in place, and a
// snapshot's many records do not copy the same paths over and over. Generation 0
// changes nothing in place.
type generation uint64

func (t *tree[V]) outranks(u *tree[V]) bool {
	return t.rank > u.rank || t.rank == u.rank && t.key < u.key
}

func (t *tree[V]) withChildren(now generation, left, right *tree[V]) *tree[V] {
	if left == t.left && right == t.right {
		return t
	}
	if now == 0 || t.born != now {
		t = &tree[V]{key: t.key, value: t.value, rank: t.rank, born: now}
	}
	t.left, t.right = left, right
	return t
}

// get returns the key's value, or the zero value.
func (t *tree[V]) get(key string) (value V) {
	for t != nil {
		switch {
		case key == t.key:
			return t.value
		case key < t.key:
			t = t.left
		default:
			t = t.right
		}
	}
	return value
}

func (t *tree[V]) with(now generation, key string, value V) *tree[V] {
	return t.insert(&tree[V]{key: key, value: value, rank: maphash.String(rankSeed, key), born: now})
}

func (t *tree[V]) insert(fresh *tree[V]) *tree[V] {
	now := fresh.born
	switch {
	case t == nil:
		return fresh
	case fresh.key == t.key:
		fresh.left, fresh.right = t.left, t.right
		return fresh
	case fresh.outranks(t):
		fresh.left, fresh.right = t.split(now, fresh.key)
		return fresh
	case fresh.key < t.key:
		return t.withChildren(now, t.left.insert(fresh), t.right)
	default:
		return t.withChildren(now, t.left, t.right.insert(fresh))
	}
}

func (t *tree[V]) without(now generation, key string) *tree[V] {
	switch {
	case t == nil:
		return nil
	case key == t.key:
		return join(now, t.left, t.right)
	case key < t.key:
		return t.withChildren(now, t.left.without(now, key), t.right)
	default:
		return t.withChildren(now, t.left, t.right.without(now, key))
	}
}

// split parts the tree at a key that it does not hold.
func (t *tree[V]) split(now generation, key string) (below, above *tree[V]) {
	switch {
	case t == nil:
		return nil, nil
	case key < t.key:
		below, above = t.left.split(now, key)
		return below, t.withChildren(now, above, t.right)
	default:
		below, above = t.right.split(now, key)
		return t.withChildren(now, t.left, below), above
	}
}

// join is the inverse of split.
func join[V comparable](now generation, below, above *tree[V]) *tree[V] {
	switch {
	case below == nil:
		return above
	case above == nil:
		return below
	case below.outranks(above):
		return below.withChildren(now, below.left, join(now, below.right, above))
	default:
		return above.withChildren(now, join(now, below, above.left), above.right)
	}
}

// from yields, in order, the values whose keys are first or later.
func (t *tree[V]) from(first string) iter.Seq[V] {
	return func(yield func(V) bool) { t.walk(first, yield) }
}

func (t *tree[V]) walk(first string, yield func(V) bool) bool {
	if t == nil {
		return true
	}
	if t.key < first {
		return t.right.walk(first, yield)
	}
	return t.left.walk(first, yield) && yield(t.value) && t.right.walk("", yield)
}

// diff yields both values of each key where they differ, with the zero value
// for an absent one, until yield returns false.
func diff[V comparable](a, b *tree[V], yield func(inA, inB V) bool) bool {
	var absent V
	switch {
	case a == b:
		return true
	case a != nil && b != nil && a.key == b.key:
		return diff(a.left, b.left, yield) && (a.value == b.value || yield(a.value, b.value)) && diff(a.right, b.right, yield)
	case b == nil || a != nil && a.outranks(b):
		// Had b this key, it would be b's root too.
		below, above := b.split(0, a.key)
		return diff(a.left, below, yield) && yield(a.value, absent) && diff(a.right, above, yield)
	default:
		below, above := a.split(0, b.key)
		return diff(below, b.left, yield) && yield(absent, b.value) && diff(above, b.right, yield)
	}
}
