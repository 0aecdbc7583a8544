package tools

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/internal/kafka"
)

func (o *groupsFlags) targets() []*flag {
	return []*flag{o.toEarliest, o.toLatest, o.toCurrent, o.toOffset, o.toDatetime, o.byDuration, o.shiftBy, o.fromFile}
}

// chosenReset lacks the group, and the offsets of --from-file.
func (o *groupsFlags) chosenReset() (r ops.Reset, err error) {
	switch {
	case o.toEarliest.given():
		r.Offset = new(ops.Earliest)
	case o.toLatest.given():
		r.Offset = new(ops.Latest)
	case o.toOffset.given():
		// A negative offset lies before the first, and is no stand-in for an end.
		r.Offset = new(max(o.toOffset.intOr(0), 0))
	case o.shiftBy.given():
		r.ShiftBy = new(o.shiftBy.intOr(0))
	case o.toDatetime.given():
		if r.Time, err = ops.ParseResetTime(o.toDatetime.value()); err != nil {
			return r, usagef("%v: %v", o.toDatetime, err)
		}
	case o.byDuration.given():
		ago, err := parseISODuration(o.byDuration.value())
		if err != nil {
			return r, usagef("%v: %v", o.byDuration, err)
		}
		r.Time = new(time.Now().Add(-ago))
	}
	if r.Topics, err = ops.ParseResetTopics(o.topic.values); err != nil {
		return r, usagef("%v: %v", o.topic, err)
	}
	return r, nil
}

func (o *groupsFlags) resetOffsets(ctx context.Context, t *terminal) error {
	reset, err := o.chosenReset()
	if err != nil {
		return err
	}
	var file offsetsByGroup
	if o.fromFile.given() {
		if file, err = readOffsetsCSV(o.fromFile.value(), o.group.values); err != nil {
			return err
		}
		if o.topic.given() {
			t.warnf("%v does not narrow %v: every line of the file counts", o.topic, o.fromFile)
		}
	}
	return o.withGroups(ctx, t, func(c *ops.Cluster, names []string) error {
		var rows [][]string
		var failure error
		for _, name := range javaHashOrder(names, defaultHashCapacity, javaHash) {
			if reset.Group, reset.Each = name, file[name]; file != nil && reset.Each == nil {
				if !o.allGroups.given() {
					failure = errors.Join(failure, fmt.Errorf("%s has no line for group %q", o.fromFile.value(), name))
				}
				continue
			}
			moved, err := o.resetGroup(ctx, t, c, reset)
			if rows, failure = append(rows, moved...), errors.Join(failure, err); ctx.Err() != nil {
				break
			}
		}
		if len(rows) == 0 && failure != nil {
			return failure
		}
		o.printReset(t, rows)
		if !o.execute.given() && !o.dryRun.given() {
			t.notef("nothing has changed: add --execute to carry this out, or --dry-run to go without this note")
		}
		return failure
	})
}

// resetGroup returns rows of group, topic, partition and offset.
func (o *groupsFlags) resetGroup(ctx context.Context, t *terminal, c *ops.Cluster, reset ops.Reset) (rows [][]string, _ error) {
	plan, err := c.PlanReset(ctx, reset)
	if errors.Is(err, ops.ErrNoOffsets) && o.allGroups.given() {
		return nil, nil
	}
	if err == nil && o.execute.given() {
		err = c.ApplyReset(ctx, reset.Group, plan)
	}
	if err != nil {
		return nil, err
	}
	hash := func(m ops.Move) int32 {
		return partitionHashCode(kafka.TopicPartition{Topic: m.Topic, Index: m.Partition})
	}
	for _, move := range javaHashOrder(plan, defaultHashCapacity, hash) {
		if move.Note != "" {
			t.warnf("%s", move.Note)
		}
		rows = append(rows, []string{reset.Group, move.Topic, numberOr(move.Partition, "-"), numberOr(move.Offset, "-")})
	}
	return rows, nil
}

func (o *groupsFlags) printReset(t *terminal, rows [][]string) {
	if !o.export.given() && len(rows) > 0 {
		t.printBlock([]column{
			{title: "GROUP", width: 15, grows: true}, {title: "TOPIC", width: 15, grows: true}, {title: "PARTITION", width: 10}, {title: "NEW-OFFSET"},
		}, rows)
		return
	}
	for _, row := range rows {
		if len(o.group.values) == 1 {
			row = row[1:]
		}
		t.println(offsetsCSVLine(row))
	}
	t.println("")
}
