package marker

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

// A request that its sender gave up on may be served late. Under the older
// protocol its marker would then end the producer's next transaction. So requests
// between brokers carry these tagged fields, by which a late one is refused: the
// repeat went either to the same leader in a later round, or to a later leader.
const (
	stampTag  = 10_000 // on the request
	targetTag = 10_001 // on each topic
)

// A stamp says where a request comes from.
type stamp struct {
	// sender is drawn at random by each process.
	sender uint64
	// round rises whenever the sender gives up on a request to this broker.
	round int64
	// source is the partition of the transactions topic that holds the decision.
	source int32
}

func (s stamp) put(tags *kmsg.Tags) {
	tags.Set(stampTag, kbin.AppendInt32(kbin.AppendInt64(kbin.AppendInt64(nil, int64(s.sender)), s.round), s.source))
}

func readStamp(tags *kmsg.Tags) (stamp, bool) {
	r := kbin.Reader{Src: kafka.Tag(tags, stampTag)}
	return stamp{sender: uint64(r.Int64()), round: r.Int64(), source: r.Int32()}, r.Ok()
}

// A target says which life of a topic the markers are for, and for which leader
// epoch of each of the partitions that the request lists.
type target struct {
	topic  kafka.TopicID
	epochs []kafka.LeaderEpoch
}

func (t target) put(tags *kmsg.Tags) {
	raw := kbin.AppendUuid(nil, t.topic)
	for _, epoch := range t.epochs {
		raw = kbin.AppendInt32(raw, int32(epoch))
	}
	tags.Set(targetTag, raw)
}

// readTarget returns nil for a request that names none, as an operator's.
func readTarget(t *kmsg.WriteTxnMarkersRequestMarkerTopic) *target {
	r := kbin.Reader{Src: kafka.Tag(&t.UnknownTags, targetTag)}
	found := target{topic: r.Uuid()}
	for range t.Partitions {
		if found.epochs = append(found.epochs, kafka.LeaderEpoch(r.Int32())); !r.Ok() {
			return nil
		}
	}
	return &found
}
