package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
)

// rebalance starts a rebalance because of a member, or moves on the one that
// is under way.
func (g *group) rebalance(step *coordinator.Step, reason string, cause *member) {
	if g.state == preparing {
		g.completeJoinIfReady(step)
		return
	}
	g.shard.Logger.Info("group is rebalancing", "group", clip(g.id), "generation", g.generation, "reason", reason, "member", cause.id)
	if g.state == completing {
		g.clearAssignments()
		g.answerSyncs(step, kerr.RebalanceInProgress)
	}
	g.gathering = g.state == empty
	g.enter(step, preparing)
	if g.gathering {
		delay := g.shard.Config.InitialRebalanceDelay
		g.gather(step, delay, g.rebalanceTimeout()-delay)
		return
	}
	step.Schedule(&g.phaseTimer, g.rebalanceTimeout(), g.completeJoin)
	g.completeJoinIfReady(step)
}

// gather delays an empty group's next generation while members keep arriving,
// so that those who start together rebalance once (KIP-134).
func (g *group) gather(step *coordinator.Step, delay, remaining time.Duration) {
	g.newcomers = false
	step.Schedule(&g.phaseTimer, delay, func(step *coordinator.Step) {
		if g.newcomers && remaining > 0 {
			next := min(delay, remaining)
			g.gather(step, next, remaining-next)
			return
		}
		g.completeJoin(step)
	})
}

// rebalanceTimeout is the longest that any member asked for.
func (g *group) rebalanceTimeout() time.Duration {
	var longest time.Duration
	for _, m := range g.members {
		longest = max(longest, m.rebalanceTimeout)
	}
	return longest
}

func (g *group) completeJoinIfReady(step *coordinator.Step) {
	if g.state == preparing && !g.gathering && g.joined == len(g.members) && len(g.pending) == 0 {
		g.completeJoin(step)
	}
}

// completeJoin starts the next generation with the members that have joined.
// Static members keep their place without joining, until their session ends.
func (g *group) completeJoin(step *coordinator.Step) {
	g.gathering = false
	step.Cancel(&g.phaseTimer)
	for _, m := range g.inOrder() {
		if m.joining == nil && m.instanceID == nil {
			g.remove(step, "it did not rejoin within the rebalance timeout", m)
		}
	}
	if len(g.members) == 0 {
		g.becomeEmpty(step)
		return
	}

	members := g.inOrder()
	if g.leader == nil || g.leader.joining == nil {
		first := slices.IndexFunc(members, func(m *member) bool { return m.joining != nil })
		if first < 0 {
			// Only absent static members are left, so nobody could assign. The floor
			// keeps a timeout of zero from spinning.
			step.Schedule(&g.phaseTimer, max(g.rebalanceTimeout(), time.Second), g.completeJoin)
			return
		}
		g.leader = members[first]
	}
	g.generation++
	g.protocol = g.selectProtocol()
	g.readSubscriptions()
	g.enter(step, completing)
	for _, m := range members {
		m.isNew, m.owesSync = false, true
		g.answerJoin(step, m, g.joinResult(m))
		g.keepAlive(step, m)
	}
	step.Schedule(&g.phaseTimer, g.rebalanceTimeout(), g.syncTimedOut)
}

func (g *group) becomeEmpty(step *coordinator.Step) {
	g.generation++
	g.protocol, g.roster = "", roster{}
	g.readSubscriptions()
	g.enter(step, empty)
	g.shard.Logger.Info("group is empty", "group", clip(g.id), "generation", g.generation)
	_ = g.store(step) // logged; after a load the stored members would time out again
}

// selectProtocol holds a vote among the protocols that all members offer. Each
// votes for the first on its list, and a tie goes to the most senior voter.
func (g *group) selectProtocol() string {
	var ballots []string
	votes := make(map[string]int)
	for _, m := range g.inOrder() {
		for _, p := range m.protocols {
			if g.supporters[p.Name] == len(g.members) {
				if votes[p.Name]++; votes[p.Name] == 1 {
					ballots = append(ballots, p.Name)
				}
				break
			}
		}
	}
	return slices.MaxFunc(ballots, func(a, b string) int { return votes[a] - votes[b] })
}
