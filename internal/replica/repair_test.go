package replica

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

// A leader may give records up on the strength of KAFKA_STORAGE_ERROR.
func TestAReplicaSaysThatItLacksRecordsOnlyIfTheyAreFencedOff(t *testing.T) {
	play(t, nil, func(s *script) {
		s.write("a")
		s.settle(2)
		ask := func() error {
			_, err := s.on(2).readChecked(checkedRead{Leader: -1, To: 1})
			synctest.Wait()
			return err
		}
		disk := s.brokers[2].disk
		disk.SetHook(func(op vfs.Op) error {
			if op.Kind == vfs.OpRead {
				return syscall.ENOMEM
			}
			return nil
		})
		if err := ask(); !errors.Is(err, kerr.ReplicaNotAvailable) {
			s.Errorf("a read that fails for now gives %v", err)
		}
		disk.SetHook(nil)
		must(s, disk.Rot("/data/t-0/00000000000000000000.log", 64, 1))
		if first, err := ask(), ask(); first == nil || !errors.Is(err, kerr.KafkaStorageError) {
			s.Errorf("damage gives %v, and then %v", first, err)
		}
	})
}

type withdrawals struct {
	DiskReports
	count int
}

func (w *withdrawals) Withdraw(context.Context, metadata.Withdrawals) error {
	w.count++
	return nil
}

// The replica that was found sound may have dropped its own log in a later epoch.
func TestADamagedReplicaStepsDownOnlyInTheEpochOfItsCheck(t *testing.T) {
	play(t, nil, func(s *script) {
		var asked withdrawals
		p := s.on(2)
		p.manager.opts.Reports = &asked
		s.elect(1, 2)
		if p.copyAgain(s.Context(), p.log(), 0); asked.count != 0 {
			s.Error("it has stepped down on an old check")
		}
		if p.copyAgain(s.Context(), p.log(), 1); asked.count != 1 {
			s.Errorf("it has asked %d times", asked.count)
		}
	})
}

// giveUp has the leader give up a record. Each must have a batch of the same size.
func (s *script) giveUp(offset kafka.Offset) {
	s.Helper()
	l := s.leader().log()
	position := l.Size() / int64(l.Offsets().End) * int64(offset)
	must(s, s.brokers[s.state().Leader].disk.Rot("/data/t-0/00000000000000000000.log", position+record.HeaderSize+3, 1))
	if _, err := l.ReadChecked(offset, l.Offsets().End, 1<<20); err == nil {
		s.Fatal("the damage is not seen")
	}
	synctest.Wait()
	must(s, l.Repair(s.Context(), log.Sources{
		Copies: func(log.Damage) iter.Seq[log.Excerpt] { return slices.Values([]log.Excerpt{}) },
		GiveUp: func(log.Damage) ([]log.Excerpt, bool) { return nil, true },
	}))
}

func TestAWriteThatIsGivenUpBeforeItsCommitIsNotAcknowledged(t *testing.T) {
	play(t, nil, func(s *script) {
		term := s.leader().Term(0)
		waiting := s.write("a")
		s.giveUp(0)
		s.settle(2, 3)
		s.wantWatermark(1)
		s.wantOutcome(waiting, true, kerr.NotLeaderForPartition)

		if err := term.AwaitCommit(s.Context(), 1); !errors.Is(err, kerr.NotLeaderForPartition) {
			s.Errorf("a coordinator is told %v", err)
		}
		must(s, term.Replay(s.Context(), func(record.Batch) error { return nil }))
		must(s, term.AwaitCommit(s.Context(), 1))

		later := s.write("b")
		s.settle(2, 3)
		s.wantOutcome(later, true, nil)
	})
}

func TestTheRetryOfABatchThatWasGivenUpIsNoDuplicate(t *testing.T) {
	batch := func(sequence int32) record.Batch {
		return batchOf(&record.Producer{ID: 7, BaseSequence: sequence}, "k", fmt.Sprint(sequence))
	}
	for _, c := range []struct {
		lost    int32
		refusal error
		log     []string
	}{
		{lost: 2, log: []string{"0", "1", "2"}},
		{lost: 1, refusal: kerr.OutOfOrderSequenceNumber, log: []string{"0", "2"}},
	} {
		for _, restarts := range []bool{false, true} {
			play(t, nil, func(s *script) {
				for sequence := range int32(3) {
					_, _, err := s.tryWrite(batch(sequence))
					must(s, err)
				}
				if s.giveUp(kafka.Offset(c.lost)); restarts {
					s.start(1, s.brokers[1].disk.Kill())
				}
				if a, _, err := s.tryWrite(batch(0)); err != nil || !a.Retried {
					s.Errorf("the retry of a batch that stays gives %+v and %v", a, err)
				}
				if a, _, err := s.tryWrite(batch(c.lost)); !errors.Is(err, c.refusal) || a.Retried {
					s.Errorf("the retry of batch %d gives %+v and %v", c.lost, a, err)
				}
				s.wantLog(1, c.log...)
			})
		}
	}
}

func TestAMoveDoesNotHideThatAWriteWasGivenUp(t *testing.T) {
	play(t, nil, func(s *script) {
		s.restartOn(1, "/data", "/other")
		waiting := s.write("a")
		s.giveUp(0)
		must(s, s.move(1))
		s.wantDir(1, "/other")
		s.settle(2, 3)
		s.wantWatermark(1)
		s.wantOutcome(waiting, true, kerr.NotLeaderForPartition)
	})
}

// Until it says so, the leader neither gives the records up nor asks for those after them.
func TestAReplicaSaysThatItLacksRecordsAlsoWhenAskedFromAGapBeforeThem(t *testing.T) {
	play(t, nil, func(s *script) {
		const far = 1 << 40 // a gap so wide ends a segment
		l := s.on(2).log()
		for _, offset := range []kafka.Offset{0, far, far + 1} {
			b := batchOf(nil, "k", "v")
			b.Stamp(offset, 0)
			must(s, l.Copy(b, 0, log.Now()))
		}
		must(s, s.brokers[2].disk.Rot(fmt.Sprintf("/data/t-0/%020d.log", far), record.HeaderSize+3, 1))
		ask := func() (log.Excerpt, error) {
			defer synctest.Wait()
			return s.on(2).readChecked(checkedRead{Leader: -1, LastEpoch: -1, From: 1, To: far + 2})
		}
		if _, err := ask(); err == nil || len(l.Damage()) != 1 {
			s.Fatalf("the first read gives %v, and %v is fenced off", err, l.Damage())
		}
		if e, err := ask(); !lacks(err) || e.Next != far+1 {
			s.Errorf("it answers %v, and goes on at %d", err, e.Next)
		}
	})
}
