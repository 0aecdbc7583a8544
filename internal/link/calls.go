package link

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// callTimeout bounds a call with all its tries.
	callTimeout = 30 * time.Second
	// electionsAwaited is for how many election timeouts calls wait while no
	// controller is active. After that they fail at once, and hold up no client.
	electionsAwaited = 7
	// retryPause spaces the tries on one controller.
	retryPause = 20 * time.Millisecond

	maxCalls           = 64
	maxIdleConnections = 4
)

// run has the active controller do the call, whichever that is or becomes, and
// waits for the link's image to show the outcome.
func (c call[Args, Result]) run(ctx context.Context, l *Link, args Args) (Result, error) {
	result, _, err := c.runOrRepeat(ctx, l, args, args)
	return result, err
}

// runOrRepeat is run with other arguments for the tries after the first. It also
// reports whether an earlier try may have done the work.
func (c call[Args, Result]) runOrRepeat(ctx context.Context, l *Link, args, repeat Args) (result Result, retried bool, err error) {
	if l.local != nil {
		result, err = c.do(l.local, ctx, args)
		return result, false, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	select {
	case l.calls <- struct{}{}:
		defer func() { <-l.calls }()
	case <-ctx.Done():
		return result, false, l.unanswered(nil)
	}
	var refusal error
	for ; ctx.Err() == nil; args, retried = repeat, true {
		during, ok := l.awaitActive(ctx)
		if !ok {
			break
		}
		r, err := c.try(ctx, l, during, args)
		if err == nil && !isPassing(r.Err) {
			if l.awaitIndex(ctx, r.From.Index) != nil {
				break
			}
			return r.Result, retried, r.Err
		}
		refusal = r.Err
		pause(during.ctx, retryPause)
	}
	return result, retried, l.unanswered(refusal)
}

// isPassing reports whether another try, maybe on another controller, may work.
func isPassing(err error) bool {
	return errors.Is(err, kerr.NotController) || errors.Is(err, kerr.RequestTimedOut) ||
		errors.Is(err, kerr.KafkaStorageError) || errors.Is(err, kerr.InconsistentClusterID)
}

func (l *Link) unanswered(refusal error) error {
	if refusal != nil {
		return kafka.Errorf(kerr.RequestTimedOut, "%v", refusal)
	}
	return kafka.Errorf(kerr.RequestTimedOut, "broker %d has no answer from an active controller, which takes a majority of the voters (%s)",
		l.opts.Config.NodeID, l.describePeers())
}

// awaitActive returns a reign that has a controller, unless none has for too long.
func (l *Link) awaitActive(ctx context.Context) (current reign, ok bool) {
	l.mu.Lock()
	current = l.reign
	l.mu.Unlock()
	if current.active != nil {
		return current, l.ctx.Err() == nil
	}
	ctx, cancel := context.WithDeadline(ctx, current.since.Add(electionsAwaited*l.opts.Config.ElectionTimeout))
	defer cancel()
	err := l.until(ctx, func() bool { current = l.reign; return current.active != nil })
	return current, err == nil
}

// try makes the call once, and abandons it when the reign ends.
func (c call[Args, Result]) try(ctx context.Context, l *Link, during reign, args Args) (reply[Result], error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(during.ctx, cancel)()
	p := during.active
	conn, err := l.borrow(ctx, p)
	if err != nil {
		return reply[Result]{}, err
	}
	// The controller gives up a little earlier, so that its reason gets back.
	deadline, _ := ctx.Deadline()
	r, err := c.exchange(ctx, conn, request[Args]{l.cluster(), time.Until(deadline) * 15 / 16, args})
	if err != nil {
		conn.Close()
		return r, err
	}
	l.giveBack(p, conn)
	l.heard(p, r.From)
	return r, nil
}

func (l *Link) borrow(ctx context.Context, p *peer) (*wire.Conn, error) {
	var conn *wire.Conn
	l.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		conn, p.idle = p.idle[last], p.idle[:last]
	}
	l.mu.Unlock()
	if conn != nil {
		return conn, nil
	}
	return l.dial(ctx, p)
}

func (l *Link) giveBack(p *peer, conn *wire.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.contact == nil || len(p.idle) == maxIdleConnections {
		conn.Close()
		return
	}
	p.idle = append(p.idle, conn)
}
