package coordinator_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/coordinatortest"
)

// schedule has a timer add its number and its lateness to the key "fired".
func (f *fixture) schedule(timer int, delay time.Duration) {
	f.do(func(m *table, step *coordinator.Step) (string, error) {
		due := step.Now.Add(delay)
		step.Schedule(&m.timers[timer], delay, func(step *coordinator.Step) {
			if err := step.Write(entry("fired", fmt.Sprintf("%s%d+%s ", m.values["fired"], timer, step.Now.Sub(due)))); err != nil {
				f.Error(err)
			}
		})
		return "", nil
	}).gives("")
}

func TestTimersFireOnTimeAndInOrder(t *testing.T) {
	withRuntime(t, func(f *fixture) {
		f.schedule(0, time.Hour)
		f.schedule(1, time.Second)
		f.schedule(2, time.Minute)
		f.schedule(1, 2*time.Minute)
		time.Sleep(2 * time.Hour)
		f.get("fired").gives("2+0s 1+0s 0+0s ")
	})
}

func TestTimersDueTogetherSeeEachOthersWrites(t *testing.T) {
	withRuntime(t, func(f *fixture) {
		f.schedule(0, time.Second)
		f.schedule(1, time.Second)
		time.Sleep(time.Minute)
		f.get("fired").gives("0+0s 1+0s ")
	})
}

func TestCancelledAndOrphanedTimersStaySilent(t *testing.T) {
	withRuntime(t, func(f *fixture) {
		f.schedule(0, time.Second)
		f.schedule(1, time.Hour)
		f.do(func(m *table, step *coordinator.Step) (string, error) {
			step.Cancel(&m.timers[0])
			step.Cancel(&m.timers[2])
			return "", nil
		})
		time.Sleep(time.Minute)
		f.lead(f.log)
		time.Sleep(2 * time.Hour)
		f.get("fired").gives("")
	})
}

func TestFailedCommitOfATimerEndsTheTerm(t *testing.T) {
	withRuntime(t, func(f *fixture) {
		f.schedule(0, time.Second)
		parked := f.park()
		f.log.Fail(coordinatortest.Faults{AwaitCommit: kerr.KafkaStorageError})
		parked.fails(kerr.NotCoordinator)
	})
}

func TestIdleShardHasNoGoroutine(t *testing.T) {
	withRuntime(t, func(f *fixture) {
		f.schedule(0, time.Second)
		f.schedule(1, time.Hour)
		time.Sleep(time.Minute)
		synctest.Wait()
		stacks := make([]byte, 1<<20)
		if all := string(stacks[:runtime.Stack(stacks, true)]); strings.Contains(all, "internal/coordinator.") {
			f.Fatalf("the runtime has a goroutine:\n%s", all)
		}
	})
}
