package link

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	// handOverElections bounds a controlled shutdown, in election timeouts.
	handOverElections = 5
	// lingerTime is how long a broker that has handed over goes on answering, so
	// that busy clients hear of the new leaders from it and meet no dead socket.
	lingerTime = 250 * time.Millisecond
	// farewellTimeout bounds the last heartbeat. Without it, the closed connection
	// says the same a moment later.
	farewellTimeout = 100 * time.Millisecond
)

// stage is how far a broker is in its life.
type stage int

const (
	joining stage = iota
	ready
	stopping
	stopped
)

// membership is what the heartbeats say.
type membership struct {
	epoch   metadata.BrokerEpoch // 0 before the broker has registered
	stage   stage
	logEnds func() []metadata.LogEnd
}

// Register makes this process the broker of its id, and returns once Image shows
// that. It waits for as long as no controller is active.
//
// What a broker can vouch for depends on the registration that it replaces. So each
// try asks describe anew, and the last answer is the one that took effect.
func (l *Link) Register(ctx context.Context, describe func(*metadata.Image) controller.Registration) error {
	var r controller.Registration
	try := func() (metadata.BrokerEpoch, error) {
		// A refusal, like any answer, brings the image up to date.
		image := l.Image()
		if earlier, known := image.Broker(l.opts.Config.NodeID); !known || earlier.Incarnation != r.Broker.Incarnation {
			r = describe(image)
			r.Replaces = &earlier.Epoch
		}
		return registerCall.run(ctx, l, r)
	}
	epoch, err := try()
	for l.local == nil && (isPassing(err) || errors.Is(err, kerr.StaleBrokerEpoch)) {
		if err = l.until(ctx, func() bool { return l.reign.active != nil }); err == nil {
			epoch, err = try()
		}
	}
	if err != nil {
		return err
	}
	if l.local != nil {
		l.self.epoch = epoch
		return nil
	}
	// No image may pass between the check of this one and those of the next.
	l.applying <- struct{}{}
	defer func() { <-l.applying }()
	l.change(func(m *membership) { m.epoch = epoch })
	return l.checkMembership(l.Image())
}

// checkMembership fails if the image no longer has this process as its broker.
func (l *Link) checkMembership(image *metadata.Image) error {
	l.mu.Lock()
	epoch := l.self.epoch
	l.mu.Unlock()
	id := l.opts.Config.NodeID
	switch b, registered := image.Broker(id); {
	case epoch == 0 || b.Epoch == epoch:
		return nil
	case !registered:
		return fmt.Errorf("broker %d was unregistered from the cluster: start it again to rejoin", id)
	default:
		at, _ := b.Endpoint(l.opts.Config.InterBrokerListener)
		return fmt.Errorf("another process, at %s, has taken over node id %d: give each node its own node.id and its own directories",
			net.JoinHostPort(at.Host, strconv.Itoa(int(at.Port))), id)
	}
}

// change alters what the heartbeats say, and sends them now.
func (l *Link) change(alter func(*membership)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	alter(&l.self)
	l.hurry()
}

// hurry sends the next heartbeats now. The caller holds mu.
func (l *Link) hurry() {
	for _, p := range l.peers {
		select {
		case p.hurry <- struct{}{}:
		default:
		}
	}
	l.notify()
}

// Ready asks for work, and returns once the broker is no longer fenced. The
// heartbeats carry what logEnds returns from then on.
func (l *Link) Ready(ctx context.Context, logEnds func() []metadata.LogEnd) error {
	id := l.opts.Config.NodeID
	if l.local != nil {
		return l.local.Activate(ctx, id, l.self.epoch)
	}
	l.change(func(m *membership) { m.stage, m.logEnds = ready, logEnds })
	return l.awaitView(ctx, func(v *view) bool {
		self, _ := v.image.Broker(id)
		return self.Active()
	})
}

// HandOver has the broker's leaderships moved to others, while it still serves.
// It gives up after a few election timeouts, and at once if too few controllers
// are left to decide.
func (l *Link) HandOver() {
	if l.local != nil || !l.reach(stopping) {
		return
	}
	cfg := l.opts.Config
	ctx, cancel := context.WithTimeout(l.ctx, handOverElections*cfg.ElectionTimeout)
	defer cancel()
	l.goroutines.Go(func() {
		_ = l.until(ctx, l.withoutMajority)
		cancel()
	})
	err := l.awaitView(ctx, func(v *view) bool {
		self, _ := v.image.Broker(cfg.NodeID)
		return !self.Active()
	})
	switch {
	case !slices.ContainsFunc(l.Image().Brokers(), func(b metadata.Broker) bool { return b.ID != cfg.NodeID && b.Active() }):
	case err != nil:
		l.opts.Logger.Warn("stopping without handing over leaderships, as no controller is active", "controllers", l.describePeers())
	default:
		pause(l.ctx, lingerTime)
	}
}

// withoutMajority reports whether no controller is active, nor can become so. The
// caller holds mu.
func (l *Link) withoutMajority() bool {
	up := 0
	for _, p := range l.peers {
		if l.inTouch(p) {
			up++
		}
	}
	return l.reign.active == nil && 2*up <= len(l.peers)
}

// Leave tells the controllers that the broker has stopped serving.
func (l *Link) Leave() {
	if l.local != nil || !l.reach(stopped) {
		return
	}
	ctx, cancel := context.WithTimeout(l.ctx, farewellTimeout)
	defer cancel()
	_ = l.until(ctx, func() bool { return l.reign.active == nil || l.reign.active.told == stopped })
}

// reach moves a broker that has been ready to a later stage.
func (l *Link) reach(next stage) (ok bool) {
	l.change(func(m *membership) {
		if ok = m.stage >= ready; ok {
			m.stage = next
		}
	})
	return ok && l.ctx.Err() == nil
}
