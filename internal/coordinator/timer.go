package coordinator

import (
	"container/heap"
	"sync"
	"time"
)

// A Timer is a step that a machine has planned with [Step.Schedule]. The zero
// value is an idle timer. It must not be copied while it runs.
type Timer struct {
	due  time.Time
	fire func(*Step)
	// slot is the place in the heap plus one, and zero while idle.
	slot int
}

// Due returns the time at which the timer fires, if it runs.
func (t *Timer) Due() (time.Time, bool) { return t.due, t.slot > 0 }

// Schedule starts or restarts a timer, which runs fire as a step of its own.
func (s *Step) Schedule(t *Timer, delay time.Duration, fire func(*Step)) {
	t.due, t.fire = s.Now.Add(delay), fire
	if t.slot > 0 {
		heap.Fix(s.timers, t.slot-1)
	} else {
		heap.Push(s.timers, t)
	}
}

// Cancel stops a timer, if it runs.
func (s *Step) Cancel(t *Timer) {
	if t.slot > 0 {
		heap.Remove(s.timers, t.slot-1)
	}
}

// timerHeap has the earliest timer first.
type timerHeap []*Timer

// fireNext runs the earliest timer and reports true, if one is due.
func (h *timerHeap) fireNext(step *Step) bool {
	if len(*h) == 0 || (*h)[0].due.After(step.Now) {
		return false
	}
	t := (*h)[0]
	step.Cancel(t)
	t.fire(step)
	return true
}

func (h *timerHeap) Len() int           { return len(*h) }
func (h *timerHeap) Less(i, j int) bool { return (*h)[i].due.Before((*h)[j].due) }

func (h *timerHeap) Swap(i, j int) {
	s := *h
	s[i], s[j] = s[j], s[i]
	s[i].slot, s[j].slot = i+1, j+1
}

func (h *timerHeap) Push(x any) {
	t, _ := x.(*Timer)
	*h = append(*h, t)
	t.slot = len(*h)
}

func (h *timerHeap) Pop() any {
	s, last := *h, len(*h)-1
	t := s[last]
	s[last], t.slot = nil, 0
	*h = s[:last]
	return t
}

// An alarm is the one real timer behind all of a machine's timers. It may ring
// early, so a heartbeat that moves a deadline back does not touch it.
type alarm struct {
	ring func()

	mu    sync.Mutex
	timer *time.Timer
	// due stays set while ring runs, which keeps a second run from starting.
	due     time.Time
	stopped bool
}

// ringBy makes sure that the alarm rings at due or earlier.
func (a *alarm) ringBy(due time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopped || !a.due.IsZero() && !a.due.After(due) {
		return
	}
	a.due = due
	if a.timer == nil {
		a.timer = time.AfterFunc(time.Until(due), a.ring)
	} else {
		a.timer.Reset(time.Until(due))
	}
}

// rung notes that nothing more is due, so that the next ringBy sets the alarm.
func (a *alarm) rung() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.due = time.Time{}
}

// stop silences the alarm for good.
func (a *alarm) stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stopped = true
	if a.timer != nil {
		a.timer.Stop()
	}
}
