package tools

import (
	"context"
	"strings"
	"testing"
)

// echo prints the flags that it was given.
func echo() Tool {
	return Tool{Name: "echo", define: func(f *flags) action {
		f.text("topic", "NAME", "").also("whitelist")
		f.text("topic-id", "ID", "")
		f.number("shift-by", "N", "", -10, 10)
		f.number("to", "N", "", -10, 10).optional()
		f.text("property", "KEY=VALUE", "").repeats()
		f.text("props", "KEY=VALUE", "").many()
		f.toggle("execute", "").also("x")
		f.toggle("acls", "").refused("there are none")
		return func(_ context.Context, t *terminal) error {
			for _, fl := range givenOf(f.all) {
				t.printf("%s%q", fl.names[0], fl.values)
			}
			return nil
		}
	}}
}

func runLine(t *testing.T, tool Tool, line string) (status int, stdout, stderr string) {
	var out, notes strings.Builder
	status = tool.Run(t.Context(), strings.Fields(line), nil, &out, &notes)
	return status, out.String(), notes.String()
}

func TestFlagsAreReadAsKafkaReadsThem(t *testing.T) {
	for line, want := range map[string]string{
		"--topic a":                       `topic["a"]`,
		"-topic=a=b":                      `topic["a=b"]`,
		"–topic a —execute":               `topic["a"]execute[]`,
		"--white a":                       `topic["a"]`,
		"--topic a --topic a":             `topic["a" "a"]`,
		"--topic-id -Xy":                  `topic-id["-Xy"]`,
		"--shift -2 -x":                   `shift-by["-2"]execute[]`,
		"--to --exec":                     `to[]execute[]`,
		"--to -1":                         `to["-1"]`,
		"--property a=1 --property=b=2":   `property["a=1" "b=2"]`,
		"--props a=1 b=2 --execute=false": `props["a=1" "b=2"]`,
	} {
		if status, got, notes := runLine(t, echo(), line); status != 0 || got != want || notes != "" {
			t.Errorf("%s: status %d, %s, %q; want %s", line, status, got, notes, want)
		}
	}
}

func TestFaultsInTheLineAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"--topik a":           "unknown flag --topik (the nearest is --topic)",
		"--top a":             "--top could be --topic or --topic-id",
		"--topic":             "--topic needs a value",
		"--topic --execute":   "--topic needs a value",
		"--topic a --topic b": `given twice, as "a" and as "b"`,
		"--shift-by 1.5":      `--shift-by: "1.5" is not a whole number`,
		"--shift-by 11":       "11 is out of range (-10 to 10)",
		"--execute=now":       "--execute takes no value",
		"--acls":              "--acls cannot be honoured: there are none",
		"--=":                 "unknown flag",
	} {
		if status, out, notes := runLine(t, echo(), line); status != 1 || out != "" || !strings.Contains(notes, want) {
			t.Errorf("%s: status %d, %q, %q; want %q", line, status, out, notes, want)
		}
	}
	if status, _, notes := runLine(t, echo(), "--topic a b"); status != 0 || !strings.Contains(notes, `"b" belongs to no flag`) {
		t.Errorf("a stray word: status %d, %q", status, notes)
	}
}

func TestEveryToolHasHelpAndDistinctFlags(t *testing.T) {
	for _, tool := range All() {
		if status, out, _ := runLine(t, tool, "--no-such-flag --help"); status != 0 || !strings.Contains(out, "Examples:") {
			t.Errorf("%s --help: status %d, %q", tool.Name, status, out)
		}
		root := &flags{}
		tool.define(root)
		for _, f := range append(root.subcommands, root) {
			for _, fl := range f.all {
				for _, name := range fl.names {
					if f.exact(name) != fl {
						t.Errorf("%s declares %s twice", tool.Name, dashed(name))
					}
				}
			}
		}
	}
}
