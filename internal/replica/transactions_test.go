package replica

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/record"
)

func (s *script) writeChecked(b record.Batch, guard kafka.TransactionGuard) error {
	defer synctest.Wait()
	_, _, err := s.leader().Append(Write{Batch: b, Now: log.Now(), Epoch: kafka.NoLeaderEpoch, Transaction: kafka.TransactionCheck{Guard: guard}})
	return err
}

func transactional(sequence int32) record.Batch {
	return batchOf(&record.Producer{ID: 1, BaseSequence: sequence, Transactional: true}, "k", "transactional")
}

func (s *script) transact(sequence int32) {
	s.Helper()
	guard, err := s.leader().Guard(1, 0, sequence, false)
	must(s, err)
	must(s, s.writeChecked(transactional(sequence), guard))
}

func (s *script) mark(commit bool) {
	s.Helper()
	must(s, s.writeChecked(record.Marker{ProducerID: 1, Commit: commit}.Batch(log.Now()), 0))
}

func consumerRead(from kafka.Offset, committed bool) *Read {
	return &Read{Position: Position{Offset: from, MaxBytes: 1 << 20, CurrentEpoch: -1, LastEpoch: -1}, AnyReplica: true, Committed: committed}
}

// wantStable checks what a committed reader gets from a broker's start on.
func (s *script) wantStable(id kafka.NodeID, stable kafka.Offset, aborted ...log.AbortedTransaction) {
	s.Helper()
	start := s.on(id).log().Offsets().Start
	got, err := s.on(id).Read(consumerRead(start, true))
	if must(s, err); got.LastStable != stable || !slices.Equal(got.Aborted, aborted) || (got.Span.Length > 0) != (stable > start) {
		s.Errorf("broker %d: stable up to %d, %d bytes, aborted %v; want %d and %v", id, got.LastStable, got.Span.Length, got.Aborted, stable, aborted)
	}
}

func TestCommittedReadsWaitForTheMarkerToCommit(t *testing.T) {
	play(t, nil, func(s *script) {
		s.transact(0)
		time.Sleep(time.Second)
		later := log.Now()
		s.write("plain")
		s.settle(2, 3)
		s.mark(false)
		s.settle(2)
		s.wantStable(1, 0)
		s.wantStable(2, 0)
		for asked, want := range map[kafka.Timestamp]kafka.Offset{Latest: 0, LargestTime: -1, later: -1} {
			if match, err := s.leader().FindStableOffset(asked, kafka.NoLeaderEpoch); err != nil || match.Offset != want {
				t.Errorf("the offset of %d is %d, %v", asked, match.Offset, err)
			}
		}

		s.settle(3, 2)
		for _, id := range (ids{1, 2, 3}) {
			s.wantStable(id, 3, log.AbortedTransaction{ProducerID: 1})
		}
		if got, err := s.leader().Read(consumerRead(0, false)); err != nil || got.Aborted != nil || got.LastStable != 3 {
			t.Errorf("read_uncommitted: %+v, %v", got, err)
		}
	})
}

func TestADeposedLeadersMarkerIsTakenBack(t *testing.T) {
	play(t, nil, func(s *script) {
		s.transact(0)
		s.settle(2, 3)
		s.mark(false)
		s.elect(2, 1, 3)
		s.transact(1)
		s.settle(1, 3)
		s.wantStable(1, 0)
		s.mark(true)
		s.settle(1, 3)
		s.wantStable(1, 3)
	})
}

func TestAGuardDoesNotOutliveAMarkerUnderAnotherLeader(t *testing.T) {
	play(t, nil, func(s *script) {
		guard, err := s.leader().Guard(1, 0, 0, false)
		must(t, err)
		s.elect(2, 1, 3)
		if _, err := s.on(1).Guard(1, 0, 0, false); !errors.Is(err, kerr.NotLeaderForPartition) {
			t.Errorf("a follower's guard: %v", err)
		}
		s.mark(false)
		s.settle(1, 3)
		s.elect(1, 2, 3)
		if err := s.writeChecked(transactional(0), guard); !errors.Is(err, kerr.InvalidTxnState) {
			t.Error(err)
		}
	})
}

func TestAFollowerThatStartsInsideATransactionHidesItsRest(t *testing.T) {
	play(t, nil, func(s *script) {
		s.setISR(1)
		s.transact(0)
		s.transact(1)
		_, err := s.leader().DeleteRecords(1)
		must(t, err)
		s.wantStable(1, 1)
		s.settle(2)
		s.elect(2)
		s.wantStable(2, 1)
		s.mark(false)
		s.wantStable(2, 3, log.AbortedTransaction{ProducerID: 1, First: 1})
	})
}

func TestAReplicaThatMissedACompactedMarkerNeitherHangsNorShowsAbortedRecords(t *testing.T) {
	play(t, map[string]string{"cleanup.policy": "compact", "delete.retention.ms": "1000", "max.compaction.lag.ms": "1000"}, func(s *script) {
		s.transact(0)
		s.settle(2, 3)
		s.setISR(1)
		s.mark(false)
		s.write("plain")
		leader := s.leader()
		for range 3 {
			time.Sleep(time.Minute)
			leader.log().ExpireProducers(log.Now(), time.Second)
			_, err := leader.log().Compact(context.Background(), log.Cleaning{
				Now: log.Now(), Limit: leader.HighWatermark(), PurgeLimit: leader.purgeLimit(time.Now()), MapBytes: 1 << 20,
			})
			must(t, err)
		}
		s.wantLog(1, "plain")
		s.settle(2)
		s.elect(2)
		s.wantLog(2, "plain")
		s.wantStable(2, 3)
	})
}

func TestACommittedReadOfPlainRecordsAllocatesNothing(t *testing.T) {
	play(t, nil, func(s *script) {
		s.write("a", "b")
		s.settle(2, 3)
		p, read := s.leader(), consumerRead(0, true)
		allocations := testing.AllocsPerRun(100, func() {
			if got, err := p.Read(read); err != nil || got.Span.Length == 0 {
				t.Error(got, err)
			}
		})
		if allocations > 0 {
			t.Errorf("%v allocations a read", allocations)
		}
	})
}

func TestACoordinatorWritesUnderItsGuardAndReplaysTheMarkers(t *testing.T) {
	play(t, nil, func(s *script) {
		guard, err := s.leader().Guard(1, 0, -1, false)
		must(t, err)
		_, err = s.leader().Term(0).Append(transactional(-1), kafka.TransactionCheck{Guard: guard})
		must(t, err)
		s.mark(true)
		s.settle(2, 3)
		var control []bool
		must(t, s.leader().Term(0).Replay(t.Context(), func(b record.Batch) error {
			control = append(control, b.IsControl())
			return nil
		}))
		if !slices.Equal(control, []bool{false, true}) {
			t.Error(control)
		}
	})
}

// Markers do not go in the order of their offsets: each waits for its own records.
func TestACopyThatStoppedInsideATransactionDoesNotMissItsMarker(t *testing.T) {
	for name, next := range map[string]kafka.NodeID{"under the same leader": 1, "under another": 2} {
		t.Run(name, func(t *testing.T) {
			play(t, compactedQuickly, func(s *script) {
				purge := func(p *Partition) {
					time.Sleep(time.Minute)
					p.log().ExpireProducers(log.Now(), time.Second)
					s.compactOn(p)
				}
				s.setISR(1, 2)
				s.transact(0)
				s.mark(true)
				s.deleteKey("unrelated")
				s.write("plain")
				s.settle(2)
				purge(s.on(1))
				s.fetch(3)
				oneBatch := s.readAs(3)
				oneBatch.MaxBytes = 1
				s.carry(3, oneBatch)
				s.wantLog(3, "transactional")

				s.write("k") // its value is its key, which is the transaction's
				s.settle(2)
				if purge(s.on(next)); next != 1 {
					s.elect(next)
				}
				s.settle(3)
				s.elect(3)
				s.wantLog(3, "plain", "k")
				s.wantStable(3, 5)
			})
		})
	}
}

func TestACopyUnderWayHoldsBackThePurgeOfMarkersThatItHasPassed(t *testing.T) {
	play(t, compactedQuickly, func(s *script) {
		s.setISR(1)
		s.transact(0)
		s.mark(true)
		s.write("plain")
		s.deleteKey("unrelated")
		s.write("later")
		time.Sleep(time.Minute)
		s.leader().log().ExpireProducers(log.Now(), time.Second)
		s.compact()
		purged := s.leader().log().PurgedEnd()
		s.write("k")
		for range 5 {
			oneBatch := s.readAs(3)
			if oneBatch.MaxBytes = 1; oneBatch.Offset == purged-1 {
				oneBatch.AtLeastOne = false
			}
			s.carry(3, oneBatch)
		}
		s.compact()
		s.write("cause for another pass")
		s.compact()
		if end, now := s.on(3).log().Offsets().End, s.leader().log().PurgedEnd(); end != 3 || purged != 4 || now != purged {
			t.Errorf("the copy ends at %d, and has to start over as the purge went from %d to %d", end, purged, now)
		}
	})
}
