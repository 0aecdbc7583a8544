package bulk

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// room is the memory of one write, which is used again.
type room struct {
	partitions []int32 // of each record
	order      []int32 // the records' indexes, partition by partition
	ends       []int32 // of each partition, in order
	builder    record.Builder
	headers    []record.Header
	bytes      []byte
}

// pack returns each record's partition, and the batches. Both are the room's.
func (r *room) pack(l *lane, t topic, records []*kgo.Record, opts Options) (partitions []int32, batches []*batch) {
	known := l.topic(t, opts.Partitioner)
	choose := chooser(known.partitioner, len(t.leaders))
	if opts.Sticky {
		choose = sticking(known.partitioner, choose)
	}
	r.sort(records, choose, len(t.leaders))
	var start int32
	var total int
	free := r.bytes
	for partition, end := range r.ends {
		if start == end {
			continue
		}
		r.builder.Reset()
		r.builder.Codec, r.builder.Producer = opts.Codec, new(l.producer(known, int32(partition)))
		for _, i := range r.order[start:end] {
			r.add(records[i])
		}
		built := r.builder.BuildIn(free)
		batches = append(batches, &batch{partition: int32(partition), bytes: built})
		start, total, free = end, total+len(built), free[min(len(built), len(free)):]
	}
	if total > len(r.bytes) {
		r.bytes = make([]byte, total+total/4)
	}
	return r.partitions, batches
}

func (r *room) add(rec *kgo.Record) {
	r.headers = r.headers[:0]
	for _, h := range rec.Headers {
		r.headers = append(r.headers, record.Header{Key: []byte(h.Key), Value: h.Value})
	}
	r.builder.Add(kafka.Timestamp(rec.Timestamp.UnixMilli()), rec.Key, rec.Value, r.headers...)
}

// sort is a counting sort, which keeps the order within a partition.
func (r *room) sort(records []*kgo.Record, choose func(*kgo.Record) int, partitions int) {
	r.partitions, r.order, r.ends = resized(r.partitions, len(records)), resized(r.order, len(records)), resized(r.ends, partitions)
	clear(r.ends)
	for i, rec := range records {
		r.partitions[i] = int32(choose(rec))
		r.ends[r.partitions[i]]++
	}
	var start int32
	for partition, count := range r.ends {
		r.ends[partition], start = start, start+count
	}
	for i, partition := range r.partitions {
		r.order[r.ends[partition]] = int32(i)
		r.ends[partition]++
	}
}

func resized(s []int32, n int) []int32 { return slices.Grow(s[:0], n)[:n] }

func chooser(p kgo.TopicPartitioner, partitions int) func(*kgo.Record) int {
	byBackup, adaptive := p.(kgo.TopicBackupPartitioner)
	if !adaptive {
		return func(r *kgo.Record) int { return p.Partition(r, partitions) }
	}
	queues := new(emptyQueues)
	return func(r *kgo.Record) int {
		*queues = emptyQueues(partitions)
		return byBackup.PartitionByBackup(r, partitions, queues)
	}
}

// sticking sends all records that may go anywhere after the first of them. The
// partitioner still sees each, so that it has moved on by the next write.
func sticking(p kgo.TopicPartitioner, choose func(*kgo.Record) int) func(*kgo.Record) int {
	first := -1
	return func(r *kgo.Record) int {
		chosen := choose(r)
		if p.RequiresConsistency(r) {
			return chosen
		}
		if first < 0 {
			first = chosen
		}
		return first
	}
}

// emptyQueues tells a partitioner that nothing waits for any of so many partitions.
type emptyQueues int

func (q *emptyQueues) Next() (partition int, waiting int64) {
	*q--
	return int(*q), 0
}

func (q *emptyQueues) Rem() int { return int(*q) }
