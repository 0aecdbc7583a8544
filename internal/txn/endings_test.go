package txn

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestALateEndTxnCannotEndTheNextTransaction(t *testing.T) {
	run(t, func(f *fixture) {
		first := f.init(NoProducer())
		f.add(first, 0)
		second := f.end(first, commit, bumping)
		f.wantMarkers("commit 100/1 [t-0] by 1, bumped true")
		f.add(second, 1)
		f.wantErr("a late commit", errOf(f.tryEnd(first, commit, bumping)), kerr.ProducerFenced)
		f.wantErr("a late abort", errOf(f.tryEnd(first, abort, bumping)), kerr.ProducerFenced)
		f.wantStatus("Ongoing {100 1} [t-1]")
	})
}

func TestOlderClientsKeepTheirEpoch(t *testing.T) {
	run(t, func(f *fixture) {
		p := f.init(NoProducer())
		for _, commits := range []bool{commit, abort} {
			f.add(p, 0)
			f.end(p, commits, legacy)
		}
		f.wantMarkers("commit 100/0 [t-0] by 1, bumped false", "abort 100/0 [t-0] by 1, bumped false")
	})
}

func TestEachEndInEachState(t *testing.T) {
	const invalid, fenced = "INVALID_TXN_STATE", "PRODUCER_FENCED"
	// Each state is at epoch 1. The answers are to a commit and an abort under that
	// epoch, and then under the one before.
	for _, c := range []struct {
		state           State
		legacy, bumping [4]string
	}{
		{Empty, [4]string{invalid, invalid, fenced, fenced}, [4]string{invalid, "2", fenced, fenced}},
		{Ongoing, [4]string{"1", "1", fenced, fenced}, [4]string{"2", "2", fenced, fenced}},
		{CompleteCommit, [4]string{"1", invalid, fenced, fenced}, [4]string{invalid, "2", "1", invalid}},
		{CompleteAbort, [4]string{invalid, "1", fenced, fenced}, [4]string{invalid, "2", invalid, "1"}},
	} {
		for bumps, answers := range map[bool][4]string{legacy: c.legacy, bumping: c.bumping} {
			for i, want := range answers {
				run(t, func(f *fixture) {
					before := f.init(NoProducer())
					if c.state == CompleteCommit || c.state == CompleteAbort {
						f.add(before, 0)
						f.end(before, c.state == CompleteCommit, bumping)
					} else if p := f.init(NoProducer()); c.state == Ongoing {
						f.add(p, 0)
					}
					next, err := f.tryEnd([]Producer{before.bumped(), before}[i/2], i%2 == 0, bumps)
					got := fmt.Sprint(next.Epoch)
					if coded, ok := errors.AsType[*kerr.Error](err); ok {
						got = coded.Message
					}
					f.want(fmt.Sprintf("%s, bumping %t, case %d", c.state, bumps, i), got, want)
				})
			}
		}
	}
}

func TestAFencedProducerIsNotToldThatItsSuccessorsCommitIsItsOwn(t *testing.T) {
	run(t, func(f *fixture) {
		old, successor := f.init(NoProducer()), f.init(NoProducer())
		f.add(successor, 0)
		f.end(successor, commit, legacy)
		f.wantErr("committing", errOf(f.tryEnd(old, commit, bumping)), kerr.ProducerFenced)
	})
}

func TestATransactionIsAbortedAtItsTimeoutAlsoAfterAFailover(t *testing.T) {
	run(t, func(f *fixture) {
		p := f.init(NoProducer())
		time.Sleep(timeout / 2)
		f.add(p, 0)
		time.Sleep(timeout / 2)
		f.add(p, 1)
		f.failOver()
		time.Sleep(timeout/2 - time.Millisecond)
		f.wantMarkers()
		time.Sleep(time.Millisecond)
		f.wantMarkers("abort 100/1 [t-0 t-1] by 2, bumped true")
		f.wantErr("committing", errOf(f.tryEnd(p, commit, bumping)), kerr.ProducerFenced)
		f.want("aborting", f.end(p, abort, bumping), "{100 1}")
	})
}

func TestTheFeatureLevelMayChangeWhileATransactionIsOpen(t *testing.T) {
	run(t, func(f *fixture) {
		p := f.init(NoProducer())
		f.add(p, 0)
		f.clusterBumps.Store(legacy)
		release := f.holdMarkers()
		p = f.end(p, commit, bumping)
		f.failOver()
		release()
		f.wantMarkers("commit 100/1 [t-0] by 2, bumped true")

		f.add(p, 0)
		f.clusterBumps.Store(bumping)
		f.end(p, commit, legacy)
		f.wantMarkers("commit 100/1 [t-0] by 2, bumped false")

		f.add(p, 0)
		f.clusterBumps.Store(legacy)
		time.Sleep(timeout)
		f.wantMarkers("abort 100/2 [t-0] by 2, bumped false")
	})
}

func TestTheNextTransactionWaitsForTheMarkersAndSharesTheCompletionsWrite(t *testing.T) {
	run(t, func(f *fixture) {
		p := f.init(NoProducer())
		f.add(p, 0)
		release := f.holdMarkers()
		p = f.end(p, commit, bumping)
		began, stored := time.Now(), len(f.log.Batches())
		adding := inBackground(func() error { return f.tryAdd(p, 1) })
		f.wantWaiting("the next transaction", adding)
		release()
		f.must(<-adding)
		f.want("the time taken, and the batches", fmt.Sprint(time.Since(began), len(f.log.Batches())-stored), "0s 1")
		f.wantStatus("Ongoing {100 1} [t-1]")
	})
}

func TestStuckMarkersKeepRequestsOnlyBrieflyAndNoOtherID(t *testing.T) {
	run(t, func(f *fixture) {
		p := f.init(NoProducer())
		f.add(p, 0)
		release := f.holdMarkers()
		p = f.end(p, commit, bumping)
		began := time.Now()
		f.must(errOf(f.Init(f.Context(), "other", 1000, NoProducer())))
		for range maxParked {
			inBackground(func() error { return f.tryAdd(p, 1) })
		}
		f.wantErr("one waiter too many", f.tryAdd(p, 1), kerr.ConcurrentTransactions)
		f.want("the time taken", time.Since(began), "0s")
		time.Sleep(completionWait)
		synctest.Wait()
		f.wantErr("a later request", errOf(f.tryInit(NoProducer())), kerr.ConcurrentTransactions)
		f.want("the time taken", time.Since(began), completionWait.String())
		release()
		f.wantStatus("CompleteCommit {100 1} []")
	})
}
