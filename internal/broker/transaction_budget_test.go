package broker

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/semaphore"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/marker"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/peer"
)

func TestWritesThatWaitForACoordinatorLeaveHalfOfTheRequestMemoryFree(t *testing.T) {
	state := metadata.Topic{Name: kafka.TransactionsTopic, ID: kafka.TopicID{1}, Partitions: []metadata.Partition{{Replicas: []kafka.NodeID{2}, Leader: 2}}}
	image, err := new(metadata.Image).Apply(metadata.TopicCreated{Topic: state})
	if err != nil {
		t.Fatal(err)
	}
	b := &Broker{cfg: &config.Node{QueuedRequestBytes: 1000}, peers: peer.NewPool(peer.Options{}), markers: marker.NewWriter(nil, nil)}
	b.peers.Apply(image)
	b.checkBudget = semaphore.NewWeighted(b.checkBudgetBytes())
	check := func(heldBytes int, want string) {
		t.Helper()
		var got error
		b.checkWithCoordinator(t.Context(), transactionalWriter{id: "x"}, heldBytes, []checkedPartition{{topic: &state, verdict: &got}})
		if !errors.Is(got, kerr.CoordinatorNotAvailable) || !strings.Contains(got.Error(), want) {
			t.Errorf("with %d bytes: got %v, want %q", heldBytes, got, want)
		}
	}
	const asked, turnedAway = "broker 2 is down", "queued.max.request.bytes"
	check(900, asked) // alone, a request of any size may wait
	if !b.checkBudget.TryAcquire(400) {
		t.Fatal("the first request's share was not given back")
	}
	check(100, asked)
	check(101, turnedAway)
}
