// Package coordinatortest has an in-memory log for the tests of coordinators.
package coordinatortest

import (
	"context"
	"slices"
	"sync"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// Log implements coordinator.Log. It commits each append at once, unless it is
// told to hold them or to fail.
type Log struct {
	maxBatchBytes int

	mu             sync.Mutex
	batches        []record.Batch
	end, committed kafka.Offset
	held           bool
	faults         Faults
	// changed is closed and replaced when a wait may be over.
	changed chan struct{}
}

// Faults are the errors that a log's methods return.
type Faults struct{ Append, AwaitCommit, Replay error }

// NewLog returns an empty log.
func NewLog(maxBatchBytes int) *Log {
	return &Log{maxBatchBytes: maxBatchBytes, changed: make(chan struct{})}
}

func (l *Log) change(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
	if !l.held {
		l.committed = l.end
	}
	close(l.changed)
	l.changed = make(chan struct{})
}

// Hold leaves appends uncommitted from now on.
func (l *Log) Hold() { l.change(func() { l.held = true }) }

// Release commits all, and ends a Hold.
func (l *Log) Release() { l.change(func() { l.held = false }) }

// DropUncommitted removes what a Hold has kept from being committed.
func (l *Log) DropUncommitted() {
	l.change(func() {
		l.batches = slices.DeleteFunc(l.batches, func(b record.Batch) bool { return b.BaseOffset() >= l.committed })
		l.end = l.committed
	})
}

// Fail sets the errors to return from now on.
func (l *Log) Fail(faults Faults) { l.change(func() { l.faults = faults }) }

// Batches returns all that was appended.
func (l *Log) Batches() []record.Batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.batches)
}

// MaxBatchBytes implements coordinator.Log.
func (l *Log) MaxBatchBytes() int { return l.maxBatchBytes }

// Append implements coordinator.Log.
func (l *Log) Append(batch record.Batch, _ kafka.TransactionCheck) (end kafka.Offset, err error) {
	if len(batch) > l.maxBatchBytes {
		panic("coordinatortest: a batch exceeds MaxBatchBytes")
	}
	l.change(func() {
		if err = l.faults.Append; err == nil {
			batch = slices.Clone(batch)
			batch.Stamp(l.end, 0)
			l.batches, l.end = append(l.batches, batch), batch.LastOffset()+1
		}
		end = l.end
	})
	return end, err
}

// AwaitCommit implements coordinator.Log.
func (l *Log) AwaitCommit(ctx context.Context, end kafka.Offset) error {
	return l.await(ctx, func() (bool, error) { return l.committed >= end, l.faults.AwaitCommit })
}

// Replay implements coordinator.Log. Like a real log it reuses its buffer.
func (l *Log) Replay(ctx context.Context, fn func(record.Batch) error) error {
	if err := l.await(ctx, func() (bool, error) { return l.committed == l.end, l.faults.Replay }); err != nil {
		return err
	}
	for _, batch := range l.Batches() {
		buffer := slices.Clone(batch)
		if err := fn(buffer); err != nil {
			return err
		}
		clear(buffer)
	}
	return nil
}

func (l *Log) await(ctx context.Context, over func() (bool, error)) error {
	for {
		l.mu.Lock()
		done, err := over()
		changed := l.changed
		l.mu.Unlock()
		if done || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
