package tools

import (
	"cmp"
	"context"
	"math"
	"net"
	"slices"
	"strconv"

	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/internal/kafka"
)

func clusterTool() Tool {
	return Tool{
		Name: "kafka-cluster", Summary: "Print a cluster's id and its nodes, or unregister one",
		Examples: []string{
			"kafka-cluster cluster-id --bootstrap-server localhost:9092",
			"kafka-cluster list-endpoints --bootstrap-server localhost:9092 --include-fenced-brokers",
			"kafka-cluster unregister --bootstrap-server localhost:9092 --id 4",
		},
		define: func(f *flags) action {
			conn := f.connection().withControllers(f)
			conn.bootstrap.also("b")
			conn.controllers.also("C")
			conn.file.also("config", "c")
			f.subcommand("cluster-id", "Print the cluster's id", func(*flags) action { return clusterPrintID(conn) })
			f.subcommand("list-endpoints", "List the brokers, or the controllers", func(f *flags) action { return clusterListEndpoints(f, conn) })
			f.subcommand("api-versions", "List the requests that each broker, or each controller, takes", func(*flags) action { return apiVersionsList(conn) })
			f.subcommand("unregister", "Unregister a broker", clusterUnregister(conn, "Broker", (*ops.Cluster).UnregisterBroker))
			f.subcommand("unregister-controller", "Unregister a controller", clusterUnregister(conn, "Controller", (*ops.Cluster).UnregisterController))
			return nil
		},
	}
}

func clusterPrintID(conn *connection) action {
	return func(ctx context.Context, t *terminal) error {
		return conn.run(ctx, t, func(c *ops.Cluster) error {
			id, _, err := c.Nodes(ctx, conn.controllers.given())
			if err == nil {
				t.println("Cluster ID: " + id)
			}
			return err
		})
	}
}

func clusterUnregister(conn *connection, kind string, unregister func(*ops.Cluster, context.Context, kafka.NodeID) error) func(*flags) action {
	return func(f *flags) action {
		id := f.number("id", "ID", "its node id", 0, math.MaxInt32).also("i").required()
		return func(ctx context.Context, t *terminal) error {
			return conn.run(ctx, t, func(c *ops.Cluster) error {
				err := unregister(c, ctx, kafka.NodeID(id.intOr(0)))
				if err == nil {
					t.printf("%s %d is no longer registered.\n", kind, id.intOr(0))
				}
				return err
			})
		}
	}
}

func clusterListEndpoints(f *flags, conn *connection) action {
	fenced := f.toggle("include-fenced-brokers", "also those that are down")
	return func(ctx context.Context, t *terminal) error {
		if err := fenced.excludes(conn.controllers); err != nil {
			return err
		}
		return conn.run(ctx, t, func(c *ops.Cluster) error {
			_, nodes, err := c.Nodes(ctx, conn.controllers.given())
			if err == nil {
				nodes = slices.DeleteFunc(nodes, func(n *ops.Broker) bool { return !n.Up && !fenced.given() })
				clusterPrintEndpoints(t, nodes, conn.controllers.given())
			}
			return err
		})
	}
}

func clusterHostPort(n *ops.Broker) (host, port string) {
	host, port, _ = net.SplitHostPort(n.Address) // ops has joined them
	return host, port
}

func clusterPrintEndpoints(t *terminal, nodes []*ops.Broker, controllers bool) {
	var hostWidth, rackWidth int
	for _, n := range nodes {
		host, _ := clusterHostPort(n)
		hostWidth, rackWidth = max(hostWidth, len(host)), max(rackWidth, len([]rune(n.Rack)))
	}
	row := func(id, host, port, rack, state, kind string) {
		t.printf("%-10s %-*s %-10s %-*s ", id, cmp.Or(hostWidth, 100), host, port, cmp.Or(rackWidth, 10), rack)
		if !controllers {
			t.printf("%-10s ", state)
		}
		t.printf("%-15s\n", kind)
	}
	row("ID", "HOST", "PORT", "RACK", "STATE", "ENDPOINT_TYPE")
	for _, n := range javaHashOrder(nodes, defaultHashCapacity, func(n *ops.Broker) int32 { return int32(n.ID) }) {
		state, kind := "unfenced", "broker"
		if !n.Up {
			state = "fenced"
		}
		if controllers {
			kind = "controller"
		}
		host, port := clusterHostPort(n)
		row(strconv.Itoa(int(n.ID)), host, port, cmp.Or(n.Rack, "null"), state, kind)
	}
}
