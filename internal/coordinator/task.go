package coordinator

import (
	"context"

	"github.com/klamm-io/klamm/internal/kafka"
)

// A task is work outside the machine that follows from a step.
type task struct {
	work func(context.Context) error
	done func(*Step)
}

// Spawn runs work on a goroutine of its own, once the step and all before it are
// committed. If that succeeds, done is a later step of the same machine. The
// context ends with the machine, whose successor must find the work in the log.
func (s *Step) Spawn(work func(context.Context) error, done func(*Step)) {
	s.tasks = append(s.tasks, task{work, done})
}

// start runs a task of the step that ended at end.
func (t *term[M]) start(job task, end kafka.Offset) {
	if !t.shard.runtime.enlist() {
		return
	}
	go func() {
		defer t.shard.runtime.workers.Done()
		// Nobody would retry the task, so its wait has no timeout.
		err := t.shard.log.AwaitCommit(t.ctx, end)
		if err == nil {
			t.noteCommitted(end)
			err = job.work(t.ctx)
		}
		if err != nil {
			_ = t.fail(err) // the next machine starts over
			return
		}
		_, _ = t.run(t.ctx, job.done) // a failure starts a reload
	}()
}
