package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/internal/kafka"
)

func newTopics() *cobra.Command {
	return withBootstrap(parent("topics", "List, create, describe, alter and delete topics",
		newTopicsList(), newTopicsCreate(), newTopicsDescribe(), newTopicsAlter(), newTopicsDelete(), newTopicsUndelete(), newTopicsPurge(), newTopicsDeleteRecords()))
}

func newTopicsList() *cobra.Command {
	var deleted bool
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "Print the name of every topic",
		Example: examples("klamm topics list", "klamm topics list --deleted"),
		Args:    atMost(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return connected(cmd, func(cluster *ops.Cluster) error {
				if deleted {
					return listDeleted(cmd, cluster)
				}
				names, err := cluster.ListTopics(cmd.Context())
				printNames(cmd, names)
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&deleted, "deleted", false, "list the deleted topics that can be brought back, with their sizes")
	return withJSON(cmd)
}

func newTopicsCreate() *cobra.Command {
	var (
		topic       = ops.NewTopic{Partitions: -1, ReplicationFactor: -1}
		configs     []string
		ifNotExists bool
	)
	cmd := &cobra.Command{
		Use:   "create TOPIC",
		Short: "Create a topic",
		Example: examples(
			"klamm topics create orders --partitions 3",
			"klamm topics create prices --config cleanup.policy=compact"),
		Args: exactlyOne("topic"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			topic.Name = args[0]
			if topic.Configs, err = keyValues("config", configs); err != nil {
				return err
			}
			return connected(cmd, func(cluster *ops.Cluster) error {
				err := cluster.CreateTopic(cmd.Context(), topic)
				if err == nil {
					printf(cmd, "Created topic %s.\n", topic.Name)
				} else if ifNotExists && errors.Is(err, kerr.TopicAlreadyExists) {
					return nil
				}
				return err
			})
		},
	}
	cmd.Flags().Var(decimal[int32]{&topic.Partitions, 1}, "partitions", "how many partitions (default: the broker's num.partitions)")
	cmd.Flags().Var(decimal[int16]{&topic.ReplicationFactor, 1}, "replication-factor", "how many replicas (default: the broker's default.replication.factor)")
	cmd.Flags().StringArrayVar(&configs, "config", nil, "set a topic config, as `KEY=VALUE`; may be repeated")
	cmd.Flags().BoolVar(&ifNotExists, "if-not-exists", false, "succeed, and change nothing, if the topic exists")
	return cmd
}

func newTopicsDescribe() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "describe [TOPIC...]",
		Short:   "Show the partitions, offsets and configs of some topics, or of all",
		Example: examples("klamm topics describe orders", "klamm topics describe orders --all"),
		RunE: func(cmd *cobra.Command, names []string) error {
			return connected(cmd, func(cluster *ops.Cluster) (err error) {
				if len(names) == 0 {
					if names, err = cluster.ListTopics(cmd.Context()); err != nil {
						return err
					}
				}
				gap, reports := "", []topicReport{}
				err = forEach(cmd, names, func(name string) error {
					switch topic, err := cluster.DescribeTopic(cmd.Context(), name); {
					case err != nil:
						return err
					case wantsJSON(cmd):
						reports = append(reports, newTopicReport(name, topic, all))
					default:
						printf(cmd, "%s", gap)
						printTopic(cmd, name, topic, all)
						gap = "\n"
					}
					return nil
				})
				if wantsJSON(cmd) {
					printJSON(cmd, reports)
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "show every config, not only those that differ from the defaults")
	return withJSON(cmd)
}

func printTopic(cmd *cobra.Command, name string, topic ops.Topic, allConfigs bool) {
	printf(cmd, "Topic: %s\nTopicId: %s\nPartitionCount: %d\n", name, kafka.TopicID(topic.ID), len(topic.Partitions))
	for _, entry := range topic.Configs {
		switch {
		case entry.Source == kmsg.ConfigSourceDynamicTopicConfig:
			printf(cmd, "Config: %s=%s\n", entry.Key, printable(entry.MaybeValue()))
		case entry.Source != kmsg.ConfigSourceDefaultConfig:
			printf(cmd, "Config: %s=%s (from the broker)\n", entry.Key, printable(entry.MaybeValue()))
		case allConfigs:
			printf(cmd, "Config: %s=%s (default)\n", entry.Key, printable(entry.MaybeValue()))
		}
	}
	rows := [][]string{{"PARTITION", "LEADER", "REPLICAS", "ISR", "LOG-START-OFFSET", "LOG-END-OFFSET"}}
	for _, p := range topic.Partitions {
		span, ok := topic.Spans[p.Partition]
		if !ok {
			span = ops.Span{Start: -1, End: -1}
		}
		rows = append(rows, []string{number(p.Partition), number(p.Leader), numbers(p.Replicas), numbers(p.ISR), number(span.Start), number(span.End)})
	}
	printTable(cmd, rows)
}

func newTopicsAlter() *cobra.Command {
	var (
		change  ops.TopicChange
		configs []string
	)
	cmd := &cobra.Command{
		Use:   "alter TOPIC",
		Short: "Add partitions to a topic, or change its configs",
		Example: examples(
			"klamm topics alter orders --partitions 6",
			"klamm topics alter orders --config retention.ms=86400000 --delete-config retention.bytes"),
		Args: exactlyOne("topic"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if change.Set, err = keyValues("config", configs); err != nil {
				return err
			}
			if change.Partitions == 0 && len(change.Set)+len(change.Delete) == 0 {
				return usagef("say what to change with --partitions, --config or --delete-config")
			}
			return connected(cmd, func(cluster *ops.Cluster) error {
				if err := cluster.AlterTopic(cmd.Context(), args[0], change); err != nil {
					return err
				}
				printf(cmd, "Altered topic %s.\n", args[0])
				return nil
			})
		},
	}
	cmd.Flags().Var(decimal[int32]{&change.Partitions, 1}, "partitions", "the new number of partitions; keys then map to other partitions")
	cmd.Flags().StringArrayVar(&configs, "config", nil, "set a topic config, as `KEY=VALUE`; may be repeated")
	cmd.Flags().StringSliceVar(&change.Delete, "delete-config", nil, "return the config `KEY` to its default; may be repeated")
	return cmd
}

func newTopicsDelete() *cobra.Command {
	var ifExists, purge bool
	cmd := &cobra.Command{
		Use:     "delete TOPIC...",
		Short:   "Delete topics, which Klamm keeps for a grace period",
		Example: examples("klamm topics delete orders", "klamm topics delete orders --purge"),
		Args:    atLeastOne("topic"),
		RunE: func(cmd *cobra.Command, names []string) error {
			return connected(cmd, func(cluster *ops.Cluster) error {
				remove := cluster.DeleteTopic
				if purge {
					remove = cluster.EraseTopic
				}
				return forEach(cmd, names, func(name string) error {
					err := remove(cmd.Context(), name)
					if err == nil {
						printf(cmd, "Deleted topic %s.\n", name)
					} else if ifExists && ops.IsMissing(err) {
						return nil
					}
					return err
				})
			})
		},
	}
	cmd.Flags().BoolVar(&ifExists, "if-exists", false, "succeed if a topic does not exist")
	cmd.Flags().BoolVar(&purge, "purge", false, "erase the records now, so that the topic cannot be brought back")
	return cmd
}

func newTopicsDeleteRecords() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete-records TOPIC",
		Short: "Delete the records before an offset",
		Example: examples(
			"klamm topics delete-records orders --partition 0 --offset 1000",
			"klamm topics delete-records orders --offset latest"),
		Args: exactlyOne("topic"),
		RunE: func(cmd *cobra.Command, args []string) error {
			partition, err := chosenPartition(cmd)
			if err != nil {
				return err
			}
			offset, err := chosenOffset(cmd, offsetFlag)
			if err != nil || offset == ops.Earliest {
				return usagef("give --offset the first offset to keep, or latest to delete every record")
			}
			return connected(cmd, func(cluster *ops.Cluster) error {
				starts, err := cluster.DeleteRecords(cmd.Context(), args[0], partition, offset)
				for _, start := range starts {
					printf(cmd, "%s-%d now starts at offset %d.\n", start.Topic, start.Partition, start.Offset)
				}
				return err
			})
		},
	}
	cmd.Flags().String(partitionFlag, "", "only partition `N`; needed with a numbered offset if there are several")
	cmd.Flags().String(offsetFlag, "", "the first `OFFSET` to keep, or latest to delete every record")
	return cmd
}
