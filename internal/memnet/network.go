// Package memnet is a network in memory, which can be cut, slowed and robbed of
// its hosts. It works under testing/synctest, and unlike net.Pipe it buffers.
package memnet

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"
)

const (
	backlog       = 128
	firstFreePort = 32768
)

// Network joins hosts. Its zero value is ready for use.
type Network struct {
	mu        sync.Mutex // guards everything in the network
	machines  map[netip.Addr]*machine
	links     map[[2]*machine]*link
	listeners map[netip.AddrPort]*listener
	conns     map[*conn]struct{} // the ends that are open
	ports     uint16             // how many have been given out
	changed   chan struct{}      // closed at the next fault or repair, if a dial waits
}

// machine is an IP address, and what befalls it across its lives.
type machine struct {
	ip       netip.Addr
	life     *life
	isolated bool
	paused   bool
}

// life lasts from a machine's start to its Kill or Vanish.
type life struct {
	*machine
	ended    bool
	vanished bool
}

// Host is one life of a machine. Both ends of a connection know theirs by its
// address. A host can always reach itself, at once.
type Host struct {
	network *Network
	life    *life
}

// Host returns the host with an IP address, which must be well formed. After a
// Kill or Vanish this starts the machine again, and the old Host stays dead.
func (n *Network) Host(ip string) Host {
	n.mu.Lock()
	defer n.mu.Unlock()
	m := n.machine(netip.MustParseAddr(ip))
	if m.life.ended {
		m.life = &life{machine: m}
		n.wakeAll()
	}
	return Host{network: n, life: m.life}
}

func (n *Network) machine(ip netip.Addr) *machine {
	if n.machines == nil {
		n.machines, n.links = map[netip.Addr]*machine{}, map[[2]*machine]*link{}
		n.listeners, n.conns = map[netip.AddrPort]*listener{}, map[*conn]struct{}{}
	}
	m := n.machines[ip]
	if m == nil {
		m = &machine{ip: ip}
		m.life = &life{machine: m}
		n.machines[ip] = m
	}
	return m
}

// freeAddr is called with the network's mutex held.
func (h Host) freeAddr() netip.AddrPort {
	h.network.ports++
	return netip.AddrPortFrom(h.life.ip, firstFreePort+h.network.ports%firstFreePort)
}

// Listen listens on an IP:PORT of this host. Port 0 takes a free one.
func (h Host) Listen(address string) (net.Listener, error) {
	addr, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	n := h.network
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case h.life.ended:
		return nil, syscall.ENETDOWN
	case addr.Addr() != h.life.ip:
		return nil, syscall.EADDRNOTAVAIL
	case addr.Port() == 0:
		addr = h.freeAddr()
	}
	if n.listeners[addr] != nil {
		return nil, syscall.EADDRINUSE
	}
	l := &listener{network: n, addr: addr, pending: make(chan *conn, backlog)}
	n.listeners[addr] = l
	return l, nil
}

// Dial is Connect in the form that kgo.Dialer takes.
func (h Host) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	return h.Connect(ctx, address)
}

// Connect connects from this host, and is a wire.Dialer. It takes a round trip,
// and waits for as long as either direction is cut or the other host is off.
func (h Host) Connect(ctx context.Context, address string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	c, err := h.connect(ctx, to)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: net.TCPAddrFromAddrPort(to), Err: err}
	}
	return c, nil
}

func (h Host) connect(ctx context.Context, to netip.AddrPort) (*conn, error) {
	n := h.network
	n.mu.Lock()
	defer n.mu.Unlock()
	peer := n.machine(to.Addr())
	out, back := n.link(h.life.machine, peer), n.link(peer, h.life.machine)
	if trip := out.delay + back.delay; trip > 0 {
		if err := await(ctx, &n.mu, time.After(trip)); err != nil {
			return nil, err
		}
	}
	// The kernel of a paused process still accepts connections.
	for !h.life.ended && (out.held() && h.life.paused || out.down() || back.down() || peer.life.vanished) {
		if n.changed == nil {
			n.changed = make(chan struct{})
		}
		if err := await(ctx, &n.mu, n.changed); err != nil {
			return nil, err
		}
	}
	l := n.listeners[to]
	switch {
	case h.life.ended:
		return nil, syscall.ENETDOWN
	case l == nil || len(l.pending) == backlog:
		return nil, syscall.ECONNREFUSED
	}
	from, there, here := h.freeAddr(), newStream(&n.mu, out), newStream(&n.mu, back)
	client := &conn{network: n, life: h.life, local: from, in: here, out: there}
	server := &conn{network: n, life: peer.life, local: to, in: there, out: here, peer: client}
	client.peer = server
	n.conns[client], n.conns[server] = struct{}{}, struct{}{}
	l.pending <- server
	return client, nil
}

// await gives up the mutex until c or ctx is done.
func await[T any](ctx context.Context, mu *sync.Mutex, c <-chan T) error {
	mu.Unlock()
	defer mu.Lock()
	select {
	case <-c:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

type listener struct {
	network *Network
	addr    netip.AddrPort
	pending chan *conn
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.addr) }

func (l *listener) Accept() (net.Conn, error) {
	if c, ok := <-l.pending; ok {
		return c, nil
	}
	return nil, net.ErrClosed
}

func (l *listener) Close() error {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	if l.network.listeners[l.addr] != l {
		return net.ErrClosed
	}
	l.close()
	return nil
}

func (l *listener) close() {
	delete(l.network.listeners, l.addr)
	close(l.pending)
	for c := range l.pending {
		c.close()
	}
}
