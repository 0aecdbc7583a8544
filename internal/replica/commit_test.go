package replica

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

// holdSyncs keeps a disk's syncs from returning until the result is called.
func holdSyncs(disk *vfs.Mem) (release func()) {
	gate := make(chan struct{})
	disk.SetHook(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync {
			<-gate
		}
		return nil
	})
	return func() { close(gate); synctest.Wait() }
}

func TestAWriteCommitsOnceEveryInSyncReplicaHasSyncedIt(t *testing.T) {
	play(t, nil, func(s *script) {
		releaseLeader, releaseFollower := holdSyncs(s.brokers[1].disk), holdSyncs(s.brokers[3].disk)
		commit := s.write("a")
		s.fetch(2, 3, 2)
		s.wantLog(2, "a") // replication does not wait for the leader's sync
		if offset := s.readAs(3).Offset; offset != 0 {
			s.Errorf("a follower that has not synced would fetch from %d", offset)
		}
		releaseFollower()
		s.fetch(3)
		s.wantOutcome(commit, false, nil)
		releaseLeader()
		s.wantOutcome(commit, true, nil)

		commit = s.write("b")
		s.settle(2)
		s.wantOutcome(commit, false, nil)
		s.fetch(3, 3)
		s.wantOutcome(commit, true, nil)
	})
}

func TestBelowTheMinimumISRNothingCommitsAndAcksAllIsRefused(t *testing.T) {
	play(t, map[string]string{"min.insync.replicas": "2"}, func(s *script) {
		waiting := s.write("a")
		s.setISR(1)
		s.wantOutcome(waiting, true, kerr.NotEnoughReplicasAfterAppend)
		if _, _, err := s.tryWrite(batchOf(nil, "k", "refused")); !errors.Is(err, kerr.NotEnoughReplicas) {
			s.Error(err)
		}
		_, _, err := s.leader().Append(Write{Batch: batchOf(nil, "k", "b"), Epoch: kafka.NoLeaderEpoch})
		must(s, err)
		s.settle(2)
		s.wantWatermark(0)
		s.setISR(1, 2)
		s.wantWatermark(2)
		s.wantLog(1, "a", "b")
	})
}

func TestAWaitingWriteDoesNotSucceedUnderALaterLeader(t *testing.T) {
	play(t, nil, func(s *script) {
		commit := s.write("lost")
		outcome := make(chan error, 1)
		go func() { outcome <- commit.Await(context.Background(), never()) }()
		s.elect(2, 1, 3)
		s.write("kept")
		s.settle(1, 3)
		s.elect(1, 2, 3)
		s.settle(2, 3)
		s.wantWatermark(1)
		s.wantOutcome(commit, true, kerr.NotLeaderForPartition)
		if err := <-outcome; !errors.Is(err, kerr.NotLeaderForPartition) {
			s.Error(err)
		}
	})
}

func TestTheLatestOffsetIsWithheldUntilANewLeaderIsSureOfIt(t *testing.T) {
	play(t, nil, func(s *script) {
		s.write("a")
		s.fetch(2, 3, 2, 3) // broker 2 has yet to hear that it is committed
		s.wantWatermark(1)
		s.elect(2, 3)
		for _, asked := range []kafka.Timestamp{Latest, LargestTime, 1 << 60} {
			if match, err := s.leader().FindOffset(asked, kafka.NoLeaderEpoch); !errors.Is(err, kerr.OffsetNotAvailable) {
				s.Errorf("timestamp %d: %+v, %v", asked, match, err)
			}
		}
		s.fetch(3)
		if match, err := s.leader().FindOffset(Latest, kafka.NoLeaderEpoch); err != nil || match.Offset != 1 {
			s.Errorf("%+v, %v", match, err)
		}
	})
}

func TestARetryAfterFailoverGetsItsFirstOffsetOnceThatHasCommitted(t *testing.T) {
	play(t, nil, func(s *script) {
		s.write("a")
		send := func() (kafka.Offset, Commit) {
			a, commit, err := s.tryWrite(batchOf(&record.Producer{ID: 9}, "k", "once"))
			must(s, err)
			return a.Base, commit
		}
		send()
		s.fetch(2)
		s.elect(2, 3)
		offset, commit := send()
		s.wantOutcome(commit, false, nil)
		s.settle(3)
		s.wantOutcome(commit, true, nil)
		if s.wantLog(3, "a", "once"); offset != 1 {
			s.Errorf("the retry got offset %d", offset)
		}
	})
}

func TestBeforeAHandOverWritesAreHeldBackAndThoseUnderWayCommit(t *testing.T) {
	for _, handedOver := range []bool{true, false} {
		play(t, nil, func(s *script) {
			underWay := s.write("a")
			quiet, outcome := make(chan struct{}), make(chan error, 1)
			go func() { s.brokers[1].Quiesce(); close(quiet) }()
			synctest.Wait()
			go func() {
				_, _, err := s.on(1).Append(Write{Batch: batchOf(nil, "k", "held"), Epoch: kafka.NoLeaderEpoch})
				outcome <- err
			}()
			s.settle(2, 3)
			<-quiet
			s.wantOutcome(underWay, true, nil)
			s.wantLog(1, "a")
			var want error
			if handedOver {
				s.elect(2, 3)
				want = kerr.NotLeaderForPartition
			}
			if err := <-outcome; !errors.Is(err, want) {
				s.Errorf("the write that was held back: %v, want %v", err, want)
			}
		})
	}
}

func TestDeletingRecordsWaitsForTheFollowers(t *testing.T) {
	play(t, nil, func(s *script) {
		s.write("a", "b")
		s.settle(2, 3)
		start, err := s.leader().DeleteRecords(1)
		must(s, err)
		s.settle(2)
		if err := s.leader().AwaitStart(context.Background(), start, time.Now().Add(time.Second)); !errors.Is(err, kerr.RequestTimedOut) {
			s.Errorf("with a follower behind: %v", err)
		}
		s.settle(3)
		must(s, s.leader().AwaitStart(context.Background(), start, time.Now()))
		s.wantLog(3, "b")
	})
}

func TestAConsumerIsSentToAFollowerInItsRackAndSeesOnlyWhatIsCommitted(t *testing.T) {
	play(t, nil, func(s *script) {
		s.write("a")
		s.settle(2, 3)
		s.write("uncommitted")
		s.fetch(3)
		read := &Read{Position: Position{MaxBytes: 1 << 20, CurrentEpoch: -1, LastEpoch: -1}, AnyReplica: true, Rack: rackOf(3)}
		if result, err := s.leader().Read(read); err != nil || result.Nearer != 3 || result.Span.Length > 0 {
			s.Errorf("the leader: %+v, %v", result, err)
		}
		if result, err := s.on(3).Read(read); err != nil || result.Span.Length != len(batchOf(nil, "a", "a")) {
			s.Errorf("the follower: %+v, %v", result, err)
		}
		s.setISR(1, 2)
		if _, err := s.on(3).Read(read); !errors.Is(err, kerr.NotLeaderForPartition) {
			s.Errorf("a follower outside the ISR: %v", err)
		}
		if result, _ := s.leader().Read(read); result.Nearer != kafka.NoNode {
			s.Errorf("the leader names broker %d, which is outside the ISR", result.Nearer)
		}
	})
}
