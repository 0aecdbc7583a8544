package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Reset says where a group's offsets shall go. One of Offset, ShiftBy and Time
// is set. An offset outside a partition becomes that partition's nearer end.
type Reset struct {
	Group string
	// Topics maps each topic to its partitions, or to nil for all of them. With
	// no topics, the reset covers what the group has committed.
	Topics map[string][]int32

	// Offset may be [Earliest] or [Latest].
	Offset  *int64
	ShiftBy *int64
	Time    *time.Time
}

// Move is one partition's part in a reset.
type Move struct {
	Position
	// From is -1 where the group has committed nothing.
	From int64
}

// PlanReset works out a reset and changes nothing. It refuses an active group.
func (c *Cluster) PlanReset(ctx context.Context, r Reset) ([]Move, error) {
	if err := c.checkIdle(ctx, r.Group); err != nil {
		return nil, fmt.Errorf("cannot reset group %q: %w", r.Group, err)
	}
	committed, err := c.admin.FetchOffsets(ctx, r.Group)
	if err := cmp.Or(err, committed.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("cannot read the offsets of group %q: %w", r.Group, err)
	}
	topics := r.Topics
	if len(topics) == 0 {
		topics = map[string][]int32{}
		for topic, partitions := range committed {
			topics[topic] = slices.Collect(maps.Keys(partitions))
		}
	}
	if len(topics) == 0 {
		if _, err := c.DescribeGroup(ctx, r.Group); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("group %q has committed no offsets (name a topic)", r.Group)
	}
	var plan []Move
	for _, topic := range slices.Sorted(maps.Keys(topics)) {
		moves, err := c.planTopic(ctx, r, topic, topics[topic], committed)
		if err != nil {
			return nil, err
		}
		plan = append(plan, moves...)
	}
	return plan, nil
}

func (c *Cluster) planTopic(ctx context.Context, r Reset, topic string, partitions []int32, committed kadm.OffsetResponses) ([]Move, error) {
	spans, err := c.existingSpans(ctx, topic)
	if err != nil {
		return nil, err
	}
	if partitions == nil {
		partitions = slices.Collect(maps.Keys(spans))
	}
	var byTime kadm.ListedOffsets
	if r.Time != nil {
		// A negative time would be one of the protocol's special values.
		byTime, err = c.admin.ListOffsetsAfterMilli(ctx, max(r.Time.UnixMilli(), 0), topic)
		if err := cmp.Or(err, byTime.Error()); err != nil {
			return nil, fmt.Errorf("cannot search %q by time: %w", topic, err)
		}
	}

	var moves []Move
	for _, p := range slices.Compact(slices.Sorted(slices.Values(partitions))) {
		if err := checkPartition(topic, p, len(spans)); err != nil {
			return nil, err
		}
		span, from := spans[p], int64(-1)
		if current, ok := committed.Lookup(topic, p); ok {
			from = current.At
		}
		var to int64
		switch {
		case r.Time != nil:
			to = byTime[topic][p].Offset
		case r.ShiftBy != nil && from < 0:
			return nil, fmt.Errorf("group %q has no offset in %s-%d to shift", r.Group, topic, p)
		case r.ShiftBy != nil:
			// The shift is bounded first, so that the sum cannot overflow.
			to = from + min(*r.ShiftBy, span.End-from)
		default:
			to = span.resolve(*r.Offset)
		}
		moves = append(moves, Move{Position{topic, p, min(max(to, span.Start), span.End)}, from})
	}
	return moves, nil
}

// ApplyReset commits a plan. The broker refuses it if the group has since got members.
func (c *Cluster) ApplyReset(ctx context.Context, group string, plan []Move) error {
	var offsets kadm.Offsets
	for _, move := range plan {
		offsets.AddOffset(move.Topic, move.Partition, move.Offset, -1)
	}
	resp, err := c.admin.CommitOffsets(ctx, group, offsets)
	if err = cmp.Or(err, resp.Error()); errors.Is(err, kerr.UnknownMemberID) {
		err = cmp.Or(c.checkIdle(ctx, group), errors.New("it is active (first stop its members)"))
	}
	if err != nil {
		return fmt.Errorf("cannot reset group %q: %w", group, err)
	}
	return nil
}
