package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/ops"
)

func brokerAPIVersions() Tool {
	return Tool{
		Name: "kafka-broker-api-versions", Summary: "List the requests that each broker takes",
		Examples: []string{"kafka-broker-api-versions --bootstrap-server localhost:9092"},
		define:   func(f *flags) action { return apiVersionsList(f.connection()) },
	}
}

func apiVersionsList(conn *connection) action {
	return func(ctx context.Context, t *terminal) error {
		return conn.run(ctx, t, func(c *ops.Cluster) error {
			_, nodes, err := c.Nodes(ctx, conn.controllers.given())
			if err != nil {
				return err
			}
			var silent []error
			for _, v := range c.APIVersions(ctx, nodes) {
				if v.Err != nil {
					silent = append(silent, fmt.Errorf("node %d does not answer at %s: %w", v.Node.ID, v.Node.Address, v.Err))
					continue
				}
				host, port := clusterHostPort(v.Node)
				t.printf("%s:%s (id: %d rack: %s isFenced: false) -> (\n\t%s\n)\n",
					host, port, v.Node.ID, cmp.Or(v.Node.Rack, "null"), strings.Join(apiVersionsLines(v.APIs), ",\n\t"))
			}
			return errors.Join(silent...)
		})
	}
}

// apiVersionsLines lists what a node takes, and what else a client might ask for.
func apiVersionsLines(offered []kmsg.ApiVersionsResponseApiKey) (lines []string) {
	known, byKey := kafkaAPIs(), map[int16]string{}
	for key, api := range known {
		if api.forClients {
			byKey[key] = fmt.Sprintf("%s(%d): UNSUPPORTED", api.name, key)
		}
	}
	for _, o := range offered {
		api, isKnown := known[o.ApiKey]
		line := fmt.Sprintf("%s(%d): %d", cmp.Or(api.name, "UNKNOWN"), o.ApiKey, o.MinVersion)
		if o.MaxVersion != o.MinVersion {
			line += fmt.Sprintf(" to %d", o.MaxVersion)
		}
		switch {
		case !isKnown:
		case api.latest < o.MinVersion:
			line += " [unusable: node too new]"
		case o.MaxVersion < api.oldest:
			line += " [unusable: node too old]"
		default:
			line += fmt.Sprintf(" [usable: %d]", min(api.latest, o.MaxVersion))
		}
		byKey[o.ApiKey] = line
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		lines = append(lines, byKey[key])
	}
	return lines
}
