package broker

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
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
	// maxFetchWait bounds how long a request holds a connection that may be dead.
	maxFetchWait = 5 * time.Minute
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
	read replica.Read
}

// fetchItem is one partition of a fetch, with what was found.
type fetchItem struct {
	fetchAsk
	entry     *sessionEntry
	partition *replica.Partition
	result    replica.ReadResult
	err       error
}

// fetch is a Fetch request from its decoding until its reply has left.
type fetch struct {
	broker    *Broker
	request   kmsg.FetchRequest
	items     []fetchItem
	err       error // for the request as a whole
	sessionID int32
	endpoints []kmsg.FetchResponseBroker
}

// fetch serves Fetch.
//
// v4 is the first with record batches. v7 adds sessions, v9 the current leader
// epoch, v12 the check for a diverged history, v13 topic ids, and v16 the
// addresses of new leaders.
func (b *Broker) fetch(ctx context.Context, c *wire.Client, version int16, body []byte) (wire.Reply, error) {
	f := b.fetches.get()
	f.broker = b
	f.request = kmsg.FetchRequest{Version: version, Topics: f.request.Topics[:0]}
	if err := f.request.ReadFrom(body); err != nil {
		f.recycle()
		return nil, err
	}
	use, err := b.sessions.begin(f)
	if f.err = err; err != nil {
		return f, nil
	}
	for i := range f.items {
		f.items[i].partition, f.items[i].err = f.lookUp(f.items[i].fetchKey)
	}
	if !f.read() && f.request.MaxWaitMillis > 0 {
		f.wait(ctx)
	}
	use.finish(f)
	f.groupByTopic()
	f.addEndpoints(c)
	return f, nil
}

func (f *fetch) lookUp(key fetchKey) (*replica.Partition, error) {
	if f.request.Version < 13 {
		return f.broker.replicas.Partition(key.topic, key.index)
	}
	t, err := f.broker.replicas.TopicByID(key.topicID)
	if err != nil {
		return nil, err
	}
	return t.Partition(key.index)
}

// fromReplica reports whether the request claims to come from another broker.
func (f *fetch) fromReplica() bool {
	if f.request.Version >= 15 {
		return f.request.ReplicaState.ID >= 0
	}
	return f.request.ReplicaID >= 0
}

// read finds each partition's batches, and reports whether the reply is due.
func (f *fetch) read() (due bool) {
	room := min(int(f.request.MaxBytes), f.broker.cfg.FetchMaxBytes)
	var total, files, copied int
	for i := range f.items {
		item := &f.items[i]
		if item.partition == nil {
			item.result, due = replica.FailedRead(), true
			continue
		}
		read := item.read
		read.MaxBytes, read.AtLeastOne = min(read.MaxBytes, room-total), total == 0
		if files >= maxReplyFiles || copied >= maxReplyCopiedBytes {
			read.MaxBytes = 0
		}
		if item.result, item.err = replica.FailedRead(), kerr.NotLeaderForPartition; !f.fromReplica() {
			item.result, item.err = item.partition.Read(read)
		}
		span := item.result.Span
		if total += span.Length; span.Length >= sendFileBytes {
			files++
		} else {
			copied += span.Length
		}
		// Waiting cannot lengthen a span that a limit has ended.
		due = due || item.err != nil || item.result.Diverging.End >= 0 || span.Partial
	}
	return due || total >= int(f.request.MinBytes) || len(f.items) == 0
}

// wait reads again whenever a partition changes, until the reply is due.
func (f *fetch) wait(ctx context.Context) {
	w := replica.NewWaiter(time.Now().Add(min(time.Duration(f.request.MaxWaitMillis)*time.Millisecond, maxFetchWait)))
	defer w.Stop()
	for i := range f.items {
		f.items[i].partition.Watch(w)
	}
	for !f.read() && w.Wait(ctx) {
		continue
	}
	for i := range f.items {
		f.items[i].partition.Unwatch(w)
	}
}

// movedLeader reports whether the error asks the client to find the leader anew.
func (item *fetchItem) movedLeader() bool {
	return item.partition != nil && (errors.Is(item.err, kerr.NotLeaderForPartition) || errors.Is(item.err, kerr.FencedLeaderEpoch))
}

// addEndpoints lists the leaders that the reply points the client to (KIP-951).
func (f *fetch) addEndpoints(c *wire.Client) {
	if f.request.Version < 16 {
		return
	}
	var named map[kafka.NodeID]bool
	for i := range f.items {
		if !f.items[i].movedLeader() {
			continue
		}
		id, _ := f.items[i].partition.Leader()
		if host, port, ok := f.broker.endpoint(c, id); ok && !named[id] {
			if named == nil {
				named = map[kafka.NodeID]bool{}
			}
			named[id] = true
			f.endpoints = append(f.endpoints, kmsg.FetchResponseBroker{NodeID: int32(id), Host: host, Port: port})
		}
	}
}

func (f *fetch) recycle() {
	f.items, f.endpoints, f.err, f.sessionID = reset(f.items), nil, nil, 0
	f.broker.fetches.put(f)
}
