package group

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

// The types of members in a description (KIP-1099).
const (
	classicMemberType  = 0
	consumerMemberType = 1
)

// DescribeConsumerGroup returns the epochs, members and assignments of a group
// of the consumer protocol. For any other it returns GROUP_ID_NOT_FOUND.
func (c *Coordinator) DescribeConsumerGroup(ctx context.Context, id string) (kmsg.ConsumerGroupDescribeResponseGroup, error) {
	d := kmsg.NewConsumerGroupDescribeResponseGroup()
	err := c.checkConsumerProtocolIsOn()
	if err == nil && id == "" {
		err = kerr.InvalidGroupID
	}
	if err == nil {
		err = c.do(ctx, id, func(s *shard, _ *coordinator.Step) error {
			g := s.groups[id]
			if g == nil || g.consumers == nil {
				return notAConsumerGroup(g, id)
			}
			g.consumers.describe(&d)
			return nil
		})
	}
	if err != nil {
		d = kmsg.NewConsumerGroupDescribeResponseGroup()
	}
	d.Group = id
	return d, err
}

func (c *consumerGroup) describe(d *kmsg.ConsumerGroupDescribeResponseGroup) {
	d.State, d.Epoch, d.AssignmentEpoch, d.AssignorName = string(c.state()), int32(c.version.epoch), int32(c.plan.epoch), c.assignor()
	image := c.group.shard.Image()
	for _, m := range c.inOrder() {
		p := m.profile
		dm := kmsg.ConsumerGroupDescribeResponseGroupMember{
			MemberID: m.id, InstanceID: p.instanceID, RackID: p.rackID, MemberEpoch: int32(m.epoch), MemberType: consumerMemberType,
			ClientID: p.client.ID, ClientHost: p.client.Host, SubscribedTopics: p.topics, SubscribedTopicRegex: new(p.pattern),
			Assignment: describePartitions(m.assigned.with(m.revoking).partitions(), image), TargetAssignment: describePartitions(m.target, image),
		}
		if p.guest != nil {
			dm.MemberType = classicMemberType
		}
		d.Members = append(d.Members, dm)
	}
}

// describePartitions names the topics, and leaves out those that are gone.
func describePartitions(sorted []kafka.PartitionID, image *metadata.Image) kmsg.Assignment {
	var a kmsg.Assignment
	for _, t := range byTopic(sorted) {
		if topic := image.TopicByID(t.id); topic != nil {
			a.TopicPartitions = append(a.TopicPartitions, kmsg.AssignmentTopicPartition{TopicID: t.id, Topic: topic.Name, Partitions: t.indexes})
		}
	}
	return a
}
