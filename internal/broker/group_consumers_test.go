package broker_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/klammtest"
)

const groupTopicPartitions = 4

// A groupNode is a node with the topic "t", for the group "g".
type groupNode struct {
	*testing.T
	ctx     context.Context
	cluster *klammtest.Cluster
	client  *kgo.Client
	admin   *kadm.Client
}

func startGroupNode(t *testing.T, opts ...klammtest.Option) *groupNode {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)

	n := &groupNode{T: t, ctx: ctx, cluster: klammtest.Start(t, append(opts, klammtest.WithConfig("offsets.topic.num.partitions", "3"))...)}
	n.client = n.connect(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	n.admin = kadm.NewClient(n.client)
	n.createTopic()
	return n
}

func (n *groupNode) must(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
}

func (n *groupNode) connect(opts ...kgo.Opt) *kgo.Client {
	n.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(n.cluster.Addr()), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }))...)
	n.must(err)
	n.Cleanup(client.Close)
	return client
}

func (n *groupNode) createTopic() {
	n.Helper()
	_, err := n.admin.CreateTopic(n.ctx, groupTopicPartitions, 1, nil, "t")
	n.must(err)
}

// produceRound writes the value to each partition.
func (n *groupNode) produceRound(value string) {
	n.Helper()
	var records []*kgo.Record
	for p := range int32(groupTopicPartitions) {
		records = append(records, &kgo.Record{Topic: "t", Partition: p, Value: []byte(value)})
	}
	n.must(n.client.ProduceSync(n.ctx, records...).FirstErr())
}

// A groupConsumer is a client in the group "g" that tracks its partitions.
type groupConsumer struct {
	*kgo.Client
	n *groupNode

	mu      sync.Mutex
	owned   map[int32]bool
	revoked int
	changed chan struct{}
}

func (n *groupNode) consumer(opts ...kgo.Opt) *groupConsumer {
	n.Helper()
	c := &groupConsumer{n: n, owned: map[int32]bool{}, changed: make(chan struct{}, 1)}
	track := func(owned bool) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			c.mu.Lock()
			defer c.mu.Unlock()
			for _, p := range partitions["t"] {
				if c.owned[p] = true; !owned {
					delete(c.owned, p)
					c.revoked++
				}
			}
			select {
			case c.changed <- struct{}{}:
			default:
			}
		}
	}
	c.Client = n.connect(append(opts, kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"), kgo.DisableAutoCommit(),
		kgo.HeartbeatInterval(20*time.Millisecond), kgo.FetchMaxWait(50*time.Millisecond),
		kgo.OnPartitionsAssigned(track(true)), kgo.OnPartitionsRevoked(track(false)), kgo.OnPartitionsLost(track(false)))...)
	return c
}

// awaitPartitions returns the partitions, and how many were ever taken away.
func (c *groupConsumer) awaitPartitions(count int) (owned []int32, revoked int) {
	c.n.Helper()
	for {
		c.mu.Lock()
		owned, revoked = slices.Sorted(maps.Keys(c.owned)), c.revoked
		c.mu.Unlock()
		if len(owned) == count {
			return owned, revoked
		}
		select {
		case <-c.changed:
		case <-c.n.ctx.Done():
			c.n.Fatalf("has the partitions %v, want %d", owned, count)
		}
	}
}

// consumeRound expects just the value from each of count partitions, and commits.
func (c *groupConsumer) consumeRound(value string, count int) {
	c.n.Helper()
	owned, _ := c.awaitPartitions(count)
	var got, want []string
	for _, p := range owned {
		want = append(want, fmt.Sprint(p, value))
	}
	for len(got) < count {
		fetches := c.PollFetches(c.n.ctx)
		// While a node restarts, the client gives notice of each twentieth heartbeat that finds no server.
		fetches.EachError(func(_ string, _ int32, err error) {
			if !strings.Contains(err.Error(), "still retrying") {
				c.n.must(err)
			}
		})
		fetches.EachRecord(func(r *kgo.Record) { got = append(got, fmt.Sprint(r.Partition, string(r.Value))) })
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		c.n.Fatalf("consumed %v, want %v", got, want)
	}
	c.n.must(c.CommitUncommittedOffsets(c.n.ctx))
}

func TestConsumersShareATopicAndTakeOverFromEachOther(t *testing.T) {
	for name, test := range map[string]struct {
		balancer kgo.GroupBalancer
		revoked  int
	}{
		"eager":       {kgo.RangeBalancer(), 4},
		"cooperative": {kgo.CooperativeStickyBalancer(), 2},
	} {
		t.Run(name, func(t *testing.T) {
			n := startGroupNode(t)
			first := n.consumer(kgo.Balancers(test.balancer))
			n.produceRound("a")
			first.consumeRound("a", 4)

			second := n.consumer(kgo.Balancers(test.balancer))
			second.awaitPartitions(2)
			if _, revoked := first.awaitPartitions(2); revoked != test.revoked {
				t.Errorf("the first consumer gave up %d partitions, want %d", revoked, test.revoked)
			}
			n.produceRound("b")
			first.consumeRound("b", 2)
			second.consumeRound("b", 2)

			first.Close()
			second.awaitPartitions(4)
			n.produceRound("c")
			second.consumeRound("c", 4)
		})
	}
}

func TestStaticConsumerRestartsUnnoticed(t *testing.T) {
	n := startGroupNode(t)
	static := func(id string) *groupConsumer {
		return n.consumer(kgo.InstanceID(id), kgo.Balancers(kgo.RangeBalancer()))
	}
	steady := static("steady")
	steady.awaitPartitions(4)
	restarting := static("restarting")
	n.produceRound("a")
	restarting.consumeRound("a", 2)
	_, before := restarting.GroupMetadata()

	restarting.Close()
	restarting = static("restarting")
	n.produceRound("b")
	restarting.consumeRound("b", 2)
	if _, after := restarting.GroupMetadata(); after != before {
		t.Errorf("the generation went from %d to %d", before, after)
	}
}

func TestNewConsumerResumesAfterANodeRestart(t *testing.T) {
	n := startGroupNode(t)
	first := n.consumer()
	n.produceRound("a")
	first.consumeRound("a", 4)
	first.Close()

	n.cluster.Restart()
	n.produceRound("b")
	n.consumer().consumeRound("b", 4)
}
