//go:build interop

package interop

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// at names one partition to fetch and the offset to start from.
func at(from topic, partition int32, offset int64) kmsg.FetchRequestTopic {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, offset, 1<<20
	return kmsg.FetchRequestTopic{Topic: from.name, TopicID: from.id, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}
}

// fetchRequest does not wait and has no session. Neighbours of one topic share an entry.
func fetchRequest(partitions ...kmsg.FetchRequestTopic) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID, req.SessionEpoch = -1, -1
	for _, wanted := range partitions {
		if last := len(req.Topics) - 1; last >= 0 && req.Topics[last].Topic == wanted.Topic {
			req.Topics[last].Partitions = append(req.Topics[last].Partitions, wanted.Partitions...)
		} else {
			req.Topics = append(req.Topics, wanted)
		}
	}
	return req
}

func TestRefereeFetch(t *testing.T) {
	compare(t, kmsg.Fetch, func(p *probe) {
		plain := p.topic("t", 3)
		p.write(plain, 0, newBatch(0, 1), newBatch(2, 3).compressed(gzipCodec), newBatch(4))
		p.write(plain, 2, newBatch(0), newBatch(1, 2), newBatch(3))
		p.setUp(2, deleteRecordsRequest(plain, 2, 2))

		p.ask("from the start", fetchRequest(at(plain, 0, 0)))
		p.ask("from inside a batch", fetchRequest(at(plain, 0, 3)))
		p.ask("at the end", fetchRequest(at(plain, 0, 5)))
		p.ask("past the end", fetchRequest(at(plain, 0, 6)))
		p.ask("negative offset", fetchRequest(at(plain, 0, -1)))
		p.ask("empty partition", fetchRequest(at(plain, 1, 0)))
		p.ask("before the log start", fetchRequest(at(plain, 2, 1)))
		p.ask("log start inside a batch", fetchRequest(at(plain, 2, 2)))
		p.ask("unknown partition", fetchRequest(at(plain, 3, 0)))
		p.ask("negative partition", fetchRequest(at(plain, -1, 0)))
		p.ask("unknown topic", fetchRequest(at(p.missingTopic(), 0, 0)))
		p.ask("good and bad partitions together", fetchRequest(at(plain, 0, 4), at(plain, 1, 9), at(p.missingTopic(), 0, 0)))
		p.ask("one partition twice", fetchRequest(at(plain, 0, 2), at(plain, 0, 4)))
		p.ask("no topics", fetchRequest())

		vary := func(question string, offset int64, change func(*kmsg.FetchRequest, *kmsg.FetchRequestTopicPartition)) {
			req := fetchRequest(at(plain, 0, offset))
			change(req, &req.Topics[0].Partitions[0])
			p.ask(question, req)
		}
		type request = kmsg.FetchRequest
		type partition = kmsg.FetchRequestTopicPartition
		vary("read committed", 4, func(r *request, _ *partition) { r.IsolationLevel = 1 })
		vary("read committed at the end", 5, func(r *request, _ *partition) { r.IsolationLevel = 1 })
		vary("read committed past the end", 6, func(r *request, _ *partition) { r.IsolationLevel = 1 })
		vary("wait in vain", 5, func(r *request, _ *partition) { r.MinBytes, r.MaxWaitMillis = 1, 20 })
		vary("wait for more than there is", 4, func(r *request, _ *partition) { r.MinBytes, r.MaxWaitMillis = 10_000, 20 })
		// The connection's own time limit ends these two if they do wait.
		vary("an error does not wait", 6, func(r *request, _ *partition) { r.MinBytes, r.MaxWaitMillis = 1, 600_000 })
		vary("min bytes 0 does not wait", 5, func(r *request, _ *partition) { r.MaxWaitMillis = 600_000 })
		vary("from a rack", 4, func(r *request, _ *partition) { r.Rack = "a" })
		vary("as an unknown replica", 4, func(r *request, _ *partition) {
			if r.ReplicaID = 5; p.version >= 15 {
				r.ReplicaState.ID = 5
			}
		})
		vary("current leader epoch", 4, func(_ *request, q *partition) { q.CurrentLeaderEpoch = 0 })
		vary("future leader epoch", 4, func(_ *request, q *partition) { q.CurrentLeaderEpoch = 1 })
		vary("past leader epoch", 4, func(_ *request, q *partition) { q.CurrentLeaderEpoch = -2 })
		vary("last fetched epoch agrees", 4, func(_ *request, q *partition) { q.LastFetchedEpoch = 0 })
		vary("last fetched epoch ends earlier", 9, func(_ *request, q *partition) { q.LastFetchedEpoch = 0 })
		vary("last fetched epoch unknown", 4, func(_ *request, q *partition) { q.LastFetchedEpoch = 3 })
	})
}

func TestRefereeFetchByteLimits(t *testing.T) {
	size := int32(len(newBatch(0).encode()))
	compare(t, kmsg.Fetch, func(p *probe) {
		plain := p.topic("t", 2)
		for partition := range int32(2) {
			p.write(plain, partition, newBatch(0), newBatch(1), newBatch(2))
		}
		ask := func(question string, requestBytes, partitionBytes int32, partitions ...kmsg.FetchRequestTopic) {
			for _, wanted := range partitions {
				wanted.Partitions[0].PartitionMaxBytes = partitionBytes
			}
			req := fetchRequest(partitions...)
			req.MaxBytes = requestBytes
			p.ask(question, req)
		}
		const plenty = 1 << 20
		ask("partition limit of two batches", plenty, 2*size, at(plain, 0, 0), at(plain, 1, 0))
		ask("partition limit a byte under two batches", plenty, 2*size-1, at(plain, 0, 0), at(plain, 1, 0))
		ask("partition limit 1", plenty, 1, at(plain, 0, 0), at(plain, 1, 0))
		ask("partition limit 0", plenty, 0, at(plain, 0, 0), at(plain, 1, 0))
		ask("negative partition limit", plenty, -1, at(plain, 0, 0), at(plain, 1, 0))
		ask("request limit of four batches", 4*size, plenty, at(plain, 0, 0), at(plain, 1, 0))
		ask("request limit 1", 1, plenty, at(plain, 0, 0), at(plain, 1, 0))
		ask("request limit 1, in another order", 1, plenty, at(plain, 1, 0), at(plain, 0, 0))
		ask("request limit 1, first partition at its end", 1, plenty, at(plain, 0, 3), at(plain, 1, 0))
		ask("request limit 0", 0, plenty, at(plain, 0, 0), at(plain, 1, 0))
		ask("negative request limit", -1, plenty, at(plain, 0, 0), at(plain, 1, 0))
	})
}

func TestRefereeFetchZstd(t *testing.T) {
	compare(t, kmsg.Fetch, func(p *probe) {
		byProducer, byTopic := p.topic("producer", 1), p.topic("topic", 1, "compression.type=zstd")
		p.write(byProducer, 0, newBatch(0).compressed(zstdCodec))
		p.write(byTopic, 0, newBatch(0))
		p.ask("compressed by the producer", fetchRequest(at(byProducer, 0, 0)))
		p.ask("compressed by the topic", fetchRequest(at(byTopic, 0, 0)))
		p.ask("compressed by the topic, at the end", fetchRequest(at(byTopic, 0, 1)))
	})
}

func TestRefereeFetchSessions(t *testing.T) {
	compare(t, kmsg.Fetch, func(p *probe) {
		if p.version < 7 {
			return
		}
		plain := p.topic("t", 3)
		p.write(plain, 0, newBatch(0))
		var session int32
		in := func(epoch int32, partitions ...kmsg.FetchRequestTopic) *kmsg.FetchRequest {
			req := fetchRequest(partitions...)
			req.SessionID, req.SessionEpoch = session, epoch
			return req
		}
		open := func(question string, partitions ...kmsg.FetchRequestTopic) {
			if resp, ok := p.ask(question, in(0, partitions...)).(*kmsg.FetchResponse); ok {
				session = resp.SessionID
			}
		}

		open("open with no partitions")
		open("open", at(plain, 0, 0), at(plain, 1, 0))
		p.ask("offset not moved", in(1))
		p.ask("nothing new", in(2, at(plain, 0, 1)))
		p.write(plain, 1, newBatch(1))
		p.ask("one partition has news", in(3))
		p.ask("add an empty partition", in(4, at(plain, 1, 1), at(plain, 2, 0)))
		p.setUp(2, deleteRecordsRequest(plain, 0, 1))
		p.ask("log start moved", in(5))
		p.write(plain, 1, newBatch(2))
		forget := in(6)
		forget.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: plain.name, TopicID: plain.id, Partitions: []int32{1}}}
		p.ask("forget a partition", forget)
		p.ask("epoch repeated", in(6))
		p.ask("epoch skipped", in(9))
		p.ask("partition error", in(7, at(plain, 2, 9)))
		p.ask("partition error again", in(8))
		p.ask("partition error over", in(9, at(plain, 2, 0)))
		p.ask("add an unknown topic", in(10, at(p.missingTopic(), 0, 0)))
		p.ask("close", in(-1, at(plain, 2, 0)))
		p.ask("closed", in(11))

		open("open under a closed id", at(plain, 2, 0))
		replaced := in(1)
		open("open again", at(plain, 2, 0))
		p.ask("replaced", replaced)
		forget = in(1)
		forget.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: plain.name, TopicID: plain.id, Partitions: []int32{2}}}
		p.ask("forget the last partition", forget)
		p.ask("after the last partition", in(2))

		open("open to change version", at(plain, 2, 0))
		if p.version >= 13 {
			p.askIn(12, "names in a session of ids", in(1))
		} else {
			p.askIn(13, "ids in a session of names", in(1))
		}

		// A partition that was served goes to the back, so that none starves.
		turns := p.topic("turns", 2)
		session = 0
		open("open to take turns", at(turns, 0, 0), at(turns, 1, 0))
		p.write(turns, 0, newBatch(0), newBatch(1))
		p.write(turns, 1, newBatch(2), newBatch(3))
		first, second := in(1), in(2, at(turns, 0, 1))
		first.MaxBytes, second.MaxBytes = 1, 1
		p.ask("first turn", first)
		p.ask("second turn", second)

		session = 0
		p.ask("an epoch without a session", in(1, at(plain, 2, 0)))
	})
}
