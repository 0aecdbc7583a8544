package link

import (
	"context"
	"errors"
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
		// What fn does with the logs that it finds depends on the earlier note, which
		// must so outlast a crash. The broker is fenced, and takes no writes meanwhile.
		fn(nil, v.image)
		l.opts.Remember(v.index, v.image.Position())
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
	if errors.Is(err, metadata.ErrNewerFormat) {
		l.fail(fmt.Errorf("this broker's release is too old for its cluster (its data is untouched): %w", err))
		return
	}
	if err == nil {
		err = checkFollows(base.image, image, u.Position)
	}
	if errors.Is(err, errOutOfTouch) {
		l.fail(err)
		return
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
		if movesReplica(base.image, image, l.opts.Config.NodeID) {
			l.opts.Remember(u.Index, image.Position())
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

var errOutOfTouch = errors.New("this broker has been out of touch for too many elections to tell that the controllers' metadata follows from its own: start it again")

// checkFollows fails unless next is the controller's image, which is at want, and
// has come from prev.
func checkFollows(prev, next *metadata.Image, want metadata.Position) error {
	switch descent := next.DescentFrom(prev.Position()); {
	case descent == metadata.Diverged || next.Position() != want:
		return errors.New("it is of another history, as when it was restored from a backup")
	case descent == metadata.Forgotten && prev.ClusterID() != "":
		return errOutOfTouch
	}
	return nil
}

func movesReplica(prev, next *metadata.Image, id kafka.NodeID) bool {
	for was, is := range next.ChangedSince(prev) {
		if is == nil {
			continue
		}
		for i, p := range is.Partitions {
			had := was != nil && i < len(was.Partitions) && slices.Contains(was.Partitions[i].Replicas, id)
			if had != slices.Contains(p.Replicas, id) {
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
