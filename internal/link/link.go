// Package link joins a broker to its controllers: it finds them, keeps the
// broker's membership alive, follows the metadata, and carries requests to
// whichever is active. It holds both ends of that protocol.
package link

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/wire"
)

// Options are what a link in a cluster needs.
type Options struct {
	Config *config.Node
	// ClusterID is that of the broker's directories, or empty if they are new.
	ClusterID string
	// Reached is the last index given to Remember, in this or an earlier process.
	Reached controller.Index
	// Remember is called with a subscriber's first image, and before subscribers see
	// one that moves a replica to or from the broker. Metadata that has not come from
	// that image would not explain the broker's logs.
	Remember func(controller.Index, metadata.Position)
	Dial     wire.Dialer
	// Fail is told when the broker must stop, after which the image stands still.
	Fail   func(error)
	Logger *slog.Logger
}

// Link stands for the controller on a broker. It is safe for concurrent use.
//
// A request returns once Image shows its outcome. One that fails as a whole
// leaves it open whether the change was made.
type Link struct {
	opts Options
	// local is set on a lone node, where nothing below it is used but self.
	local *controller.Controller

	ctx        context.Context // ends at Close
	cancel     context.CancelFunc
	goroutines sync.WaitGroup
	calls      chan struct{} // holds a token for each call under way

	view atomic.Pointer[view]
	// applying holds a token while the view or the subscribers change.
	applying    chan struct{}
	subscribers []func(prev, next *metadata.Image)

	mu sync.Mutex
	// changed is closed and replaced when anything that mu guards changes.
	changed   chan struct{}
	clusterID string // empty until Discover has settled it
	peers     []*peer
	reign     reign
	self      membership
}

// Local returns the link of a lone node, which calls its controller directly and
// runs nothing in the background.
func Local(cfg *config.Node, c *controller.Controller) *Link {
	return &Link{opts: Options{Config: cfg}, local: c, changed: make(chan struct{})}
}

// Connect returns a link that has begun to look for the controllers.
func Connect(opts Options) *Link {
	l := &Link{opts: opts, calls: make(chan struct{}, maxCalls), applying: make(chan struct{}, 1), changed: make(chan struct{})}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.view.Store(newView(new(metadata.Image), 0))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.crown(nil)
	for _, address := range opts.Config.Controllers {
		l.addPeer(&peer{address: address, configured: true})
	}
	l.goroutines.Go(l.report)
	return l
}

// Close ends the connections, or closes a lone node's controller. No subscriber is
// called after it.
func (l *Link) Close() error {
	if l.local != nil {
		return l.local.Close()
	}
	l.cancel()
	l.goroutines.Wait()
	return nil
}

// fail tells the cause before it ends the waits, whose errors say less.
func (l *Link) fail(err error) {
	l.opts.Fail(err)
	l.cancel()
}

// notify wakes those in until. The caller holds mu.
func (l *Link) notify() {
	close(l.changed)
	l.changed = make(chan struct{})
}

// until returns once done, which is called with mu held, reports true.
func (l *Link) until(ctx context.Context, done func() bool) error {
	for {
		if err := cmp.Or(ctx.Err(), l.ctx.Err()); err != nil {
			return err
		}
		l.mu.Lock()
		ok, changed := done(), l.changed
		l.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		case <-l.ctx.Done():
		}
	}
}
