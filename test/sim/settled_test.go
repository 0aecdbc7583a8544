package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// auditGroup requires that the group comes to rest with just the members that are
// alive, and one owner of each partition.
func (c *client) auditGroup(deadline time.Time) {
	for c.going() {
		kind, err := c.checkGroup()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			c.fail(kind, "waited %v for the group to settle: %v", recoveryBound, err)
		}
		c.pass(50 * time.Millisecond)
	}
}

func (c *client) checkGroup() (violation, error) {
	state, members, err := c.describeGroup()
	if err != nil {
		return noRecovery, err
	}
	for _, partition := range c.partitions(topic, groupTopic) {
		if held := c.owners.current(partition); len(held) == 0 {
			return noOwner, fmt.Errorf("nobody holds %v", partition)
		} else if len(held) > 1 {
			return twoOwners, fmt.Errorf("%v is held by %q", partition, held)
		}
	}
	alive := c.owners.seated()
	if slices.Sort(members); state != "Stable" || len(alive) != seats || !slices.Equal(members, alive) {
		return noRecovery, fmt.Errorf("it is %s with %q, and %q are alive", state, members, alive)
	}
	return "", nil
}

func (c *client) describeGroup() (state string, members []string, err error) {
	coordinator, err := c.findCoordinator(ofGroup, groupName)
	if err != nil {
		return "", nil, err
	}
	if c.Workload != classicGroup {
		consumer, err := ask[*kmsg.ConsumerGroupDescribeResponse](c, coordinator, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{groupName}})
		if err != nil {
			return "", nil, err
		}
		if g := consumer.Groups[0]; g.ErrorCode != kerr.GroupIDNotFound.Code {
			for _, m := range g.Members {
				members = append(members, m.MemberID)
			}
			return g.State, members, c.outcome(g.ErrorCode)
		}
	}
	classic, err := ask[*kmsg.DescribeGroupsResponse](c, coordinator, &kmsg.DescribeGroupsRequest{Version: 5, Groups: []string{groupName}})
	if err != nil {
		return "", nil, err
	}
	g := classic.Groups[0]
	for _, m := range g.Members {
		members = append(members, m.MemberID)
	}
	return g.State, members, c.outcome(g.ErrorCode)
}
