//go:build interop

package interop

import (
	"bytes"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const firstBatchVersion = 3 // of Produce

// logs is what a sequence knows of its partitions and their producers.
type logs struct {
	*sequence
	ends      map[partitionKey]int64
	sequences map[writerKey]int32 // the next one
	written   []*kmsg.ProduceRequest
	// lowestRefused has the sequences of refused transactional writes, under epoch 0.
	lowestRefused map[writerKey]int32

	idempotent []*producerIdentity
	session    struct{ id, epoch int32 }
	trimmed    map[[16]byte]bool
}

type partitionKey struct {
	topic     [16]byte
	partition int32
}

type producerIdentity struct {
	id    int64
	epoch int16
}

type writerKey struct {
	partitionKey
	producerIdentity
}

func newLogs(s *sequence) *logs {
	return &logs{
		sequence: s, ends: map[partitionKey]int64{}, sequences: map[writerKey]int32{},
		lowestRefused: map[writerKey]int32{}, trimmed: map[[16]byte]bool{},
	}
}

func recordsTheme(s *sequence) rules {
	s.poolTopics("a", "b")
	s.provideTopics(func() []kmsg.CreateTopicsRequestTopicConfig {
		var configs []kmsg.CreateTopicsRequestTopicConfig
		for _, setting := range []string{
			"cleanup.policy=compact", "compression.type=" + pick(s, "uncompressed", "gzip", "lz4", "zstd"),
			"max.message.bytes=1000", "message.timestamp.type=LogAppendTime",
		} {
			if key, value := adminSetting(setting); s.oneIn(5) {
				configs = append(configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: value})
			}
		}
		return configs
	})
	l := newLogs(s)
	l.newProducer()
	return rules{
		moves: []move{
			{12, l.produce}, {20, l.produceIdempotently}, {4, l.retry}, {2, l.newProducer}, {20, l.fetch}, {14, l.fetchInSession},
			{14, l.listOffsets}, {4, l.offsetForLeaderEpoch}, {3, l.deleteRecords}, {3, l.describeProducers}, {1, s.disturbTopics},
		},
		look: l.viewEnds,
	}
}

func offsetsRequest(places []place, timestamp func() int64) *kmsg.ListOffsetsRequest {
	req := &kmsg.ListOffsetsRequest{ReplicaID: -1, TimeoutMillis: 60_000}
	for _, p := range places {
		wanted := kmsg.ListOffsetsRequestTopic{Topic: p.name}
		for _, partition := range p.partitions {
			wanted.Partitions = append(wanted.Partitions, listOffsetsRequest(p.topic, partition, timestamp()).Topics[0].Partitions...)
		}
		req.Topics = append(req.Topics, wanted)
	}
	return req
}

func (l *logs) viewEnds() {
	for _, t := range view[*kmsg.ListOffsetsResponse](l.sequence, offsetsRequest(l.everywhere(), func() int64 { return latest })).Topics {
		id := l.topics[slices.Index(l.topicNames(), t.Topic)].id
		for _, p := range t.Partitions {
			l.ends[partitionKey{id, p.Partition}] = max(p.Offset, 0)
		}
	}
}

func (l *logs) newProducer() {
	req := &kmsg.InitProducerIDRequest{ProducerID: -1, ProducerEpoch: -1, TransactionTimeoutMillis: pick[int32](l.sequence, -1, 0, math.MaxInt32)}
	if len(l.idempotent) > 0 {
		old := pick(l.sequence, l.idempotent...)
		l.spoil(flaws{
			"with an id and an epoch": func() { req.ProducerID, req.ProducerEpoch = old.id, old.epoch },
			"with an id alone":        func() { req.ProducerID = old.id },
			"with an epoch alone":     func() { req.ProducerEpoch = 0 },
		})
	}
	if resp := ask[*kmsg.InitProducerIDResponse](l.sequence, req); resp.ErrorCode == 0 {
		l.idempotent = append(l.idempotent[max(0, len(l.idempotent)-1):], &producerIdentity{resp.ProducerID, resp.ProducerEpoch})
	}
}

func (l *logs) someBatch() batch {
	times := make([]int64, 1+l.dice.IntN(3))
	for i := range times {
		times[i] = l.dice.Int64N(100)
	}
	return newBatch(times...).compressed(pick(l.sequence, 0, 0, 0, 1, 2, 3, 4))
}

func (l *logs) somePartition() (topic, int32) {
	t := pick(l.sequence, l.topics...)
	return t.topic, pick(l.sequence, t.all()...)
}

func (l *logs) produce() {
	req := &kmsg.ProduceRequest{Acks: pick[int16](l.sequence, -1, -1, 1), TimeoutMillis: 60_000}
	b := l.someBatch()
	spoiled := func(encoded []byte) []byte { return encoded }
	l.spoil(flaws{
		"bad acks":       func() { req.Acks = pick[int16](l.sequence, 2, -2) },
		"wrong count":    func() { b.NumRecords += pick[int32](l.sequence, -1, 1) },
		"control batch":  func() { b.Attributes |= controlBit },
		"no key":         func() { b.records[0].Key = nil },
		"no value":       func() { b.records[0].Value = nil },
		"no timestamp":   func() { b = newBatch(0); b.FirstTimestamp, b.MaxTimestamp = -1, -1 },
		"far future":     func() { b = newBatch(3 * 24 * 3_600_000) },
		"large":          func() { b = newBatch(0); b.records[0].Value = bytes.Repeat([]byte("x"), 100_000) },
		"base offset":    func() { b.FirstOffset = 7 },
		"wrong checksum": func() { spoiled = func(e []byte) []byte { e[18]++; return e } },
		"cut short":      func() { spoiled = func(e []byte) []byte { return e[:len(e)-1] } },
		"two batches":    func() { spoiled = func(e []byte) []byte { return slices.Concat(e, e) } },
	})
	for _, p := range l.places() {
		wanted := kmsg.ProduceRequestTopic{Topic: p.name, TopicID: p.id}
		for _, partition := range p.partitions {
			wanted.Partitions = append(wanted.Partitions, kmsg.ProduceRequestTopicPartition{Partition: partition, Records: spoiled(b.encode())})
		}
		req.Topics = append(req.Topics, wanted)
	}
	resp := askIn[*kmsg.ProduceResponse](l.sequence, l.versionIn(kmsg.Produce, firstBatchVersion, math.MaxInt16), req)
	if req.Acks != 1 {
		return
	}
	// Klamm shows such a write once it is synced.
	for _, t := range resp.Topics {
		i := slices.IndexFunc(l.topics, func(own *pooledTopic) bool { return own.name == t.Topic || own.id == t.TopicID })
		for _, p := range t.Partitions {
			if p.ErrorCode == 0 {
				l.await("a write to show", func(side *side) bool {
					end := listOffsetsRequest(l.topics[i].topic, p.Partition, latest)
					return peek[*kmsg.ListOffsetsResponse](side, 7, end).Topics[0].Partitions[0].Offset > p.BaseOffset
				})
			}
		}
	}
}

func (l *logs) produceIdempotently() {
	p := pick(l.sequence, l.idempotent...)
	if l.oneIn(12) {
		p.epoch++
	}
	to, partition := l.somePartition()
	b := l.nextBatch(to, partition, *p)
	l.spoil(flaws{
		"no sequence":    func() { b.FirstSequence = -1 },
		"out of order":   func() { l.misnumber(&b, to, partition) },
		"negative epoch": func() { b = l.nextBatch(to, partition, producerIdentity{p.id, -1}) },
		"old epoch":      func() { b = l.nextBatch(to, partition, producerIdentity{p.id, max(p.epoch-1, 0)}) },
	})
	l.write(l.versionIn(kmsg.Produce, firstBatchVersion, math.MaxInt16), to, partition, b, nil)
}

func (l *logs) nextBatch(to topic, partition int32, from producerIdentity) batch {
	return l.someBatch().from(from.id, from.epoch, l.sequences[writerKey{partitionKey{to.id, partition}, from}])
}

// misnumber spares a log never written to, where only Kafka takes any sequence.
func (l *logs) misnumber(b *batch, to topic, partition int32) {
	if l.ends[partitionKey{to.id, partition}] > 0 {
		b.FirstSequence = pick(l.sequence, b.FirstSequence+1, max(b.FirstSequence-1, 0), 0, math.MaxInt32)
	}
}

func (l *logs) write(version int16, to topic, partition int32, b batch, transactionalID *string) {
	req := produceRequest(to, partition, b.encode())
	req.TransactionID = transactionalID
	l.send(version, req)
}

// send keeps track of the sequences of a request with one producer's batch.
func (l *logs) send(version int16, req *kmsg.ProduceRequest) {
	var b kmsg.RecordBatch
	check(l.t, b.ReadFrom(req.Topics[0].Partitions[0].Records))
	key := partitionKey{req.Topics[0].TopicID, req.Topics[0].Partitions[0].Partition}
	anyEpoch, transactional := writerKey{key, producerIdentity{id: b.ProducerID}}, b.Attributes&transactionalBit != 0
	lowest, refused := l.lowestRefused[anyEpoch]
	if refused && b.FirstSequence > lowest {
		l.flaws = append(l.flaws, "after a refused lower sequence")
	}
	resp := askIn[*kmsg.ProduceResponse](l.sequence, version, req)
	switch {
	case len(resp.Topics) == 0:
	case resp.Topics[0].Partitions[0].ErrorCode != 0:
		if transactional && (!refused || b.FirstSequence < lowest) {
			l.lowestRefused[anyEpoch] = b.FirstSequence
		}
	case resp.Topics[0].Partitions[0].BaseOffset >= l.ends[key]:
		l.sequences[writerKey{key, producerIdentity{b.ProducerID, b.ProducerEpoch}}] = (b.FirstSequence + b.NumRecords) & math.MaxInt32
		l.written = append(l.written, req)
		if transactional {
			delete(l.lowestRefused, anyEpoch)
		}
	}
}

// retry sends a recent write again, unless its topic is gone.
func (l *logs) retry() {
	if len(l.written) == 0 {
		return
	}
	req := pick(l.sequence, l.written[max(0, len(l.written)-8):]...)
	if slices.ContainsFunc(l.topics, func(t *pooledTopic) bool { return t.id == req.Topics[0].TopicID }) {
		l.flaws = append(l.flaws, "again")
		l.send(req.Version, req)
	}
}

func (l *logs) someOffset(of topic, partition int32) int64 {
	end := l.ends[partitionKey{of.id, partition}]
	if l.oneIn(12) {
		return pick(l.sequence, end+1, -1)
	}
	return pick(l.sequence, 0, end, l.dice.Int64N(end+1), l.dice.Int64N(end+1))
}

func (l *logs) someFetch() *kmsg.FetchRequest {
	var wanted []kmsg.FetchRequestTopic
	for _, p := range l.places() {
		for _, partition := range p.partitions {
			wanted = append(wanted, at(p.topic, partition, l.someOffset(p.topic, partition)))
		}
	}
	req := fetchRequest(wanted...)
	req.IsolationLevel = pick[int8](l.sequence, 0, 1)
	return req
}

func (l *logs) fetch() {
	req := l.someFetch()
	first := &req.Topics[0].Partitions[0]
	// Limits between these would show how well each server compresses.
	l.spoil(flaws{
		"tiny request limit":   func() { req.MaxBytes = pick[int32](l.sequence, 0, 1) },
		"tiny partition limit": func() { first.PartitionMaxBytes = pick[int32](l.sequence, 0, 1) },
		"leader epoch":         func() { first.CurrentLeaderEpoch = pick[int32](l.sequence, 0, 1, -2) },
		"last fetched epoch":   func() { first.LastFetchedEpoch = pick[int32](l.sequence, 0, 3) },
		"short wait":           func() { req.MinBytes, req.MaxWaitMillis = 1, 2 },
		"rack":                 func() { req.Rack = "a" },
	})
	l.tell(req)
}

func (l *logs) fetchInSession() {
	req := l.someFetch()
	req.SessionID, req.SessionEpoch = l.session.id, l.session.epoch
	if l.session.id != 0 && l.oneIn(2) {
		if l.oneIn(3) {
			gone := req.Topics[0]
			req.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: gone.Topic, TopicID: gone.TopicID, Partitions: []int32{gone.Partitions[0].Partition}}}
		}
		req.Topics = req.Topics[1:]
	}
	// A session keeps to names or to ids, and by ids unless its own is odd.
	version := l.versionIn(kmsg.Fetch, 13, math.MaxInt16)
	if l.session.id%2 == 1 || l.session.id == 0 && l.sides[0].sessions.issued%2 == 0 {
		version = l.versionIn(kmsg.Fetch, 7, 12)
	}
	l.spoil(flaws{
		"wrong session epoch": func() { req.SessionEpoch += 2 },
		"unknown session":     func() { req.SessionID, req.SessionEpoch = 999, 1 },
		"close":               func() { req.SessionEpoch = -1 },
		"any version":         func() { version = l.versionIn(kmsg.Fetch, 7, math.MaxInt16) },
	})
	switch resp := askIn[*kmsg.FetchResponse](l.sequence, version, req); {
	case resp.ErrorCode == 0 && resp.SessionID != 0:
		l.session.id, l.session.epoch = resp.SessionID, req.SessionEpoch+1
	case resp.ErrorCode == 0 || l.oneIn(2):
		l.session.id, l.session.epoch = 0, 0
	}
}

func (l *logs) listOffsets() {
	places := l.places()
	// Kafka searches deleted records too for the largest timestamp, and Klamm does not.
	trimmed := slices.ContainsFunc(places, func(p place) bool { return l.trimmed[p.id] })
	req := offsetsRequest(places, func() int64 {
		timestamp := pick(l.sequence, latest, latest, earliest, 0, baseTime+l.dice.Int64N(110), baseTime+l.dice.Int64N(110), -1-l.dice.Int64N(7))
		if timestamp == largestTimestamp && trimmed {
			return latest
		}
		return timestamp
	})
	req.IsolationLevel = pick[int8](l.sequence, 0, 1)
	first := &req.Topics[0]
	l.spoil(flaws{
		"leader epoch":      func() { first.Partitions[0].CurrentLeaderEpoch = pick[int32](l.sequence, 0, 1, -2) },
		"a partition twice": func() { first.Partitions = append(first.Partitions, first.Partitions[0]) },
	})
	l.tell(req)
}

func (l *logs) offsetForLeaderEpoch() {
	req := &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1}
	for _, p := range l.places() {
		wanted := kmsg.OffsetForLeaderEpochRequestTopic{Topic: p.name}
		for _, partition := range p.partitions {
			wanted.Partitions = append(wanted.Partitions, kmsg.OffsetForLeaderEpochRequestTopicPartition{
				Partition: partition, LeaderEpoch: pick[int32](l.sequence, 0, 0, 1, -1), CurrentLeaderEpoch: pick[int32](l.sequence, -1, -1, 0, 0, 1, -2),
			})
		}
		req.Topics = append(req.Topics, wanted)
	}
	l.tell(req)
}

func (l *logs) deleteRecords() {
	of, partition := l.somePartition()
	req := deleteRecordsRequest(of, partition, l.someOffset(of, partition))
	req.TimeoutMillis = 60_000
	first := &req.Topics[0].Partitions[0]
	l.spoil(flaws{
		"negative offset":   func() { first.Offset = -2 },
		"unknown partition": func() { first.Partition = maxPartitions },
	})
	l.trimmed[of.id] = true
	l.tell(req)
}

func producersRequest(places []place) *kmsg.DescribeProducersRequest {
	req := &kmsg.DescribeProducersRequest{}
	for _, p := range places {
		req.Topics = append(req.Topics, kmsg.DescribeProducersRequestTopic{Topic: p.name, Partitions: p.partitions})
	}
	return req
}

func (l *logs) describeProducers() {
	req := producersRequest(l.places())
	l.spoil(flaws{"illegal name": func() { req.Topics[0].Topic = l.illegalName() }})
	l.tell(req)
}
