package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/wire"
)

// keepInTouch sends one controller its heartbeats, on a connection of their own.
func (l *Link) keepInTouch(ctx context.Context, p *peer) {
	for ctx.Err() == nil {
		conn, err := l.dial(ctx, p)
		if err == nil {
			for err == nil {
				if err = l.beat(ctx, p, conn); err == nil {
					l.rest(ctx, p)
				}
			}
			conn.Close()
		}
		// A closed connection hints that the broker is dead, so one that was in
		// use is replaced at once.
		if !l.lost(p, err) {
			l.rest(ctx, p)
		}
	}
	l.lost(p, ctx.Err())
}

func (l *Link) rest(ctx context.Context, p *peer) {
	select {
	case <-time.After(l.opts.Config.BrokerHeartbeatInterval):
	case <-p.hurry:
	case <-ctx.Done():
	}
}

func (l *Link) beat(ctx context.Context, p *peer, conn *wire.Conn) error {
	timeout := l.opts.Config.BrokerSessionTimeout
	l.mu.Lock()
	self, req := l.self, request[beat]{ClusterID: l.clusterID, Timeout: timeout}
	req.Args.Seen = min(p.highest, l.view.Load().index)
	l.mu.Unlock()
	req.Args.Heartbeat = controller.Heartbeat{
		ID: l.opts.Config.NodeID, Epoch: self.epoch, Applied: l.view.Load().index,
		Ready: self.stage >= ready, Stopping: self.stage >= stopping, Stopped: self.stage >= stopped,
	}
	if self.logEnds != nil {
		req.Args.Heartbeat.LogEnds = self.logEnds()
	}

	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// The reply's error is passed over. A voter that lags calls a good epoch stale,
	// and the image tells of one that really is.
	r, err := heartbeatCall.exchange(bounded, conn, req)
	if err != nil {
		return err
	}
	if r.Result.WentBack {
		err = wentBack(r.From.Index, req.Args.Seen)
		l.fail(err)
		return err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if p.contact == nil || p.told != self.stage {
		l.notify()
	}
	if p.contact == nil {
		p.contact, p.endContact = context.WithCancel(ctx)
	}
	p.told, p.local = self.stage, conn.LocalAddr()
	if l.update(p, r.From); l.inTouch(p) || l.clusterID == "" && l.prevails(r.From.ClusterID) {
		l.learn(p, r.Result.Voters)
	}
	return nil
}

func wentBack(at, reached controller.Index) error {
	return fmt.Errorf("the controllers' metadata has gone back to entry %d, and this broker's data is from entry %d: "+
		"bring back their newest metadata (this broker's data is untouched)", at, reached)
}

// lost gives up on all that waits for a controller, and reports whether there
// had been contact.
func (l *Link) lost(p *peer, err error) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	had := p.contact != nil
	if had {
		p.endContact()
	}
	for _, conn := range p.idle {
		conn.Close()
	}
	p.contact, p.idle, p.err = nil, nil, plainCause(err)
	l.update(p, standing{ID: p.standing.ID})
	l.notify()
	return had
}

// plainCause leaves out the addresses that a network error repeats.
func plainCause(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("no answer")
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it closed the connection (is it a Klamm controller?)")
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}
