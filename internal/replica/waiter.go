package replica

import (
	"context"
	"time"
)

// Waiter is a request that waits for any of the partitions it watches to change.
type Waiter struct {
	changed chan struct{}
	timer   *time.Timer
}

// NewWaiter returns a waiter whose patience ends at the deadline.
func NewWaiter(deadline time.Time) *Waiter {
	return &Waiter{changed: make(chan struct{}, 1), timer: time.NewTimer(time.Until(deadline))}
}

// Wait returns true once a watched partition has changed since the last call, and
// false if the deadline or the end of ctx comes first. Only true allows another call.
func (w *Waiter) Wait(ctx context.Context) bool {
	select {
	case <-w.changed:
		return true
	case <-w.timer.C:
	case <-ctx.Done():
	}
	return false
}

// Stop releases the waiter's timer.
func (w *Waiter) Stop() { w.timer.Stop() }

// Watch has w woken when the partition's high watermark or state changes. Look
// at the partition after this call, or a change may slip in between.
func (p *Partition) Watch(w *Waiter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiters == nil {
		p.waiters = map[*Waiter]struct{}{}
	}
	p.waiters[w] = struct{}{}
}

// Unwatch undoes Watch.
func (p *Partition) Unwatch(w *Waiter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.waiters, w)
}

// wake is called with the mutex held.
func (p *Partition) wake() {
	if len(p.waiters) == 0 {
		return
	}
	for w := range p.waiters {
		select {
		case w.changed <- struct{}{}:
		default:
		}
	}
}
