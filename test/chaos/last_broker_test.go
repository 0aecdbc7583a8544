package chaos

import (
	"testing"

	"github.com/klamm-io/klamm/test/harness"
)

func TestDataStaysReadableWithTwoBrokersDown(t *testing.T) {
	for _, minISR := range []string{"min.insync.replicas=1", "min.insync.replicas=2"} {
		t.Run(minISR, func(t *testing.T) {
			cluster := startCluster(t, harness.NewKlammClusterWithController, minISR)
			w := newWriter(t, cluster, 0, 20, 200)
			writeSome(t, w)

			// Both times the leader goes, so partition 0 ends on its last replica.
			for range 2 {
				leader, err := cluster.Leader(patiently(t), topic, 0)
				check(t, err)
				leader.Kill()
				for partition := range int32(partitions) {
					_, err := cluster.Leader(patiently(t), topic, partition)
					check(t, err)
				}
				(&reader{writers: []*writer{w}}).verify(t, running{cluster})
			}
		})
	}
}

// writeSome has about a hundred more records acknowledged, and leaves none in flight.
func writeSome(t *testing.T, w *writer) {
	t.Helper()
	stop := inBackground(t, w.write)
	w.awaitMore(patiently(t), t, 100)
	stop()
	w.flush(t)
}
