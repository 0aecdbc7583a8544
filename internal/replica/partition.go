package replica

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Partition is this broker's replica of one partition.
type Partition struct {
	log          *log.Log
	compactAfter time.Time // the compacting goroutine's own

	mu     sync.Mutex
	state  metadata.Partition
	config *config.Topic
	closed bool
	// highWatermark is the end of what is committed, and all that readers see.
	highWatermark kafka.Offset
	waiters       map[*Waiter]struct{}
}

func newPartition(l *log.Log) *Partition {
	p := &Partition{log: l}
	l.OnStable(p.synced)
	return p
}

func (p *Partition) update(state metadata.Partition, cfg *config.Topic) {
	if p.log.Configure(cfg) {
		_ = p.log.Store().Save([]*log.Log{p.log}) // a failure takes the store offline, which says so
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state, p.config = state, cfg
	p.advance(p.log.Offsets().Stable)
	p.wake()
}

func (p *Partition) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.wake()
}

func (p *Partition) synced(stable kafka.Offset) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.advance(stable) && p.log.Store().Err() != nil {
		p.wake()
	}
}

// advance moves the high watermark, and reports whether it did.
func (p *Partition) advance(stable kafka.Offset) bool {
	if stable <= p.highWatermark {
		return false
	}
	p.highWatermark = stable
	p.wake()
	return true
}

// HighWatermark returns the end of what is committed.
func (p *Partition) HighWatermark() kafka.Offset {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.highWatermark
}

// Leader returns the partition's leader and its epoch.
func (p *Partition) Leader() (kafka.NodeID, kafka.LeaderEpoch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state.Leader, p.state.LeaderEpoch
}

func (p *Partition) usable() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.checkEpoch(kafka.NoLeaderEpoch)
}

// checkEpoch returns why a request that expects an epoch, or any if it is -1,
// cannot be served. The mutex is held.
func (p *Partition) checkEpoch(expected kafka.LeaderEpoch) error {
	switch {
	case p.closed:
		return kerr.UnknownTopicOrPartition
	case expected == kafka.NoLeaderEpoch:
	case expected < p.state.LeaderEpoch:
		return kerr.FencedLeaderEpoch
	case expected > p.state.LeaderEpoch:
		return kerr.UnknownLeaderEpoch
	}
	return p.log.Store().Err()
}
