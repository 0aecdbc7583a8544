package avrodata

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/schema/avro"
	"github.com/klamm-io/klamm/internal/schema/jsontree"
	"github.com/klamm-io/klamm/internal/serde"
	"github.com/klamm-io/klamm/internal/worker/convert/jsondata"
	"github.com/klamm-io/klamm/internal/worker/logical"
)

// Decoder returns what reads the records of a schema.
func Decoder(codec *serde.Codec) (func([]byte) (connect.Value, error), error) {
	root := codec.Schema().Avro()
	schema, err := schemaOf(new(logical.Walk), root)
	return func(record []byte) (connect.Value, error) {
		datum, _, err := codec.Decode(record)
		if err != nil {
			return connect.Value{}, err
		}
		v, err := valueOf(datum, root, schema)
		if err != nil {
			return v, err
		}
		return v.WithSchema(schema), nil
	}, err
}

func decimalScale(t *avro.Type) (int, bool) {
	if t.Props.Get("logicalType").Str() != "decimal" || t.Kind != avro.Bytes && t.Kind != avro.Fixed {
		return 0, false
	}
	if scale := t.Props.Get("scale"); scale != nil {
		n, err := strconv.ParseInt(scale.Text, 10, 15)
		return int(n), err == nil
	}
	return 0, true
}

func isEntry(t *avro.Type) bool {
	return len(t.Fields) == 2 && (t.Name == entryName || t.Props.Get("connect.internal.type").Str() == "MapEntry")
}

func branchesOf(t *avro.Type) []*avro.Type {
	return slices.DeleteFunc(slices.Clone(t.Branches), func(b *avro.Type) bool { return b.Kind == avro.Null })
}

func schemaOf(walk *logical.Walk, t *avro.Type) (s *connect.Schema, err error) {
	defer walk.Leave()
	if err := walk.Enter(); err != nil {
		return nil, err
	}
	s = &connect.Schema{Type: map[avro.Kind]connect.Type{
		avro.Boolean: connect.Bool, avro.Int: connect.Int32, avro.Long: connect.Int64, avro.Float: connect.Float32, avro.Double: connect.Float64,
		avro.String: connect.String, avro.Enum: connect.String, avro.Bytes: connect.Bytes, avro.Fixed: connect.Bytes,
		avro.Array: connect.Array, avro.Map: connect.Map, avro.Record: connect.Struct,
	}[t.Kind]}
	switch t.Kind {
	case avro.Union:
		return unionOf(walk, t)
	case avro.Null:
		s.Type, s.Optional = connect.String, true
	case avro.Record:
		s.Fields, err = fieldsOf(walk, t)
	case avro.Map:
		s.Key = &connect.Schema{Type: connect.String}
		fallthrough
	case avro.Array:
		if s.Elem, err = schemaOf(walk, t.Items); err == nil && t.Kind == avro.Array && isEntry(t.Items) {
			s.Type, s.Key, s.Elem = connect.Map, s.Elem.Fields[0].Schema, s.Elem.Fields[1].Schema
		}
	}
	if err != nil {
		return nil, err
	}
	return s, annotate(s, t)
}

func annotate(s *connect.Schema, t *avro.Type) error {
	if s.Name = t.Props.Get("connect.name").Str(); s.Name == "" && !strings.HasPrefix(t.Name, defaultName) {
		s.Name = t.Name
	}
	if s.Doc = t.Props.Get("connect.doc").Str(); t.Doc != nil {
		s.Doc = *t.Doc
	}
	if err := jsondata.ReadNotes(s, t.Props.Get("connect.version"), t.Props.Get("connect.parameters")); err != nil {
		return err
	}
	if err := logical.Raise(s); err != nil {
		return err
	}
	if scale, ok := decimalScale(t); ok {
		s.Type, s.Name, s.Scale = connect.Decimal, "", scale
		if precision := t.Props.Get("precision"); precision.Is(jsontree.Number) && precision.Text != strconv.Itoa(defaultPrecision) {
			if _, given := s.Parameter(logical.PrecisionParameter); !given {
				s.Parameters = append(s.Parameters, connect.Parameter{Name: logical.PrecisionParameter, Value: precision.Text})
			}
		}
	}
	switch string(t.Kind) + " " + t.Props.Get("logicalType").Str() + t.Props.Get("connect.type").Str() {
	case "int int8":
		s.Type = connect.Int8
	case "int int16":
		s.Type = connect.Int16
	case "int date":
		s.Type, s.Name = connect.Date, ""
	case "int time-millis":
		s.Type, s.Name = connect.Time, ""
	case "long timestamp-millis":
		s.Type, s.Name = connect.Timestamp, ""
	}
	return nil
}

func fieldsOf(walk *logical.Walk, t *avro.Type) ([]connect.Field, error) {
	fields := make([]connect.Field, len(t.Fields))
	for i := range t.Fields {
		field := &t.Fields[i]
		s, err := schemaOf(walk, field.Type)
		if err != nil {
			return nil, logical.InField(field.Name, err)
		}
		if field.Doc != nil {
			s.Doc = *field.Doc
		}
		// Avro lets a default that does not fit pass until it is needed, and here it never is.
		if datum, err := field.DefaultValue(); err == nil {
			if fallback, err := valueOf(datum, field.Type, s); err == nil {
				s.Default = fallback
			}
		}
		fields[i] = connect.Field{Name: field.Name, Schema: s}
	}
	return fields, nil
}

func unionOf(walk *logical.Walk, t *avro.Type) (*connect.Schema, error) {
	branches := branchesOf(t)
	union := &connect.Schema{Type: connect.Struct, Name: unionName, Optional: len(branches) < len(t.Branches)}
	for _, branch := range branches {
		s, err := schemaOf(walk, branch)
		if err != nil {
			return nil, err
		}
		if len(branches) == 1 {
			s.Optional = union.Optional
			return s, nil
		}
		s.Optional = true
		name := simpleName(branch.Tag())
		if union.FieldIndex(name) >= 0 {
			name = branch.Tag()
		}
		union.Fields = append(union.Fields, connect.Field{Name: name, Schema: s})
	}
	return union, nil
}

// valueOf converts what avro.Type.Decode gave.
func valueOf(datum serde.Value, t *avro.Type, s *connect.Schema) (connect.Value, error) {
	switch datum := datum.(type) {
	case bool:
		return connect.BoolValue(datum), nil
	case int32:
		return logical.FromInt(s.Type, int64(datum))
	case int64:
		return logical.FromInt(s.Type, datum)
	case float32:
		return connect.Float32Value(datum), nil
	case float64:
		return connect.Float64Value(datum), nil
	case string:
		return connect.StringValue(datum), nil
	case []byte:
		if s.Type == connect.Decimal {
			return logical.FromBytes(datum, s.Scale)
		}
		return connect.BytesValue(datum), nil
	case []serde.Value:
		return listOf(datum, t.Items, s)
	case map[string]serde.Value:
		switch t.Kind {
		case avro.Union:
			return branchOf(datum, t, s)
		case avro.Record:
			return structOf(datum, t, s)
		}
		return mapOf(datum, t.Items, s)
	}
	return connect.Value{}, nil
}

func listOf(data []serde.Value, t *avro.Type, s *connect.Schema) (v connect.Value, err error) {
	items, elem := make([]connect.Value, len(data)), s.Elem
	if s.Type == connect.Map {
		elem = logical.EntrySchema(s)
	}
	for i, datum := range data {
		if items[i], err = valueOf(datum, t, elem); err != nil {
			return v, fmt.Errorf("item %d: %w", i, err)
		}
	}
	return logical.Collect(s, items), nil
}

func mapOf(data map[string]serde.Value, t *avro.Type, s *connect.Schema) (connect.Value, error) {
	entries := make([]connect.Entry, 0, len(data))
	for _, key := range slices.Sorted(maps.Keys(data)) {
		v, err := valueOf(data[key], t, s.Elem)
		if err != nil {
			return v, fmt.Errorf("entry %.40q: %w", key, err)
		}
		entries = append(entries, connect.Pair(key, v))
	}
	return connect.MapValue(entries...), nil
}

func structOf(data map[string]serde.Value, t *avro.Type, s *connect.Schema) (v connect.Value, err error) {
	fields := make([]connect.Value, len(t.Fields))
	for i, field := range t.Fields {
		if fields[i], err = valueOf(data[field.Name], field.Type, s.Fields[i].Schema); err != nil {
			return v, logical.InField(field.Name, err)
		}
	}
	return connect.StructValue(s, fields...), nil
}

func branchOf(tagged map[string]serde.Value, t *avro.Type, s *connect.Schema) (_ connect.Value, err error) {
	branches := branchesOf(t)
	if len(branches) == 1 {
		return valueOf(tagged[branches[0].Tag()], branches[0], s)
	}
	fields := make([]connect.Value, len(branches))
	for i, branch := range branches {
		if datum, ok := tagged[branch.Tag()]; ok {
			fields[i], err = valueOf(datum, branch, s.Fields[i].Schema)
		}
	}
	return connect.StructValue(s, fields...), err
}
