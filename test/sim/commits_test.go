package sim

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

// group commits a few rising offsets, and no more after one that may or may not
// have been stored, as that could land at any later time. So it must end up with
// one of two values.
type group struct {
	name         string
	acked, tried int64
}

// commit returns its groups once a commit succeeds after the cluster recovered.
func (c *client) commit() (groups []group) {
	for done := false; !done && c.going(); {
		g := group{name: fmt.Sprint("group-", len(groups)), acked: -1, tried: -1}
		last := c.recovered.Load()
		coordinator, err := c.findCoordinator(ofGroup, g.name)
		for left := c.from(1, 3); err == nil && left > 0; left-- {
			c.think(c.millis(30, 200))
			g.tried++
			if err = c.commitOffset(coordinator, g); err == nil {
				g.acked, done = g.tried, last
				c.count(acknowledgedCommits, 1)
			}
			c.note(c.name, "%s commits %d at node %d: %v", g.name, g.tried, coordinator, err)
		}
		if g.tried >= 0 {
			groups = append(groups, g)
		} else {
			c.backOff()
		}
	}
	return groups
}

const ofGroup, ofTransaction = 0, 1

func (c *client) findCoordinator(kind int8, key string) (kafka.NodeID, error) {
	resp, err := ask[*kmsg.FindCoordinatorResponse](c, c.anyBroker(), &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorType: kind, CoordinatorKey: key})
	if err != nil {
		return kafka.NoNode, err
	}
	return kafka.NodeID(resp.NodeID), c.outcome(resp.ErrorCode)
}

func (c *client) commitOffset(to kafka.NodeID, g group) error {
	part := kmsg.NewOffsetCommitRequestTopicPartition()
	part.Offset = g.tried
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Version, req.Group = 8, g.name
	req.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{part}}}
	resp, err := ask[*kmsg.OffsetCommitResponse](c, to, req)
	if err != nil {
		return err
	}
	return c.outcome(resp.Topics[0].Partitions[0].ErrorCode)
}

// checkCommit returns an error if the coordinator cannot be asked.
func (c *client) checkCommit(g group) error {
	coordinator, err := c.findCoordinator(ofGroup, g.name)
	if err != nil {
		return err
	}
	resp, err := ask[*kmsg.OffsetFetchResponse](c, coordinator, &kmsg.OffsetFetchRequest{
		Version: 7, Group: g.name, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: []int32{0}}},
	})
	if err == nil {
		err = c.outcome(resp.ErrorCode)
	}
	if err != nil {
		return err
	}
	reply := resp.Topics[0].Partitions[0]
	if err = c.outcome(reply.ErrorCode); err == nil && reply.Offset != g.acked && reply.Offset != g.tried {
		c.fail(lostCommit, "%s has %d at node %d, and %d was acknowledged", g.name, reply.Offset, coordinator, g.acked)
	}
	return err
}
