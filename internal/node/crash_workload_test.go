package node_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/wire/wiretest"
)

const (
	retainedBytes = 500
	baseLimit     = 100_000 // max.message.bytes, before the workload raises it
)

// bounds is a number that only grows: a node that has crashed must have at least
// what it acknowledged, and at most what it was asked for.
type bounds struct{ acked, asked int64 }

func (b bounds) holds(n int64) bool { return b.acked <= n && n <= b.asked }

// history is what a client knows. Its slices are only appended to, so a copy with
// its own map stays as it is.
type history struct {
	topics        map[string]topicHistory
	deleted       [][16]byte
	commit, limit bounds
	producers     []kafka.ProducerID
}

type topicHistory struct {
	id         [16]byte
	dying      bool
	partitions [2]partitionHistory
}

// partitionHistory has one producer, so a record's sequence is its offset.
type partitionHistory struct {
	records    []wiretest.Record
	batches    []record.Batch
	start, end bounds
}

type workload struct {
	*fixture
	rng *rand.Rand

	mu    sync.Mutex
	known history
}

func (h history) clone() history {
	h.topics = maps.Clone(h.topics)
	return h
}

func (w *workload) note(change func(*history)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.known)
}

func (w *workload) noteTopic(name string, change func(*topicHistory)) {
	w.note(func(h *history) {
		t := h.topics[name]
		change(&t)
		h.topics[name] = t
	})
}

func (w *workload) run() {
	w.newProducer()
	w.create("plain")
	w.create("retained", "retention.bytes="+strconv.Itoa(retainedBytes))
	w.create("compacted", "cleanup.policy=compact", "min.cleanable.dirty.ratio=0.01")
	w.create("reborn")
	for round := range 9 {
		for _, name := range []string{"plain", "retained", "compacted", "reborn"} {
			w.produce(name)
		}
		w.commit()
		switch round % 4 {
		case 1:
			w.deleteRecords()
			w.raiseLimit()
		case 2:
			w.noteTopic("reborn", func(t *topicHistory) { t.dying = true })
			w.DeleteTopic("reborn")
			w.note(func(h *history) {
				h.deleted = append(h.deleted, h.topics["reborn"].id)
				delete(h.topics, "reborn")
			})
			w.create("reborn")
		case 3:
			time.Sleep(time.Second) // retention and compaction run beside the next round
		}
	}
	time.Sleep(time.Second)
	synctest.Wait()
}

func (f *fixture) producerID() kafka.ProducerID {
	resp := f.Do(kmsg.NewPtrInitProducerIDRequest()).(*kmsg.InitProducerIDResponse)
	want(f.tb, "InitProducerId", resp.ErrorCode, "0")
	return kafka.ProducerID(resp.ProducerID)
}

func (w *workload) newProducer() {
	id := w.producerID()
	w.note(func(h *history) { h.producers = append(h.producers, id) })
}

func (w *workload) create(name string, settings ...string) {
	id := w.CreateTopic(name, 2, append(settings, "internal.segment.bytes=1300", "index.interval.bytes=200")...)
	w.noteTopic(name, func(t *topicHistory) { t.id = id })
}

// produce sends two requests at once, each with a batch for both partitions.
func (w *workload) produce(name string) {
	var requests [2]*kmsg.ProduceRequest
	for i := range requests {
		w.noteTopic(name, func(t *topicHistory) {
			requests[i] = wiretest.ProduceRequest(name, -1, w.nextBatch(t, 0), w.nextBatch(t, 1))
		})
		w.Send(requests[i])
	}
	for _, req := range requests {
		for i, p := range w.Receive(req).(*kmsg.ProduceResponse).Topics[0].Partitions {
			batch := record.Batch(req.Topics[0].Partitions[i].Records)
			want(w.tb, "producing to "+name, []int64{int64(p.ErrorCode), p.BaseOffset}, fmt.Sprintf("[0 %d]", batch.BaseSequence()))
			w.noteTopic(name, func(t *topicHistory) { t.partitions[i].end.acked = int64(batch.LastSequence()) + 1 })
		}
	}
}

func (w *workload) nextBatch(t *topicHistory, index int) []byte {
	p := &t.partitions[index]
	b := record.Builder{Producer: &record.Producer{ID: w.known.producers[0], BaseSequence: int32(len(p.records))}}
	padding := w.rng.IntN(40)
	if w.rng.IntN(5) == 0 {
		padding = 550 // too large for the journal
	}
	for range 1 + w.rng.IntN(2) {
		r := wiretest.Record{Offset: int64(len(p.records)), Timestamp: int64(log.Now()), Key: strconv.Itoa(w.rng.IntN(5))}
		r.Value = fmt.Sprintf("%x/%d/%d%s", t.id[:4], index, r.Offset, strings.Repeat(".", padding))
		b.Add(kafka.Timestamp(r.Timestamp), []byte(r.Key), []byte(r.Value))
		p.records = append(p.records, r)
	}
	p.batches, p.end.asked = append(p.batches, b.Build()), int64(len(p.records))
	return p.batches[len(p.batches)-1]
}

func (f *fixture) awaitCoordinator() {
	resp := f.Do(&kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: "g"}).(*kmsg.FindCoordinatorResponse)
	want(f.tb, "FindCoordinator", resp.ErrorCode, "0")
	synctest.Wait()
}

func (w *workload) commit() {
	if w.known.commit.asked == 0 {
		w.awaitCoordinator()
	}
	w.note(func(h *history) { h.commit.asked++ })
	req := &kmsg.OffsetCommitRequest{Version: 8, Group: "g", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{
		Topic: "plain", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: w.known.commit.asked, LeaderEpoch: -1}},
	}}}
	want(w.tb, "OffsetCommit", w.Do(req).(*kmsg.OffsetCommitResponse).Topics[0].Partitions[0].ErrorCode, "0")
	w.note(func(h *history) { h.commit.acked++ })
}

// deleteRecords takes a part of one partition, and all of the other.
func (w *workload) deleteRecords() {
	for i, p := range w.known.topics["plain"].partitions {
		offset := p.end.acked / int64(2-i)
		w.noteTopic("plain", func(t *topicHistory) { t.partitions[i].start.asked = offset })
		want(w.tb, "DeleteRecords", w.DeleteRecords("plain", int32(i), offset).ErrorCode, "0")
		w.noteTopic("plain", func(t *topicHistory) { t.partitions[i].start.acked = offset })
	}
}

func (w *workload) raiseLimit() {
	w.note(func(h *history) { h.limit.asked++ })
	req := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "plain",
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "max.message.bytes", Value: new(fmt.Sprint(baseLimit + w.known.limit.asked))}},
	}}}
	want(w.tb, "IncrementalAlterConfigs", w.Do(req).(*kmsg.IncrementalAlterConfigsResponse).Resources[0].ErrorCode, "0")
	w.note(func(h *history) { h.limit.acked++ })
}
