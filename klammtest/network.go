package klammtest

import (
	"context"
	"net"
	"sync"
	"sync/atomic"

	"github.com/klamm-io/klamm/internal/wire"
)

// network carries the connections between nodes, and can cut them. A cut loses
// bytes without a word, as a real one does.
type network struct {
	mu     sync.Mutex
	owners map[string]int // the node at each port
	cut    map[int]bool
	conns  map[*conn]struct{}
	// mended is closed and replaced when a cut ends.
	mended chan struct{}
}

func newNetwork() *network {
	return &network{owners: map[string]int{}, cut: map[int]bool{}, conns: map[*conn]struct{}{}, mended: make(chan struct{})}
}

// conn is the dialling end of a connection.
type conn struct {
	net.Conn
	network  *network
	from, to int
	severed  atomic.Bool
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

func (n *network) claim(id int, addresses ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, address := range addresses {
		n.owners[portOf(address)] = id
	}
}

func (n *network) joins(from, to int) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return !n.apart(from, to)
}

func (n *network) apart(from, to int) bool { return from != to && (n.cut[from] || n.cut[to]) }

func (n *network) dialer(from int) wire.Dialer {
	return func(ctx context.Context, address string) (net.Conn, error) {
		n.mu.Lock()
		to := n.owners[portOf(address)]
		for n.apart(from, to) {
			mended := n.mended
			n.mu.Unlock()
			select {
			case <-mended:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
			n.mu.Lock()
		}
		n.mu.Unlock()

		socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return nil, err
		}
		c := &conn{Conn: socket, network: n, from: from, to: to}
		n.mu.Lock()
		defer n.mu.Unlock()
		c.severed.Store(n.apart(from, to))
		n.conns[c] = struct{}{}
		return c, nil
	}
}

// setCut starts or ends a node's cut. A connection that has lost bytes is closed
// at the end.
func (n *network) setCut(id int, cut bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cut[id] = cut
	for c := range n.conns {
		if n.apart(c.from, c.to) {
			c.severed.Store(true)
		} else if c.severed.Load() {
			_ = c.Conn.Close()
			delete(n.conns, c)
		}
	}
	close(n.mended)
	n.mended = make(chan struct{})
}

func (c *conn) Write(p []byte) (int, error) {
	if c.severed.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c *conn) Read(p []byte) (int, error) {
	for {
		n, err := c.Conn.Read(p)
		if !c.severed.Load() {
			return n, err
		}
		if err != nil {
			return 0, err
		}
	}
}

func (c *conn) Close() error {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	delete(c.network.conns, c)
	return c.Conn.Close()
}
