package convert

import (
	"testing"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/schema"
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
