// Package controller decides every change to the cluster's metadata, and
// answers once the change is committed to the metadata log.
package controller

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/quorum"
	"github.com/klamm-io/klamm/internal/vfs"
)

// Requests that wait together share one log entry, and so one wait for the disk,
// until the entry has this many requests or bytes.
const (
	maxEntryRequests = 256
	maxEntryBytes    = 1 << 20
)

// Options is what a controller needs. Every field is required.
type Options struct {
	FS vfs.FS
	// Dir is made if it is missing. The caller keeps other processes out of it.
	Dir    string
	NodeID kafka.NodeID
	// ClusterID is given to a new log. A log of another cluster is refused.
	ClusterID string
	// Config supplies the defaults for topics.
	Config *config.Node
	Logger *slog.Logger
}

// Controller owns the metadata log. It is safe for concurrent use.
//
// A method that returns an error of its own, as opposed to one in its results,
// leaves it open whether the change was made.
type Controller struct {
	cfg    *config.Node
	logger *slog.Logger

	// These belong to the goroutine in run.
	log *quorum.Node
	rng *rand.Rand

	state    state
	requests chan *request
	stop     chan struct{}
	stopped  chan struct{}
	failed   chan struct{}
	err      error // set before failed closes
	close    func() error
}

type request struct {
	decide func(*draft)
	done   chan error
}

// Open recovers the metadata log, or starts a new one.
func Open(opts Options) (*Controller, error) {
	var seed [32]byte
	_, _ = cryptorand.Read(seed[:]) // documented never to fail
	c := &Controller{
		cfg:      opts.Config,
		logger:   opts.Logger,
		rng:      rand.New(rand.NewChaCha8(seed)),
		state:    state{clusterID: opts.ClusterID},
		requests: make(chan *request),
		stop:     make(chan struct{}),
		stopped:  make(chan struct{}),
		failed:   make(chan struct{}),
	}
	var err error
	c.log, err = quorum.Open(quorum.Options{FS: opts.FS, Dir: opts.Dir, NodeID: opts.NodeID, Logger: opts.Logger}, &c.state)
	if err != nil {
		return nil, err
	}
	if c.Image().ClusterID() == "" {
		if err := c.log.Commit(metadata.Encode([]metadata.Record{metadata.ClusterNamed{ID: opts.ClusterID}})); err != nil {
			return nil, errors.Join(err, c.log.Close())
		}
	}
	c.close = sync.OnceValue(func() error {
		close(c.stop)
		<-c.stopped
		return c.log.Close()
	})
	go c.run()
	return c, nil
}

// Image returns the committed metadata. It includes every change whose request
// has been answered.
func (c *Controller) Image() *metadata.Image { return c.state.image.Load() }

// Subscribe calls fn with nil and the current image, and from then on for each
// commit, in order: before Image returns the new image, and before the request
// that caused it is answered. Calls come from the controller's goroutine, so fn
// holds up all changes while it runs, and must not ask for one.
//
// A controller that has stopped never calls fn.
func (c *Controller) Subscribe(fn func(prev, next *metadata.Image)) {
	_, _ = submit(context.Background(), c, func(*draft) struct{} {
		fn(nil, c.Image())
		c.state.subscribers = append(c.state.subscribers, fn)
		return struct{}{}
	})
}

// Failed is closed once a write to the log has failed. The controller then takes
// no more requests, and the node must stop.
func (c *Controller) Failed() <-chan struct{} { return c.failed }

// Err returns why Failed is closed, or nil.
func (c *Controller) Err() error {
	select {
	case <-c.failed:
		return c.err
	default:
		return nil
	}
}

// Close finishes the commit in progress and releases the log.
func (c *Controller) Close() error { return c.close() }

// submit has decide run on the newest metadata, and returns its reply once all
// that it rests on is committed.
func submit[Reply any](ctx context.Context, c *Controller, decide func(*draft) Reply) (Reply, error) {
	var reply, none Reply
	r := &request{decide: func(d *draft) { reply = decide(d) }, done: make(chan error, 1)}
	if err := ctx.Err(); err != nil {
		return none, err
	}
	select {
	case c.requests <- r:
	case <-c.stopped:
		return none, kafka.Errorf(kerr.NotController, "the controller has stopped")
	case <-ctx.Done():
		return none, ctx.Err()
	}
	select {
	case err := <-r.done:
		if err != nil {
			return none, err
		}
		return reply, nil
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (c *Controller) run() {
	defer close(c.stopped)
	for c.err == nil {
		select {
		case r := <-c.requests:
			c.serve(r)
		case <-c.stop:
			return
		}
	}
}

// serve decides first and the requests waiting behind it, each on the outcome of
// those before, and commits them as one entry.
func (c *Controller) serve(first *request) {
	var (
		batch []*request
		entry []byte
		image = c.Image()
	)
	for r := first; r != nil; {
		d := draft{image: image, cfg: c.cfg, rng: c.rng}
		r.decide(&d)
		image, entry, batch = d.image, append(entry, metadata.Encode(d.records)...), append(batch, r)
		r = nil
		if len(batch) < maxEntryRequests && len(entry) < maxEntryBytes {
			select {
			case r = <-c.requests:
			default:
			}
		}
	}
	var outcome error
	if len(entry) > 0 {
		before := c.Image()
		if c.err = c.log.Commit(entry); c.err != nil {
			close(c.failed)
			outcome = kafka.Errorf(kerr.KafkaStorageError, "%v", c.err)
		}
		c.logTopics(before)
	}
	for _, r := range batch {
		r.done <- outcome
	}
}

func (c *Controller) logTopics(before *metadata.Image) {
	for was, is := range c.Image().ChangedSince(before) {
		switch {
		case is == nil:
			c.logger.Info("deleted topic", "topic", was.Name, "id", was.ID.String())
		case was == nil:
			c.logger.Info("created topic", "topic", is.Name, "id", is.ID.String(), "partitions", len(is.Partitions))
		}
	}
}
