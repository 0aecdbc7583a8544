package ops

import (
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/balance"
	"github.com/klamm-io/klamm/internal/kafka"
)

// Finding is one cause, with all that follows from it.
type Finding struct {
	// Problem says that the cluster is unhealthy. Any other finding is a note.
	Problem bool
	Cause   string
	Effects []string
	Advice  string
}

// Diagnose returns what an operator should know, problems first. It takes the
// results of [Cluster.Quorum].
func (s *Survey) Diagnose(q *Quorum, quorumErr error) []Finding {
	var findings []Finding
	if quorumErr != nil {
		q = &Quorum{}
		findings = append(findings, Finding{
			Problem: true,
			Cause:   fmt.Sprintf("no controller is active, or the broker that answered cannot reach it: %v", quorumErr),
			Effects: []string{"leaders cannot fail over, and topics cannot change", "the rest of this report is as that broker last knew it"},
			Advice:  "bring back a majority of the voters, and the network between them",
		})
	}
	loads := s.Loads()
	down := s.brokersWhere(func(b *Broker) bool { return !b.Up && loads[b.ID].Replicas > 0 })
	findings = slices.Concat(findings, s.downBrokers(down, q), s.sickBrokers(), s.laggingReplicas(), q.sickVoters(down))
	healthy := len(findings) == 0
	findings = slices.Concat(findings, s.moveNotes(), s.brokerNotes(loads))
	if sole := s.partitionsWhere(func(p Partition) bool { return len(p.Replicas) == 1 }); len(sole) > 0 && len(s.Brokers) > 1 {
		findings = append(findings, Finding{
			Cause:  someDo(sole, "has", "have") + " only one replica, and would be offline without that broker",
			Advice: "if that is not meant, add replicas with a reassignment, and raise default.replication.factor",
		})
	}
	if n := len(q.Voters); n > 0 && n%2 == 0 {
		findings = append(findings, Finding{
			Cause:  fmt.Sprintf("the quorum has %d voters, and survives no more failures than with %d", n, n-1),
			Advice: "add a voter or remove one",
		})
	}
	// A failure skews the load by itself.
	if healthy && !slices.ContainsFunc(s.Partitions, Partition.moving) {
		findings = append(findings, s.skew(loads)...)
	}
	return findings
}

// missing returns the replicas that should be in sync and are not.
func (p Partition) missing() []kafka.NodeID {
	if p.Leader == kafka.NoNode {
		return p.Replicas
	}
	return without(without(p.Replicas, p.Adding), p.ISR)
}

func (s *Survey) downBrokers(down []kafka.NodeID, q *Quorum) []Finding {
	if len(down) == 0 {
		return nil
	}
	f := Finding{Problem: true, Cause: nodesAre("broker", down) + " down"}
	f.Effects = s.effects(func(p Partition) bool { return len(s.downAmong(p.missing())) > 0 })
	if stalled := s.partitionsWhere(func(p Partition) bool { return p.moving() && len(s.downAmong(p.move().To)) > 0 }); len(stalled) > 0 {
		f.Effects = append(f.Effects, some(stalled)+" cannot finish moving (klamm cluster cancel undoes that)")
	}
	if len(q.votersWhere(func(v Voter) bool { return v.Missing && slices.Contains(down, v.ID) })) > 0 {
		f.Effects = append(f.Effects, q.margin())
	}
	f.Advice = fmt.Sprintf("start it; if it is gone for good, run klamm cluster drain %d", down[0])
	if len(down) > 1 {
		f.Advice = "start them; for one that is gone for good, run klamm cluster drain ID"
	}
	return []Finding{f}
}

// effects says how badly off the partitions that match are, each at its worst.
func (s *Survey) effects(match func(Partition) bool) (effects []string) {
	leaderless := map[string][]kafka.TopicPartition{}
	var refusing, short []kafka.TopicPartition
	for _, p := range s.Partitions {
		switch {
		case !match(p):
		case p.Leader == kafka.NoNode:
			need := s.awaited(p)
			leaderless[need] = append(leaderless[need], p.Name)
		case len(p.ISR) < p.MinISR:
			refusing = append(refusing, p.Name)
		default:
			short = append(short, p.Name)
		}
	}
	for _, need := range slices.Sorted(maps.Keys(leaderless)) {
		effects = append(effects, someDo(leaderless[need], "has", "have")+" no leader, and cannot be read or written "+need)
	}
	if len(refusing) > 0 {
		effects = append(effects, someDo(refusing, "is", "are")+" below min.insync.replicas: writes with acks=all are refused")
	}
	if len(short) > 0 {
		effects = append(effects, someDo(short, "is", "are")+" under-replicated, but can be read and written")
	}
	return effects
}

// awaited says what would give the partition a leader.
func (s *Survey) awaited(p Partition) string {
	complete := slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.ISR, p.ELR))))
	switch down := s.downAmong(slices.Sorted(slices.Values(p.Replicas))); {
	case len(complete) > 0 && len(s.downAmong(complete)) == len(complete):
		return "until broker " + idList(complete, "or") + " is back"
	case len(complete) == 0 && len(down) > 0:
		return "until " + nodesAre("broker", down) + " back, as any replica may be the only one with the last records"
	}
	return "until the controller has elected one"
}

func (s *Survey) sickBrokers() (findings []Finding) {
	for _, b := range s.Brokers {
		if b.Silent != nil {
			findings = append(findings, Finding{
				Problem: true,
				Cause:   fmt.Sprintf("broker %d counts as up, but does not answer at %s: %v", b.ID, b.Address, b.Silent),
				Advice:  "see that it runs, and that clients can reach its advertised.listeners",
			})
		}
		if lost := s.lostBy(b); len(lost) > 0 {
			findings = append(findings, Finding{
				Problem: true,
				Cause:   fmt.Sprintf("broker %d has no log for partitions that it leads", b.ID),
				Effects: []string{some(lost) + " cannot be read or written"},
				Advice:  "read the broker's log; bring back a data directory that is missing or offline, or delete the topic",
			})
		}
		for _, dir := range b.dirs {
			if err := kerr.TypedErrorForCode(dir.ErrorCode); err != nil {
				findings = append(findings, Finding{
					Problem: true,
					Cause:   fmt.Sprintf("the data directory %q of broker %d is offline (%s)", dir.Dir, b.ID, err.Message),
					Advice:  "read the broker's log for the cause, mend or replace the disk, and restart the broker",
				})
			}
		}
	}
	return findings
}

// lostBy returns the partitions that a broker leads and does not find on its disks.
func (s *Survey) lostBy(b *Broker) []kafka.TopicPartition {
	if len(b.dirs) == 0 {
		return nil
	}
	held := map[kafka.TopicPartition]int64{}
	balance.NoteSizes(held, b.dirs)
	return s.partitionsWhere(func(p Partition) bool {
		// A leader that has handed a moving partition on may have deleted it since.
		if p.Leader != b.ID || p.moving() {
			return false
		}
		_, ok := held[p.Name]
		return !ok
	})
}

// laggingReplicas covers the partitions that no broker's being down explains.
func (s *Survey) laggingReplicas() []Finding {
	lags := func(p Partition) bool {
		missing := p.missing()
		return len(missing) > 0 && len(s.downAmong(missing)) == 0
	}
	behind := map[kafka.NodeID]bool{}
	for _, p := range s.Partitions {
		if lags(p) {
			for _, id := range p.missing() {
				behind[id] = true
			}
		}
	}
	if len(behind) == 0 {
		return nil
	}
	return []Finding{{
		Problem: true,
		Cause:   nodesAre("broker", slices.Sorted(maps.Keys(behind))) + " up, but not in sync",
		Effects: s.effects(lags),
		Advice:  "wait, if this follows a restart; if it lasts, look at the log, disk and network there, and at any throttle",
	}}
}

func (q *Quorum) margin() string {
	up, majority := len(q.votersWhere(func(v Voter) bool { return !v.Missing })), len(q.Voters)/2+1
	if up > majority {
		return fmt.Sprintf("the quorum has %d of its %d voters", up, len(q.Voters))
	}
	return fmt.Sprintf("the quorum has %d of its %d voters, and cannot lose another", up, len(q.Voters))
}

// sickVoters leaves out the voters that are reported as brokers.
func (q *Quorum) sickVoters(reported []kafka.NodeID) (findings []Finding) {
	if missing := without(q.votersWhere(func(v Voter) bool { return v.Missing }), reported); len(missing) > 0 {
		findings = append(findings, Finding{
			Problem: true,
			Cause:   nodesAre("voter", missing) + " not answering the active controller",
			Effects: []string{q.margin()},
			Advice:  "start what is down; for a voter that is gone for good, run klamm cluster remove-voter ID",
		})
	}
	for _, v := range q.Voters {
		if v.Behind > 0 && !slices.Contains(reported, v.ID) {
			findings = append(findings, Finding{
				Problem: true,
				Cause:   fmt.Sprintf("voter %d lacks %s to the metadata", v.ID, Count(int(v.Behind), "change")),
				Advice:  "wait, if it has just started; if this lasts, look at its log, disk and network",
			})
		}
	}
	return findings
}

func (s *Survey) moveNotes() []Finding {
	if moving := s.partitionsWhere(Partition.moving); len(moving) > 0 {
		return []Finding{{
			Cause:  someDo(moving, "is", "are") + " moving to other brokers",
			Advice: "wait; run an interrupted rebalance or drain again to finish it, or klamm cluster cancel to stop it",
		}}
	}
	if s.hasThrottles() {
		return []Finding{{
			Cause:   "a replication throttle is set, though nothing is moving",
			Effects: []string{"a replica that falls behind catches up slowly"},
			Advice:  "run an interrupted rebalance or drain again, or klamm cluster cancel, to remove it",
		}}
	}
	return nil
}

func (s *Survey) brokerNotes(loads map[kafka.NodeID]balance.Load) (notes []Finding) {
	const nearlyFull = 10 // a disk with less than one such part free
	for _, b := range s.Brokers {
		switch held := loads[b.ID].Replicas; {
		case !b.Up && held == 0:
			notes = append(notes, Finding{
				Cause:  fmt.Sprintf("broker %d is down, and holds nothing", b.ID),
				Advice: fmt.Sprintf("start it; if it is gone for good, run klamm cluster forget %d", b.ID),
			})
		case b.Drained && held == 0:
			notes = append(notes, Finding{
				Cause:  fmt.Sprintf("broker %d is drained, and is given no replicas", b.ID),
				Advice: fmt.Sprintf("stop it and run klamm cluster forget %d, or use it again with klamm cluster undrain %[1]d", b.ID),
			})
		case b.Drained:
			notes = append(notes, Finding{
				Cause:  fmt.Sprintf("broker %d is being drained, and still holds %s", b.ID, Count(held, "replica")),
				Advice: fmt.Sprintf("finish with klamm cluster drain %d, or keep the broker with klamm cluster undrain %[1]d", b.ID),
			})
		}
		for _, dir := range b.dirs {
			if dir.TotalBytes > 0 && dir.UsableBytes < dir.TotalBytes/nearlyFull {
				notes = append(notes, Finding{
					Cause:  fmt.Sprintf("the disk under %q on broker %d has only %s of %s free", dir.Dir, b.ID, Size(dir.UsableBytes), Size(dir.TotalBytes)),
					Advice: "shorten the topics' retention, or add a disk or a broker",
				})
			}
		}
	}
	return notes
}

// skew reports only what a rebalance would mend, and only if it is worth the trouble.
func (s *Survey) skew(loads map[kafka.NodeID]balance.Load) []Finding {
	plan := balance.Rebalance(s.layout())
	uneven := s.brokersWhere(func(b *Broker) bool { return !b.Drained && farFrom(plan.Before[b.ID], plan.After[b.ID]) })
	f := Finding{Cause: "the cluster is out of balance", Advice: "run klamm cluster rebalance"}
	if len(uneven) > 0 {
		f.Effects = append(f.Effects, nodesAre("broker", uneven)+" more than a quarter off an even share of replicas, leaderships or bytes")
	}
	if plan.Widened > 0 {
		f.Effects = append(f.Effects, Count(plan.Widened, "partition")+" could be spread better over the racks")
	}
	if len(f.Effects) > 0 {
		return []Finding{f}
	}
	if away := s.partitionsWhere(Partition.awaitsPreferred); slices.ContainsFunc(s.Brokers, func(b *Broker) bool { return farFrom(loads[b.ID], plan.Before[b.ID]) }) {
		return []Finding{{
			Cause:  someDo(away, "is", "are") + " not led by the preferred leader, as after a restart",
			Advice: "wait for auto.leader.rebalance.enable to mend that, or run klamm cluster rebalance",
		}}
	}
	return nil
}

func farFrom(is, should balance.Load) bool {
	differs := func(is, should, slack int64) bool { return max(is, should)-min(is, should) > max(slack, should/4) }
	return differs(int64(is.Replicas), int64(should.Replicas), 2) || differs(int64(is.Leaders), int64(should.Leaders), 2) || differs(is.Bytes, should.Bytes, 1<<30)
}
