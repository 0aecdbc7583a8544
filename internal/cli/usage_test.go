package cli

import (
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func runAlone(t *testing.T, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	var out, errs buffer
	status = run(t.Context(), args, strings.NewReader(""), &out, &errs)
	return status, out.String(), errs.String()
}

func TestSlipsInTheCommandLineAreExplained(t *testing.T) {
	for line, want := range map[string]string{
		"topic":                          `unknown command "topic" (the nearest is topics)`,
		"topics lsit":                    "(the nearest is list)",
		"topics --list":                  "(write klamm topics list)",
		"topics list extra":              `unexpected argument "extra"`,
		"topics create":                  "name a topic",
		"topics create a --partitions 0": "it must be at least 1",
		"topics create a --partitions 3000000000":  "it is out of range",
		"topics create a --config retention.ms":    "is not key=value",
		"topics alter a":                           "say what to change",
		"topics delete-records a":                  "give --offset",
		"consume --topic a":                        "the topic is an argument",
		"consume a --from-beginnin":                "(the nearest is --from-beginning)",
		"consume a -bootstrap x":                   "(the nearest is --bootstrap-server)",
		"consume a --group g --partition 0":        "--group and --partition do not go together",
		"consume a --group=":                       "--group is empty",
		"consume a --offset 3":                     "--offset needs --partition",
		"consume a --print size":                   `"size" is not one of timestamp`,
		"produce a --acks 2":                       "is not all, 1 or 0",
		"produce a --key_separator ,":              "(the nearest is --key-separator)",
		"produce a --partition -1":                 "is not a partition's number",
		"groups reset g":                           "say where to move",
		"groups reset g --to-latest --shift-by -1": "do not go together",
		"groups reset g --to-datetime 01/02/2030":  "is not a time such as",
		"groups reset g --to-latest --topic a:x":   "is not TOPIC or TOPIC:0,1",
		"server --overide a=b":                     "(the nearest is --override)",
	} {
		status, stdout, stderr := runAlone(t, strings.Fields(line)...)
		if status != exitUsage || stdout != "" || !strings.Contains(stderr, want) || strings.Count(stderr, "\n") != 1 {
			t.Errorf("%s: status %d, %q, %q; want %q", line, status, stdout, stderr, want)
		}
	}
}

func TestOneDashMakesAFlagButNotOfAValue(t *testing.T) {
	got := withTwoDashes(newRoot(), strings.Fields("groups reset -execute -shift-by -20 -topic=a -topic -odd -h -- -name"))
	if want := strings.Fields("groups reset --execute --shift-by -20 --topic=a --topic -odd -h -- -name"); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestUnreachableBrokerIsNamed(t *testing.T) {
	t.Parallel()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	address := listener.Addr().String()
	status, _, stderr := runAlone(t, "consume", "a", "--broker-list", address)
	if want := "klamm: cannot reach a broker at " + address + ": no answer within 5s\n"; status != exitFailure || stderr != want {
		t.Errorf("status %d, %q", status, stderr)
	}
}

func TestVersion(t *testing.T) {
	if status, stdout, _ := runAlone(t, "version"); status != 0 || len(strings.Fields(stdout)) != 4 || !strings.HasPrefix(stdout, "klamm ") {
		t.Errorf("status %d, %q", status, stdout)
	}
}

func TestEveryCommandAndFlagIsInTheManual(t *testing.T) {
	page, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		names := []string{cmd.CommandPath()}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden {
				names = append(names, "--"+flag.Name)
			}
		})
		for _, name := range names {
			if !strings.Contains(string(page), name) {
				t.Errorf("docs/commands.md lacks %s", name)
			}
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(newRoot())
}
