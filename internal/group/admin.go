package group

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafka"
)

// The types of groups.
const (
	classicType  = "classic"
	consumerType = "consumer"
)

// List returns this node's groups in order. A filter that is not empty keeps
// only the states or types that it names, in any case.
func (c *Coordinator) List(ctx context.Context, states, types []string) ([]kmsg.ListGroupsResponseGroup, error) {
	wantedStates, wantedTypes := make(map[string]bool), make(map[string]bool)
	for _, s := range []state{empty, preparing, completing, assigning, reconciling, stable} {
		wantedStates[string(s)] = passes(states, string(s))
	}
	for _, t := range []string{classicType, consumerType} {
		wantedTypes[t] = passes(types, t)
	}
	var groups []kmsg.ListGroupsResponseGroup
	for _, partition := range c.runtime.Partitions() {
		known := len(groups)
		err := c.runtime.Do(ctx, partition, func(s *shard, _ *coordinator.Step) error {
			for _, g := range s.groups {
				if entry := g.listing(); wantedStates[entry.GroupState] && wantedTypes[entry.GroupType] {
					groups = append(groups, entry)
				}
			}
			return nil
		})
		switch {
		case err == nil:
		case !errors.Is(err, kerr.NotCoordinator):
			return nil, err
		case slices.Contains(c.runtime.Partitions(), partition):
			// Its log has failed. A list without its groups would pass for the whole.
			return nil, kerr.CoordinatorNotAvailable
		default:
			groups = groups[:known]
		}
	}
	slices.SortFunc(groups, func(a, b kmsg.ListGroupsResponseGroup) int { return strings.Compare(a.Group, b.Group) })
	return groups, nil
}

func (g *group) listing() kmsg.ListGroupsResponseGroup {
	if c := g.consumers; c != nil {
		return kmsg.ListGroupsResponseGroup{Group: g.id, ProtocolType: consumerProtocol, GroupState: string(c.state()), GroupType: consumerType}
	}
	return kmsg.ListGroupsResponseGroup{Group: g.id, ProtocolType: g.protocolType, GroupState: string(g.state), GroupType: classicType}
}

func passes(filter []string, value string) bool {
	return len(filter) == 0 || slices.ContainsFunc(filter, func(f string) bool { return strings.EqualFold(strings.TrimSpace(f), value) })
}

// Describe returns a classic group's state and members. Any other is
// described as dead, beside GROUP_ID_NOT_FOUND.
func (c *Coordinator) Describe(ctx context.Context, id string) (kmsg.DescribeGroupsResponseGroup, error) {
	d := kmsg.NewDescribeGroupsResponseGroup()
	err := c.do(ctx, id, func(s *shard, _ *coordinator.Step) error {
		g := s.groups[id]
		if g == nil {
			d.State = string(dead)
			return kafka.Errorf(kerr.GroupIDNotFound, "Group %s not found.", id)
		}
		if g.consumers != nil {
			d.State = string(dead)
			return kafka.Errorf(kerr.GroupIDNotFound, "Group %s is not a classic group.", id)
		}
		g.describe(&d)
		return nil
	})
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		d = kmsg.NewDescribeGroupsResponseGroup()
	}
	d.Group = id
	return d, err
}

func (g *group) describe(d *kmsg.DescribeGroupsResponseGroup) {
	d.State, d.ProtocolType = string(g.state), g.protocolType
	if g.state == stable {
		d.Protocol = g.protocol
	}
	for _, m := range g.inOrder() {
		dm := kmsg.DescribeGroupsResponseGroupMember{
			MemberID: m.id, InstanceID: m.instanceID, ClientID: m.client.ID, ClientHost: m.client.Host, MemberAssignment: m.assignment,
		}
		if g.state == stable {
			dm.ProtocolMetadata = m.metadata(g.protocol)
		}
		d.Members = append(d.Members, dm)
	}
}

// Delete removes a group that has no members, with its offsets.
func (c *Coordinator) Delete(ctx context.Context, id string) error {
	return c.do(ctx, id, func(s *shard, step *coordinator.Step) error {
		switch g := s.groups[id]; {
		case g == nil:
			return kafka.Errorf(kerr.GroupIDNotFound, "Group %s not found.", id)
		case !g.vacant():
			return kafka.Errorf(kerr.NonEmptyGroup, "group %q is in use: stop its members first", id)
		default:
			g.delete(step)
			return nil
		}
	})
}

// delete writes the tombstones of an empty group. The group's own comes last:
// applying it drops the group, which must have no offsets by then.
func (g *group) delete(step *coordinator.Step) {
	for id := range g.pending {
		g.dropPending(step, id)
	}
	step.Cancel(&g.sweepTimer)
	var keys [][]byte
	for _, p := range g.offsets.inOrder() {
		keys = append(keys, encodeOffsetKey(g.id, p.TopicPartition))
	}
	for tp := range g.undecided {
		if _, decided := g.offsets[tp.Topic][tp.Index]; !decided {
			keys = append(keys, encodeOffsetKey(g.id, tp))
		}
	}
	if g.consumers != nil {
		keys = append(keys, g.consumers.keys()...)
	}
	step.Delete(append(keys, encodeGroupKey(g.id))...)
}
