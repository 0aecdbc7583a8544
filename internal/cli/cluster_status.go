package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/balance"
	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/internal/kafka"
)

func newClusterStatus() *cobra.Command {
	return withJSON(&cobra.Command{
		Use:     "status",
		Short:   "Say what is unhealthy, why, and what to do",
		Long:    "Say what is unhealthy, why, and what to do. The exit status is 1 if there is a problem; a note is none.",
		Example: examples("klamm cluster status", "until klamm cluster status >/dev/null; do sleep 1; done"),
		Args:    atMost(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return connected(cmd, func(cluster *ops.Cluster) error {
				survey, err := cluster.Survey(cmd.Context())
				if err != nil {
					return err
				}
				quorum, quorumErr := cluster.Quorum(cmd.Context())
				if err := cmd.Context().Err(); err != nil {
					return err
				}
				findings := survey.Diagnose(quorum, quorumErr)
				if wantsJSON(cmd) {
					printJSON(cmd, newStatusReport(survey, quorum, findings))
					return unhealthy(findings)
				}
				printNodes(cmd, survey, quorum)
				if printFindings(cmd, findings); unhealthy(findings) == nil {
					printf(cmd, "\nThe cluster is healthy.\n")
				}
				return unhealthy(findings)
			})
		},
	})
}

func printNodes(cmd *cobra.Command, survey *ops.Survey, quorum *ops.Quorum) {
	printf(cmd, "Cluster: %s\nPartitions: %d\n", printable(survey.ClusterID), len(survey.Partitions))
	if quorum != nil {
		printf(cmd, "Active controller: %d\nVoters: %s\n", quorum.Leader, nodeIDs(quorum.VoterIDs()))
		if len(quorum.Observers) > 0 {
			printf(cmd, "Observers: %s\n", nodeIDs(quorum.Observers))
		}
	}
	printf(cmd, "\n")
	rows, loads := [][]string{{"BROKER", "ADDRESS", "RACK", "STATE", "REPLICAS", "LEADERS", "SIZE"}}, survey.Loads()
	for _, b := range survey.Brokers {
		load := loads[b.ID]
		rows = append(rows, []string{number(int32(b.ID)), b.Address, b.Rack, brokerState(b, load), strconv.Itoa(load.Replicas), strconv.Itoa(load.Leaders), ops.Size(load.Bytes)})
	}
	printTable(cmd, rows)
}

func brokerState(b *ops.Broker, load balance.Load) string {
	switch {
	case !b.Up:
		return "down"
	case b.Silent != nil:
		return "silent"
	case b.Drained && load.Replicas > 0:
		return "draining"
	case b.Drained:
		return "drained"
	}
	return "up"
}

// unhealthy returns an error if any of the findings is a problem.
func unhealthy(findings []ops.Finding) error {
	problems := 0
	for _, f := range findings {
		if f.Problem {
			problems++
		}
	}
	if problems > 0 {
		return fmt.Errorf("the cluster is unhealthy: %s", ops.Count(problems, "problem"))
	}
	return nil
}

func printFindings(cmd *cobra.Command, findings []ops.Finding) {
	for _, f := range findings {
		label := "Note"
		if f.Problem {
			label = "Problem"
		}
		printf(cmd, "\n%s: %s.\n", label, printable(f.Cause))
		for _, effect := range f.Effects {
			printf(cmd, "  - %s\n", printable(effect))
		}
		printf(cmd, "  What to do: %s\n", printable(f.Advice))
	}
}

func nodeIDs(ids []kafka.NodeID) string {
	cells := make([]string, len(ids))
	for i, id := range ids {
		cells[i] = number(int32(id))
	}
	return strings.Join(cells, ",")
}
