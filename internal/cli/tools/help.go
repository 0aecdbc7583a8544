package tools

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

func (f *flags) path() string {
	if f.parent == nil {
		return f.name
	}
	return f.parent.path() + " " + f.name
}

func (f *flags) writeHelp(w io.Writer, examples []string) {
	operands := f.operandName
	if len(f.subcommands) > 0 {
		operands = "COMMAND"
	}
	fmt.Fprintf(w, "%s\n\nUsage:\n  %s\n", f.summary, strings.TrimSpace(f.path()+" [flags] "+operands))
	if len(examples) > 0 {
		fmt.Fprintf(w, "\nExamples:\n  %s\n", strings.Join(examples, "\n  "))
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if len(f.subcommands) > 0 {
		fmt.Fprintln(table, "\nCommands:")
	}
	for _, sub := range f.subcommands {
		fmt.Fprintf(table, "  %s\t%s\n", sub.name, sub.summary)
	}
	fmt.Fprintln(table, "\nFlags:")
	for _, fl := range slices.SortedFunc(slices.Values(f.inScope()), func(a, b *flag) int { return strings.Compare(a.names[0], b.names[0]) }) {
		fmt.Fprintf(table, "  %s\t%s\n", fl.synopsis(), fl.description())
	}
	_ = table.Flush() // stdout keeps the error
}

func (fl *flag) synopsis() string {
	name := dashed(fl.names[0])
	switch fl.arity {
	case oneValue:
		return name + " " + fl.placeholder
	case optionalValue:
		return name + " [" + fl.placeholder + "]"
	case manyValues:
		return name + " " + fl.placeholder + "..."
	}
	return name
}

func (fl *flag) description() string {
	if fl.refusal != "" {
		return "refused: " + fl.refusal
	}
	text := fl.help
	if fl.mandatory {
		text += "; required"
	}
	if fl.repeatable && fl.arity != manyValues {
		text += "; may be repeated"
	}
	var others []string
	for _, name := range fl.names[1:] {
		others = append(others, dashed(name))
	}
	if len(others) > 0 {
		text += " (also " + strings.Join(others, ", ") + ")"
	}
	return text
}
