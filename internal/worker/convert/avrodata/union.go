package avrodata

import (
	"fmt"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/schema/avro"
)

// chosen returns the one field that is set in a struct which stands for a union.
func chosen(union connect.Value) connect.Value {
	for i := range union.Len() {
		if branch := union.Index(i); !branch.IsNull() {
			return branch
		}
	}
	return connect.Value{}
}

// checkUnion refuses a struct that stands for a union and has more than one field set.
func checkUnion(union connect.Value) error {
	first := -1
	for i, field := range union.Schema().Fields {
		switch {
		case union.Index(i).IsNull():
		case first >= 0:
			return fmt.Errorf("the branches %q and %q of a union are both set, and only one can be stored", union.Schema().Fields[first].Name, field.Name)
		default:
			first = i
		}
	}
	return nil
}

// alike returns the first of a union's fields that shares a branch with s, or -1. Describe knows no
// symbols or sizes, so it gives an enum as a string and a fixed as bytes, and a union has each once.
func alike(fields []connect.Field, s *connect.Schema) int {
	if s.Type != connect.String && s.Type != connect.Bytes {
		return -1
	}
	return slices.IndexFunc(fields, func(f connect.Field) bool { return f.Schema.Type == s.Type })
}

// describedBranch returns the number of the branch that Describe gives for a union's field.
func describedBranch(union *connect.Schema, field int) (branch int64) {
	if first := alike(union.Fields, union.Fields[field].Schema); first >= 0 {
		field = first
	}
	for i := range field {
		if alike(union.Fields[:i], union.Fields[i].Schema) < 0 {
			branch++
		}
	}
	if union.Optional {
		branch++
	}
	return branch
}

// How well a value suits a type, where 0 is not at all.
const (
	withChange = iota + 1
	asItIs
	byMeaning // as a decimal of a fixed size, or by its name without the namespace
	byAlias   // or as a decimal of any size
	byFullName
)

func fit(v connect.Value, t *avro.Type) int {
	var own avro.Kind
	changed := false
	switch v.Type() {
	case connect.Null:
		own = avro.Null
	case connect.Bool:
		own = avro.Boolean
	case connect.Int8, connect.Int16, connect.Int32, connect.Date, connect.Time:
		own, changed = avro.Int, t.Kind == avro.Long || t.Kind == avro.Float || t.Kind == avro.Double
	case connect.Int64, connect.Timestamp:
		own, changed = avro.Long, t.Kind == avro.Float || t.Kind == avro.Double
	case connect.Float32:
		own, changed = avro.Float, t.Kind == avro.Double
	case connect.Float64:
		own = avro.Double
	case connect.String:
		own, changed = avro.String, t.Kind == avro.Enum
	case connect.Bytes, connect.Decimal:
		own, changed = avro.Bytes, t.Kind == avro.Fixed
	case connect.Array:
		own = avro.Array
	case connect.Map:
		own, changed = avro.Map, t.Kind == avro.Array
	case connect.Struct:
		own = avro.Record
	}
	if t.Kind != own && !changed || isOtherTime(v, t) {
		return 0
	}
	how := asItIs
	if changed {
		how = withChange
	}
	if v.Type() == connect.Decimal {
		if _, ok := storedScale(t); ok && changed {
			return byMeaning
		} else if ok {
			return byAlias
		}
	}
	if t.Name != "" && v.Schema().Name != "" {
		return max(how, nameFit(v.Schema().Name, t))
	}
	return how
}

func simpleName(full string) string { return full[strings.LastIndexByte(full, '.')+1:] }

// nameFit is fit for a named type that can hold the value. It is 0 if the names differ.
func nameFit(name string, t *avro.Type) int {
	switch {
	case name == t.Name:
		return byFullName
	case slices.Contains(t.Aliases, name), name == t.Props.Get("connect.name").Str():
		return byAlias
	case simpleName(name) == simpleName(t.Name):
		return byMeaning
	}
	return 0
}

// branchFor returns the branch of t that suits a value best, or t. If the value came in a struct
// that stands for a union, that is from.
func branchFor(v, from connect.Value, t *avro.Type) (*avro.Type, error) {
	branch, best, ties := t, 0, 0
	for _, candidate := range t.Branches {
		if n := fit(v, candidate); n > best {
			branch, best, ties = candidate, n, 0
		} else if n == best {
			ties++
		}
	}
	if branch.Kind != avro.Record || best > asItIs || ties == 0 {
		return branch, nil
	}
	// Any record would take the struct, and leave out the fields that it does not have.
	if branches := branchesOf(t); v.Schema().Name == "" && from.Len() == len(branches) {
		for i, branch := range branches {
			if !from.Index(i).IsNull() && branch.Kind == avro.Record {
				return branch, nil
			}
		}
	}
	named := func(b *avro.Type) bool { return !strings.HasPrefix(b.Name, defaultName) }
	unnamed := slices.DeleteFunc(slices.Clone(t.Branches), named)
	if v.Schema().Name == "" && slices.Equal(unnamed, []*avro.Type{branch}) || holdsAll(branch, v.Schema()) {
		return branch, nil
	}
	return nil, fmt.Errorf("the struct %q has the name of none of the registered union's records", v.Schema().Name)
}

// holdsAll reports whether a record has a place for each field of a struct.
func holdsAll(record *avro.Type, own *connect.Schema) bool {
	placed := make([]bool, len(own.Fields))
	for i := range record.Fields {
		if from := sourceOf(&record.Fields[i], record, own); from >= 0 {
			placed[from] = true
		}
	}
	return !slices.Contains(placed, false)
}
