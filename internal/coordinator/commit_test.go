package coordinator_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/coordinatortest"
)

func TestConcurrentWritesShareOneCommit(t *testing.T) {
	withRuntime(t, func(f *fixture) {
		f.log.Hold()
		var calls []*call
		for i := range 10 {
			calls = append(calls, f.put(fmt.Sprint(i), "v").waits())
		}
		if n := len(f.log.Batches()); n != 10 {
			f.Fatalf("%d batches were appended while the first waited, want 10", n)
		}
		f.log.Release()
		for _, c := range calls {
			c.gives("")
		}
	})
}

func TestReadsAndRefusalsWaitForWhatTheySaw(t *testing.T) {
	withRuntime(t, func(f *fixture) {
		f.log.Hold()
		f.put("k", "v")
		read := f.get("k").waits()
		refusal := f.do(func(*table, *coordinator.Step) (string, error) { return "", kerr.IllegalGeneration }).waits()
		f.log.Release()
		read.gives("v")
		refusal.fails(kerr.IllegalGeneration)
	})
}

func TestParkedReplyWaitsForTheCommitOfTheStepThatSendsIt(t *testing.T) {
	withRuntime(t, func(f *fixture) {
		parked := f.park()
		time.Sleep(time.Hour)
		parked.waits()
		f.log.Hold()
		f.do(func(m *table, step *coordinator.Step) (string, error) {
			m.waiting.Send(step, "done")
			return "", step.Write(entry("k", "v"))
		})
		parked.waits()
		f.log.Release()
		parked.gives("done")
	})
}

func TestLogErrorsBecomeCoordinatorErrors(t *testing.T) {
	for cause, want := range map[error]error{
		kerr.NotLeaderForPartition:   kerr.NotCoordinator,
		kerr.FencedLeaderEpoch:       kerr.NotCoordinator,
		kerr.KafkaStorageError:       kerr.NotCoordinator,
		kerr.NotEnoughReplicas:       kerr.CoordinatorNotAvailable,
		kerr.UnknownTopicOrPartition: kerr.CoordinatorNotAvailable,
		kerr.RequestTimedOut:         kerr.CoordinatorNotAvailable,
		errors.New("anything else"):  kerr.CoordinatorNotAvailable,
	} {
		for _, faults := range []coordinatortest.Faults{{Append: cause}, {AwaitCommit: cause}} {
			withRuntime(t, func(f *fixture) {
				parked := f.park()
				f.log.Fail(faults)
				f.put("k", "v").fails(want)
				parked.fails(want)
			})
		}
	}
}

func TestFailedAppendRebuildsTheStateFromTheLog(t *testing.T) {
	withRuntime(t, func(f *fixture) {
		f.put("k", "old").gives("")
		f.log.Fail(coordinatortest.Faults{Append: kerr.NotEnoughReplicas})
		f.do(func(m *table, step *coordinator.Step) (string, error) {
			m.scratch = "counts on the write"
			return "", step.Write(entry("k", "new"))
		}).fails(kerr.CoordinatorNotAvailable)
		f.do(func(m *table, _ *coordinator.Step) (string, error) { return m.scratch + " " + m.values["k"], nil }).gives("fresh old")
	})
}

func TestLostWriteIsNeverSeen(t *testing.T) {
	withRuntime(t, func(f *fixture) {
		f.put("k", "old").gives("")
		f.log.Hold()
		write, read := f.put("k", "new"), f.get("k")
		f.log.Fail(coordinatortest.Faults{AwaitCommit: kerr.NotLeaderForPartition})
		write.fails(kerr.NotCoordinator)
		read.fails(kerr.NotCoordinator)
		f.log.DropUncommitted()
		f.get("k").gives("old")
	})
}

func TestSlowCommitTimesOutAndMayStillHappen(t *testing.T) {
	withRuntime(t, func(f *fixture) {
		f.log.Hold()
		start := time.Now()
		f.put("k", "v").fails(kerr.CoordinatorNotAvailable)
		if waited := time.Since(start); waited != commitTimeout {
			f.Fatalf("waited %s, want %s", waited, commitTimeout)
		}
		f.get("k").fails(kerr.CoordinatorNotAvailable)
		f.log.Release()
		f.get("k").gives("v")
	})
}

func TestCancelledRequestLeavesTheOthersAlone(t *testing.T) {
	withRuntime(t, func(f *fixture) {
		f.log.Hold()
		other := f.put("k", "v")
		f.start(func(ctx context.Context) (string, error) {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			return "", f.runtime.Do(ctx, 0, func(*table, *coordinator.Step) error { return nil })
		}).fails(kerr.NotCoordinator)
		f.log.Release()
		other.gives("")
	})
}

func TestOversizedWriteStoresNothing(t *testing.T) {
	withRuntime(t, func(f *fixture) {
		half := strings.Repeat("x", maxBatchBytes/2)
		f.do(func(_ *table, step *coordinator.Step) (string, error) {
			return "", step.Write(entry("a", half), entry("b", half))
		}).fails(kerr.MessageTooLarge)
		f.get("a").gives("")
		f.put("a", half).gives("")
	})
}

func TestTombstonesSpreadOverBatches(t *testing.T) {
	withRuntime(t, func(f *fixture) {
		var keys [][]byte
		for i := range 200 {
			keys = append(keys, fmt.Append(nil, "key ", i))
			f.put(string(keys[i]), "v").gives("")
		}
		f.do(func(_ *table, step *coordinator.Step) (string, error) {
			step.Delete(keys...)
			return "", nil
		}).gives("")
		f.lead(f.log)
		f.do(func(m *table, _ *coordinator.Step) (string, error) { return fmt.Sprint(m.values), nil }).gives("map[]")
	})
}
