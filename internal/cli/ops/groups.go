package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
)

// deadState is how older versions of DescribeGroups say that there is no such group.
const deadState = "Dead"

// ListGroups returns the names of all groups, sorted.
func (c *Cluster) ListGroups(ctx context.Context) ([]string, error) {
	groups, err := c.admin.ListGroups(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list the groups: %w", err)
	}
	return groups.Groups(), nil
}

func (c *Cluster) missingGroup(ctx context.Context, name string) error {
	names, _ := c.ListGroups(ctx) // without them there is only no suggestion
	if nearest := config.Nearest(name, names); nearest != name {
		return &MissingError{"group", name, nearest}
	}
	return fmt.Errorf("group %q is not a consumer group", name)
}

// DescribeGroup returns a group's members, offsets and lag.
func (c *Cluster) DescribeGroup(ctx context.Context, name string) (kadm.DescribedGroupLag, error) {
	all, err := c.admin.Lag(ctx, name)
	group := all[name]
	err = cmp.Or(err, group.Error())
	if errors.Is(err, kerr.GroupIDNotFound) || err == nil && group.State == deadState {
		group, err = c.consumerGroupLag(ctx, name)
	}
	if errors.Is(err, kerr.GroupIDNotFound) {
		return group, c.missingGroup(ctx, name)
	}
	if err != nil {
		return group, fmt.Errorf("cannot describe group %q: %w", name, err)
	}
	return group, nil
}

// DeleteGroup deletes a group that has no members, with its offsets.
func (c *Cluster) DeleteGroup(ctx context.Context, name string) error {
	resp, err := c.admin.DeleteGroup(ctx, name)
	switch err = cmp.Or(err, resp.Err); {
	case err == nil:
		return nil
	case errors.Is(err, kerr.GroupIDNotFound):
		return c.missingGroup(ctx, name)
	case errors.Is(err, kerr.NonEmptyGroup):
		err = cmp.Or(c.checkIdle(ctx, name), err)
	}
	return fmt.Errorf("cannot delete group %q: %w", name, explained(err, resp.ErrMessage))
}

// checkIdle returns an error that names the group's members, if it has any.
func (c *Cluster) checkIdle(ctx context.Context, name string) error {
	const mostNamed = 10
	all, err := c.admin.DescribeGroups(ctx, name)
	group := all[name]
	if err = cmp.Or(err, group.Err); errors.Is(err, kerr.GroupIDNotFound) || err == nil && group.State == deadState {
		var consumers kadm.DescribedConsumerGroup
		consumers, err = c.describeConsumerGroup(ctx, name)
		group.Members = classicMembers(consumers)
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return err
	}
	if len(group.Members) == 0 {
		return nil
	}
	var members []string
	for _, m := range group.Members[:min(len(group.Members), mostNamed)] {
		members = append(members, fmt.Sprintf("%q at %s", m.MemberID, strings.TrimPrefix(m.ClientHost, "/")))
	}
	if more := len(group.Members) - mostNamed; more > 0 {
		members = append(members, fmt.Sprintf("%d more", more))
	}
	return fmt.Errorf("it is active (first stop its members: %s)", strings.Join(members, ", "))
}
