package cli

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestConsoleConsumerReadsOnlyWhatIsCommitted(t *testing.T) {
	s := newShell(t)
	s.ok("topics create a")
	client, err := kgo.NewClient(kgo.SeedBrokers(s.cluster.Addr()), kgo.TransactionalID("t"), kgo.DefaultProduceTopic("a"))
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(err)
	defer client.Close()
	write := func(value string) {
		must(client.BeginTransaction())
		must(client.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr())
	}
	write("aborted")
	must(client.EndTransaction(t.Context(), kgo.TryAbort))
	write("open")

	const consume = "kafka-console-consumer --topic a --max-messages 1 "
	first := func(flags, want string) {
		t.Helper()
		if j := s.start(consume+flags, nil, nil); j.wait() != 0 || j.stdout.String() != want {
			t.Errorf("%s: status %d, %q, %q", flags, j.wait(), j.stdout.String(), j.stderr.String())
		}
	}
	first("--from-beginning", "aborted\n")
	// The end is where the open transaction starts, so the group does not miss it.
	first("--isolation-level read_committed --group g --timeout-ms 1000", "")
	must(client.EndTransaction(t.Context(), kgo.TryCommit))
	first("--isolation-level read_committed --from-beginning", "open\n")
	first("--isolation-level read_committed --group g --from-beginning", "open\n")
}
