package node_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/internal/vfs"
)

const precious = "precious record"

// withData is three brokers of a controller that runs apart, each with a replica.
func withData(c *cluster) {
	c.runZooKeeper()
	c.form(3, toZooKeeper)
	c.create("t", 3, precious)
}

func (c *cluster) wantKept(n int) {
	c.t.Helper()
	want(c.t, "the partition is in its place", treeHolds(c.t, c.machine(n).disk, "/data/t-0", precious), "true")
}

// wantUndisturbed fails if any broker has lost or regained its place in t.
func (c *cluster) wantUndisturbed() {
	c.t.Helper()
	time.Sleep(3 * time.Second)
	p := c.await(func(kadm.PartitionDetail) bool { return true })
	want(c.t, "in-sync replicas and leader epoch", []int{len(p.ISR), int(p.LeaderEpoch)}, "[3 0]")
}

func TestADuplicateIDIsRefusedAndLeavesItsDirectoryFree(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		withData(c)
		// Partitions that only broker 2 has must not make the other claim its disks.
		_, err := kadm.NewClient(c.client()).CreateTopic(c.ctx, 3, 1, nil, "unreplicated")
		must(t, err)
		c.run(4, toZooKeeper, "node.id=2")
		wantError(t, c.outcome(4), "cannot register broker 2: ")
		want(t, "what it logged", c.machine(4).output.String(), "")
		c.wantUndisturbed()
		c.run(4, toZooKeeper)
		c.ready(4)
	})
}

func TestADuplicateOfAVoterIsRefused(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.form(3, threeVoters)
		c.create("t", 3, precious)
		c.run(4, threeVoters, "node.id=2", "listeners=PLAINTEXT://10.0.0.4:9092,CONTROLLER://10.0.0.4:9093")
		wantError(t, c.outcome(4), "duplicate node id")
		c.wantUndisturbed()
	})
}

func TestABrokerStopsWhenACopyTakesOverItsID(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		withData(c)
		c.machine(4).disk = copyTree(t, c.machine(2).disk, vfs.NewMem(), "/data")
		c.run(4, toZooKeeper, "node.id=2")
		c.ready(4)
		wantError(t, c.failure(2), "another process, at 10.0.0.4:9092, has taken over node id 2")
		c.wantKept(2)
	})
}

func TestANodeOfAnotherClusterIsRefused(t *testing.T) {
	for n, role := range map[int]string{4: "a broker", 3: "a voter"} {
		t.Run(role, func(t *testing.T) {
			inCluster(t, func(t *testing.T, c *cluster) {
				c.run(n, "listeners=PLAINTEXT://"+ip(n)+":9092")
				c.stop(n)
				foreign := c.machine(n).disk
				c.machine(n).disk = vfs.NewMem()
				c.form(3, threeVoters)
				c.create("t", 2, precious)
				c.stop(n)

				c.machine(n).disk = foreign
				c.run(n, threeVoters)
				wantError(t, c.outcome(n), "cluster")
				c.wantValues(precious)
			})
		})
	}
}

func TestWipedControllersCostNoBrokerItsData(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		withData(c)
		c.stop(zooKeeper)
		kept := c.machine(zooKeeper).disk
		c.machine(zooKeeper).disk = vfs.NewMem()
		c.runZooKeeper()
		time.Sleep(5 * time.Second)
		c.wantLogged(1, "a controller is of another cluster")
		c.wantValues(precious)

		c.stop(1)
		must(t, c.restart(1))
		wantError(t, c.outcome(1), "this node's data belongs to cluster ")
		c.wantKept(1)

		c.stop(zooKeeper)
		c.machine(zooKeeper).disk = kept
		c.runZooKeeper()
		must(t, c.restart(1))
		c.ready(1)
		c.write("t", "more")
		c.wantValues(precious, "more")
	})
}

func TestVotersThatAllLostTheirMetadataFoundNoNewCluster(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.form(3, threeVoters)
		c.create("t", 3, precious)
		c.stop(1, 2, 3)
		for n := 1; n <= 3; n++ {
			must(t, c.machine(n).disk.RemoveAll("/data/__cluster_metadata"))
			must(t, c.restart(n))
		}
		time.Sleep(time.Minute)
		for n := 1; n <= 3; n++ {
			want(t, "times ready", strings.Count(c.machine(n).output.String(), "msg=ready"), "1")
			c.wantKept(n)
		}
	})
}

func TestMetadataFromABackupCostsNoBrokerItsData(t *testing.T) {
	// The restored log soon grows past a point that it is only a little short of.
	for _, laterTopics := range []string{"t", "r s t u v w x y z"} {
		inCluster(t, func(t *testing.T, c *cluster) {
			c.runZooKeeper()
			c.form(3, toZooKeeper)
			backup := copyTree(t, c.machine(zooKeeper).disk, vfs.NewMem(), "/data")
			for topic := range strings.FieldsSeq(laterTopics) {
				c.create(topic, 3, precious)
			}
			c.stop(zooKeeper, 1)
			c.machine(zooKeeper).disk = backup
			c.runZooKeeper()
			if laterTopics != "t" {
				wantError(t, c.failure(2), "metadata has gone back")
			}
			time.Sleep(10 * time.Second)
			must(t, c.restart(1))
			wantError(t, c.outcome(1), "bring back")
			for n := 1; n <= 3; n++ {
				c.wantKept(n)
			}
		})
	}
}

func copyTree(t *testing.T, from, to *vfs.Mem, path string) *vfs.Mem {
	entries, err := from.List(path)
	if err != nil {
		data, err := vfs.ReadFile(from, path, 1<<30)
		must(t, err)
		must(t, vfs.ReplaceFile(to, path, data))
		return to
	}
	must(t, to.Mkdir(path))
	for _, e := range entries {
		copyTree(t, from, to, path+"/"+e.Name)
	}
	return to
}
