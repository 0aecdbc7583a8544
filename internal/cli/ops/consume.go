package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
)

const (
	// pollTimeout is how long a consumer waits before it looks around.
	pollTimeout = 100 * time.Millisecond
	// checkInterval is the pause between two looks at the topic's partitions.
	checkInterval = time.Second
	// joinPatience is how long a group's rebalance may take beyond MaxIdle.
	joinPatience = time.Minute
)

// AutoReset says what to do about an offset that a partition does not hold. Its zero
// value refuses one that the user gave, and otherwise skips nothing.
type AutoReset int

// The values of auto.offset.reset.
const (
	ResetToStart AutoReset = iota + 1
	ResetToEnd
	// ResetNever also refuses a partition for which the group has no offset.
	ResetNever
)

// ConsumeOptions says what to read.
type ConsumeOptions struct {
	Topic string
	// CreateTopic asks the broker to create Topic, if it does so on first use.
	CreateTopic bool
	// Match, if set, chooses the topics instead, including those still to come.
	Match func(topic string, internal bool) bool
	// Group, if set, shares the partitions and keeps the positions.
	Group string
	// ThrowawayGroup commits nothing, unless Client asks for it.
	ThrowawayGroup bool
	// Partition may be [AnyPartition], and must be with a Group.
	Partition int32
	// Offset is where to start if the group has no position. It may be
	// [Earliest] or [Latest].
	Offset int64
	// Since, if set, is the time that [Latest] stands for.
	Since time.Time
	Reset AutoReset
	// ReadCommitted leaves out aborted records, and waits for open transactions.
	ReadCommitted bool
	// MaxIdle, unless it is 0, ends the consumer when no record has come for so long.
	MaxIdle time.Duration
	// MaxRecords is negative for no limit.
	MaxRecords int64
	// StopAtEnd stops at the offsets at which the partitions ended at the start.
	// It is for one Topic.
	StopAtEnd bool
	// Client is read with [ConsumerKeys], and may be nil.
	Client *config.Properties
	// ClientID counts unless Client has one.
	ClientID string

	// Deliver hands on records, and returns how many of them it has. Only those
	// are committed, and fewer than all ends the consumer.
	Deliver func([]*kgo.Record) int
	// Notify gets what the user should know while the consumer goes on.
	Notify func(message string)
	// Joined, if set, is told how long each of the group's rebalances took. It is
	// called from another goroutine.
	Joined func(took time.Duration)
}

// Consume reads until a limit is reached, ctx ends or Deliver falls short, and
// then commits.
func (c *Cluster) Consume(ctx context.Context, o ConsumeOptions) error {
	s, err := o.settings()
	if err != nil {
		return err
	}
	spans, err := c.startingSpans(ctx, o)
	if err != nil {
		return unlessDone(ctx, err)
	}
	r := &reader{cluster: c, options: o, settings: s, left: o.MaxRecords, progress: &progress{
		stopAtEnd: o.StopAtEnd, needsOffsets: o.Reset == ResetNever, spans: spans, next: map[kafka.TopicPartition]kgo.EpochOffset{},
	}}
	r.topics = slices.Collect(maps.Keys(nestedByTopic(spans)))
	var opts []kgo.Opt
	if o.Group == "" {
		opts = append(opts, kgo.ConsumePartitions(r.progress.take(slices.Collect(maps.Keys(spans)))))
	} else {
		r.member = &member{group: o.Group, progress: r.progress, readOnly: !s.commits, joined: o.Joined, joinBegan: time.Now()}
		opts = r.member.options(r.topics)
	}
	if r.client, err = c.newClient(append(opts, s.opts...)...); err != nil {
		return err
	}
	defer r.client.CloseAllowingRebalance()

	err = unlessDone(ctx, r.run(ctx))
	err = cmp.Or(err, r.commit(ctx))
	// Leaving the group then has nothing more to commit.
	r.progress.release(func(kafka.TopicPartition) bool { return true })
	return err
}

// unlessDone drops an error that only says that the user has ended the command,
// or that the wait that the user allowed is over.
func unlessDone(ctx context.Context, err error) error {
	if ctx.Err() != nil || errors.Is(err, errIdle) {
		return nil
	}
	return err
}

// reader is one Consume in progress.
type reader struct {
	cluster  *Cluster
	client   *kgo.Client
	options  ConsumeOptions
	settings consumerSettings
	progress *progress
	topics   []string
	// member is nil without a group.
	member *member
	// left is how many more records to deliver, or negative for no limit.
	left int64
	// checked holds the positions at the last check, which tell a stalled partition.
	checked map[kafka.TopicPartition]int64
	// trouble is set from a warning until the next check that succeeds.
	trouble error
	// idleSince is the time of the last record, or of the end of the last rebalance.
	idleSince, committedAt time.Time
	rebalancing            bool
	// polled and wanted are kept for their memory.
	polled, wanted []*kgo.Record
}

func (r *reader) run(ctx context.Context) error {
	lastCheck := time.Now()
	r.idleSince, r.committedAt = lastCheck, lastCheck
	for r.left != 0 && ctx.Err() == nil && !r.progress.finished() {
		// Whatever was polled has been passed by now, so the partitions may move.
		r.client.AllowRebalance()
		pollCtx, cancel := context.WithTimeout(ctx, pollTimeout)
		fetches := r.client.PollRecords(pollCtx, r.settings.pollRecords)
		cancel()
		r.polled = r.polled[:0]
		fetches.EachPartition(func(p kgo.FetchTopicPartition) { r.polled = append(r.polled, p.Records...) })
		r.deliver(r.polled)
		if err := cmp.Or(r.judge(fetches.Errors()), r.checkIdle(ctx)); err != nil {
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

// checkIdle does not count a rebalance as idle, and takes no silence for an empty
// topic while a broker is out of reach.
func (r *reader) checkIdle(ctx context.Context) error {
	wasRebalancing := r.rebalancing
	r.rebalancing = !r.progress.isAssigned()
	if len(r.polled) > 0 || wasRebalancing && !r.rebalancing {
		r.idleSince = time.Now()
		return nil
	}
	switch over := time.Since(r.idleSince) - r.options.MaxIdle; {
	case r.options.MaxIdle == 0 || over < 0:
		return nil
	case !r.rebalancing || r.trouble != nil:
		err := r.check(ctx)
		return cmp.Or(err, r.trouble, errIdle)
	case over > joinPatience:
		return fmt.Errorf("group %q has not finished its rebalance within %v", r.options.Group, joinPatience)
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
	wanted := r.wanted[:0]
	defer func() { r.wanted = wanted }()
	for i, record := range polled {
		if int64(len(wanted)) == r.left {
			polled = polled[:i]
			break
		}
		if !record.Attrs.IsControl() && r.progress.wants(record) {
			wanted = append(wanted, record)
		}
	}
	if len(wanted) > 0 {
		n := r.options.Deliver(wanted)
		if r.left -= int64(n); n < len(wanted) {
			polled, r.left = polled[:slices.Index(polled, wanted[n])], 0
		}
	}
	for i, record := range polled {
		if tp := partitionOf(record); i == len(polled)-1 || partitionOf(polled[i+1]) != tp {
			r.progress.pass(tp, record.Offset+1, record.LeaderEpoch)
		}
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
		case r.options.Match != nil && f.Topic != "" && (errors.Is(f.Err, kerr.UnknownTopicID) || errors.Is(f.Err, kerr.UnknownTopicOrPartition)):
			r.drop(f.Topic)
		case errors.As(f.Err, &session) && canRejoin(f.Err):
			r.notify(f.Err)
		case f.Topic == "":
			return fmt.Errorf("cannot consume %s: %w", r.options.subject(), f.Err)
		default:
			return fmt.Errorf("cannot read %s-%d: %w", f.Topic, f.Partition, f.Err)
		}
	}
	return nil
}

func canRejoin(err error) bool {
	code, refused := errors.AsType[*kerr.Error](err)
	return !refused && !errors.Is(err, errNoOffset) || refused && code.Retriable || lostMembership(err)
}

func (r *reader) notify(err error) {
	if r.trouble == nil {
		r.trouble = err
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
	topics, err := r.cluster.chosenTopics(lookCtx, r.options, false)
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
	if time.Since(r.committedAt) >= r.settings.commitInterval {
		err, r.committedAt = r.commit(ctx), time.Now()
	}
	if err != nil {
		r.notify(err)
	} else {
		r.trouble = nil
	}
	if r.options.StopAtEnd {
		return r.skipEmptyTails(ctx, topics[0])
	}
	r.follow(topics)
	return nil
}

// follow reads the topics and partitions that there are now.
func (r *reader) follow(topics []kmsg.MetadataResponseTopic) {
	gone := map[string]bool{}
	for _, name := range r.topics {
		gone[name] = true
	}
	for _, topic := range topics {
		if name := *topic.Topic; gone[name] {
			delete(gone, name)
		} else if r.topics = append(r.topics, name); r.member != nil {
			r.client.AddConsumeTopics(name)
		}
	}
	for name := range gone {
		r.drop(name)
	}
	if r.member != nil {
		return
	}
	if added := r.progress.take(r.options.partitionsOf(topics)); len(added) > 0 {
		r.client.AddConsumePartitions(added)
	}
}

// drop stops reading a topic that has been deleted.
func (r *reader) drop(topic string) {
	r.topics = slices.DeleteFunc(r.topics, func(name string) bool { return name == topic })
	r.progress.forget(topic)
	r.client.AllowRebalance()
	r.client.PurgeTopicsFromConsuming(topic)
}
