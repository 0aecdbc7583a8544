package klammtest_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/klammtest"
)

const topic = "orders"

// replicated is a cluster with a topic of one partition and three replicas.
type replicated struct {
	*klammtest.Cluster
	t       *testing.T
	ctx     context.Context
	client  *kgo.Client
	written []string
}

func startReplicated(t *testing.T, nodes int) *replicated {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	r := &replicated{t: t, ctx: ctx, Cluster: klammtest.Start(t, klammtest.WithNodes(nodes),
		klammtest.WithConfig("min.insync.replicas", "2"), klammtest.WithConfig("offsets.topic.num.partitions", "1"))}
	r.client = r.newClient(kgo.DefaultProduceTopic(topic))
	_, err := kadm.NewClient(r.client).CreateTopic(ctx, 1, 3, nil, topic)
	r.must(err)
	r.write()
	return r
}

func (r *replicated) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *replicated) newClient(opts ...kgo.Opt) *kgo.Client {
	r.t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(r.Addrs()...), kgo.MetadataMinAge(20*time.Millisecond),
		kgo.ProduceRequestTimeout(500*time.Millisecond), kgo.FetchMaxWait(100*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }))...)
	r.must(err)
	r.t.Cleanup(client.Close)
	return client
}

func (r *replicated) write() {
	r.t.Helper()
	value := fmt.Sprint(len(r.written))
	r.must(r.client.ProduceSync(r.ctx, kgo.StringRecord(value)).FirstErr())
	r.written = append(r.written, value)
}

// wantRead fails unless the client reads exactly these values next.
func (r *replicated) wantRead(client *kgo.Client, want []string) {
	r.t.Helper()
	var got []string
	for len(got) < len(want) {
		fetches := client.PollFetches(r.ctx)
		r.must(r.ctx.Err())
		fetches.EachRecord(func(record *kgo.Record) { got = append(got, string(record.Value)) })
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("read %v, want %v", got, want)
	}
}

func (r *replicated) wantAllWritten() {
	r.t.Helper()
	r.wantRead(r.newClient(kgo.ConsumeTopics(topic)), r.written)
}

// awaitPartition returns the partition once some node describes it as done wants.
func (r *replicated) awaitPartition(done func(kadm.PartitionDetail) bool) kadm.PartitionDetail {
	r.t.Helper()
	for {
		topics, err := kadm.NewClient(r.client).ListTopics(r.ctx, topic)
		if p, ok := topics[topic].Partitions[0]; err == nil && ok && done(p) {
			return p
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-r.ctx.Done():
			r.t.Fatalf("the partition stays %+v (%v)", topics[topic].Partitions[0], err)
		}
	}
}

func inSync(p kadm.PartitionDetail) bool { return len(p.ISR) == 3 }

func TestARollingRestartLosesNothing(t *testing.T) {
	r := startReplicated(t, 3)
	for id := 1; id <= 3; id++ {
		r.StopNode(id)
		r.write()
		r.StartNode(id)
		r.awaitPartition(inSync)
	}
	r.wantAllWritten()
}

func TestALeaderThatIsCutOffIsReplacedAndReturns(t *testing.T) {
	r := startReplicated(t, 4)
	leader := r.awaitPartition(inSync).Leader
	r.CutOff(int(leader))
	r.write()
	r.awaitPartition(func(p kadm.PartitionDetail) bool { return p.Leader != leader && len(p.ISR) == 2 })
	r.Reconnect(int(leader))
	r.awaitPartition(inSync)
	r.write()
	r.wantAllWritten()
}

func TestAGroupResumesOnAnotherCoordinator(t *testing.T) {
	const group = "billing"
	r := startReplicated(t, 3)
	join := func() *kgo.Client { return r.newClient(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic)) }
	first := join()
	r.wantRead(first, r.written)
	r.must(first.CommitUncommittedOffsets(r.ctx))
	first.Close()

	coordinator := kadm.NewClient(r.client).FindGroupCoordinators(r.ctx, group)[group]
	r.must(coordinator.Err)
	r.StopNode(int(coordinator.NodeID))
	r.write()
	r.wantRead(join(), r.written[1:])
}

func TestAClusterComesBackWholeOrNodeByNode(t *testing.T) {
	r := startReplicated(t, 3)
	r.Restart()
	r.write()
	for id := 1; id <= 3; id++ {
		r.StopNode(id)
	}
	for id := 3; id >= 1; id-- {
		r.StartNode(id)
	}
	r.write()
	r.wantAllWritten()
}
