//go:build unix

package cli

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// process is the klamm command in a process of its own.
type process struct {
	*exec.Cmd
	stderr buffer
}

func newProcess(t *testing.T, dir string, args ...string) *process {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	p := &process{Cmd: exec.CommandContext(ctx, self, args...)}
	p.Dir, p.Env, p.Stderr = dir, append(os.Environ(), asKlamm+"=1", "ADV_HOST="), &p.stderr
	return p
}

func (p *process) start(t *testing.T) {
	t.Helper()
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.status() })
}

func (p *process) signal(t *testing.T, sig syscall.Signal) {
	t.Helper()
	if err := p.Process.Signal(sig); err != nil {
		t.Fatal(err)
	}
}

func (p *process) status() int {
	_ = p.Wait() // the state tells all
	return p.ProcessState.ExitCode()
}

const freePort = "listeners=PLAINTEXT://127.0.0.1:0"

// startServer runs a node in dir and returns its address.
func startServer(t *testing.T, dir string, args ...string) (*process, string) {
	t.Helper()
	p := newProcess(t, dir, append([]string{"server", "--override", freePort}, args...)...)
	p.start(t)
	p.stderr.await(t, "/klamm-data")
	return p, regexp.MustCompile(`msg=ready address=(\S+)`).FindStringSubmatch(p.stderr.String())[1]
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestServerStopsCleanlyOnASignal(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "server.properties"), "num.partitions=3\r\nnum.partitons=2\r\n")
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		server, address := startServer(t, dir, "server.properties", "--cpu-profile", "cpu.out")
		if log := server.stderr.String(); !strings.Contains(log, `level=WARN msg="server.properties:2: unknown key`) {
			t.Errorf("no warning before the node is ready:\n%s", log)
		}
		runAlone(t, "topics", "create", "a", "--if-not-exists", "--bootstrap-server", address)
		if _, stdout, stderr := runAlone(t, "topics", "describe", "a", "--bootstrap-server", address); !strings.Contains(stdout, "PartitionCount: 3") {
			t.Errorf("%s%s", stdout, stderr)
		}
		server.signal(t, sig)
		if server.status() != 0 || !strings.Contains(server.stderr.String(), "msg=stopped") {
			t.Errorf("%v: status %d:\n%s", sig, server.status(), server.stderr.String())
		}
		if profile, err := os.ReadFile(filepath.Join(dir, "cpu.out")); len(profile) == 0 {
			t.Errorf("no profile: %v", err)
		}
	}
}

func TestFailedStartIsOneLine(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "warns.properties"), freePort+"\nnum.io.threads=8\n")
	_, address := startServer(t, dir)
	for want, args := range map[string][]string{
		`--override: log.retention.hours: "7d" is not a number of hours`: {"warns.properties", "--override", "log.retention.hours=7d"},
		"missing.properties: cannot read it":                             {"missing.properties"},
		"cannot listen on " + address:                                    {"warns.properties", "--override", "listeners=PLAINTEXT://" + address},
		"klamm-data":                                                     {"warns.properties"},
	} {
		p := newProcess(t, dir, append([]string{"server"}, args...)...)
		p.start(t)
		if status, got := p.status(), p.stderr.String(); status != exitFailure || !strings.Contains(got, want) || strings.Count(got, "\n") != 1 {
			t.Errorf("status %d, %q; want one line with %q", status, got, want)
		}
	}
}

func TestServerReadsADVHOST(t *testing.T) {
	t.Parallel()
	p := newProcess(t, t.TempDir(), "server", "--override", freePort)
	p.Env = append(p.Env, "ADV_HOST=0.0.0.0")
	p.start(t)
	if p.status() != exitFailure || !strings.HasPrefix(p.stderr.String(), "klamm: ADV_HOST: ") {
		t.Errorf("status %d, %q", p.status(), p.stderr.String())
	}
}

// startBlockedConsumer returns a consumer that has printed and fills its pipe.
func startBlockedConsumer(t *testing.T, s *shell) (*process, io.Closer) {
	t.Helper()
	s.feed("produce a", "first\n"+strings.Repeat(strings.Repeat("x", 1000)+"\n", 900))
	p := newProcess(t, t.TempDir(), "consume", "a", "--group", "g", "--from-beginning", "--bootstrap-server", s.cluster.Addr())
	pipe, err := p.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	p.start(t)
	// Reading past the first record makes sure that the large batch has been polled.
	if start, err := bufio.NewReader(pipe).Peek(7); string(start) != "first\nx" {
		t.Fatal(string(start), err)
	}
	return p, pipe
}

func TestClosedPipeEndsAConsumerQuietly(t *testing.T) {
	s := newShell(t)
	p, pipe := startBlockedConsumer(t, s)
	if err := pipe.Close(); err != nil {
		t.Fatal(err)
	}
	if p.status() != 0 || p.stderr.String() != "" {
		t.Errorf("status %d, %q", p.status(), p.stderr.String())
	}
	if got := s.ok("consume a --group g --from-beginning --exit-at-end"); !strings.HasPrefix(got, "x") {
		t.Errorf("the group resumes with %.10q", got)
	}
}

func TestSecondSignalEndsAStuckCommand(t *testing.T) {
	p, _ := startBlockedConsumer(t, newShell(t))
	ended := make(chan int, 1)
	go func() { ended <- p.status() }()
	eventually(t, "the process to end", func() bool {
		_ = p.Process.Signal(syscall.SIGINT) // it may just have ended
		return len(ended) > 0
	})
	if status := <-ended; status != exitFailure {
		t.Errorf("status %d, %q", status, p.stderr.String())
	}
}
