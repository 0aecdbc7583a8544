package controller

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

func spreadOf[K comparable](counts map[K]int) int {
	values := slices.Collect(maps.Values(counts))
	return slices.Max(values) - slices.Min(values)
}

func TestPlacementIsEvenAndSpreadsRacksAndFailovers(t *testing.T) {
	for _, c := range []struct {
		racks           string // one letter a broker
		factor, inRacks int
		heirs           int // brokers that take over from any one
	}{
		{"aaaaa", 3, 1, 4},
		{"aabbcc", 3, 3, 4},
		{"aaabbb", 2, 2, 3},
		{"aaabbb", 4, 2, 3},
	} {
		s := newScript(t, 0)
		s.edit = func(b *metadata.Broker) { b.Rack = c.racks[b.ID : b.ID+1] }
		for id := range len(c.racks) {
			s.start(kafka.NodeID(id))
		}
		leads, holds, handovers := map[kafka.NodeID]int{}, map[kafka.NodeID]int{}, map[[2]kafka.NodeID]int{}
		for _, p := range s.mustCreate(t, NewTopic{Name: "t", Partitions: 360, ReplicationFactor: int16(c.factor)}).Partitions {
			racks := map[byte]int{}
			for _, id := range p.Replicas {
				racks[c.racks[id]]++
				holds[id]++
			}
			leads[p.Leader]++
			handovers[[2]kafka.NodeID(p.Replicas)]++
			if s.replicasFault(p.Replicas) != "" || len(p.Replicas) != c.factor || len(racks) != c.inRacks || spreadOf(racks) > 0 {
				t.Fatalf("%+v: a partition is on %v", c, p.Replicas)
			}
		}
		if len(handovers) != len(c.racks)*c.heirs || spreadOf(leads)+spreadOf(holds)+spreadOf(handovers) > 0 {
			t.Errorf("%+v: leaderships %v, replicas %v, handovers %v", c, leads, holds, handovers)
		}
	}
}

func TestSmallTopicsStartAtRandomBrokers(t *testing.T) {
	s := newScript(t, 3)
	orders := map[string]bool{}
	for i := range 60 {
		orders[fmt.Sprint(s.mustCreate(t, NewTopic{Name: fmt.Sprint("t", i), Partitions: 1, ReplicationFactor: 3}).Partitions[0].Replicas)] = true
	}
	if len(orders) != 6 {
		t.Errorf("the replicas came only as %v", orders)
	}
}

func TestBrokersThatAreDownOrCordonedAreUsedLast(t *testing.T) {
	s := newScript(t, 3)
	s.kill(2)
	s.emit(metadata.BrokerConfigsSet{Broker: 1, Configs: map[string]string{"cordoned.log.dirs": "*"}})
	for factor, want := range map[int16]string{1: "[3] [3]", 2: "[3 2] [3]", 3: "[3 2 1] [3 1]"} {
		for _, p := range s.mustCreate(t, NewTopic{Name: fmt.Sprint("t", factor), Partitions: 4, ReplicationFactor: factor}).Partitions {
			if got := fmt.Sprint(p.Replicas, p.ISR); got != want {
				t.Errorf("the replicas and the ISR are %s, want %s", got, want)
			}
		}
	}
	s.refuses(t, kerr.InvalidReplicationFactor, `"t" with 4 replicas: only 2 brokers are up (ids 1, 3), and 1 broker is down (id 2)`, func() error {
		return s.createTopics([]NewTopic{{Name: "t", Partitions: 1, ReplicationFactor: 4}})[0].Err
	})
	s.refuses(t, kerr.InvalidReplicaAssignment, "no broker that is up", func() error { return s.createTopics([]NewTopic{assigned("t", ids{2})})[0].Err })
	s.topic(1, ids{2, 3})
	s.want("leader 3, isr [3]")

	s.kill(3)
	if p := s.mustCreate(t, plain("u", 1)).Partitions[0]; p.Leader != 1 {
		t.Errorf("with only a cordoned broker up, a new partition has %s", describe(p))
	}
	s.kill(1)
	s.refuses(t, kerr.InvalidReplicationFactor, "no broker is up", func() error { return s.createTopics([]NewTopic{plain("v", 1)})[0].Err })
}

func TestTheOffsetsTopicGrowsAsBrokersJoin(t *testing.T) {
	s := newScript(t, 1)
	topic := offsetsTopic()
	topic.Partitions, topic.ReplicationFactor, topic.FewerWillDo = 12, 3, true
	s.mustCreate(t, topic)
	// The third joins before the second has caught up, and the fourth is not needed.
	for id := range kafka.NodeID(3) {
		s.start(id + 2)
	}
	s.catchUp()
	s.run(steadyTime + rebalanceEvery)
	leads := map[kafka.NodeID]int{}
	for _, p := range s.image.Topic(kafka.OffsetsTopic).Partitions {
		if leads[p.Leader]++; p.Reassigning() || len(p.Replicas) != 3 || len(p.ISR) != 3 {
			t.Errorf("a partition is on %v with %s", p.Replicas, describe(p))
		}
	}
	if want := map[kafka.NodeID]int{1: 4, 2: 4, 3: 4}; !maps.Equal(leads, want) {
		t.Errorf("the leaderships are %v, want %v", leads, want)
	}
}
