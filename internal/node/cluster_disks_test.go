package node_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/vfs"
)

const (
	bothDirs  = "log.dirs=/data,/b"
	secondDir = "log.dirs=/b"
	twoInSync = "min.insync.replicas=2"
)

// move starts to reassign topic t to one broker.
func (c *cluster) move(to int) {
	c.t.Helper()
	var move kadm.AlterPartitionAssignmentsReq
	move.Assign("t", 0, []int32{int32(to)})
	moved, err := kadm.NewClient(c.client()).AlterPartitionAssignments(c.ctx, move)
	must(c.t, err)
	must(c.t, moved.Error())
}

// rerun restarts a broker of the controller that runs apart.
func (c *cluster) rerun(n int, settings ...string) {
	c.t.Helper()
	c.stop(n)
	c.run(n, append(settings, toZooKeeper)...)
	c.ready(n)
}

// withOnlyCopy returns the one broker that has topic t, and another.
func withOnlyCopy(c *cluster, settings ...string) (holder, other int) {
	c.runZooKeeper()
	c.form(3, append(settings, toZooKeeper)...)
	c.create("t", 1, precious)
	holder = int(c.await(allInSync).Leader)
	return holder, holder%3 + 1
}

func onlyOn(n int) func(kadm.PartitionDetail) bool {
	return func(p kadm.PartitionDetail) bool { return len(p.Replicas) == 1 && int(p.Leader) == n }
}

func TestAStaleDiskThatReturnsCostsNoRecord(t *testing.T) {
	for _, dirs := range []string{"log.dirs=/data", bothDirs} {
		inCluster(t, func(t *testing.T, c *cluster) {
			c.runZooKeeper()
			c.form(3, toZooKeeper, twoInSync, dirs)
			c.create("t", 3, "a")
			c.rerun(1, twoInSync, secondDir)
			c.await(allInSync)
			c.write("t", precious)
			// Broker 1 stops last, and so is the first choice for leader.
			c.stop(3, 2, 1)
			for n := 1; n <= 3; n++ {
				c.run(n, toZooKeeper, twoInSync, dirs)
				c.ready(n)
			}
			c.await(allInSync)
			c.wantValues("a", precious)
		})
	}
}

func TestASoleReplicaKeepsTheCopyThatItLastRanWith(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		holder, _ := withOnlyCopy(c)
		c.write("t", "more")
		c.rerun(holder, secondDir)
		c.write("t", "anew")
		c.rerun(holder, bothDirs)
		c.wantValues("anew")
		want(t, "set aside", treeHolds(t, c.machine(holder).disk, "/data/set-aside", precious), "true")
	})
}

func TestAMoveWaitsForTheMissingDirectoryThatHasTheOnlyCopy(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		from, to := withOnlyCopy(c, bothDirs)
		c.rerun(from, secondDir)
		c.move(to)
		for range 2 {
			c.rerun(from, secondDir)
			time.Sleep(3 * time.Second)
		}
		c.rerun(from, bothDirs)
		c.await(onlyOn(to))
		c.wantValues(precious)
	})
}

func TestAPartitionThatMovedWhileItsDiskWasAwayIsSetAside(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		from, to := withOnlyCopy(c)
		c.rerun(from, secondDir)
		c.move(to)
		c.await(onlyOn(to))
		c.rerun(from, bothDirs)
		want(t, "set aside", treeHolds(t, c.machine(from).disk, "/data/set-aside", precious), "true")
	})
}

func TestABackupThatOutgrowsTheLostMetadataCostsNoBrokerItsData(t *testing.T) {
	for _, running := range []bool{false, true} {
		inCluster(t, func(t *testing.T, c *cluster) {
			from, to := withOnlyCopy(c)
			third := to%3 + 1
			backup := copyTree(t, c.machine(zooKeeper).disk, vfs.NewMem(), "/data")
			c.move(to)
			c.await(onlyOn(to))
			if c.stop(zooKeeper, from, third); running {
				c.network.SetIsolated(ip(to), true)
			} else {
				c.stop(to)
			}
			c.machine(zooKeeper).disk = backup
			c.runZooKeeper()
			for range 5 {
				c.rerun(third)
			}
			if running {
				c.network.SetIsolated(ip(to), false)
				wantError(t, c.failure(to), "does not follow from this broker's")
			}
			for _, n := range []int{from, to} {
				must(t, c.restart(n))
				wantError(t, c.outcome(n), "restored from a backup")
			}
			c.wantKept(to)

			must(t, c.machine(to).disk.Remove("/data/metadata.reached"))
			must(t, c.restart(to))
			c.ready(to)
			want(t, "set aside", treeHolds(t, c.machine(to).disk, "/data/set-aside", precious), "true")
		})
	}
}

func TestABrokerAwayForLongerThanHistoryReachesDeletesNothing(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.runZooKeeper()
		c.form(3, toZooKeeper)
		c.create("t", 3, precious)
		c.stop(1)
		c.move(2)
		c.await(onlyOn(2))
		admin := kadm.NewClient(c.client(kgo.SeedBrokers(ip(2))))
		for era := range metadata.RememberedEras + 1 {
			c.stop(zooKeeper)
			c.runZooKeeper()
			_, err := admin.AlterTopicConfigs(c.ctx, []kadm.AlterConfig{{Name: "max.message.bytes", Value: new(fmt.Sprint(1000 + era))}}, "t")
			must(t, err)
		}
		c.rerun(1)
		want(t, "set aside", treeHolds(t, c.machine(1).disk, "/data/set-aside", precious), "true")
	})
}

func TestADeposedControllerWithAHungDiskCapturesNoBroker(t *testing.T) {
	const (
		voters = "controller.quorum.voters=4@10.0.0.4:9093,5@10.0.0.5:9093,6@10.0.0.6:9093"
		active = `a controller is active" node=`
	)
	// Which controller a broker hears first is left to chance.
	for range 10 {
		inCluster(t, func(t *testing.T, c *cluster) {
			for n := 4; n <= 6; n++ {
				c.load(n, config.LoadController, fmt.Sprint("node.id=", n), voters, "listeners=CONTROLLER://"+ip(n)+":9093", "log.dirs=/data")
			}
			c.form(3, "process.roles=broker", voters)
			logged := c.machine(4).output.String()
			leader := int(logged[strings.LastIndex(logged, active)+len(active)] - '0')
			release := make(chan struct{})
			defer close(release)
			c.machine(leader).disk.SetHook(func(op vfs.Op) error {
				if op.Kind == vfs.OpSync {
					<-release
				}
				return nil
			})
			c.create("t", 3, "a")
			c.stop(1)
			must(t, c.restart(1))
			c.ready(1)
		})
	}
}
