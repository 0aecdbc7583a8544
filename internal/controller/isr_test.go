package controller

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/metadata"
)

func TestOnlyThoseWhoLeaveBelowTheMinimumISRStayEligible(t *testing.T) {
	s := newScript(t, 3)
	s.topic(2, ids{1, 2, 3})
	s.propose(1, 2)
	s.want("leader 1, isr [1 2]")
	s.propose(1)
	s.want("leader 1, isr [1], elr [2]")
	s.kill(1)
	s.want("leader 2, isr [2], elr [1]")
	s.propose(2, 3)
	s.want("leader 2, isr [2 3]")
}

func TestTheELRIsClearedByWhateverLetsTheLeaderCommitAgain(t *testing.T) {
	for name, lower := range map[string]func(*script){
		"the topic's setting":  func(s *script) { s.configure(topicNamed("t"), "set min.insync.replicas=2") },
		"the brokers' setting": func(s *script) { s.configure(allBrokers, "set min.insync.replicas=2") },
		"the leader's setting": func(s *script) { s.configure(brokerNamed("1"), "set min.insync.replicas=2") },
		"another leader":       func(s *script) { s.brokers[1].Stopping = true; s.run(beat) },
		"a restart":            func(s *script) { s.kill(1, 2); s.edit = nil; s.start(1) },
		"fewer replicas":       func(s *script) { s.move(1, 2) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, 3)
			s.edit = func(b *metadata.Broker) { b.Settings.MinISR = 3 }
			s.start(1)
			s.mustCreate(t, assigned("t", ids{1, 2, 3}))
			s.kill(3)
			s.want("leader 1, isr [1 2], elr [3]")
			if lower(s); len(s.first().ELR) > 0 || len(s.first().ISR) == 0 {
				t.Errorf("t-0 has %s", describe(s.first()))
			}
		})
	}
}

func TestAProposalOnThePresentEpochsAlwaysGetsANewPartitionEpoch(t *testing.T) {
	for name, unfit := range map[string]func(*script){
		"fenced":        func(s *script) { s.kill(3) },
		"stopping":      func(s *script) { s.brokers[3].Stopping = true; s.run(beat) },
		"restarted":     func(s *script) { s.start(3) },
		"not a replica": func(*script) {},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, 4)
			s.topic(1, ids{1, 2, 3})
			s.propose(1, 2)
			late := s.proposal("t", 0, 1, 2, 3)
			if name == "not a replica" {
				late = s.proposal("t", 0, 1, 2, 4)
			}
			unfit(s)
			s.send(late)
			s.want("leader 1, isr [1 2]")
			if p := s.first(); p.PartitionEpoch != late.PartitionEpoch+1 || p.LeaderEpoch != late.LeaderEpoch {
				t.Errorf("the proposal %+v led to %+v", late, p)
			}
		})
	}
}

func TestAStaleProposalChangesNothing(t *testing.T) {
	s := newScript(t, 3)
	s.topic(1, ids{1, 2, 3})
	resent := s.proposal("t", 0, 1, 2)
	s.send(resent)
	s.propose(1, 2, 3)
	deposed, unknown, beyond := s.proposal("t", 0, 1), s.proposal("t", 0, 1), s.proposal("t", 0, 1)
	deposed.LeaderEpoch--
	unknown.Partition.Topic[0]++
	beyond.Partition.Index = 1

	before := s.image
	check(t, s.changeISR(s.member(1), []metadata.ISRChange{resent, deposed, unknown, beyond}))
	check(t, s.changeISR(s.member(2), []metadata.ISRChange{s.proposal("t", 0, 2)}))
	if s.image != before {
		t.Errorf("t-0 has %s", describe(s.first()))
	}
	s.refuses(t, kerr.StaleBrokerEpoch, "another process", func() error {
		return s.changeISR(metadata.Member{ID: 1, Epoch: s.member(1).Epoch - 1}, []metadata.ISRChange{s.proposal("t", 0, 1)})
	})
}
