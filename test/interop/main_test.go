//go:build interop

package interop

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	_ "github.com/klamm-io/klamm/internal/cli" // so that a change to the server voids a cached result
	"github.com/klamm-io/klamm/test/harness"
)

var (
	serverFlag = flag.String("server", "klamm", "the server under test: klamm, or kafka to check the tests themselves")
	kafkaFlag  = flag.String("kafka", "", "use the Kafka that test/tools/kafka already runs in this `directory`")
)

// Set by TestMain.
var (
	tools       harness.Tools
	klammBinary string          // klamm
	subject     *harness.Server // the server under test
	referee     *harness.Server // Apache Kafka
)

// settings go to both servers.
var settings = []string{
	"node.id=1",
	"group.initial.rebalance.delay.ms=0",
	"log.cleaner.backoff.ms=1000",
	"log.cleaner.dedupe.buffer.size=16777216",
}

func TestMain(m *testing.M) {
	flag.Parse()
	if err := runWithServers(m); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
}

func runWithServers(m *testing.M) (err error) {
	if *serverFlag != "klamm" && *serverFlag != "kafka" {
		return fmt.Errorf("-server=%s: want klamm or kafka", *serverFlag)
	}
	if tools, err = harness.FindTools(); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "klamm-interop-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ctx := context.Background()

	if *kafkaFlag != "" {
		referee, err = runningKafka(*kafkaFlag)
	} else if referee, err = startKafka(ctx, filepath.Join(dir, "kafka")); err == nil {
		defer referee.Kill()
	}
	if err != nil {
		return err
	}
	if *serverFlag == "kafka" {
		subject = referee
		m.Run()
		return nil
	}

	if subject, err = startKlamm(ctx, dir); err != nil {
		return err
	}
	m.Run()
	return errors.Join(subject.Stop(), loggedErrors(subject))
}

// restartKlamm ends the server under test with end and starts it again. It
// leaves Kafka running, which may not be ours to stop.
func restartKlamm(t *testing.T, end func() error) {
	t.Helper()
	if subject != referee {
		check(t, errors.Join(end(), loggedErrors(subject), subject.Start(context.Background())))
	}
}

func kill() error {
	subject.Kill()
	return nil
}

// loggedErrors wants none: nothing that a client sends is an error of the server's.
func loggedErrors(server *harness.Server) error {
	if logged := regexp.MustCompile(`.*level=ERROR.*\n`).FindAllString(server.Log(), 20); logged != nil {
		return fmt.Errorf("the server logged errors:\n%s", strings.Join(logged, ""))
	}
	return nil
}

func startKlamm(ctx context.Context, dir string) (*harness.Server, error) {
	var err error
	if klammBinary, err = harness.BuildKlamm(ctx, dir); err != nil {
		return nil, err
	}
	server, err := harness.NewKlamm(klammBinary, dir, settings...)
	if err != nil {
		return nil, err
	}
	return server, server.Start(ctx)
}

func startKafka(ctx context.Context, dir string) (*harness.Server, error) {
	server, err := harness.NewKafka(ctx, tools, dir, settings...)
	if err != nil {
		return nil, err
	}
	server.Env = []string{"KAFKA_HEAP=384m"}
	return server, server.Start(ctx)
}

func runningKafka(dir string) (*harness.Server, error) {
	properties, err := os.ReadFile(filepath.Join(dir, "server.properties"))
	if err != nil {
		return nil, err
	}
	addr := regexp.MustCompile(`PLAINTEXT://(127\.0\.0\.1:\d+)`).FindSubmatch(properties)
	if addr == nil {
		return nil, errors.New("-kafka: its server.properties names no loopback listener")
	}
	return &harness.Server{Name: "kafka", Addr: string(addr[1]), DataDir: filepath.Join(dir, "data")}, nil
}

// unique makes a topic or group name that no other test or run has used.
func unique(name string) string { return fmt.Sprintf("%s-%08x", name, rand.Uint32()) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sameList reports the first place where two lists part.
func sameList[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	if slices.Equal(got, want) {
		return
	}
	i := 0
	for i < len(got) && i < len(want) && got[i] == want[i] {
		i++
	}
	t.Fatalf("%s: got %d, want %d; from number %d on:\n got %.600s\nwant %.600s", what, len(got), len(want), i,
		fmt.Sprint(got[i:min(i+3, len(got))]), fmt.Sprint(want[i:min(i+3, len(want))]))
}
