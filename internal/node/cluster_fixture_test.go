package node_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/memnet"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/vfs"
)

const (
	threeVoters = "controller.quorum.voters=1@10.0.0.1:9093,2@10.0.0.2:9093,3@10.0.0.3:9093"
	// zooKeeper is the machine of a controller that runs apart.
	zooKeeper   = 9
	toZooKeeper = "zookeeper.connect=10.0.0.9:2181/kafka"
)

// cluster is machines in memory, under a clock that jumps. Machine n is 10.0.0.n.
type cluster struct {
	t        *testing.T
	ctx      context.Context
	network  memnet.Network
	machines map[int]*machine
}

type machine struct {
	disk   *vfs.Mem
	cfg    *config.Node
	node   *node.Node
	output logOutput
}

func ip(n int) string { return fmt.Sprint("10.0.0.", n) }

func inCluster(t *testing.T, test func(*testing.T, *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
		defer cancel()
		c := &cluster{t: t, ctx: ctx, machines: map[int]*machine{}}
		t.Cleanup(func() {
			for n, m := range c.machines {
				if m.node != nil {
					_ = m.node.Kill()
				}
				if t.Failed() {
					t.Logf("machine %d:\n%s", n, m.output.String())
				}
			}
		})
		test(t, c)
	})
}

func (c *cluster) machine(n int) *machine {
	if c.machines[n] == nil {
		c.machines[n] = &machine{disk: vfs.NewMem()}
	}
	return c.machines[n]
}

// run starts klamm server on a machine, by default as the node of that number.
func (c *cluster) run(n int, settings ...string) {
	c.t.Helper()
	c.load(n, config.Load, append([]string{fmt.Sprint("node.id=", n), "listeners=PLAINTEXT://" + ip(n) + ":9092", "log.dirs=/data"}, settings...)...)
}

func (c *cluster) runZooKeeper() {
	c.t.Helper()
	c.load(zooKeeper, config.LoadController, "dataDir=/data", "clientPort=2181", "clientPortAddress="+ip(zooKeeper))
}

func (c *cluster) load(n int, load func(config.Source) (*config.Node, []string, error), settings ...string) {
	c.t.Helper()
	cfg, _, err := load(config.Source{Overrides: settings})
	must(c.t, err)
	c.machine(n).cfg = cfg
	must(c.t, c.restart(n))
}

func (c *cluster) restart(n int) (err error) {
	m, host := c.machine(n), c.network.Host(ip(n))
	m.node, err = node.Start(c.ctx, node.Options{
		Config: m.cfg, Logger: slog.New(slog.NewTextHandler(&m.output, nil)), FS: m.disk, Dial: host.Connect,
		// Every interface of the machine is its one address.
		Listen: func(address string) (net.Listener, error) {
			return host.Listen(strings.Replace(address, "0.0.0.0", ip(n), 1))
		},
		Tuning: log.Tuning{JournalBytes: 32 << 10, SmallAppendBytes: 600},
	})
	return err
}

// outcome waits until a node serves or fails, and returns the failure.
func (c *cluster) outcome(n int) error {
	select {
	case <-c.machine(n).node.Ready():
		return nil
	case <-c.machine(n).node.Failed():
		return c.machine(n).node.Close()
	case <-c.ctx.Done():
		return fmt.Errorf("node %d neither serves nor fails", n)
	}
}

// failure waits until a node that serves fails, and returns the cause.
func (c *cluster) failure(n int) error {
	select {
	case <-c.machine(n).node.Failed():
	case <-c.ctx.Done():
	}
	return c.machine(n).node.Close()
}

func (c *cluster) ready(machines ...int) {
	c.t.Helper()
	for _, n := range machines {
		must(c.t, c.outcome(n))
	}
}

// form starts brokers with the same settings, and waits for them.
func (c *cluster) form(brokers int, settings ...string) {
	c.t.Helper()
	for n := 1; n <= brokers; n++ {
		c.run(n, settings...)
	}
	for n := 1; n <= brokers; n++ {
		c.ready(n)
	}
}

func (c *cluster) stop(machines ...int) {
	c.t.Helper()
	for _, n := range machines {
		must(c.t, c.machine(n).node.Close())
	}
}

func (c *cluster) kill(n int) {
	c.t.Helper()
	must(c.t, c.machine(n).node.Kill())
}

func (c *cluster) client(opts ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(ip(1), ip(2), ip(3)), kgo.Dialer(c.network.Host("10.0.1.1").Dial), kgo.MetadataMinAge(20 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }), kgo.ProducerLinger(0),
	}, opts...)...)
	must(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

// create makes a topic of one partition, and writes values to it.
func (c *cluster) create(topic string, replicas int16, values ...string) {
	c.t.Helper()
	_, err := kadm.NewClient(c.client()).CreateTopic(c.ctx, 1, replicas, nil, topic)
	must(c.t, err)
	c.write(topic, values...)
}

func (c *cluster) write(topic string, values ...string) {
	c.t.Helper()
	client := c.client(kgo.DefaultProduceTopic(topic))
	defer client.Close()
	for _, value := range values {
		must(c.t, client.ProduceSync(c.ctx, kgo.StringRecord(value)).FirstErr())
	}
}

// wantValues reads topic t.
func (c *cluster) wantValues(values ...string) {
	c.t.Helper()
	const topic = "t"
	client := c.client(kgo.ConsumeTopics(topic))
	defer client.Close()
	var got []string
	for len(got) < len(values) && c.ctx.Err() == nil {
		client.PollFetches(c.ctx).EachRecord(func(r *kgo.Record) { got = append(got, string(r.Value)) })
	}
	if !slices.Equal(got, values) {
		c.t.Fatalf("%s has %q, want %q", topic, got, values)
	}
}

// await returns topic t's partition once it is as done wants it.
func (c *cluster) await(done func(kadm.PartitionDetail) bool) kadm.PartitionDetail {
	c.t.Helper()
	const topic = "t"
	client := c.client()
	defer client.Close()
	for ; ; time.Sleep(25 * time.Millisecond) {
		topics, err := kadm.NewClient(client).ListTopics(c.ctx, topic)
		p, ok := topics[topic].Partitions[0]
		if ok && done(p) {
			return p
		}
		if c.ctx.Err() != nil {
			c.t.Fatalf("%s stays %+v (%v)", topic, p, err)
		}
	}
}

func allInSync(p kadm.PartitionDetail) bool { return len(p.ISR) == len(p.Replicas) }

func (c *cluster) wantLogged(n int, text string) {
	c.t.Helper()
	if !strings.Contains(c.machine(n).output.String(), text) {
		c.t.Errorf("node %d has not logged %q", n, text)
	}
}
