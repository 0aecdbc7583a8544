package replica

import (
	"context"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	// joinPatience is how long the high watermark waits for a follower that keeps
	// pace from just behind it. Under steady load it would otherwise never qualify.
	joinPatience = 250 * time.Millisecond
	// A proposal is sent again at this interval until the metadata shows an outcome.
	proposalInterval = 200 * time.Millisecond
	proposalTimeout  = 3 * time.Second
	// maxProposals bounds one request to the controller.
	maxProposals = 10_000
)

// considerJoining proposes a follower for the ISR once it has all that is
// committed, and all that an earlier leader may have committed. The mutex is held.
func (p *Partition) considerJoining(f *follower, caughtUp bool, now time.Time) {
	l := p.leadership
	broker, _ := p.manager.image.Load().Broker(f.ID)
	if l.proposal != nil || !broker.Active() || broker.Epoch != f.Epoch {
		return
	}
	if f.end >= p.highWatermark && f.end >= l.epochStart {
		// From here on it holds up commits, and is judged like any member.
		f.joining, f.caughtUpAt = false, now
		p.propose(append(p.members(), f.Member))
		return
	}
	if caughtUp && !f.joining && now.Sub(f.caughtUpAt) < joinPatience {
		f.joining = true
		time.AfterFunc(joinPatience, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			f.joining = false
			p.advance(p.log().Offsets().Stable)
		})
	}
}

// dropLaggards proposes the ISR without the followers that have been behind for
// longer than lag.
func (p *Partition) dropLaggards(now time.Time, lag time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.leadership
	if l == nil || l.proposal != nil || len(p.state.ISR) < 2 || p.log().Store().Err() != nil {
		return
	}
	end := p.log().Offsets().End
	kept := slices.DeleteFunc(p.members(), func(m metadata.Member) bool {
		f := l.follower(m.ID)
		return f != nil && f.end != end && now.Sub(f.caughtUpAt) > lag
	})
	if len(kept) < len(p.state.ISR) {
		p.propose(kept)
	}
}

func (p *Partition) members() []metadata.Member {
	members := make([]metadata.Member, len(p.state.ISR))
	for i, id := range p.state.ISR {
		members[i].ID = id
	}
	return members
}

func (p *Partition) propose(isr []metadata.Member) {
	p.leadership.proposal = &metadata.ISRChange{
		Partition: p.log().ID(), LeaderEpoch: p.state.LeaderEpoch, PartitionEpoch: p.state.PartitionEpoch, ISR: isr,
	}
	p.manager.proposing.add(p)
}

func (p *Partition) proposal() *metadata.ISRChange {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.leadership == nil {
		return nil
	}
	return p.leadership.proposal
}

// runProposals sends the controller the proposals of all partitions together. It
// ignores the answer: a timeout proves nothing, and an outcome shows in the metadata.
func (m *Manager) runProposals(ctx context.Context) {
	for partitions := range m.proposing.batches(ctx) {
		var changes []metadata.ISRChange
		var pending []*Partition
		for _, p := range partitions {
			if change := p.proposal(); change != nil {
				changes, pending = append(changes, *change), append(pending, p)
			}
		}
		for chunk := range slices.Chunk(changes, maxProposals) {
			call, cancel := context.WithTimeout(ctx, proposalTimeout)
			if err := m.opts.ChangeISR(call, m.self, chunk); err != nil {
				m.opts.Logger.Debug("cannot change the ISR", "partitions", len(chunk), "cause", err)
			}
			cancel()
		}
		if len(pending) > 0 {
			time.AfterFunc(proposalInterval, func() { m.proposing.add(pending...) })
		}
	}
}

func (m *Manager) runLagChecks(ctx context.Context) {
	lag := m.opts.Config.ReplicaLagTime
	every(ctx, max(lag/4, time.Millisecond), func() {
		now := time.Now()
		for _, p := range m.partitions() {
			p.dropLaggards(now, lag)
		}
	})
}
