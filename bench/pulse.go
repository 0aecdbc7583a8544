//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// The client's waits, short enough to show the servers' own.
const (
	produceTimeout  = 300 * time.Millisecond
	timeoutOverhead = 200 * time.Millisecond // added to that, and all that other requests get
	retryPause      = 10 * time.Millisecond
)

// A pulse writes to every partition of a topic at an interval, one record at a
// time, and keeps the longest gap between two acknowledgements in a partition.
type pulse struct {
	topic  *topic
	client *kgo.Client
	stop   func()

	mu         sync.Mutex
	partitions []beat
	longest    time.Duration
	err        error
}

// A beat is one partition's state.
type beat struct {
	inFlight     bool
	acknowledged int64
	at           time.Time // of the last acknowledgement
}

func (t *topic) startPulse(ctx context.Context, interval time.Duration) (*pulse, error) {
	client, err := t.node.newClient(
		kgo.DefaultProduceTopic(t.name),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerLinger(0),
		kgo.StopProducerOnDataLossDetected(),
		kgo.ProduceRequestTimeout(produceTimeout),
		kgo.RequestTimeoutOverhead(timeoutOverhead),
		kgo.DialTimeout(timeoutOverhead),
		kgo.MetadataMinAge(retryPause),
		kgo.RetryBackoffFn(func(int) time.Duration { return retryPause }),
	)
	if err != nil {
		return nil, err
	}
	p := &pulse{topic: t, client: client, partitions: make([]beat, t.partitions)}
	ticking, cancel := context.WithCancel(ctx)
	var ticker sync.WaitGroup
	p.stop = func() { cancel(); ticker.Wait() }
	ticker.Go(func() {
		for pause(ticking, interval) == nil {
			for _, record := range p.due() {
				client.Produce(ctx, record, p.done)
			}
		}
	})
	return p, nil
}

func (p *pulse) close() {
	p.stop()
	p.client.Close()
}

func (p *pulse) value(partition int32, offset int64) []byte {
	t := p.topic
	return t.corpus.value(offset*t.partitions+int64(partition), t.recordBytes)
}

// due returns the next record of each partition that has none in flight.
func (p *pulse) due() (records []*kgo.Record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range p.partitions {
		if b := &p.partitions[i]; !b.inFlight {
			b.inFlight = true
			records = append(records, &kgo.Record{Partition: int32(i), Value: p.value(int32(i), b.acknowledged)})
		}
	}
	return records
}

func (p *pulse) done(r *kgo.Record, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	b, now := &p.partitions[r.Partition], time.Now()
	if err == nil && r.Offset != b.acknowledged {
		err = fmt.Errorf("record %d was acknowledged at offset %d", b.acknowledged, r.Offset)
	}
	if err != nil {
		p.err = fmt.Errorf("producing to partition %d: %w", r.Partition, err)
		return
	}
	if b.acknowledged > 0 {
		p.longest = max(p.longest, now.Sub(b.at))
	}
	*b = beat{acknowledged: b.acknowledged + 1, at: now}
}

func (p *pulse) state() ([]beat, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.partitions), p.err
}

// awaitWrites waits until every partition has acknowledged records that were
// sent after the call. One would not do: it may have been on its way.
func (p *pulse) awaitWrites(ctx context.Context) error {
	const enough = 3
	before, err := p.state()
	for now, i := before, 0; i < len(before) && err == nil; {
		if now[i].acknowledged >= before[i].acknowledged+enough {
			i++
			continue
		}
		if err := pause(ctx, retryPause); err != nil {
			return fmt.Errorf("waiting for partition %d to take writes: %w", i, err)
		}
		now, err = p.state()
	}
	return err
}

// longestGap returns the longest gap from just before work until just after it.
func (p *pulse) longestGap(ctx context.Context, work func() error) (time.Duration, error) {
	if err := p.awaitWrites(ctx); err != nil {
		return 0, err
	}
	p.takeLongest()
	if err := work(); err != nil {
		return 0, err
	}
	err := p.awaitWrites(ctx)
	return p.takeLongest(), err
}

func (p *pulse) takeLongest() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	longest := p.longest
	p.longest = 0
	return longest
}

// verify ends the writing. The topic must hold the acknowledged records, whose
// number it returns, and no others.
func (p *pulse) verify(ctx context.Context) (total int64, err error) {
	p.stop()
	if err := p.client.Flush(ctx); err != nil {
		return 0, err
	}
	beats, err := p.state()
	if err != nil {
		return 0, err
	}
	c, err := p.topic.newConsumer()
	if err != nil {
		return 0, err
	}
	defer c.Close()
	ends, err := kadm.NewClient(c.Client).ListEndOffsets(ctx, p.topic.name)
	if err != nil {
		return 0, err
	}
	for i, b := range beats {
		end := ends[p.topic.name][int32(i)]
		if end.Err != nil {
			return 0, fmt.Errorf("listing the end of partition %d: %w", i, end.Err)
		}
		if end.Offset != b.acknowledged {
			return 0, fmt.Errorf("partition %d holds %d records, but %d were acknowledged", i, end.Offset, b.acknowledged)
		}
		total += b.acknowledged
	}
	return total, c.readUpTo(ctx, total, nil)
}
