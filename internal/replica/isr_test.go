package replica

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

func TestAProposedMemberHoldsUpCommitsUntilTheMetadataSaysOtherwise(t *testing.T) {
	play(t, nil, func(s *script) {
		s.setISR(1)
		s.fetch(2)
		s.wantProposal(1, 2)
		s.write("a")
		time.Sleep(time.Minute) // every attempt times out
		s.wantProposal(1, 2)
		s.wantWatermark(0)
		s.setISR(1) // the controller's refusal is a new partition epoch
		s.wantWatermark(1)
		time.Sleep(time.Second)
		s.wantProposal()
	})
}

func TestALaggardIsProposedForRemovalAndCountsUntilItIsRemoved(t *testing.T) {
	play(t, nil, func(s *script) {
		s.settle(2, 3)
		time.Sleep(time.Minute)
		s.wantProposal() // nobody is behind on an idle partition
		s.fetch(2, 3)
		s.write("a")
		s.settle(2)
		time.Sleep(29 * time.Second)
		s.wantProposal()
		time.Sleep(10 * time.Second)
		s.wantProposal(1, 2)
		s.wantWatermark(0)
		s.setISR(1, 2)
		s.wantWatermark(1)
	})
}

func TestAFollowerThatKeepsPaceIsNoLaggard(t *testing.T) {
	play(t, nil, func(s *script) {
		for range 60 {
			s.write("v")
			s.fetch(2, 3) // never at the end when it asks
			time.Sleep(time.Second)
		}
		s.wantProposal()
	})
}

func TestAFollowerJoinsOnlyAtTheWatermarkAndTheStartOfTheEpoch(t *testing.T) {
	play(t, nil, func(s *script) {
		s.write("a", "b")
		s.fetch(2)
		s.elect(2, 1) // with a watermark of 0, though broker 1 may have committed both
		s.fetch(3)
		s.wantProposal()
		s.fetch(3)
		s.wantProposal(2, 1, 3)
	})
	play(t, nil, func(s *script) {
		s.setISR(1)
		s.write("a")
		s.fetch(2)
		s.wantProposal()
	})
}

func TestAFollowerJoinsUnderSteadyLoadAndHoldsUpCommitsOnlyBriefly(t *testing.T) {
	for _, staysAlive := range []bool{true, false} {
		play(t, nil, func(s *script) {
			s.setISR(1)
			for range 2 {
				s.write("v")
				s.fetch(2)
			}
			s.write("v")
			if s.wantWatermark(2); staysAlive {
				s.fetch(2)
				s.wantProposal(1, 2)
				return
			}
			time.Sleep(joinPatience + time.Millisecond)
			s.wantWatermark(3)
			s.wantProposal()
		})
	}
}

func TestAFencedStoppingOrEarlierLifeOfABrokerIsNotProposed(t *testing.T) {
	for name, broker := range map[string]metadata.Broker{
		"fenced": {ID: 2, Epoch: 2, Fenced: true}, "stopping": {ID: 2, Epoch: 2, Stopping: true}, "restarted": {ID: 2, Epoch: 9},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, nil, func(s *script) {
				s.setISR(1)
				s.change(metadata.BrokerRegistered{Broker: broker})
				s.settle(2)
				s.wantProposal()
			})
		})
	}
}

func TestALateFetchOfAnEarlierLifeOrEpochCountsForNothing(t *testing.T) {
	play(t, nil, func(s *script) {
		s.setISR(1, 2)
		s.write("a")
		s.fetch(2)
		late := s.readAs(2)
		reborn := *late
		reborn.Offset, reborn.LastEpoch, reborn.Follower.Epoch = 0, kafka.NoLeaderEpoch, 9
		_, err := s.leader().Read(&reborn)
		must(s, err)
		if _, err := s.leader().Read(late); !errors.Is(err, kerr.NotLeaderForPartition) {
			s.Errorf("from an earlier life: %v", err)
		}
		s.elect(1, 2)
		if _, err := s.leader().Read(late); !errors.Is(err, kerr.FencedLeaderEpoch) {
			s.Errorf("from an earlier epoch: %v", err)
		}
		s.wantWatermark(0)
	})
}

func TestOnlyReplicasOutsideTheISRAreThrottled(t *testing.T) {
	play(t, map[string]string{"leader.replication.throttled.replicas": "0:1"}, func(s *script) {
		size := len(batchOf(nil, "v", "v"))
		s.change(metadata.BrokerConfigsSet{Broker: 1, Configs: map[string]string{"leader.replication.throttled.rate": "700"}})
		s.setISR(1, 2)
		s.register(3, 3, true) // keeps it from joining
		for range 100 {
			s.write("v", "v", "v", "v")
			s.fetch(2)
			read := s.readAs(3)
			read.MaxBytes = size
			s.carry(3, read)
			time.Sleep(50 * time.Millisecond)
		}
		inSync, throttled := s.on(2).log().Size(), s.on(3).log().Size()
		if inSync != int64(400*size) || throttled < 5*700-100 || throttled > 5*700+200 {
			s.Errorf("in 5 s at 700 bytes a second, one follower copied %d bytes and the throttled one %d", inSync, throttled)
		}
	})
}
