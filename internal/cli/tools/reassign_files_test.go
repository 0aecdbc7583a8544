package tools

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/internal/kafka"
)

const samplePlan = `{"version": 1, "partitions": [
  {"topic": "b", "partition": 1, "replicas": [1, 2]},
  {"topic": "a", "partition": 0, "replicas": [2, 3], "log_dirs": ["any", "/données"]}
]}
`

func readPlanText(t *testing.T, content string) (_ []ops.Assignment, warnings string, _ error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "plan.json")
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	var stderr strings.Builder
	plan, err := reassignReadPlan(&terminal{stdout: bufio.NewWriter(io.Discard), stderr: &stderr}, file)
	return plan, stderr.String(), err
}

func TestAPlanReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := []ops.Assignment{
		{Name: kafka.TopicPartition{Topic: "a"}, Replicas: []kafka.NodeID{2, 3}, Dirs: map[kafka.NodeID]string{3: "/données"}},
		{Name: kafka.TopicPartition{Topic: "b", Index: 1}, Replicas: []kafka.NodeID{1, 2}},
	}
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(samplePlan)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, content := range map[string]string{
		"plain":           samplePlan,
		"CRLF":            strings.ReplaceAll(samplePlan, "\n", "\r\n"),
		"BOM":             "\ufeff" + samplePlan,
		"UTF-16":          string(wide),
		"no-break spaces": strings.ReplaceAll(samplePlan, " ", "\u00a0"),
		"padded names":    strings.NewReplacer(`"a"`, `"a "`, `"any"`, `" any"`, `ées"`, `ées/"`).Replace(samplePlan),
		"no version":      strings.Replace(samplePlan, `"version": 1,`, "", 1),
	} {
		if plan, warnings, err := readPlanText(t, content); err != nil || warnings != "" || !reflect.DeepEqual(plan, want) {
			t.Errorf("%s: got %v, %q, %v", name, plan, warnings, err)
		}
	}
}

func TestAFaultInAPlanNamesFileLineAndCause(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{samplePlan, " \n", ": the file is empty"},
		{samplePlan, "[]", ":1: the file must be an object"},
		{samplePlan, "{}", `:1: "partitions" is missing`},
		{samplePlan, `{"partitions": []}`, `:1: "partitions" is empty`},
		{samplePlan, strings.Repeat("[", 20_000), ":1: this is not JSON"},
		{"\n]}", "", ":3: this is not JSON: unexpected end"},
		{"\n]}", "\n]}\n{}", ":5: this is not JSON"},
		{`"a"`, "“a”", ":3: this is not JSON: invalid character '“'"},
		{`"version": 1`, `"version": 2`, `:1: "version" must be 1`},
		{`"b"`, "7", `:2: "topic" must be text`},
		{`"b"`, `"b", "topic": "c"`, `:2: "topic" is given twice`},
		{`"b", "partition": 1`, `"a", "partition": 0`, `:3: partition "a-0" is also on line 2`},
		{`"partition": 0`, `"partition": "0"`, `:3: "partition" must be a whole number`},
		{`"partition": 0`, `"partition": 4294967296`, `:3: "partition" must be a whole number`},
		{"[1, 2]", "[]", `:2: "replicas" is empty`},
		{"[1, 2]", "null", `:2: "replicas" must be a list`},
		{"[1, 2]", "[1,\n2.5]", `:3: an entry of "replicas" must be a whole number`},
		{"[1, 2]", "[1, 1]", ":2: broker 1 is named twice for b-1"},
		{`"any", `, "", `:3: "log_dirs" has 1 and "replicas" has 2`},
	} {
		if _, _, err := readPlanText(t, strings.Replace(samplePlan, c.old, c.new, 1)); err == nil || !strings.Contains(err.Error(), "plan.json"+c.want) {
			t.Errorf("with %.40q: got %v, want %s", c.new, err, c.want)
		}
	}
}

func TestAnUnknownFieldInAPlanIsNamed(t *testing.T) {
	_, warnings, err := readPlanText(t, strings.Replace(samplePlan, "log_dirs", "log_dir", 1))
	if want := `plan.json:3: the field "log_dir" is unknown and ignored (the nearest is "log_dirs")`; err != nil || !strings.Contains(warnings, want) {
		t.Errorf("got %q, %v", warnings, err)
	}
}
