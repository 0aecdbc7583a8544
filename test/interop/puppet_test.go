//go:build interop

package interop

import (
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/test/harness"
)

// A puppet is a program in testdata that does with a real client what the
// lines on its standard input say, so that one test serves several clients.
type puppet struct {
	t       *testing.T
	process *harness.Process
	input   io.Writer
	taken   int // bytes of its output
}

// withPuppets runs the test with the Java program and with the Python one.
func withPuppets(t *testing.T, java, python, addr string, test func(*testing.T, *puppet)) {
	t.Run("Java", func(t *testing.T) { test(t, startPuppet(t, tools.Kafka, "java", "testdata/"+java, addr)) })
	t.Run("ConfluentKafka", func(t *testing.T) { test(t, startPuppet(t, tools.Python, "-u", "testdata/"+python, addr)) })
}

func startPuppet(t *testing.T, program string, args ...string) *puppet {
	t.Helper()
	cmd := exec.Command(program, args...)
	input, err := cmd.StdinPipe()
	check(t, err)
	process, err := harness.StartProcess(t.Context(), cmd)
	check(t, err)
	t.Cleanup(func() {
		process.Kill()
		if log := process.Stderr(); t.Failed() {
			t.Logf("the client's log ends:\n%s", log[max(0, len(log)-4000):])
		}
	})
	return &puppet{t: t, process: process, input: input}
}

func (p *puppet) tell(words ...string) {
	p.t.Helper()
	_, err := fmt.Fprintln(p.input, strings.Join(words, " "))
	check(p.t, err)
}

// news returns the lines that the program has printed since the last call.
func (p *puppet) news() []string {
	p.t.Helper()
	if !p.process.Running() {
		p.t.Fatalf("the client has ended: %v", p.process.Wait())
	}
	text := p.process.Stdout()[p.taken:]
	text = text[:strings.LastIndex(text, "\n")+1]
	p.taken += len(text)
	return splitLines(text)
}

// ask is for a program that answers each command with one line.
func (p *puppet) ask(command string) string {
	p.t.Helper()
	p.tell(command)
	var answer []string
	eventually(p.t, "the answer to "+command, func() bool {
		answer = p.news()
		return answer != nil
	})
	return strings.Join(answer, "\n")
}
