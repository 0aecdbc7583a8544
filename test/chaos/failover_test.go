//go:build unix

package chaos

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/klamm-io/klamm/test/harness"
)

func TestClusterLosesNothingAcknowledged(t *testing.T) {
	tr := beginTrial(t, harness.NewKlammCluster)
	tr.inflictAll()
	tr.end()
}

func TestBrokersOutliveTheirSeparateController(t *testing.T) {
	tr := beginTrial(t, harness.NewKlammClusterWithController)
	for range passes() {
		tr.inflict("kill the controller", tr.kill, tr.activeController)
		tr.inflict("pause the controller", tr.pause, tr.activeController)
		tr.inflict("stop the controller", tr.stop, tr.activeController)
		tr.inflict("kill a broker", tr.kill, tr.otherBroker)
	}
	tr.end()
}

func passes() int { return max(1, *roundsFlag/40) }

// A trial is a cluster to which producers write without a break.
type trial struct {
	t          *testing.T
	cluster    *harness.Cluster
	random     *rand.Rand
	writers    []*writer
	committers []*committer
	// awaitOthers waits until any further clients have got something done.
	awaitOthers func(context.Context)
	stopWriting func()
}

func beginTrial(t *testing.T, prepare func(binary, dir string, settings ...string) (*harness.Cluster, error)) *trial {
	cluster := startCluster(t, prepare,
		"min.insync.replicas=2",
		"log.segment.bytes=1048576",
		"offsets.topic.segment.bytes=1048576",
		"offsets.topic.num.partitions=3",
		"log.cleaner.backoff.ms=100",
		"group.initial.rebalance.delay.ms=0",
	)
	tr := &trial{t: t, cluster: cluster, random: rand.New(rand.NewPCG(*seedFlag, 0)), awaitOthers: func(context.Context) {}}
	small, large := newWriter(t, cluster, 0, 20, 200), newWriter(t, cluster, 1, 65<<10, 130<<10)
	small.interval, large.interval = 500*time.Microsecond, 20*time.Millisecond
	tr.writers = []*writer{small, large}
	// These names fall in three partitions, so each broker is a coordinator.
	for _, group := range []string{"a", "b", "c"} {
		tr.committers = append(tr.committers, &committer{group: group, interval: time.Millisecond})
	}
	tr.stopWriting = inBackground(t, small.write, large.write)
	return tr
}

func (tr *trial) inflictAll() {
	for range passes() {
		tr.inflict("kill a broker", tr.kill, tr.otherBroker)
		tr.inflict("kill the active controller", tr.kill, tr.activeController)
		tr.inflict("pause a broker", tr.pause, tr.otherBroker)
		tr.inflict("pause the active controller", tr.pause, tr.activeController)
		// A rolling restart, which begins with the active controller so as to be sure to meet it.
		first := slices.Index(tr.cluster.Brokers, tr.activeController())
		for i := range harness.ClusterSize {
			tr.inflict("restart a node", tr.stop, func() *harness.Server { return tr.cluster.Brokers[(first+i)%harness.ClusterSize] })
		}
		tr.killAll()
	}
}

func (tr *trial) activeController() *harness.Server {
	active, err := tr.cluster.ActiveController(patiently(tr.t))
	check(tr.t, err)
	return active
}

// otherBroker returns the leader of a partition that is not the active controller.
func (tr *trial) otherBroker() *harness.Server {
	for _, partition := range tr.random.Perm(partitions) {
		leader, err := tr.cluster.Leader(patiently(tr.t), topic, int32(partition))
		check(tr.t, err)
		if leader != tr.activeController() {
			return leader
		}
	}
	tr.t.Fatal("the active controller leads every partition")
	return nil
}

// Each way to take a server out returns the way to bring it back.

func (tr *trial) kill(s *harness.Server) (undo func() error) {
	s.Kill()
	wantNoErrorLogged(tr.t, s)
	return func() error { return s.Start(tr.t.Context()) }
}

func (tr *trial) stop(s *harness.Server) (undo func() error) {
	check(tr.t, s.Stop())
	return tr.kill(s)
}

func (tr *trial) pause(s *harness.Server) (undo func() error) {
	check(tr.t, s.Pause())
	return s.Resume
}

// inflict wants writes to go on, and the groups' offsets to be there, while the
// victim is still out.
func (tr *trial) inflict(what string, strike func(*harness.Server) (undo func() error), choose func() *harness.Server) {
	stopCommitting := tr.prepare()
	victim := choose()
	tr.t.Logf("%s (%s)", what, victim.Addr)
	undo := strike(victim)
	tr.awaitWrites()
	stopCommitting()
	tr.verifyOffsets()
	check(tr.t, undo())
}

func (tr *trial) killAll() {
	stopCommitting := tr.prepare()
	tr.t.Log("kill every node")
	tr.cluster.Kill()
	stopCommitting()
	check(tr.t, tr.cluster.Start(tr.t.Context()))
	tr.awaitWrites()
	tr.verifyOffsets()
}

// prepare gives each broker something to lose: a partition to lead, and a group
// that is committing.
func (tr *trial) prepare() (stopCommitting func()) {
	t, ctx := tr.t, patiently(tr.t)
	check(t, tr.cluster.AwaitFullISR(ctx))
	check(t, tr.cluster.RestoreLeaders(ctx))
	var jobs []func(context.Context)
	for _, c := range tr.committers {
		jobs = append(jobs, func(ctx context.Context) { c.commit(ctx, tr.cluster.Brokers[0]) })
	}
	stopCommitting = inBackground(t, jobs...)
	for _, c := range tr.committers {
		c.awaitFirst(ctx, t)
	}
	tr.awaitWrites()
	time.Sleep(time.Duration(tr.random.IntN(20_000)) * time.Microsecond) // moves the fault away from the last reply
	return stopCommitting
}

func (tr *trial) awaitWrites() {
	ctx := patiently(tr.t)
	tr.writers[0].awaitEverywhere(ctx, tr.t)
	tr.writers[1].awaitMore(ctx, tr.t, 1)
	tr.awaitOthers(ctx)
}

func (tr *trial) verifyOffsets() {
	for _, c := range tr.committers {
		c.verify(tr.t, running{tr.cluster})
	}
}

// end checks all that was acknowledged during the trial, and that every broker holds it.
func (tr *trial) end() {
	t := tr.t
	check(t, tr.cluster.AwaitFullISR(patiently(t)))
	tr.stopWriting()
	for _, w := range tr.writers {
		w.flush(t)
	}
	(&reader{writers: tr.writers}).verify(t, tr.cluster)
	tr.verifyOffsets()
	t.Logf("%d small and %d large records", tr.writers[0].acknowledged(), tr.writers[1].acknowledged())

	check(t, tr.cluster.AwaitFullISR(patiently(t)))
	for partition := range partitions {
		want := storedBytes(t, tr.cluster.Brokers[0], partition)
		for _, broker := range tr.cluster.Brokers[1:] {
			if got := storedBytes(t, broker, partition); len(got) == 0 || !bytes.Equal(got, want) {
				t.Errorf("partition %d: the %d bytes at %s are not the first broker's %d", partition, len(got), broker.Addr, len(want))
			}
		}
	}
}

// storedBytes joins a replica's segments, which need not end where another's do.
func storedBytes(t *testing.T, broker *harness.Server, partition int) (all []byte) {
	t.Helper()
	segments, err := filepath.Glob(filepath.Join(broker.DataDir, fmt.Sprint(topic, "-", partition), "*.log"))
	check(t, err)
	for _, segment := range segments {
		data, err := os.ReadFile(segment)
		check(t, err)
		all = append(all, data...)
	}
	return all
}
