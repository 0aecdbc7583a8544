package link

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/wire"
)

// pollWait is how long a controller holds a poll that it has no news for.
const pollWait = 10 * time.Second

// view is the image as of an index.
type view struct {
	image      *metadata.Image
	index      controller.Index
	superseded chan struct{}
}

func newView(image *metadata.Image, index controller.Index) *view {
	return &view{image: image, index: index, superseded: make(chan struct{})}
}

// Image returns the committed metadata, as far as this broker has heard.
func (l *Link) Image() *metadata.Image {
	if l.local != nil {
		return l.local.Image()
	}
	return l.view.Load().image
}

// Subscribe calls fn with nil and the current image, and from then on with each
// image and the one before, ahead of Image. What is committed while fn runs comes
// in one call. fn must not wait for a request of this link.
func (l *Link) Subscribe(fn func(prev, next *metadata.Image)) {
	if l.local != nil {
		l.local.Subscribe(fn)
		return
	}
	l.applying <- struct{}{}
	defer func() { <-l.applying }()
	if v := l.view.Load(); l.ctx.Err() == nil {
		l.opts.Remember(v.index)
		fn(nil, v.image)
		l.subscribers = append(l.subscribers, fn)
	}
}

// awaitView returns once the view is as done wants it.
func (l *Link) awaitView(ctx context.Context, done func(*view) bool) error {
	for v := l.view.Load(); !done(v); v = l.view.Load() {
		select {
		case <-v.superseded:
		case <-ctx.Done():
			return ctx.Err()
		case <-l.ctx.Done():
			return l.ctx.Err()
		}
	}
	return nil
}

func (l *Link) awaitIndex(ctx context.Context, index controller.Index) error {
	return l.awaitView(ctx, func(v *view) bool { return v.index >= index })
}

// follow polls one controller for changes while it answers heartbeats. Every
// controller is polled, and the first to answer wins, so a slow one delays nothing.
func (l *Link) follow(ctx context.Context, p *peer) {
	for {
		var contact context.Context
		if l.until(ctx, func() bool { contact = p.contact; return l.inTouch(p) }) != nil {
			return
		}
		if conn, err := l.dial(contact, p); err == nil {
			for err == nil {
				err = l.poll(contact, p, conn)
			}
			conn.Close()
		}
		pause(ctx, l.opts.Config.BrokerHeartbeatInterval)
	}
}

func (l *Link) poll(ctx context.Context, p *peer, conn *wire.Conn) error {
	// A whole image may take long to come.
	ctx, cancel := context.WithTimeout(ctx, pollWait+callTimeout)
	defer cancel()
	base := l.view.Load()
	r, err := changesCall.exchange(ctx, conn, request[controller.Index]{l.cluster(), pollWait, base.index})
	if err != nil {
		return err
	}
	l.heard(p, r.From)
	if r.Err == nil {
		l.advance(base, r.Result)
	} else if kafka.Code(r.Err) != kerr.RequestTimedOut.Code {
		return r.Err
	}
	return nil
}

// advance applies an update that was asked for after base, unless another
// controller's has come first.
func (l *Link) advance(base *view, u controller.Update) {
	l.applying <- struct{}{}
	defer func() { <-l.applying }()
	if l.view.Load() != base || u.Index <= base.index || l.ctx.Err() != nil {
		return
	}
	image, err := u.Apply(base.image)
	if err == nil {
		err = checkFollows(base.image, image)
	}
	if err != nil {
		l.fail(fmt.Errorf("the controllers' metadata does not follow from this broker's: %w: bring back their newest metadata", err))
		return
	}
	if err := l.checkMembership(image); err != nil {
		l.fail(err)
		return
	}
	if image != base.image && len(l.subscribers) > 0 {
		if gainsReplica(base.image, image, l.opts.Config.NodeID) {
			l.opts.Remember(u.Index)
		}
		for _, fn := range l.subscribers {
			fn(base.image, image)
		}
	}
	l.view.Store(newView(image, u.Index))
	close(base.superseded)
	// Other brokers' requests are answered once this one says that it has the change.
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hurry()
}

// checkFollows fails if next is of another history than prev.
func checkFollows(prev, next *metadata.Image) error {
	for was, is := range next.ChangedSince(prev) {
		if was != nil && (next.NeverHad(was.ID) || is != nil && len(is.Partitions) < len(was.Partitions)) {
			return fmt.Errorf("it lacks partitions of %q, which was not deleted", was.Name)
		}
	}
	return nil
}

func gainsReplica(prev, next *metadata.Image, id kafka.NodeID) bool {
	for was, is := range next.ChangedSince(prev) {
		if is == nil {
			continue
		}
		for i, p := range is.Partitions {
			had := was != nil && i < len(was.Partitions) && slices.Contains(was.Partitions[i].Replicas, id)
			if !had && slices.Contains(p.Replicas, id) {
				return true
			}
		}
	}
	return false
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
