package coordinator_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

func TestServesOnlyOnceAllItLoadedIsCommitted(t *testing.T) {
	withRuntime(t, func(f *fixture) {
		f.log.Hold()
		write := f.put("k", "v")
		f.lead(f.log)
		write.fails(kerr.NotCoordinator)
		f.get("k").fails(kerr.CoordinatorLoadInProgress)

		read := f.get("k").waits()
		f.log.Release()
		read.gives("v")
	})
}

func TestResignAndCloseEndEveryWait(t *testing.T) {
	for _, end := range []func(*fixture){
		func(f *fixture) { f.runtime.Resign(0) },
		func(f *fixture) { f.runtime.Close(); f.lead(f.log) },
	} {
		withRuntime(t, func(f *fixture) {
			parked := f.park()
			f.log.Hold()
			write := f.put("k", "v")
			end(f)
			parked.fails(kerr.NotCoordinator)
			write.fails(kerr.NotCoordinator)
			f.get("k").fails(kerr.NotCoordinator)
			if led := f.runtime.Partitions(); len(led) > 0 {
				f.Fatalf("still leads %v", led)
			}
		})
	}
}

type replayCounter struct {
	*coordinatortest.Log
	replays atomic.Int32
}

func (l *replayCounter) Replay(ctx context.Context, fn func(record.Batch) error) error {
	l.replays.Add(1)
	return l.Log.Replay(ctx, fn)
}

func TestFailedLoadIsRetriedEverMoreSlowly(t *testing.T) {
	withRuntime(t, func(f *fixture) {
		f.put("k", "v").gives("")
		f.log.Fail(coordinatortest.Faults{Replay: kerr.KafkaStorageError})
		log := &replayCounter{Log: f.log}
		f.lead(log)
		f.get("k").fails(kerr.NotCoordinator)
		time.Sleep(10 * time.Minute)
		if n := log.replays.Load(); n < 20 || n > 30 {
			f.Fatalf("%d replays in ten minutes, want about two a minute", n)
		}
		f.log.Fail(coordinatortest.Faults{})
		time.Sleep(time.Minute)
		f.get("k").gives("v")
	})
}

func TestUnreadableRecordKeepsThePartitionFromServing(t *testing.T) {
	withRuntime(t, func(f *fixture) {
		f.put("unreadable", "v").fails(kerr.CoordinatorNotAvailable)
		f.get("k").fails(kerr.CoordinatorNotAvailable)
		time.Sleep(time.Minute)
		f.get("k").fails(kerr.CoordinatorLoadInProgress)
	})
}

func TestLoadPassesOverEmptyBatches(t *testing.T) {
	withRuntime(t, func(f *fixture) {
		if _, err := f.log.Append(new(record.Builder).Build(), kafka.TransactionCheck{}); err != nil {
			f.Fatal(err)
		}
		f.put("k", "v").gives("")
		f.lead(f.log)
		f.get("k").gives("v")
	})
}

func TestPartitionForAgreesWithJava(t *testing.T) {
	// The hash of polygenelubricants is the one int32 that has no absolute value.
	keys := []string{"", "a", "orders", "console-consumer-12345", "größe", "😀", "polygenelubricants"}
	want := []int32{0, 47, 31, 6, 7, 49, 0}
	var got []int32
	for _, key := range keys {
		got = append(got, coordinator.PartitionFor(key, 50))
	}
	if !slices.Equal(got, want) {
		t.Errorf("partitions of %q: got %v, want %v", keys, got, want)
	}
}

// slowAppender takes a minute over each batch after the first.
type slowAppender struct{ *coordinatortest.Log }

func (l slowAppender) Append(batch record.Batch, check kafka.TransactionCheck) (kafka.Offset, error) {
	if len(l.Batches()) > 0 {
		time.Sleep(time.Minute)
	}
	return l.Log.Append(batch, check)
}

func TestReloadWaitsForAnAppendInFlight(t *testing.T) {
	withRuntime(t, func(f *fixture) {
		f.lead(slowAppender{f.log})
		f.log.Hold()
		first, slow := f.put("k", "first"), f.put("k", "slow")
		f.log.Fail(coordinatortest.Faults{AwaitCommit: kerr.NotEnoughReplicas})
		first.fails(kerr.CoordinatorNotAvailable)
		f.log.Fail(coordinatortest.Faults{})
		f.log.Release()
		slow.fails(kerr.CoordinatorNotAvailable)
		f.get("k").gives("slow")
	})
}
