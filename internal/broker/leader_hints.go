package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/wire"
)

// leaderHint saves a client that came to the wrong broker a Metadata request.
type leaderHint struct {
	id    kafka.NodeID
	epoch kafka.LeaderEpoch
}

func noLeaderHint() leaderHint { return leaderHint{id: kafka.NoNode, epoch: kafka.NoLeaderEpoch} }

// leaderDirectory has the addresses of the leaders that one reply names.
type leaderDirectory []kmsg.FetchResponseBroker

// find returns a partition's leader, if the client can be told how to reach it.
func (d *leaderDirectory) find(b *Broker, c *wire.Client, id kafka.PartitionID) leaderHint {
	t, err := b.replicas.TopicByID(id.Topic)
	if err != nil || id.Index < 0 || int(id.Index) >= len(t.Partitions) {
		return noLeaderHint()
	}
	state := t.Partitions[id.Index]
	if !slices.ContainsFunc(*d, func(known kmsg.FetchResponseBroker) bool { return known.NodeID == int32(state.Leader) }) {
		host, port, ok := b.endpoint(c, state.Leader)
		if !ok {
			return noLeaderHint()
		}
		node := kmsg.FetchResponseBroker{NodeID: int32(state.Leader), Host: host, Port: port}
		if leader, _ := b.controller.Image().Broker(state.Leader); leader.Rack != "" {
			node.Rack = &leader.Rack
		}
		*d = append(*d, node)
	}
	return leaderHint{id: state.Leader, epoch: state.LeaderEpoch}
}
