// Package bulk stores many records of one topic as batches of their own. It is a
// shortcut beside a Kafka client's producer, whose locks and callbacks for each record
// cost more than all else in a large request. It takes only the plain case, and hands
// back whatever it has surely not stored.
package bulk

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/record"
)

const (
	// MinRecords is the least that is worth batches of its own. Fewer are better off
	// sharing the client's with other requests.
	MinRecords = 200
	// maxLanes is how many writes may be under way. Further ones are handed back.
	maxLanes = 16
)

// Options are the producer's settings.
type Options struct {
	Codec record.Codec
	// Partitioner must give the partition of a record that names one.
	Partitioner kgo.Partitioner
	// Sticky keeps the records that may go to any partition in one batch. Each further
	// batch would cost the broker a sync.
	Sticky bool
	// BatchBytes bounds what is sent at once, before compression.
	BatchBytes int
	// Size returns at least what a record takes in a batch of its own.
	Size func(*kgo.Record) int
	// RequestTimeout is how long a broker may wait for its followers.
	RequestTimeout time.Duration
	// MetadataAge is how long a topic's leaders are believed.
	MetadataAge time.Duration
}

// Writer is safe for concurrent use.
type Writer struct {
	client *kgo.Client
	opts   Options
	rooms  sync.Pool

	mu   sync.Mutex
	idle []*lane // the last is the one used last, so that few producer ids are in use
}

// NewWriter sends through a client that waits for all in-sync replicas.
func NewWriter(client *kgo.Client, opts Options) *Writer {
	w := &Writer{client: client, opts: opts}
	w.rooms.New = func() any { return new(room) }
	for range maxLanes {
		w.idle = append(w.idle, new(lane))
	}
	return w
}

// Write stores records of one topic, each within BatchBytes, and gives them their
// partitions and offsets. It calls doubt for those that may or may not be stored. The
// rest it returns unchanged and in order: no later record of their partition is stored.
func (w *Writer) Write(ctx context.Context, records []*kgo.Record, doubt func(*kgo.Record, error)) (left []*kgo.Record) {
	if len(records) < MinRecords {
		return records
	}
	l := w.takeLane()
	if l == nil {
		return records
	}
	defer w.returnLane(l)
	t, err := w.describe(ctx, records[0].Topic, w.opts.MetadataAge)
	if err == nil && !t.takes(records) {
		t, err = w.describe(ctx, t.name, longestPause)
	}
	if err != nil || !t.takes(records) {
		return records
	}
	for len(records) > 0 && len(left) == 0 && l.open(ctx, w.client) == nil {
		count := w.fitting(records)
		left, records = w.writeOnce(ctx, l, t, records[:count], doubt), records[count:]
	}
	return append(left, records...)
}

func (w *Writer) takeLane() (l *lane) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if last := len(w.idle) - 1; last >= 0 {
		l, w.idle = w.idle[last], w.idle[:last]
	}
	return l
}

func (w *Writer) returnLane(l *lane) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.idle = append(w.idle, l)
}

// fitting counts the records that make one batch, should they all go to one partition.
func (w *Writer) fitting(records []*kgo.Record) int {
	// A record takes at most recordOverhead beside what it takes as a batch's first.
	const recordOverhead = 16
	bytes := record.HeaderSize
	for i, r := range records {
		if bytes += w.opts.Size(r) - record.HeaderSize + recordOverhead; bytes > w.opts.BatchBytes {
			return max(i, 1)
		}
	}
	return len(records)
}

// writeOnce sends one batch to each partition that has records.
func (w *Writer) writeOnce(ctx context.Context, l *lane, t topic, records []*kgo.Record, doubt func(*kgo.Record, error)) (left []*kgo.Record) {
	r := w.rooms.Get().(*room)
	partitions, batches := r.pack(l, t, records, w.opts)
	w.deliver(ctx, t, batches)
	byPartition := make([]*batch, len(t.leaders))
	for _, b := range batches {
		byPartition[b.partition] = b
		l.note(t, b)
	}
	for i, rec := range records {
		switch b := byPartition[partitions[i]]; b.state {
		case stored:
			rec.Partition, rec.Offset = b.partition, b.offset
			b.offset++
		case refused:
			left = append(left, rec)
		default:
			doubt(rec, b.doubt())
		}
	}
	// After a failure the client may still be reading the batches.
	if !slices.ContainsFunc(batches, func(b *batch) bool { return b.doubted }) {
		w.rooms.Put(r)
	}
	return left
}

// topic is what the cluster has said of one.
type topic struct {
	topicKey
	leaders []int32 // by partition, and negative where there is none
}

type topicKey struct {
	name string
	id   [16]byte
}

func (w *Writer) describe(ctx context.Context, name string, maxAge time.Duration) (topic, error) {
	resp, err := w.client.RequestCachedMetadata(ctx, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}}, maxAge)
	if err != nil {
		return topic{}, err
	}
	t := topic{topicKey: topicKey{name: name}}
	for _, found := range resp.Topics {
		t.id, t.leaders = found.TopicID, slices.Repeat([]int32{-1}, len(found.Partitions))
		for _, p := range found.Partitions {
			if p.Partition >= 0 && int(p.Partition) < len(t.leaders) {
				t.leaders[p.Partition] = p.Leader
			}
		}
	}
	return t, nil
}

// takes reports whether every partition has a leader, and none is named that is not there.
func (t topic) takes(records []*kgo.Record) bool {
	return len(t.leaders) > 0 && slices.Min(t.leaders) >= 0 &&
		!slices.ContainsFunc(records, func(r *kgo.Record) bool { return int(r.Partition) >= len(t.leaders) })
}
