package replica

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
)

// queue holds partitions that wait for one goroutine's attention, each once.
type queue struct {
	filled chan struct{}

	mu      sync.Mutex
	waiting map[*Partition]struct{}
}

func newQueue() *queue {
	return &queue{filled: make(chan struct{}, 1), waiting: map[*Partition]struct{}{}}
}

func (q *queue) add(partitions ...*Partition) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, p := range partitions {
		q.waiting[p] = struct{}{}
	}
	signal(q.filled)
}

// batches yields all that is waiting, whenever anything is, until ctx ends.
func (q *queue) batches(ctx context.Context) iter.Seq[[]*Partition] {
	return func(yield func([]*Partition) bool) {
		for {
			select {
			case <-q.filled:
			case <-ctx.Done():
				return
			}
			q.mu.Lock()
			batch := slices.Collect(maps.Keys(q.waiting))
			clear(q.waiting)
			q.mu.Unlock()
			if !yield(batch) {
				return
			}
		}
	}
}

// signal wakes the one goroutine that waits on c, now or when it next looks.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
