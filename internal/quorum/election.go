package quorum

import (
	"context"
	"math/rand/v2"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/klamm-io/klamm/internal/kafka"
)

const (
	// electionTicks make up the election timeout. The leader is heard on each.
	electionTicks = 7
	// maxEarlyCampaigns may follow the loss of a leader, each after twice the wait
	// of the one before. Then Raft's own pace is kept.
	maxEarlyCampaigns = 3
	// savesPerElection follow one another before all have heard of a winner. To
	// stand again sooner would unseat each winner in turn.
	savesPerElection = 3
)

// clock counts time in ticks. A ticker drops those that are not taken, so a pause
// of this node, or a wait for its disk, counts against nobody else.
type clock struct {
	interval time.Duration
	ticker   *time.Ticker // nil while there is nobody to keep time with
	now      int64
	lastSave time.Duration // how long the disk last took

	campaign    *time.Timer
	planned     bool   // the timer is set
	plannedTerm uint64 // the term in which it was set
	campaigns   int    // since there last was a leader
	leadingFrom int64  // when this node last became the leader
}

func newClock(electionTimeout time.Duration) clock {
	c := clock{interval: electionTimeout / electionTicks, now: 1, campaign: time.NewTimer(time.Hour)}
	c.campaign.Stop()
	return c
}

func (c *clock) ticks() <-chan time.Time {
	if c.ticker == nil {
		return nil
	}
	return c.ticker.C
}

func (c *clock) run(on bool) {
	switch {
	case on && c.ticker == nil:
		c.ticker = time.NewTicker(c.interval)
	case !on && c.ticker != nil:
		c.ticker.Stop()
		c.ticker = nil
	}
}

func (c *clock) stop() {
	c.run(false)
	c.campaign.Stop()
}

func (n *Node) tick() {
	n.clock.now++
	n.forgetStrangers()
	if n.raft != nil && !n.holdingBack() {
		n.raft.Tick()
		n.noteProgress()
	}
}

// holdingBack keeps a sole voter from leading before it has asked the others that
// its configuration names: its log may have strayed into another cluster.
func (n *Node) holdingBack() bool {
	return !n.alone() && n.search.finished == 0 && n.roster.soleVoter(n.raftID)
}

func (n *Node) leaderless() bool {
	me, _ := n.roster.member(n.raftID)
	return me.voter && !n.holdingBack() && n.raft.BasicStatus().Lead == raft.None
}

// leaderGone acts on the end of the leader's connection, which as a rule means
// that its process has ended. If it has not, the pre-vote fails and nothing changes.
func (n *Node) leaderGone(leader uint64) {
	_ = n.raft.ForgetLeader() // fails for no follower
	n.campaignInTurn(leader)
}

// campaignInTurn has the voters stand one after another, so as not to split the vote.
func (n *Node) campaignInTurn(gone uint64) {
	turn := 1
	for _, m := range n.roster.voters() {
		if m.raftID != gone && m.raftID < n.raftID {
			turn++
		}
	}
	n.clock.campaigns = 0
	n.campaignAfter(time.Duration(turn) * n.clock.interval / 4)
}

func (n *Node) campaignAfter(wait time.Duration) {
	n.clock.planned, n.clock.plannedTerm = true, n.raft.BasicStatus().GetTerm()
	n.clock.campaign.Reset(wait)
}

// planCampaign tries again sooner than Raft would, while there is no leader. A new
// term means that an election is under way, and starts the wait afresh.
func (n *Node) planCampaign() {
	c := &n.clock
	switch {
	case !n.leaderless():
		c.planned, c.campaigns = false, 0
		c.campaign.Stop()
	case c.planned && c.plannedTerm == n.raft.BasicStatus().GetTerm():
	case c.campaigns >= maxEarlyCampaigns:
		c.planned = false
		c.campaign.Stop()
	case n.roster.soleVoter(n.raftID):
		n.campaignAfter(0)
	default:
		wait := c.interval << max(0, c.campaigns-1)
		n.campaignAfter(wait + rand.N(wait) + savesPerElection*c.lastSave)
	}
}

func (n *Node) campaign() {
	n.clock.planned = false
	n.clock.campaigns++
	_ = n.raft.Campaign() // one that cannot start is as one that is lost
}

func (n *Node) statusChanged(was, is Status) {
	n.search.hurry()
	if is.Leading && (!was.Leading || was.Term != is.Term) {
		n.clock.leadingFrom, n.changeIndex = n.clock.now, 0
		for _, c := range n.contacts {
			c.askingFrom = 0
		}
	}
	if len(n.opts.Group.Voters) == 0 || was.Leader == is.Leader || n.ctx.Err() != nil {
		return
	}
	if is.Leader == kafka.NoNode {
		n.logger().Info("no controller is active", "was", was.Leader)
	} else {
		n.logger().Info("a controller is active", "node", is.Leader, "term", is.Term)
	}
}

// transfer starts to pass leadership to the voter that can take it soonest, and
// reports whether there is one.
func (n *Node) transfer() bool {
	var heir, match uint64
	n.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		inTouch := p.State == tracker.StateReplicate && n.silence(id) <= electionTicks/2
		if id != n.raftID && !p.IsLearner && inTouch && p.Match > match {
			heir, match = id, p.Match
		}
	})
	if heir != raft.None {
		n.raft.TransferLeader(heir)
	}
	return heir != raft.None
}

// handOver returns once another voter leads, as it may need this node's vote, or
// once it is plain that none will.
func (n *Node) handOver() {
	if !n.status().Leading {
		return
	}
	ctx, cancel := context.WithTimeout(n.ctx, n.opts.Group.ElectionTimeout)
	defer cancel()
	started := false
	err := n.do(ctx, func() error {
		started = n.status().Leading && n.transfer()
		return nil
	})
	for err == nil && started {
		s, changed := n.Status()
		if !s.Leading && s.Leader != kafka.NoNode {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}
