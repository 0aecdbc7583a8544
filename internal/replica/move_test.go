package replica

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/vfs"
)

var moved = kafka.TopicPartition{Topic: "t"}

// restartOn gives a broker a new manager with these data directories, on what a
// power loss leaves of its disk.
func (s *script) restartOn(id kafka.NodeID, dirs ...string) {
	old := s.brokers[id]
	opts, disk := old.opts, old.disk.Crash(nil)
	old.Close()
	opts.Stores = nil
	for _, dir := range dirs {
		must(s, vfs.MkdirAll(disk, dir))
		store, err := log.Open(log.Options{FS: disk, Dir: dir, Files: log.NewFileCache(disk, 100), Logger: slog.New(slog.DiscardHandler)})
		must(s, err)
		s.Cleanup(func() { _ = store.Close() })
		opts.Stores = append(opts.Stores, store)
	}
	m := NewManager(opts)
	s.Cleanup(m.Close)
	m.Apply(s.image)
	s.brokers[id] = &testBroker{Manager: m, disk: disk, store: opts.Stores[0]}
}

// move asks a broker to move the partition to /other.
func (s *script) move(id kafka.NodeID) error {
	defer synctest.Wait()
	return s.brokers[id].MoveReplicas(map[kafka.TopicPartition]string{moved: "/other"})[moved]
}

func (s *script) wantDir(id kafka.NodeID, want string) {
	s.Helper()
	if got := s.on(id).log().Store().Dir; got != want {
		s.Errorf("broker %d has the partition in %s, want %s", id, got, want)
	}
}

func TestReplicationGoesOnAcrossMovesOfLeaderAndFollower(t *testing.T) {
	play(t, nil, func(s *script) {
		s.restartOn(1, "/data", "/other")
		s.restartOn(2, "/data", "/other")
		waiting := s.write("a")
		s.fetch(2)
		must(s, errors.Join(s.move(1), s.move(2)))
		s.wantDir(1, "/other")
		s.wantDir(2, "/other")
		s.wantOutcome(waiting, false, nil)
		s.write("b")
		s.settle(2, 3)
		s.wantOutcome(waiting, true, nil)
		s.wantWatermark(2)
		s.restartOn(2, "/data", "/other")
		s.wantLog(2, "a", "b")
	})
}

func TestNoWriteIsAcknowledgedWhileALogChangesItsDirectory(t *testing.T) {
	play(t, map[string]string{"write.caching": "true"}, func(s *script) {
		s.restartOn(1, "/data", "/other")
		s.setISR(1)
		s.write("a")
		// The old directory is synced last, as the log leaves it.
		s.brokers[1].disk.SetHook(func(op vfs.Op) error {
			if op.Kind == vfs.OpSyncDir && op.Path == "/data" {
				time.Sleep(time.Second)
			}
			return nil
		})
		must(s, s.move(1))
		commit, quick := s.write("b"), make(chan error, 1)
		go func() {
			_, _, err := s.leader().Append(Write{Batch: batchOf(nil, "c", "c"), Now: log.Now(), Epoch: kafka.NoLeaderEpoch})
			quick <- err
		}()
		synctest.Wait()
		if s.wantOutcome(commit, false, nil); len(quick) > 0 {
			s.Error("a write with acks=1 has returned")
		}
		must(s, errors.Join(commit.Await(context.Background(), never()), <-quick))
		s.wantLog(1, "a", "b", "c")
	})
}

func TestAMoveKeepsToItsRate(t *testing.T) {
	play(t, nil, func(s *script) {
		s.restartOn(1, "/data", "/other")
		s.change(metadata.BrokerConfigsSet{Broker: kafka.NoNode, Configs: map[string]string{moveRateKey: "1000"}})
		s.write(strings.Repeat("x", 5000)) // as key and value
		must(s, s.move(1))
		time.Sleep(9500 * time.Millisecond)
		s.wantDir(1, "/data")
		time.Sleep(time.Second)
		s.wantDir(1, "/other")
	})
}

func TestAnUnfinishedCopyIsKeptIfItsOriginalIsMissing(t *testing.T) {
	play(t, nil, func(s *script) {
		s.restartOn(1, "/data", "/other")
		s.change(metadata.BrokerConfigsSet{Broker: 1, Configs: map[string]string{moveRateKey: "1"}})
		s.write("a")
		must(s, s.move(1))
		s.restartOn(1, "/other")
		if aside, err := s.brokers[1].disk.List("/other/set-aside"); len(aside) != 1 {
			s.Errorf("set aside: %v, %v", aside, err)
		}
	})
}

func TestAReplicaIsMadeInTheDirectoryThatWasNamedBeforehand(t *testing.T) {
	play(t, nil, func(s *script) {
		s.edit(func(p *metadata.Partition) { p.Replicas, p.ISR = ids{1, 2}, ids{1, 2} })
		s.restartOn(3, "/data", "/other")
		if err := s.move(3); !errors.Is(err, kerr.ReplicaNotAvailable) {
			s.Fatalf("got %v", err)
		}
		s.edit(func(p *metadata.Partition) { p.Replicas = ids{1, 2, 3} })
		s.wantDir(3, "/other")
	})
}
