//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/test/harness"
)

// A line is an idempotent producer on a bare connection, which sends one record
// a partition in each request and waits for the reply. A full client would take
// more of the cores than the server does.
type line struct {
	*harness.Conn
	builder record.Builder
}

func dialLine(ctx context.Context, addr string) (*line, error) {
	conn, err := harness.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	l := &line{Conn: conn}
	err = retried(ctx, func() error {
		req := kmsg.NewPtrInitProducerIDRequest()
		req.Version = 4
		resp, err := req.RequestWith(ctx, conn)
		if err != nil {
			return err
		}
		l.builder.Producer = &record.Producer{ID: kafka.ProducerID(resp.ProducerID), Epoch: kafka.ProducerEpoch(resp.ProducerEpoch)}
		return kerr.ErrorForCode(resp.ErrorCode)
	})
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return l, nil
}

// retried repeats try while a server says that it may yet succeed.
func retried(ctx context.Context, try func() error) error {
	for began := time.Now(); ; {
		err := try()
		if !kerr.IsRetriable(err) || time.Since(began) > turnTimeout {
			return err
		}
		if interrupted := pause(ctx, max(time.Millisecond, time.Since(began)/20)); interrupted != nil {
			return errors.Join(interrupted, err)
		}
	}
}

// produceEach writes the record at offset to each partition from first up to end.
func (t *topic) produceEach(ctx context.Context, l *line, first, end int32, offset int64) error {
	req := kmsg.NewPtrProduceRequest()
	req.Version, req.Acks, req.TimeoutMillis = 11, -1, int32(turnTimeout.Milliseconds())
	req.Topics = []kmsg.ProduceRequestTopic{{Topic: t.name}}
	l.builder.Producer.BaseSequence = int32(offset)
	for partition := first; partition < end; partition++ {
		l.builder.Reset()
		l.builder.Add(kafka.Timestamp(time.Now().UnixMilli()), nil, t.valueAt(partition, offset))
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Partition: partition, Records: l.builder.Build()})
	}
	resp, err := req.RequestWith(ctx, l)
	if err != nil {
		return err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != int(end-first) {
		return errors.New("a produce's reply lacks a partition")
	}
	for _, reply := range resp.Topics[0].Partitions {
		if err := kerr.ErrorForCode(reply.ErrorCode); err != nil {
			return fmt.Errorf("producing: %w", err)
		}
		if reply.BaseOffset != offset {
			return fmt.Errorf("partition %d gave offset %d where %d was due", reply.Partition, reply.BaseOffset, offset)
		}
	}
	return nil
}

func (t *topic) valueAt(partition int32, offset int64) []byte {
	return t.corpus.value(offset*t.partitions+int64(partition), t.recordBytes)
}

// fetchEach fetches the batch that holds an offset from each partition from first
// up to end, and checks the record.
func (t *topic) fetchEach(ctx context.Context, conn *harness.Conn, first, end int32, offset int64) error {
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.MinBytes, req.MaxWaitMillis = 12, 1, 10_000
	req.Topics = []kmsg.FetchRequestTopic{{Topic: t.name}}
	for partition := first; partition < end; partition++ {
		wanted := kmsg.NewFetchRequestTopicPartition()
		wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, offset, smallBatchBytes
		if end-first == 1 {
			wanted.PartitionMaxBytes = 1 // the first batch of a reply comes whole
		}
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, wanted)
	}
	resp, err := req.RequestWith(ctx, conn)
	if err != nil {
		return err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != int(end-first) {
		return errors.Join(errors.New("a fetch's reply lacks a partition"), kerr.ErrorForCode(resp.ErrorCode))
	}
	for _, reply := range resp.Topics[0].Partitions {
		if err := kerr.ErrorForCode(reply.ErrorCode); err != nil {
			return fmt.Errorf("fetching offset %d: %w", offset, err)
		}
		if !startsWithRecord(reply.RecordBatches, offset, t.valueAt(reply.Partition, offset)) {
			return fmt.Errorf("a fetch at offset %d of partition %d did not return the record that was sent", offset, reply.Partition)
		}
	}
	return nil
}

// startsWithRecord reports whether the first of the batches has the record.
func startsWithRecord(batches record.Batch, offset int64, value []byte) (found bool) {
	if len(batches) < record.HeaderSize || batches.Size() > len(batches) {
		return false
	}
	_ = batches[:batches.Size()].Each(func(r record.Record) error { // an unreadable batch leaves found false
		found = found || int64(r.Offset) == offset && bytes.Equal(r.Value, value)
		return nil
	})
	return found
}

// lines are a connection for each partition of a topic, to its leader.
type lines struct {
	topic *topic
	all   []*line
	end   int64 // the next offset of every partition
}

// dialLines returns lines that have each written a record.
func (t *topic) dialLines(ctx context.Context) (*lines, error) {
	leaders, err := t.leaders(ctx)
	if err != nil {
		return nil, err
	}
	l := &lines{topic: t, all: make([]*line, t.partitions), end: 1}
	err = atOnce(len(l.all), func(i int) (err error) {
		if l.all[i], err = dialLine(ctx, leaders[int32(i)]); err != nil {
			return err
		}
		return retried(ctx, func() error { return t.produceEach(ctx, l.all[i], int32(i), int32(i)+1, 0) })
	})
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

// leaders returns the address of each partition's leader.
func (t *topic) leaders(ctx context.Context) (map[int32]string, error) {
	leaders := map[int32]string{}
	return leaders, retried(ctx, func() error {
		view, err := t.node.Metadata(ctx)
		if err != nil {
			return err
		}
		addrs := map[int32]string{}
		for _, broker := range view.Brokers {
			addrs[broker.NodeID] = fmt.Sprintf("%s:%d", broker.Host, broker.Port)
		}
		for _, topic := range view.Topics {
			for _, p := range topic.Partitions {
				if addr := addrs[p.Leader]; *topic.Topic == t.name && addr != "" {
					leaders[p.Partition] = addr
				}
			}
		}
		if len(leaders) < int(t.partitions) {
			return kerr.LeaderNotAvailable
		}
		return nil
	})
}

func (l *lines) close() {
	for _, line := range l.all {
		if line != nil {
			_ = line.Close() // every request has had its reply
		}
	}
}

// exchange has each line write so many records, and then read them, one by one.
func (l *lines) exchange(ctx context.Context, each int64) ([]stretch, error) {
	t, first := l.topic, l.end
	l.end += each
	timed := func(verb string, request func(line *line, partition int32, offset int64) error) (s stretch, err error) {
		s = stretch{verb: verb, requests: each * t.partitions, bytes: each * t.partitions * t.recordBytes}
		s.cost, err = costOf(ctx, t.node.pids(), func() error {
			return atOnce(len(l.all), func(i int) (err error) {
				for offset := first; offset < l.end && err == nil; offset++ {
					err = request(l.all[i], int32(i), offset)
				}
				return err
			})
		})
		return s, err
	}
	in, err := timed(toProduce, func(line *line, p int32, offset int64) error { return t.produceEach(ctx, line, p, p+1, offset) })
	if err != nil {
		return nil, err
	}
	out, err := timed(toConsume, func(line *line, p int32, offset int64) error { return t.fetchEach(ctx, line.Conn, p, p+1, offset) })
	return []stretch{in, out}, err
}

func (b *bench) transferSingleRecords(ctx context.Context, t *topic) (stretches []stretch, err error) {
	l, err := t.dialLines(ctx)
	if err != nil {
		return nil, err
	}
	defer l.close()
	records := b.turnRecords(t.workload)
	const roomPerRecord = 1024 // for its batch's header, and its share of a journal's frame
	err = b.supplied(ctx, t.node, records*roomPerRecord, func() (err error) {
		stretches, err = l.exchange(ctx, records/t.partitions)
		return err
	})
	return stretches, err
}
