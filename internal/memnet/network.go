// Package memnet is a network in memory. All its waiting is on channels and
// timers, so it works under testing/synctest, and unlike net.Pipe it buffers.
package memnet

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"syscall"
)

const (
	backlog       = 128
	firstFreePort = 32768
)

// Network joins hosts. Its zero value is ready for use.
type Network struct {
	mu        sync.Mutex
	listeners map[netip.AddrPort]*listener
	ports     uint16 // how many have been given out
}

// Host is one machine. Both ends of a connection know theirs by its address.
type Host struct {
	network *Network
	ip      netip.Addr
}

// Host returns the host with an IP address, which must be well formed.
func (n *Network) Host(ip string) Host { return Host{network: n, ip: netip.MustParseAddr(ip)} }

// freeAddr is called with the network's mutex held.
func (h Host) freeAddr() netip.AddrPort {
	h.network.ports++
	return netip.AddrPortFrom(h.ip, firstFreePort+h.network.ports%firstFreePort)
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
	case addr.Addr() != h.ip:
		return nil, syscall.EADDRNOTAVAIL
	case addr.Port() == 0:
		addr = h.freeAddr()
	}
	if n.listeners[addr] != nil {
		return nil, syscall.EADDRINUSE
	}
	if n.listeners == nil {
		n.listeners = map[netip.AddrPort]*listener{}
	}
	l := &listener{network: n, addr: addr, pending: make(chan *conn, backlog)}
	n.listeners[addr] = l
	return l, nil
}

// Dial connects from this host. It has the form that kgo.Dialer takes.
func (h Host) Dial(_ context.Context, _, address string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	l := h.network.listeners[to]
	if l == nil || len(l.pending) == backlog {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: net.TCPAddrFromAddrPort(to), Err: syscall.ECONNREFUSED}
	}
	from, out, back := h.freeAddr(), newStream(), newStream()
	l.pending <- &conn{local: to, remote: from, in: out, out: back}
	return &conn{local: from, remote: to, in: back, out: out}, nil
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
	delete(l.network.listeners, l.addr)
	close(l.pending)
	for c := range l.pending {
		_ = c.Close()
	}
	return nil
}
