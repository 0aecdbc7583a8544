package klammtest_test

import (
	"context"
	"net"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/klamm-io/klamm/klammtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestRestartKeepsTheAddressTheSettingsAndTheRecords(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cluster := klammtest.Start(t, klammtest.WithConfig("num.partitions", "3"))
	connect := func(opts ...kgo.Opt) *kgo.Client {
		client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(cluster.Addr()))...)
		if err != nil {
			t.Fatal(err)
		}
		return client
	}
	producer := connect(kgo.AllowAutoTopicCreation(), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	err := producer.ProduceSync(ctx, &kgo.Record{Topic: "orders", Partition: 2, Value: []byte("tea")}).FirstErr()
	if producer.Close(); err != nil {
		t.Fatal(err)
	}
	cluster.Restart()
	consumer := connect(kgo.ConsumeTopics("orders"), kgo.ConsumerGroup("shop"))
	defer consumer.Close()
	if got := consumer.PollFetches(ctx).Records(); len(got) != 1 || string(got[0].Value) != "tea" || got[0].Partition != 2 {
		t.Errorf("got %v", got)
	}
}

func TestTheClusterStopsWithItsTest(t *testing.T) {
	var socket net.Conn
	t.Run("user", func(t *testing.T) {
		var err error
		if socket, err = net.Dial("tcp", klammtest.Start(t).Addr()); err != nil {
			t.Fatal(err)
		}
	})
	defer socket.Close()
	_ = socket.SetDeadline(time.Now().Add(time.Minute))
	if _, err := socket.Read(make([]byte, 1)); err == nil || os.IsTimeout(err) {
		t.Errorf("the connection is still open: %v", err)
	}
}
