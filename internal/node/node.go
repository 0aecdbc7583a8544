// Package node turns settings into a running node: it claims the directories,
// wires the parts together, starts them, and stops them in order.
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/klamm-io/klamm/internal/broker"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/group"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/vfs"
	"github.com/klamm-io/klamm/internal/wire"
)

// Options say what to start. Only Config and Logger are needed.
type Options struct {
	Config *config.Node
	Logger *slog.Logger
	// FS and Listen stand in for the real disk and network.
	FS     vfs.FS
	Listen func(address string) (net.Listener, error)
	Tuning log.Tuning
}

// Node is a running node.
type Node struct {
	opts      Options
	listeners []net.Listener
	// cleanups undo the start, and run last to first.
	cleanups []func() error

	failed    chan struct{}
	failure   error
	failOnce  sync.Once
	closeOnce sync.Once
	closeErr  error
}

// Start returns a node that is serving. If it fails, nothing is left running.
func Start(ctx context.Context, opts Options) (*Node, error) {
	opts.Config = new(*opts.Config)
	if opts.FS == nil {
		opts.FS = vfs.OS{}
	}
	if opts.Listen == nil {
		opts.Listen = func(address string) (net.Listener, error) { return new(net.ListenConfig).Listen(ctx, "tcp", address) }
	}
	n := &Node{opts: opts, failed: make(chan struct{})}
	if err := n.start(ctx); err != nil {
		_ = n.Close() // the first error is the cause
		return nil, err
	}
	opts.Logger.Info("ready", "address", strings.Join(n.Addrs(), ","),
		"data", strings.Join(opts.Config.LogDirs, ","), "node.id", opts.Config.NodeID)
	return n, nil
}

func (n *Node) start(ctx context.Context) error {
	cfg, logger := n.opts.Config, n.opts.Logger
	// A busy port is found before anything is written.
	if err := n.listen(); err != nil {
		return err
	}
	dirs, err := n.claimDirs()
	if err != nil {
		return err
	}
	stores, err := n.openStores()
	if err != nil {
		return err
	}
	control, err := controller.Open(controller.Options{
		FS: n.opts.FS, Dir: metadataDir(cfg), NodeID: cfg.NodeID, ClusterID: dirs.clusterID, Config: cfg, Logger: logger,
	})
	if err != nil {
		return err
	}
	n.onClose(control.Close)

	// A disk stays on record while partitions may be on it.
	before, _ := control.Image().Broker(cfg.NodeID)
	missing := slices.DeleteFunc(slices.Clone(before.DiskIDs), func(id string) bool { return slices.Contains(dirs.diskIDs, id) })
	replicas := replica.NewManager(replica.Options{Config: cfg, Stores: stores, DiskMissing: len(missing) > 0, Logger: logger})
	n.onClose(func() error { replicas.Close(); return nil })
	if replicas.Apply(control.Image()); replicas.Offline() {
		dirs.diskIDs = append(dirs.diskIDs, missing...)
	}
	self := metadata.Broker{ID: cfg.NodeID, Rack: cfg.Rack, DiskIDs: dirs.diskIDs, Endpoints: n.endpoints()}
	if err := control.RegisterBroker(ctx, self); err != nil {
		return fmt.Errorf("cannot register broker %d: %w", cfg.NodeID, err)
	}

	groups := group.New(group.Options{Config: cfg.Groups, Logger: logger, TopicID: func(name string) (kafka.TopicID, bool) {
		if t := control.Image().Topic(name); t != nil {
			return t.ID, true
		}
		return kafka.TopicID{}, false
	}})
	n.onClose(func() error { groups.Close(); return nil })
	b := broker.New(broker.Options{Config: cfg, Controller: control, Replicas: replicas, Groups: groups, Logger: logger})
	control.Subscribe(b.Apply)
	// The controller calls into all the other parts, so it stops before them.
	n.onClose(control.Close)

	n.watch(control, stores)
	n.serve(b.APIs())
	return nil
}

func (n *Node) serve(apis []wire.API) {
	cfg := n.opts.Config
	server := wire.NewServer(apis, wire.Options{
		MaxRequestBytes:    cfg.MaxRequestBytes,
		QueuedRequestBytes: cfg.QueuedRequestBytes,
		MaxConnections:     cfg.MaxConnections,
		IdleTimeout:        cfg.IdleTimeout,
		SendBufferBytes:    cfg.SocketSendBufferBytes,
		ReceiveBufferBytes: cfg.SocketReceiveBufferBytes,
		Logger:             n.opts.Logger,
	})
	n.onClose(func() error { server.Close(); return nil })
	for i, ln := range n.listeners {
		server.Serve(cfg.Listeners[i].Name, ln)
	}
}

// watch fails the node when its metadata, or its last data directory, fails.
func (n *Node) watch(control *controller.Controller, stores []*log.Store) {
	stop := make(chan struct{})
	var watchers sync.WaitGroup
	watchers.Go(func() {
		select {
		case <-control.Failed():
			n.fail(control.Err())
		case <-stop:
		}
	})
	watchers.Go(func() {
		for _, s := range stores {
			select {
			case <-s.Failed():
			case <-stop:
				return
			}
		}
		n.fail(stores[0].Err())
	})
	n.onClose(func() error { close(stop); watchers.Wait(); return nil })
}

func (n *Node) fail(err error) {
	n.failOnce.Do(func() {
		n.failure = err
		close(n.failed)
	})
}

// Failed is closed when the node can no longer store anything. It should then be
// closed, which returns the cause.
func (n *Node) Failed() <-chan struct{} { return n.failed }

func (n *Node) onClose(cleanup func() error) { n.cleanups = append(n.cleanups, cleanup) }

// Close answers the requests under way, makes all data durable, and releases the
// ports and directories.
func (n *Node) Close() error {
	n.closeOnce.Do(func() {
		for _, cleanup := range slices.Backward(n.cleanups) {
			n.closeErr = errors.Join(n.closeErr, cleanup())
		}
		if n.failure != nil {
			n.closeErr = n.failure
		}
	})
	return n.closeErr
}
