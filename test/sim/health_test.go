package sim

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

// layout is one broker's view of the cluster.
type layout struct {
	brokers    int
	partitions map[kafka.TopicPartition]placement
	topicIDs   map[string][16]byte
}

type placement struct {
	Leader, Epoch int32
	Replicas, ISR []int32
}

func (c *client) readLayout(from kafka.NodeID) (layout, error) {
	resp, err := ask[*kmsg.MetadataResponse](c, from, &kmsg.MetadataRequest{Version: 12})
	if err != nil {
		return layout{}, fmt.Errorf("node %d: %w", from, err)
	}
	l := layout{brokers: len(resp.Brokers), partitions: map[kafka.TopicPartition]placement{}, topicIDs: map[string][16]byte{}}
	for _, t := range resp.Topics {
		l.topicIDs[*t.Topic] = t.TopicID
		for _, p := range t.Partitions {
			l.partitions[kafka.TopicPartition{Topic: *t.Topic, Index: p.Partition}] = placement{p.Leader, p.LeaderEpoch, p.Replicas, p.ISR}
		}
	}
	return l, nil
}

// holds reports whether all partitions are there, with that many replicas in sync.
func (l layout) holds(s shape, inSync int) bool {
	for _, p := range l.partitions {
		if len(p.ISR) < inSync {
			return false
		}
	}
	return len(l.partitions) == len(s.partitions())
}

// agreedLayout returns the layout if all brokers are up and have the same.
func (c *client) agreedLayout() (first layout, err error) {
	for id := kafka.NodeID(1); c.isBroker(id); id++ {
		l, err := c.readLayout(id)
		switch {
		case err != nil:
			return l, err
		case l.brokers != c.Brokers:
			return l, fmt.Errorf("node %d knows of %d live brokers", id, l.brokers)
		case id == 1:
			first = l
		case !reflect.DeepEqual(l, first):
			return l, fmt.Errorf("node 1 has %+v, and node %d has %+v", first, id, l)
		}
	}
	return first, nil
}

// health requires every voter, and every partition led and fully in sync.
func (c *client) health() (err error) {
	if c.Voters > 1 {
		if err := c.checkVoters(); err != nil {
			return err
		}
	}
	if c.layout, err = c.agreedLayout(); err != nil {
		return err
	}
	if !c.layout.holds(c.shape, 1) {
		return fmt.Errorf("a partition is missing or has no replica in sync: %+v", c.layout)
	}
	for name, p := range c.layout.partitions {
		if !slices.Contains(p.ISR, p.Leader) || len(p.ISR) != len(p.Replicas) || kafka.IsInternalTopic(name.Topic) && len(p.Replicas) < c.Replicas {
			return fmt.Errorf("%v is %+v", name, p)
		}
	}
	return nil
}

// checkVoters requires that all voters are there and up to date, and none is a lost disk.
func (c *client) checkVoters() error {
	resp, err := ask[*kmsg.DescribeQuorumResponse](c, c.anyBroker(), &kmsg.DescribeQuorumRequest{
		Version: 2,
		Topics:  []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)}},
	})
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil {
		return err
	}
	group := resp.Topics[0].Partitions[0]
	if err := kerr.ErrorForCode(group.ErrorCode); err != nil {
		return err
	}
	c.activeController.Store(group.LeaderID)
	for _, v := range group.CurrentVoters {
		if v.LogEndOffset < group.HighWatermark {
			return fmt.Errorf("voter %d is at %d of %d", v.ReplicaID, v.LogEndOffset, group.HighWatermark)
		}
	}
	if len(group.CurrentVoters) != c.Voters {
		return fmt.Errorf("there are %d voters", len(group.CurrentVoters))
	}
	if !c.losses.settleVoters(group.CurrentVoters) {
		return errors.New("a lost disk is still a voter")
	}
	return nil
}
