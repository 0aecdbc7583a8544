package broker

import "sync"

// pool recycles the working state of requests, so that the data path does not
// allocate. The collector drops what stays unused.
type pool[T any] struct{ free sync.Pool }

func (p *pool[T]) get() *T {
	if v, ok := p.free.Get().(*T); ok {
		return v
	}
	return new(T)
}

func (p *pool[T]) put(v *T) { p.free.Put(v) }

// reset empties a slice, and drops what its elements point to.
func reset[E any](s []E) []E {
	clear(s)
	return s[:0]
}
