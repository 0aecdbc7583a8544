package jsonschemadata

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/schema/jsonschema"
	"github.com/klamm-io/klamm/internal/schema/jsontree"
	"github.com/klamm-io/klamm/internal/serde"
	"github.com/klamm-io/klamm/internal/worker/convert/jsondata"
	"github.com/klamm-io/klamm/internal/worker/logical"
)

// headerBytes is the magic byte and the schema's id.
const headerBytes = 5

// Decoder returns what reads the records of a schema. If Connect's schemas cannot say what that
// one does, the records are read whole, with none. So is a record with a member that the schema
// describes and its struct has no field for.
func Decoder(codec *serde.Codec) (func([]byte) (connect.Value, error), error) {
	document := codec.Schema().JSON()
	schema := (&mapper{document: document}).schema(document.Tree())
	reader := jsondata.Reader{KeepNulls: true, FillRequired: true, Matters: describedMembers(document, schema)}
	return func(record []byte) (connect.Value, error) {
		v, err := reader.Read(record[headerBytes:], schema)
		if errors.Is(err, jsondata.ErrNoField) {
			return reader.Read(record[headerBytes:], nil)
		}
		return v, err
	}, nil
}

// mapper's methods return nil for what has no counterpart.
type mapper struct {
	logical.Walk
	document *jsonschema.Schema
}

func (m *mapper) schema(n *jsontree.Node) (s *connect.Schema) {
	defer m.Leave()
	if m.Enter() != nil || !n.Is(jsontree.Object) {
		return nil
	}
	switch choices := cmp.Or(n.Get("oneOf"), n.Get("anyOf")); {
	case n.Get("allOf") != nil || n.Get("patternProperties") != nil || n.Get("prefixItems") != nil:
	case n.Get("$ref") != nil:
		s = m.schema(m.document.Target(n))
	case choices == nil:
		s = m.typed(n)
	case n.Get("properties") == nil:
		others := slices.DeleteFunc(slices.Clone(choices.Children), func(c jsontree.Node) bool { return c.Get("type").Str() == "null" })
		if len(others) != 1 {
			return nil
		}
		// The references of a document are known by the addresses of its own nodes.
		only := slices.IndexFunc(choices.Children, func(c jsontree.Node) bool { return c.Get("type").Str() != "null" })
		if s = m.schema(&choices.Children[only]); s != nil && len(choices.Children) > 1 {
			s.Optional = true
		}
	}
	if fallback := n.Get("default"); s != nil && fallback != nil {
		// A default is only a note, and need not fit.
		if v, err := new(jsondata.Reader).Read(fallback.Append(nil), s); err == nil {
			s.Default = v
		}
	}
	return s
}

// typeName returns the one type that a schema allows beside null, or "".
func typeName(n *jsontree.Node) (name string, nullable bool) {
	var names []string
	switch typ, symbols := n.Get("type"), n.Get("enum"); {
	case typ.Is(jsontree.String):
		names = []string{typ.Text}
	case typ.Is(jsontree.Array):
		for _, c := range typ.Children {
			names = append(names, c.Text)
		}
	case symbols.Is(jsontree.Array):
		for _, c := range symbols.Children {
			names = append(names, c.Kind.String())
		}
	case n.Get("properties") != nil:
		names = []string{"object"}
	}
	nullable = slices.Contains(names, "null")
	if names = slices.Compact(slices.DeleteFunc(names, func(name string) bool { return name == "null" })); len(names) == 1 {
		name = names[0]
	}
	return name, nullable
}

func (m *mapper) typed(n *jsontree.Node) *connect.Schema {
	name, nullable := typeName(n)
	s := &connect.Schema{Optional: nullable, Name: n.Get("title").Str(), Doc: n.Get("description").Str()}
	own := n.Get("connect.type").Str()
	switch name {
	case "array":
		if s.Type, s.Elem = connect.Array, m.schema(n.Get("items")); s.Elem == nil {
			return nil
		}
		if entry := s.Elem; own == "map" && len(entry.Fields) == 2 && entry.FieldIndex("key") >= 0 && entry.FieldIndex("value") >= 0 {
			s.Type, s.Key, s.Elem = connect.Map, entry.Fields[entry.FieldIndex("key")].Schema, entry.Fields[entry.FieldIndex("value")].Schema
		}
	case "object":
		if !m.object(n, s) {
			return nil
		}
	default:
		s.Type = map[string]connect.Type{"boolean": connect.Bool, "string": connect.String, "integer": connect.Int64, "number": connect.Float64}[name]
		for typ := connect.Int8; typ <= connect.Bytes && s.Type != connect.Null; typ++ {
			if typ.String() == own {
				s.Type = typ
			}
		}
	}
	if s.Type == connect.Null || jsondata.ReadNotes(s, n.Get("connect.version"), n.Get("connect.parameters")) != nil || logical.Raise(s) != nil {
		return nil
	}
	return s
}

func (m *mapper) object(n *jsontree.Node, s *connect.Schema) bool {
	properties := n.Get("properties")
	if !properties.Is(jsontree.Object) {
		s.Type, s.Key, s.Elem = connect.Map, &connect.Schema{Type: connect.String}, m.schema(n.Get("additionalProperties"))
		return s.Elem != nil
	}
	s.Type = connect.Struct
	required, places := map[string]bool{}, map[string]int{}
	if list := n.Get("required"); list != nil {
		for _, name := range list.Children {
			required[name.Text] = true
		}
	}
	for i := range properties.Children {
		property := &properties.Children[i]
		field := m.schema(property)
		if field == nil {
			return false
		}
		// A schema that a converter wrote has no list "required": there, null is a choice of its own.
		if index := property.Get("connect.index"); index != nil {
			places[property.Name], _ = strconv.Atoi(index.Text)
		} else if !required[property.Name] {
			field.Optional = true
		}
		s.Fields = append(s.Fields, connect.Field{Name: property.Name, Schema: field})
	}
	slices.SortStableFunc(s.Fields, func(a, b connect.Field) int { return cmp.Compare(places[a.Name], places[b.Name]) })
	return true
}
