//go:build interop

package interop

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/harness"
)

// patience bounds every wait for something that is sure to happen.
const patience = 2 * time.Minute

type topic struct {
	name string
	id   [16]byte
}

// eventually polls until done holds.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s", patience, what)
		}
		time.Sleep(pause)
	}
}

func dial(t *testing.T, server *harness.Server) *harness.Conn {
	t.Helper()
	conn, err := harness.Dial(t.Context(), server.Addr)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// createTopic returns once every partition is served. Configs have the form key=value.
func createTopic(t *testing.T, server *harness.Server, name string, partitions int32, configs ...string) topic {
	t.Helper()
	wanted := kmsg.NewCreateTopicsRequestTopic()
	wanted.Topic, wanted.NumPartitions, wanted.ReplicationFactor = name, partitions, 1
	for _, config := range configs {
		key, value, _ := strings.Cut(config, "=")
		wanted.Configs = append(wanted.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Version = 7
	req.Topics = append(req.Topics, wanted)
	conn := dial(t, server)
	resp, err := req.RequestWith(t.Context(), conn)
	check(t, err)
	check(t, kerr.ErrorForCode(resp.Topics[0].ErrorCode))

	// Kafka answers before its broker has opened the partitions.
	created := topic{name, resp.Topics[0].TopicID}
	for partition := range partitions {
		awaitPartition(t, conn, created, partition)
	}
	return created
}

func awaitPartition(t *testing.T, conn *harness.Conn, of topic, partition int32) {
	t.Helper()
	req := listOffsetsRequest(of, partition, latest)
	req.Version = 1
	eventually(t, of.name+" to be served", func() bool {
		resp, err := req.RequestWith(t.Context(), conn)
		check(t, err)
		return resp.Topics[0].Partitions[0].ErrorCode == 0
	})
}
