//go:build linux

package main

import (
	"io"
	"regexp"
	"strings"
	"testing"
)

func TestATinyRunOfTheToolsFillsItsTable(t *testing.T) {
	opts, err := parseOptions([]string{"-parts=tools", "-contestants=klamm", "-scale=0.002", "-rounds=2", "-dir", t.TempDir()}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := run(t.Context(), opts, &out, t.Output()); err != nil {
		t.Fatal(err)
	}
	for _, row := range []string{rowListTopics, rowConsoleProducer, rowConsoleConsumer} {
		if !regexp.MustCompile(row + ` \| \d`).MatchString(out.String()) {
			t.Errorf("no figure for %q in\n%s", row, &out)
		}
	}
}
