package controller

import (
	"context"

	"github.com/klamm-io/klamm/internal/metadata"
)

type subscriber func(prev, next *metadata.Image)

// publisher shows committed images to the subscribers, and then to everyone. It
// has a goroutine of its own, as a subscriber may take seconds over one image.
type publisher struct {
	published   latest
	subscribers []subscriber // belongs to the goroutine
	calls       chan func()
	stop        chan struct{}
	stopped     chan struct{}
}

func startPublisher(s *state) *publisher {
	p := &publisher{calls: make(chan func()), stop: make(chan struct{}), stopped: make(chan struct{})}
	v := s.committed()
	p.published.set(v.image, v.index)
	go func() {
		defer close(p.stopped)
		for {
			select {
			case <-v.superseded:
				v = s.committed()
				p.publish(v)
			case call := <-p.calls:
				call()
			case <-p.stop:
				p.publish(s.committed())
				return
			}
		}
	}()
	return p
}

func (p *publisher) publish(v *version) {
	if prev := p.current().image; prev != v.image {
		for _, fn := range p.subscribers {
			fn(prev, v.image)
		}
	}
	p.published.set(v.image, v.index)
}

func (p *publisher) current() *version { return p.published.Load() }

func (p *publisher) await(ctx context.Context, index Index) error {
	return p.published.await(ctx, index, p.stopped)
}

func (p *publisher) subscribe(fn subscriber) {
	done := make(chan struct{})
	select {
	case p.calls <- func() {
		defer close(done)
		fn(nil, p.current().image)
		p.subscribers = append(p.subscribers, fn)
	}:
		<-done
	case <-p.stopped:
	}
}

func (p *publisher) close() {
	close(p.stop)
	<-p.stopped
}
