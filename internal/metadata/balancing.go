package metadata

import "github.com/klamm-io/klamm/internal/kafka"

// Balancing is what automatic balancing must remember from one active controller
// to the next. It tells its own moves and throttles from those of a person.
type Balancing struct {
	// Known are the brokers that do not count as joining.
	Known []kafka.NodeID
	// Absent are those that have been away for too long.
	Absent []kafka.NodeID
	// Due says that a rebalance has been called for, and has not ended.
	Due bool
	// Moves is the wave under way, and Throttles and Rates what was set for it.
	Moves     []BalancingMove
	Throttles []BalancingThrottle
	Rates     []BalancingRate
}

// BalancingMove is a reassignment and its target.
type BalancingMove struct {
	Partition kafka.PartitionID
	To        []kafka.NodeID
}

// BalancingThrottle is the entries added to a topic's list of throttled replicas.
type BalancingThrottle struct {
	Topic   kafka.TopicID
	Key     string
	Entries []string
}

// BalancingRate is a rate that was set on a broker.
type BalancingRate struct {
	Broker     kafka.NodeID
	Key, Value string
}

// BalancingSet replaces the state of automatic balancing.
type BalancingSet struct{ Balancing Balancing }

// Balancing returns the state of automatic balancing.
func (im *Image) Balancing() Balancing { return im.balancing }

func (BalancingSet) recordType() recordType { return typeBalancingSet }

func (r BalancingSet) apply(im *Image) error {
	im.balancing = r.Balancing
	return nil
}

func (r BalancingSet) encode(e *encoder) {
	b := r.Balancing
	encodeList(e, b.Known, e.nodeID)
	encodeList(e, b.Absent, e.nodeID)
	e.bool(b.Due)
	encodeList(e, b.Moves, func(m BalancingMove) {
		e.topicID(m.Partition.Topic)
		e.int(int64(m.Partition.Index))
		encodeList(e, m.To, e.nodeID)
	})
	encodeList(e, b.Throttles, func(t BalancingThrottle) {
		e.topicID(t.Topic)
		e.string(t.Key)
		encodeList(e, t.Entries, e.string)
	})
	encodeList(e, b.Rates, func(rate BalancingRate) {
		e.nodeID(rate.Broker)
		e.string(rate.Key)
		e.string(rate.Value)
	})
}

func (d *decoder) balancing() Balancing {
	const minItemBytes = len(kafka.TopicID{}) + 2
	return Balancing{
		Known:  decodeList(d, 1, d.nodeID),
		Absent: decodeList(d, 1, d.nodeID),
		Due:    d.bool(),
		Moves: decodeList(d, minItemBytes, func() BalancingMove {
			return BalancingMove{Partition: kafka.PartitionID{Topic: d.topicID(), Index: d.int32()}, To: decodeList(d, 1, d.nodeID)}
		}),
		Throttles: decodeList(d, minItemBytes, func() BalancingThrottle {
			return BalancingThrottle{Topic: d.topicID(), Key: d.string(), Entries: decodeList(d, 1, d.string)}
		}),
		Rates: decodeList(d, 3, func() BalancingRate {
			return BalancingRate{Broker: d.nodeID(), Key: d.string(), Value: d.string()}
		}),
	}
}
