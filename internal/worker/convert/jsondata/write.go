package jsondata

import (
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/worker/javatext"
	"github.com/klamm-io/klamm/internal/worker/logical"
)

// Writer writes values, and checks them against their schemas as it goes.
type Writer struct {
	// KeepNulls writes null where the schema has a default.
	KeepNulls bool
	// FillRequired limits KeepNulls to what is optional.
	FillRequired bool
	// NumericDecimals writes decimals as numbers, not in base64. One with no schema always is.
	NumericDecimals bool
	// EntryObjects writes the entries of a map whose keys are not strings as {"key":…,"value":…}.
	EntryObjects bool
	// OmitsNull, if set, reports whether a struct's field is left out where null would be written.
	OmitsNull func(of *connect.Schema, field int) bool
}

// Append appends a value without its schema.
func (w Writer) Append(dst []byte, v connect.Value) ([]byte, error) {
	if v.IsNull() && (!w.KeepNulls || w.FillRequired && v.Schema() != nil && !v.Schema().Optional) {
		v = v.OrDefault()
	}
	schema := v.Schema()
	switch {
	case schema == nil:
	case v.IsNull():
		if !schema.Optional {
			return dst, missing(schema)
		}
	case v.Type() != schema.Type:
		return dst, v.Check()
	}
	switch v.Type() {
	case connect.String:
		return javatext.AppendJSONString(dst, v.String()), nil
	case connect.Array:
		return w.array(dst, v)
	case connect.Map:
		return w.mapping(dst, v)
	case connect.Struct:
		return w.structure(dst, v)
	case connect.Decimal:
		if schema != nil && !w.NumericDecimals {
			var room [32]byte
			return append(base64.StdEncoding.AppendEncode(append(dst, '"'), logical.AppendBytes(room[:0], v)), '"'), v.Check()
		}
		return v.AppendJSON(dst), v.Check()
	case connect.Date, connect.Time:
		return v.AppendJSON(dst), v.Check()
	}
	return v.AppendJSON(dst), nil
}

// part appends a part, after a comma unless it is the first. Its place may have a schema.
func (w Writer) part(dst []byte, i int, v connect.Value, place *connect.Schema) ([]byte, error) {
	if place != nil && v.Schema() != place {
		return dst, errors.New("a struct that does not fit the schema")
	}
	if i > 0 {
		dst = append(dst, ',')
	}
	return w.Append(dst, v)
}

func (w Writer) array(dst []byte, v connect.Value) (_ []byte, err error) {
	var elem *connect.Schema
	if v.Schema() != nil {
		elem = v.Schema().Elem
	}
	dst = append(dst, '[')
	for i := range v.Len() {
		if dst, err = w.part(dst, i, v.Index(i), elem); err != nil {
			return dst, fmt.Errorf("item %d: %w", i, err)
		}
	}
	return append(dst, ']'), nil
}

func (w Writer) structure(dst []byte, v connect.Value) (_ []byte, err error) {
	dst = append(dst, '{')
	start := len(dst)
	for i, field := range v.Schema().Fields {
		if w.OmitsNull != nil && w.OmitsNull(v.Schema(), i) && v.Index(i).IsNull() && (w.KeepNulls || v.Index(i).OrDefault().IsNull()) {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = append(javatext.AppendJSONString(dst, field.Name), ':')
		if dst, err = w.part(dst, 0, v.Index(i), field.Schema); err != nil {
			return dst, fmt.Errorf("field %q: %w", field.Name, err)
		}
	}
	return append(dst, '}'), nil
}

// mapping writes an object if the keys are strings, and else an array of pairs.
func (w Writer) mapping(dst []byte, v connect.Value) (_ []byte, err error) {
	var keys, values *connect.Schema
	if v.Schema() != nil {
		keys, values = v.Schema().Key, v.Schema().Elem
	}
	object := keys == nil || keys.Type == connect.String && (!w.EntryObjects || !keys.Optional)
	for i := 0; object && i < v.Len(); i++ {
		key, _ := v.Entry(i)
		object = key.Type() == connect.String
	}
	brackets, before, between, after := "[]", "[", ",", "]"
	if object {
		brackets, before, between, after = "{}", "", ":", ""
	} else if w.EntryObjects {
		before, between, after = `{"key":`, `,"value":`, "}"
	}
	dst = append(dst, brackets[0])
	for i := range v.Len() {
		if i > 0 {
			dst = append(dst, ',')
		}
		key, value := v.Entry(i)
		if dst, err = w.part(append(dst, before...), 0, key, keys); err == nil {
			dst, err = w.part(append(dst, between...), 0, value, values)
		}
		if err != nil {
			return dst, fmt.Errorf("entry %d: %w", i, err)
		}
		dst = append(dst, after...)
	}
	return append(dst, brackets[1]), nil
}
