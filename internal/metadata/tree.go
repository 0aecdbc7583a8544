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
}

func (t *tree[V]) outranks(u *tree[V]) bool {
	return t.rank > u.rank || t.rank == u.rank && t.key < u.key
}

func (t *tree[V]) withChildren(left, right *tree[V]) *tree[V] {
	if left == t.left && right == t.right {
		return t
	}
	return &tree[V]{key: t.key, value: t.value, rank: t.rank, left: left, right: right}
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

func (t *tree[V]) with(key string, value V) *tree[V] {
	return t.insert(&tree[V]{key: key, value: value, rank: maphash.String(rankSeed, key)})
}

func (t *tree[V]) insert(fresh *tree[V]) *tree[V] {
	switch {
	case t == nil:
		return fresh
	case fresh.key == t.key:
		fresh.left, fresh.right = t.left, t.right
		return fresh
	case fresh.outranks(t):
		fresh.left, fresh.right = t.split(fresh.key)
		return fresh
	case fresh.key < t.key:
		return t.withChildren(t.left.insert(fresh), t.right)
	default:
		return t.withChildren(t.left, t.right.insert(fresh))
	}
}

func (t *tree[V]) without(key string) *tree[V] {
	switch {
	case t == nil:
		return nil
	case key == t.key:
		return join(t.left, t.right)
	case key < t.key:
		return t.withChildren(t.left.without(key), t.right)
	default:
		return t.withChildren(t.left, t.right.without(key))
	}
}

// split parts the tree at a key that it does not hold.
func (t *tree[V]) split(key string) (below, above *tree[V]) {
	switch {
	case t == nil:
		return nil, nil
	case key < t.key:
		below, above = t.left.split(key)
		return below, t.withChildren(above, t.right)
	default:
		below, above = t.right.split(key)
		return t.withChildren(t.left, below), above
	}
}

// join is the inverse of split.
func join[V comparable](below, above *tree[V]) *tree[V] {
	switch {
	case below == nil:
		return above
	case above == nil:
		return below
	case below.outranks(above):
		return below.withChildren(below.left, join(below.right, above))
	default:
		return above.withChildren(join(below, above.left), above.right)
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
		below, above := b.split(a.key)
		return diff(a.left, below, yield) && yield(a.value, absent) && diff(a.right, above, yield)
	default:
		below, above := a.split(b.key)
		return diff(below, b.left, yield) && yield(absent, b.value) && diff(above, b.right, yield)
	}
}
