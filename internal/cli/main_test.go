package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klamm-io/klamm/klammtest"
)

// asKlamm makes the test binary act as the klamm command.
const asKlamm = "KLAMM_TEST_AS_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(asKlamm) != "" {
		os.Exit(Main())
	}
	os.Exit(m.Run())
}

// buffer is output that a test may read while the command runs.
type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline, tick := time.After(time.Minute), time.Tick(10*time.Millisecond)
	for !holds() {
		select {
		case <-deadline:
			t.Fatalf("gave up waiting for %s", what)
		case <-tick:
		}
	}
}

func (b *buffer) await(t *testing.T, text string) {
	t.Helper()
	eventually(t, text, func() bool { return strings.Contains(b.String(), text) })
}

// shell runs client commands against one node.
type shell struct {
	t       *testing.T
	cluster *klammtest.Cluster
}

func newShell(t *testing.T, opts ...klammtest.Option) *shell {
	t.Helper()
	t.Parallel()
	opts = append(opts, klammtest.WithConfig("offsets.topic.num.partitions", "1"))
	return &shell{t, klammtest.Start(t, opts...)}
}

// job is a command in progress.
type job struct {
	stdout, stderr buffer
	interrupt      func()
	wait           func() int
}

// start runs a command line, split at spaces. A nil stdout is the job's own.
func (s *shell) start(line string, stdin io.Reader, stdout io.Writer) *job {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	j := &job{interrupt: cancel}
	if stdout == nil {
		stdout = &j.stdout
	}
	status := make(chan int, 1)
	go func() {
		code := run(ctx, append(strings.Fields(line), "--bootstrap-server", s.cluster.Addr()), stdin, stdout, &j.stderr)
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			s.t.Errorf("%s: did not end by itself", line)
		}
		status <- code
	}()
	j.wait = sync.OnceValue(func() int { return <-status })
	s.t.Cleanup(func() { cancel(); j.wait() })
	return j
}

// feed runs a command that must succeed, and returns its output.
func (s *shell) feed(line, stdin string) string {
	s.t.Helper()
	j := s.start(line, strings.NewReader(stdin), nil)
	if status := j.wait(); status != 0 {
		s.t.Fatalf("%s: status %d: %s", line, status, j.stderr.String())
	}
	return j.stdout.String()
}

func (s *shell) ok(line string) string {
	s.t.Helper()
	return s.feed(line, "")
}

// prints demands exactly this output.
func (s *shell) prints(line, want string) {
	s.t.Helper()
	if got := s.ok(line); got != want {
		s.t.Errorf("%s:\n got %.300q\nwant %.300q", line, got, want)
	}
}

// shows demands these lines among the output, however its columns are spaced.
func (s *shell) shows(line string, want ...string) {
	s.t.Helper()
	got := squeezed(s.ok(line))
	for _, w := range want {
		if !strings.Contains(got, "\n"+w+"\n") {
			s.t.Errorf("%s: no line %q in:%s", line, w, got)
		}
	}
}

func squeezed(output string) string {
	var result strings.Builder
	for line := range strings.Lines(output) {
		result.WriteString("\n" + strings.Join(strings.Fields(line), " "))
	}
	return result.String() + "\n"
}

// fails demands a failure whose messages hold each of want.
func (s *shell) fails(line, stdin string, want ...string) {
	s.t.Helper()
	j := s.start(line, strings.NewReader(stdin), nil)
	status := j.wait()
	for _, w := range want {
		if status != exitFailure || !strings.Contains(j.stderr.String(), w) {
			s.t.Errorf("%s: status %d, %q; want a failure with %q", line, status, j.stderr.String(), w)
		}
	}
}

// endsQuietly demands success and no message.
func (j *job) endsQuietly(t *testing.T) {
	t.Helper()
	if status := j.wait(); status != 0 || j.stderr.String() != "" {
		t.Errorf("status %d, %q", status, j.stderr.String())
	}
}
