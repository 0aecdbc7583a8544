package tools

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
)

func topics() Tool {
	return Tool{
		Name:    "kafka-topics",
		Summary: "List, create, describe, alter and delete topics",
		Examples: []string{
			"kafka-topics --bootstrap-server localhost:9092 --create --topic orders --partitions 3",
			"kafka-topics --bootstrap-server localhost:9092 --describe --topic 'orders.*'",
			"kafka-topics --zookeeper localhost:2181 --alter --topic orders --config retention.ms=86400000",
		},
		define: func(f *flags) action { return newTopicsFlags(f).run },
	}
}

type topicsFlags struct {
	conn                                                *connection
	list, create, describe, alter, delete               *flag
	topic, id, ifExists, ifNotExists, excludeInternal   *flag
	partitions, replicas, assignment, set, unset        *flag
	underReplicated, unavailable, underMinISR, atMinISR *flag
	withOverrides, perPage                              *flag
}

func newTopicsFlags(f *flags) *topicsFlags {
	f.toggle("force", "ask no questions, as is always the case")
	f.toggle("disable-rack-aware", "").refused("the controller always spreads replicas over racks (place them yourself with --replica-assignment)")
	return &topicsFlags{
		conn:     f.connection(),
		list:     f.toggle("list", "print the topics' names"),
		create:   f.toggle("create", "create a topic"),
		describe: f.toggle("describe", "print the topics' configs and partitions"),
		alter:    f.toggle("alter", "add partitions, or change configs"),
		delete:   f.toggle("delete", "delete topics"),

		topic:           f.text("topic", "NAME", "the topic; except with --create, a pattern or a list with commas"),
		id:              f.text("topic-id", "ID", "describe the topic that has this id"),
		ifExists:        f.toggle("if-exists", "succeed if no topic matches"),
		ifNotExists:     f.toggle("if-not-exists", "succeed, and change nothing, if the topic to create exists"),
		excludeInternal: f.toggle("exclude-internal", "leave out the brokers' own topics"),

		partitions: f.number("partitions", "N", "the number of partitions (default: the broker's num.partitions)", 1, math.MaxInt32),
		replicas:   f.number("replication-factor", "N", "the number of replicas (default: the broker's)", 1, math.MaxInt16),
		assignment: f.text("replica-assignment", "1:2,2:3", "the brokers of each partition, from the first"),
		set:        f.text("config", "KEY=VALUE", "set a config of the topic").repeats(),
		unset:      f.text("delete-config", "KEY", "return a config to its default").also("deleteConfig").repeats(),

		underReplicated: f.toggle("under-replicated-partitions", "describe only partitions with a replica out of sync"),
		unavailable:     f.toggle("unavailable-partitions", "describe only partitions without a leader"),
		underMinISR:     f.toggle("under-min-isr-partitions", "describe only partitions with fewer replicas in sync than min.insync.replicas"),
		atMinISR:        f.toggle("at-min-isr-partitions", "describe only partitions with just min.insync.replicas in sync"),
		withOverrides:   f.toggle("topics-with-overrides", "describe only topics with configs other than the defaults, without partitions"),
		perPage:         f.number("partition-size-limit-per-response", "N", "how many partitions to ask for at once", 1, math.MaxInt32),
	}
}

func (o *topicsFlags) check() error {
	_, err := exactlyOne(o.list, o.create, o.describe, o.alter, o.delete)
	err = cmp.Or(err,
		o.create.needs(o.topic), o.alter.needs(o.topic), o.delete.needs(o.topic),
		o.alter.needs(o.partitions, o.set, o.unset),
		o.partitions.needs(o.create, o.alter), o.replicas.needs(o.create), o.assignment.needs(o.create, o.alter),
		o.set.needs(o.create, o.alter), o.unset.needs(o.alter), o.id.needs(o.describe),
		o.ifExists.needs(o.alter, o.delete, o.describe), o.ifNotExists.needs(o.create), o.excludeInternal.needs(o.list, o.describe),
		o.withOverrides.needs(o.describe), o.withOverrides.excludes(o.reports()...))
	for _, report := range o.reports() {
		err = cmp.Or(err, report.needs(o.describe))
	}
	if o.create.given() {
		return cmp.Or(err, o.assignment.excludes(o.partitions, o.replicas))
	}
	return cmp.Or(err, o.assignment.needs(o.partitions))
}

func (o *topicsFlags) run(ctx context.Context, t *terminal) error {
	if err := o.check(); err != nil {
		return err
	}
	configs, err := o.set.pairs()
	if err != nil {
		return err
	}
	assignment, err := parseReplicaAssignment(o.assignment)
	if err != nil {
		return err
	}
	return o.conn.run(ctx, t, func(c *ops.Cluster) error {
		if o.create.given() {
			return o.createTopic(ctx, t, c, ops.NewTopic{
				Name: o.topic.value(), Partitions: int32(o.partitions.intOr(-1)), ReplicationFactor: int16(o.replicas.intOr(-1)),
				Assignment: assignment, Configs: configs,
			})
		}
		ids, err := c.TopicIDs(ctx)
		if err != nil {
			return err
		}
		names, err := o.choose(ids)
		switch {
		case err != nil:
			return err
		case o.list.given():
			t.println(strings.Join(names, "\n"))
			return nil
		case o.describe.given():
			return o.describeTopics(ctx, t, c, names, ids)
		case o.delete.given():
			return o.eachTopic(ctx, names, func(name string) error { return c.DeleteTopic(ctx, name) })
		}
		change := ops.TopicChange{Partitions: int32(o.partitions.intOr(0)), Assignment: assignment, Set: configs, Delete: o.unset.values}
		return o.eachTopic(ctx, names, func(name string) error {
			err := c.AlterTopic(ctx, name, change)
			if err == nil && len(change.Set)+len(change.Delete) > 0 {
				t.printf("Updated config for topic %s.\n", name)
			}
			return err
		})
	})
}

func (o *topicsFlags) createTopic(ctx context.Context, t *terminal, c *ops.Cluster, topic ops.NewTopic) error {
	if strings.ContainsAny(topic.Name, "._") {
		// Kafka's tool has this line in its standard output, where scripts skip it.
		t.println("WARNING: Due to limitations in metric names, topics with a period ('.') or underscore ('_') could collide. " +
			"To avoid issues it is best to use either, but not both.")
	}
	err := c.CreateTopic(ctx, topic)
	if err == nil {
		t.printf("Created topic %s.\n", topic.Name)
	} else if o.ifNotExists.given() && errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	}
	return err
}

// choose returns the names that the flags select, sorted.
func (o *topicsFlags) choose(ids map[string]kafka.TopicID) ([]string, error) {
	all := slices.Sorted(maps.Keys(ids))
	matches := func(string) bool { return true }
	var missing *ops.MissingError
	switch {
	case o.byID():
		id, err := kafka.ParseTopicID(o.id.value())
		if err != nil {
			return nil, usagef("%v: %v", o.id, err)
		}
		matches = func(name string) bool { return ids[name] == id }
		missing = &ops.MissingError{Kind: "topic id", Name: o.id.value()}
	case o.topic.given():
		pattern, err := wholeName(o.topic.value())
		if err != nil {
			return nil, usagef("%v: %v", o.topic, err)
		}
		matches = pattern.MatchString
		missing = &ops.MissingError{Kind: "topic", Name: o.topic.value()}
	}
	names := slices.DeleteFunc(slices.Clone(all), func(name string) bool {
		return !matches(name) || o.excludeInternal.given() && kafka.IsInternalTopic(name)
	})
	if len(names) == 0 && missing != nil && !o.list.given() && !o.ifExists.given() {
		missing.Nearest = config.Nearest(missing.Name, all)
		return nil, missing
	}
	return names, nil
}

// byID passes over the id of all zeros, which stands for none.
func (o *topicsFlags) byID() bool { return o.id.given() && o.id.value() != kafka.TopicID{}.String() }

// eachTopic goes on after a topic that fails.
func (o *topicsFlags) eachTopic(ctx context.Context, names []string, do func(name string) error) error {
	var failures []error
	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := do(name)
		if missing, ok := errors.AsType[*ops.MissingError](err); !ok || missing.Name != name || !o.ifExists.given() {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

func parseReplicaAssignment(fl *flag) (assignment [][]int32, _ error) {
	if !fl.given() {
		return nil, nil
	}
	for partition := range strings.SplitSeq(strings.TrimRight(fl.value(), ", "), ",") {
		var brokers []int32
		for broker := range strings.SplitSeq(partition, ":") {
			id, err := strconv.ParseUint(strings.TrimSpace(broker), 10, 31)
			if err != nil {
				return nil, usagef("%v: %q is not a broker's id (for two partitions of two replicas write 1:2,2:3)", fl, broker)
			}
			if slices.Contains(brokers, int32(id)) {
				return nil, usagef("%v: partition %d names broker %d twice", fl, len(assignment), id)
			}
			brokers = append(brokers, int32(id))
		}
		if len(assignment) > 0 && len(brokers) != len(assignment[0]) {
			return nil, usagef("%v: partition %d has %s, and partition 0 has %d", fl, len(assignment), ops.Count(len(brokers), "replica"), len(assignment[0]))
		}
		assignment = append(assignment, brokers)
	}
	return assignment, nil
}
