package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/internal/kafka"
)

func (o *groupsFlags) describeGroups(ctx context.Context, t *terminal, c *ops.Cluster, names []string) error {
	groups, err := c.DescribeGroups(ctx, names...)
	if err != nil {
		return err
	}
	var failures []error
	for _, name := range names {
		group, found := groups[name]
		switch {
		case !found && o.allGroups.given():
			continue
		case !found:
			failures = append(failures, c.MissingGroup(ctx, name))
			continue
		case group.State == "Empty":
			// Scripts look for these words.
			t.notef("Consumer group '%s' has no active members.", name)
		case group.State != "Stable":
			t.warnf("Consumer group '%s' is rebalancing.", name)
		}
		switch {
		case o.members.given():
			o.printMembers(t, group)
		case o.state.given():
			o.printState(t, group)
		default:
			lags, err := c.GroupLags(ctx, group)
			if err != nil {
				return errors.Join(append(failures, err)...)
			}
			o.printLags(t, name, lags)
		}
	}
	return errors.Join(failures...)
}

// printLags starts with the member that has the most partitions, and ends with
// the partitions that have no member.
func (o *groupsFlags) printLags(t *terminal, group string, lags []ops.PartitionLag) {
	if len(lags) == 0 {
		return
	}
	owner := func(l ops.PartitionLag) *ops.GroupMember {
		return cmp.Or(l.Member, &ops.GroupMember{ID: "-", Host: "-", ClientID: "-"})
	}
	slices.SortStableFunc(lags, func(a, b ops.PartitionLag) int {
		return cmp.Or(cmp.Compare(len(owner(b).Assigned), len(owner(a).Assigned)), cmp.Compare(owner(a).ID, owner(b).ID))
	})
	var rows [][]string
	for _, l := range lags {
		lag, m := "-", owner(l)
		if n, known := l.Records(); known {
			lag = strconv.FormatInt(n, 10)
		}
		rows = append(rows, []string{
			group, l.Partition.Topic, numberOr(l.Partition.Index, "-"), numberOr(l.LeaderEpoch, "-"),
			numberOr(l.Committed, "-"), numberOr(l.End, "-"), lag, m.ID, m.Host, m.ClientID,
		})
	}
	t.printBlock([]column{
		{title: "GROUP", width: 15, grows: true},
		{title: "TOPIC", width: 15, grows: true},
		{title: "PARTITION", width: 10},
		{title: "LEADER-EPOCH", width: 15, hidden: !o.verbose.given()},
		{title: "CURRENT-OFFSET", width: 15},
		{title: "LOG-END-OFFSET", width: 15},
		{title: "LAG", width: 15},
		{title: "CONSUMER-ID", width: 15, grows: true},
		{title: "HOST", width: 15, grows: true},
		{title: "CLIENT-ID"},
	}, rows)
}

func (o *groupsFlags) printMembers(t *terminal, group ops.Group) {
	var rows [][]string
	static, types, brief := false, map[string]bool{}, !o.verbose.given()
	for _, m := range group.Members {
		static, types[m.Type] = static || m.InstanceID != "", true
		rows = append(rows, []string{
			group.Name, m.ID, m.InstanceID, m.Host, m.ClientID, strconv.Itoa(len(m.Assigned)), "",
			numberOr(m.Epoch, "-"), groupAssignment(m.Assigned), numberOr(group.TargetEpoch, "-"), groupAssignment(m.Target),
			strconv.FormatBool(m.Type == ops.ConsumerGroup),
		})
	}
	t.printBlock([]column{
		{title: "GROUP", width: 15, grows: true},
		{title: "CONSUMER-ID", width: 15, grows: true},
		{title: "GROUP-INSTANCE-ID", width: 17, grows: true, hidden: !static},
		{title: "HOST", width: 15, grows: true},
		{title: "CLIENT-ID", width: 15, grows: true},
		{title: "#PARTITIONS", width: 15},
		{hidden: !brief}, // Kafka's brief lines end in a blank
		{title: "CURRENT-EPOCH", width: 15, hidden: brief},
		{title: "CURRENT-ASSIGNMENT", width: 20, grows: true, hidden: brief},
		{title: "TARGET-EPOCH", width: 15, hidden: brief},
		{title: "TARGET-ASSIGNMENT", width: 20, grows: true, hidden: brief},
		{title: "UPGRADED", hidden: brief || !types[ops.ClassicGroup] || !types[ops.ConsumerGroup]},
	}, rows)
}

// groupAssignment spells sorted partitions as a:0,1;b:0.
func groupAssignment(partitions []kafka.TopicPartition) string {
	var topics []string
	for i, p := range partitions {
		if i > 0 && partitions[i-1].Topic == p.Topic {
			topics[len(topics)-1] += "," + numberOr(p.Index, "")
		} else {
			topics = append(topics, p.Topic+":"+numberOr(p.Index, ""))
		}
	}
	slices.Sort(topics)
	return cmp.Or(strings.Join(topics, ";"), "-")
}

func (o *groupsFlags) printState(t *terminal, g ops.Group) {
	t.printBlock([]column{
		{title: "GROUP", width: 15, grows: true},
		{title: "COORDINATOR (ID)", width: 25, grows: true},
		{title: "ASSIGNMENT-STRATEGY", width: 20},
		{title: "STATE", width: 20},
		{title: "GROUP-EPOCH", width: 15, hidden: !o.verbose.given()},
		{title: "TARGET-ASSIGNMENT-EPOCH", width: 25, hidden: !o.verbose.given()},
		{title: "#MEMBERS"},
	}, [][]string{{
		g.Name, fmt.Sprintf("%s:%d  (%d)", g.Coordinator.Host, g.Coordinator.Port, g.Coordinator.NodeID), cmp.Or(g.Assignor, "-"), g.State,
		numberOr(g.Epoch, "-"), numberOr(g.TargetEpoch, "-"), strconv.Itoa(len(g.Members)),
	}})
}
