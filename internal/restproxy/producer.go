package restproxy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/restproxy/bulk"
	"github.com/klamm-io/klamm/internal/web"
)

// producer sends the records of all requests, which share its batches.
type producer struct {
	producerSettings
	stored, failed atomic.Int64

	mu      sync.Mutex
	current *sender
	closing sync.WaitGroup
}

// sender is one life of the producer's clients. A client cannot follow a topic that
// is deleted and made again. Having it forget a topic would start the sequence
// numbers anew under the same producer id, so a new client takes its place.
type sender struct {
	shared *kgo.Client
	// bulk is nil unless writes are idempotent and retried until their time is up.
	bulk  *bulk.Writer
	users sync.WaitGroup
	// partitions has the count for each topic that is known to exist. The producer's mu guards it.
	partitions map[string]int

	// alone serves one request at a time, whose batches therefore have no other's records.
	alone     *kgo.Client
	aloneTurn *semaphore.Weighted
}

func openProducer(s producerSettings) (p *producer, err error) {
	p = &producer{producerSettings: s}
	if p.current, err = p.newSender(); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *producer) newSender() (s *sender, err error) {
	s = &sender{partitions: map[string]int{}, aloneTurn: semaphore.NewWeighted(1)}
	if s.shared, err = kgo.NewClient(p.options...); err != nil {
		return nil, err
	}
	if s.alone, err = kgo.NewClient(p.options...); err != nil {
		s.shared.Close()
		return nil, err
	}
	if p.bulk != nil && s.shared.OptValue(kgo.DisableIdempotentWrite) == false {
		opts := *p.bulk
		opts.RequestTimeout, _ = s.shared.OptValue(kgo.ProduceRequestTimeout).(time.Duration)
		opts.MetadataAge, _ = s.shared.OptValue(kgo.MetadataMaxAge).(time.Duration)
		s.bulk = bulk.NewWriter(s.shared, opts)
	}
	return s, nil
}

func (s *sender) close() {
	s.users.Wait()
	s.shared.Close()
	s.alone.Close()
}

func (p *producer) close() {
	p.current.close()
	p.closing.Wait()
}

// borrow returns the sender, whose users the caller is then among, and what it knows of a topic.
func (p *producer) borrow(topic string) (s *sender, partitions int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.current.users.Add(1)
	return p.current, p.current.partitions[topic]
}

func (p *producer) replace(old *sender) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != old {
		return nil
	}
	fresh, err := p.newSender()
	if err == nil {
		p.current = fresh
		p.closing.Go(old.close)
	}
	return err
}

// destination is where a request's records go. The partition may be [client.AnyPartition].
type destination struct {
	producer  *producer
	topic     string
	partition int32
}

// check fails as sending would if the topic or the partition is not there.
func (d destination) check(ctx context.Context) (err error) {
	s, count := d.producer.borrow(d.topic)
	defer s.users.Done()
	if count == 0 || int(d.partition) >= count {
		count, err = d.producer.awaitTopic(ctx, s, d.topic)
	}
	if err == nil && int(d.partition) >= count {
		return noPartition(codeNoPartition, d.topic, strconv.Itoa(int(d.partition)), count)
	}
	return err
}

// failures has the cause for each record that is not known to be stored.
type failures map[*kgo.Record]error

// send gives each record its partition and offset, or a failure. An error is
// the failure of them all, and then nothing is stored.
func (p *producer) send(ctx context.Context, topic string, records []*kgo.Record) (failures, error) {
	// To give up when a client hangs up would fail the others' records in the same batch.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), p.deliveryTimeout)
	defer cancel()
	named := each(records, func(r *kgo.Record) int32 { return r.Partition })
	failed, outdated, err := p.attempt(ctx, topic, records)
	if outdated && err == nil {
		var again []*kgo.Record
		for i, r := range records {
			if errors.Is(failed[r], errOutdated) {
				r.Partition, again = named[i], append(again, r)
				delete(failed, r)
			}
		}
		var rest failures
		if rest, _, err = p.attempt(ctx, topic, again); err != nil && len(again) < len(records) {
			rest, err = allFailed(again, err), nil
		}
		maps.Copy(failed, rest)
	}
	if err != nil {
		failed = allFailed(records, err)
	}
	p.stored.Add(int64(len(records) - len(failed)))
	p.failed.Add(int64(len(failed)))
	return failed, err
}

var errOutdated = errors.New("the topic has changed meanwhile")

func allFailed(records []*kgo.Record, cause error) failures {
	failed := failures{}
	for _, r := range records {
		failed[r] = cause
	}
	return failed
}

// attempt replaces the sender if what that knows of the topic is outdated. The
// records that this has kept from being stored then fail with errOutdated.
func (p *producer) attempt(ctx context.Context, topic string, records []*kgo.Record) (failed failures, outdated bool, err error) {
	s, count := p.borrow(topic)
	defer s.users.Done()
	beyond := func(r *kgo.Record) bool { return int(r.Partition) >= count }
	if known := count; known == 0 || slices.ContainsFunc(records, beyond) {
		if count, err = p.awaitTopic(ctx, s, topic); err != nil {
			return nil, false, err
		}
		if known != 0 && count != known {
			return allFailed(records, errOutdated), true, p.replace(s)
		}
		p.mu.Lock()
		s.partitions[topic] = count
		p.mu.Unlock()
	}
	failed, now := failures{}, time.Now()
	sendable := make([]*kgo.Record, 0, len(records))
	for _, r := range records {
		if r.Topic = topic; r.Timestamp.IsZero() {
			r.Timestamp = now
		}
		switch size := storedBytes(r); {
		case beyond(r):
			failed[r] = noPartition(codeNoPartition, topic, strconv.Itoa(int(r.Partition)), count)
		case size > p.batchBytes:
			failed[r] = kafka.Errorf(kerr.MessageTooLarge, "the record takes %d bytes, and producer.max.request.size is %d", size, p.batchBytes)
		default:
			sendable = append(sendable, r)
		}
	}
	left := sendable
	if s.bulk != nil {
		left = s.bulk.Write(ctx, sendable, func(r *kgo.Record, cause error) { failed[r] = web.Errorf(codeKafkaRetriable, "%v", cause) })
	}
	if failed.note(s.shared.ProduceSync(ctx, left...)); len(failed) == 0 {
		return failed, false, nil
	}
	s.sortOut(ctx, sendable, failed)
	for r, cause := range failed {
		switch {
		case isUnknownTopic(cause):
			failed[r], outdated = errOutdated, true
		case errors.Is(cause, context.DeadlineExceeded):
			failed[r] = fmt.Errorf("not acknowledged within %v, and so perhaps not stored", p.deliveryTimeout)
		}
	}
	// If the sender cannot be replaced, the second attempt fails as this one did.
	return failed, outdated && p.replace(s) == nil, nil
}

// storedBytes is at least the size of a batch of that record alone.
func storedBytes(r *kgo.Record) int {
	const batchOverhead, headerOverhead = 96, 10
	size := batchOverhead + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += headerOverhead + len(h.Key) + len(h.Value)
	}
	return size
}

func (f failures) note(results kgo.ProduceResults) {
	for _, result := range results {
		if result.Err != nil {
			f[result.Record] = result.Err
		} else if len(f) > 0 {
			delete(f, result.Record)
		}
	}
}

// awaitTopic has the broker create a topic on first use, and returns its count of
// partitions. The client is not allowed to, as it would bring a deleted topic back
// whenever it refreshes its metadata.
func (p *producer) awaitTopic(ctx context.Context, s *sender, topic string) (int, error) {
	for deadline := time.Now().Add(p.topicPatience); ; {
		found, err := describeTopic(ctx, s.shared, topic, kmsg.MetadataRequest{AllowAutoTopicCreation: true})
		if coming := errors.Is(err, kerr.LeaderNotAvailable) || isUnknownTopic(err) && time.Now().Before(deadline); !coming {
			return len(found.Partitions), err
		}
		select {
		case <-ctx.Done():
			return 0, err
		case <-time.After(50 * time.Millisecond):
		}
	}
}
