package chaos

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/harness"
)

func TestSignalStopsServerCleanly(t *testing.T) {
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			server, ctx := startServer(t), patiently(t)
			// This client's next fetch would wait longer than the test does.
			client := newClient(t, server, kgo.AllowAutoTopicCreation(), kgo.ConsumeTopics("t"), kgo.FetchMaxWait(5*patience))
			check(t, client.ProduceSync(ctx, &kgo.Record{Topic: "t", Value: []byte("kept")}).FirstErr())
			check(t, client.PollFetches(ctx).Err())

			check(t, server.Signal(signal))
			select {
			case <-server.Exited():
				check(t, server.Wait())
			case <-ctx.Done():
				t.Fatal("the server still runs")
			}
			if complaint := regexp.MustCompile(`.*level=(WARN|ERROR).*`).FindString(server.Log()); complaint != "" {
				t.Errorf("the server complained: %s", complaint)
			}

			check(t, server.Start(t.Context()))
			fetches := newClient(t, server, kgo.ConsumeTopics("t")).PollFetches(ctx)
			check(t, fetches.Err())
			if records := fetches.Records(); len(records) != 1 || string(records[0].Value) != "kept" {
				t.Errorf("after a restart the topic holds %v", records)
			}
		})
	}
}

func TestReadyLineGivesAddressAndDataDirectory(t *testing.T) {
	dir, ctx := t.TempDir(), patiently(t)
	cmd := exec.Command(binary, "server", "--override", "listeners=PLAINTEXT://127.0.0.1:0")
	cmd.Dir = dir
	server, err := harness.StartProcess(ctx, cmd)
	check(t, err)
	defer server.Kill()

	readyLine := regexp.MustCompile(`msg=ready .*address=(127\.0\.0\.1:[1-9]\d*) .*data=(\S+).*\n`)
	var ready []string
	for ready == nil {
		select {
		case <-server.Exited():
			t.Fatalf("no ready line: %v\n%s", server.Wait(), server.Stderr())
		case <-time.After(time.Millisecond):
			ready = readyLine.FindStringSubmatch(server.Stderr())
		}
	}
	check(t, newClient(t, &harness.Server{Addr: ready[1]}).Ping(ctx))

	named := ready[2]
	if !filepath.IsAbs(named) {
		named = filepath.Join(dir, named)
	}
	got, err := os.Stat(named)
	check(t, err)
	want, err := os.Stat(filepath.Join(dir, "klamm-data"))
	check(t, err)
	if !os.SameFile(got, want) {
		t.Errorf("the data is in %s, not in ./klamm-data", named)
	}
}

// refusal runs a server that must not start, and checks that its one line has all the words.
func refusal(t *testing.T, args []string, words ...string) {
	t.Helper()
	cmd := exec.Command(binary, append([]string{"server"}, args...)...)
	cmd.Dir = t.TempDir()
	server, err := harness.StartProcess(patiently(t), cmd)
	check(t, err)
	err = server.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() <= 0 {
		t.Fatalf("want a non-zero exit status, got %v\n%s", err, server.Stderr())
	}
	line := server.Stderr()
	if strings.Count(line, "\n") != 1 || server.Stdout() != "" {
		t.Errorf("want one line on standard error and nothing else, got:\n%s%s", server.Stdout(), line)
	}
	for _, word := range words {
		if !strings.Contains(line, word) {
			t.Errorf("%q does not say %q", line, word)
		}
	}
}

const anyPort = "--override=listeners=PLAINTEXT://127.0.0.1:0"

func TestBadSettingEndsTheStart(t *testing.T) {
	file := filepath.Join(t.TempDir(), "server.properties")
	check(t, os.WriteFile(file, []byte("# a week\nlog.retention.hours=7d\n"), 0o600))
	refusal(t, []string{file, anyPort}, "server.properties:2", "log.retention.hours", "7d")
	refusal(t, []string{anyPort, "--override", "num.partitions=many"}, "num.partitions", "many")
	refusal(t, []string{file + ".missing", anyPort}, "server.properties.missing", "no such file")
}

func TestBusyPortEndsTheStart(t *testing.T) {
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer busy.Close()
	refusal(t, []string{"--override", fmt.Sprint("listeners=PLAINTEXT://", busy.Addr())}, busy.Addr().String(), "in use")
}

func TestLockedDataDirectoryEndsTheStart(t *testing.T) {
	first := startServer(t)
	refusal(t, []string{anyPort, "--override", "log.dirs=" + first.DataDir}, first.DataDir, "locked")

	client := newClient(t, first, kgo.AllowAutoTopicCreation())
	check(t, client.ProduceSync(patiently(t), &kgo.Record{Topic: "still-served"}).FirstErr())
	check(t, first.Stop())
}
