package memnet

import (
	"net"
	"net/netip"
	"time"
)

// link carries bytes one way between two machines.
type link struct {
	from, to *machine
	cut      bool
	delay    time.Duration
	jitter   func() time.Duration // may be nil
}

// transit returns how long the next write takes.
func (l *link) transit() time.Duration {
	if l.jitter == nil {
		return l.delay
	}
	return l.delay + l.jitter()
}

func (n *Network) link(from, to *machine) *link {
	l := n.links[[2]*machine{from, to}]
	if l == nil {
		l = &link{from: from, to: to}
		n.links[[2]*machine{from, to}] = l
	}
	return l
}

func (l *link) down() bool { return l.from != l.to && (l.cut || l.from.isolated || l.to.isolated) }
func (l *link) held() bool { return l.down() || l.from != l.to && (l.from.paused || l.to.paused) }

// change has everything that waits look again after fn.
func (n *Network) change(fn func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	fn()
	n.wakeAll()
}

func (n *Network) wakeAll() {
	for c := range n.conns {
		c.wake()
	}
	if n.changed != nil {
		close(n.changed)
		n.changed = nil
	}
}

func (n *Network) at(ip string) *machine { return n.machine(netip.MustParseAddr(ip)) }

// SetCut cuts or mends the way from one IP address to another, and not the way
// back. Nobody is told: bytes and closes are held, and arrive once it is mended.
func (n *Network) SetCut(from, to string, cut bool) {
	n.change(func() { n.link(n.at(from), n.at(to)).cut = cut })
}

// SetIsolated cuts a machine off from all others, both ways, or ends that.
func (n *Network) SetIsolated(ip string, isolated bool) {
	n.change(func() { n.at(ip).isolated = isolated })
}

// SetPaused makes a machine look to others like a stopped process: connections
// to it open, but no bytes move. Its own timers go on.
func (n *Network) SetPaused(ip string, paused bool) {
	n.change(func() { n.at(ip).paused = paused })
}

// SetDelay sets how long the bytes written from now on take one way. A
// connection keeps them in order.
func (n *Network) SetDelay(from, to string, delay time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if from != to {
		n.link(n.at(from), n.at(to)).delay = delay
	}
}

// SetJitter adds a delay of its own to each write one way. Calls of extra never overlap.
func (n *Network) SetJitter(from, to string, extra func() time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.link(n.at(from), n.at(to)).jitter = extra
}

// between calls fn for both ends of each connection between two machines.
func (n *Network) between(a, b string, fn func(*conn)) {
	n.change(func() {
		one, other := n.at(a), n.at(b)
		for c := range n.conns {
			if l := c.out.link; one != other && (l.from == one && l.to == other || l.from == other && l.to == one) {
				fn(c)
			}
		}
	})
}

// Reset fails the connections between two machines at both ends, and loses the
// bytes that they hold.
func (n *Network) Reset(a, b string) { n.between(a, b, func(c *conn) { c.reset = true }) }

// Strand makes the connections between two machines carry nothing ever again, as
// a firewall does that has forgotten them. Nobody is told, and new ones work.
func (n *Network) Strand(a, b string) { n.between(a, b, func(c *conn) { c.in.stranded = true }) }

// Kill ends the host as a killed process does: what it wrote still arrives, and
// then its peers see their connections close.
func (h Host) Kill() { h.end(false) }

// Vanish ends the host as a power loss does, also after a Kill. What has not
// arrived is lost, and nobody is told. Once the machine is back, it resets the
// connections on which a peer has written since.
func (h Host) Vanish() { h.end(true) }

func (h Host) end(vanished bool) {
	n := h.network
	n.change(func() {
		for c := range n.conns {
			if vanished && c.peer.life == h.life {
				c.in.land()
				c.in.stranded = true
			}
		}
		for c := range n.conns {
			if c.life == h.life {
				c.close()
			}
		}
		for addr, l := range n.listeners {
			if !h.life.ended && addr.Addr() == h.life.ip {
				l.close()
			}
		}
		h.life.ended, h.life.vanished = true, h.life.vanished || vanished
	})
}

// Recall takes back what was written to a connection and has not arrived yet.
func Recall(socket net.Conn) {
	c := socket.(*conn)
	c.network.change(func() {
		c.out.land()
		c.out.buf.Truncate(c.out.arrived)
		c.out.flights = nil
	})
}
