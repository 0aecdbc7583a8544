package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/config"
)

func newDoctor() *cobra.Command {
	const shortestWatch, longestWatch = 100 * time.Millisecond, time.Hour
	var watch time.Duration
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Find what keeps clients from working, and say how to mend it",
		Long: "Check the way from this machine to each broker, then replicas, min.insync.replicas, disks, groups\n" +
			"and open transactions. It changes nothing. The exit status is 1 if there is a problem.",
		Example: examples("klamm doctor", "klamm doctor --bootstrap-server kafka-1:9092 --watch 1m --json"),
		Args:    atMost(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if watch < shortestWatch || watch > longestWatch {
				return usagef("--watch must be between %v and %v", shortestWatch, longestWatch)
			}
			target, err := chosenTarget(cmd, config.ClientKeys())
			if err != nil {
				return err
			}
			findings, err := target.Examine(cmd.Context(), watch)
			if err != nil {
				return err
			}
			if wantsJSON(cmd) {
				printJSON(cmd, newHealthReport(findings))
			} else if printFindings(cmd, findings); unhealthy(findings) == nil {
				printf(cmd, "No problem was found.\n")
			}
			return unhealthy(findings)
		},
	}
	cmd.Flags().DurationVar(&watch, "watch", 12*time.Second, "how long to watch groups and disks, and how old an open transaction may be")
	return withJSON(withBootstrap(cmd))
}
