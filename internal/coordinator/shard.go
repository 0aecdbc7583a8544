package coordinator

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// The pause before a reload doubles while failures go on.
const (
	minReloadPause = 100 * time.Millisecond
	maxReloadPause = 30 * time.Second
	// A want of in-sync replicas ends by itself, and service must then resume soon.
	maxPauseForReplicas = time.Second
)

// A shard is one leadership of one partition. It outlives failures of its log:
// each ends a term, and the next term starts from what the log holds.
type shard[M Machine] struct {
	runtime    *Runtime[M]
	name       kafka.TopicPartition
	log        Log
	newMachine func() M

	ctx    context.Context
	cancel context.CancelCauseFunc

	// turn admits one step at a time. It is a channel because an append may wait
	// for the disk, and a request must be able to give up meanwhile.
	turn chan struct{}
	term atomic.Pointer[term[M]]
	// pause is the last reload pause, and zero once a commit has succeeded.
	pause atomic.Int64
}

func newShard[M Machine](r *Runtime[M], partition int32, log Log, newMachine func() M) *shard[M] {
	s := &shard[M]{
		runtime:    r,
		name:       kafka.TopicPartition{Topic: r.opts.Topic, Index: partition},
		log:        log,
		newMachine: newMachine,
		turn:       make(chan struct{}, 1),
	}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.term.Store(newTerm(s))
	return s
}

func (s *shard[M]) stop() {
	s.cancel(kafka.Errorf(kerr.NotCoordinator, "this broker no longer leads %s", s.name))
	s.term.Load().alarm.stop()
}

// load builds t's machine from the log and lets requests in.
func (s *shard[M]) load(t *term[M], pause time.Duration) {
	if pause > 0 {
		select {
		case <-time.After(pause):
		case <-t.ctx.Done():
			return
		}
	}
	// The last step of the term before may still be inside Append, and the
	// replay must see its batch.
	if t.takeTurn(t.ctx) != nil {
		return
	}
	<-s.turn

	t.machine = s.newMachine()
	if err := s.log.Replay(t.ctx, t.apply); err != nil {
		_ = t.fail(fmt.Errorf("load: %w", err)) // waiting requests get it from the term
		return
	}
	end, err := t.run(t.ctx, t.machine.Start)
	if err != nil {
		return
	}
	close(t.loaded)
	_ = t.awaitCommit(t.ctx, end) // a failure starts the next load
}

// reload replaces a term that has failed.
func (s *shard[M]) reload(failed *term[M], cause error) {
	if s.ctx.Err() != nil || s.term.Load() != failed {
		return
	}
	next := newTerm(s)
	if !s.term.CompareAndSwap(failed, next) || !s.runtime.enlist() {
		next.cancel(cause)
		return
	}
	pause := min(max(2*time.Duration(s.pause.Load()), minReloadPause), maxReloadPause)
	if errors.Is(cause, kerr.NotEnoughReplicas) {
		pause = min(pause, maxPauseForReplicas)
	}
	s.pause.Store(int64(pause))
	s.runtime.opts.Logger.Warn("coordinator state is read again from its log", "partition", s.name.String(), "after", pause, "error", cause)
	go func() {
		defer s.runtime.workers.Done()
		s.load(next, pause)
	}()
}

func (t *term[M]) apply(batch record.Batch) error { return applyBatch(t.machine, batch) }

// translate turns a failure of the log into an error on which a client looks
// for its coordinator again and retries. The log's own codes would mislead it.
func (s *shard[M]) translate(err error) error {
	code := kerr.CoordinatorNotAvailable
	for _, moved := range []error{kerr.NotLeaderForPartition, kerr.FencedLeaderEpoch, kerr.KafkaStorageError} {
		if errors.Is(err, moved) {
			code = kerr.NotCoordinator
		}
	}
	return kafka.Errorf(code, "%s: %v", s.name, err)
}

// abandoned is the error of a request whose context ended, as at shutdown.
func (s *shard[M]) abandoned() error {
	return kafka.Errorf(kerr.NotCoordinator, "the wait for %s was cancelled", s.name)
}
