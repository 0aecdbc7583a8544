//go:build interop

package connectdata

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/worker/convert"
	"github.com/klamm-io/klamm/internal/worker/convert/jsondata"
	"github.com/klamm-io/klamm/internal/worker/datatest"
	"github.com/klamm-io/klamm/internal/worker/keys"
	"github.com/klamm-io/klamm/internal/worker/transform"
	"github.com/klamm-io/klamm/test/harness"
)

var seeds = flag.Int("seeds", 120, "how many inputs to try on each class")

type question struct {
	Class  string
	Config map[string]string
	Record *record
	// Data is for a converter to read. Without it, the converter writes the record's value.
	Data   []byte
	Decode bool
}

type answer struct {
	Error string
	// Seen is the value that a converter wrote, or the key that a transform got, with its maps in
	// Java's order.
	Seen string
	// Java is the version that ran a transform.
	Java   int
	Data   []byte
	Record *record
}

type record struct {
	Topic      string
	Timestamp  int64
	Key, Value string
	Headers    []header
}

type header struct{ Key, Value string }

func carrier() *jsondata.Envelopes { return jsondata.NewEnvelopes(jsondata.Writer{KeepNulls: true}, 1) }

func pack(v connect.Value) (string, error) {
	if v.IsNull() && v.Schema() == nil {
		return "", nil
	}
	text, err := carrier().Append(nil, withMillis(v))
	return string(text), err
}

// withMillis gives a date that has no schema as the referee does.
func withMillis(v connect.Value) connect.Value {
	switch {
	case v.Schema() != nil:
	case v.Type() == connect.Date:
		return connect.TimestampValue(v.Time())
	case v.Type() == connect.Map:
		var entries []connect.Entry
		for i := range v.Len() {
			key, value := v.Entry(i)
			entries = append(entries, connect.Entry{Key: key, Value: withMillis(value)})
		}
		return connect.MapValue(entries...)
	}
	return v
}

func unpack(text string) connect.Value {
	if text == "" {
		return connect.Value{}
	}
	v, err := carrier().Read([]byte(text))
	if err != nil {
		panic(fmt.Sprint(text, ": ", err))
	}
	return v
}

func same(a, b string) bool {
	return a == b || unpack(a).Equal(unpack(b)) && unpack(a).Schema().Equal(unpack(b).Schema())
}

func packRecord(r connect.Record) (*record, error) {
	packed := &record{Topic: r.Topic, Headers: []header{}}
	if !r.Timestamp.IsZero() {
		packed.Timestamp = r.Timestamp.UnixMilli()
	}
	var keyErr, err error
	packed.Key, keyErr = pack(r.Key)
	packed.Value, err = pack(r.Value)
	for _, h := range r.Headers {
		text, headerErr := pack(h.Value)
		packed.Headers, err = append(packed.Headers, header{h.Key, text}), cmp.Or(err, headerErr)
	}
	return packed, cmp.Or(keyErr, err)
}

func (r *record) unpack() connect.Record {
	whole := connect.Record{Topic: r.Topic, Partition: 3, HasPartition: true, Key: unpack(r.Key), Value: unpack(r.Value)}
	if r.Timestamp != 0 {
		whole.Timestamp = time.UnixMilli(r.Timestamp)
	}
	for _, h := range r.Headers {
		whole.Headers = append(whole.Headers, connect.Header{Key: h.Key, Value: unpack(h.Value)})
	}
	return whole
}

func (r *record) equal(other *record) bool {
	if r == nil || other == nil {
		return r == other
	}
	return r.Topic == other.Topic && r.Timestamp == other.Timestamp && same(r.Key, other.Key) && same(r.Value, other.Value) &&
		slices.EqualFunc(r.Headers, other.Headers, func(a, b header) bool { return a.Key == b.Key && same(a.Value, b.Value) })
}

func TestAgreesWithKafka(t *testing.T) {
	var questions []question
	var classes []string
	for _, class := range convert.Classes() {
		if class.ForHeaders {
			classes = append(classes, class.Name)
		}
	}
	for _, class := range slices.Concat(transform.Classes(), transform.Predicates()) {
		classes = append(classes, class.Name)
	}
	for i, class := range classes {
		for seed := range *seeds {
			questions = append(questions, ask(datatest.New(uint64(i<<32+seed)), class))
		}
	}
	questions = append(questions, texts()...)

	agreed, faults := map[string]int{}, map[string]int{}
	for i, java := range askJava(t, questions) {
		q := questions[i]
		java = withShortFloats(q, java)
		ours, err := q.answer(t, java)
		switch {
		case err != nil && java.Error != "":
		case err == nil && java.Error == "" && bytes.Equal(ours.Data, java.Data) && (ours.Data == nil) == (java.Data == nil) && ours.Record.equal(java.Record):
			agreed[q.Class]++
		case deliberate(q, err, java):
		default:
			if faults[q.Class]++; faults[q.Class] <= 2 {
				t.Errorf("%s %v\ngiven %+v %q\nKlamm %+v %q %v\nKafka %+v %q %s", q.Class, q.Config, q.Record, q.Data, ours.Record, ours.Data, err, java.Record, java.Data, java.Error)
			}
		}
	}
	for _, class := range classes {
		if agreed[class] < *seeds/5 || faults[class] > 0 {
			t.Errorf("%s: %d results agree, and %d differ", class, agreed[class], faults[class])
		}
	}
}

func (q question) answer(t *testing.T, java answer) (ours answer, err error) {
	class := convert.Find(q.Class)
	if class == nil {
		return q.transform()
	}
	converter, problems := class.New(q.Config, convert.Header)
	if converter == nil {
		return ours, keys.Err(problems)
	}
	data := q.Data
	if data == nil {
		if java.Seen != "" && !same(java.Seen, q.Record.Value) {
			t.Errorf("Kafka reads %s as %s", q.Record.Value, java.Seen)
		}
		if data, err = converter.Encode(t.Context(), nil, "t", unpack(cmp.Or(java.Seen, q.Record.Value))); err != nil {
			return ours, err
		}
		ours.Data = data
	}
	if q.Decode {
		v, err := converter.Decode(t.Context(), "t", data)
		if err != nil {
			return ours, err
		}
		ours.Record, err = packRecord(connect.Record{Value: v})
		return ours, err
	}
	return ours, nil
}

// transform runs a transform, or a filter with a predicate.
func (q question) transform() (ours answer, err error) {
	props, prefix := map[string]string{"transforms": "x"}, "transforms.x."
	if strings.Contains(q.Class, ".predicates.") {
		props[prefix+"type"], props[prefix+"predicate"], props["predicates"], prefix = "Filter", "p", "p", "predicates.p."
	}
	props[prefix+"type"] = q.Class
	for key, value := range q.Config {
		props[prefix+key] = value
	}
	chain, problems := transform.NewChain(props)
	if chain == nil {
		return ours, keys.Err(problems)
	}
	r := q.Record.unpack()
	if keep, err := chain.Apply(&r, &connect.Origin{Offset: 42}); !keep {
		return ours, err
	}
	ours.Record, err = packRecord(r)
	return ours, err
}

func askJava(t *testing.T, questions []question) []answer {
	root, err := harness.Root()
	if err != nil {
		t.Fatal(err)
	}
	jars := filepath.Join(cmp.Or(os.Getenv("KLAMM_TOOLS"), filepath.Join(root, ".tools")), "kafka", "libs")
	if _, err := os.Stat(jars); err != nil {
		t.Fatalf("run test/tools/install: %v", err)
	}
	var input bytes.Buffer
	for _, q := range questions {
		if err := json.NewEncoder(&input).Encode(q); err != nil {
			t.Fatal(err)
		}
	}
	in, out := filepath.Join(t.TempDir(), "in"), filepath.Join(t.TempDir(), "out")
	if err := os.WriteFile(in, input.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	java := exec.Command("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Duser.timezone=UTC", "-Duser.language=en", "-Duser.country=US",
		"-cp", filepath.Join(jars, "*"), "testdata/Referee.java", in, out)
	if _, err := harness.Run(t.Context(), java); err != nil {
		t.Fatal(err)
	}
	output, err := os.ReadFile(out)
	if err != nil {
		t.Fatal(err)
	}
	answers, decoder := make([]answer, len(questions)), json.NewDecoder(bytes.NewReader(output))
	for i := range answers {
		if err := decoder.Decode(&answers[i]); err != nil {
			t.Fatalf("answer %d of %d: %v", i+1, len(answers), err)
		}
	}
	return answers
}
