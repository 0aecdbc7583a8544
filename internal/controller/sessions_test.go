package controller

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/vfs"
)

func TestANewBrokerIsFencedUntilItIsReady(t *testing.T) {
	s := newScript(t, 1)
	r := s.registration(2)
	check(t, s.tryRegister(r))
	s.run(2 * sessionTime)
	s.wantFenced(2)

	before := s.image
	if check(t, s.tryRegister(r)); s.image != before {
		t.Error("registering again changed the metadata")
	}
	s.brokers[2].Ready = true
	s.run(beat)
	s.wantFenced()
}

func TestASilentBrokerIsFencedAfterItsSessionAndUnfencedWhenHeard(t *testing.T) {
	s := newScript(t, 3)
	s.topic(1, ids{1, 2, 3}, ids{2, 1, 3})
	s.brokers[1].silent = true
	s.run(sessionTime - beat)
	s.wantFenced()
	s.run(beat)
	s.wantFenced(1)
	s.want("leader 2, isr [2 3]", "leader 2, isr [2 3]")
	if p := s.image.Topic("t").Partitions; p[0].LeaderEpoch != 1 || p[1].LeaderEpoch != 0 || p[1].PartitionEpoch != 1 {
		t.Errorf("the partitions are %+v", p)
	}
	s.brokers[1].silent = false
	s.run(beat)
	s.wantFenced()
	s.want("leader 2, isr [2 3]")
}

func TestAClosedConnectionFencesUnlessTheBrokerIsBackAtOnce(t *testing.T) {
	s := newScript(t, 3)
	s.entries = 0
	s.sessions.disconnected(s.member(1), s.now)
	if s.run(sessionTime); s.entries != 0 {
		t.Error("a broker that reconnected was fenced")
	}

	s.sessions.disconnected(s.member(1), s.now)
	next := s.tend()
	if wait := next.Sub(s.now); wait < 100*time.Millisecond || wait > 150*time.Millisecond {
		t.Fatalf("the controller looks again after %v", wait)
	}
	s.now = next
	s.tend()
	s.wantFenced(1)
}

func TestAllOfABrokersPartitionsMoveInOneEntry(t *testing.T) {
	s := newScript(t, 3)
	for i := range 10 {
		s.mustCreate(t, NewTopic{Name: fmt.Sprint("t", i), Partitions: MaxPartitionsPerRequest, ReplicationFactor: 3})
	}
	s.entries = 0
	s.kill(1)
	leads := map[kafka.NodeID]int{}
	for topic := range s.image.Topics() {
		for _, p := range topic.Partitions {
			if leads[p.Leader]++; len(p.ISR) != 2 {
				t.Fatalf("a partition has %s", describe(p))
			}
		}
	}
	if s.entries != 1 || leads[2]+leads[3] != 100_000 || leads[2] < 49_950 || leads[3] < 49_950 {
		t.Errorf("%d entries led to the leaderships %v", s.entries, leads)
	}
}

func TestAControllerThatWasPausedFencesOnlyTheDead(t *testing.T) {
	s := newScript(t, 3)
	s.now = s.now.Add(time.Minute)
	// On waking it finds first that the brokers have given up on their connections.
	for id := range s.brokers {
		s.sessions.disconnected(s.member(id), s.now)
	}
	s.brokers[2].silent, s.brokers[3].silent = true, true
	s.entries = 0
	s.run(5 * beat)
	s.brokers[2].silent = false
	s.run(sessionTime)
	if s.wantFenced(3); s.entries != 1 {
		t.Errorf("there were %d changes", s.entries)
	}
}

func TestAStarvedControllerFencesOnlyTheDead(t *testing.T) {
	s := newScript(t, 3)
	s.brokers[3].silent, s.entries = true, 0
	for range 10 {
		s.now = s.now.Add(2 * sessionTime)
		s.run(beat)
	}
	if s.wantFenced(3); s.entries != 1 {
		t.Errorf("there were %d changes", s.entries)
	}
}

func TestAControllerThatHearsNobodyFencesNobody(t *testing.T) {
	s := newScript(t, 3)
	for _, p := range s.brokers {
		p.silent = true
	}
	s.run(time.Minute)
	s.wantFenced()
	s.brokers[2].silent = false
	s.run(sessionTime)
	s.wantFenced(1, 3)
}

func TestANewlyActiveControllerUsesWhatItHeardAsAStandby(t *testing.T) {
	s := newScript(t, 4)
	s.brokers[1].silent, s.brokers[2].silent = true, true
	s.standBy(sessionTime - 3*beat)
	s.brokers[2].silent, s.brokers[3].silent = false, true
	s.sessions.disconnected(s.member(3), s.now)
	s.standBy(3 * beat)
	s.sessions.activated()
	s.tend()
	s.wantFenced(1, 3)
}

func TestANewlyActiveControllerGivesAFullSessionToBrokersItCouldNotHear(t *testing.T) {
	for name, takeOver := range map[string]func(*script){
		"just started": (*script).restartController,
		"long cut off": func(s *script) {
			s.sessions.disconnected(s.member(1), s.now)
			s.standBy(time.Minute)
			s.sessions.activated()
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, 3)
			s.brokers[1].silent = true
			takeOver(s)
			s.run(sessionTime - beat)
			s.wantFenced()
			s.run(2 * beat)
			s.wantFenced(1)
		})
	}
}

func TestAStoppingBrokerHandsOverWhatOthersCanTake(t *testing.T) {
	s := newScript(t, 3)
	s.topic(1, ids{1, 2}, ids{1, 2}, ids{2, 1})
	s.propose(1)
	s.brokers[1].Stopping = true
	s.run(beat)
	s.wantFenced()
	s.want("leader 1, isr [1]", "leader 2, isr [2]", "leader 2, isr [2]")

	s.propose(1, 2)
	s.want("leader 2, isr [2]")

	s.brokers[1].Stopped = true
	s.run(beat)
	s.wantFenced(1)
	// A heartbeat that was overtaken does not bring it back, even to a new controller.
	s.brokers[1].Stopping, s.brokers[1].Stopped = false, false
	s.restartController()
	s.run(beat)
	s.wantFenced(1)
}

func TestARestartEndsTheEarlierLife(t *testing.T) {
	s := newScript(t, 2)
	s.topic(1, ids{1, 2}, ids{1, 2})
	s.send(s.proposal("t", 1, 1))
	earlier := s.brokers[1].Heartbeat
	s.start(1)
	s.want("leader 2, isr [2]", "leader 1, isr [1]")
	if epoch := s.image.Topic("t").Partitions[1].LeaderEpoch; epoch == 0 {
		t.Error("a leader that restarted kept its epoch")
	}
	s.refuses(t, kerr.StaleBrokerEpoch, "another process", func() error { return s.sessions.heartbeat(s.image, earlier, s.now) })
}

func TestAStandbyTakesTheHeartbeatOfALifeThatItsImageLacks(t *testing.T) {
	s := newScript(t, 1)
	behind := s.image
	s.start(1)
	check(t, s.sessions.heartbeat(behind, s.brokers[1].Heartbeat, s.now))
}

func TestAnImpostorIsRefusedAndChangesNothing(t *testing.T) {
	s := newScript(t, 2)
	twin, stranger := s.registration(1), s.registration(3)
	twin.Broker.DiskIDs, stranger.ClusterID = []string{"other"}, "elsewhere"
	s.refuses(t, kerr.DuplicateBrokerRegistration, "own node.id", func() error { return s.tryRegister(twin) })
	s.refuses(t, kerr.InconsistentClusterID, "cluster elsewhere", func() error { return s.tryRegister(stranger) })
	s.restartController()
	s.refuses(t, kerr.DuplicateBrokerRegistration, "own node.id", func() error { return s.tryRegister(twin) })
}

func TestANewDiskTakesOverAnIDOnceItsHolderIsGone(t *testing.T) {
	s := newScript(t, 1)
	r := s.registration(1)
	r.Broker.DiskIDs, r.ClusterID = []string{"new"}, ""
	began := s.now
	if s.boot(r); s.now.Sub(began) < sessionTime {
		t.Errorf("the holder had only %v to be heard", s.now.Sub(began))
	}
	s.wantFenced()
}

func TestAfterAnOutageOfAllAnyInSyncReplicaThatReturnsCanLead(t *testing.T) {
	for _, back := range []ids{{1}, {2}, {1, 2}, {2, 3}} {
		s := newScript(t, 3)
		s.topic(1, ids{1, 2, 3})
		clear(s.brokers)
		s.restartController()
		s.start(back...)
		s.want(fmt.Sprintf("leader %d, isr [%[1]d]", back[0]))
	}
}

func TestBrokersThatAllReturnDoNotWaitForEachOthersSessions(t *testing.T) {
	s := newScript(t, 3)
	s.restartController()
	began := s.now
	if s.start(1, 2, 3); s.now.Sub(began) > 2*beat {
		t.Errorf("they waited for %v", s.now.Sub(began))
	}
}

func TestBrokersThatFailTogetherAllStayEligible(t *testing.T) {
	s := newScript(t, 3)
	s.topic(1, ids{1, 2})
	s.brokers[1].silent = true
	s.run(beat)
	s.brokers[2].silent = true
	s.run(sessionTime)
	s.want("no leader, elr [1 2]")
}

func TestOnlyABrokerThatIsDownAndEmptyCanBeUnregistered(t *testing.T) {
	s := newScript(t, 3)
	s.topic(1, ids{1, 2})
	s.configure(brokerNamed("3"), "set log.retention.ms=1")
	unregister := func(id kafka.NodeID) func() error {
		return func() error { return s.unregister(id, s.sessions.hears(s.member(id), s.now)) }
	}
	s.kill(2)
	s.refuses(t, kerr.InvalidRequest, "replica of t-0", unregister(2))
	s.refuses(t, kerr.BrokerIDNotRegistered, "id 9", unregister(9))
	s.refuses(t, kerr.InvalidRequest, "while it runs", unregister(3))
	check(t, s.tryRegister(s.registration(3)))
	s.run(beat)
	s.refuses(t, kerr.InvalidRequest, "while it runs", unregister(3))

	earlier := s.brokers[3].Heartbeat
	s.kill(3)
	check(t, unregister(3)())
	s.refuses(t, kerr.StaleBrokerEpoch, "not registered", func() error { return s.sessions.heartbeat(s.image, earlier, s.now) })

	restored, err := new(metadata.Image).Apply(s.image.Snapshot()...)
	check(t, err)
	s.image = restored
	if s.start(3); s.member(3).Epoch <= earlier.Epoch || s.image.BrokerConfigs(3) != nil {
		t.Errorf("the id came back with epoch %d after %d, and the settings %v", s.member(3).Epoch, earlier.Epoch, s.image.BrokerConfigs(3))
	}
}

func TestAnAdministratorsReplyWaitsUntilTheBrokersHaveTheChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := start(t, vfs.NewMem())
		epoch, err := c.Register(t.Context(), Registration{Broker: metadata.Broker{ID: 1, Incarnation: "a"}})
		check(t, err)
		heartbeat := func() {
			check(t, c.Heartbeat(Heartbeat{ID: 1, Epoch: epoch, Ready: true, Applied: c.Index()}))
			synctest.Wait()
		}
		heartbeat()
		done := make(chan error, 1)
		go func() { done <- create(t.Context(), c, plain("t", 2)) }()
		if synctest.Wait(); len(done) > 0 || c.Image().Topic("t") == nil {
			t.Fatal("the reply came before the broker had the topic, or the topic was not committed")
		}
		if heartbeat(); len(done) == 0 {
			t.Fatal("there is still no reply")
		}
		check(t, <-done)

		began := time.Now()
		if check(t, create(t.Context(), c, plain("u", 2))); time.Since(began) != maxSpreadWait {
			t.Errorf("a broker that hangs held the reply up for %v", time.Since(began))
		}
	})
}
