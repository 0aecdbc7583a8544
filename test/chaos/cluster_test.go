package chaos

import (
	"regexp"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/test/harness"
)

// startCluster starts one of the harness's clusters, with the topic on all its brokers.
func startCluster(t *testing.T, prepare func(binary, dir string, settings ...string) (*harness.Cluster, error), settings ...string) *harness.Cluster {
	t.Helper()
	cluster, err := prepare(binary, t.TempDir(), settings...)
	check(t, err)
	check(t, cluster.Start(t.Context()))
	t.Cleanup(func() {
		cluster.Kill()
		for _, server := range cluster.Servers() {
			wantNoErrorLogged(t, server)
		}
		if t.Failed() {
			t.Logf("the servers' logs since their last starts:\n%s", cluster.Log())
		}
	})
	createTopic(t, cluster, topic)
	return cluster
}

func createTopic(t *testing.T, cluster *harness.Cluster, name string) {
	t.Helper()
	// Not newClient: with its short timeouts, a retry could find the topic there already.
	admin, err := kadm.NewOptClient(seeds(cluster))
	check(t, err)
	defer admin.Close()
	_, err = admin.CreateTopic(patiently(t), partitions, harness.ClusterSize, nil, name)
	check(t, err)
}

// wantNoErrorLogged holds because losing a peer is nothing unusual to a node.
func wantNoErrorLogged(t *testing.T, server *harness.Server) {
	t.Helper()
	if logged := regexp.MustCompile(`.*level=ERROR.*`).FindString(server.Log()); logged != "" {
		t.Errorf("%s logged: %s", server.Addr, logged)
	}
}

// running lists the brokers that are neither dead nor paused.
type running struct{ *harness.Cluster }

func (r running) Addrs() (addrs []string) {
	for _, broker := range r.Brokers {
		if broker.Running() {
			addrs = append(addrs, broker.Addr)
		}
	}
	return addrs
}
