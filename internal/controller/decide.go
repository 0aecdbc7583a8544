package controller

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/quorum"
)

// Requests that wait together share one log entry, and so one wait for the disks,
// until the entry has this many requests or bytes.
const (
	maxEntryRequests = 256
	maxEntryBytes    = 1 << 20
)

type request struct {
	decide func(*draft)
	done   chan outcome
}

type outcome struct {
	index Index // the last entry that the reply rests on
	err   error
}

// submit has decide run on the newest metadata, and returns its reply once all
// that it rests on is committed and published.
func submit[Reply any](ctx context.Context, c *Controller, decide func(*draft) Reply) (Reply, error) {
	var reply, none Reply
	r := &request{decide: func(d *draft) { reply = decide(d) }, done: make(chan outcome, 1)}
	if err := ctx.Err(); err != nil {
		return none, err
	}
	select {
	case c.requests <- r:
	case <-c.stopped:
		return none, errStopped()
	case <-ctx.Done():
		return none, ctx.Err()
	}
	var o outcome
	select {
	case o = <-r.done:
	case <-ctx.Done():
		o.err = ctx.Err()
	}
	if o.err == nil {
		o.err = c.publisher.await(ctx, o.index)
	}
	if o.err != nil {
		return none, o.err
	}
	return reply, nil
}

func errStopped() error { return kafka.Errorf(kerr.NotController, "the controller has stopped") }

// wake has tend run soon, if this controller is active. It never blocks.
func (c *Controller) wake() {
	select {
	case c.woken <- struct{}{}:
	default:
	}
}

func (c *Controller) run() {
	defer close(c.stopped)
	for {
		status, changed := c.log.Status()
		if status.Active && c.nameCluster(status) == nil {
			c.activeChanged(true, time.Now())
			c.lead(status.Term, changed)
			c.activeChanged(false, time.Now())
		}
		if !c.standBy(status, changed) {
			return
		}
	}
}

func (c *Controller) nameCluster(status quorum.Status) error {
	if c.state.committed().image.ClusterID() != "" {
		return nil
	}
	return c.log.Commit(status.Term, metadata.Encode([]metadata.Record{metadata.ClusterNamed{ID: status.ClusterID}}))
}

// standBy refuses requests until the status changes, and returns false if the
// controller is to stop instead.
func (c *Controller) standBy(status quorum.Status, changed <-chan struct{}) bool {
	requests := c.requests
	if status.Leading {
		// It is about to be active, or to learn that it will not be.
		requests = nil
	}
	for {
		select {
		case r := <-requests:
			r.done <- outcome{err: status.NotActive()}
		case <-changed:
			return true
		case <-c.stop:
			return false
		case <-c.log.Failed():
			return false
		}
	}
}

// lead decides for as long as the status stands. One entry is in flight at a
// time, so each is decided on committed state and nothing has to be undone.
func (c *Controller) lead(term quorum.Term, changed <-chan struct{}) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		var first *request
		select {
		case first = <-c.requests:
		case <-c.woken:
		case <-timer.C:
		case <-changed:
			return
		case <-c.stop:
			return
		}
		next, err := c.serve(term, first)
		if err != nil {
			return
		}
		if timer.Stop(); !next.IsZero() {
			timer.Reset(time.Until(next))
		}
	}
}

// serve decides first, which may be nil, the requests waiting behind it and
// whatever else is due, each on the outcome of those before, and commits them as
// one entry. It returns when tend wants to run next.
func (c *Controller) serve(term quorum.Term, first *request) (next time.Time, err error) {
	var (
		batch  []*request
		entry  []byte
		before = c.state.committed().image
		image  = before
	)
	decide := func(fn func(*draft)) {
		d := c.newDraft(image)
		fn(d)
		image, entry = d.image, append(entry, metadata.Encode(d.records)...)
	}
	for r := first; r != nil; {
		decide(r.decide)
		batch, r = append(batch, r), nil
		if len(batch) < maxEntryRequests && len(entry) < maxEntryBytes {
			select {
			case r = <-c.requests:
			default:
			}
		}
	}
	decide(func(d *draft) { next = c.tend(d, time.Now()) })

	switch {
	case len(entry) > 0:
		// An era begins with its first change, and so costs no sync of its own.
		if c.eraTerm != term {
			began := metadata.EraBegan{Era: metadata.Era(max(1, c.rng.Uint64())), After: before.Position()}
			entry = append(metadata.Encode([]metadata.Record{began}), entry...)
		}
		if err = c.log.Commit(term, entry); err == nil {
			c.eraTerm = term
			c.logTopics(before, image)
			c.logKept(before, image)
			c.wake()
		}
	case len(batch) > 0:
		// A leader that was deposed without knowing would answer from a stale image.
		err = c.log.Confirm(term)
	}
	o := outcome{index: c.state.committed().index, err: err}
	if cause := c.log.Err(); err != nil && cause != nil {
		o.err = kafka.Errorf(kerr.KafkaStorageError, "%v", cause)
	}
	for _, r := range batch {
		r.done <- o
	}
	return next, err
}

func (c *Controller) logTopics(before, after *metadata.Image) {
	for was, is := range after.ChangedSince(before) {
		switch {
		case is == nil && after.KeptTopic(was.ID) != nil:
			c.logger.Info("deleted topic, which klamm topics undelete can bring back", "topic", was.Name, "id", was.ID.String(),
				"until", time.UnixMilli(int64(after.KeptTopic(was.ID).ExpiresAt)).UTC().Format(time.RFC3339))
		case was == nil && len(is.UndeletedIn) > 0:
			c.logger.Info("undeleted topic", "topic", is.Name, "id", is.ID.String())
		case is == nil:
			c.logger.Info("deleted topic", "topic", was.Name, "id", was.ID.String())
		case was == nil:
			c.logger.Info("created topic", "topic", is.Name, "id", is.ID.String(), "partitions", len(is.Partitions))
		}
	}
}
