package controller

import (
	"fmt"
	"sync/atomic"

	"github.com/klamm-io/klamm/internal/metadata"
)

// state is the machine that the log drives. A live commit takes the same way
// through it as a replay, so what is served is what a restart would find.
type state struct {
	clusterID   string
	image       atomic.Pointer[metadata.Image]
	subscribers []func(prev, next *metadata.Image)
}

func (s *state) Restore(snapshot []byte) error { return s.advance(new(metadata.Image), snapshot) }
func (s *state) Apply(entry []byte) error      { return s.advance(s.image.Load(), entry) }
func (s *state) Snapshot() []byte              { return metadata.Encode(s.image.Load().Snapshot()) }

func (s *state) advance(base *metadata.Image, data []byte) error {
	records, err := metadata.Decode(data)
	if err != nil {
		return err
	}
	next, err := base.Apply(records...)
	if err != nil {
		return err
	}
	if id := next.ClusterID(); id != "" && id != s.clusterID {
		return fmt.Errorf("it belongs to cluster %s, and this node to cluster %s", id, s.clusterID)
	}
	for _, fn := range s.subscribers {
		fn(s.image.Load(), next)
	}
	s.image.Store(next)
	return nil
}
