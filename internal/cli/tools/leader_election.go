package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/internal/kafka"
)

// electionRun is one run of either tool.
type electionRun struct {
	kind ops.ElectionType
	// partitions is nil for all.
	partitions []kafka.TopicPartition
	// elected and needless begin the lines that list partitions.
	elected, needless string
}

func electionFlags(f *flags) (conn *connection, file *flag) {
	conn = f.connection()
	conn.file.also("admin.config")
	return conn, f.text("path-to-json-file", "FILE", `the partitions: {"partitions": [{"topic": "a", "partition": 0}]}`).checkedBy(notBlank)
}

func leaderElection() Tool {
	return Tool{
		Name: "kafka-leader-election", Summary: "Give partitions their preferred leader, or any leader",
		Examples: []string{
			"kafka-leader-election --bootstrap-server localhost:9092 --election-type preferred --all-topic-partitions",
			"kafka-leader-election --bootstrap-server localhost:9092 --election-type unclean --topic orders --partition 0",
		},
		define: func(f *flags) action {
			kind := f.text("election-type", "TYPE", "preferred: the first replica, if it is in sync; unclean: any replica where none leads, which may lose records").required()
			all := f.toggle("all-topic-partitions", "every partition that needs it")
			topic := f.text("topic", "NAME", "the topic of one partition").checkedBy(notBlank)
			partition := f.number("partition", "N", "its number", 0, math.MaxInt32)
			conn, file := electionFlags(f)
			return func(ctx context.Context, t *terminal) error {
				_, err := exactlyOne(all, topic, file)
				if err := cmp.Or(err, topic.needs(partition), partition.needs(topic)); err != nil {
					return err
				}
				name := strings.ToUpper(strings.TrimSpace(kind.value()))
				number, ok := map[string]ops.ElectionType{"PREFERRED": ops.PreferredElection, "UNCLEAN": ops.UncleanElection}[name]
				if !ok {
					return usagef("%v: %q is neither preferred nor unclean", kind, kind.value())
				}
				e := electionRun{kind: number, elected: "Successfully completed leader election (" + name + ")", needless: "Valid replica already elected"}
				if topic.given() {
					e.partitions = []kafka.TopicPartition{{Topic: topic.value(), Index: int32(partition.intOr(0))}}
				}
				return e.run(ctx, t, conn, file)
			}
		},
	}
}

// preferredReplicaElection left Kafka in 3.0, and prints what it did in 2.8.
func preferredReplicaElection() Tool {
	return Tool{
		Name: "kafka-preferred-replica-election", Summary: "Give partitions, or all of them, their preferred leader",
		Examples: []string{"kafka-preferred-replica-election --zookeeper localhost:2181"},
		define: func(f *flags) action {
			conn, file := electionFlags(f)
			return func(ctx context.Context, t *terminal) error {
				e := electionRun{kind: ops.PreferredElection, elected: "Successfully completed preferred leader election", needless: "Preferred replica already elected"}
				return e.run(ctx, t, conn, file)
			}
		},
	}
}

func (e electionRun) run(ctx context.Context, t *terminal, conn *connection, file *flag) error {
	if file.given() {
		// A reassignment's plan serves too.
		err := t.readPartitionsJSON(file.value(), []string{"replicas", "log_dirs"}, func(name kafka.TopicPartition, _ *jsonValue) {
			e.partitions = append(e.partitions, name)
		})
		if err != nil {
			return err
		}
	}
	return conn.run(ctx, t, func(c *ops.Cluster) (err error) {
		var held []ops.Election
		if e.partitions == nil {
			held, err = c.ElectAll(ctx, e.kind)
		} else {
			held, err = c.Elect(ctx, e.kind, e.partitions)
		}
		return errors.Join(e.print(t, held), err)
	})
}

// print returns the failures.
func (e electionRun) print(t *terminal, held []ops.Election) error {
	var elected, needless []kafka.TopicPartition
	var failed []error
	slices.SortFunc(held, func(a, b ops.Election) int { return a.Name.Compare(b.Name) })
	for _, h := range held {
		switch {
		case h.Err == nil:
			elected = append(elected, h.Name)
		case h.Needless():
			needless = append(needless, h.Name)
		default:
			failed = append(failed, fmt.Errorf("cannot elect a leader for %s: %w", h.Name, h.Err))
		}
	}
	list := func(outcome string, names []kafka.TopicPartition) {
		if len(names) > 0 {
			t.printf("%s for partitions %s\n", outcome, clusterJoin(javaHashOrder(names, defaultHashCapacity, partitionHashCode), ", "))
		}
	}
	list(e.elected, elected)
	list(e.needless, needless)
	return errors.Join(failed...)
}
