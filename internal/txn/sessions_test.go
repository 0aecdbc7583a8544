package txn

import (
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafka"
)

func TestANewSessionAbortsAndFencesTheOneBefore(t *testing.T) {
	for _, clusterBumps := range []bool{bumping, legacy} {
		run(t, func(f *fixture) {
			f.clusterBumps.Store(clusterBumps)
			old := f.init(NoProducer())
			f.add(old, 1, 0)
			f.want("the new producer", f.init(NoProducer()), "{100 2}")
			f.wantMarkers("abort 100/1 [t-0 t-1] by 1, bumped " + strconv.FormatBool(clusterBumps))

			f.wantErr("adding", f.tryAdd(old, 0), kerr.ProducerFenced)
			f.wantErr("committing", errOf(f.tryEnd(old, commit, legacy)), kerr.ProducerFenced)
			f.wantErr("aborting", errOf(f.tryEnd(old, abort, bumping)), kerr.ProducerFenced)
			f.wantErr("going on", errOf(f.tryInit(old)), kerr.ProducerFenced)
			f.wantStatus("Empty {100 2} []")
		})
	}
}

func TestAProducerGoesOnUnderANewEpochAndMayAskTwice(t *testing.T) {
	run(t, func(f *fixture) {
		first := f.init(NoProducer())
		f.want("going on", f.init(first), "{100 1}")
		f.failOver()
		second := f.init(first)
		f.want("asking again, of the next coordinator", second, "{100 1}")

		f.add(second, 0)
		f.want("going on within a transaction", f.init(second), "{100 2}")
		f.wantMarkers("abort 100/2 [t-0] by 2, bumped true")
	})
}

func TestAStaleProducerCannotAbortItsSuccessorsTransaction(t *testing.T) {
	run(t, func(f *fixture) {
		old := f.init(NoProducer())
		f.add(f.init(old), 0)
		f.wantErr("the old epoch", errOf(f.tryInit(old)), kerr.ProducerFenced)
		f.wantErr("another id", errOf(f.tryInit(Producer{7, 1})), kerr.ProducerFenced)
		f.wantStatus("Ongoing {100 1} [t-0]")
	})
}

func TestTheIDRotatesWhenItsEpochsRunOutAndThePreviousOneIsStored(t *testing.T) {
	worn := Producer{7, lastEpoch}
	t.Run("at an end", func(t *testing.T) {
		run(t, func(f *fixture) {
			f.add(f.startAt(worn), 0)
			release := f.holdMarkers()
			next := f.end(worn, commit, bumping)
			f.want("the next producer", next, "{100 0}")
			f.failOver()
			release()
			f.wantMarkers("commit 7/32767 [t-0] by 3, bumped true")
			f.failOver()
			f.want("a retry", f.end(worn, commit, bumping), "{100 0}")
			f.wantErr("the old id", f.tryAdd(worn, 0), kerr.InvalidProducerIDMapping)
			f.add(next, 1)
			f.wantErr("a late retry", errOf(f.tryEnd(worn, commit, bumping)), kerr.InvalidProducerIDMapping)
			f.wantStatus("Ongoing {100 0} [t-1]")
		})
	})
	t.Run("as a producer goes on", func(t *testing.T) {
		run(t, func(f *fixture) {
			before := f.startAt(Producer{7, lastEpoch - 1})
			f.want("the last epoch", []Producer{f.init(before), f.init(before)}, "[{7 32766} {7 32766}]")
			f.want("the next", f.init(worn), "{100 0}")
			f.failOver()
			f.want("a retry", f.init(worn), "{100 0}")
			f.want("a new session", f.init(NoProducer()), "{100 1}")
			f.wantErr("a late retry", errOf(f.tryInit(worn)), kerr.ProducerFenced)
		})
	})
	t.Run("as a new session fences", func(t *testing.T) {
		run(t, func(f *fixture) {
			f.add(f.startAt(worn), 0)
			f.want("the new producer", f.init(NoProducer()), "{100 0}")
			f.wantMarkers("abort 7/32767 [t-0] by 2, bumped true")
			f.wantErr("the old one", errOf(f.tryInit(worn)), kerr.ProducerFenced)
		})
	})
	for name, resume := range map[string]func(*fixture) Producer{
		"by an abort after a timeout": func(f *fixture) Producer { return f.end(worn, abort, bumping) },
		"by going on after a timeout": func(f *fixture) Producer { return f.init(worn) },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(f *fixture) {
				f.add(f.startAt(worn), 0)
				time.Sleep(timeout)
				f.wantMarkers("abort 7/32767 [t-0] by 2, bumped true")
				f.wantErr("the markers' epoch", f.tryAdd(worn.bumped(), 0), kerr.ProducerFenced)
				f.want("the next producer, twice", []Producer{resume(f), resume(f)}, "[{100 0} {100 0}]")
			})
		})
	}
}

func TestAnIdleIDExpiresAndOneInATransactionDoesNot(t *testing.T) {
	run(t, func(f *fixture) {
		p := f.init(NoProducer())
		time.Sleep(expiration - time.Second)
		f.add(p, 0)
		release := f.holdMarkers()
		p = f.end(p, commit, bumping)
		time.Sleep(2 * expiration)
		f.wantStatus("PrepareCommit {100 1} [t-0]")
		release()

		time.Sleep(expiration - time.Second)
		f.failOver()
		f.wantStatus("CompleteCommit {100 1} []")
		time.Sleep(time.Second)
		synctest.Wait()
		f.failOver()
		f.wantErr("describing", errOf(f.Describe(f.Context(), testID)), kerr.TransactionalIDNotFound)
		f.wantErr("adding", f.tryAdd(p, 0), kerr.InvalidProducerIDMapping)
		f.want("going on", f.init(p), "{101 0}")
	})
}

func TestRequestsBeyondALimitAreRefusedAndChangeNothing(t *testing.T) {
	run(t, func(f *fixture) {
		ctx := f.Context()
		p := f.init(NoProducer())
		f.must(f.runtime.Do(ctx, 0, func(s *shard, _ *coordinator.Step) error { s.maxIDs = 1; return nil }))
		many := make([]int32, maxPartitions+1)
		var wide []kafka.TopicPartition
		for i := range many {
			many[i] = int32(i)
			if i < 5000 {
				wide = append(wide, kafka.TopicPartition{Topic: strings.Repeat("t", 240) + strconv.Itoa(i)})
			}
		}
		stored := len(f.log.Batches())

		f.wantErr("no id", errOf(f.Init(ctx, "", 1, NoProducer())), kerr.InvalidRequest)
		f.wantErr("a long id", errOf(f.Init(ctx, strings.Repeat("x", maxIDLength+1), 1, NoProducer())), kerr.InvalidRequest)
		f.wantErr("no timeout", errOf(f.Init(ctx, testID, 0, NoProducer())), kerr.InvalidTransactionTimeout)
		f.wantErr("a long timeout", errOf(f.Init(ctx, testID, 900_001, NoProducer())), kerr.InvalidTransactionTimeout)
		f.wantErr("one id too many", errOf(f.Init(ctx, "other", 1, NoProducer())), kerr.PolicyViolation)
		f.wantErr("too many partitions", f.tryAdd(p, many...), kerr.PolicyViolation)
		f.wantErr("too large a record", f.Add(ctx, testID, p, wide, bumping), kerr.PolicyViolation)
		f.wantErr("no producer for an unknown id", f.Add(ctx, "other", NoProducer(), nil, bumping), kerr.InvalidProducerIDMapping)
		f.want("new batches", len(f.log.Batches())-stored, "0")

		f.add(p, many[1:]...)
		f.end(p, commit, bumping)
		f.wantStatus("CompleteCommit {100 1} []")
	})
}

func TestListingByEachFilter(t *testing.T) {
	run(t, func(f *fixture) {
		for _, id := range []string{"a-1", "a-2", "ba-1"} {
			p, err := f.Init(f.Context(), id, 60_000, NoProducer())
			f.must(err)
			if id != "a-2" {
				f.must(f.Add(f.Context(), id, p, partitions(0), bumping))
			}
			time.Sleep(time.Second)
		}
		for want, filter := range map[string]Filter{
			"[{a-1 100 Ongoing} {a-2 101 Empty} {ba-1 102 Ongoing}]": {LongerThanMs: -1},
			"[{a-2 101 Empty}]":                   {LongerThanMs: -1, States: map[State]bool{Empty: true, Dead: true}},
			"[{ba-1 102 Ongoing}]":                {LongerThanMs: -1, ProducerIDs: map[kafka.ProducerID]bool{102: true}},
			"[{a-1 100 Ongoing}]":                 {LongerThanMs: 1000, States: map[State]bool{Ongoing: true}},
			"[{a-1 100 Ongoing} {a-2 101 Empty}]": {LongerThanMs: -1, Pattern: `a|a-\d`},
			"[]":                                  {LongerThanMs: -1, States: map[State]bool{}},
		} {
			got, err := f.List(f.Context(), filter)
			f.must(err)
			f.want("listing", got, want)
		}
		for what, pattern := range map[string]string{
			"a bad pattern":            "a)(b",
			"one that is slow to run":  strings.Repeat("(?:.?){1000}", 300),
			"one that is slow to read": "(?i)[" + strings.Repeat(`B-\x{1e942}`, 300) + "]",
		} {
			f.wantErr(what, errOf(f.List(f.Context(), Filter{LongerThanMs: -1, Pattern: pattern})), kerr.InvalidRegularExpression)
		}
	})
}
