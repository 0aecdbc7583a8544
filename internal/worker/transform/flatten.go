package transform

import (
	"errors"
	"fmt"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/worker/logical"
	"github.com/klamm-io/klamm/internal/worker/memo"
)

type flattenConfig struct {
	Delimiter string `key:"delimiter" default:"." help:"What joins the names of the levels."`
}

func newFlatten(c *flattenConfig) edit {
	var known memo.Table[*connect.Schema, *connect.Schema]
	return onFields(func(v connect.Value) (connect.Value, error) {
		flat, err := (&flattener{delimiter: c.Delimiter}).entries(nil, "", v)
		return flat.distinct(), err
	}, func(v connect.Value) (connect.Value, error) {
		schema, err := known.Get(v.Schema(), func(old *connect.Schema) (*connect.Schema, error) {
			fields, err := (&flattener{delimiter: c.Delimiter}).fields(nil, "", old, old.Optional, logical.Default(old))
			if err != nil {
				return nil, err
			}
			return structLike(old, fields)
		})
		if err != nil {
			return v, err
		}
		return connect.StructValue(schema, leaves(make([]connect.Value, 0, len(schema.Fields)), v, v.Schema())...), nil
	})
}

// maxNameBytes bounds the names of one result, as each leaf repeats those of all that is above it.
const maxNameBytes = 16 << 20

// flattener makes the names of one map or schema.
type flattener struct {
	delimiter string
	nameBytes int
}

func (f *flattener) name(prefix, own string) (string, error) {
	if f.nameBytes += len(prefix) + len(own); f.nameBytes > maxNameBytes {
		return "", fmt.Errorf("the flattened names come to more than %d bytes", maxNameBytes)
	}
	return prefix + own, nil
}

func (f *flattener) entries(flat entries, prefix string, v connect.Value) (entries, error) {
	for i := range v.Len() {
		key, value := v.Entry(i)
		name, err := f.name(prefix, key.String())
		if err != nil {
			return nil, err
		}
		if value.Type() != connect.Map {
			flat = append(flat, connect.Pair(name, value))
		} else if flat, err = f.entries(flat, name+f.delimiter, value); err != nil {
			return nil, err
		}
	}
	return flat, nil
}

// fields appends the leaves of a struct. They are optional if anything above them is, and one with
// no default takes it from that of the struct.
func (f *flattener) fields(flat []connect.Field, prefix string, of *connect.Schema, optional bool, fallback connect.Value) ([]connect.Field, error) {
	for i, field := range of.Fields {
		name, err := f.name(prefix, field.Name)
		if err != nil {
			return nil, err
		}
		leaf := *field.Schema
		leaf.Optional, leaf.Default = leaf.Optional || optional, logical.Default(field.Schema)
		if leaf.Default.IsNull() && !fallback.IsNull() {
			leaf.Default = fallback.Index(i)
		}
		switch leaf.Type {
		case connect.Map:
			return nil, inField(name, errors.New("a map with a schema cannot be flattened"))
		case connect.Struct:
			if flat, err = f.fields(flat, name+f.delimiter, field.Schema, leaf.Optional, leaf.Default); err != nil {
				return nil, err
			}
		default:
			flat = append(flat, connect.Field{Name: name, Schema: &leaf})
		}
	}
	return flat, nil
}

func leaves(flat []connect.Value, v connect.Value, schema *connect.Schema) []connect.Value {
	for i, field := range schema.Fields {
		var value connect.Value
		if !v.IsNull() {
			value = v.Index(i).OrDefault()
		}
		if field.Schema.Type == connect.Struct {
			flat = leaves(flat, value, field.Schema)
		} else {
			flat = append(flat, value)
		}
	}
	return flat
}
