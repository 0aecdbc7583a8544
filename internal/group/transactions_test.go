package group

import (
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// commitIn commits an offset for t-0 within a producer's transaction.
func (m *consumer) commitIn(producer kafka.ProducerID, offset kafka.Offset, want error) {
	m.f.Helper()
	c := m.commitOf("t", offset)
	c.Transaction = &Transaction{ProducerID: producer}
	m.f.commit(c, want)
}

func (f *fixture) end(producer kafka.ProducerID, commit bool) {
	f.Helper()
	f.err(f.c.WriteMarker(f.Context(), 0, record.Marker{ProducerID: producer, Commit: commit}, false), nil)
}

// positionIs checks group g's position in t-0.
func (f *fixture) positionIs(offset kafka.Offset, unstable bool) {
	f.Helper()
	positions, err := f.c.Fetch(f.Context(), "g", nil, []kafka.TopicPartition{{Topic: "t"}})
	f.err(err, nil)
	is(f, positions[0].Offset, offset)
	is(f, positions[0].Unstable, unstable)
}

func TestOffsetInATransactionIsUnstableUntilItsMarker(t *testing.T) {
	script(t, func(f *fixture) {
		a := f.consumer("a")
		a.commitIn(1, 5, nil)
		f.positionIs(-1, true)
		f.restart()
		f.positionIs(-1, true)
		f.end(2, true)
		f.positionIs(-1, true)
		f.end(1, true)
		f.positionIs(5, false)

		a.commitIn(1, 6, nil)
		f.positionIs(5, true)
		f.end(1, false)
		f.end(1, true)
		f.positionIs(5, false)
		f.restart()
		f.positionIs(5, false)
	})
}

func TestCompetingCommitsResolveByLogPosition(t *testing.T) {
	type write struct {
		producer      kafka.ProducerID
		open, aborted bool
		offset        kafka.Offset
	}
	script(t, func(f *fixture) {
		rng, a := rand.New(rand.NewPCG(1, 2)), f.consumer("a")
		var history []write
		for offset := range kafka.Offset(600) {
			switch producer := kafka.ProducerID(rng.IntN(3)); rng.IntN(12) {
			case 0:
				a.commit("t", offset, nil)
				history = append(history, write{offset: offset})
			case 1:
				// A tombstone takes the offsets of open transactions with it.
				if _, err := f.c.DeleteOffsets(f.Context(), "g", []kafka.TopicPartition{{Topic: "t"}}); err == nil {
					history = nil
				}
			case 2:
				f.restart()
			case 3, 4, 5, 6:
				commit := rng.IntN(3) > 0
				f.end(producer, commit)
				for i, w := range history {
					if w.open && w.producer == producer {
						history[i].open, history[i].aborted = false, !commit
					}
				}
			default:
				a.commitIn(producer, offset, nil)
				history = append(history, write{producer: producer, open: true, offset: offset})
			}
			want, unstable := kafka.NoOffset, false
			for _, w := range history {
				if unstable = unstable || w.open; !w.open && !w.aborted {
					want = w.offset
				}
			}
			f.positionIs(want, unstable)
		}
	})
}

func TestTransactionIsFencedByGenerationOnlyIfItNamesAMember(t *testing.T) {
	script(t, func(f *fixture) {
		a, b := f.consumer("a"), f.consumer("b")
		f.stable(a)
		stale := *a
		b.join()
		a.join().joined(nil)
		stale.commitIn(1, 1, kerr.IllegalGeneration)
		f.positionIs(-1, false)

		f.is("CompletingRebalance a b")
		a.commitIn(1, 2, nil)
		f.consumer("anonymous").commitIn(2, 3, nil)
		f.consumer("anonymous").commit("t", 4, kerr.UnknownMemberID)
	})
}

func TestCommitThatTheLogRefusesChangesNothing(t *testing.T) {
	script(t, func(f *fixture) {
		waiting := f.consumer("other")
		waiting.group = "other"
		waiting.sendJoin().joined(kerr.MemberIDRequired)

		f.log.Fail(coordinatortest.Faults{Append: kerr.InvalidProducerEpoch})
		f.consumer("a").commitIn(1, 5, kerr.InvalidProducerEpoch)
		f.log.Fail(coordinatortest.Faults{Append: kerr.TransactionCoordinatorFenced})
		f.err(f.c.WriteMarker(f.Context(), 0, record.Marker{ProducerID: 1}, false), kerr.TransactionCoordinatorFenced)
		f.log.Fail(coordinatortest.Faults{})
		f.is("Dead")
		// A reload would have forgotten the id.
		waiting.sendJoin().joined(nil)
	})
}

func TestNothingExpiresUnderAnOpenTransaction(t *testing.T) {
	script(t, func(f *fixture) {
		a := f.consumer("a")
		a.commit("t", 1, nil)
		a.commitIn(1, 2, nil)
		f.pass(3 * retention)
		f.positionIs(1, true)
		f.end(1, false)
		f.pass(2 * checkInterval)
		f.is("Dead")
	})
}

func TestDeletedGroupDoesNotReturnWithALateMarker(t *testing.T) {
	script(t, func(f *fixture) {
		f.consumer("a").commitIn(1, 2, nil)
		f.err(f.c.Delete(f.Context(), "g"), nil)
		f.end(1, true)
		f.is("Dead")
		f.restart()
		f.is("Dead")
	})
}

func TestPurgeOfADeletedTopicSparesATransactionOnItsNamesake(t *testing.T) {
	script(t, func(f *fixture) {
		a := f.consumer("a")
		a.commit("t", 1, nil)
		a.commitIn(1, 2, nil)
		old, _ := f.topicID("t")
		f.createTopic("t")
		f.positionIs(-1, false)
		a.commitIn(2, 3, nil)
		f.c.TopicDeleted("t", old)
		f.pass(2 * checkInterval)
		f.end(2, true)
		f.end(1, true)
		f.positionIs(3, false)
	})
}
