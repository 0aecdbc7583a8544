package cli

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/klammtest"
)

// status returns what klamm cluster status prints, and whether it succeeds.
func (s *shell) status() (string, bool) {
	j := s.start("cluster status", nil, nil)
	code := j.wait()
	return squeezed(j.stdout.String()), code == 0
}

// awaitStatus waits for a status that holds each of want, and returns it.
func (s *shell) awaitStatus(healthy bool, want ...string) (out string) {
	s.t.Helper()
	defer func() {
		if s.t.Failed() {
			s.t.Log("the last status:", out)
		}
	}()
	eventually(s.t, fmt.Sprintf("a status with %q", want), func() bool {
		var ok bool
		out, ok = s.status()
		return ok == healthy && !slices.ContainsFunc(want, func(w string) bool { return !strings.Contains(out, w) })
	})
	return out
}

// brokerRow is how status shows a broker that has no rack, up to its size.
func (s *shell) brokerRow(id int, state string, replicas, leaders int) string {
	return fmt.Sprintf("\n%d %s - %s %d %d ", id, s.cluster.Addrs()[id-1], state, replicas, leaders)
}

// evenRows are the rows of brokers 1 to n when all carry the same.
func (s *shell) evenRows(n, replicas, leaders int) (rows []string) {
	for id := 1; id <= n; id++ {
		rows = append(rows, s.brokerRow(id, "up", replicas, leaders))
	}
	return rows
}

func (s *shell) client(opts ...kgo.Opt) *kgo.Client {
	s.t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(s.cluster.Addrs()...), kgo.MetadataMinAge(50*time.Millisecond))...)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(client.Close)
	return client
}

// throttles returns the throttle keys that are set on "orders" or on the brokers.
func (s *shell) throttles(brokers ...int32) (set []string) {
	s.t.Helper()
	client := s.client()
	defer client.Close()
	topics, topicErr := kadm.NewClient(client).DescribeTopicConfigs(s.t.Context(), "orders")
	nodes, brokerErr := kadm.NewClient(client).DescribeBrokerConfigs(s.t.Context(), brokers...)
	if topicErr != nil || brokerErr != nil {
		s.t.Fatal(topicErr, brokerErr)
	}
	for _, r := range slices.Concat(topics, nodes) {
		for _, c := range r.Configs {
			if strings.Contains(c.Key, "throttled") && c.Source != kmsg.ConfigSourceDefaultConfig {
				set = append(set, r.Name+" "+c.Key+"="+c.MaybeValue())
			}
		}
	}
	return set
}

func (s *shell) awaitNoThrottles() {
	s.t.Helper()
	eventually(s.t, "the throttles to go", func() bool { return len(s.throttles(1, 2, 3, 4)) == 0 })
}

// traffic writes numbered records to "orders" until the returned function is called,
// which then demands that the topic holds each of them once.
func (s *shell) traffic(partitions int32) (check func()) {
	s.t.Helper()
	client := s.client(kgo.DefaultProduceTopic("orders"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	stopped, stop := context.WithCancel(s.t.Context())
	var writer sync.WaitGroup
	written := 0
	write := func() {
		var records []*kgo.Record
		for p := range partitions {
			records = append(records, &kgo.Record{Partition: p, Value: []byte(strconv.Itoa(written + int(p)))})
		}
		if err := client.ProduceSync(s.t.Context(), records...).FirstErr(); err != nil && s.t.Context().Err() == nil {
			s.t.Errorf("a write failed: %v", err)
		}
		written += len(records)
	}
	write()
	writer.Go(func() {
		for tick := time.Tick(5 * time.Millisecond); stopped.Err() == nil; <-tick {
			write()
		}
	})
	s.t.Cleanup(writer.Wait)
	return func() {
		s.t.Helper()
		stop()
		writer.Wait()
		write()
		got := strings.Fields(s.ok("consume orders --from-beginning --exit-at-end"))
		got = slices.DeleteFunc(got, func(value string) bool { return strings.HasPrefix(value, "x") })
		want := strings.Fields(numbered(0, written))
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			s.t.Errorf("%d records were acknowledged, and the %d read are not those", written, len(got))
		}
	}
}

// fill gives each partition of "orders" 2 MiB, which a low throttle takes minutes to copy.
func (s *shell) fill(partitions int) {
	s.t.Helper()
	for p := range partitions {
		s.feed(fmt.Sprintf("produce orders --partition %d --compression-codec none", p), strings.Repeat(strings.Repeat("x", 64<<10)+"\n", 32))
	}
}

// newGrownShell has the topic "orders" on three brokers, and a fourth that has just joined.
func newGrownShell(t *testing.T, partitions int) *shell {
	t.Helper()
	s := newShell(t, klammtest.WithNodes(4))
	s.cluster.StopNode(4)
	s.awaitStatus(true, "broker 4 is down, and holds nothing")
	s.ok(fmt.Sprint("topics create orders --replication-factor 2 --partitions ", partitions))
	s.cluster.StartNode(4)
	s.awaitStatus(true, s.brokerRow(4, "up", 0, 0))
	return s
}

func TestRebalanceAfterABrokerJoinsLosesNothing(t *testing.T) {
	s := newGrownShell(t, 12)
	check := s.traffic(12)
	s.awaitStatus(true, "the cluster is out of balance", "run klamm cluster rebalance")

	s.shows("cluster rebalance --dry-run", "Throttle each broker to 50MiB a second meanwhile.")
	s.fails("cluster rebalance", "", "nothing has changed")
	s.fails("cluster rebalance", "no\n", "nothing has changed")
	if out, _ := s.status(); !strings.Contains(out, s.brokerRow(4, "up", 0, 0)) {
		t.Errorf("something moved without consent:%s", out)
	}

	if out := s.feed("cluster rebalance", "y\r\n"); !strings.HasSuffix(out, "The cluster is balanced.\n") {
		t.Errorf("the run printed %q", out)
	}
	if out := s.awaitStatus(true, s.evenRows(4, 6, 3)...); strings.Contains(out, "out of balance") {
		t.Errorf("after a rebalance:%s", out)
	}
	s.awaitNoThrottles()
	s.prints("cluster rebalance", "The cluster is balanced.\n")
	check()
}

func TestDrainEmptiesABrokerAndKeepsItEmpty(t *testing.T) {
	s := newShell(t, klammtest.WithNodes(4))
	s.ok("topics create orders --partitions 12 --replication-factor 3")
	check := s.traffic(12)
	s.fails("cluster forget 4", "", "it holds 9 partitions", "klamm cluster drain 4")

	s.shows("cluster drain 4 --yes", "Close broker 4 to new replicas.", "Broker 4 is drained.")
	s.awaitStatus(true, append(s.evenRows(3, 12, 4), s.brokerRow(4, "drained", 0, 0))...)
	s.awaitNoThrottles()
	s.prints("cluster drain 4", "Broker 4 is drained.\n")
	s.prints("cluster rebalance", "The cluster is balanced.\n")
	s.ok("topics create later --partitions 12 --replication-factor 1")
	s.awaitStatus(true, append(s.evenRows(3, 16, 8), s.brokerRow(4, "drained", 0, 0))...)

	s.ok("cluster undrain 4")
	s.ok("cluster rebalance --yes")
	s.awaitStatus(true, s.evenRows(4, 12, 6)...)

	s.ok("cluster drain 4 --yes --throttle none")
	s.fails("cluster forget 4", "", "it is up")
	s.cluster.StopNode(4)
	s.awaitStatus(true, "klamm cluster forget 4", s.brokerRow(4, "down", 0, 0))
	s.prints("cluster forget 4", "Forgot broker 4.\n")
	s.fails("cluster drain 4", "", "no broker has the id 4")
	check()
}

func TestDrainThatCannotBeDoneChangesNothing(t *testing.T) {
	s := newShell(t, klammtest.WithNodes(3))
	s.ok("topics create wide --partitions 3 --replication-factor 3")
	s.ok("topics create narrow --partitions 3 --replication-factor 1")
	before := s.awaitStatus(true, append(s.evenRows(3, 4, 2), "The cluster is healthy.")...)
	s.fails("cluster drain 9 --yes", "", "no broker has the id 9 (the cluster has brokers 1, 2 and 3)")
	s.fails("cluster undrain 9", "", "no broker has the id 9")
	s.fails("cluster forget 9", "", "no broker has the id 9")
	s.fails("cluster drain 3 --yes", "", "3 partitions (wide-0, wide-1, wide-2) have more replicas than the 2 brokers left")
	if after, _ := s.status(); after != before {
		t.Errorf("before:%safter:%s", before, after)
	}
}

func TestDrainOfADeadBrokerSavesWhatItCan(t *testing.T) {
	s := newShell(t, klammtest.WithNodes(4))
	s.ok("topics create orders --partitions 8 --replication-factor 3")
	s.ok("topics create sole --partitions 4 --replication-factor 1")
	check := s.traffic(8)
	s.cluster.StopNode(4)
	s.awaitStatus(false, "broker 4 is down")
	s.fails("cluster rebalance --yes", "", "cannot rebalance while broker 4 is down")
	s.fails("cluster drain 3 --yes", "", "another replica on a broker that is down")
	s.fails("cluster drain 4 --yes", "", "broker 4 still holds 1 replica", "no leader to copy from")
	s.awaitStatus(false, s.brokerRow(4, "down", 1, 0))

	s.cluster.StartNode(4)
	s.awaitStatus(true, "broker 4 is being drained, and still holds 1 replica")
	s.shows("cluster drain 4 --yes", "Broker 4 is drained.")
	s.awaitNoThrottles()
	check()
}

// interruptedRebalance leaves slow moves under way.
func interruptedRebalance(t *testing.T) *shell {
	t.Helper()
	s := newGrownShell(t, 6)
	s.fill(6)
	j := s.start("cluster rebalance --yes --throttle 8KiB", nil, nil)
	j.stderr.await(t, "0 of 3 moves")
	if j.interrupt(); j.wait() != exitFailure || !strings.Contains(j.stderr.String(), "the moves under way go on") {
		t.Fatalf("status %d: %s", j.wait(), j.stderr.String())
	}
	s.awaitStatus(true, "moving to other brokers")
	eventually(t, "the throttle", func() bool { return slices.Contains(s.throttles(4), "4 follower.replication.throttled.rate=8192") })
	return s
}

func TestInterruptedRebalanceResumes(t *testing.T) {
	s := interruptedRebalance(t)
	check := s.traffic(6)
	s.shows("cluster rebalance --dry-run", "Finish 3 moves already under way.", "Throttle each broker to 8KiB a second meanwhile.")
	if out := s.ok("cluster rebalance --yes --throttle 1GiB"); strings.Contains(out, "Make ") {
		t.Errorf("resuming planned more moves: %s", out)
	}
	s.awaitNoThrottles()
	s.prints("cluster rebalance", "The cluster is balanced.\n")
	check()
}

func TestCancelUndoesTheMovesAndTheirThrottle(t *testing.T) {
	s := interruptedRebalance(t)
	resumed := s.start("cluster rebalance --yes", nil, nil)
	resumed.stderr.await(t, "0 of 3 moves")
	s.prints("cluster cancel", "Cancelled 3 moves.\nRemoved the throttle.\n")
	if resumed.wait() != exitFailure || !strings.Contains(resumed.stderr.String(), "cancelled its move") {
		t.Errorf("status %d: %s", resumed.wait(), resumed.stderr.String())
	}
	s.awaitStatus(true, s.brokerRow(4, "up", 0, 0))
	s.awaitNoThrottles()
	s.prints("cluster cancel", "Cancelled 0 moves.\n")
}

func TestStatusNamesOneCauseForADeadBroker(t *testing.T) {
	s := newShell(t, klammtest.WithNodes(3))
	s.ok("topics create sole --partitions 3 --replication-factor 1")
	s.ok("topics create strict --partitions 2 --replication-factor 3 --config min.insync.replicas=3")
	s.ok("topics create orders --partitions 30 --replication-factor 3 --config min.insync.replicas=2")
	s.awaitStatus(true, "Voters: 1,2,3", "(sole-0, sole-1, sole-2) have only one replica", "The cluster is healthy.")

	s.cluster.StopNode(3)
	out := s.awaitStatus(false, "Problem: broker 3 is down.",
		"has no leader, and cannot be read or written until broker 3 is back",
		"2 partitions (strict-0, strict-1) are below min.insync.replicas",
		"30 partitions (orders-0, orders-1, orders-2, ...) are under-replicated",
		"the quorum has 2 of its 3 voters, and cannot lose another")
	if strings.Count(out, "Problem") != 1 {
		t.Errorf("one dead broker is not one problem:%s", out)
	}

	s.cluster.StopNode(2)
	s.awaitStatus(false, "Problem: no controller is active")
	s.cluster.StartNode(2)
	s.cluster.StartNode(3)
	s.awaitStatus(true, "The cluster is healthy.")
}

func TestALoneNodeIsAHealthyCluster(t *testing.T) {
	s := newShell(t)
	s.feed("produce a", "x\n")
	s.shows("cluster status", "Partitions: 1", "The cluster is healthy.")
	s.prints("cluster rebalance", "The cluster is balanced.\n")
}

func TestAFrozenBrokerIsPassedOver(t *testing.T) {
	s := newShell(t)
	// A port that nobody accepts on takes connections and never answers.
	frozen, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer frozen.Close()
	var out buffer
	if run(t.Context(), []string{"cluster", "status", "--bootstrap-server", frozen.Addr().String() + "," + s.cluster.Addr()}, nil, &out, &out) != 0 {
		t.Error(out.String())
	}
}

func TestVoterLeavesAndReturns(t *testing.T) {
	s := newShell(t, klammtest.WithNodes(3))
	s.fails("cluster remove-voter 9", "", "no voter has the id 9 (the quorum has voters 1, 2 and 3)")
	s.fails("cluster add-voter 9", "", "no controller with that id has joined")
	s.prints("cluster remove-voter 3", "Removed voter 3.\n")
	s.awaitStatus(true, "Voters: 1,2\nObservers: 3\n", "the quorum has 2 voters")
	s.prints("cluster add-voter 3", "Added voter 3.\n")
	s.awaitStatus(true, "Voters: 1,2,3\n")
}

func TestAutomaticBalancingFollowsABrokerOutAndIn(t *testing.T) {
	s := newShell(t, klammtest.WithNodes(4), klammtest.WithConfig("auto.balance.enable", "true"),
		klammtest.WithConfig("auto.balance.broker.absence.ms", "2000"))
	s.ok("topics create orders --partitions 12 --replication-factor 2")
	check := s.traffic(12)
	s.cluster.StopNode(4)
	s.awaitStatus(true, s.brokerRow(4, "down", 0, 0))
	s.cluster.StartNode(4)
	s.awaitStatus(true, s.evenRows(4, 6, 3)...)
	s.awaitNoThrottles()
	check()
}

func TestAutomaticBalancingOutlivesItsController(t *testing.T) {
	s := newShell(t, klammtest.WithNodes(4), klammtest.WithConfig("auto.balance.enable", "true"),
		klammtest.WithConfig("auto.balance.throttle.bytes", "2097152"))
	s.ok("cluster drain 4 --yes")
	s.ok("topics create orders --partitions 12 --replication-factor 2")
	s.fill(12)
	s.awaitStatus(true, s.brokerRow(4, "drained", 0, 0))
	s.ok("cluster undrain 4")
	_, after, _ := strings.Cut(s.awaitStatus(true, "moving to other brokers"), "Active controller: ")
	// The broker that tells of the throttles may hear of them later than the one that gave the status.
	eventually(t, "the throttle", func() bool { return slices.Contains(s.throttles(4), "4 follower.replication.throttled.rate=2097152") })
	active := int(after[0] - '0')
	s.cluster.StopNode(active)
	s.cluster.StartNode(active)
	s.awaitStatus(true, s.evenRows(4, 6, 3)...)
	s.awaitNoThrottles()
}

func TestMeterDrawsABarOnlyOnATerminal(t *testing.T) {
	steps := []ops.RunProgress{
		{Moves: 4, Bytes: 4 << 30},
		{Moves: 4, Bytes: 4 << 30, MovesDone: 2, BytesCopied: 2 << 30, Stalled: "broker 4 is down"},
		{Moves: 4, Bytes: 4 << 30, MovesDone: 4, BytesCopied: 4 << 30},
	}
	for terminal, want := range map[bool]string{
		false: "0 of 4 moves, 0B of 4GiB\n2 of 4 moves, 2GiB of 4GiB; waiting: broker 4 is down\n4 of 4 moves, 4GiB of 4GiB\n",
		true: "\r[                    ] 0 of 4 moves, 0B of 4GiB\x1b[K" +
			"\r[##########          ] 2 of 4 moves, 2GiB of 4GiB; waiting: broker 4 is down\x1b[K" +
			"\r[####################] 4 of 4 moves, 4GiB of 4GiB\x1b[K\n",
	} {
		var out strings.Builder
		m := &meter{w: &out, terminal: terminal}
		for _, step := range steps {
			m.show(step)
		}
		if m.end(); out.String() != want {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	}
}

func TestThrottleFlag(t *testing.T) {
	for text, want := range map[string]byteRate{"none": 0, "50000000": 50e6, "50MB": 50e6, "1.5 GiB/s": 3 << 29, "8k": 8192} {
		if got := byteRate(-1); got.Set(text) != nil || got != want {
			t.Errorf("%q gives %d, want %d", text, got, want)
		}
	}
	for _, text := range []string{"", "0", "50", "-5MiB", "fast", "NaN", "Inf", "5Mbit", "1e30"} {
		if new(byteRate).Set(text) == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}
