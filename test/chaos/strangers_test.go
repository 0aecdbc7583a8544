package chaos

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/test/harness"
)

func TestSecondBrokerWithAnIDIsRefused(t *testing.T) {
	cluster := startCluster(t, harness.NewKlammClusterWithController)
	twin, err := harness.NewKlamm(binary, t.TempDir(), "broker.id=2", "zookeeper.connect="+cluster.Controller.Addr)
	check(t, err)
	wantTurnedAway(t, cluster, twin, "another broker with the id 2", cluster.Brokers[1].Addr, "node.id")
}

func TestSecondVoterWithAnIDIsRefused(t *testing.T) {
	cluster := startCluster(t, harness.NewKlammCluster)
	port, err := harness.FreePort()
	check(t, err)
	// As when a node's file is copied, and all but node.id is adapted.
	twin, err := harness.NewKlamm(binary, t.TempDir(), "node.id=2", "process.roles=broker,controller", "controller.quorum.voters="+cluster.Voters)
	check(t, err)
	twin.Args = []string{"--override", fmt.Sprintf("listeners=PLAINTEXT://%s,CONTROLLER://127.0.0.1:%d", twin.Addr, port)}
	wantTurnedAway(t, cluster, twin, "duplicate node id", "node 2", "node.id")
}

func TestBrokerOfAnotherClusterIsRefused(t *testing.T) {
	cluster := startCluster(t, harness.NewKlammClusterWithController)
	stranger := startServer(t, "node.id=4")
	home, err := stranger.Metadata(patiently(t))
	check(t, err)
	check(t, stranger.Stop())

	stranger.Args = []string{"--override", "zookeeper.connect=" + cluster.Controller.Addr}
	wantTurnedAway(t, cluster, stranger, "belongs to cluster "+*home.ClusterID, cluster.Controller.Addr)

	stranger.Args = nil
	check(t, stranger.Start(t.Context()))
	after, err := stranger.Metadata(patiently(t))
	check(t, err)
	if *after.ClusterID != *home.ClusterID {
		t.Errorf("the refused node went from cluster %s to %s", *home.ClusterID, *after.ClusterID)
	}
}

// wantTurnedAway wants a node to exit with a last line that has all the words,
// and the cluster to go on as if it had never come.
func wantTurnedAway(t *testing.T, cluster *harness.Cluster, node *harness.Server, words ...string) {
	t.Helper()
	w := newWriter(t, cluster, 0, 20, 200)
	writeSome(t, w)
	before := describe(t, cluster)

	if node.Start(patiently(t)) == nil {
		t.Fatalf("the node was let in:\n%s", node.Log())
	}
	if exit, ok := errors.AsType[*exec.ExitError](node.Wait()); !ok || exit.ExitCode() <= 0 {
		t.Fatalf("want a non-zero exit status, got %v\n%s", node.Wait(), node.Log())
	}
	log := strings.TrimSpace(node.Stderr())
	last := log[strings.LastIndexByte(log, '\n')+1:]
	t.Log(last)
	for _, word := range words {
		if !strings.Contains(last, word) {
			t.Errorf("%q does not say %q", last, word)
		}
	}

	if after := describe(t, cluster); after != before {
		t.Errorf("the cluster was\n%s\nand is now\n%s", before, after)
	}
	writeSome(t, w)
	(&reader{writers: []*writer{w}}).verify(t, cluster)
}

// describe gives the brokers' addresses and the controllers that vote.
func describe(t *testing.T, cluster *harness.Cluster) string {
	t.Helper()
	ctx := patiently(t)
	check(t, cluster.AwaitFullISR(ctx))
	view, err := cluster.Brokers[0].Metadata(ctx)
	check(t, err)
	quorum, err := cluster.Brokers[0].Quorum(ctx)
	check(t, err)
	var lines []string
	for _, broker := range view.Brokers {
		lines = append(lines, fmt.Sprintf("broker %d at %s:%d", broker.NodeID, broker.Host, broker.Port))
	}
	for _, voter := range quorum.CurrentVoters {
		lines = append(lines, fmt.Sprintf("voter %d with directory %x", voter.ReplicaID, voter.ReplicaDirectoryID))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}
