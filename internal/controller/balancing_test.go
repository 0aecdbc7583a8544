package controller

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/balance"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

func brokerResource(id int) Resource {
	return Resource{kmsg.ConfigResourceTypeBroker, strconv.Itoa(id)}
}

var scriptTopic = Resource{kmsg.ConfigResourceTypeTopic, "t"}

// newBalancingScript has three even partitions on brokers 1 to 3, and nothing due.
func newBalancingScript(t *testing.T) *script {
	t.Helper()
	s := newScript(t, 3)
	s.topic(1, ids{1, 2}, ids{2, 3}, ids{3, 1})
	s.reviewBalancing(nil)
	if wave := s.nextWave(); len(wave) > 0 || s.image.Balancing().Due {
		t.Fatalf("an even cluster moves %v", wave)
	}
	return s
}

// nextWave plans and starts a wave, as the balancer would now.
func (s *script) nextWave() []balance.Move {
	s.t.Helper()
	state := s.image.Balancing()
	wave := balance.Rebalance(balanceLayout(s.image, nil)).Moves
	if !s.planHolds(balancePlan{wave, state.Known, state.Absent}, wave) {
		s.t.Fatalf("no wave may start in the state %+v", state)
	}
	check(s.t, s.startWave(wave, 1000))
	return wave
}

// waveOntoNewBroker starts broker 4 and the one move that it calls for.
func (s *script) waveOntoNewBroker() balance.Move {
	s.t.Helper()
	s.start(4)
	if news := s.reviewBalancing(nil); !slices.Equal(news.joined, ids{4}) {
		s.t.Fatalf("the news are %+v", news)
	}
	wave := s.nextWave()
	if len(wave) != 1 || !slices.Equal(wave[0].Added(), ids{4}) {
		s.t.Fatalf("the wave is %v", wave)
	}
	return wave[0]
}

// throttles returns every throttle that is set.
func (s *script) throttles() map[string]string {
	set := maps.Clone(s.image.Topic("t").Configs)
	delete(set, "min.insync.replicas")
	for _, b := range s.image.Brokers() {
		for key, value := range s.image.BrokerConfigs(b.ID) {
			set[strconv.Itoa(int(b.ID))+" "+key] = value
		}
	}
	return set
}

func (s *script) wantThrottles(want map[string]string) {
	s.t.Helper()
	if got := s.throttles(); !maps.Equal(got, want) {
		s.t.Fatalf("the throttles are %v, want %v", got, want)
	}
}

func TestAWaveIsFinishedFromTheLogAlone(t *testing.T) {
	s := newBalancingScript(t)
	move := s.waveOntoNewBroker()
	if set := s.throttles(); set[balance.FollowerReplicasKey] != strconv.Itoa(int(move.Partition.Index))+":4" || set["4 "+balance.FollowerRateKey] != "1000" {
		t.Fatalf("the throttles are %v", set)
	}

	state := s.image.Balancing()
	records, err := metadata.Decode(metadata.Encode(s.image.Snapshot()))
	check(t, err)
	s.image, err = new(metadata.Image).Apply(records...)
	check(t, err)
	if s.reviewBalancing(nil); !reflect.DeepEqual(s.image.Balancing(), state) {
		t.Fatalf("the state %+v comes back as %+v", state, s.image.Balancing())
	}

	s.catchUp()
	s.reviewBalancing(nil)
	s.wantThrottles(nil)
	if wave := s.nextWave(); len(wave) > 0 || s.image.Balancing().Due {
		t.Errorf("it goes on with %v", wave)
	}
}

func TestBalancingLeavesAPersonsThrottlesAlone(t *testing.T) {
	s := newBalancingScript(t)
	s.configure(scriptTopic, "set "+balance.LeaderReplicasKey+"=*", "set "+balance.FollowerReplicasKey+"=0:9")
	for id := 1; id <= 3; id++ {
		s.configure(brokerResource(id), "set "+balance.LeaderRateKey+"=1000")
	}
	want := s.throttles()
	s.waveOntoNewBroker()
	s.configure(brokerResource(4), "set "+balance.FollowerRateKey+"=5000")
	want["4 "+balance.FollowerRateKey] = "5000"
	s.catchUp()
	s.reviewBalancing(nil)
	s.wantThrottles(want)
}

func TestBalancingWaitsForAPersonsMove(t *testing.T) {
	s := newBalancingScript(t)
	check(t, s.reassign(Reassignment{Partition: t0, Replicas: ids{1, 3}})[0])
	s.start(4)
	if s.reviewBalancing(nil); mayBalance(s.image) {
		t.Error("a wave may start beside a person's move")
	}
	s.want("leader 1, isr [1 2], adding [3], removing [2]")
	if s.catchUp(); !mayBalance(s.image) || !s.image.Balancing().Due {
		t.Error("the rebalance does not follow the move")
	}
}

func TestCancellingAMoveStopsTheRebalance(t *testing.T) {
	s := newBalancingScript(t)
	check(t, s.reassign(Reassignment{Partition: s.waveOntoNewBroker().Partition, Cancel: true})[0])
	if news := s.reviewBalancing(nil); !news.overruled || s.image.Balancing().Due {
		t.Errorf("the news are %+v, and the state %+v", news, s.image.Balancing())
	}
	s.wantThrottles(nil)
}

func TestADrainedBrokerIsNotRefilled(t *testing.T) {
	s := newBalancingScript(t)
	s.start(4, 5)
	s.configure(brokerResource(4), "set cordoned.log.dirs=*")
	s.reviewBalancing(nil)
	if wave := s.nextWave(); len(wave) != 1 || !slices.Equal(wave[0].Added(), ids{5}) {
		t.Errorf("the wave is %v", wave)
	}
}

func TestReplicasLeaveABrokerOnlyOnceItIsOverdue(t *testing.T) {
	s := newBalancingScript(t)
	s.kill(3)
	s.start(4)
	if s.reviewBalancing(nil); mayBalance(s.image) {
		t.Fatal("a wave may start while a broker may still come back")
	}
	if news := s.reviewBalancing(ids{3}); !slices.Equal(news.gone, ids{3}) {
		t.Fatalf("the news are %+v", news)
	}
	// The next active controller has not timed the absence itself.
	s.reviewBalancing(nil)
	wave := s.nextWave()
	if len(wave) < 2 || slices.ContainsFunc(wave, func(m balance.Move) bool { return slices.Contains(m.To, 3) }) {
		t.Errorf("the wave is %v", wave)
	}
}

func TestAMoveOntoAnAbsentBrokerIsCancelled(t *testing.T) {
	s := newBalancingScript(t)
	move := s.waveOntoNewBroker()
	s.kill(4)
	s.reviewBalancing([]kafka.NodeID{4})
	if p := s.image.Topic("t").Partitions[move.Partition.Index]; p.Reassigning() || slices.Contains(p.Replicas, 4) {
		t.Errorf("the partition has %s", describe(p))
	}
	s.wantThrottles(nil)
}
