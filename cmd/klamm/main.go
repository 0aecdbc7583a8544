// Klamm is a streaming platform that stands in for Apache Kafka. Run it without
// arguments to see its commands.
package main

import (
	"os"

	"github.com/klamm-io/klamm/internal/cli"
)

func main() { os.Exit(cli.Main()) }
