// Package coordinator runs state machines whose durable state is a partition
// of an internal topic. It loads them, orders their steps, writes what they
// decide, runs their timers, and holds each reply back until everything that
// the reply may reveal is committed.
package coordinator

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// Log is one partition of an internal topic under one leader epoch.
type Log interface {
	// Append stores a batch and returns the offset after its last record.
	Append(batch record.Batch, check kafka.TransactionCheck) (end kafka.Offset, err error)
	// AwaitCommit returns once every record below end is committed.
	AwaitCommit(ctx context.Context, end kafka.Offset) error
	// Replay waits until the whole log is committed, then reads it in order.
	Replay(ctx context.Context, fn func(record.Batch) error) error
	// MaxBatchBytes is the size of the largest batch that Append takes.
	MaxBatchBytes() int
}

// A Machine is the state of one partition. The runtime never calls it from
// two goroutines at once.
type Machine interface {
	// Apply is the only way in which durable state changes. It sees each record
	// of the log, during the load and after each append. The record's bytes are
	// valid only during the call.
	Apply(r record.Record) error
	// Start is the first step after the load.
	Start(step *Step)
}

// Options configures a [Runtime].
type Options struct {
	// Topic is the name of the internal topic, for messages.
	Topic string
	// CommitTimeout bounds the wait of a reply for its commit.
	CommitTimeout time.Duration
	Logger        *slog.Logger
}

// Runtime runs one machine for each partition that this node leads.
type Runtime[M Machine] struct {
	opts Options
	// workers counts the goroutines that load shards and run timers.
	workers sync.WaitGroup

	mu     sync.RWMutex
	shards map[int32]*shard[M]
	closed bool
}

// New returns a runtime that leads no partition yet.
func New[M Machine](opts Options) *Runtime[M] {
	return &Runtime[M]{opts: opts, shards: make(map[int32]*shard[M])}
}

// Lead starts to load a partition, in place of any earlier leadership of it,
// and returns at once. newMachine gives an empty machine for each load.
func (r *Runtime[M]) Lead(partition int32, log Log, newMachine func() M) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return
	}
	if old := r.shards[partition]; old != nil {
		old.stop()
	}
	s := newShard(r, partition, log, newMachine)
	r.shards[partition] = s
	first := s.term.Load()
	r.workers.Go(func() { s.load(first, 0) })
}

// Resign drops a partition and returns at once. Requests that wait on it get
// NOT_COORDINATOR.
func (r *Runtime[M]) Resign(partition int32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.shards[partition]; s != nil {
		s.stop()
		delete(r.shards, partition)
	}
}

// Close resigns from every partition and waits for the runtime's goroutines.
func (r *Runtime[M]) Close() {
	r.mu.Lock()
	r.closed = true
	for _, s := range r.shards {
		s.stop()
	}
	clear(r.shards)
	r.mu.Unlock()
	r.workers.Wait()
}

// Partitions lists the partitions that this node leads, in order.
func (r *Runtime[M]) Partitions() []int32 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Sorted(maps.Keys(r.shards))
}

// Do runs decide as one step of a partition's machine, appends and applies
// what it wrote, and returns once that and all earlier writes are committed.
// A step that only reads waits too, so its caller never learns of state that a
// crash could undo. The result is a coordinator error, or the log's refusal of a
// write within a transaction, or else decide's own.
func (r *Runtime[M]) Do(ctx context.Context, partition int32, decide func(M, *Step) error) error {
	t, err := r.serving(ctx, partition)
	if err != nil {
		return err
	}
	var verdict error
	end, err := t.run(ctx, func(step *Step) {
		step.refused = func(why error) { verdict = why }
		verdict = decide(t.machine, step)
	})
	if err == nil {
		err = t.awaitCommit(ctx, end)
	}
	if err != nil {
		return err
	}
	return verdict
}

// Ask is [Runtime.Do] for a request that a later step may answer: the machine
// keeps the reply until it can send it.
func Ask[M Machine, T any](ctx context.Context, r *Runtime[M], partition int32, decide func(M, *Step, *Reply[T])) (T, error) {
	var none T
	t, err := r.serving(ctx, partition)
	if err != nil {
		return none, err
	}
	reply := &Reply[T]{released: make(chan kafka.Offset, 1)}
	end, err := t.run(ctx, func(step *Step) { decide(t.machine, step, reply) })
	if err == nil {
		err = t.awaitCommit(ctx, end)
	}
	if err != nil {
		return none, err
	}
	select {
	case end = <-reply.released:
	case <-t.ctx.Done():
		return none, context.Cause(t.ctx)
	case <-ctx.Done():
		return none, t.shard.abandoned()
	}
	if err := t.awaitCommit(ctx, end); err != nil {
		return none, err
	}
	return reply.value, nil
}

// serving returns the loaded term of a partition.
func (r *Runtime[M]) serving(ctx context.Context, partition int32) (*term[M], error) {
	r.mu.RLock()
	s := r.shards[partition]
	r.mu.RUnlock()
	if s == nil {
		return nil, kafka.Errorf(kerr.NotCoordinator, "this broker does not lead %s-%d", r.opts.Topic, partition)
	}
	t := s.term.Load()
	return t, t.awaitLoad(ctx)
}

// enlist counts the caller as a worker, unless the runtime is closed.
func (r *Runtime[M]) enlist() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if !r.closed {
		r.workers.Add(1)
	}
	return !r.closed
}
