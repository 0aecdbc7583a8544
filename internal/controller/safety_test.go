package controller

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

const worldBrokers = 4

// modelRecord is a record of t-0, known by its epoch and its place in the log.
type modelRecord = kafka.LeaderEpoch

// world gives the replicas of t-0 logs, kept as a correct broker keeps them, so that
// the controller is judged by what becomes of the records and not by its own rules.
type world struct {
	*script
	logs      map[kafka.NodeID][]modelRecord
	committed []modelRecord
	inFlight  []lateProposal
	last      metadata.Partition
	history   []string
	seen      map[string]int
}

type lateProposal struct {
	from   metadata.Member
	change metadata.ISRChange
}

func TestNoOrderOfEventsLosesACommittedRecord(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(150) {
		w := &world{script: newScript(t, 0), logs: map[kafka.NodeID][]modelRecord{}, seen: seen}
		w.rng = rand.New(rand.NewPCG(seed, 0))
		w.history = []string{fmt.Sprint("seed ", seed)}
		w.edit = func(b *metadata.Broker) { b.Settings.MinISR = 1 + w.rng.IntN(3) }
		w.start(1, 2, 3, 4)
		w.mustCreate(t, assigned("t", ids{1, 2, 3}))
		w.last = w.first()
		w.afterTending = w.observe
		for range 300 {
			w.step()
			w.observe()
		}
		w.heal()
	}
	for _, event := range []string{"commit", "elected from the ELR", "elected the fullest", "reassigned", "late proposal taken"} {
		if seen[event] < 50 {
			t.Errorf("%q happened only %d times", event, seen[event])
		}
	}
}

func (w *world) note(format string, args ...any) {
	w.history = append(w.history, fmt.Sprintf(format, args...))
}

func (w *world) require(ok bool, fault string) {
	w.t.Helper()
	if !ok {
		w.t.Fatalf("%s\n%s\nlogs %v, committed %v", fault, strings.Join(w.history, "\n"), w.logs, w.committed)
	}
}

func (w *world) running(id kafka.NodeID) bool { return w.brokers[id] != nil && !w.brokers[id].silent }

func (w *world) step() {
	id := kafka.NodeID(1 + w.rng.IntN(worldBrokers))
	switch n := w.rng.IntN(100); {
	case n < 20:
		w.write()
	case n < 45:
		w.proposeChange(id)
	case n < 52:
		w.deliver()
	case n < 65:
		w.reportEnds()
		w.run(time.Duration(1+w.rng.IntN(18)) * beat)
	case n < 85:
		w.disturb(id)
	case n < 88:
		w.note("new controller")
		w.restartController()
	default:
		w.administer(id)
	}
}

// write appends a record, which some followers get, and commits it if the ISR can.
func (w *world) write() {
	p := w.first()
	if !w.running(p.Leader) {
		return
	}
	log := append(slices.Clone(w.logs[p.Leader]), p.LeaderEpoch)
	// A proposed member counts already, since its proposal may have been taken.
	needed := slices.Clone(p.ISR)
	for _, late := range w.inFlight {
		for _, m := range late.change.ISR {
			if late.change.PartitionEpoch == p.PartitionEpoch {
				needed = append(needed, m.ID)
			}
		}
	}
	all := len(p.ISR) >= w.image.MinISR(w.image.Topic("t"), p)
	for _, id := range p.Replicas {
		if id == p.Leader || w.running(id) && w.rng.IntN(8) > 0 {
			w.logs[id] = log
		} else if slices.Contains(needed, id) {
			all = false
		}
	}
	if w.note("write, committed: %t", all); all {
		w.committed = log
		w.seen["commit"]++
	}
}

// proposeChange has the leader drop a follower, or take in one that has caught up.
func (w *world) proposeChange(id kafka.NodeID) {
	p := w.first()
	if !w.running(p.Leader) || id == p.Leader || !slices.Contains(p.Replicas, id) {
		return
	}
	isr := keep(p.ISR, except(id))
	if !slices.Contains(p.ISR, id) && w.running(id) {
		isr, w.logs[id] = slices.Concat(p.ISR, ids{id}), w.logs[p.Leader]
	} else if w.rng.IntN(3) > 0 {
		return
	}
	w.note("propose %v", isr)
	if change := w.proposal("t", 0, isr...); w.rng.IntN(3) > 0 {
		w.send(change)
	} else {
		w.inFlight = append(w.inFlight, lateProposal{w.member(p.Leader), change})
	}
}

func (w *world) deliver() {
	if len(w.inFlight) == 0 {
		return
	}
	late, before := w.inFlight[0], w.first()
	w.inFlight = w.inFlight[1:]
	w.note("deliver %+v", late)
	_ = w.changeISR(late.from, []metadata.ISRChange{late.change}) // its sender may have restarted
	if late.change.PartitionEpoch == before.PartitionEpoch {
		w.require(w.first().PartitionEpoch > before.PartitionEpoch, "a proposal on the present epochs was left hanging")
		w.seen["late proposal taken"]++
	} else {
		w.require(w.first().PartitionEpoch == before.PartitionEpoch, "a stale proposal was taken")
	}
}

func (w *world) reportEnds() {
	p := w.first()
	for _, id := range p.Replicas {
		if p.Leader != kafka.NoNode || !w.running(id) {
			continue
		}
		end := metadata.LogEnd{Partition: kafka.PartitionID{Topic: w.image.Topic("t").ID}, LeaderEpoch: p.LeaderEpoch, LastEpoch: kafka.NoLeaderEpoch}
		if log := w.logs[id]; len(log) > 0 {
			end.LastEpoch, end.End = log[len(log)-1], kafka.Offset(len(log))
		}
		for offset, epoch := range w.logs[id] {
			if offset == 0 || epoch != w.logs[id][offset-1] {
				end.Epochs = append(end.Epochs, metadata.EpochStart{Epoch: epoch, Start: kafka.Offset(offset)})
			}
		}
		w.brokers[id].LogEnds = []metadata.LogEnd{end}
	}
}

func (w *world) disturb(id kafka.NodeID) {
	switch p, n := w.brokers[id], w.rng.IntN(6); {
	case p == nil || n == 0:
		r := w.registration(id)
		kept := len(w.logs[id])
		if w.rng.IntN(2) == 0 {
			r.Intact, kept = nil, w.rng.IntN(kept+1)
		}
		w.note("start %d with %d records, intact: %t", id, kept, r.Intact != nil)
		// The controller cannot know of the damage until the registration is in.
		earlier := w.member(id)
		w.afterTending = func() {
			if w.member(id) != earlier {
				w.logs[id], w.afterTending = w.logs[id][:min(kept, len(w.logs[id]))], w.observe
				w.forgetDamaged()
			}
			w.observe()
		}
		w.boot(r)
	case p.silent || n == 1:
		p.silent = !p.silent
		w.note("%d silent: %t", id, p.silent)
	case p.Stopping:
		w.note("%d stopped", id)
		p.Stopped = true
		w.run(beat)
		delete(w.brokers, id)
	case n == 2:
		w.note("%d stopping", id)
		p.Stopping = true
	case n == 3:
		w.note("kill %d", id)
		w.kill(id)
	}
}

// administer sends requests that may well be refused.
func (w *world) administer(id kafka.NodeID) {
	switch w.rng.IntN(5) {
	case 0:
		resource := []Resource{topicNamed("t"), allBrokers, brokerNamed(fmt.Sprint(id))}[w.rng.IntN(3)]
		change := []string{"set min.insync.replicas=1", "set min.insync.replicas=3", "delete min.insync.replicas"}[w.rng.IntN(3)]
		w.note("%v: %s", resource, change)
		w.configure(resource, change)
	case 1:
		w.note("cancel: %v", w.cancel())
	case 2:
		w.note("elect preferred: %v", w.elect(false))
	default:
		var target ids
		for _, i := range w.rng.Perm(worldBrokers)[:1+w.rng.IntN(3)] {
			target = append(target, kafka.NodeID(i+1))
		}
		w.note("move to %v", target)
		w.move(target...)
	}
}

func (w *world) isComplete(id kafka.NodeID) bool {
	log := w.logs[id]
	return len(log) >= len(w.committed) && slices.Equal(log[:len(w.committed)], w.committed)
}

// observe checks the newest state of t-0 against the one before and the logs.
func (w *world) observe() {
	was, p := w.last, w.first()
	w.last = p
	if p.PartitionEpoch != was.PartitionEpoch {
		w.note("  => %v: %s", p.Replicas, describe(p))
	} else {
		w.require(fmt.Sprint(p) == fmt.Sprint(was), "the partition changed within its epoch")
	}
	removed := keep(was.Replicas, notIn(p.Replicas))
	w.require(p.LeaderEpoch > was.LeaderEpoch || p.LeaderEpoch == was.LeaderEpoch && p.Leader == was.Leader && len(removed) == 0, "the leader epoch did not rise")
	w.require(slices.Contains(p.ISR, p.Leader) || p.Leader == kafka.NoNode && len(p.ISR) == 0, "the leader is not in the ISR")
	for _, id := range p.ISR {
		b, _ := w.image.Broker(id)
		w.require(!b.Fenced && slices.Contains(p.Replicas, id) && !slices.Contains(p.ELR, id), "an ISR member is fenced, no replica or in the ELR")
	}
	if was.Reassigning() && !p.Reassigning() && slices.Equal(p.Replicas, was.Target()) && len(keep(was.Adding, notIn(was.Removing))) > 0 {
		w.require(len(p.ISR) == len(p.Replicas), "a reassignment ended before all targets were in sync")
		w.seen["reassigned"]++
	}

	for _, id := range slices.Concat(p.ISR, p.ELR) {
		w.require(w.isComplete(id), fmt.Sprintf("broker %d may lead, and lacks committed records", id))
	}
	if p.Leader != was.Leader && slices.Contains(was.ELR, p.Leader) {
		w.seen["elected from the ELR"]++
	} else if p.Leader != was.Leader && len(was.ISR)+len(was.ELR) == 0 {
		w.seen["elected the fullest"]++
	}
	for _, id := range removed {
		w.logs[id] = nil
	}
}

// forgetDamaged cuts what counts as committed down to what some replica still has.
// A record is lost by right only if damage took its last copy.
func (w *world) forgetDamaged() {
	for !slices.ContainsFunc(w.first().Replicas, w.isComplete) {
		w.committed = w.committed[:len(w.committed)-1]
	}
}

// heal ends all faults, after which the partition must become whole again.
func (w *world) heal() {
	w.note("heal")
	for id := range kafka.NodeID(worldBrokers) {
		if p := w.brokers[id+1]; p == nil || p.silent || p.Stopping {
			w.start(id + 1)
		}
	}
	w.reportEnds()
	w.run(beat)
	p := w.first()
	w.require(p.Leader != kafka.NoNode, "there is no leader though all brokers are up")
	for _, id := range p.Replicas {
		w.logs[id] = w.logs[p.Leader]
	}
	w.catchUp()
	p = w.first()
	w.require(!p.Reassigning() && len(p.ISR) == len(p.Replicas), "the partition did not heal")
}
