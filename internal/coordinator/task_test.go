package coordinator_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/coordinatortest"
)

// spawn writes "begun", and has the task's last step write "done".
func (f *fixture) spawn(work func(context.Context) error) *call {
	return f.do(func(_ *table, step *coordinator.Step) (string, error) {
		step.Spawn(work, func(step *coordinator.Step) { _ = step.Write(entry("task", "done")) })
		return "", step.Write(entry("task", "begun"))
	})
}

func TestATaskStartsOnlyOnceItsStepIsCommitted(t *testing.T) {
	withRuntime(t, func(f *fixture) {
		f.log.Hold()
		started := make(chan struct{}, 1)
		f.spawn(func(context.Context) error { started <- struct{}{}; return nil }).fails(kerr.CoordinatorNotAvailable)
		if time.Sleep(time.Hour); len(started) > 0 {
			f.Fatal("the task started before the commit")
		}
		f.log.Release()
		synctest.Wait()
		f.get("task").gives("done")
	})
}

func TestATaskEndsWithItsMachineAndAFailedOneStartsAReload(t *testing.T) {
	withRuntime(t, func(f *fixture) {
		f.spawn(func(ctx context.Context) error { <-ctx.Done(); return nil }).gives("")
		f.lead(f.log)
		f.get("task").gives("begun")

		waiting := f.park()
		f.spawn(func(context.Context) error { return errors.New("no way") })
		waiting.fails(kerr.CoordinatorNotAvailable)
		f.get("task").gives("begun")
	})
}

func TestServiceResumesSoonAfterALongWantOfReplicas(t *testing.T) {
	withRuntime(t, func(f *fixture) {
		f.log.Fail(coordinatortest.Faults{Append: kerr.NotEnoughReplicas})
		for range 20 {
			f.put("k", "v").fails(kerr.CoordinatorNotAvailable)
			time.Sleep(time.Second)
		}
		f.log.Fail(coordinatortest.Faults{})
		f.put("k", "v").gives("")
	})
}
