package klammtest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/node"
)

const (
	maxVoters = 3
	freePort  = "127.0.0.1:0"
	// startTimeout turns a start that hangs into a failure with a cause.
	startTimeout = time.Minute
)

// member is one node, running or not.
type member struct {
	id   int
	opts node.Options
	addr string
	node *node.Node // nil while it is stopped
	// reserved is a voter's controller port, held until its first start, as the
	// others must know it before.
	reserved net.Listener
}

func listen(address string) (net.Listener, error) {
	return new(net.ListenConfig).Listen(context.Background(), "tcp", address)
}

func (m *member) listen(address string) (net.Listener, error) {
	if held := m.reserved; held != nil && held.Addr().String() == address {
		m.reserved = nil
		return held, nil
	}
	return listen(address)
}

func (c *Cluster) configure(s settings) {
	c.tb.Helper()
	var voters []string
	for id := 1; id <= s.nodes; id++ {
		m := &member{id: id}
		if c.members = append(c.members, m); s.nodes == 1 || id > maxVoters {
			continue
		}
		port, err := listen(freePort)
		c.must(err)
		c.tb.Cleanup(func() { _ = port.Close() })
		m.reserved, voters = port, append(voters, fmt.Sprintf("%d@%s", id, port.Addr()))
		c.network.claim(id, port.Addr().String())
	}
	for _, m := range c.members {
		overrides := []string{"listeners=PLAINTEXT://" + freePort, "log.dirs=" + c.tb.TempDir(), "group.initial.rebalance.delay.ms=0"}
		logger := slog.New(slog.NewTextHandler(c.tb.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
		if len(voters) > 0 {
			overrides = append(overrides, "node.id="+strconv.Itoa(m.id), "controller.quorum.voters="+strings.Join(voters, ","))
			logger = logger.With("node", m.id)
		}
		cfg, warnings, err := config.Load(config.Source{Overrides: append(overrides, s.overrides...)})
		c.must(err)
		for _, warning := range warnings {
			c.tb.Logf("klammtest: %s", warning)
		}
		m.opts = node.Options{Config: cfg, Logger: logger, Listen: m.listen, Dial: c.network.dialer(m.id)}
	}
}

// start starts those of the members that are stopped, and waits for all that can serve.
func (c *Cluster) start(members ...*member) {
	c.tb.Helper()
	for _, m := range members {
		if m.node != nil {
			continue
		}
		var err error
		m.node, err = node.Start(context.Background(), m.opts)
		c.must(err)
		// A restart comes back on the same ports.
		m.addr, m.opts.Config = m.node.Addrs()[0], onPorts(m.opts.Config, m.node.Addrs())
		c.network.claim(m.id, m.node.Addrs()...)
	}
	timeout := time.After(startTimeout)
	for _, m := range c.members {
		if m.node == nil || !c.reachesMajority(m) {
			continue
		}
		select {
		case <-m.node.Ready():
		case <-m.node.Failed():
			failed := m.node
			m.node = nil
			c.must(failed.Close())
		case <-timeout:
			c.tb.Fatalf("klammtest: node %d does not serve after %v", m.id, startTimeout)
		}
	}
}

func onPorts(cfg *config.Node, addrs []string) *config.Node {
	fixed := *cfg
	fixed.Listeners = slices.Clone(cfg.Listeners)
	for i := range fixed.Listeners {
		fixed.Listeners[i].Port, _ = strconv.Atoi(portOf(addrs[i]))
	}
	return &fixed
}

// reachesMajority reports whether m can have an active controller. A new cluster
// is founded by all its voters, which Start sees to.
func (c *Cluster) reachesMajority(m *member) bool {
	voters, reached := c.members[:min(maxVoters, len(c.members))], 0
	for _, v := range voters {
		if v.node != nil && c.network.joins(m.id, v.id) {
			reached++
		}
	}
	return 2*reached > len(voters)
}

// stop ends those of the members that run, all at once.
func (c *Cluster) stop(members []*member, end func(*node.Node) error) {
	c.tb.Helper()
	errs := make([]error, len(members))
	var stopping sync.WaitGroup
	for i, m := range members {
		if running := m.node; running != nil {
			m.node = nil
			stopping.Go(func() { errs[i] = end(running) })
		}
	}
	stopping.Wait()
	if err := errors.Join(errs...); err != nil {
		c.tb.Errorf("klammtest: %v", err)
	}
}

func (c *Cluster) must(err error) {
	c.tb.Helper()
	if err != nil {
		c.tb.Fatalf("klammtest: %v", err)
	}
}
