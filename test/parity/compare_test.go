//go:build interop

package parity

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/test/harness"
)

// result is what a tool left behind.
type result struct {
	stdout, stderr string
	status         int
}

var wordPattern = regexp.MustCompile(`'[^']*'|\S+`)

// split cuts a line at its blanks, except within single quotes.
func split(line string) []string {
	words := wordPattern.FindAllString(line, -1)
	for i := range words {
		words[i] = strings.Trim(words[i], "'")
	}
	return words
}

// runJava runs a whole command line with Kafka's tool.
func runJava(t *testing.T, line, stdin string) result {
	t.Helper()
	r, err := java.run(split(line), stdin)
	if err != nil {
		t.Fatalf("Java's %s: %v", line, err)
	}
	return r
}

// runOurs runs a whole command line with Klamm's tool.
func runOurs(t *testing.T, line, stdin string) result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := exec.Command(klammBinary, split(line)...)
	cmd.Stdin = strings.NewReader(stdin)
	p, err := harness.StartProcess(ctx, cmd)
	check(t, err)
	if err := p.Wait(); ctx.Err() != nil || err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatalf("our %s: %v\n%s", line, err, p.Stderr())
	}
	return result{p.Stdout(), p.Stderr(), cmd.ProcessState.ExitCode()}
}

// output demands success.
func (r result) output(t *testing.T) string {
	t.Helper()
	if r.status != 0 {
		t.Fatalf("status %d\n%.2000s\n%.4000s", r.status, r.stdout, r.stderr)
	}
	return r.stdout
}

// at adds the cluster's address to a line that has none. Only kafka-cluster
// wants it after the subcommand.
func (c *cluster) at(line string) string {
	if strings.Contains(line, "--bootstrap-") {
		return line
	}
	tool, rest, _ := strings.Cut(line, " ")
	if tool == "kafka-cluster" {
		return line + " --bootstrap-server " + c.addr
	}
	return tool + " --bootstrap-server " + c.addr + " " + rest
}

// java returns the output of Kafka's tool, which must succeed.
func (c *cluster) java(t *testing.T, line string) string {
	t.Helper()
	return runJava(t, c.at(line), "").output(t)
}

// ours returns the output of Klamm's tool, which must succeed.
func (c *cluster) ours(t *testing.T, line string) string {
	t.Helper()
	return runOurs(t, c.at(line), "").output(t)
}

// same runs a line that changes nothing with both tools, and returns the output.
func (c *cluster) same(t *testing.T, line string, allowances ...allowance) string {
	t.Helper()
	theirs, ours := c.java(t, line), c.ours(t, line)
	t.Log(line)
	equal(t, ours, theirs, allowances...)
	return ours
}

// allowance removes from an output what may differ.
type allowance func(output string) string

// sorted compares the lines as a set.
func sorted(output string) string {
	return strings.Join(slices.Sorted(strings.Lines(output)), "")
}

// masked hides ids and times.
func masked(pattern string) allowance {
	re := regexp.MustCompile(pattern)
	return func(output string) string { return re.ReplaceAllString(output, "…") }
}

func equal(t *testing.T, ours, java string, allowances ...allowance) {
	t.Helper()
	for _, allow := range allowances {
		ours, java = allow(ours), allow(java)
	}
	if ours == java {
		return
	}
	a, b := append(slices.Collect(strings.Lines(ours)), ""), append(slices.Collect(strings.Lines(java)), "")
	i := 0
	for a[i] == b[i] {
		i++
	}
	t.Errorf("the outputs part at line %d:\nours %q\nJava %q\n--- ours\n%.3000s--- Java\n%.3000s", i+1, a[i], b[i], ours, java)
}

// file writes content to a new file, and returns its path.
func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
