package cli

import (
	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/cli/ops"
)

func newGroups() *cobra.Command {
	return withBootstrap(parent("groups", "List, describe, reset and delete consumer groups",
		withJSON(newGroupsList()), withJSON(newGroupsDescribe()), withJSON(newGroupsReset()), withJSON(newGroupsDelete())))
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
				if err == nil && wantsJSON(cmd) {
					printJSON(cmd, list(names))
				} else {
					printNames(cmd, names)
				}
				return err
			})
		},
	}
}

func newGroupsDelete() *cobra.Command {
	return &cobra.Command{
		Use:     "delete GROUP...",
		Short:   "Delete groups that have no members, with their offsets",
		Example: examples("klamm groups delete billing"),
		Args:    atLeastOne("group"),
		RunE: func(cmd *cobra.Command, names []string) error {
			return connected(cmd, func(cluster *ops.Cluster) error {
				deleted := []string{}
				err := forEach(cmd, names, func(name string) error {
					err := cluster.DeleteGroup(cmd.Context(), name)
					if err == nil {
						deleted = append(deleted, name)
					}
					return err
				})
				if wantsJSON(cmd) {
					printJSON(cmd, map[string][]string{"deleted": deleted})
					return err
				}
				for _, name := range deleted {
					printf(cmd, "Deleted group %s.\n", printable(name))
				}
				return err
			})
		},
	}
}
