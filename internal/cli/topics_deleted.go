package cli

import (
	"cmp"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/cli/ops"
)

func newTopicsUndelete() *cobra.Command {
	var id, as string
	cmd := &cobra.Command{
		Use:   "undelete TOPIC",
		Short: "Bring back a deleted topic, with its records and configs",
		Example: examples(
			"klamm topics undelete orders",
			"klamm topics undelete orders --as old-orders"),
		Args: exactlyOne("topic"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return connected(cmd, func(cluster *ops.Cluster) error {
				name := cmp.Or(as, args[0])
				err := cluster.UndeleteTopic(cmd.Context(), args[0], id, name)
				if err == nil {
					printf(cmd, "Brought back topic %s.\n", name)
				}
				return err
			})
		},
	}
	cmd.Flags().StringVar(&as, "as", "", "give the topic this `NAME`, as when its own is taken")
	cmd.Flags().StringVar(&id, "id", "", "of several with that name, the one with this `ID`, and not the one deleted last")
	return cmd
}

func newTopicsPurge() *cobra.Command {
	var id string
	cmd := &cobra.Command{
		Use:     "purge TOPIC...",
		Short:   "Erase deleted topics now, so that they cannot be brought back",
		Example: examples("klamm topics purge orders"),
		Args:    atLeastOne("topic"),
		RunE: func(cmd *cobra.Command, names []string) error {
			return connected(cmd, func(cluster *ops.Cluster) error {
				return forEach(cmd, names, func(name string) error {
					n, err := cluster.PurgeDeleted(cmd.Context(), name, id)
					if err == nil {
						printf(cmd, "Erased %s named %s.\n", ops.Count(n, "deleted topic"), name)
					}
					return err
				})
			})
		},
	}
	cmd.Flags().StringVar(&id, "id", "", "of several with that name, only the one with this `ID`")
	return cmd
}

func listDeleted(cmd *cobra.Command, cluster *ops.Cluster) error {
	topics, silent, err := cluster.DeletedTopics(cmd.Context())
	if len(silent) > 0 && len(topics) > 0 {
		notef(cmd, "the sizes leave out the brokers that did not answer: %s", numbers(silent))
	}
	if err == nil && wantsJSON(cmd) {
		reports := []deletedTopicReport{}
		for _, t := range topics {
			reports = append(reports, deletedTopicReport{t.Name, t.ID, t.Partitions, t.Bytes, t.DeletedAtMs, t.ExpiresAtMs})
		}
		printJSON(cmd, reports)
		return nil
	}
	if len(topics) == 0 {
		return err
	}
	when := func(ms int64) string { return time.UnixMilli(ms).UTC().Format(time.RFC3339) }
	rows := [][]string{{"TOPIC", "ID", "PARTITIONS", "SIZE", "DELETED", "KEPT-UNTIL"}}
	for _, t := range topics {
		rows = append(rows, []string{t.Name, t.ID, strconv.Itoa(t.Partitions), ops.Size(t.Bytes), when(t.DeletedAtMs), when(t.ExpiresAtMs)})
	}
	printTable(cmd, rows)
	return nil
}
