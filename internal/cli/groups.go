package cli

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/internal/cli/ops"
)

func newGroups() *cobra.Command {
	return withBootstrap(parent("groups", "List, describe, reset and delete consumer groups",
		newGroupsList(), newGroupsDescribe(), newGroupsReset(), newGroupsDelete()))
}

func newGroupsList() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "Print the name of every group",
		Example: examples("klamm groups list"),
		Args:    atMost(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return connected(cmd, func(cluster *ops.Cluster) error {
				names, err := cluster.ListGroups(cmd.Context())
				printNames(cmd, names)
				return err
			})
		},
	}
}

func newGroupsDescribe() *cobra.Command {
	return &cobra.Command{
		Use:     "describe GROUP",
		Short:   "Show a group's state, members, offsets and lag",
		Example: examples("klamm groups describe billing"),
		Args:    exactlyOne("group"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return connected(cmd, func(cluster *ops.Cluster) error {
				group, err := cluster.DescribeGroup(cmd.Context(), args[0])
				if err == nil {
					printGroup(cmd, group)
				}
				return err
			})
		},
	}
}

func printGroup(cmd *cobra.Command, group kadm.DescribedGroupLag) {
	printf(cmd, "Group: %s\nState: %s\nMembers: %d\n", printable(group.Group), group.State, len(group.Members))
	rows := [][]string{{"TOPIC", "PARTITION", "CURRENT-OFFSET", "LOG-END-OFFSET", "LAG", "CONSUMER-ID", "HOST"}}
	busy := map[string]bool{}
	for _, p := range group.Lag.Sorted() {
		var end, lag, member, host string
		if p.End.Err == nil {
			end = number(p.End.Offset)
		}
		if p.Err == nil && p.Commit.At >= 0 {
			// An offset past the end shows as a negative lag, as it needs attention.
			lag = strconv.FormatInt(p.End.Offset-p.Commit.At, 10)
		}
		if p.Member != nil {
			member, host = p.Member.MemberID, strings.TrimPrefix(p.Member.ClientHost, "/")
			busy[member] = true
		}
		rows = append(rows, []string{p.Topic, number(p.Partition), number(p.Commit.At), end, lag, member, host})
	}
	for _, m := range group.Members {
		if !busy[m.MemberID] {
			rows = append(rows, []string{"", "", "", "", "", m.MemberID, strings.TrimPrefix(m.ClientHost, "/")})
		}
	}
	printTable(cmd, rows)
}

func newGroupsDelete() *cobra.Command {
	return &cobra.Command{
		Use:     "delete GROUP...",
		Short:   "Delete groups that have no members, with their offsets",
		Example: examples("klamm groups delete billing"),
		Args:    atLeastOne("group"),
		RunE: func(cmd *cobra.Command, names []string) error {
			return connected(cmd, func(cluster *ops.Cluster) error {
				return forEach(cmd, names, func(name string) error {
					err := cluster.DeleteGroup(cmd.Context(), name)
					if err == nil {
						printf(cmd, "Deleted group %s.\n", printable(name))
					}
					return err
				})
			})
		},
	}
}
