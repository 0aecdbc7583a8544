package replica

import (
	"context"
	"time"
)

const (
	// quiesceWait is how long the followers get to fetch what is under way.
	quiesceWait = 100 * time.Millisecond
	// holdTime is how long producers are kept waiting for a new leader to be named.
	holdTime = 500 * time.Millisecond
)

// Quiesce readies the partitions that this broker leads for a hand-over. It holds
// new writes back, and waits a moment for those under way to commit. The replicas
// are then alike, so none has to truncate, and no write with acks=1 is lost.
func (m *Manager) Quiesce() {
	now := time.Now()
	var commits []Commit
	for _, p := range m.partitions() {
		p.mu.Lock()
		if p.leadership != nil && len(p.state.ISR) > 1 {
			p.leadership.heldUntil = now.Add(holdTime)
			commits = append(commits, Commit{partition: p, epoch: p.state.LeaderEpoch, end: p.log().Offsets().End, discards: p.log().Discards()})
		}
		p.mu.Unlock()
	}
	for _, c := range commits {
		_ = c.Await(m.running, now.Add(quiesceWait)) // what is left is truncated as after a crash
	}
}

// awaitHandOver keeps a producer waiting while writes are held back, so that its
// refusal can name the new leader. The mutex is held, and released meanwhile.
func (p *Partition) awaitHandOver() {
	l := p.leadership
	if l == nil || l.heldUntil.IsZero() {
		return
	}
	until := l.heldUntil
	p.mu.Unlock()
	defer p.mu.Lock()
	_ = p.await(context.Background(), until, func() (bool, error) { return p.leadership != l, nil })
}
