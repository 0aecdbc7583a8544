package avrodata

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/schema/avro"
	"github.com/klamm-io/klamm/internal/serde"
	"github.com/klamm-io/klamm/internal/worker/logical"
)

// Encode appends a value as a record of the codec's schema, which need not be the one that Describe
// gave: fields go by name or alias.
func Encode(dst []byte, codec *serde.Codec, v connect.Value, keepNulls bool) ([]byte, error) {
	datum, err := encoder{keepNulls}.datum(v, codec.Schema().Avro())
	if err != nil {
		return nil, err
	}
	return codec.Encode(dst, datum)
}

type encoder struct{ keepNulls bool }

func (e encoder) datum(v connect.Value, t *avro.Type) (serde.Value, error) {
	if v.IsNull() && (!e.keepNulls || v.Schema() == nil || !v.Schema().Optional) {
		v = v.OrDefault()
	}
	var union connect.Value
	if v.Type() == connect.Struct && v.Schema().Name == unionName {
		if err := checkUnion(v); err != nil {
			return nil, err
		}
		union, v = v, chosen(v)
	}
	branch, err := branchFor(v, union, t)
	if err != nil {
		return nil, err
	}
	if fit(v, branch) == 0 {
		return nil, fmt.Errorf("%s does not fit the registered schema's %s", v.Type(), cmp.Or(t.Props.Get("logicalType").Str(), t.Tag()))
	}
	datum, err := e.plain(v, branch)
	if branch != t && !v.IsNull() {
		return map[string]serde.Value{branch.Tag(): datum}, err
	}
	return datum, err
}

func (e encoder) plain(v connect.Value, t *avro.Type) (_ serde.Value, err error) {
	switch t.Kind {
	case avro.Boolean:
		return v.Bool(), nil
	case avro.Int:
		return int32(v.Int()), nil
	case avro.Long:
		return inUnitOf(v, t)
	case avro.Float:
		return float32(asFloat(v)), nil
	case avro.Double:
		return asFloat(v), nil
	case avro.String, avro.Enum:
		return v.String(), nil
	case avro.Bytes, avro.Fixed:
		if v.Type() == connect.Decimal {
			return decimalBytes(v, t)
		}
		return v.Bytes(), nil
	case avro.Array:
		return e.items(v, t.Items)
	case avro.Map:
		entries := make(map[string]serde.Value, v.Len())
		for i := 0; i < v.Len() && err == nil; i++ {
			key, value := v.Entry(i)
			entries[key.String()], err = e.datum(value, t.Items)
		}
		return entries, err
	case avro.Record:
		return e.record(v, t)
	}
	return nil, nil
}

func asFloat(v connect.Value) float64 {
	if v.Type() == connect.Float32 || v.Type() == connect.Float64 {
		return v.Float()
	}
	return float64(v.Int())
}

func decimalBytes(v connect.Value, t *avro.Type) (_ []byte, err error) {
	if scale, ok := storedScale(t); ok {
		if v, err = logical.Rescale(v, scale); err != nil {
			return nil, err
		}
	}
	digits := logical.AppendBytes(nil, v)
	padded := make([]byte, 0, max(t.Size, len(digits)))
	for range t.Size - len(digits) {
		padded = append(padded, byte(int8(digits[0])>>7))
	}
	return append(padded, digits...), nil
}

func (e encoder) items(v connect.Value, t *avro.Type) (_ []serde.Value, err error) {
	items, item := make([]serde.Value, v.Len()), logical.Items(v)
	for i := range items {
		if items[i], err = e.datum(item(i), t); err != nil {
			return nil, fmt.Errorf("item %d: %w", i, err)
		}
	}
	return items, nil
}

func (e encoder) record(v connect.Value, t *avro.Type) (_ map[string]serde.Value, err error) {
	fields, own := make(map[string]serde.Value, len(t.Fields)), v.Schema()
	for i, field := range t.Fields {
		if i >= len(own.Fields) || own.Fields[i].Name != field.Name {
			if i = sourceOf(&field, t, own); i < 0 {
				continue // it takes its default
			}
		}
		if fields[field.Name], err = e.datum(v.Index(i), field.Type); err != nil {
			return nil, logical.InField(field.Name, err)
		}
	}
	return fields, nil
}

// sourceOf returns the place in a struct of what goes into a record's field, or -1. An alias does
// not count if another field has that name.
func sourceOf(field *avro.Field, record *avro.Type, own *connect.Schema) int {
	i := own.FieldIndex(field.Name)
	for _, alias := range field.Aliases {
		if i < 0 && !slices.ContainsFunc(record.Fields, func(f avro.Field) bool { return f.Name == alias }) {
			i = own.FieldIndex(alias)
		}
	}
	return i
}
