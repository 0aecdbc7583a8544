package tools

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"unicode"
)

const outputBufferBytes = 64 << 10

// terminal is a tool's three streams. It is for one goroutine at a time.
type terminal struct {
	name  string
	stdin io.Reader
	// stdout keeps its first failure, which fails the tool unless it is a closed
	// pipe. It is flushed before each note and at the end.
	stdout *bufio.Writer
	stderr io.Writer
}

func (t *terminal) printf(format string, args ...any) { fmt.Fprintf(t.stdout, format, args...) }

func (t *terminal) println(line string) { fmt.Fprintln(t.stdout, line) }

// flush is for a tool that is about to wait.
func (t *terminal) flush() error { return t.stdout.Flush() }

// notef writes one line to standard error, after the tool's name.
func (t *terminal) notef(format string, args ...any) {
	_ = t.flush() // stdout keeps the error
	line := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, fmt.Sprintf(format, args...))
	fmt.Fprintf(t.stderr, "%s: %s\n", t.name, line)
}

func (t *terminal) warnf(format string, args ...any) { t.notef("warning: "+format, args...) }

func (t *terminal) warnAll(warnings []string) {
	for _, warning := range warnings {
		t.warnf("%s", warning)
	}
}

func isClosedPipe(err error) bool {
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, io.ErrClosedPipe)
}
