package broker_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/klammtest"
)

const transactedPartitions = 3

// A transactingCluster has the topic "t", with a replica on every node.
type transactingCluster struct {
	*testing.T
	*klammtest.Cluster
	ctx    context.Context
	client *kgo.Client
	admin  *kadm.Client
}

// underBothProtocols runs a test at transaction.version 1 and 2.
func underBothProtocols(t *testing.T, nodes int, test func(*transactingCluster)) {
	for _, level := range []int16{1, 2} {
		t.Run(fmt.Sprintf("version %d on %d", level, nodes), func(t *testing.T) {
			c := startTransactingCluster(t, nodes)
			c.setLevel(level)
			test(c)
		})
	}
}

func startTransactingCluster(t *testing.T, nodes int) *transactingCluster {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	c := &transactingCluster{T: t, ctx: ctx, Cluster: klammtest.Start(t, klammtest.WithNodes(nodes),
		klammtest.WithConfig("transaction.state.log.num.partitions", "1"), klammtest.WithConfig("offsets.topic.num.partitions", "2"))}
	c.client = c.connect()
	c.admin = kadm.NewClient(c.client)
	_, err := c.admin.CreateTopic(ctx, transactedPartitions, int16(nodes), nil, "t")
	c.must(err)
	return c
}

func (c *transactingCluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *transactingCluster) await(what string, done func() bool) {
	c.Helper()
	for !done() {
		select {
		case <-time.After(5 * time.Millisecond):
		case <-c.ctx.Done():
			c.Fatalf("still waiting for %s", what)
		}
	}
}

func (c *transactingCluster) options(opts ...kgo.Opt) []kgo.Opt {
	return append([]kgo.Opt{
		kgo.SeedBrokers(c.Addrs()...), kgo.MetadataMinAge(10 * time.Millisecond), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }), kgo.RequestRetries(1 << 20), kgo.RetryTimeout(time.Minute),
		kgo.UnknownTopicRetries(-1), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100 * time.Millisecond),
		kgo.TransactionTimeout(2 * time.Minute),
	}, opts...)
}

func (c *transactingCluster) connect(opts ...kgo.Opt) *kgo.Client {
	c.Helper()
	client, err := kgo.NewClient(c.options(opts...)...)
	c.must(err)
	c.Cleanup(client.Close)
	return client
}

// setLevel returns once every broker tells clients of the level.
func (c *transactingCluster) setLevel(level int16) {
	c.Helper()
	const feature, safeDowngrade = "transaction.version", 2
	req := kmsg.NewPtrUpdateFeaturesRequest()
	req.FeatureUpdates = []kmsg.UpdateFeaturesRequestFeatureUpdate{{Feature: feature, MaxVersionLevel: level, UpgradeType: safeDowngrade}}
	if level == 2 {
		req.FeatureUpdates[0].UpgradeType = 1
	}
	resp, err := req.RequestWith(c.ctx, c.client)
	c.must(err)
	c.must(kerr.ErrorForCode(resp.ErrorCode))
	for _, seed := range c.client.SeedBrokers() {
		c.await("the feature level", func() bool {
			req := kmsg.NewPtrApiVersionsRequest()
			req.ClientSoftwareName, req.ClientSoftwareVersion = "test", "1"
			resp, err := seed.Request(c.ctx, req)
			return err == nil && slices.ContainsFunc(resp.(*kmsg.ApiVersionsResponse).FinalizedFeatures,
				func(f kmsg.ApiVersionsResponseFinalizedFeature) bool {
					return f.Name == feature && f.MaxVersionLevel == level
				})
		})
	}
}

// open starts a transaction, and writes the value to each partition.
func (c *transactingCluster) open(producer *kgo.Client, value string) {
	c.Helper()
	c.must(producer.BeginTransaction())
	var records []*kgo.Record
	for p := range int32(transactedPartitions) {
		records = append(records, &kgo.Record{Topic: "t", Partition: p, Value: []byte(value)})
	}
	c.must(producer.ProduceSync(c.ctx, records...).FirstErr())
}

func (c *transactingCluster) transact(producer *kgo.Client, value string, end kgo.TransactionEndTry) {
	c.Helper()
	c.open(producer, value)
	c.must(producer.EndTransaction(c.ctx, end))
}

// wantCommitted reads each partition up to the last of the values.
func (c *transactingCluster) wantCommitted(want ...string) {
	c.Helper()
	consumer := c.connect(kgo.ConsumeTopics("t"))
	defer consumer.Close()
	var got [transactedPartitions][]string
	for slices.ContainsFunc(got[:], func(values []string) bool { return !slices.Contains(values, want[len(want)-1]) }) && c.ctx.Err() == nil {
		consumer.PollFetches(c.ctx).EachRecord(func(r *kgo.Record) { got[r.Partition] = append(got[r.Partition], string(r.Value)) })
	}
	for p, values := range got {
		if !slices.Equal(values, want) {
			c.Errorf("partition %d: got %q, want %q", p, values, want)
		}
	}
}

// statePartition returns the one partition of the transactions topic.
func (c *transactingCluster) statePartition() kadm.PartitionDetail {
	c.Helper()
	m, err := c.admin.Metadata(c.ctx, kafka.TransactionsTopic)
	c.must(err)
	return m.Topics[kafka.TransactionsTopic].Partitions[0]
}

func TestOnlyCommittedTransactionsAreRead(t *testing.T) {
	for _, nodes := range []int{1, 3} {
		underBothProtocols(t, nodes, func(c *transactingCluster) {
			producer := c.connect(kgo.TransactionalID("x"))
			var want []string
			for i := range 20 {
				commit := i%3 != 0
				if c.transact(producer, strconv.Itoa(i), kgo.TransactionEndTry(commit)); commit {
					want = append(want, strconv.Itoa(i))
				}
			}
			c.open(producer, "fenced")
			c.transact(c.connect(kgo.TransactionalID("x")), "successor", kgo.TryCommit)
			if err := producer.EndTransaction(c.ctx, kgo.TryCommit); !errors.Is(err, kerr.ProducerFenced) && !errors.Is(err, kerr.InvalidProducerEpoch) {
				c.Errorf("the fenced producer's commit: %v", err)
			}
			c.wantCommitted(append(want, "successor")...)
		})
	}
}

func TestAnAbandonedTransactionTimesOutAndFreesItsReaders(t *testing.T) {
	c := startTransactingCluster(t, 1)
	abandoned := c.connect(kgo.TransactionalID("gone"), kgo.TransactionTimeout(200*time.Millisecond))
	c.must(abandoned.BeginTransaction())
	_ = abandoned.ProduceSync(c.ctx, &kgo.Record{Topic: "t", Value: []byte("lost")}) // it may time out already
	c.transact(c.connect(kgo.TransactionalID("x")), "kept", kgo.TryCommit)
	c.wantCommitted("kept")
}

func TestOpenTransactionsOutlastAChangeOfTheFeatureLevel(t *testing.T) {
	c := startTransactingCluster(t, 1)
	for _, level := range []int16{1, 2} {
		producer := c.connect(kgo.TransactionalID(fmt.Sprint("x", level)))
		c.open(producer, fmt.Sprint("across ", level))
		c.setLevel(level)
		c.must(producer.EndTransaction(c.ctx, kgo.TryCommit))
		c.transact(producer, fmt.Sprint("after ", level), kgo.TryCommit)
	}
	c.wantCommitted("across 1", "after 1", "across 2", "after 2")
}

func TestOffsetsCommitAndAbortWithTheirTransaction(t *testing.T) {
	underBothProtocols(t, 3, func(c *transactingCluster) {
		_, err := c.admin.CreateTopic(c.ctx, 1, 3, nil, "in")
		c.must(err)
		session, err := kgo.NewGroupTransactSession(c.options(kgo.TransactionalID("x"), kgo.ConsumerGroup("g"), kgo.ConsumeTopics("in"))...)
		c.must(err)
		defer session.Close()
		for _, value := range []string{"a", "b"} {
			c.must(c.client.ProduceSync(c.ctx, &kgo.Record{Topic: "in", Value: []byte(value)}).FirstErr())
			for committed, end := false, kgo.TryAbort; !committed; end = kgo.TryCommit {
				var read []*kgo.Record
				for len(read) == 0 {
					read = session.PollFetches(c.ctx).Records()
					c.must(c.ctx.Err())
				}
				c.open(session.Client(), string(read[0].Value))
				committed, err = session.End(c.ctx, end)
				c.must(err)
			}
		}
		c.wantCommitted("a", "b")
		c.await("the group's offset", func() bool {
			offsets, err := c.admin.FetchOffsets(c.ctx, "g")
			return err == nil && offsets["in"][0].At == 2
		})
	})
}

func TestTransactionsOutlastTheLossOfTheirCoordinator(t *testing.T) {
	underBothProtocols(t, 3, func(c *transactingCluster) {
		producer := c.connect(kgo.TransactionalID("x"))
		c.open(producer, "stopped")
		first := int(c.statePartition().Leader)
		c.StopNode(first)
		c.must(producer.EndTransaction(c.ctx, kgo.TryCommit))
		c.transact(producer, "aborted", kgo.TryAbort)
		c.StartNode(first)
		c.await("all replicas", func() bool {
			m, err := c.admin.Metadata(c.ctx, kafka.TransactionsTopic, "t")
			whole := err == nil
			m.Topics.EachPartition(func(p kadm.PartitionDetail) { whole = whole && len(p.ISR) == 3 })
			return whole
		})

		c.open(producer, "cut off")
		second := int(c.statePartition().Leader)
		c.CutOff(second)
		ended := make(chan error, 1)
		go func() { ended <- producer.EndTransaction(c.ctx, kgo.TryCommit) }()
		witness := kadm.NewClient(c.connect(kgo.SeedBrokers(c.Addrs()[second%3])))
		c.await("the next coordinator", func() bool {
			m, err := witness.Metadata(c.ctx, kafka.TransactionsTopic)
			return err == nil && int(m.Topics[kafka.TransactionsTopic].Partitions[0].Leader) != second
		})
		c.Reconnect(second)
		c.must(<-ended)
		c.transact(producer, "last", kgo.TryCommit)
		c.wantCommitted("stopped", "cut off", "last")
	})
}

func TestAPartitionWithNoLeaderHoldsUpOnlyItsOwnTransaction(t *testing.T) {
	c := startTransactingCluster(t, 3)
	stuck, free := c.connect(kgo.TransactionalID("stuck")), c.connect(kgo.TransactionalID("free"))
	c.transact(free, "before", kgo.TryCommit)
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = []kmsg.CreateTopicsRequestTopic{{
		Topic: "lone", NumPartitions: -1, ReplicationFactor: -1, ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{3}}},
	}}
	_, err := req.RequestWith(c.ctx, c.client)
	c.must(err)
	c.must(stuck.BeginTransaction())
	c.must(stuck.ProduceSync(c.ctx, &kgo.Record{Topic: "lone"}).FirstErr())
	state := func() string {
		var described kadm.DescribedTransactions
		// The client may still take the stopped node for the coordinator, and gives up when that refuses.
		c.await("an answer", func() bool {
			described, err = c.admin.DescribeTransactions(c.ctx, "stuck")
			return err == nil
		})
		c.must(described["stuck"].Err)
		return described["stuck"].State
	}

	c.StopNode(3)
	c.must(stuck.EndTransaction(c.ctx, kgo.TryCommit))
	c.transact(free, "meanwhile", kgo.TryCommit)
	c.wantCommitted("before", "meanwhile")
	if got := state(); got != "PrepareCommit" {
		c.Errorf("the stuck transaction is in state %s", got)
	}
	c.StartNode(3)
	c.await("the stuck transaction's end", func() bool { return state() == "CompleteCommit" })
}
