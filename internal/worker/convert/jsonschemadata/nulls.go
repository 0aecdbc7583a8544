package jsonschemadata

import (
	"slices"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/schema/jsonschema"
	"github.com/klamm-io/klamm/internal/schema/jsontree"
)

// place is a struct's field.
type place struct {
	of    *connect.Schema
	field int
}

// refusedNulls returns the optional fields in root for which a document does not allow null.
func refusedNulls(document *jsonschema.Schema, root *connect.Schema) map[place]bool {
	refused, o := map[place]bool{}, &overlay{document: document}
	o.visit = func(n *jsontree.Node, s *connect.Schema) {
		for i, field := range s.Fields {
			if field.Schema != nil && field.Schema.Optional && o.refusesNull(memberOf(n, field.Name)) {
				refused[place{s, i}] = true
			}
		}
	}
	o.part(document.Tree(), root)
	return refused
}

func (o *overlay) refusesNull(n *jsontree.Node) bool {
	if !n.Is(jsontree.Object) {
		return n != nil && !n.True()
	}
	defer o.Leave()
	if o.Enter() != nil {
		return false
	}
	_, nullable := typeName(n)
	if only := n.Get("const"); only != nil && !only.Is(jsontree.Null) || !nullable && (n.Get("type") != nil || n.Get("enum") != nil) {
		return true
	}
	refusing := func(key string) (count, of int) {
		parts := partsOf(n.Get(key))
		for i := range parts {
			if o.refusesNull(&parts[i]) {
				count++
			}
		}
		return count, len(parts)
	}
	return o.refusesNull(o.document.Target(n)) || slices.ContainsFunc([]string{"allOf", "anyOf", "oneOf"}, func(key string) bool {
		count, of := refusing(key)
		return count > 0 && (count == of || key == "allOf")
	})
}
