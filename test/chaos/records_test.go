package chaos

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A writer is an idempotent producer with acks=all. The bytes of each of its
// records follow from the record's number in its partition.
type writer struct {
	id                 byte
	minBytes, maxBytes int
	interval           time.Duration // between two records
	client             *kgo.Client
	room               chan struct{} // holds a token for each record in flight
	sent               [partitions]int

	mu      sync.Mutex
	offsets [partitions][]int64 // as acknowledged, by record number
	err     error
}

func newWriter(t *testing.T, server target, id byte, minBytes, maxBytes int) *writer {
	return &writer{
		id: id, minBytes: minBytes, maxBytes: maxBytes, room: make(chan struct{}, 12),
		client: newClient(t, server,
			kgo.RequiredAcks(kgo.AllISRAcks()),
			kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.ProducerBatchCompression(kgo.NoCompression()),
			kgo.ProducerLinger(0),
			kgo.ProducerBatchMaxBytes(int32(2*maxBytes+512)), // keeps several requests in flight
			kgo.StopProducerOnDataLossDetected(),
		),
	}
}

func (w *writer) record(partition int32, number int) *kgo.Record {
	key := fmt.Appendf([]byte{w.id}, "/%d/%d", partition, number)
	var seed [32]byte
	copy(seed[:], key)
	random := rand.NewChaCha8(seed)
	value := make([]byte, w.minBytes+rand.New(random).IntN(w.maxBytes-w.minBytes))
	_, _ = random.Read(value)
	return &kgo.Record{Topic: topic, Partition: partition, Key: key, Value: value}
}

// write produces until ctx ends. Records then in flight stay in flight.
func (w *writer) write(ctx context.Context) {
	for partition := int32(0); ctx.Err() == nil; partition = (partition + 1) % partitions {
		select {
		case w.room <- struct{}{}:
		case <-ctx.Done():
			return
		}
		w.client.Produce(context.Background(), w.record(partition, w.sent[partition]), w.done)
		w.sent[partition]++
		time.Sleep(w.interval)
	}
}

// done is called in order within a partition.
func (w *writer) done(r *kgo.Record, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		w.offsets[r.Partition] = append(w.offsets[r.Partition], r.Offset)
	} else if w.err == nil {
		w.err = fmt.Errorf("producing %q: %w", r.Key, err)
	}
	<-w.room
}

func (w *writer) failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

func (w *writer) acknowledged() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	total := 0
	for _, offsets := range &w.offsets {
		total += len(offsets)
	}
	return total
}

func (w *writer) awaitMore(ctx context.Context, t *testing.T, count int) {
	t.Helper()
	for goal := w.acknowledged() + count; w.acknowledged() < goal; time.Sleep(time.Millisecond) {
		check(t, w.failure())
		check(t, ctx.Err())
	}
}

// awaitEverywhere waits until each partition has acknowledged a record that was
// sent after the call.
func (w *writer) awaitEverywhere(ctx context.Context, t *testing.T) {
	t.Helper()
	// The partitions take turns, so none of them is further behind than the records in flight.
	w.awaitMore(ctx, t, (partitions+1)*(cap(w.room)+1))
}

func (w *writer) flush(t *testing.T) {
	t.Helper()
	check(t, w.client.Flush(patiently(t)))
	check(t, w.failure())
}

// A reader checks the topic against what the writers were told, from where it last stopped.
type reader struct {
	writers []*writer
	next    [partitions]int64  // the next offset
	numbers [2][partitions]int // each writer's next record
}

// verify needs the writers flushed. The topic must hold exactly their records:
// each once, in order, at the offset that was acknowledged.
func (r *reader) verify(t *testing.T, server target) {
	t.Helper()
	from := map[int32]kgo.Offset{}
	var ends [partitions]int64
	for partition := range int32(partitions) {
		from[partition] = kgo.NewOffset().At(r.next[partition])
		for _, w := range r.writers {
			ends[partition] += int64(w.sent[partition])
		}
	}
	ctx := patiently(t)
	client := newClient(t, server, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: from}), kgo.ConsumeResetOffset(kgo.NoResetOffset()))
	defer client.Close()

	listed, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	check(t, err)
	check(t, listed.Error())
	for partition, end := range ends {
		if got := listed[topic][int32(partition)].Offset; got != end {
			t.Fatalf("partition %d holds %d records, but %d were acknowledged", partition, got, end)
		}
	}
	for r.next != ends {
		fetches := client.PollFetches(ctx)
		check(t, fetches.Err())
		fetches.EachRecord(func(got *kgo.Record) { r.verifyRecord(t, got) })
	}
}

func (r *reader) verifyRecord(t *testing.T, got *kgo.Record) {
	t.Helper()
	partition, w := got.Partition, r.writers[got.Key[0]]
	number := r.numbers[w.id][partition]
	switch want := w.record(partition, number); {
	case got.Offset != r.next[partition]:
		t.Fatalf("partition %d: offset %d comes where %d should", partition, got.Offset, r.next[partition])
	case !bytes.Equal(got.Key, want.Key):
		t.Fatalf("partition %d, offset %d: record %q comes where %q should", partition, got.Offset, got.Key, want.Key)
	case !bytes.Equal(got.Value, want.Value):
		t.Fatalf("partition %d, offset %d: the value of %q has changed", partition, got.Offset, got.Key)
	case got.Offset != w.offsets[partition][number]:
		t.Fatalf("partition %d: %q is at offset %d, but was acknowledged at %d", partition, got.Key, got.Offset, w.offsets[partition][number])
	}
	r.next[partition]++
	r.numbers[w.id][partition]++
}
