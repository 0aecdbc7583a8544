package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// pollTimeout is how long a consumer waits before it looks around.
	pollTimeout = 100 * time.Millisecond
	// checkInterval is the pause between two looks at the topic's partitions.
	checkInterval = time.Second
	// maxPollRecords bounds how long printing holds up a rebalance.
	maxPollRecords = 10_000
)

// ConsumeOptions says what to read.
type ConsumeOptions struct {
	Topic string
	// Group, if set, shares the partitions and keeps the positions.
	Group string
	// Partition may be [AnyPartition], and must be with a Group.
	Partition int32
	// Offset is where to start if the group has no position. It may be
	// [Earliest] or [Latest].
	Offset int64
	// MaxRecords is negative for no limit.
	MaxRecords int64
	// StopAtEnd stops at the offsets at which the partitions ended at the start.
	StopAtEnd bool

	// Deliver hands on records, and returns how many of them it has. Only those
	// are committed, and fewer than all ends the consumer.
	Deliver func([]*kgo.Record) int
	// Notify gets what the user should know while the consumer goes on.
	Notify func(message string)
}

// Consume reads until a limit is reached, ctx ends or Deliver falls short, and
// then commits.
func (c *Cluster) Consume(ctx context.Context, o ConsumeOptions) error {
	spans, err := c.startingSpans(ctx, o)
	if err != nil {
		return unlessDone(ctx, err)
	}
	r := &reader{cluster: c, options: o, progress: newProgress(o, spans), left: o.MaxRecords}
	if o.Group != "" {
		r.member = &member{group: o.Group, progress: r.progress}
	}
	if r.client, err = c.newClient(r.clientOptions()...); err != nil {
		return err
	}
	defer r.client.CloseAllowingRebalance()

	err = unlessDone(ctx, r.run(ctx))
	err = cmp.Or(err, r.commit(ctx))
	// Leaving the group then has nothing more to commit.
	r.progress.release()
	return err
}

// unlessDone drops an error that only says that the user has ended the command.
func unlessDone(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// startingSpans returns the partitions to read. It waits for a topic that does
// not exist yet, so that the consumer may be started before the producer.
func (c *Cluster) startingSpans(ctx context.Context, o ConsumeOptions) (map[int32]Span, error) {
	spans, err := c.existingSpans(ctx, o.Topic)
	if IsMissing(err) && !o.StopAtEnd {
		o.Notify(err.Error() + ": waiting for it")
		for IsMissing(err) {
			if err := sleep(ctx, 5*topicPollInterval); err != nil {
				return nil, err
			}
			spans, err = c.existingSpans(ctx, o.Topic)
		}
		// All that it holds is newer than this command.
		for partition, span := range spans {
			spans[partition] = Span{span.Start, span.Start}
		}
	}
	if err != nil || o.Partition == AnyPartition {
		return spans, err
	}
	if err := checkPartition(o.Topic, o.Partition, len(spans)); err != nil {
		return nil, err
	}
	span := spans[o.Partition]
	if offset := span.resolve(o.Offset); offset < span.Start || offset > span.End {
		return nil, fmt.Errorf("offset %d is outside %s-%d, which runs from %d to %d", offset, o.Topic, o.Partition, span.Start, span.End)
	}
	return map[int32]Span{o.Partition: span}, nil
}

// reader is one Consume in progress.
type reader struct {
	cluster  *Cluster
	client   *kgo.Client
	options  ConsumeOptions
	progress *progress
	// member is nil without a group.
	member *member
	// left is how many more records to deliver, or negative for no limit.
	left int64
	// checked holds the positions at the last check, which tell a stalled partition.
	checked map[int32]int64
	// troubled is true from a warning until the next check that succeeds.
	troubled bool
}

func (r *reader) clientOptions() []kgo.Opt {
	opts := []kgo.Opt{
		// A transaction's marker may be all that lies before the end.
		kgo.KeepControlRecords(),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.FetchMaxBytes(8 << 20),
		kgo.FetchMaxWait(500 * time.Millisecond),
	}
	if r.member == nil {
		return append(opts, kgo.ConsumePartitions(r.progress.takeAll()))
	}
	return append(opts, r.member.options()...)
}

func (r *reader) run(ctx context.Context) error {
	lastCheck := time.Now()
	for r.left != 0 && ctx.Err() == nil && !r.progress.finished() {
		// Whatever was polled has been passed by now, so the partitions may move.
		r.client.AllowRebalance()
		pollCtx, cancel := context.WithTimeout(ctx, pollTimeout)
		fetches := r.client.PollRecords(pollCtx, maxPollRecords)
		cancel()
		r.deliver(fetches.Records())
		if err := r.judge(fetches.Errors()); err != nil {
			return err
		}
		if time.Since(lastCheck) >= checkInterval {
			if err := r.check(ctx); err != nil {
				return err
			}
			lastCheck = time.Now()
		}
	}
	return nil
}

func (r *reader) commit(ctx context.Context) error {
	if r.member == nil {
		return nil
	}
	return r.member.commit(ctx, r.client)
}

// deliver hands on the wanted records among those polled, and moves past them.
func (r *reader) deliver(polled []*kgo.Record) {
	var wanted []*kgo.Record
	for i, record := range polled {
		if int64(len(wanted)) == r.left {
			polled = polled[:i]
			break
		}
		if !record.Attrs.IsControl() && r.progress.wants(record) {
			wanted = append(wanted, record)
		}
	}
	var firstUndelivered *kgo.Record
	if len(wanted) > 0 {
		n := r.options.Deliver(wanted)
		if r.left -= int64(n); n < len(wanted) {
			firstUndelivered, r.left = wanted[n], 0
		}
	}
	for _, record := range polled {
		if record == firstUndelivered {
			break
		}
		r.progress.pass(record.Partition, record.Offset+1, record.LeaderEpoch)
	}
}

// judge returns the first error from which the client will not recover.
func (r *reader) judge(failures []kgo.FetchError) error {
	for _, f := range failures {
		var loss *kgo.ErrDataLoss
		var session *kgo.ErrGroupSession
		switch {
		case errors.Is(f.Err, context.DeadlineExceeded), errors.Is(f.Err, context.Canceled):
		case errors.As(f.Err, &loss):
			r.options.Notify(f.Err.Error())
		case errors.As(f.Err, &session) && canRejoin(f.Err):
			r.notify(f.Err)
		case f.Topic == "":
			return fmt.Errorf("cannot consume %q: %w", r.options.Topic, f.Err)
		default:
			return fmt.Errorf("cannot read %s-%d: %w", f.Topic, f.Partition, f.Err)
		}
	}
	return nil
}

func canRejoin(err error) bool {
	code, refused := errors.AsType[*kerr.Error](err)
	return !refused || code.Retriable || lostMembership(err)
}

func (r *reader) notify(err error) {
	if !r.troubled {
		r.troubled = true
		r.options.Notify(err.Error() + "; trying again")
	}
}

// check commits, and notices what fetching does not report: a lost broker, a
// deleted topic, new partitions, and an end that no record reaches.
func (r *reader) check(ctx context.Context) error {
	// A lost broker must not hold up the group, or the records of the others.
	r.client.AllowRebalance()
	lookCtx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	topic, err := r.cluster.lookUp(lookCtx, r.options.Topic, false)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no answer from %s within %v", strings.Join(r.cluster.seeds, ", "), connectTimeout)
	}
	switch {
	case err != nil && (IsMissing(err) || r.options.StopAtEnd || ctx.Err() != nil):
		return err
	case err != nil:
		r.notify(err)
		return nil
	}
	if err := r.commit(ctx); err != nil {
		r.notify(err)
	} else {
		r.troubled = false
	}
	if r.options.StopAtEnd {
		return r.skipEmptyTails(ctx, topic)
	}
	if r.member == nil && r.options.Partition == AnyPartition {
		if added := r.progress.takeNew(len(topic.Partitions)); len(added) > 0 {
			r.client.AddConsumePartitions(added)
		}
	}
	return nil
}
