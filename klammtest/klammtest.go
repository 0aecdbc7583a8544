// Package klammtest gives a Go test a real Klamm, inside the test's process.
//
//	func TestOrders(t *testing.T) {
//		cluster := klammtest.Start(t)
//		client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addr()))
//		...
//	}
//
// It is the server itself, on free loopback ports and temporary directories, so
// any Kafka client can use it. It stops when the test ends, and logs its warnings
// and errors to the test's output.
//
// With [WithNodes] it is a cluster, whose nodes a test can stop, start and cut off
// to see how its own code takes a failover.
package klammtest

import (
	"testing"

	"github.com/klamm-io/klamm/internal/node"
)

// Option changes what [Start] starts.
type Option func(*settings)

type settings struct {
	nodes     int
	overrides []string
}

// WithConfig sets a key of server.properties, on every node.
func WithConfig(key, value string) Option {
	return func(s *settings) { s.overrides = append(s.overrides, key+"="+value) }
}

// WithNodes starts n brokers, with the ids 1 to n. The first three are the
// controllers too, and most of those must be in touch for any failover.
func WithNodes(n int) Option {
	return func(s *settings) { s.nodes = n }
}

// Cluster is a running Klamm. Its methods fail the test on an error, so call
// them from the test's own goroutine.
type Cluster struct {
	tb      testing.TB
	network *network
	members []*member
}

// Start starts a cluster, of one node unless told otherwise, and returns once all
// serve. Unlike on a server, a new group does not wait for more members before its
// first assignment.
func Start(tb testing.TB, opts ...Option) *Cluster {
	tb.Helper()
	s := settings{nodes: 1}
	for _, opt := range opts {
		opt(&s)
	}
	if s.nodes < 1 {
		tb.Fatalf("klammtest: a cluster cannot have %d nodes", s.nodes)
	}
	c := &Cluster{tb: tb, network: newNetwork()}
	c.configure(s)
	tb.Cleanup(func() { c.stop(c.members, (*node.Node).Kill) })
	c.start(c.members...)
	return c
}

// Addr returns the first node's address for bootstrap.servers, as HOST:PORT.
func (c *Cluster) Addr() string { return c.members[0].addr }

// Addrs returns every node's address, in the order of their ids.
func (c *Cluster) Addrs() []string {
	addrs := make([]string, len(c.members))
	for i, m := range c.members {
		addrs[i] = m.addr
	}
	return addrs
}

// Restart stops all nodes cleanly, and starts them with their data and addresses.
func (c *Cluster) Restart() {
	c.tb.Helper()
	c.stop(c.members, (*node.Node).Close)
	c.start(c.members...)
}

// StopNode stops a node as SIGTERM does: it first hands its partitions to others.
func (c *Cluster) StopNode(id int) {
	c.tb.Helper()
	c.stop([]*member{c.member(id)}, (*node.Node).Close)
}

// StartNode starts a stopped node with its data and address. It returns once all
// running nodes serve, or at once while too few controllers are in touch for that.
func (c *Cluster) StartNode(id int) {
	c.tb.Helper()
	c.start(c.member(id))
}

// CutOff silently drops all that passes between a node and the other nodes.
// Clients still reach it.
func (c *Cluster) CutOff(id int) {
	c.tb.Helper()
	c.network.setCut(c.member(id).id, true)
}

// Reconnect ends a node's cut. It does not wait for the node to catch up.
func (c *Cluster) Reconnect(id int) {
	c.tb.Helper()
	c.network.setCut(c.member(id).id, false)
}

func (c *Cluster) member(id int) *member {
	c.tb.Helper()
	if id < 1 || id > len(c.members) {
		c.tb.Fatalf("klammtest: there is no node %d: the ids are 1 to %d", id, len(c.members))
	}
	return c.members[id-1]
}
