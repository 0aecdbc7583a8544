// Package avrodata maps between Connect's data and Avro's, in the layout of Confluent's converter.
package avrodata

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/worker/convert/jsondata"
	"github.com/klamm-io/klamm/internal/worker/javatext"
	"github.com/klamm-io/klamm/internal/worker/logical"
)

const (
	namespace   = "io.confluent.connect.avro"
	defaultName = namespace + ".ConnectDefault"
	entryName   = namespace + ".MapEntry"
	// unionName is that of a struct with a field for each branch of a union.
	unionName = namespace + ".Union"
	// defaultPrecision is written for a decimal whose schema gives none.
	defaultPrecision = 64
)

// describer writes one Avro schema.
type describer struct {
	logical.Walk
	text    []byte
	records map[string]*connect.Schema
	// made counts the records that needed a name made up, by the stem of that.
	made map[string]int
}

// Describe returns the Avro schema for one of Connect's.
func Describe(s *connect.Schema) (string, error) {
	if s == nil {
		return "", errors.New("the record has no schema, which Avro needs: use a source that gives one, or the JSON converter")
	}
	d := describer{records: map[string]*connect.Schema{}, made: map[string]int{}}
	err := d.schema(s)
	return string(d.text), err
}

func (d *describer) add(text string) { d.text = append(d.text, text...) }

func (d *describer) member(name, value string) {
	d.text = javatext.AppendJSONString(fmt.Appendf(d.text, `,%q:`, name), value)
}

func (d *describer) schema(s *connect.Schema) error {
	defer d.Leave()
	switch err := d.Enter(); {
	case err != nil:
		return err
	case s == nil:
		return errors.New("a part of the schema has no type")
	case s.Name == unionName:
		return d.union(s)
	case !s.Optional:
		return d.required(s)
	}
	// A union's default is of its first branch.
	before, after := `["null",`, `]`
	if !s.Default.IsNull() {
		before, after = `[`, `,"null"]`
	}
	d.add(before)
	defer d.add(after)
	return d.required(s)
}

func (d *describer) union(s *connect.Schema) error {
	d.add("[")
	if s.Optional {
		d.add(`"null",`)
	}
	for i, branch := range s.Fields {
		own := branch.Schema
		switch before, after := alike(s.Fields[:i], own), alike(s.Fields[i+1:], own); {
		case before >= 0:
			continue
		case after >= 0:
			own = &connect.Schema{Type: own.Type}
		}
		if err := d.required(own); err != nil {
			return err
		}
		d.add(",")
	}
	d.text[len(d.text)-1] = ']'
	return nil
}

func stringKeys(s *connect.Schema) bool {
	return s.Key != nil && s.Key.Type == connect.String && !s.Key.Optional
}

func (d *describer) required(s *connect.Schema) (err error) {
	plain, start := logical.Lower(s), len(d.text)
	kind := map[connect.Type]string{
		connect.Bool: "boolean", connect.Int8: "int", connect.Int16: "int", connect.Int32: "int", connect.Int64: "long",
		connect.Float32: "float", connect.Float64: "double", connect.String: "string", connect.Bytes: "bytes",
	}[plain.Type]
	switch {
	case s.Type == connect.Struct:
		return d.record(s, defaultName)
	case s.Type == connect.Array:
		d.add(`{"type":"array","items":`)
		err = d.schema(s.Elem)
	case s.Type == connect.Map && stringKeys(s):
		d.add(`{"type":"map","values":`)
		err = d.schema(s.Elem)
	case s.Type == connect.Map:
		d.add(`{"type":"array","items":`)
		err = d.record(logical.EntrySchema(s), entryName)
	default:
		d.add(`{"type":"` + kind + `"`)
	}
	if s.Type == connect.Decimal {
		precision := max(defaultPrecision, s.Scale)
		if text, ok := s.Parameter(logical.PrecisionParameter); ok {
			precision, err = strconv.Atoi(text)
		}
		d.text = fmt.Appendf(d.text, `,"scale":%d,"precision":%d`, s.Scale, precision)
	}
	bare := len(d.text)
	if d.notes(s); kind != "" && len(d.text) == bare {
		d.text = strconv.AppendQuote(d.text[:start], kind)
		return nil
	}
	d.add("}")
	return err
}

// notes appends what Avro itself has no place for.
func (d *describer) notes(s *connect.Schema) {
	plain := logical.Lower(s)
	if plain.Doc != "" {
		d.member("connect.doc", plain.Doc)
	}
	if plain.Version != 0 {
		d.text = fmt.Appendf(d.text, `,"connect.version":%d`, plain.Version)
	}
	d.text = jsondata.AppendParameters(d.text, "connect.parameters", &plain)
	if !s.Default.IsNull() {
		d.add(`,"connect.default":`)
		d.fallback(logical.Default(s))
	}
	if plain.Name != "" {
		d.member("connect.name", plain.Name)
	}
	switch s.Type {
	case connect.Int8, connect.Int16:
		d.member("connect.type", s.Type.String())
	case connect.Decimal, connect.Date:
		d.member("logicalType", s.Type.String())
	case connect.Time, connect.Timestamp:
		d.member("logicalType", s.Type.String()+"-millis")
	}
}

func (d *describer) record(s *connect.Schema, stem string) error {
	name := s.Name
	if name == "" {
		if d.made[stem]++; d.made[stem] > 1 {
			name = strconv.Itoa(d.made[stem])
		}
		name = stem + name
	}
	dot := strings.LastIndexByte(name, '.')
	if earlier := d.records[name]; earlier != nil {
		if !(&connect.Schema{Fields: earlier.Fields}).Equal(&connect.Schema{Fields: s.Fields}) {
			return fmt.Errorf("two different structs are named %s", name)
		}
		d.text = javatext.AppendJSONString(d.text, name)
		return nil
	}
	d.records[name] = s
	d.add(`{"type":"record"`)
	d.member("name", name[dot+1:])
	d.member("namespace", name[:max(dot, 0)])
	d.add(`,"fields":[`)
	for i, field := range s.Fields {
		if i > 0 {
			d.add(",")
		}
		d.text = javatext.AppendJSONString(append(d.text, `{"name":`...), field.Name)
		d.add(`,"type":`)
		if err := d.schema(field.Schema); err != nil {
			return logical.InField(field.Name, err)
		}
		if field.Schema.Optional || !field.Schema.Default.IsNull() {
			d.add(`,"default":`)
			d.fallback(logical.Default(field.Schema))
		}
		d.add("}")
	}
	if d.add("]"); stem == entryName && name != entryName {
		d.member("connect.internal.type", "MapEntry")
	}
	d.notes(s)
	d.add("}")
	return nil
}

// fallback appends a value as Avro writes defaults: bytes are the characters with those numbers.
func (d *describer) fallback(v connect.Value) {
	switch v = v.OrDefault(); v.Type() {
	case connect.Decimal:
		d.fallback(connect.BytesValue(logical.AppendBytes(nil, v)))
	case connect.Bytes:
		var text strings.Builder
		for _, b := range v.Bytes() {
			text.WriteRune(rune(b))
		}
		d.text = javatext.AppendJSONString(d.text, text.String())
	case connect.Array, connect.Struct, connect.Map:
		d.fallbackParts(v)
	default:
		d.text = v.AppendJSON(d.text)
	}
}

func (d *describer) fallbackParts(v connect.Value) {
	if v.Schema().Name == unionName {
		d.fallback(chosen(v))
		return
	}
	brackets := "{}"
	if v.Type() == connect.Array || v.Type() == connect.Map && !stringKeys(v.Schema()) {
		brackets = "[]"
	}
	d.add(brackets[:1])
	for i := range v.Len() {
		if i > 0 {
			d.add(",")
		}
		if v.Type() == connect.Struct {
			d.text = append(javatext.AppendJSONString(d.text, v.Schema().Fields[i].Name), ':')
		}
		if v.Type() != connect.Map {
			d.fallback(v.Index(i))
		} else if key, value := v.Entry(i); brackets == "{}" {
			d.text = append(key.AppendJSON(d.text), ':')
			d.fallback(value)
		} else {
			d.fallback(connect.StructValue(logical.EntrySchema(v.Schema()), key, value))
		}
	}
	d.add(brackets[1:])
}
