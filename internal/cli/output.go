package cli

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"
)

// output remembers its first failure, so that a full disk fails the command
// without a check at every print.
type output struct {
	w   io.Writer
	err error
}

func (o *output) Write(p []byte) (n int, _ error) {
	if o.err == nil {
		n, o.err = o.w.Write(p)
	}
	return n, o.err
}

func isClosedPipe(err error) bool {
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, io.ErrClosedPipe)
}

func printf(cmd *cobra.Command, format string, args ...any) {
	_, _ = fmt.Fprintf(cmd.OutOrStdout(), format, args...) // output keeps the error
}

// notef writes one line to standard error.
func notef(cmd *cobra.Command, format string, args ...any) {
	line := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "; "))
	cmd.PrintErrln("klamm:", line)
}

// printable quotes a name that another client chose, if it could break a line
// or steer the terminal.
func printable(s string) string {
	if strings.ToValidUTF8(s, "") != s || strings.ContainsFunc(s, unicode.IsControl) {
		return strconv.Quote(s)
	}
	return s
}

// printTable aligns rows in columns. An empty cell shows as a dash, so that
// every row has the same number of fields.
func printTable(cmd *cobra.Command, rows [][]string) {
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = printable(cell); cell == "" {
				cells[i] = "-"
			}
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) // output keeps the error
	}
	_ = table.Flush()
}

// number spells an id or an offset, of which a negative one is absent.
func number[T int32 | int64](n T) string {
	if n < 0 {
		return ""
	}
	return strconv.FormatInt(int64(n), 10)
}

func numbers(ids []int32) string {
	cells := make([]string, len(ids))
	for i, id := range ids {
		cells[i] = number(id)
	}
	return strings.Join(cells, ",")
}

func printNames(cmd *cobra.Command, names []string) {
	if wantsJSON(cmd) {
		printJSON(cmd, list(names))
		return
	}
	for _, name := range names {
		printf(cmd, "%s\n", printable(name))
	}
}
