package replica

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/vfs"
)

func TestAFollowerKeepsWhatIsAboveItsWatermarkIfTheLeaderHasIt(t *testing.T) {
	play(t, nil, func(s *script) {
		s.write("committed")
		s.fetch(2, 3, 2, 3)
		s.start(2, s.brokers[2].disk.Crash(nil))
		s.elect(1, 2, 3)
		s.wantLog(2, "committed")
		s.elect(2, 3)
		s.settle(3)
		s.wantLog(3, "committed")
	})
}

func TestAFollowerGoesBackEpochByEpochUntilTheHistoriesAgree(t *testing.T) {
	play(t, nil, func(s *script) {
		s.write("common")
		s.settle(2, 3)
		// Two brokers lead in turn, and neither hears from the other.
		for _, turn := range []struct {
			leader kafka.NodeID
			values []string
		}{{1, []string{"a0"}}, {2, []string{"b1", "b1"}}, {1, []string{"a2", "a2"}}, {2, []string{"b3"}}} {
			s.elect(turn.leader, 3)
			s.write(turn.values...)
		}
		s.settle(1)
		s.wantLog(1, "common", "b1", "b1", "b3")
	})
}

func TestAFollowerKeepsNoStrayRecordBelowTheLeadersStart(t *testing.T) {
	// The stray tail ends at the leader's start, or beyond it.
	for _, stray := range [][]string{{"stray", "stray"}, {"stray", "stray", "stray"}} {
		play(t, nil, func(s *script) {
			s.write("common")
			s.settle(2, 3)
			s.write(stray...)
			s.elect(2, 3)
			s.write("x", "y", "z")
			s.settle(3)
			_, err := s.leader().DeleteRecords(3)
			must(s, err)
			// The first answer must do it: after that the follower could be elected.
			if s.fetch(1); s.on(1).log().Offsets().Start != 3 {
				s.Errorf("with %d stray records the follower has %+v", len(stray), s.on(1).log().Offsets())
			}
			s.settle(1)
			s.wantLog(1, "z")
		})
	}
}

func TestAConsumerCanTellThatAnUncleanLeaderLacksWhatItRead(t *testing.T) {
	play(t, nil, func(s *script) {
		s.write("a")
		s.settle(2, 3)
		s.setISR(1)
		s.write("read", "read")
		s.elect(2)
		s.write("x", "y", "z")
		result, err := s.leader().Read(&Read{Position: Position{Offset: 3, MaxBytes: 1000, CurrentEpoch: 1, LastEpoch: 0}})
		if want := (EpochEnd{Epoch: 0, End: 1}); err != nil || result.Diverging != want || result.Span.Length > 0 {
			s.Errorf("%+v, %v", result, err)
		}
		if end, err := s.leader().EndOfEpoch(0, 1); err != nil || end.End != 1 {
			s.Errorf("%+v, %v", end, err)
		}
		if s.fetch(1); s.on(1).HighWatermark() != 1 {
			s.Errorf("the old leader keeps a watermark of %d", s.on(1).HighWatermark())
		}
		s.settle(1)
		s.wantLog(1, "a", "x", "y", "z")
	})
}

func TestAnAnswerOfADeposedLeaderDoesNotReachTheLog(t *testing.T) {
	play(t, nil, func(s *script) {
		s.elect(2, 3)
		if err := s.on(2).asFollower(0, func() error { return nil }); !errors.Is(err, errDeposed) {
			s.Error(err)
		}
	})
}

func TestAFollowerBehindTheLeadersStartBeginsAgainThere(t *testing.T) {
	play(t, nil, func(s *script) {
		s.write("a")
		s.settle(2, 3)
		s.setISR(1)
		s.write("b", "c")
		_, err := s.leader().DeleteRecords(2)
		must(s, err)
		s.settle(2)
		s.wantLog(2, "c")
	})
}

var compactedQuickly = map[string]string{"cleanup.policy": "compact", "delete.retention.ms": "1000", "max.compaction.lag.ms": "1"}

func (s *script) deleteKey(key string) {
	_, _, err := s.tryWrite(batchOf(nil, key, ""))
	must(s, err)
}

// compact gives the leader the passes and the time to drop its tombstones.
func (s *script) compact() { s.compactOn(s.leader()) }

func (s *script) compactOn(p *Partition) {
	for range 3 {
		time.Sleep(2 * time.Second)
		_, err := p.log().Compact(context.Background(), log.Cleaning{
			Now: log.Now(), Limit: p.HighWatermark(), PurgeLimit: p.purgeLimit(time.Now()), MapBytes: 1 << 20,
		})
		must(s, err)
	}
}

func TestAReplicaThatMissedATombstoneDoesNotBringTheRecordBack(t *testing.T) {
	play(t, compactedQuickly, func(s *script) {
		s.write("deleted", "kept")
		s.settle(2, 3)
		s.setISR(1)
		s.deleteKey("deleted")
		s.write("later")
		s.compact()
		s.wantLog(1, "kept", "", "later") // the followers may only be slow
		time.Sleep(time.Minute)
		s.compact()
		s.wantLog(1, "kept", "later")
		s.settle(2)
		s.wantLog(2, "kept", "later")
	})
}

// With no manifest, a gap passes for a purge, whose end may happen to be the leader's.
func TestAReplicaThatLostATombstoneWithItsManifestDoesNotBringTheRecordBack(t *testing.T) {
	play(t, compactedQuickly, func(s *script) {
		s.write("deleted", "kept")
		s.settle(2, 3)
		disk := s.brokers[2].disk.Kill()
		must(s, errors.Join(disk.Remove("/data/klamm.manifest"), vfs.ReplaceFile(disk, "/data/t-0/00000000000000000003.log", nil)))
		s.deleteKey("deleted")
		s.setISR(1)
		s.write("later")
		s.compact()
		time.Sleep(time.Minute)
		s.compact()
		s.start(2, disk)
		if ours, leaders := s.on(2).log().PurgedEnd(), s.leader().log().PurgedEnd(); ours != leaders {
			s.Fatalf("the purges end at %d and %d", ours, leaders)
		}
		s.settle(2)
		s.wantLog(2, "kept", "later")
	})
}

func TestACopyDoesNotMixLeadersThatHaveDroppedDifferentTombstones(t *testing.T) {
	play(t, compactedQuickly, func(s *script) {
		s.setISR(1, 2)
		s.write("deleted", "kept")
		s.deleteKey("deleted")
		s.write("later")
		s.settle(2)
		s.compact()
		s.fetch(3)
		s.elect(2, 1)
		for range 2 {
			oneBatch := s.readAs(3)
			oneBatch.MaxBytes = 1
			s.carry(3, oneBatch)
		}
		s.elect(1, 2)
		s.settle(3, 2)
		s.wantLog(3, "kept", "later")
	})
}

func TestAReplicaThatMayHaveLostRecordsSaysSo(t *testing.T) {
	play(t, nil, func(s *script) {
		s.write("a")
		s.settle(2, 3)
		if !s.start(2, s.brokers[2].disk.Crash(nil)) || s.start(3, vfs.NewMem()) {
			s.Error("a crash is taken for a loss, or a new disk for none")
		}
	})
	play(t, map[string]string{"write.caching": "true"}, func(s *script) {
		s.write("a")
		s.settle(2, 3)
		s.elect()
		if s.start(2, s.brokers[2].disk.Crash(nil)) {
			s.Error("a replica that cached its writes is intact after a power loss")
		}
		for id, end := range map[kafka.NodeID]kafka.Offset{2: 0, 3: 1} {
			if ends := s.brokers[id].LogEnds(); len(ends) != 1 || ends[0].End != end || ends[0].LeaderEpoch != 1 {
				s.Errorf("broker %d reports %+v", id, ends)
			}
		}
	})
}

func TestADamagedReplicaIsRepairedFromTheLeader(t *testing.T) {
	play(t, nil, func(s *script) {
		large := strings.Repeat("v", 100<<10)
		s.write("a", large, "c")
		s.fetch(2)
		s.write("d")
		s.settle(2, 3)
		disk, path := s.brokers[2].disk.Kill(), "/data/t-0/00000000000000000000.log"
		data, err := vfs.ReadFile(disk, path, 1<<20)
		must(s, err)
		data[5000] ^= 1
		must(s, vfs.ReplaceFile(disk, path, data))
		if s.setISR(1, 3); s.start(2, disk) {
			s.Error("a damaged replica is intact")
		}
		s.settle(2)
		s.wantLog(2, "a", large, "c", "d")
	})
}

func TestAReplicaThatHasMovedAwayIsDeleted(t *testing.T) {
	play(t, nil, func(s *script) {
		s.write("a")
		s.settle(2, 3)
		whileDown := s.brokers[3].disk.Crash(nil)
		s.edit(func(p *metadata.Partition) { p.Replicas, p.ISR, p.LeaderEpoch = ids{1}, ids{1}, 1 })
		s.start(3, whileDown)
		for _, id := range (ids{2, 3}) {
			if _, err := s.brokers[id].Partition("t", 0); !errors.Is(err, kerr.NotLeaderForPartition) || s.brokers[id].store.Len() != 0 {
				s.Errorf("broker %d: %v, with %d logs", id, err, s.brokers[id].store.Len())
			}
		}
	})
}
