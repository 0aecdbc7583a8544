package coordinator

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
)

// loadWait is how long a request waits for a load. Most loads are shorter than
// the backoff with which a client meets COORDINATOR_LOAD_IN_PROGRESS.
const loadWait = 500 * time.Millisecond

// A term is the life of one machine: from a load to a resignation or a failure.
type term[M Machine] struct {
	shard *shard[M]
	// ctx ends with the term. Its cause is the error for clients.
	ctx    context.Context
	cancel context.CancelCauseFunc
	loaded chan struct{}
	alarm  alarm
	// committed spares a step the call to the log when nothing is in flight.
	committed atomic.Int64

	// These belong to the holder of the shard's turn.
	machine M
	timers  timerHeap
	end     kafka.Offset
}

func newTerm[M Machine](s *shard[M]) *term[M] {
	t := &term[M]{shard: s, loaded: make(chan struct{})}
	t.ctx, t.cancel = context.WithCancelCause(s.ctx)
	t.alarm.ring = t.runTimers
	return t
}

func (t *term[M]) awaitLoad(ctx context.Context) error {
	select {
	case <-t.loaded:
		return nil
	default:
	}
	select {
	case <-t.loaded:
		return nil
	case <-t.ctx.Done():
		return context.Cause(t.ctx)
	case <-ctx.Done():
		return t.shard.abandoned()
	case <-time.After(loadWait):
		return kafka.Errorf(kerr.CoordinatorLoadInProgress, "%s is being loaded", t.shard.name)
	}
}

// takeTurn waits for the shard's turn. The caller gives it back by receiving.
func (t *term[M]) takeTurn(ctx context.Context) error {
	select {
	case t.shard.turn <- struct{}{}:
	case <-t.ctx.Done():
		return context.Cause(t.ctx)
	case <-ctx.Done():
		return t.shard.abandoned()
	}
	if err := context.Cause(t.ctx); err != nil {
		<-t.shard.turn
		return err
	}
	return nil
}

// run takes one step. It returns the offset up to which the log must be
// committed before anyone hears of the outcome.
func (t *term[M]) run(ctx context.Context, decide func(*Step)) (kafka.Offset, error) {
	if err := t.takeTurn(ctx); err != nil {
		return 0, err
	}
	defer func() { <-t.shard.turn }()

	step := Step{Now: time.Now(), log: t.shard.log, timers: &t.timers}
	decide(&step)
	for _, w := range step.writes {
		end, err := t.shard.log.Append(w.batch, w.check)
		if err != nil && step.refused != nil && w.batch.IsTransactional() && isRefusal(err) {
			step.refused(err)
			break
		}
		if err == nil {
			err = t.apply(w.batch)
		}
		if err != nil {
			return 0, t.fail(err)
		}
		t.end = end
	}
	for _, released := range step.replies {
		released <- t.end
	}
	for _, job := range step.tasks {
		t.start(job, t.end)
	}
	if len(t.timers) > 0 {
		t.alarm.ringBy(t.timers[0].due)
	}
	return t.end, nil
}

// awaitCommit runs outside the turn, so that the writes of many steps share
// one sync.
func (t *term[M]) awaitCommit(ctx context.Context, end kafka.Offset) error {
	if int64(end) <= t.committed.Load() {
		return nil
	}
	timeout := t.shard.runtime.opts.CommitTimeout
	wait, cancel := context.WithTimeout(t.ctx, timeout)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()

	err := t.shard.log.AwaitCommit(wait, end)
	switch {
	case t.ctx.Err() != nil:
		return context.Cause(t.ctx)
	case err == nil:
		t.noteCommitted(end)
		return nil
	case ctx.Err() != nil:
		return t.shard.abandoned()
	case errors.Is(wait.Err(), context.DeadlineExceeded):
		// The machine still matches the log, whose tail may yet commit. Until it
		// does, every step ends here.
		return kafka.Errorf(kerr.CoordinatorNotAvailable, "a write to %s did not commit within %s", t.shard.name, timeout)
	default:
		return t.fail(err)
	}
}

func (t *term[M]) noteCommitted(end kafka.Offset) {
	t.shard.pause.Store(0)
	for {
		known := t.committed.Load()
		if int64(end) <= known || t.committed.CompareAndSwap(known, int64(end)) {
			return
		}
	}
}

// fail ends a term whose machine may no longer match the log, and returns the
// error for its clients.
func (t *term[M]) fail(err error) error {
	t.cancel(t.shard.translate(err))
	t.alarm.stop()
	t.shard.reload(t, err)
	return context.Cause(t.ctx)
}

// runTimers gives each timer that is due a step of its own, so that each sees
// what the one before wrote.
func (t *term[M]) runTimers() {
	if !t.shard.runtime.enlist() {
		return
	}
	defer t.shard.runtime.workers.Done()

	var end kafka.Offset
	for fired := true; fired; {
		var err error
		end, err = t.run(t.ctx, func(step *Step) {
			if fired = t.timers.fireNext(step); !fired {
				t.alarm.rung()
			}
		})
		if err != nil {
			return
		}
	}
	_ = t.awaitCommit(t.ctx, end) // a failure starts a reload
}
