package link

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/klamm-io/klamm/internal/controller"
)

// A wait for the controllers is logged once it has lasted firstReport, and then
// every laterReports.
const (
	firstReport  = 2 * time.Second
	laterReports = 15 * time.Second
)

// Discover waits for an active controller, and for Image to catch up with it. It
// fails if their cluster is not that of the broker's directories, or if their
// metadata is older than those. It changes nothing.
func (l *Link) Discover(ctx context.Context) error {
	if l.local != nil {
		return nil
	}
	var found standing
	var address string
	err := l.until(ctx, func() bool {
		for _, p := range l.peers {
			if l.believed(p) && l.prevails(p.standing.ClusterID) {
				found, address = p.standing, p.address
				return true
			}
		}
		return false
	})
	if err != nil {
		return err
	}
	if own := l.opts.ClusterID; own != "" && own != found.ClusterID {
		return fmt.Errorf("this node's data belongs to cluster %s, and the controller at %s to cluster %s: name the right controllers, "+
			"bring back their metadata, or give this node empty directories", own, address, found.ClusterID)
	}
	l.mu.Lock()
	l.clusterID = found.ClusterID
	l.crown(nil)
	l.recrown()
	l.hurry()
	l.mu.Unlock()
	if err := l.checkNotBehind(ctx); err != nil {
		return err
	}
	return l.awaitIndex(ctx, max(found.Index, l.opts.Reached))
}

// prevails reports whether a cluster is that of most controllers in the settings,
// of those that have one or may yet answer. One stray among them thus misleads
// nobody. The caller holds mu.
func (l *Link) prevails(clusterID string) bool {
	votes, open := 0, 0
	for _, p := range l.peers {
		switch its := p.standing.ClusterID; {
		case !p.configured:
		case its != "" && its == clusterID:
			votes, open = votes+1, open+1
		case its != "" || p.contact == nil && p.err == nil:
			open++
		}
	}
	return 2*votes > open
}

// checkNotBehind fails if the active controller stays behind what this broker has
// seen for longer than a deposed one could go on.
func (l *Link) checkNotBehind(ctx context.Context) error {
	for {
		var during reign
		var index controller.Index
		err := l.until(ctx, func() bool {
			if during = l.reign; during.active != nil {
				index = during.active.standing.Index
			}
			return during.active != nil
		})
		if err != nil || index >= l.opts.Reached {
			return err
		}
		if time.Since(during.since) > electionsAwaited*l.opts.Config.ElectionTimeout && l.staysBehind(ctx, during) {
			return wentBack(index, l.opts.Reached)
		}
		pause(ctx, retryPause)
	}
}

// staysBehind asks the reign's controller what only a running leader answers. One
// whose disk hangs goes on answering heartbeats.
func (l *Link) staysBehind(ctx context.Context, during reign) bool {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	r, err := describeQuorumCall.try(ctx, l, during, none{})
	return err == nil && r.Err == nil && r.From.Index < l.opts.Reached
}

// report logs each wait for an active controller that lasts, and its end.
func (l *Link) report() {
	logger := l.opts.Logger
	for l.until(l.ctx, func() bool { return l.reign.active == nil }) == nil {
		patience := firstReport
		for ; !l.findsActive(patience); patience = laterReports {
			if l.ctx.Err() != nil {
				return
			}
			logger.Warn("waiting for an active controller, which takes a majority of the voters", "controllers", l.describePeers())
		}
		if patience != firstReport {
			logger.Info("found an active controller")
		}
	}
}

func (l *Link) findsActive(within time.Duration) bool {
	ctx, cancel := context.WithTimeout(l.ctx, within)
	defer cancel()
	return l.until(ctx, func() bool { return l.reign.active != nil }) == nil
}

// Host returns an address by which other nodes reach this machine: the one from
// which it reaches its controllers. A lone node has none.
func (l *Link) Host() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var seen []net.Addr
	for _, p := range l.peers {
		if p.local != nil {
			seen = append(seen, p.local)
		}
	}
	return reachableHost(seen, net.InterfaceAddrs)
}

// reachableHost picks among the local ends of connections. Controllers on this
// very machine say nothing of the way in from others, so then an interface's
// address is the better guess.
func reachableHost(seen []net.Addr, interfaces func() ([]net.Addr, error)) string {
	var loopback string
	for _, addr := range seen {
		if at, err := netip.ParseAddrPort(addr.String()); err == nil {
			if loopback = at.Addr().Unmap().String(); !at.Addr().Unmap().IsLoopback() {
				return loopback
			}
		}
	}
	if loopback == "" {
		return ""
	}
	addrs, _ := interfaces() // without them, loopback still serves this machine
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil && prefix.Addr().Is4() && prefix.Addr().IsGlobalUnicast() {
			return prefix.Addr().String()
		}
	}
	return loopback
}
