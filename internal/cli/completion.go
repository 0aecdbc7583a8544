package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/cli/ops"
)

// completionTimeout keeps a broker that is away from freezing the shell.
const completionTimeout = 2 * time.Second

// offerNames lets a shell complete the topics and groups that cmd and the commands
// under it take, as their usage lines name them.
func offerNames(cmd *cobra.Command) {
	topics, groups := completeWith((*ops.Cluster).ListTopics), completeWith((*ops.Cluster).ListGroups)
	switch {
	case strings.Contains(cmd.Use, "FILE"), strings.Contains(cmd.Use, "DIR"), cmd.HasSubCommands():
	case strings.Contains(cmd.Use, "TOPIC") && cmd.Name() != "create" && cmd.Name() != "undelete":
		cmd.ValidArgsFunction = topics
	case strings.Contains(cmd.Use, "GROUP"):
		cmd.ValidArgsFunction = groups
	default:
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	// Most commands have neither flag.
	_ = cmd.RegisterFlagCompletionFunc("topic", topics)
	_ = cmd.RegisterFlagCompletionFunc("group", groups)
	for _, child := range cmd.Commands() {
		offerNames(child)
	}
}

func completeWith(list func(*ops.Cluster, context.Context) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, given []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		cmd.SetContext(ctx)
		// A failure leaves nothing to offer.
		_ = connected(cmd, func(cluster *ops.Cluster) (err error) {
			names, err = list(cluster, ctx)
			return err
		})
		// Any client may name a group, and some shells expand what they are offered.
		return slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, prefix) || slices.Contains(given, name) || !isPlainWord(name)
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

func isPlainWord(name string) bool {
	return strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789._-") == ""
}
