package klammtest_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/klammtest"
)

// t stands for the argument of the test that the example's code goes into.
var t *testing.T

func ExampleStart() {
	cluster := klammtest.Start(t, klammtest.WithConfig("num.partitions", "3"))
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addr()), kgo.AllowAutoTopicCreation())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()

	if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: []byte("tea")}).FirstErr(); err != nil {
		t.Fatal(err)
	}
}
