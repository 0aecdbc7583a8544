package ops

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// describeConsumerGroup describes a group of the consumer protocol, which
// DescribeGroups takes for missing. Its error is GROUP_ID_NOT_FOUND for any other.
func (c *Cluster) describeConsumerGroup(ctx context.Context, name string) (kadm.DescribedConsumerGroup, error) {
	listed, err := c.admin.ListGroups(ctx)
	if err == nil && listed[name].Group == "" {
		// This spares an older broker a request that it does not know.
		return kadm.DescribedConsumerGroup{}, kerr.GroupIDNotFound
	}
	all, err := c.admin.DescribeConsumerGroups(ctx, name)
	return all[name], cmp.Or(err, all[name].Err)
}

func classicMembers(group kadm.DescribedConsumerGroup) []kadm.DescribedGroupMember {
	var members []kadm.DescribedGroupMember
	for _, m := range group.Members {
		members = append(members, kadm.DescribedGroupMember{MemberID: m.MemberID, InstanceID: m.InstanceID, ClientID: m.ClientID, ClientHost: m.ClientHost})
	}
	return members
}

// consumerGroupLag has a row for each partition that is assigned or has an offset.
func (c *Cluster) consumerGroupLag(ctx context.Context, name string) (kadm.DescribedGroupLag, error) {
	group, err := c.describeConsumerGroup(ctx, name)
	if err != nil {
		return kadm.DescribedGroupLag{}, err
	}
	commits, err := c.admin.FetchOffsets(ctx, name)
	if err != nil {
		return kadm.DescribedGroupLag{}, err
	}
	lag := kadm.DescribedGroupLag{Group: name, State: group.State, Members: classicMembers(group), Lag: kadm.GroupLag{}}
	partitions, owners := commits.Partitions(), map[string]map[int32]*kadm.DescribedGroupMember{}
	for i, m := range group.Members {
		partitions.Merge(m.Assignment)
		m.Assignment.Each(func(topic string, index int32) {
			if owners[topic] == nil {
				owners[topic] = map[int32]*kadm.DescribedGroupMember{}
			}
			owners[topic][index] = &lag.Members[i]
		})
	}
	if len(partitions) == 0 {
		return lag, nil
	}
	// A broker that does not answer leaves only its own partitions without an end.
	ends, err := c.admin.ListEndOffsets(ctx, partitions.Topics()...)
	if _, partial := errors.AsType[*kadm.ShardErrors](err); err != nil && !partial {
		return lag, err
	}
	partitions.Each(func(topic string, index int32) {
		row := kadm.GroupMemberLag{Member: owners[topic][index], Topic: topic, Partition: index, Commit: kadm.Offset{At: -1}}
		if commit, ok := commits.Lookup(topic, index); ok {
			row.Commit, row.Err = commit.Offset, commit.Err
		}
		var listed bool
		if row.End, listed = ends.Lookup(topic, index); !listed {
			row.End.Err = kerr.UnknownTopicOrPartition
		}
		if row.Err = cmp.Or(row.Err, row.End.Err); lag.Lag[topic] == nil {
			lag.Lag[topic] = map[int32]kadm.GroupMemberLag{}
		}
		lag.Lag[topic][index] = row
	})
	return lag, nil
}
