package txn

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/internal/kafka"
)

func TestANewCoordinatorFinishesPreparedTransactions(t *testing.T) {
	run(t, func(f *fixture) {
		p := f.init(NoProducer())
		f.add(p, 0, 1)
		release := f.holdMarkers()
		f.end(p, commit, bumping)
		f.failOver()
		release()
		f.wantMarkers("commit 100/1 [t-0 t-1] by 2, bumped true")
		f.wantStatus("CompleteCommit {100 1} []")
	})
}

func TestAddedPartitionsAreCommittedBeforeAnyoneHearsOfThem(t *testing.T) {
	run(t, func(f *fixture) {
		p := f.init(NoProducer())
		f.log.Hold()
		adding := inBackground(func() error { return f.tryAdd(p, 0) })
		addingAgain := inBackground(func() error { return f.tryAdd(p, 0) })
		verifying := inBackground(func() error { return errOf(f.Verify(f.Context(), testID, p, partitions(0))) })
		for _, result := range []<-chan error{adding, addingAgain, verifying} {
			f.wantWaiting("a request", result)
		}
		f.log.Release()
		f.must(errors.Join(<-adding, <-addingAgain, <-verifying))
		added, err := f.Verify(f.Context(), testID, p, partitions(0, 1))
		f.must(err)
		f.want("verified", added, "[true false]")
	})
}

func TestNoMarkerLeavesBeforeItsDecisionIsCommittedHoweverLongThatTakes(t *testing.T) {
	run(t, func(f *fixture) {
		p := f.init(NoProducer())
		f.add(p, 0)
		f.log.Hold()
		f.wantErr("committing", errOf(f.tryEnd(p, commit, bumping)), kerr.CoordinatorNotAvailable)
		time.Sleep(time.Hour)
		f.wantMarkers()
		f.log.Release()
		f.wantMarkers("commit 100/1 [t-0] by 1, bumped true")
	})
}

func TestANewCoordinatorServesOnlyOnceAllItLoadedIsCommitted(t *testing.T) {
	run(t, func(f *fixture) {
		p := f.init(NoProducer())
		f.add(p, 0)
		f.log.Hold()
		ending := inBackground(func() error { return errOf(f.End(f.Context(), testID, p, commit, bumping)) })
		f.failOver()
		f.wantErr("the commit", <-ending, kerr.NotCoordinator)
		f.wantErr("describing", errOf(f.Describe(f.Context(), testID)), kerr.CoordinatorLoadInProgress)
		f.log.DropUncommitted()
		f.log.Release()
		f.wantMarkers()
		f.wantStatus("Ongoing {100 0} [t-0]")
	})
}

func TestADeposedCoordinatorDoesNotAnswerForLaterTransactions(t *testing.T) {
	run(t, func(f *fixture) {
		p := f.init(NoProducer())
		f.add(p, 0)
		f.end(p, commit, legacy)
		// Its log commits no more, and the producer has gone on elsewhere.
		for what, ask := range map[string]func() error{
			"a commit under the same epoch": func() error { return errOf(f.tryEnd(p, commit, legacy)) },
			"an abort":                      func() error { return errOf(f.tryEnd(p, abort, legacy)) },
			"a later epoch":                 func() error { return f.tryAdd(p.bumped(), 0) },
		} {
			f.log.Hold()
			f.wantErr(what, ask(), kerr.CoordinatorNotAvailable)
			f.log.Release()
		}
	})
}

func TestLogErrorsBecomeCoordinatorErrorsAndNeverUnknownOnes(t *testing.T) {
	for cause, want := range map[error]*kerr.Error{
		kerr.NotLeaderForPartition: kerr.NotCoordinator,
		kerr.KafkaStorageError:     kerr.NotCoordinator,
		kerr.NotEnoughReplicas:     kerr.CoordinatorNotAvailable,
		errors.New("no space"):     kerr.CoordinatorNotAvailable,
	} {
		for _, faults := range []coordinatortest.Faults{{Append: cause}, {AwaitCommit: cause}} {
			run(t, func(f *fixture) {
				p := f.init(NoProducer())
				f.add(p, 0)
				f.log.Fail(faults)
				f.want(cause.Error(), kerr.ErrorForCode(kafka.Code(errOf(f.tryEnd(p, commit, bumping)))), want.Error())
				f.log.Fail(coordinatortest.Faults{})
				f.want("the retry", f.end(p, commit, bumping), "{100 1}")
				f.wantMarkers("commit 100/1 [t-0] by 1, bumped true")
			})
		}
	}
}

func TestARecordThatCannotBeReadKeepsItsPartitionUnavailable(t *testing.T) {
	sound := encodeStatus(Status{Producer: Producer{1, 1}})
	for _, value := range [][]byte{sound[:10], append([]byte{0, 2}, sound[2:]...), encodeStatus(Status{State: Dead})} {
		run(t, func(f *fixture) {
			f.store(encodeKey(testID), value)
			if err := errOf(f.tryInit(NoProducer())); !kerr.IsRetriable(err) {
				f.Errorf("% x: got %v", value, err)
			}
		})
	}
}

func FuzzStatusSurvivesItsRecord(f *testing.F) {
	f.Add(encodeStatus(Status{Producer: Producer{1, 2}, previous: NoProducer(), nextID: -1, Started: -1}))
	f.Add(encodeStatus(Status{
		Producer: Producer{1, lastEpoch + 1}, previous: Producer{1, lastEpoch}, nextID: 9, State: PrepareCommit, TimeoutMs: 5, bumpsEpoch: true,
		Partitions: append([]kafka.TopicPartition{{Topic: "a"}}, partitions(0, 3)...), Started: 6, updated: 7,
	}))
	f.Fuzz(func(t *testing.T, raw []byte) {
		s, err := decodeStatus(raw)
		if err != nil {
			return
		}
		if again, err := decodeStatus(encodeStatus(s)); err != nil || !reflect.DeepEqual(again, s) {
			t.Fatalf("got %+v and %v, want %+v", again, err, s)
		}
	})
}
