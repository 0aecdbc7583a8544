package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth/acl"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// sendFileBytes is the smallest piece that is worth a sendfile call of its own.
	// Smaller ones are copied into the reply.
	sendFileBytes = 32 << 10
	// A reply is full once it holds this many files open, or this much in memory.
	maxReplyFiles       = 256
	maxReplyCopiedBytes = 4 << 20
	// In a session, whose partitions take turns, it is also full once the next batches
	// of this many have not fitted.
	maxMisfits = 16
	// maxFetchWait bounds how long a request holds a connection that may be dead.
	maxFetchWait = 5 * time.Minute
	// overdrawnFetchWait is the same for one that is beyond the memory budget.
	overdrawnFetchWait = 20 * time.Millisecond
	// newsDelay is how long a follower's fetch waits for records to take along when
	// only the high watermark has moved. Under load that saves a round trip a commit.
	newsDelay = 5 * time.Millisecond
	// readCommitted is the isolation level that stops at the last stable offset.
	readCommitted = 1
	// abortedEntryBytes is what an aborted transaction takes in a reply.
	abortedEntryBytes = 8 + 8 + 1
)

// fetchKey names a partition as the request did: by topic name, or from v13 by id.
type fetchKey struct {
	topic   string
	topicID kafka.TopicID
	index   int32
}

// fetchAsk is what a client wants of one partition.
type fetchAsk struct {
	fetchKey
	position replica.Position
}

// fetchItem is one partition of a fetch, with what was found.
type fetchItem struct {
	fetchAsk
	entry     *sessionEntry
	told      told // what the session's client knows
	turn      uint64
	id        kafka.PartitionID
	partition *replica.Partition
	result    replica.ReadResult
	err       error
	leader    leaderHint
	messages  record.Set // for an old client, in place of the result's span
}

// fetch is a Fetch request from its decoding until its reply has left.
type fetch struct {
	broker    *Broker
	client    *wire.Client
	request   kmsg.FetchRequest
	items     []fetchItem
	err       error // for the request as a whole
	sessionID int32
	resting   bool // the session has more partitions than the items
	backlog   backlog
	endpoints leaderDirectory
	// hurry, unless it is 0, is the longest that the reply should still wait.
	hurry time.Duration
	// conversion has the messages for an old client, once there are any.
	conversion     *conversion
	throttleMillis int32
	// authorizedUnder is the oldest ACLs by which an item was checked.
	authorizedUnder acl.Set
}

// fetch serves Fetch.
//
// v0 and v1 carry messages of format v0, and v2 and v3 of format v1. v3 adds a
// limit for the whole reply, v4 record batches and the isolation level, v7
// sessions, v9 the current leader epoch, v12 the check for a diverged history,
// v13 topic ids, and v16 the addresses of new leaders.
func (b *Broker) fetch(ctx context.Context, c *wire.Client, version int16, body []byte) (wire.Reply, error) {
	f := b.fetches.get()
	f.broker, f.client = b, c
	f.request = kmsg.FetchRequest{Version: version, Topics: f.request.Topics[:0]}
	if err := f.request.ReadFrom(body); err != nil {
		f.recycle()
		return nil, err
	}
	if c.Quota != nil {
		f.limitByQuota(c.Quota)
	}
	use, err := b.sessions.begin(f, f.view())
	if f.err = err; err != nil {
		return f, nil
	}
	for i := range f.items {
		f.lookUp(&f.items[i])
	}
	due := f.look(ctx, false)
	// That look may have taken memory for a backlog.
	if c.Overdraws() {
		f.hasten(overdrawnFetchWait)
	}
	if !due && f.request.MaxWaitMillis > 0 {
		due = f.wait(ctx, use)
	}
	if !due && f.wantsMessages() {
		f.convert(ctx)
	}
	if c.Quota != nil {
		f.throttle(c.Quota, use)
	}
	use.finish(f)
	f.groupByTopic()
	f.nameLeaders(c)
	// A conversion has its own share, and must not keep its turn while it waits for more.
	if f.conversion == nil {
		if err := c.Reserve(f.replyBytes()); err != nil {
			f.recycle()
			return nil, err
		}
	}
	return f, nil
}

func (f *fetch) topicOf(item *fetchItem) (*replica.Topic, error) {
	if f.request.Version >= 13 {
		return f.broker.replicas.TopicByID(item.topicID)
	}
	return f.broker.replicas.Topic(item.topic)
}

func (f *fetch) lookUp(item *fetchItem) {
	t, err := f.topicOf(item)
	if f.broker.authorizer != nil {
		err = f.authorize(item, t, err)
	}
	if item.err = err; err == nil {
		item.id = kafka.PartitionID{Topic: t.ID, Index: item.index}
		item.partition, item.err = t.Partition(item.index)
	}
}

// sender returns the broker that the request says it is from. A consumer's id is negative.
func (f *fetch) sender() metadata.Member {
	if req := &f.request; req.Version >= 15 {
		return metadata.Member{ID: kafka.NodeID(req.ReplicaState.ID), Epoch: metadata.BrokerEpoch(req.ReplicaState.Epoch)}
	}
	return metadata.Member{ID: kafka.NodeID(f.request.ReplicaID)}
}

// fromFollower takes no client that wants the old formats for one.
func (f *fetch) fromFollower() bool { return f.sender().ID >= 0 && !f.wantsMessages() }

// reader returns the part of a read that is the same for all the partitions.
func (f *fetch) reader() replica.Read {
	req := &f.request
	if f.fromFollower() {
		return replica.Read{FromFollower: true, Follower: f.sender(), Now: time.Now()}
	}
	return replica.Read{AnyReplica: req.Version >= 11, Rack: req.Rack, Committed: req.IsolationLevel == readCommitted}
}

func (f *fetch) view() sessionView {
	r := f.reader()
	return sessionView{metadata: f.broker.controller.Image().Position(), follower: r.Follower, rack: r.Rack, committed: r.Committed, anyReplica: r.AnyReplica}
}

// look finds what there is to send, and reports whether the reply is due.
func (f *fetch) look(ctx context.Context, again bool) (due bool) {
	due = f.read(again)
	// After the read, so that nothing written since a right was taken away gets out.
	if f.broker.authorizer != nil && f.revoke() {
		due = true
	}
	return due && (!f.wantsMessages() || f.convert(ctx))
}

// read finds each partition's batches, and reports whether the reply is due.
func (f *fetch) read(again bool) (due bool) {
	room := min(int(f.request.MaxBytes), f.broker.cfg.FetchMaxBytes)
	read := f.reader()
	read.Again = again
	var total, files, copied, misfits int
	full := func() bool { return files >= maxReplyFiles || copied >= maxReplyCopiedBytes || misfits >= maxMisfits }
	for i := 0; i < len(f.items) || !full() && f.takeBacklog(); i++ {
		item := &f.items[i]
		if item.partition == nil {
			item.result, due = replica.FailedRead(), true
			continue
		}
		read.Position = item.position
		read.MaxBytes, read.AtLeastOne = min(read.MaxBytes, room-total), total == 0
		if full() {
			read.MaxBytes = 0
		}
		item.result, item.err = item.partition.Read(&read)
		result := &item.result
		if total += result.Span.Length; result.Span.Length >= sendFileBytes {
			files++
		} else {
			copied += result.Span.Length
		}
		copied += abortedEntryBytes * len(result.Aborted)
		if item.entry != nil && result.Span.Partial && result.Span.Length == 0 && read.MaxBytes < item.position.MaxBytes {
			misfits++
		}
		// Waiting cannot lengthen a span that a limit has ended.
		due = due || item.redirects() || result.Span.Partial
		if result.Throttled > 0 {
			f.hasten(result.Throttled)
		}
		if read.FromFollower && item.entry != nil && item.told != toldBy(result) {
			f.hasten(newsDelay)
		}
	}
	return due || full() || total >= int(f.request.MinBytes) || len(f.items) == 0 && !f.resting
}

// redirects reports whether the client has to do something else than read on.
func (item *fetchItem) redirects() bool {
	return item.err != nil || item.result.Diverging.End >= 0 || item.result.Nearer != kafka.NoNode
}

func (f *fetch) hasten(d time.Duration) {
	if f.hurry == 0 || d < f.hurry {
		f.hurry = d
	}
}

// wait looks again whenever a partition changes, until the reply is due or the
// time is up.
func (f *fetch) wait(ctx context.Context, use sessionUse) (due bool) {
	w := f.broker.replicas.NewWaiter(time.Now().Add(min(time.Duration(f.request.MaxWaitMillis)*time.Millisecond, maxFetchWait)))
	defer w.Stop()
	if f.resting {
		use.alarm.Watch(w)
		defer use.alarm.Unwatch(w)
	}
	follower := f.fromFollower()
	for i := range f.items {
		f.items[i].partition.Watch(w, follower)
	}
	for {
		if f.resting {
			f.watchChanged(use, w, follower)
		}
		if due = f.look(ctx, true); due {
			break
		}
		if f.hurry > 0 {
			w.Hasten(f.hurry)
		}
		if !w.Wait(ctx) {
			break
		}
	}
	for i := range f.items {
		if p := f.items[i].partition; p != nil {
			p.Unwatch(w)
		}
	}
	return due
}

// watchChanged takes in the session's resting partitions that have changed.
func (f *fetch) watchChanged(use sessionUse, w *replica.Waiter, follower bool) {
	before := len(f.items)
	if use.addChanged(f); len(f.items) == before {
		return
	}
	for i := before; i < len(f.items); i++ {
		if f.lookUp(&f.items[i]); f.items[i].partition != nil {
			f.items[i].partition.Watch(w, follower)
		}
	}
	slices.SortFunc(f.items, func(x, y fetchItem) int { return cmp.Compare(x.turn, y.turn) })
}

// nameLeaders tells the client where to go instead (KIP-951).
func (f *fetch) nameLeaders(c *wire.Client) {
	for i := range f.items {
		item := &f.items[i]
		item.leader = noLeaderHint()
		if item.err != nil && f.request.Version >= 16 && (errors.Is(item.err, kerr.NotLeaderForPartition) || errors.Is(item.err, kerr.FencedLeaderEpoch)) {
			item.leader = f.endpoints.find(f.broker, c, item.id)
		}
	}
}

func (f *fetch) recycle() {
	f.dropConversion()
	f.items, f.endpoints, f.err, f.sessionID, f.hurry, f.resting = reset(f.items), nil, nil, 0, 0, false
	f.client, f.throttleMillis, f.authorizedUnder, f.backlog = nil, 0, nil, backlog{entries: reset(f.backlog.entries)}
	f.broker.fetches.put(f)
}
