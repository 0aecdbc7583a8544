package cli

import (
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/internal/kafka"
)

func newGroupsDescribe() *cobra.Command {
	return &cobra.Command{
		Use:     "describe GROUP",
		Short:   "Show a group's state, members, offsets and lag",
		Long:    "Show a group's state, members, offsets and lag. The lag in seconds is the age of the first record after the committed offset.",
		Example: examples("klamm groups describe billing", "klamm groups describe billing --json"),
		Args:    exactlyOne("group"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return connected(cmd, func(cluster *ops.Cluster) error {
				group, err := cluster.DescribeGroup(cmd.Context(), args[0])
				if err != nil {
					return err
				}
				lags, err := cluster.GroupLags(cmd.Context(), group)
				if err != nil {
					return err
				}
				delays, err := cluster.Delays(cmd.Context(), lags)
				if err != nil {
					return err
				}
				if report := newGroupReport(group, lags, delays); wantsJSON(cmd) {
					printJSON(cmd, report)
				} else {
					report.print(cmd)
				}
				return nil
			})
		},
	}
}

type groupReport struct {
	Group      string           `json:"group"`
	Type       string           `json:"type"`
	State      string           `json:"state"`
	Members    []groupMemberRow `json:"members"`
	Partitions []groupLagRow    `json:"partitions"`
}

type groupMemberRow struct {
	ID         string `json:"id"`
	InstanceID string `json:"instance_id,omitempty"`
	ClientID   string `json:"client_id"`
	Host       string `json:"host"`
}

// groupLagRow has -1 for an offset, and nil for a lag, that is not known.
type groupLagRow struct {
	Topic      string `json:"topic"`
	Partition  int32  `json:"partition"`
	Committed  int64  `json:"current_offset"`
	End        int64  `json:"log_end_offset"`
	Lag        *int64 `json:"lag"`
	LagSeconds *int64 `json:"lag_seconds"`
	Member     string `json:"member,omitempty"`
}

func newGroupReport(group ops.Group, lags []ops.PartitionLag, delays map[kafka.TopicPartition]time.Duration) groupReport {
	report := groupReport{group.Name, group.Type, group.State, []groupMemberRow{}, []groupLagRow{}}
	for _, m := range group.Members {
		report.Members = append(report.Members, groupMemberRow{m.ID, m.InstanceID, m.ClientID, m.Address()})
	}
	for _, l := range lags {
		row := groupLagRow{Topic: l.Partition.Topic, Partition: l.Partition.Index, Committed: l.Committed, End: l.End}
		if n, known := l.Records(); known {
			row.Lag = &n
		}
		if delay, known := delays[l.Partition]; known {
			row.LagSeconds = new(int64(delay / time.Second))
		}
		if l.Member != nil {
			row.Member = l.Member.ID
		}
		report.Partitions = append(report.Partitions, row)
	}
	return report
}

func (r groupReport) print(cmd *cobra.Command) {
	printf(cmd, "Group: %s\nState: %s\nMembers: %d\n", printable(r.Group), r.State, len(r.Members))
	cell := func(n *int64) string {
		if n == nil {
			return ""
		}
		return strconv.FormatInt(*n, 10)
	}
	hosts, busy := map[string]string{}, map[string]bool{}
	for _, m := range r.Members {
		hosts[m.ID] = m.Host
	}
	rows := [][]string{{"TOPIC", "PARTITION", "CURRENT-OFFSET", "LOG-END-OFFSET", "LAG", "LAG-SECONDS", "CONSUMER-ID", "HOST"}}
	for _, p := range r.Partitions {
		busy[p.Member] = true
		rows = append(rows, []string{p.Topic, number(p.Partition), number(p.Committed), number(p.End), cell(p.Lag), cell(p.LagSeconds), p.Member, hosts[p.Member]})
	}
	for _, m := range r.Members {
		if !busy[m.ID] {
			rows = append(rows, []string{"", "", "", "", "", "", m.ID, m.Host})
		}
	}
	printTable(cmd, rows)
}
