package controller

import (
	"context"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/metadata"
)

// maxSpreadWait is how long an administrator's reply waits for a slow broker.
const maxSpreadWait = time.Second

// administer is submit for a client's request. Unless that is a dry run, whose
// records are dropped, the reply also waits until the brokers have taken the change
// in: the client's next request may go to any of them.
func administer[Reply any](ctx context.Context, c *Controller, validateOnly bool, decide func(*draft) Reply) (Reply, error) {
	var changed bool
	reply, err := submit(ctx, c, func(d *draft) Reply {
		if validateOnly {
			return decide(new(*d))
		}
		reply := decide(d)
		changed = len(d.records) > 0
		return reply
	})
	if err == nil && changed {
		c.awaitBrokers(ctx, c.Index())
	}
	return reply, err
}

func (c *Controller) awaitBrokers(ctx context.Context, index Index) {
	ctx, cancel := context.WithTimeout(ctx, maxSpreadWait)
	defer cancel()
	for {
		news := c.sessions.lagging(c.Image(), index, time.Now())
		if news == nil {
			return
		}
		select {
		case <-news:
		case <-ctx.Done():
			return
		}
	}
}

// lagging returns nil if no broker in service is known to be short of the index,
// and else a channel that the next heartbeat closes.
func (s *sessions) lagging(image *metadata.Image, index Index, now time.Time) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.ContainsFunc(image.Brokers(), func(b metadata.Broker) bool {
		ses := s.session(member(b))
		return b.Active() && ses.applied != 0 && ses.applied < index && s.isHeard(ses, now)
	}) {
		return nil
	}
	if s.news == nil {
		s.news = make(chan struct{})
	}
	return s.news
}
