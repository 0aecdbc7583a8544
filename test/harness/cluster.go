package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// ClusterSize is the number of brokers in a Cluster.
const ClusterSize = 3

// A Cluster is three brokers, each in a process and a rack of its own.
type Cluster struct {
	// Brokers have the node ids 1, 2 and 3, and the racks rack-1, rack-2 and rack-3.
	Brokers []*Server
	// Controller is nil where the brokers are the controllers too.
	Controller *Server
	// Voters is the value of controller.quorum.voters, where the brokers are the controllers.
	Voters string
}

// NewKlammCluster prepares three nodes under dir that are brokers and
// controllers at once. Settings have the form key=value.
func NewKlammCluster(binary, dir string, settings ...string) (*Cluster, error) {
	ports, err := freePorts(2 * ClusterSize)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Voters: voters(ports)}
	for i := range ClusterSize {
		c.Brokers = append(c.Brokers, newKlamm(binary, nodeDir(dir, i), ports[i], slices.Concat(combinedNode(i, ports), settings)))
	}
	return c, nil
}

// NewKafkaCluster formats the same cluster for Apache Kafka.
func NewKafkaCluster(ctx context.Context, tools Tools, dir string, settings ...string) (*Cluster, error) {
	ports, err := freePorts(2 * ClusterSize)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Brokers: make([]*Server, ClusterSize), Voters: voters(ports)}
	err = atOnce(ClusterSize, func(i int) (err error) {
		own := append(combinedNode(i, ports), "offsets.topic.replication.factor=3",
			"transaction.state.log.replication.factor=3", "transaction.state.log.min.isr=2")
		c.Brokers[i], err = newKafka(ctx, tools, nodeDir(dir, i), ports[i], ports[ClusterSize+i], append(own, settings...))
		return err
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// NewKlammClusterWithController prepares a klamm controller, and three brokers
// that name it in zookeeper.connect. The settings go to the brokers.
func NewKlammClusterWithController(binary, dir string, settings ...string) (*Cluster, error) {
	ports, err := freePorts(ClusterSize + 1)
	if err != nil {
		return nil, err
	}
	file, port := filepath.Join(dir, "zookeeper.properties"), ports[ClusterSize]
	controller := &Server{
		Name: "klamm", Addr: loopback(port), DataDir: filepath.Join(dir, "controller"),
		argv: []string{binary, "controller", file}, onlyController: true,
	}
	properties := fmt.Appendf(nil, "clientPortAddress=127.0.0.1\nclientPort=%d\ndataDir=%s\n", port, filepath.ToSlash(controller.DataDir))
	if err := os.WriteFile(file, properties, 0o600); err != nil {
		return nil, err
	}
	c := &Cluster{Controller: controller}
	for i := range ClusterSize {
		own := []string{fmt.Sprint("broker.id=", i+1), fmt.Sprint("broker.rack=rack-", i+1), "zookeeper.connect=" + controller.Addr}
		c.Brokers = append(c.Brokers, newKlamm(binary, nodeDir(dir, i), ports[i], append(own, settings...)))
	}
	return c, nil
}

func nodeDir(dir string, i int) string { return filepath.Join(dir, fmt.Sprint("node-", i+1)) }

// voters is given the clients' ports and then the controllers', as combinedNode is.
func voters(ports []int) string {
	var all []string
	for i, port := range ports[ClusterSize:] {
		all = append(all, fmt.Sprintf("%d@%s", i+1, loopback(port)))
	}
	return strings.Join(all, ",")
}

// combinedNode returns KRaft's settings for the node.
func combinedNode(i int, ports []int) []string {
	return []string{
		fmt.Sprint("node.id=", i+1),
		fmt.Sprint("broker.rack=rack-", i+1),
		"process.roles=broker,controller",
		"controller.listener.names=CONTROLLER",
		"controller.quorum.voters=" + voters(ports),
		fmt.Sprintf("listeners=PLAINTEXT://%s,CONTROLLER://%s", loopback(ports[i]), loopback(ports[ClusterSize+i])),
	}
}

// Servers returns the brokers, and then the controller if it is separate.
func (c *Cluster) Servers() []*Server {
	if c.Controller == nil {
		return c.Brokers
	}
	return append(slices.Clone(c.Brokers), c.Controller)
}

// Addrs returns the brokers' addresses.
func (c *Cluster) Addrs() []string {
	var addrs []string
	for _, broker := range c.Brokers {
		addrs = append(addrs, broker.Addr)
	}
	return addrs
}

// Start launches all the servers at once and waits until the cluster is whole.
// They are killed when ctx ends, or if one of them does not start.
func (c *Cluster) Start(ctx context.Context) error {
	servers := c.Servers()
	err := atOnce(len(servers), func(i int) error { return servers[i].Start(ctx) })
	if err == nil {
		err = c.AwaitFullISR(ctx)
	}
	if err != nil {
		c.Kill()
	}
	return err
}

// Kill ends all the servers as kill -9 does, at the same moment.
func (c *Cluster) Kill() {
	var killed sync.WaitGroup
	for _, s := range c.Servers() {
		if s.Process != nil {
			killed.Go(s.Kill)
		}
	}
	killed.Wait()
}

// Log returns the end of what each server's latest process has printed.
func (c *Cluster) Log() string {
	const tailBytes = 8 << 10
	var all strings.Builder
	for _, s := range c.Servers() {
		if s.Process != nil {
			log := s.Log()
			fmt.Fprintf(&all, "--- %s at %s\n%s", s.Name, s.Addr, log[max(0, len(log)-tailBytes):])
		}
	}
	return all.String()
}

func atOnce(count int, work func(i int) error) error {
	errs := make([]error, count)
	var all sync.WaitGroup
	for i := range count {
		all.Go(func() { errs[i] = work(i) })
	}
	all.Wait()
	return errors.Join(errs...)
}
