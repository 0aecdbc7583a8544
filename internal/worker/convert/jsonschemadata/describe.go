// Package jsonschemadata maps between Connect's data and JSON with a JSON Schema, in the layout of
// Confluent's converter.
package jsonschemadata

import (
	"errors"
	"fmt"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/serde"
	"github.com/klamm-io/klamm/internal/worker/convert/jsondata"
	"github.com/klamm-io/klamm/internal/worker/javatext"
	"github.com/klamm-io/klamm/internal/worker/logical"
)

// Encode appends a value as a record, if it is valid under the codec's schema. A struct cannot tell
// a field that is absent from one that is null, so it is absent where null is not valid.
func Encode(dst []byte, codec *serde.Codec, v connect.Value, keepNulls bool) ([]byte, error) {
	w := jsondata.Writer{KeepNulls: keepNulls, FillRequired: true, NumericDecimals: true, EntryObjects: true}
	text, err := w.Append(nil, v)
	if err != nil {
		return nil, err
	}
	record, err := codec.EncodeJSON(dst, text)
	if err == nil {
		return record, nil
	}
	refused := refusedNulls(codec.Schema().JSON(), v.Schema())
	if len(refused) == 0 {
		return nil, err
	}
	w.OmitsNull = func(of *connect.Schema, field int) bool { return refused[place{of, field}] }
	if text, err = w.Append(text[:0], v); err != nil {
		return nil, err
	}
	return codec.EncodeJSON(dst, text)
}

// Describe returns the JSON Schema for one of Connect's. For none it is the one that allows all.
func Describe(s *connect.Schema) (string, error) {
	if s == nil {
		return "{}", nil
	}
	text, err := describe(new(logical.Walk), nil, s)
	return string(text), err
}

func describe(walk *logical.Walk, dst []byte, s *connect.Schema) (_ []byte, err error) {
	defer walk.Leave()
	if err := walk.Enter(); err != nil {
		return nil, err
	}
	if s == nil {
		return nil, errors.New("a part of the schema has no type")
	}
	if s.Optional {
		dst = append(dst, `{"oneOf":[{"type":"null"},`...)
	}
	if dst, err = describeType(walk, dst, s); err != nil {
		return nil, err
	}
	plain := logical.Lower(s)
	if plain.Name != "" {
		dst = javatext.AppendJSONString(append(dst, `,"title":`...), plain.Name)
	}
	if plain.Doc != "" {
		dst = javatext.AppendJSONString(append(dst, `,"description":`...), plain.Doc)
	}
	if plain.Version != 0 {
		dst = fmt.Appendf(dst, `,"connect.version":%d`, plain.Version)
	}
	dst = jsondata.AppendParameters(dst, "connect.parameters", &plain)
	if !s.Default.IsNull() {
		dst, err = jsondata.Writer{NumericDecimals: true, EntryObjects: true}.Append(append(dst, `,"default":`...), logical.Default(s))
	}
	if s.Optional {
		dst = append(dst, "}]"...)
	}
	return append(dst, '}'), err
}

// describeType leaves the object open.
func describeType(walk *logical.Walk, dst []byte, s *connect.Schema) (_ []byte, err error) {
	switch stored := logical.Lower(s).Type; s.Type {
	case connect.Bool, connect.String:
		return fmt.Appendf(dst, `{"type":"%s"`, stored), nil
	case connect.Bytes:
		return append(dst, `{"type":"string","connect.type":"bytes"`...), nil
	case connect.Float32, connect.Float64, connect.Decimal:
		return fmt.Appendf(dst, `{"type":"number","connect.type":"%s"`, stored), nil
	case connect.Array:
		return describe(walk, append(dst, `{"type":"array","items":`...), s.Elem)
	case connect.Map:
		if s.Key != nil && s.Key.Type == connect.String && !s.Key.Optional {
			return describe(walk, append(dst, `{"type":"object","connect.type":"map","additionalProperties":`...), s.Elem)
		}
		return describe(walk, append(dst, `{"type":"array","connect.type":"map","items":`...), logical.EntrySchema(s))
	case connect.Struct:
		dst = append(dst, `{"type":"object","properties":{`...)
		for i, field := range s.Fields {
			if i > 0 {
				dst = append(dst, ',')
			}
			if dst, err = describe(walk, append(javatext.AppendJSONString(dst, field.Name), ':'), field.Schema); err != nil {
				return nil, logical.InField(field.Name, err)
			}
			dst = fmt.Appendf(dst[:len(dst)-1], `,"connect.index":%d}`, i)
		}
		return append(dst, '}'), nil
	default:
		return fmt.Appendf(dst, `{"type":"integer","connect.type":"%s"`, stored), nil
	}
}
