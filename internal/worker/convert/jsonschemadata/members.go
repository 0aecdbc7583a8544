package jsonschemadata

import (
	"cmp"
	"slices"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/schema/jsonschema"
	"github.com/klamm-io/klamm/internal/schema/jsontree"
	"github.com/klamm-io/klamm/internal/worker/logical"
)

// overlay lays a document over one of Connect's schemas.
type overlay struct {
	logical.Walk
	document *jsonschema.Schema
	// visit gets each struct with each subschema that may apply to it. A map stands for its entries.
	visit func(n *jsontree.Node, s *connect.Schema)
	// cut is set if the document was too large to be walked to its end.
	cut bool
}

func (o *overlay) part(n *jsontree.Node, s *connect.Schema) {
	if s != nil && s.Type >= connect.Array && s.Type <= connect.Struct {
		o.walk(n, s, s)
	}
}

func (o *overlay) walk(n *jsontree.Node, s, owner *connect.Schema) {
	if !n.Is(jsontree.Object) {
		return
	}
	defer o.Leave()
	if o.Enter() != nil {
		o.cut = true
		return
	}
	for _, inner := range [...]*jsontree.Node{o.document.Target(n), n.Get("then"), n.Get("else")} {
		o.walk(inner, s, owner)
	}
	for _, key := range [...]string{"allOf", "anyOf", "oneOf", "dependencies", "dependentSchemas"} {
		inner := partsOf(n.Get(key))
		for i := range inner {
			o.walk(&inner[i], s, owner)
		}
	}
	switch s.Type {
	case connect.Array:
		o.part(n.Get("items"), s.Elem)
	case connect.Map:
		o.part(n.Get("additionalProperties"), s.Elem)
		o.walk(n.Get("items"), logical.EntrySchema(s), s)
	default:
		o.visit(n, owner)
		for _, field := range s.Fields {
			o.part(memberOf(n, field.Name), field.Schema)
		}
	}
}

func partsOf(n *jsontree.Node) []jsontree.Node {
	if n == nil {
		return nil
	}
	return n.Children
}

// memberOf returns the subschema for an object's member, or nil.
func memberOf(n *jsontree.Node, name string) *jsontree.Node {
	if named := n.Get("properties").Get(name); named != nil || n.Get("patternProperties") != nil {
		return named
	}
	return n.Get("additionalProperties")
}

// describedMembers returns what reports whether a document describes a member of one of the
// structs in root.
func describedMembers(document *jsonschema.Schema, root *connect.Schema) func(*connect.Schema, string) bool {
	open, lists := map[*connect.Schema]bool{}, map[*connect.Schema][]*jsontree.Node{}
	o := overlay{document: document, visit: func(n *jsontree.Node, s *connect.Schema) {
		if properties := n.Get("properties"); properties != nil {
			lists[s] = append(lists[s], properties)
		}
		others := cmp.Or(n.Get("additionalProperties"), n.Get("unevaluatedProperties"))
		freeForm := s.Type == connect.Struct && len(s.Fields) == 0 && (others.True() || others.Is(jsontree.Object))
		if freeForm || len(partsOf(others))+len(partsOf(n.Get("patternProperties"))) > 0 {
			open[s] = true
		}
	}}
	o.part(document.Tree(), root)
	return func(s *connect.Schema, name string) bool {
		return o.cut || open[s] || slices.ContainsFunc(lists[s], func(list *jsontree.Node) bool { return list.Get(name) != nil })
	}
}
