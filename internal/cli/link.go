package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/cli/tools"
)

func newLink() *cobra.Command {
	long := "Fill DIR with the names of Kafka's tools, with and without .sh, as links to this binary.\n" +
		"It overwrites nothing that is not its own. Without links, write klamm kafka-topics and so on.\n"
	for _, tool := range tools.All() {
		long += "\n  " + tool.Name
	}
	return &cobra.Command{
		Use:     "link DIR",
		Short:   "Put Kafka's tools in a directory",
		Long:    long,
		Example: examples("klamm link bin", "bin/kafka-server-start.sh config/server.properties"),
		Args:    exactlyOne("directory"),
		RunE: func(cmd *cobra.Command, args []string) error {
			binary, err := os.Executable()
			if err != nil {
				return fmt.Errorf("cannot find this binary: %w", err)
			}
			linked, err := tools.Link(args[0], binary)
			if err != nil {
				return fmt.Errorf("cannot link: %w", err)
			}
			if linked.Copied {
				notef(cmd, "go run's binary is temporary, so the links lead to a copy; link again to bring it up to date")
			}
			printf(cmd, "Linked %d names in %s.\n", linked.Names, args[0])
			return nil
		},
	}
}
