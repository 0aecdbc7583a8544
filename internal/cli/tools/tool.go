// Package tools is Kafka's face of the command line: kafka-topics and its kin,
// with Kafka's flags and output. A tool reads flags, calls ops and prints.
package tools

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// kafkaVersion is the release whose flags and output the tools follow.
const kafkaVersion = "4.4.0"

// Tool is one of Kafka's commands.
type Tool struct {
	Name     string // without .sh
	Summary  string // one line, with no final stop
	Examples []string
	// define declares the flags, and returns what to do once they are read. It
	// returns nil for a tool that has only subcommands.
	define func(f *flags) action
}

// action is a tool's work.
type action func(ctx context.Context, t *terminal) error

// All returns every tool, by name.
func All() []Tool {
	all := slices.Concat(serverTools(), recordTools(), adminTools(), clusterTools())
	slices.SortFunc(all, func(a, b Tool) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// Find returns the tool that a program's name or path stands for.
func Find(program string) (Tool, bool) {
	name := strings.TrimSuffix(strings.TrimSuffix(filepath.Base(program), ".exe"), ".sh")
	all := All()
	if i := slices.IndexFunc(all, func(t Tool) bool { return t.Name == name }); i >= 0 {
		return all[i], true
	}
	return Tool{}, false
}

// Run runs the tool and returns its exit status, which is 1 for every failure, as
// Kafka's is. Ctrl-C cancels ctx.
func (tool Tool) Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	t := &terminal{name: tool.Name, stdin: stdin, stdout: bufio.NewWriterSize(stdout, outputBufferBytes), stderr: stderr}
	err := tool.run(ctx, args, t)
	if outErr := t.flush(); outErr != nil && !isClosedPipe(outErr) && !errors.Is(err, outErr) {
		err = errors.Join(err, fmt.Errorf("cannot write the output: %w", outErr))
	}
	_, misuse := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errReported), ctx.Err() != nil && errors.Is(err, context.Canceled):
	case misuse:
		t.notef("%v; see %s --help", err, tool.Name)
	default:
		for line := range strings.SplitSeq(err.Error(), "\n") {
			t.notef("%s", line)
		}
	}
	return 1
}

func (tool Tool) run(ctx context.Context, args []string, t *terminal) error {
	root := &flags{name: tool.Name, summary: tool.Summary}
	help := root.toggle("help", "print this text").also("h")
	version := root.toggle("version", "print the release of Kafka whose tool this follows")
	root.action = tool.define(root)

	chosen, err := root.parse(args)
	switch {
	case help.given():
		chosen.writeHelp(t.stdout, tool.Examples)
		return nil
	case version.given():
		t.println(kafkaVersion)
		t.notef("this is Klamm, which follows Kafka %s (see klamm version)", kafkaVersion)
		return nil
	case err != nil && len(args) == 0:
		chosen.writeHelp(t.stderr, tool.Examples)
		return errReported
	case err != nil:
		return err
	}
	for _, word := range chosen.strays {
		t.warnf("%q belongs to no flag and is ignored", word)
	}
	return chosen.action(ctx, t)
}

// errReported fails a tool that has already said why.
var errReported = errors.New("the failure has been reported")

// usageError is a fault in the command line, found before anything is done.
type usageError string

func (e usageError) Error() string { return string(e) }

func usagef(format string, args ...any) error { return usageError(fmt.Sprintf(format, args...)) }
