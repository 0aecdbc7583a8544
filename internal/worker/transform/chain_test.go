package transform

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/worker/convert/jsondata"
	"github.com/klamm-io/klamm/internal/worker/datatest"
)

var update = flag.Bool("update", false, "write the tables of keys into the manual")

func TestManualListsTheKeys(t *testing.T) {
	for _, class := range slices.Concat(Classes(), Predicates()) {
		name, _, _ := strings.Cut(simpleName(class.Name), "$")
		if err := class.Keys().CheckPage("../../../docs/transforms.md", name, *update); err != nil {
			t.Error(err)
		}
	}
}

// props reads settings with spaces between. Those that begin with a dot are of the transform x.
func props(settings string) map[string]string {
	all := map[string]string{"transforms": "x"}
	for setting := range strings.FieldsSeq(settings) {
		key, value, _ := strings.Cut(setting, "=")
		if strings.HasPrefix(key, ".") {
			key = "transforms.x" + key
		}
		all[key] = value
	}
	return all
}

func chainOf(t *testing.T, settings string) *Chain {
	t.Helper()
	chain, problems := NewChain(props(settings))
	if problems != nil {
		t.Fatal(problems)
	}
	return chain
}

func TestBadConfigsNameTheKeyAndTheCause(t *testing.T) {
	for settings, want := range map[string]string{
		"":                                                "transforms.x.type: a class is required",
		".type=com.example.Mine":                          "cannot load Java classes",
		".type=" + javaPackage + "Cast":                   "needs $Key or $Value",
		".type=Cast$Value .spec=a:int":                    `transforms.x.spec: "int" is not one of`,
		".type=RegexRouter .regex=a":                      "transforms.x.replacement: a value is required",
		".type=MaskField$Value":                           "transforms.x.fields: a value is required",
		".type=Filter transforms=x,x":                     `transforms: "x" is listed twice`,
		".type=Filter .predicate=p":                       `transforms.x.predicate: "p" is not listed in predicates`,
		".type=Filter .negate=true":                       "transforms.x.negate: there is no predicate",
		".type=Filter .feilds=a":                          "transforms.x.feilds: is ignored: its class has no such key",
		".type=Filter transforms.y.type=Filter":           "transforms.y.type: is ignored: its alias is not listed",
		".type=RegexRouter .regex=a .replacement=$1":      "transforms.x.replacement: the regular expression has no group $1",
		".type=TimestampRouter .timestamp.format=yyyyTHH": "transforms.x.timestamp.format: T has no meaning",
	} {
		chain, problems := NewChain(props(settings))
		if len(problems) != 1 || !strings.Contains(problems[0].String(), want) || (chain != nil) != problems[0].Warning {
			t.Errorf("%s gives %v, want %q", settings, problems, want)
		}
	}
}

func TestChainRunsInOrderUnderItsPredicates(t *testing.T) {
	chain := chainOf(t, `transforms=route,x,cast transforms.route.type=RegexRouter transforms.route.regex=raw-(.*) transforms.route.replacement=$1
		.type=Filter .predicate=p .negate=true predicates=p predicates.p.type=TopicNameMatches predicates.p.pattern=orders
		transforms.cast.type=Cast$Value transforms.cast.spec=int32`)
	record := connect.Record{Topic: "raw-orders", Value: connect.StringValue("12")}
	if keep, err := chain.Apply(&record, nil); !keep || err != nil || record.Topic != "orders" || !record.Value.Equal(connect.Int32Value(12)) {
		t.Errorf("got %v, %v, %v", record, keep, err)
	}
	if keep, err := chain.Apply(&connect.Record{Topic: "raw-orders2"}, nil); keep || err != nil {
		t.Errorf("another topic gives %v, %v", keep, err)
	}
	_, err := chain.Apply(&connect.Record{Topic: "orders", Value: connect.StringValue("x")}, nil)
	if _, ok := errors.AsType[*Error](err); !ok || err.Error() != `transform cast (Cast$Value): "x" cannot be read as int32` {
		t.Errorf("a bad record gives %v", err)
	}
}

// These are the cases that the comparison with Kafka has to leave out.
func TestDifferencesFromKafka(t *testing.T) {
	const price = `{"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"a"}`
	for _, c := range []struct{ settings, schema, value, want string }{
		{".type=Cast$Value .spec=string", price, `12.5`, "12.50"},
		{".type=Cast$Value .spec=string", `{"type":"int64","name":"org.apache.kafka.connect.data.Timestamp"}`, `1709164800000`, "2024-02-29T00:00:00.000Z"},
		{".type=MaskField$Value .fields=a", `null`, `null`, "null"},
		{".type=MaskField$Value .fields=a,b", `{"type":"struct","fields":[` + price + `,{"type":"bytes","field":"b"}]}`, `{"a":1,"b":"AA=="}`, "Struct{a=0.00,b=}"},
		{".type=MaskField$Value .fields=a .replacement=7", `{"type":"struct","fields":[` + price + `]}`, `{"a":1}`, "Struct{a=7.00}"},
		{".type=SetSchemaMetadata$Value .schema.name=N", `{"type":"string"}`, `"s"`, "s"},
		{".type=ReplaceField$Value .blacklist=a", `null`, `{"a":1,"b":2}`, "{b=2}"},
	} {
		v, err := jsondata.NewEnvelopes(jsondata.Writer{}, 1).Read(fmt.Appendf(nil, `{"schema":%s,"payload":%s}`, c.schema, c.value))
		record := connect.Record{Value: v}
		if err == nil {
			_, err = chainOf(t, c.settings).Apply(&record, nil)
		}
		if err != nil || record.Value.String() != c.want || record.Value.Check() != nil {
			t.Errorf("%s gives %v, %v, want %s", c.settings, record.Value, err, c.want)
		}
	}
}

// The orders of the keys are those of Kafka 4.4.
func TestKeysWithNoSchemaAreInKafkasOrder(t *testing.T) {
	const given = "{tenant=1, region=2, id=3, day=4}"
	whole, err := new(jsondata.Reader).Read([]byte(`{"tenant":1,"region":2,"id":3,"day":4}`), nil)
	if err != nil {
		t.Fatal(err)
	}
	for settings, want := range map[string]string{
		".type=ValueToKey .fields=tenant,region,id": "{region=2, tenant=1, id=3}",
		".type=MaskField$Key .fields=id":            "{id=0, region=2, day=4, tenant=1}",
		".type=ReplaceField$Key .exclude=day":       "{region=2, tenant=1, id=3}",
		".type=Flatten$Key":                         given,
		".type=ReplaceField$Value .exclude=none":    given,
	} {
		record := connect.Record{Key: whole, Value: whole}
		if _, err := chainOf(t, settings).Apply(&record, nil); err != nil || record.Key.String() != want || record.Value.String() != given {
			t.Errorf("%s gives %v and %v, %v, want the key %s", settings, record.Key, record.Value, err, want)
		}
	}
}

// FuzzTransforms holds that no config or record makes a transform panic, or change what it was given.
func FuzzTransforms(f *testing.F) {
	for i, settings := range []string{
		"Cast$Value .spec=a:int8,b:string", "Flatten$Value", "MaskField$Value .fields=a,b", "InsertField$Value .offset.field=o .topic.field=t!",
		"HeaderFrom$Value .fields=a .headers=h .operation=move", "ReplaceField$Value .renames=a:z", "DropHeaders .headers=h",
		"ValueToKey .fields=a.`b` .field.syntax.version=V2", "RegexRouter .regex=(?<x>.)(?=.).* .replacement=${x}$1",
		"TimestampConverter$Value .field=a .target.type=string .format=yyMM'T'EaXXX", "ExtractField$Value .field=a",
	} {
		f.Add(".type="+settings, "2401TMonAM+01:00", uint64(i))
	}
	f.Fuzz(func(t *testing.T, settings, text string, seed uint64) {
		chain, _ := NewChain(props(settings))
		if chain == nil {
			return
		}
		m := datatest.New(seed)
		values := []connect.Value{connect.MapValue(connect.Pair("a", connect.StringValue(text)))}
		for range 20 {
			values = append(values, m.Value(m.SchemaOf(connect.Struct, 2)))
		}
		for _, v := range values {
			headers := []connect.Header{{Key: "h"}, {Key: "i"}, {Key: "beyond"}}
			given := connect.Record{Topic: "topic", Value: v, Timestamp: time.Unix(1, 0), Headers: headers[:2]}
			before, record := fmt.Sprint(given, headers), given
			_, _ = chain.Apply(&record, &connect.Origin{})
			if after := fmt.Sprint(given, headers); after != before {
				t.Fatalf("%s has become %s", before, after)
			}
		}
	})
}
