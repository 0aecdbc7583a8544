package transform

import (
	"errors"
	"fmt"
	"strings"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/worker/memo"
)

type syntax struct {
	Syntax string `key:"field.syntax.version" default:"V1" oneof:"V1,V2" importance:"high" help:"With V2, dots lead into nested fields, and a name that has dots goes in backticks."`
}

// path leads from a struct or a map to a field inside it.
type path []string

func (s syntax) path(text string) (path, error) {
	if s.Syntax == "V1" {
		return path{text}, nil
	}
	var steps path
	for more := true; more; {
		var name string
		if !strings.HasPrefix(text, "`") {
			name, text, more = strings.Cut(text, ".")
			steps = append(steps, name)
			continue
		}
		// The closing backtick is the first before a dot or the end that has no backslash before it.
		end := 1
		for end < len(text) && (text[end] != '`' || text[end-1] == '\\' || end+1 < len(text) && text[end+1] != '.') {
			end++
		}
		if end == len(text) {
			return nil, errors.New("a backtick is not closed (as part of a name, it takes a backslash before it)")
		}
		steps = append(steps, strings.ReplaceAll(text[1:end], "\\`", "`"))
		text, more = strings.CutPrefix(text[end+1:], ".")
	}
	return steps, nil
}

// schemaIn returns the schema of the field.
func (p path) schemaIn(schema *connect.Schema) (*connect.Schema, error) {
	for _, name := range p {
		i := schema.FieldIndex(name)
		if i < 0 {
			return nil, noField(strings.Join(p, "."))
		}
		schema = schema.Fields[i].Schema
	}
	return schema, nil
}

// valueIn returns the field, which is null if anything on the way to it is.
func (p path) valueIn(v connect.Value, n nulls) (connect.Value, error) {
	for _, name := range p {
		if v.IsNull() {
			break
		}
		if err := hasFields(v); err != nil {
			return v, fmt.Errorf("looking for %q: %w", name, err)
		}
		if v, _ = v.Field(name); n.UseDefaults {
			v = v.OrDefault()
		}
	}
	return v, nil
}

type extractFieldConfig struct {
	Field string `key:"field,required" importance:"medium" help:"The field to keep."`
	nulls
	syntax

	steps path
}

func (c *extractFieldConfig) Validate() []connect.Problem {
	var err error
	c.steps, err = c.path(c.Field)
	return problem("field", err)
}

func newExtractField(c *extractFieldConfig) edit {
	return func(v connect.Value, _ *connect.Record, _ *connect.Origin) (connect.Value, error) {
		field, err := c.steps.valueIn(v, c.nulls)
		if err != nil || v.Schema() == nil {
			return field, err
		}
		schema, err := c.steps.schemaIn(v.Schema())
		if err != nil {
			return v, err
		}
		return field.WithSchema(schema), nil
	}
}

type valueToKeyConfig struct {
	Fields []string `key:"fields,required" help:"The fields of the value that make up the key."`
	nulls
	syntax

	paths []path
}

func (c *valueToKeyConfig) Validate() []connect.Problem {
	for _, field := range c.Fields {
		steps, err := c.path(field)
		if err != nil {
			return problem("fields", err)
		}
		c.paths = append(c.paths, steps)
	}
	return nil
}

func (c *valueToKeyConfig) keySchema(of *connect.Schema) (*connect.Schema, error) {
	fields := make([]connect.Field, len(c.paths))
	for i, steps := range c.paths {
		schema, err := steps.schemaIn(of)
		if err != nil {
			return nil, err
		}
		fields[i] = connect.Field{Name: c.Fields[i], Schema: schema}
	}
	return structLike(&connect.Schema{}, fields)
}

func newValueToKey(c *valueToKeyConfig) step {
	var known memo.Table[*connect.Schema, *connect.Schema]
	return func(r *connect.Record, _ *connect.Origin) (_ bool, err error) {
		if err := hasFields(r.Value); err != nil {
			return false, err
		}
		fields := make([]connect.Value, len(c.paths))
		for i, steps := range c.paths {
			if fields[i], err = steps.valueIn(r.Value, c.nulls); err != nil {
				return false, err
			}
		}
		if r.Value.Schema() == nil {
			key := make(entries, 0, len(fields))
			for i, field := range fields {
				key = key.put(c.Fields[i], field)
			}
			r.Key = key.hashOrdered(len(fields))
			return true, nil
		}
		schema, err := known.Get(r.Value.Schema(), c.keySchema)
		if err != nil {
			return false, err
		}
		r.Key = connect.StructValue(schema, fields...)
		return true, r.Key.Check()
	}
}

type hoistFieldConfig struct {
	Field string `key:"field,required" importance:"medium" help:"The name of the one field."`
}

func newHoistField(c *hoistFieldConfig) edit {
	var known memo.Table[*connect.Schema, *connect.Schema]
	return func(v connect.Value, _ *connect.Record, _ *connect.Origin) (connect.Value, error) {
		if v.Schema() == nil {
			return connect.MapValue(connect.Pair(c.Field, v)), nil
		}
		schema, _ := known.Get(v.Schema(), func(inner *connect.Schema) (*connect.Schema, error) {
			return &connect.Schema{Type: connect.Struct, Fields: []connect.Field{{Name: c.Field, Schema: inner}}}, nil
		})
		return connect.StructValue(schema, v), nil
	}
}
