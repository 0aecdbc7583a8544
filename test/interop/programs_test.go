//go:build interop

package interop

import (
	"context"
	"os/exec"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/harness"
)

// runProgram returns what a program that must succeed printed on its standard
// output and its standard error.
func runProgram(t *testing.T, input, program string, args ...string) (stdout, stderr string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := exec.Command(program, args...)
	cmd.Stdin = strings.NewReader(input)
	p, err := harness.StartProcess(ctx, cmd)
	check(t, err)
	if err := p.Wait(); err != nil {
		t.Fatalf("%s: %v\n%.2000s\n%.4000s", cmd, err, p.Stdout(), p.Stderr())
	}
	return p.Stdout(), p.Stderr()
}

// outputLines returns the lines that are not blank.
func outputLines(t *testing.T, input, program string, args ...string) []string {
	t.Helper()
	stdout, _ := runProgram(t, input, program, args...)
	return splitLines(stdout)
}

func splitLines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// franzClient connects to the server under test.
func franzClient(t *testing.T, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(subject.Addr), kgo.DisableClientMetrics())...)
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

// committedTotal sums a group's committed offsets.
func committedTotal(t *testing.T, group string) int {
	t.Helper()
	offsets, err := kadm.NewClient(franzClient(t)).FetchOffsets(t.Context(), group)
	check(t, err)
	check(t, offsets.Error())
	total := 0
	offsets.Each(func(o kadm.OffsetResponse) { total += int(o.At) })
	return total
}
