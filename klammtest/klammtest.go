// Package klammtest gives a Go test a real Klamm, inside the test's process.
//
//	func TestOrders(t *testing.T) {
//		cluster := klammtest.Start(t)
//		client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addr()))
//		...
//	}
//
// It is the server itself, on a free loopback port and a temporary directory, so
// any Kafka client can use it. It stops when the test ends, and logs its warnings
// and errors to the test's output.
package klammtest

import (
	"context"
	"log/slog"
	"net"
	"strconv"
	"testing"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/node"
)

// Option changes what [Start] starts.
type Option func(*settings)

type settings struct {
	overrides []string
}

// WithConfig sets a key of server.properties.
func WithConfig(key, value string) Option {
	return func(s *settings) { s.overrides = append(s.overrides, key+"="+value) }
}

// Cluster is a running Klamm. Its methods fail the test on an error, so call
// them from the test's own goroutine.
type Cluster struct {
	tb   testing.TB
	opts node.Options
	node *node.Node
	addr string
}

// Start starts a cluster of one node, and returns once it serves. Unlike on a
// server, a new group does not wait for more members before its first assignment.
func Start(tb testing.TB, opts ...Option) *Cluster {
	tb.Helper()
	s := settings{overrides: []string{
		"listeners=PLAINTEXT://127.0.0.1:0",
		"log.dirs=" + tb.TempDir(),
		"group.initial.rebalance.delay.ms=0",
	}}
	for _, opt := range opts {
		opt(&s)
	}
	cfg, warnings, err := config.Load(config.Source{Overrides: s.overrides})
	if err != nil {
		tb.Fatalf("klammtest: %v", err)
	}
	for _, warning := range warnings {
		tb.Logf("klammtest: %s", warning)
	}
	logger := slog.New(slog.NewTextHandler(tb.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	c := &Cluster{tb: tb, opts: node.Options{Config: cfg, Logger: logger}}
	c.start()
	tb.Cleanup(c.stop)

	// A restart comes back on the same ports.
	for i, addr := range c.node.Addrs() {
		_, port, _ := net.SplitHostPort(addr)
		cfg.Listeners[i].Port, _ = strconv.Atoi(port)
	}
	c.addr = c.node.Addrs()[0]
	return c
}

// Addr returns the address for bootstrap.servers, as HOST:PORT.
func (c *Cluster) Addr() string { return c.addr }

// Restart stops the cluster cleanly, and starts it again with its data and address.
func (c *Cluster) Restart() {
	c.tb.Helper()
	c.stop()
	c.start()
}

func (c *Cluster) start() {
	c.tb.Helper()
	var err error
	if c.node, err = node.Start(context.Background(), c.opts); err != nil {
		c.tb.Fatalf("klammtest: %v", err)
	}
}

func (c *Cluster) stop() {
	c.tb.Helper()
	if c.node == nil {
		return
	}
	if err := c.node.Close(); err != nil {
		c.tb.Errorf("klammtest: %v", err)
	}
	c.node = nil
}
