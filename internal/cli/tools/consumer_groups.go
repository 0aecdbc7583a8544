package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/internal/kafka"
)

func consumerGroups() Tool {
	return Tool{
		Name:    "kafka-consumer-groups",
		Summary: "List, describe and delete consumer groups, and move their offsets",
		Examples: []string{
			"kafka-consumer-groups --bootstrap-server localhost:9092 --describe --group billing",
			"kafka-consumer-groups --bootstrap-server localhost:9092 --group billing --reset-offsets --topic orders --shift-by -2 --execute",
			"kafka-consumer-groups --bootstrap-server localhost:9092 --group billing --reset-offsets --all-topics --to-current --dry-run --export",
		},
		define: func(f *flags) action { return newGroupsFlags(f).run },
	}
}

type groupsFlags struct {
	conn                                                *connection
	list, describe, delete, deleteOffsets, reset, regex *flag
	group, allGroups, topic, allTopics, timeout         *flag
	members, offsets, state, kind, verbose              *flag
	dryRun, execute, export                             *flag
	toEarliest, toLatest, toCurrent, toOffset           *flag
	toDatetime, byDuration, shiftBy, fromFile           *flag
}

func newGroupsFlags(f *flags) *groupsFlags {
	f.toggle("new-consumer", "use the groups that brokers keep, as is always the case")
	return &groupsFlags{
		conn:          f.connection(),
		list:          f.toggle("list", "print the groups' names"),
		describe:      f.toggle("describe", "print the groups' offsets and lag"),
		delete:        f.toggle("delete", "delete groups that have no members, with their offsets"),
		deleteOffsets: f.toggle("delete-offsets", "delete a group's offsets in topics that it does not read"),
		reset:         f.toggle("reset-offsets", "move the offsets of groups that have no members"),
		regex:         f.text("validate-regex", "PATTERN", "check a pattern that a consumer would subscribe to"),

		group:     f.text("group", "NAME", "a group").repeats(),
		allGroups: f.toggle("all-groups", "every consumer group"),
		topic:     f.text("topic", "NAME[:0,1]", "a topic, or some of its partitions").repeats(),
		allTopics: f.toggle("all-topics", "every partition in which the group has an offset"),
		timeout:   f.number("timeout", "MS", "how long a request may take", 0, math.MaxInt64),

		members: f.toggle("members", "describe the members"),
		offsets: f.toggle("offsets", "describe the offsets, as is the default"),
		state:   f.text("state", "STATES", "describe the state; with --list, show states, and only these if any are given").optional(),
		kind:    f.text("type", "TYPES", "with --list, show types, and only these if any are given: classic, consumer").optional(),
		verbose: f.toggle("verbose", "also describe epochs and assignments"),

		dryRun:     f.toggle("dry-run", "only print the new offsets, as is the default"),
		execute:    f.toggle("execute", "commit the new offsets"),
		export:     f.toggle("export", "print the new offsets as CSV, for --from-file"),
		toEarliest: f.toggle("to-earliest", "move to the first record"),
		toLatest:   f.toggle("to-latest", "move past the last record"),
		toCurrent:  f.toggle("to-current", "keep each offset, and start at the end where there is none"),
		toOffset:   f.number("to-offset", "N", "move to this offset", math.MinInt64, math.MaxInt64),
		toDatetime: f.text("to-datetime", "TIME", "move to the first record since 2030-01-31T08:00:00.000, in UTC unless it has a zone"),
		byDuration: f.text("by-duration", "PnDTnHnMnS", "move to the first record since so long ago"),
		shiftBy:    f.number("shift-by", "N", "move by so many offsets, backwards if negative", math.MinInt64, math.MaxInt64),
		fromFile:   f.text("from-file", "FILE", "move to the offsets in a CSV file: [GROUP,]TOPIC,PARTITION,OFFSET"),
	}
}

func (o *groupsFlags) check() error {
	_, err := exactlyOne(o.list, o.describe, o.delete, o.deleteOffsets, o.reset, o.regex)
	_, views := atMostOne(o.members, o.offsets, o.state)
	_, targets := atMostOne(o.targets()...)
	err = cmp.Or(err, views, targets,
		o.describe.needs(o.group, o.allGroups), o.delete.needs(o.group, o.allGroups), o.reset.needs(o.group, o.allGroups),
		o.deleteOffsets.needs(o.group), o.deleteOffsets.needs(o.topic), o.group.excludes(o.allGroups, o.list),
		o.topic.needs(o.reset, o.deleteOffsets), o.topic.excludes(o.allTopics), o.allTopics.needs(o.reset, o.describe),
		o.members.needs(o.describe), o.offsets.needs(o.describe), o.verbose.needs(o.describe),
		o.state.needs(o.describe, o.list), o.kind.needs(o.list),
		o.reset.needs(o.targets()...), o.reset.needs(o.topic, o.allTopics, o.fromFile),
		o.dryRun.needs(o.reset), o.export.needs(o.reset), o.execute.excludes(o.dryRun), o.execute.needs(o.reset, o.delete, o.deleteOffsets))
	for _, target := range o.targets() {
		err = cmp.Or(err, target.needs(o.reset))
	}
	switch {
	case err != nil:
		return err
	case o.describe.given() && o.state.value() != "":
		return usagef("%v takes no value with %v", o.state, o.describe)
	case o.deleteOffsets.given() && len(o.group.values) > 1:
		return usagef("%v takes one %v", o.deleteOffsets, o.group)
	}
	return nil
}

func (o *groupsFlags) run(ctx context.Context, t *terminal) error {
	if err := o.check(); err != nil {
		return err
	}
	if o.timeout.given() {
		o.conn.pairs.values = []string{"request.timeout.ms=" + o.timeout.value(), "default.api.timeout.ms=" + o.timeout.value()}
	}
	switch {
	case o.regex.given():
		if _, err := regexp.Compile(o.regex.value()); err != nil {
			return fmt.Errorf("the regular expression `%s` is invalid: %w", o.regex.value(), err)
		}
		t.printf("The regular expression `%s` is valid.\n", o.regex.value())
		return nil
	case o.list.given():
		return o.listGroups(ctx, t)
	case o.deleteOffsets.given():
		return o.deleteGroupOffsets(ctx, t)
	case o.reset.given():
		return o.resetOffsets(ctx, t)
	case o.delete.given():
		return o.withGroups(ctx, t, func(c *ops.Cluster, names []string) error { return deleteGroups(ctx, t, c, names) })
	}
	return o.withGroups(ctx, t, func(c *ops.Cluster, names []string) error { return o.describeGroups(ctx, t, c, names) })
}

// withGroups connects, and calls do with the chosen groups, sorted.
func (o *groupsFlags) withGroups(ctx context.Context, t *terminal, do func(c *ops.Cluster, names []string) error) error {
	return o.conn.run(ctx, t, func(c *ops.Cluster) error {
		names := slices.Compact(slices.Sorted(slices.Values(o.group.values)))
		if o.allGroups.given() {
			groups, err := c.ListConsumerGroups(ctx)
			if err != nil {
				return err
			}
			for _, g := range groups {
				names = append(names, g.Group)
			}
		}
		return do(c, names)
	})
}

// groupFilter reads a list of choices, in any letter case. An empty one passes all.
func groupFilter(fl *flag, choices ...string) (func(string) bool, error) {
	var chosen []string
	for _, word := range strings.FieldsFunc(fl.value(), func(r rune) bool { return r == ',' || r == ' ' }) {
		i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, word) })
		if i < 0 {
			return nil, usagef("%v: %q is not %s", fl, word, alternatives(choices))
		}
		chosen = append(chosen, choices[i])
	}
	return func(value string) bool { return chosen == nil || slices.Contains(chosen, value) }, nil
}

func (o *groupsFlags) listGroups(ctx context.Context, t *terminal) error {
	inState, stateErr := groupFilter(o.state, "Stable", "Empty", "PreparingRebalance", "CompletingRebalance", "Assigning", "Reconciling", "Dead")
	ofType, typeErr := groupFilter(o.kind, ops.ClassicGroup, ops.ConsumerGroup)
	if err := cmp.Or(stateErr, typeErr); err != nil {
		return err
	}
	return o.conn.run(ctx, t, func(c *ops.Cluster) error {
		groups, err := c.ListConsumerGroups(ctx)
		if err != nil {
			return err
		}
		groups = slices.DeleteFunc(groups, func(g kadm.ListedGroup) bool { return !inState(g.State) || !ofType(g.GroupType) })
		var names []string
		var rows [][]string
		for _, g := range javaHashOrder(groups, defaultHashCapacity, func(g kadm.ListedGroup) int32 { return javaHash(g.Group) }) {
			names, rows = append(names, g.Group), append(rows, []string{g.Group + strings.Repeat(" ", 10), g.GroupType, g.State})
		}
		if o.state.given() || o.kind.given() {
			names = layOut([]column{
				{title: "GROUP", width: 25, grows: true},
				{title: "TYPE", width: 20, hidden: !o.kind.given()},
				{title: "STATE", width: 20, hidden: !o.state.given()},
			}, rows, " ")
		}
		for _, line := range names {
			t.println(line)
		}
		return nil
	})
}

func deleteGroups(ctx context.Context, t *terminal, c *ops.Cluster, names []string) error {
	var deleted []string
	var failure error
	for _, name := range names {
		if err := c.DeleteGroup(ctx, name); err == nil {
			deleted = append(deleted, name)
		} else if failure = errors.Join(failure, err); ctx.Err() != nil {
			break
		}
	}
	deleted = javaHashOrder(deleted, defaultHashCapacity, javaHash)
	for i, name := range deleted {
		deleted[i] = "'" + name + "'"
	}
	if failure == nil {
		t.printf("Deletion of requested consumer groups (%s) was successful.\n", strings.Join(deleted, ", "))
	} else if len(deleted) > 0 {
		t.printf("\nThese consumer groups were deleted successfully: %s\n", strings.Join(deleted, ", "))
	}
	return failure
}

func (o *groupsFlags) deleteGroupOffsets(ctx context.Context, t *terminal) error {
	topics, err := ops.ParseResetTopics(o.topic.values)
	if err != nil {
		return usagef("%v: %v", o.topic, err)
	}
	return o.conn.run(ctx, t, func(c *ops.Cluster) error {
		results, failure := c.DeleteOffsets(ctx, o.group.value(), topics)
		if failure != nil {
			return failure
		}
		// Kafka's tool sorts by the text, so that 10 comes before 2.
		text := func(p kafka.TopicPartition) string { return p.Topic + numberOr(p.Index, "") }
		var rows [][]string
		for _, p := range slices.SortedFunc(maps.Keys(results), func(a, b kafka.TopicPartition) int { return cmp.Compare(text(a), text(b)) }) {
			status := "Successful"
			if err := results[p]; err != nil {
				status, failure = "Error: "+err.Error(), cmp.Or(failure, fmt.Errorf("cannot delete the offset of %v: %w", p, err))
			}
			rows = append(rows, []string{p.Topic, numberOr(p.Index, ""), status})
		}
		if failure == nil {
			t.printf("Request succeeded for deleting offsets from group %s.\n", o.group.value())
		}
		t.printBlock([]column{{title: "TOPIC", width: 15, grows: true}, {title: "PARTITION", width: 10}, {title: "STATUS", width: 15}}, rows)
		return failure
	})
}
