package broker_test

import (
	"net"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/wire/wiretest"
)

// dataNode adds a connection for records to a running node.
type dataNode struct {
	*adminNode
	*wiretest.Conn
}

func startDataNode(t *testing.T, settings ...string) *dataNode {
	t.Helper()
	n := &dataNode{adminNode: startAdminNode(t, settings...)}
	n.Conn = n.dial()
	return n
}

func (n *dataNode) dial() *wiretest.Conn {
	n.Helper()
	socket, err := net.Dial("tcp", n.cluster.Addr())
	if err != nil {
		n.Fatal(err)
	}
	return wiretest.New(n.T, socket)
}

func (n *dataNode) restart() {
	n.Helper()
	n.cluster.Restart()
	n.connect()
	n.Conn = n.dial()
}

// write stores each value as a batch of its own.
func (n *dataNode) write(topic string, partition int32, values ...string) {
	n.Helper()
	for _, v := range values {
		n.want("writing", "0", n.Produce(topic, partition, wiretest.Batch(nil, v)).ErrorCode)
	}
}

// await waits for work that the node does in the background.
func (n *dataNode) await(what string, done func() bool) {
	n.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			n.Fatalf("still waiting for %s", what)
		}
	}
}

func stampedBatch(codec record.Codec, timestamp int64, key, value string) record.Batch {
	b := record.Builder{Codec: codec}
	b.Add(kafka.Timestamp(timestamp), []byte(key), []byte(value))
	return b.Build()
}
