package node_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/memnet"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/vfs"
	"github.com/klamm-io/klamm/internal/wire/wiretest"
)

const (
	nodeIP   = "10.0.0.1"
	nodeAddr = nodeIP + ":9092"
)

// fixture is a node on a disk and a network in memory, with one connection to it.
type fixture struct {
	*wiretest.Conn
	tb      testing.TB
	node    *node.Node
	network *memnet.Network
	output  logOutput
}

type logOutput struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *logOutput) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *logOutput) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}

func tryStart(tb testing.TB, network *memnet.Network, mem *vfs.Mem, settings ...string) (*fixture, error) {
	tb.Helper()
	cfg, _, err := config.Load(config.Source{Overrides: append([]string{
		"listeners=PLAINTEXT://" + nodeAddr, "log.dirs=/a", "offsets.topic.num.partitions=1",
		"log.retention.check.interval.ms=1000", "log.cleaner.backoff.ms=1000",
	}, settings...)})
	must(tb, err)
	f := &fixture{tb: tb, network: network}
	f.node, err = node.Start(tb.Context(), node.Options{
		Config: cfg, Logger: slog.New(slog.NewTextHandler(&f.output, nil)), FS: mem, Listen: network.Host(nodeIP).Listen,
		Tuning: log.Tuning{JournalBytes: 32 << 10, SmallAppendBytes: 600, CheckpointBytes: 16 << 10},
	})
	if err != nil {
		return nil, err
	}
	f.Conn = f.dial()
	return f, nil
}

// start starts a node that stops with the test at the latest.
func start(tb testing.TB, mem *vfs.Mem, settings ...string) *fixture {
	tb.Helper()
	f, err := tryStart(tb, new(memnet.Network), mem, settings...)
	must(tb, err)
	tb.Cleanup(func() { _ = f.node.Close() })
	return f
}

func (f *fixture) dial() *wiretest.Conn {
	f.tb.Helper()
	socket, err := f.network.Host("10.0.0.2").Dial(f.tb.Context(), "tcp", nodeAddr)
	must(f.tb, err)
	return wiretest.New(f.tb, socket)
}

func (f *fixture) stop() {
	f.tb.Helper()
	must(f.tb, f.node.Close())
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// want compares how a value prints.
func want[T any](tb testing.TB, what string, got T, text string) {
	tb.Helper()
	if fmt.Sprint(got) != text {
		tb.Errorf("%s: got %v, want %s", what, got, text)
	}
}

func wantError(tb testing.TB, err error, text string) {
	tb.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		tb.Errorf("got error %v, want one with %q", err, text)
	}
}
