package chaos

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	_ "github.com/klamm-io/klamm/internal/cli" // so that a change to the server voids a cached result
	"github.com/klamm-io/klamm/test/harness"
)

// patience bounds every wait for something that is sure to happen.
const patience = time.Minute

// binary is built by TestMain.
var binary string

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "klamm-chaos-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if binary, err = harness.BuildKlamm(context.Background(), dir); err != nil {
		return err
	}
	m.Run()
	return nil
}

func startServer(t *testing.T, settings ...string) *harness.Server {
	t.Helper()
	server, err := harness.NewKlamm(binary, t.TempDir(), settings...)
	check(t, err)
	check(t, server.Start(t.Context()))
	t.Cleanup(func() {
		server.Kill()
		if t.Failed() {
			t.Logf("the server's log since its last start:\n%s", server.Log())
		}
	})
	return server
}

// A target is a server or a cluster.
type target interface{ Addrs() []string }

func seeds(server target) kgo.Opt { return kgo.SeedBrokers(server.Addrs()...) }

// newClient notices a restarted server at once, and a paused one soon.
func newClient(t *testing.T, server target, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(opts,
		seeds(server),
		kgo.ProduceRequestTimeout(500*time.Millisecond),
		kgo.RequestTimeoutOverhead(500*time.Millisecond),
		kgo.UnknownTopicRetries(-1),
		kgo.RequestRetries(1000),
		kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 5 * time.Millisecond }),
	)...)
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

// inBackground runs the jobs until stop, or the end of the test.
func inBackground(t *testing.T, jobs ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var all sync.WaitGroup
	for _, job := range jobs {
		all.Go(func() { job(ctx) })
	}
	stop = func() { cancel(); all.Wait() }
	t.Cleanup(stop)
	return stop
}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
