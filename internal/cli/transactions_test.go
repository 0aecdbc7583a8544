package cli

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestOpenTransactionIsShownAndTerminated(t *testing.T) {
	s := newShell(t)
	s.ok("topics create a --partitions 1")
	s.prints("transactions list --json", "[]\n")
	producer, err := kgo.NewClient(kgo.SeedBrokers(s.cluster.Addr()), kgo.TransactionalID("billing"), kgo.DefaultProduceTopic("a"))
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	if err := producer.BeginTransaction(); err != nil {
		t.Fatal(err)
	}
	if err := producer.ProduceSync(t.Context(), kgo.StringRecord("x")).FirstErr(); err != nil {
		t.Fatal(err)
	}
	s.fails("transactions terminate biling", "", `the nearest is "billing"`)
	if got := s.ok("transactions list"); !strings.Contains(got, "Ongoing") || strings.Contains(got, "biling") {
		t.Errorf("the list is:\n%s", got)
	}
	if got := s.ok("transactions describe billing --json"); !strings.Contains(got, `"partitions":["a-0"]`) {
		t.Errorf("the description is %s", got)
	}
	s.ok("transactions terminate billing")
	if got := s.ok("transactions describe billing"); !strings.Contains(got, "Empty") {
		t.Errorf("the description is:\n%s", got)
	}
	if err := producer.EndTransaction(t.Context(), kgo.TryCommit); err == nil {
		t.Error("the fenced producer has committed")
	}
}
