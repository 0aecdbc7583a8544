package ops

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// deliveryTimeout rides out a broker's restart, and then gives a record up.
	deliveryTimeout = 15 * time.Second
	// creationPatience is how long a topic may take to appear on first use.
	creationPatience = 2 * time.Second

	// The bounds on a batch, between which the topic's max.message.bytes decides.
	minBatchBytes, maxBatchBytes = 512, 64 << 20
	// batchOverheadBytes covers the headers of a batch and of one record in it.
	batchOverheadBytes = 96
	// headerOverheadBytes covers the two lengths in a record's header.
	headerOverheadBytes = 10
)

// ProducerOptions says where and how to send records.
type ProducerOptions struct {
	Topic string
	// Partition is [AnyPartition] to choose as Kafka's Java client does.
	Partition int32
	Acks      kgo.Acks
	Codec     kgo.CompressionCodec
	// Headers go on every record.
	Headers []kgo.RecordHeader
}

// Producer sends numbered records to one topic.
type Producer struct {
	options  ProducerOptions
	client   *kgo.Client
	maxBytes int
	failed   chan struct{}

	mu     sync.Mutex
	result Delivery
}

// Delivery says what became of the records sent.
type Delivery struct {
	Stored, Failed int64
	// FirstFailed is the lowest number of a failed record, and Err its cause.
	FirstFailed int64
	Err         error
}

// NewProducer has the broker create the topic if it does not exist.
func (c *Cluster) NewProducer(ctx context.Context, o ProducerOptions) (*Producer, error) {
	topic, err := c.awaitTopic(ctx, o.Topic, true, creationPatience)
	if IsMissing(err) {
		return nil, fmt.Errorf("%w, and the broker does not create topics on first use", err)
	}
	if err != nil {
		return nil, err
	}
	batchBytes, err := c.batchBytes(ctx, o.Topic)
	if err != nil {
		return nil, err
	}
	opts := []kgo.Opt{
		kgo.RequiredAcks(o.Acks),
		kgo.ProducerBatchCompression(o.Codec),
		kgo.ProducerBatchMaxBytes(int32(batchBytes)),
		kgo.MaxBufferedBytes(max(2*batchBytes, 16<<20)),
		kgo.RecordDeliveryTimeout(deliveryTimeout),
		// A failed record is reported and never sent again, so this adds no duplicates.
		kgo.AllowIdempotentProduceCancellation(),
	}
	if o.Acks != kgo.AllISRAcks() {
		opts = append(opts, kgo.DisableIdempotentWrite())
	}
	if o.Partition != AnyPartition {
		if err := checkPartition(o.Topic, o.Partition, len(topic.Partitions)); err != nil {
			return nil, err
		}
		opts = append(opts, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	}
	p := &Producer{options: o, maxBytes: batchBytes - batchOverheadBytes, failed: make(chan struct{})}
	for _, h := range o.Headers {
		p.maxBytes -= len(h.Key) + len(h.Value) + headerOverheadBytes
	}
	if p.maxBytes < 0 {
		return nil, fmt.Errorf("the headers alone are more than the %d bytes that %q takes", batchBytes, o.Topic)
	}
	p.client, err = c.newClient(opts...)
	return p, err
}

func (c *Cluster) batchBytes(ctx context.Context, topic string) (int, error) {
	configs, err := c.topicConfigs(ctx, topic)
	if err != nil {
		return 0, err
	}
	for _, entry := range configs {
		if n, err := strconv.Atoi(entry.MaybeValue()); entry.Key == "max.message.bytes" && err == nil {
			return min(max(n, minBatchBytes), maxBatchBytes), nil
		}
	}
	return 0, fmt.Errorf("the broker gives no max.message.bytes for %q", topic)
}

// MaxRecordBytes is the most that a key and a value may hold together.
func (p *Producer) MaxRecordBytes() int { return p.maxBytes }

// Send queues a record, and waits while the queue is full. It keeps key and value.
func (p *Producer) Send(number int64, key, value []byte) {
	record := &kgo.Record{Topic: p.options.Topic, Partition: p.options.Partition, Key: key, Value: value, Headers: p.options.Headers}
	// What has been queued is delivered even if the user interrupts the reading.
	p.client.Produce(context.Background(), record, func(_ *kgo.Record, err error) { p.settle(number, err) })
}

func (p *Producer) settle(number int64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.result.Stored++
		return
	}
	if p.result.Failed++; p.result.Failed == 1 {
		close(p.failed)
	} else if number > p.result.FirstFailed {
		return
	}
	if errors.Is(err, kgo.ErrRecordTimeout) {
		err = fmt.Errorf("not acknowledged within %v: %w", deliveryTimeout, err)
	}
	if errors.Is(err, kerr.InvalidRecord) {
		err = explained(err, "the broker refused it or a record near it; a compacted topic needs keys")
	}
	p.result.FirstFailed, p.result.Err = number, err
}

// Failed is closed once a record has failed.
func (p *Producer) Failed() <-chan struct{} { return p.failed }

// Close waits until every record is stored or has failed.
func (p *Producer) Close() Delivery {
	_ = p.client.Flush(context.Background()) // fails only with its context
	p.client.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.result
}
