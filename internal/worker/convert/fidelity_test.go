package convert

import (
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/schema"
	"github.com/klamm-io/klamm/internal/worker/convert/avrodata"
)

// structOf makes a struct. A field's value that has no schema gets that of its type.
func structOf(name string, fields ...connect.Entry) connect.Value {
	s, values := &connect.Schema{Type: connect.Struct, Name: name}, []connect.Value{}
	for _, field := range fields {
		own := field.Value.Schema()
		if own == nil {
			own = &connect.Schema{Type: field.Value.Type()}
		}
		s.Fields, values = append(s.Fields, connect.Field{Name: field.Key.String(), Schema: own}), append(values, field.Value)
	}
	return connect.StructValue(s, values...)
}

// underLatest writes a value under a registered schema, of which sample is any datum. It returns
// what is read back, or the error of writing.
func underLatest(t *testing.T, class string, format schema.Format, text, sample string, v connect.Value, settings ...string) string {
	t.Helper()
	_, url := newRegistry(t)
	register(t, url, format, text, sample)
	c := converter(t, class, append(settings, url, "auto.register.schemas=false", "use.latest.version=true")...)
	record, err := c.Encode(t.Context(), nil, "t", v)
	if err != nil {
		return err.Error()
	}
	if v, err = c.Decode(t.Context(), "t", record); err != nil {
		t.Fatalf("what was written cannot be read: %v", err)
	}
	return v.String()
}

func TestAvroFindsRenamedFieldsByTheirAliases(t *testing.T) {
	const text = `{"type":"record","name":"R","fields":[{"name":"email","aliases":["post","mail"],"type":"string","default":""}]}`
	v := structOf("R", connect.Pair("mail", connect.StringValue("a@b")))
	if got := underLatest(t, "Avro", schema.Avro, text, `{}`, v); got != "Struct{email=a@b}" {
		t.Errorf("got %s", got)
	}
}

func TestAvroGivesAFieldToItsNamesakeAlone(t *testing.T) {
	const text = `{"type":"record","name":"R","fields":[{"name":"id","type":"long"},{"name":"code","aliases":["id"],"type":"string","default":"-"}]}`
	v := structOf("R", connect.Pair("id", connect.Int64Value(7)))
	if got := underLatest(t, "Avro", schema.Avro, text, `{"id":1}`, v, "latest.compatibility.strict=false"); got != "Struct{id=7,code=-}" {
		t.Errorf("got %s", got)
	}
}

func TestAvroWritesInTheRegisteredUnit(t *testing.T) {
	at := time.UnixMilli(1_700_000_000_123).UTC()
	price := connect.DecimalValue(big.NewInt(125), 1).WithSchema(&connect.Schema{Type: connect.Decimal, Scale: 1})
	for _, c := range []struct {
		typ, sample string
		v           connect.Value
		want        string
	}{
		{`"long","logicalType":"timestamp-micros"`, "0", connect.TimestampValue(at), "Struct{a=1700000000123000}"},
		{`"long","logicalType":"local-timestamp-nanos"`, "0", connect.TimestampValue(at), "Struct{a=1700000000123000000}"},
		{`"long","logicalType":"timestamp-nanos"`, "0", connect.TimestampValue(at.AddDate(300, 0, 0)), "is out of range for timestamp-nanos"},
		{`"long","logicalType":"time-micros"`, "0", connect.TimeValue(time.Second), "Struct{a=1000000}"},
		{`"long","logicalType":"timestamp-millis"`, "0", connect.DateValue(at), "date does not fit the registered schema's timestamp-millis"},
		{`"int","logicalType":"date"`, "0", connect.TimeValue(time.Second), "time does not fit the registered schema's date"},
		{`"long","logicalType":"timestamp-micros"`, "0", connect.Int64Value(7), "Struct{a=7}"},
		{`"long"`, "0", connect.TimestampValue(at), "Struct{a=1700000000123}"},
		{`"bytes","connect.name":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"3"}`, `"\u0000"`, price, "Struct{a=12.500}"},
	} {
		text := `{"type":"record","name":"R","fields":[{"name":"a","type":{"type":` + c.typ + `}}]}`
		if got := underLatest(t, "Avro", schema.Avro, text, `{"a":`+c.sample+`}`, structOf("R", connect.Pair("a", c.v))); !strings.Contains(got, c.want) {
			t.Errorf("%s as %s gives %s, want %s", c.v, c.typ, got, c.want)
		}
	}
}

func TestAvroKeepsTheBranchOfAUnion(t *testing.T) {
	record := func(name, field string) string {
		return `{"type":"record","name":"` + name + `","fields":[{"name":"` + field + `","type":"int","default":0}]}`
	}
	const unnamed = "io.confluent.connect.avro.ConnectDefault"
	_, url := newRegistry(t)
	want := register(t, url, schema.Avro, `[`+record(unnamed, "x")+`,`+record(unnamed+"2", "y")+`]`, `{"`+unnamed+`2":{"y":7}}`)
	c := converter(t, "Avro", url)
	v, err := c.Decode(t.Context(), "t", want)
	if err != nil {
		t.Fatal(err)
	}
	const headerBytes = 5
	if got, err := c.Encode(t.Context(), nil, "u", v); err != nil || string(got[headerBytes:]) != string(want[headerBytes:]) {
		t.Errorf("%s is written as %q, %v, want %q", v, got, err, want)
	}

	const numbers = `["bytes",{"type":"fixed","name":"F","size":1,"logicalType":"decimal","precision":2,"scale":1}]`
	price := connect.DecimalValue(big.NewInt(7), 1).WithSchema(&connect.Schema{Type: connect.Decimal, Scale: 1})
	if got := underLatest(t, "Avro", schema.Avro, numbers, `{"bytes":""}`, price); got != "Struct{F=0.7}" {
		t.Errorf("a decimal gives %s", got)
	}

	events := `[` + record("a.Made", "x") + `,` + strings.Replace(record("a.Paid", "y"), "{", `{"aliases":["b.Settled"],`, 1) + `]`
	for name, want := range map[string]string{
		"a.Paid": "Struct{Paid=Struct{y=7}}", "b.Paid": "Struct{Paid=Struct{y=7}}", "b.Settled": "Struct{Paid=Struct{y=7}}",
		"Other": `the struct "Other" has the name of none of the registered union's records`,
	} {
		v := structOf(name, connect.Pair("y", connect.Int32Value(7)))
		if got := underLatest(t, "Avro", schema.Avro, events, `{"a.Made":{}}`, v, "latest.compatibility.strict=false"); got != want {
			t.Errorf("%s gives %s, want %s", name, got, want)
		}
	}
}

func TestAvroTakesTheBranchThatIsPlainlyMeant(t *testing.T) {
	record := func(name, field, more string) string {
		return `{"type":"record","name":"` + name + `",` + more + `"fields":[{"name":"` + field + `","type":"int","default":0}]}`
	}
	const fixed = `{"type":"fixed","name":"F","size":1,"logicalType":"decimal","precision":2,"scale":1}`
	x, y := connect.Pair("x", connect.Int32Value(7)), connect.Pair("y", connect.Int32Value(8))
	price := connect.DecimalValue(big.NewInt(125), 3).WithSchema(&connect.Schema{Type: connect.Decimal, Scale: 3})
	for _, c := range []struct {
		first, second, sample string
		v                     connect.Value
		want                  string
	}{
		{record("A", "x", ""), record("B", "y", ""), `{"B":{}}`, structOf("Other", x), "Struct{A=Struct{x=7}}"},
		{record("A", "x", ""), record("B", "y", ""), `{"B":{}}`, structOf("", x), "Struct{A=Struct{x=7}}"},
		{record("io.confluent.connect.avro.ConnectDefault", "x", ""), record("B", "z", ""), `{"B":{}}`, structOf("", x, y), "Struct{ConnectDefault=Struct{x=7}}"},
		{record("A", "x", `"aliases":["B"],`), record("B", "y", ""), `{"B":{}}`, structOf("B", y), "Struct{B=Struct{y=8}}"},
		{fixed, `{"type":"bytes","logicalType":"decimal","precision":9,"scale":3}`, `{"bytes":"a"}`, price, "Struct{bytes=0.125}"},
	} {
		text := `[` + c.first + `,` + c.second + `]`
		if got := underLatest(t, "Avro", schema.Avro, text, c.sample, c.v, "latest.compatibility.strict=false"); got != c.want {
			t.Errorf("%s under %s gives %s, want %s", c.v, text, got, c.want)
		}
	}
}

func TestAvroWritesAUnionWhoseBranchesAreReadAlike(t *testing.T) {
	const text = `["null",{"type":"enum","name":"E","symbols":["X"]},"string","bytes",{"type":"fixed","name":"F","size":2},"int"]`
	const headerBytes = 5
	_, url := newRegistry(t)
	own := converter(t, "Avro", url)
	latest := converter(t, "Avro", url, "auto.register.schemas=false", "use.latest.version=true", "latest.compatibility.strict=false")
	for datum, want := range map[string]string{
		`{"E":"X"}`: "Struct{string=X}", `{"string":"X"}`: "Struct{string=X}",
		`{"F":"ab"}`: "Struct{bytes=YWI=}", `{"bytes":"ab"}`: "Struct{bytes=YWI=}", `{"int":1}`: "Struct{int=1}",
	} {
		record := register(t, url, schema.Avro, text, datum)
		v, err := own.Decode(t.Context(), "t", record)
		if err != nil {
			t.Fatal(err)
		}
		if again, err := latest.Encode(t.Context(), nil, "t", v); err != nil || string(again) != string(record) {
			t.Errorf("%s under the registered schema is %q, %v, want %q", datum, again, err, record)
		}
		if record, err = own.Encode(t.Context(), nil, "u", v); err != nil {
			t.Fatalf("%s: %v", datum, err)
		}
		if inFile, err := avrodata.AppendDescribed(nil, v); err != nil || string(inFile) != string(record[headerBytes:]) {
			t.Errorf("%s in a file is %q, %v, want %q", datum, inFile, err, record[headerBytes:])
		}
		if v, err = own.Decode(t.Context(), "u", record); err != nil || v.String() != want {
			t.Errorf("%s comes back as %v, %v, want %s", datum, v, err, want)
		}
	}
}

func TestADefaultYieldsToWhatIsSetInAOneof(t *testing.T) {
	const text = `syntax = "proto3"; message M { oneof pick { string s = 1; int32 i = 2; } }`
	unset := connect.Pair("s", connect.Value{}.WithSchema(&connect.Schema{Type: connect.String, Optional: true, Default: connect.StringValue("d")}))
	set := connect.Pair("i", connect.Int32Value(3))
	for _, fields := range [][]connect.Entry{{unset, set}, {set, unset}} {
		if got := underLatest(t, "Protobuf", schema.Protobuf, text, `{}`, structOf("M", fields...), "latest.compatibility.strict=false"); got != "Struct{pick_0=Struct{i=3}}" {
			t.Errorf("got %s", got)
		}
	}
}

func TestTwoBranchesAtOnceAreRefused(t *testing.T) {
	both := []connect.Entry{connect.Pair("s", connect.StringValue("x")), connect.Pair("i", connect.Int32Value(3))}
	const says, lax = "only one can be stored", "latest.compatibility.strict=false"
	union := structOf("io.confluent.connect.avro.Union", both...)
	if got := underLatest(t, "Avro", schema.Avro, `["string","int"]`, `{"int":1}`, union); !strings.Contains(got, says) {
		t.Errorf("a union gives %s", got)
	}
	if got, err := avrodata.AppendDescribed(nil, union); err == nil {
		t.Errorf("a union in a file gives %q", got)
	}
	const text = `syntax = "proto3"; message M { oneof pick { string s = 1; int32 i = 2; } }`
	if got := underLatest(t, "Protobuf", schema.Protobuf, text, `{}`, structOf("M", both...), lax); !strings.Contains(got, says) {
		t.Errorf("a oneof gives %s", got)
	}
}

func TestProtobufTimesAreNotRolledOver(t *testing.T) {
	const text = `syntax = "proto3"; import "google/type/date.proto"; import "google/type/timeofday.proto"; import "google/protobuf/timestamp.proto";
		message M { google.type.Date d = 1; google.type.TimeOfDay t = 2; google.protobuf.Timestamp at = 3; }`
	_, url := newRegistry(t)
	c, empty := converter(t, "Protobuf", url), string(register(t, url, schema.Protobuf, text, `{}`))
	of := func(datum string) string { return string(register(t, url, schema.Protobuf, text, datum)) }
	for record, want := range map[string]string{
		of(`{"d":{"year":2024,"month":2,"day":29},"t":{"hours":24}}`): "Struct{d=2024-02-29,t=00:00:00.000Z}",
		of(`{"d":{"year":2027,"month":3}}`):                           "year 2027, month 3 and day 0 are not a day of the calendar",
		of(`{"d":{"year":2023,"month":2,"day":29}}`):                  "not a day of the calendar",
		// One second and -500,000,000 nanoseconds
		empty + "\x1a\x0d\x08\x01\x10\x80\xb6\xca\x91\xfe\xff\xff\xff\xff\x01": "Struct{at=1970-01-01T00:00:00.500Z}",
		of(`{"d":{}}`):                                             "not a day of the calendar",
		of(`{"t":{"hours":10,"minutes":75}}`):                      "not a time of day",
		of(`{"t":{"hours":10,"nanos":-5000000}}`):                  "not a time of day",
		empty + "\x1a\x0a\x08\x80\x80\x80\x80\x80\x80\x80\x80\x40": "not a timestamp",
	} {
		v, err := c.Decode(t.Context(), "t", []byte(record))
		if got := fmt.Sprint(v, err); !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want %s", record, got, want)
		}
	}
}

func TestProtobufCountsTheDigitsThatADecimalGains(t *testing.T) {
	const text = `syntax = "proto3"; import "confluent/meta.proto"; import "confluent/type/decimal.proto";
		message M { repeated confluent.type.Decimal a = 1 [(confluent.field_meta) = {params: [{key: "scale", value: "2"}]}]; }`
	const item = `{"value":"AQ==","scale":-16000}`
	_, url := newRegistry(t)
	record := register(t, url, schema.Protobuf, text, `{"a":[`+strings.Repeat(item+",", 2200)+item+`]}`)
	if _, err := converter(t, "Protobuf", url).Decode(t.Context(), "t", record); err == nil || !strings.Contains(err.Error(), "more than 4194304 values") {
		t.Errorf("got %v", err)
	}
}

func TestProtobufTakesOnlyAnInt64ForTheBitsOfAUint64(t *testing.T) {
	const text = `syntax = "proto3"; message M { uint64 n = 1; }`
	for want, n := range map[string]connect.Value{
		"Struct{n=-1}": connect.Int64Value(-1), "Struct{n=1}": connect.Int32Value(1),
		`field "n": this int32 does not fit Protobuf's uint64`: connect.Int32Value(-1),
	} {
		if got := underLatest(t, "Protobuf", schema.Protobuf, text, `{}`, structOf("M", connect.Pair("n", n))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestJSONSchemaKeepsTheMembersThatItDescribes(t *testing.T) {
	const a, b = `"properties":{"a":{"type":"string"}}`, `"properties":{"b":{"type":"string"}}`
	const whole, named = "{a=x, b=y}", "Struct{a=x}"
	for text, want := range map[string]string{
		`"properties":{},"additionalProperties":{"type":"string"}`:    whole,
		`"properties":{},"additionalProperties":true`:                 whole,
		a + `,"additionalProperties":{"type":"string"}`:               whole,
		a + `,"unevaluatedProperties":{"type":"string"}`:              whole,
		a + `,"if":{"required":["a"]},"then":{` + b + `}`:             whole,
		a + `,"if":{"required":["z"]},"else":{"allOf":[{` + b + `}]}`: whole,
		a + `,"dependentSchemas":{"a":{` + b + `}}`:                   whole,
		b + `,"$ref":"#/$defs/base","$defs":{"base":{` + a + `}}`:     whole,
		a:                                  named,
		a + `,"additionalProperties":true`: named,
		a + `,"if":{` + a + `},"then":{` + a + `,"required":["a"]}`: named,
	} {
		_, url := newRegistry(t)
		record := register(t, url, schema.JSON, `{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object",`+text+`}`, `{"a":"x","b":"y"}`)
		if v, err := converter(t, "JsonSchema", url).Decode(t.Context(), "t", record); err != nil || v.String() != want {
			t.Errorf("%s gives %v, %v, want %s", text, v, err, want)
		}
	}
}

func TestJSONSchemaReadsAStructUnlessThatLosesMembers(t *testing.T) {
	const a, b = `"properties":{"a":{"type":"string"}}`, `"properties":{"b":{"type":"string"}}`
	const open = `{` + a + `,"additionalProperties":{"type":"string"}}`
	const entry = `{"properties":{"key":{"type":"integer"},"value":` + open + `},"additionalProperties":{"type":"string"}}`
	for text, records := range map[string][][2]string{
		open: {{`{"a":"x"}`, "Struct{a=x}"}, {`{"b":"y","a":"x"}`, "{b=y, a=x}"}, {`{}`, "Struct{}"}},
		`{"properties":{},"additionalProperties":true}`: {{`{}`, "Struct{}"}, {`{"b":1}`, "{b=1}"}},
		`{` + a + `,"if":{},"then":{"$ref":"#/$defs/b"},"$defs":{"b":{` + b + `}}}`: {
			{`{"a":"x","z":1}`, "Struct{a=x}"}, {`{"z":1,"b":"y"}`, "{z=1, b=y}"},
		},
		`{"properties":{"l":{"type":"array","items":{"oneOf":[{"type":"null"},` + open + `]}}}}`: {
			{`{"l":[{"a":"x"}],"b":"y"}`, "Struct{l=[Struct{a=x}]}"}, {`{"l":[{},{"b":"y"}]}`, "{l=[{}, {b=y}]}"},
		},
		`{"type":"object","additionalProperties":` + open + `}`: {{`{"k":{"a":"x"}}`, "{k=Struct{a=x}}"}, {`{"k":{"b":"y"}}`, "{k={b=y}}"}},
		`{"properties":{"in":{` + a + `}},"if":{},"then":{"properties":{"in":{` + b + `}}}}`: {
			{`{"in":{"a":"x"},"b":"y"}`, "Struct{in=Struct{a=x}}"}, {`{"in":{"b":"y"}}`, "{in={b=y}}"},
		},
		`{"type":"array","connect.type":"map","items":` + entry + `}`: {
			{`[{"key":1,"value":{}}]`, "{1=Struct{}}"}, {`[{"key":1,"b":"y"}]`, "[{key=1, b=y}]"}, {`[{"value":{"b":"y"}}]`, "[{value={b=y}}]"},
		},
	} {
		_, url := newRegistry(t)
		c := converter(t, "JsonSchema", url)
		for _, record := range records {
			datum, want := record[0], record[1]
			v, err := c.Decode(t.Context(), "t", register(t, url, schema.JSON, text, datum))
			if err != nil || v.String() != want || (v.Schema() != nil) != strings.Contains(want, "Struct") {
				t.Errorf("%s under %s gives %v, %v, want %s", datum, text, v, err, want)
			}
		}
	}
}

func TestJSONSchemaLeavesOutANullThatItWouldRefuse(t *testing.T) {
	const text = `{"type":"object","required":["id","note"],"$defs":{"s":{"type":"string"}},"properties":{
		"id":{"type":"integer"},"note":{"type":["string","null"]},"free":{"oneOf":[{"type":"null"},{"$ref":"#/$defs/s"}]},
		"ref":{"$ref":"#/$defs/s"},"kind":{"enum":["x"]},"list":{"type":"array","items":{"properties":{"a":{"type":"string"},"b":{"type":"string"}}}}}}`
	const headerBytes = 5
	_, url := newRegistry(t)
	c := converter(t, "JsonSchema", url, "auto.register.schemas=false", "use.latest.version=true", "latest.compatibility.strict=false")
	for _, datum := range []string{
		`{"id":1,"note":null,"free":null}`, `{"id":1,"note":"n","free":"f","ref":"r","kind":"x","list":[{},{"b":"y"}]}`,
	} {
		v, err := c.Decode(t.Context(), "t", register(t, url, schema.JSON, text, datum))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := c.Encode(t.Context(), nil, "t", v); err != nil || string(got[headerBytes:]) != datum {
			t.Errorf("%s is written as %q, %v", datum, got, err)
		}
	}
	null := connect.Value{}.WithSchema(&connect.Schema{Type: connect.String, Optional: true})
	for says, v := range map[string]connect.Value{
		"id: it is required":   structOf("", connect.Pair("id", null), connect.Pair("note", null)),
		"ref: expected string": connect.MapValue(connect.Pair("id", connect.Int64Value(1)), connect.Pair("note", null), connect.Pair("ref", null)),
	} {
		if _, err := c.Encode(t.Context(), nil, "t", v); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s gives %v, want %s", v, err, says)
		}
	}
}

func TestJSONSchemaGivesARequiredFieldItsDefault(t *testing.T) {
	_, url := newRegistry(t)
	c := converter(t, "JsonSchema", url, "ignore.default.for.nullables=true")
	const text = `{"type":"object","properties":{"n":{"type":"integer","connect.type":"int32","default":5,"connect.index":0}}}`
	if v, err := c.Decode(t.Context(), "t", register(t, url, schema.JSON, text, `{}`)); err != nil || v.String() != "Struct{n=5}" {
		t.Errorf("a record without it is read as %v, %v", v, err)
	}
	null := func(optional bool) connect.Value {
		return connect.Value{}.WithSchema(&connect.Schema{Type: connect.Int32, Optional: optional, Default: connect.Int32Value(5)})
	}
	record, err := c.Encode(t.Context(), nil, "u", structOf("", connect.Pair("n", null(false)), connect.Pair("o", null(true))))
	if err != nil || !strings.HasSuffix(string(record), `{"n":5,"o":null}`) {
		t.Errorf("null is written as %q, %v", record, err)
	}
}

func TestAChoiceOfSchemaThatCannotCountIsReported(t *testing.T) {
	_, url := newRegistry(t)
	for setting, key := range map[string]string{"use.latest.version=true": "use.latest.version", "use.schema.id=3": "use.schema.id"} {
		c, problems := Find("Avro").New(props(url, setting), Value)
		if c == nil || len(problems) != 1 || problems[0].Key != key || !problems[0].Warning {
			t.Fatalf("%s gives %v", setting, problems)
		}
		c.Close()
		converter(t, "Avro", url, setting, "auto.register.schemas=false")
	}
	converter(t, "Avro", url, "use.latest.version=false", "use.schema.id=-1")
}
