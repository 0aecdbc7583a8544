package controller

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

func (s *script) elect(unclean bool) error {
	return s.electLeaders(Election{Unclean: unclean, Partitions: []kafka.TopicPartition{t0}}, s.sessions.logEnds())[0].Err
}

// strandedScript leaves t-0 with its only complete replica, 1, down.
func strandedScript(t *testing.T) *script {
	t.Helper()
	s := newScript(t, 3)
	s.topic(1, ids{1, 2, 3})
	s.propose(1)
	s.kill(1)
	s.want("no leader, elr [1]")
	return s
}

func TestAReplicaThatFellBehindDoesNotLead(t *testing.T) {
	s := strandedScript(t)
	s.report(2, 0, 10)
	s.report(3, 0, 20)
	s.run(time.Minute)
	s.want("no leader, elr [1]")
	s.start(1)
	s.want("leader 1, isr [1]")
}

func TestAReplicaThatMayHaveLostDataYieldsToAnEligibleOne(t *testing.T) {
	s := newScript(t, 3)
	s.topic(2, ids{1, 2})
	s.kill(2)
	s.startDamaged(1)
	s.report(1, 9, 99)
	s.want("no leader, elr [2]")
	s.start(2)
	s.want("leader 2, isr [2]")
}

func TestASoleReplicaLeadsAgainWhateverItLost(t *testing.T) {
	s := newScript(t, 1)
	s.topic(1, ids{1})
	s.startDamaged(1)
	s.want("leader 1, isr [1]")
}

func TestWithNoCompleteReplicaTheFullestLeadsOnceAllHaveReported(t *testing.T) {
	s := strandedScript(t)
	s.startDamaged(1)
	s.report(1, 1, 5)
	s.report(3, 2, 20, metadata.EpochStart{Epoch: 1}, metadata.EpochStart{Epoch: 2, Start: 8})
	s.run(time.Minute)
	s.want("no leader")
	s.report(2, 2, 10)
	s.want("leader 3, isr [3]")
}

func TestAStrayBatchOfALaterEpochDoesNotOutrankTheCommittedHistory(t *testing.T) {
	s := strandedScript(t)
	s.startDamaged(1)
	s.report(1, 8, 196)
	s.report(2, 8, 150)
	s.report(3, 9, 197, metadata.EpochStart{Epoch: 8}, metadata.EpochStart{Epoch: 9, Start: 191})
	s.want("leader 1, isr [1]")
}

func TestAnEpochThatThePartitionNeverHadCountsOnlyIfAnotherReplicaHasOneToo(t *testing.T) {
	for othersLast, leader := range map[kafka.LeaderEpoch]string{0: "leader 2, isr [2]", 500: "leader 1, isr [1]"} {
		s := strandedScript(t)
		s.startDamaged(1)
		s.report(1, 43778, 98, metadata.EpochStart{Epoch: 0}, metadata.EpochStart{Epoch: 500, Start: 90}, metadata.EpochStart{Epoch: 43778, Start: 96})
		s.report(2, othersLast, 104)
		s.report(3, 0, 80)
		s.want(leader)
	}
}

func TestTheFullestReplicaIsWaitedForAndAskedAgainAfterARestart(t *testing.T) {
	s := strandedScript(t)
	s.startDamaged(1)
	s.report(3, 0, 20)
	s.kill(3)
	s.report(1, 0, 0)
	s.report(2, 0, 10)
	s.want("no leader")
	s.startDamaged(3)
	s.want("no leader")
	s.report(3, -1, 0)
	s.want("leader 2, isr [2]")
}

func TestAReportFromAnEarlierLeaderlessSpellDoesNotCount(t *testing.T) {
	s := strandedScript(t)
	s.report(2, 0, 10)
	s.report(3, 0, 20)
	s.start(1)
	s.startDamaged(1)
	s.report(1, 0, 15)
	s.want("no leader")
}

func TestUncleanElectionIsOptIn(t *testing.T) {
	for name, optIn := range map[string]func(*script){
		"topic":   func(s *script) { s.configure(topicNamed("t"), "set unclean.leader.election.enable=true") },
		"cluster": func(s *script) { s.configure(allBrokers, "set unclean.leader.election.enable=true") },
		"request": func(s *script) { check(s.t, s.elect(true)) },
		"file": func(s *script) {
			s.edit = func(b *metadata.Broker) { b.Settings.UncleanElection = true }
			s.start(3)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := strandedScript(t)
			s.configure(topicNamed("t"), "set min.insync.replicas=2")
			s.report(2, 0, 10)
			s.report(3, 0, 20)
			before := s.first().LeaderEpoch
			optIn(s)
			// The new epoch is how consumers notice, and 1 no longer has the history.
			if s.want("leader 3, isr [3]"); s.first().LeaderEpoch <= before {
				t.Error("the leader epoch did not rise")
			}
		})
	}
}

func TestUncleanElectionDoesNotWaitForReports(t *testing.T) {
	s := newScript(t, 3)
	s.topic(1, ids{1, 2, 3})
	s.configure(topicNamed("t"), "set unclean.leader.election.enable=true")
	s.propose(1)
	s.entries = 0
	s.kill(1)
	if s.want("leader 2, isr [2]"); s.entries != 1 {
		t.Errorf("it took %d entries", s.entries)
	}
}

func TestElectionsOnRequest(t *testing.T) {
	s := newScript(t, 3)
	s.topic(1, ids{1, 2}, ids{3, 1})
	preferred, unclean := func() error { return s.elect(false) }, func() error { return s.elect(true) }
	s.refuses(t, kerr.ElectionNotNeeded, "already", preferred)
	s.refuses(t, kerr.ElectionNotNeeded, "has a leader", unclean)
	s.kill(1)
	s.refuses(t, kerr.PreferredLeaderNotAvailable, "is down", preferred)
	s.start(1)
	s.refuses(t, kerr.PreferredLeaderNotAvailable, "not caught up", preferred)
	s.propose(1, 2)
	if got := fmt.Sprint(s.electLeaders(Election{All: true}, nil)); got != "[{t-0 <nil>}]" {
		t.Errorf("electing all gave %s", got)
	}
	s.want("leader 1, isr [1 2]")
	s.kill(1, 2)
	s.refuses(t, kerr.EligibleLeadersNotAvailable, "brokers 1, 2", unclean)
	s.refuses(t, kerr.UnknownTopicOrPartition, "no partition 2", func() error {
		return s.electLeaders(Election{Partitions: []kafka.TopicPartition{{Topic: "t", Index: 2}}}, nil)[0].Err
	})
}

func TestThePreferredLeaderReturnsOnceItIsSteadyAndInSync(t *testing.T) {
	s := newScript(t, 2)
	s.topic(1, ids{1, 2}, ids{1, 2})
	s.start(1)
	s.propose(1, 2)
	s.run(steadyTime - beat)
	s.want("leader 2, isr [1 2]", "leader 2, isr [2]")
	s.run(rebalanceEvery)
	s.want("leader 1, isr [1 2]", "leader 2, isr [2]")
	s.catchUp()
	s.run(rebalanceEvery)
	s.want("leader 1, isr [1 2]", "leader 1, isr [1 2]")
}

func TestABrokerThatKeepsStallingWaitsLongerEachTime(t *testing.T) {
	s := newScript(t, 2)
	s.topic(1, ids{1, 2})
	for _, wait := range []time.Duration{steadyTime, 2 * steadyTime, 4 * steadyTime} {
		s.brokers[1].silent = true
		s.run(sessionTime)
		s.brokers[1].silent = false
		s.run(beat)
		s.catchUp()
		s.run(wait - beat)
		s.want("leader 2, isr [1 2]")
		s.run(rebalanceEvery)
		s.want("leader 1, isr [1 2]")
	}
}

func TestEitherTheControllerOrTheBrokerCanTurnTheReturnOff(t *testing.T) {
	onBroker := newScript(t, 2)
	onBroker.edit = func(b *metadata.Broker) { b.Settings.AutoLeaderRebalance = false }
	for _, s := range []*script{newScript(t, 2, "auto.leader.rebalance.enable=false"), onBroker} {
		s.topic(1, ids{1, 2})
		s.start(1)
		s.catchUp()
		s.run(time.Minute)
		s.want("leader 2, isr [1 2]")
	}
}
