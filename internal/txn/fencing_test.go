package txn

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestAFencedProducersAbortDoesNotHandItItsSuccessorsEpoch(t *testing.T) {
	run(t, func(f *fixture) {
		old, successor := f.init(NoProducer()), f.init(NoProducer())
		f.add(successor, 0)
		f.end(successor, abort, legacy)
		f.wantErr("aborting", errOf(f.tryEnd(old, abort, bumping)), kerr.ProducerFenced)
	})
}

func TestAProducerIsFencedWhileItsSuccessorWaitsToAskAgain(t *testing.T) {
	run(t, func(f *fixture) {
		old := f.init(NoProducer())
		f.add(old, 0)
		release := f.holdMarkers()
		f.wantErr("the successor", errOf(f.tryInit(NoProducer())), kerr.ConcurrentTransactions)
		release()
		f.wantErr("aborting", errOf(f.tryEnd(old, abort, bumping)), kerr.ProducerFenced)
		f.wantErr("going on", errOf(f.tryInit(old)), kerr.ProducerFenced)
	})
}

func TestATimeoutFencesBelowTransactionVersion2(t *testing.T) {
	run(t, func(f *fixture) {
		f.clusterBumps.Store(legacy)
		p := f.init(NoProducer())
		f.add(p, 0)
		time.Sleep(timeout)
		f.wantMarkers("abort 100/1 [t-0] by 1, bumped false")
		f.wantErr("aborting", errOf(f.tryEnd(p, abort, bumping)), kerr.ProducerFenced)
	})
}

func TestAProducerThatGoesOnWithinATransactionDoesNotFenceItself(t *testing.T) {
	run(t, func(f *fixture) {
		f.clusterBumps.Store(legacy)
		p := f.init(NoProducer())
		f.add(p, 0)
		f.want("going on", f.init(p), "{100 1}")
		f.wantMarkers("abort 100/1 [t-0] by 1, bumped false")
	})
}

// Each of these refusals ends a client, or its transaction.
func TestADeposedCoordinatorRefusesNoProducerForWhatItHasMissed(t *testing.T) {
	run(t, func(f *fixture) {
		ctx, p, stranger := f.Context(), f.init(NoProducer()), Producer{7, 0}
		for what, c := range map[string]struct {
			ask  func() error
			want error
		}{
			"adding under a new id":      {func() error { return f.Add(ctx, "new", stranger, partitions(0), bumping) }, kerr.InvalidProducerIDMapping},
			"ending under a new id":      {func() error { return errOf(f.End(ctx, "new", stranger, commit, bumping)) }, kerr.InvalidProducerIDMapping},
			"adding as a new producer":   {func() error { return f.tryAdd(stranger, 0) }, kerr.InvalidProducerIDMapping},
			"going on as a new producer": {func() error { return errOf(f.tryInit(stranger)) }, kerr.ProducerFenced},
			"verifying a new partition":  {func() error { return errOf(f.Verify(ctx, testID, p, partitions(0))) }, nil},
		} {
			f.log.Hold()
			f.wantErr(what+", while deposed", c.ask(), kerr.CoordinatorNotAvailable)
			f.log.Release()
			f.wantErr(what, c.ask(), c.want)
		}
		f.failOver()
		listed, err := f.List(ctx, Filter{LongerThanMs: -1})
		f.must(err)
		f.want("the ids", listed, "[{billing 100 Empty}]")
	})
}
