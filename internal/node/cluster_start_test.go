package node_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/config"
)

func TestVotersStartInAnyOrderAndSayWhatTheyWaitFor(t *testing.T) {
	for _, order := range [][]int{{1, 2, 3, 4}, {4, 3, 2, 1}, {2, 4, 1, 3}} {
		inCluster(t, func(t *testing.T, c *cluster) {
			for _, n := range order {
				c.run(n, threeVoters)
				time.Sleep(20 * time.Second)
			}
			c.ready(order...)
			c.wantLogged(order[0], "waiting for an active controller")
			c.create("t", 4, "a")
			c.wantValues("a")
		})
	}
}

func TestControllersApartKnownByTheirAddressesAlone(t *testing.T) {
	const servers = "controller.quorum.bootstrap.servers=10.0.0.4:9093,10.0.0.5:9093,10.0.0.6:9093"
	// Whichever is active, the brokers that name one controller find it, and outlive that one.
	for named := 4; named <= 6; named++ {
		inCluster(t, func(t *testing.T, c *cluster) {
			for n := 4; n <= 6; n++ {
				c.load(n, config.LoadController, fmt.Sprint("node.id=", n), servers, "listeners=CONTROLLER://"+ip(n)+":9093", "log.dirs=/data")
			}
			c.form(3, "process.roles=broker", "controller.quorum.bootstrap.servers="+ip(named)+":9093")
			c.kill(named)
			c.create("t", 3, "a")
			c.wantValues("a")
		})
	}
}

func TestAWaitingBrokerRefusesClientsAndStopsAtOnce(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.run(1, toZooKeeper)
		time.Sleep(5 * time.Second)
		c.wantLogged(1, "10.0.0.9:2181: ")
		_, err := c.network.Host("10.0.1.1").Connect(c.ctx, ip(1)+":9092")
		wantError(t, err, "refused")
		began := time.Now()
		c.stop(1)
		want(t, "time to stop", time.Since(began), "0s")

		must(t, c.restart(1))
		c.runZooKeeper()
		c.ready(zooKeeper, 1)
	})
}

func TestBrokersOnEveryInterfaceReachEachOther(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.runZooKeeper()
		c.form(3, toZooKeeper, "listeners=PLAINTEXT://0.0.0.0:9092", "min.insync.replicas=3")
		c.create("t", 3, "a")
		brokers, err := kadm.NewClient(c.client(kgo.SeedBrokers(ip(1)))).ListBrokers(c.ctx)
		must(t, err)
		want(t, "brokers", brokers.NodeIDs(), "[1 2 3]")
		for _, b := range brokers {
			want(t, "host", b.Host, ip(int(b.NodeID)))
		}
	})
}

func TestALoneNodeGrowsIntoACluster(t *testing.T) {
	for _, order := range [][]int{{1, 2, 3}, {3, 2, 1}} {
		inCluster(t, func(t *testing.T, c *cluster) {
			c.run(1)
			c.create("t", 1, "alone")
			c.stop(1)
			for _, n := range order {
				c.run(n, threeVoters)
				time.Sleep(10 * time.Second)
			}
			c.ready(order...)
			var move kadm.AlterPartitionAssignmentsReq
			move.Assign("t", 0, []int32{1, 2, 3})
			moved, err := kadm.NewClient(c.client()).AlterPartitionAssignments(c.ctx, move)
			must(t, err)
			must(t, moved.Error())
			c.await(func(p kadm.PartitionDetail) bool { return len(p.ISR) == 3 })

			c.kill(1)
			c.write("t", "together")
			c.wantValues("alone", "together")
		})
	}
}
