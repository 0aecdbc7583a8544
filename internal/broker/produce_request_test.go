package broker

import (
	"bytes"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// FuzzProduceDecoder checks that we read from a request what kmsg does.
func FuzzProduceDecoder(f *testing.F) {
	req := kmsg.ProduceRequest{TransactionID: new("tx"), Acks: -1, TimeoutMillis: 1500, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "a", TopicID: [16]byte{1}, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: 3, Records: []byte("xyz")}, {Partition: 4}}},
		{Topic: "empty"},
		{Topic: "b", TopicID: [16]byte{2}, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: make([]byte, 200)}}},
	}}
	req.Topics[0].UnknownTags.Set(7, []byte("tag"))
	req.Topics[0].Partitions[0].UnknownTags.Set(8, []byte("tag"))
	for ; req.Version <= 13; req.Version++ {
		body := req.AppendTo(nil)
		f.Add(uint8(req.Version), body)
		f.Add(uint8(req.Version), body[:len(body)-1])
	}
	f.Fuzz(func(t *testing.T, version uint8, body []byte) {
		var got produceRequest
		want := kmsg.ProduceRequest{Version: int16(version % 14)}
		err := got.decode(want.Version, body)
		if want.ReadFrom(body) != nil {
			return // we also take null where the protocol has none
		}
		if err != nil || got.acks != want.Acks || got.timeoutMs != want.TimeoutMillis || len(got.topics) != len(want.Topics) {
			t.Fatalf("got %+v and error %v, want %+v", got, err, want)
		}
		rest := got.partitions
		for i, topic := range want.Topics {
			if g := got.topics[i]; string(g.name) != topic.Topic || g.id != topic.TopicID || g.partitions != len(topic.Partitions) {
				t.Fatalf("got %+v, want %+v", g, topic)
			}
			for _, p := range topic.Partitions {
				if rest[0].index != p.Partition || !bytes.Equal(rest[0].records, p.Records) {
					t.Fatalf("got %+v, want %+v", rest[0], p)
				}
				rest = rest[1:]
			}
		}
	})
}

func TestAProduceRequestCutShortOrWithTooManyEntriesIsRefused(t *testing.T) {
	req := kmsg.ProduceRequest{Version: 9, Topics: []kmsg.ProduceRequestTopic{{Topic: "t", Partitions: make([]kmsg.ProduceRequestTopicPartition, 2)}}}
	body := req.AppendTo(nil)
	for n := range body {
		if new(produceRequest).decode(req.Version, body[:n]) == nil {
			t.Errorf("%d of %d bytes are taken for a request", n, len(body))
		}
	}
	req.Topics[0].Partitions = make([]kmsg.ProduceRequestTopicPartition, maxProduceEntries)
	if new(produceRequest).decode(req.Version, req.AppendTo(nil)) == nil {
		t.Error("too many partitions are taken")
	}
}
