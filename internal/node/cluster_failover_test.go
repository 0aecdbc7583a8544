package node_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/vfs"
	"github.com/klamm-io/klamm/internal/wire/wiretest"
)

// With a partition led by each node, whichever fails is a leader, and one of the
// three is the active controller too. The times are those of the jumping clock.
func TestWritesResumeSoonAfterAnyNodeFails(t *testing.T) {
	for name, fault := range map[string]struct {
		inflict func(*cluster, int)
		within  time.Duration
	}{
		"stopped": {func(c *cluster, n int) { _ = c.machine(n).node.Close() }, 200 * time.Millisecond},
		"killed":  {func(c *cluster, n int) { _ = c.machine(n).node.Kill() }, time.Second},
		"paused":  {func(c *cluster, n int) { c.network.SetPaused(ip(n), true) }, 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			for victim := 1; victim <= 3; victim++ {
				inCluster(t, func(t *testing.T, c *cluster) {
					c.form(3, threeVoters, "min.insync.replicas=2")
					client := c.client(kgo.DefaultProduceTopic("t"), kgo.RecordPartitioner(kgo.ManualPartitioner()),
						kgo.ProduceRequestTimeout(100*time.Millisecond), kgo.RequestTimeoutOverhead(100*time.Millisecond))
					_, err := kadm.NewClient(client).CreateTopic(c.ctx, 3, 3, nil, "t")
					must(t, err)
					time.AfterFunc(time.Second, func() { fault.inflict(c, victim) })
					for end := time.Now().Add(5 * time.Second); time.Now().Before(end); time.Sleep(30 * time.Millisecond) {
						began := time.Now()
						must(t, client.ProduceSync(c.ctx, &kgo.Record{}, &kgo.Record{Partition: 1}, &kgo.Record{Partition: 2}).FirstErr())
						if gap := time.Since(began); gap > fault.within {
							t.Errorf("node %d: a write took %v", victim, gap)
						}
					}
				})
			}
		})
	}
}

func TestAPausedVoterDelaysNeitherARestartNorARequest(t *testing.T) {
	for paused := 1; paused <= 3; paused++ {
		inCluster(t, func(t *testing.T, c *cluster) {
			c.form(4, threeVoters)
			c.network.SetPaused(ip(paused), true)
			time.Sleep(5 * time.Second)
			c.kill(4)
			began := time.Now()
			must(t, c.restart(4))
			c.ready(4)
			socket, err := c.network.Host("10.0.1.1").Connect(c.ctx, ip(4)+":9092")
			must(t, err)
			wiretest.New(t, socket).CreateTopic("t", 1)
			if took := time.Since(began); took > 200*time.Millisecond {
				t.Errorf("with voter %d paused, a restart and a request took %v", paused, took)
			}
		})
	}
}

func TestThreeReplicasStayReadableWithTwoBrokersDown(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.runZooKeeper()
		c.form(3, toZooKeeper, "min.insync.replicas=2")
		c.create("t", 3, "a", "b")
		// Below the minimum ISR the watermark stands still, so the last replica serves
		// only as far as it has heard of it, which is with its next fetch.
		time.Sleep(c.machine(1).cfg.ReplicaFetchWait)
		replicas := c.await(allInSync).Replicas
		for i := range 2 {
			c.kill(int(replicas[i]))
			c.await(func(p kadm.PartitionDetail) bool { return p.Leader == replicas[i+1] })
		}
		c.wantValues("a", "b")
	})
}

func TestBrokersServeOnWithoutTheirController(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.runZooKeeper()
		c.form(3, toZooKeeper)
		c.create("t", 3, "a")
		client := c.client(kgo.DefaultProduceTopic("t"), kgo.DisableIdempotentWrite(), kgo.RequestRetries(0))
		c.kill(zooKeeper)
		time.Sleep(10 * time.Second)

		began := time.Now()
		must(t, client.ProduceSync(c.ctx, kgo.StringRecord("b")).FirstErr())
		created, err := kadm.NewClient(client).CreateTopics(c.ctx, 1, 1, nil, "u")
		must(t, err)
		wantError(t, created["u"].Err, "REQUEST_TIMED_OUT")
		c.wantValues("a", "b")
		c.stop(1)
		if took := time.Since(began); took > time.Second {
			t.Errorf("waited %v for a controller that is known to be gone", took)
		}
	})
}

func TestAWipedBrokerComesBackUnderItsID(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.form(3, threeVoters)
		c.create("t", 3, "a")
		c.kill(2)
		c.machine(2).disk = vfs.NewMem()
		must(t, c.restart(2))
		c.ready(2)
		c.await(allInSync)
		want(t, "its copy", treeHolds(t, c.machine(2).disk, "/data/t-0", "a"), "true")
	})
}
