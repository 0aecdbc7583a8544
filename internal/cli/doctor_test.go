package cli

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/klammtest"
)

// doctorFinds demands a problem whose cause and advice hold the given texts.
func doctorFinds(t *testing.T, address, cause, advice string) {
	t.Helper()
	var stdout, stderr buffer
	status := run(t.Context(), []string{"doctor", "--json", "--watch", "100ms", "--bootstrap-server", address}, nil, &stdout, &stderr)
	var report healthReport
	if err := json.Unmarshal([]byte(stdout.String()), &report); err != nil || status != exitFailure || report.Healthy {
		t.Fatalf("status %d, %v: %s%s", status, err, stdout.String(), stderr.String())
	}
	for _, f := range report.Findings {
		if f.Problem && strings.Contains(f.Cause, cause) && strings.Contains(f.Advice, advice) {
			return
		}
	}
	t.Errorf("no problem with %q and %q in %s", cause, advice, stdout.String())
}

// hangingUp returns the address of a server that closes every connection.
func hangingUp(t *testing.T) string {
	t.Helper()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = ln.Close() })
	go func() {
		for conn, err := ln.Accept(); err == nil; conn, err = ln.Accept() {
			_ = conn.Close()
		}
	}()
	return ln.Addr().String()
}

func TestDoctorSaysWhatIsBehindAWrongAddress(t *testing.T) {
	t.Parallel()
	web := func(start func(*httptest.Server)) string {
		server := httptest.NewUnstartedServer(http.NotFoundHandler())
		server.Config.ErrorLog, server.Config.ReadHeaderTimeout = log.New(io.Discard, "", 0), time.Second
		start(server)
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	doctorFinds(t, web((*httptest.Server).Start), "is a web server", "9092")
	doctorFinds(t, web((*httptest.Server).StartTLS), "speaks TLS", "security.protocol=SSL")
	doctorFinds(t, hangingUp(t), "does not answer in Kafka's protocol", "9092")
}

func TestDoctorFindsAnAdvertisedAddressThatLeadsNowhere(t *testing.T) {
	nowhere := hangingUp(t)
	s := newShell(t, klammtest.WithConfig("advertised.listeners", "PLAINTEXT://"+nowhere))
	doctorFinds(t, s.cluster.Addr(), "tells clients to come to "+nowhere, "advertised.listeners=PLAINTEXT://"+s.cluster.Addr())
}

func TestDoctorFindsAMinimumThatCannotBeMet(t *testing.T) {
	s := newShell(t)
	s.ok("topics create orders --config min.insync.replicas=2")
	doctorFinds(t, s.cluster.Addr(), `"orders" has min.insync.replicas=2, which its 1 replica`, "--config min.insync.replicas=1")
}

func (s *shell) doctorsClient(opts ...kgo.Opt) *kgo.Client {
	s.t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(s.cluster.Addr()))...)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(client.Close)
	return client
}

// doctorIsSilentOn demands that no finding holds the text. Whether the machine's
// disk is filling is not the test's to say.
func (s *shell) doctorIsSilentOn(text string) {
	s.t.Helper()
	j := s.start("doctor --watch 100ms", nil, nil)
	if j.wait(); j.stdout.String() == "" || strings.Contains(j.stdout.String(), text) {
		s.t.Errorf("got %q, %q", j.stdout.String(), j.stderr.String())
	}
}

func TestDoctorFindsAGroupThatIsStuck(t *testing.T) {
	s := newShell(t)
	s.feed("produce orders", "a\nb\nc\nd\n")
	client := s.doctorsClient(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())
	commit := func(count int) {
		for range count {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			records := client.PollRecords(ctx, 1).Records()
			err := client.CommitRecords(ctx, records...)
			if cancel(); err != nil || len(records) != 1 {
				t.Fatal(records, err)
			}
		}
	}
	commit(1)
	doctorFinds(t, s.cluster.Addr(), `group "billing" is stuck`, "--shift-by 1")
	commit(3)
	s.doctorIsSilentOn("billing")
}

func TestDoctorFindsATransactionThatBlocksReaders(t *testing.T) {
	s := newShell(t)
	s.ok("topics create orders")
	client := s.doctorsClient(kgo.TransactionalID("checkout"), kgo.TransactionTimeout(10*time.Minute))
	if err := client.BeginTransaction(); err != nil {
		t.Fatal(err)
	}
	if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	doctorFinds(t, s.cluster.Addr(), `the transaction of "checkout" has been open`, "10m0s old")
	if err := client.EndTransaction(t.Context(), kgo.TryCommit); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the marker", func() bool { return strings.Contains(squeezed(s.ok("topics describe orders")), " 0 2\n") })
	s.doctorIsSilentOn("transaction")
}

func TestShellCompletesTopicsAndScriptsAreMade(t *testing.T) {
	s := newShell(t)
	s.ok("topics create orders")
	s.ok("topics create prices")
	var stdout, stderr buffer
	run(t.Context(), []string{"__complete", "consume", "--bootstrap-server", s.cluster.Addr(), "or"}, nil, &stdout, &stderr)
	if got := stdout.String(); got != "orders\n:4\n" {
		t.Errorf("completions: %q, %s", got, stderr.String())
	}
	if status := run(t.Context(), []string{"completion", "bash"}, nil, &stdout, &stderr); status != 0 || !strings.Contains(stdout.String(), "__start_klamm") {
		t.Errorf("status %d: %s", status, stderr.String())
	}
	if isPlainWord("a$(b)c") {
		t.Error("a name that a shell would expand is offered")
	}
}
