package jsondata

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/worker/logical"
)

// MaxValues bounds the values that one record unfolds to, as {} may stand for a thousand nulls.
const MaxValues = 1 << 22

// keptParts is the most room that one large record leaves a Reader with.
const keptParts = 4096

// ErrNoField is the error for a member that matters and would be lost.
var ErrNoField = errors.New("the struct has no such field")

// Reader reads values. It serves one goroutine.
type Reader struct {
	// KeepNulls leaves null where the schema has a default.
	KeepNulls bool
	// FillRequired limits KeepNulls to what is optional.
	FillRequired bool
	// Matters, if set, reports whether a member that a struct or a map's entry has no field for
	// gives ErrNoField. Others are passed over.
	Matters func(of *connect.Schema, member string) bool

	scanner
	values int
	// The parts of the arrays and maps that are being read, innermost last.
	items   []connect.Value
	entries []connect.Entry
}

// asString views bytes that will never change.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func (r *Reader) start(text string) {
	r.scanner, r.values = scanner{text: strings.TrimPrefix(text, "\uFEFF")}, 0
	r.items, r.entries = r.items[:0], r.entries[:0]
	if cap(r.items)+cap(r.entries) > keptParts {
		r.items, r.entries = nil, nil
	}
}

// Read reads a JSON text as a value of a schema, or of none. Nothing at all is null. The value
// points into data.
func (r *Reader) Read(data []byte, schema *connect.Schema) (connect.Value, error) {
	return r.read(asString(data), schema)
}

func (r *Reader) read(text string, schema *connect.Schema) (connect.Value, error) {
	if r.start(text); r.end() == nil {
		return r.null(schema)
	}
	v, err := r.value(schema)
	if err != nil {
		return v, err
	}
	return v.WithSchema(schema), r.end()
}

func (r *Reader) count(values int) error {
	if r.values += values; r.values > MaxValues {
		return fmt.Errorf("the record has more than %d values", MaxValues)
	}
	return nil
}

func (r *Reader) null(schema *connect.Schema) (connect.Value, error) {
	null := connect.Value{}.WithSchema(schema)
	switch {
	case schema == nil:
	case (!r.KeepNulls || r.FillRequired && !schema.Optional) && !schema.Default.IsNull():
		return null.OrDefault(), nil
	case !schema.Optional:
		return null, missing(schema)
	}
	return null, nil
}

func missing(schema *connect.Schema) error {
	return fmt.Errorf("null where the schema requires %s", schema.Type)
}

func (r *Reader) value(schema *connect.Schema) (v connect.Value, err error) {
	c := r.peek()
	if c == 'n' {
		if err := r.word("null"); err != nil {
			return v, err
		}
		return r.null(schema)
	}
	want := connect.Null
	if schema != nil {
		want = schema.Type
	}
	switch c {
	case '"':
		return r.fromString(want, schema)
	case 't', 'f':
		if want == connect.Null || want == connect.Bool {
			b, err := r.boolean()
			return connect.BoolValue(b), err
		}
	case '{':
		switch {
		case want == connect.Null:
			return r.object(nil)
		case want == connect.Struct:
			return r.structure(schema, schema)
		case want == connect.Map && schema.Key.Type == connect.String:
			return r.object(schema.Elem)
		}
	case '[':
		switch want {
		case connect.Null:
			return r.array(nil)
		case connect.Array:
			return r.array(schema.Elem)
		case connect.Map:
			return r.pairs(schema)
		}
	default:
		return r.fromNumber(want, schema)
	}
	return v, r.mismatch(want)
}

func (r *Reader) fromString(want connect.Type, schema *connect.Schema) (v connect.Value, err error) {
	start := r.at
	text, err := r.string()
	if err != nil {
		return v, err
	}
	switch want {
	case connect.Null, connect.String:
		return connect.StringValue(text), nil
	case connect.Bytes, connect.Decimal:
		b, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return v, fmt.Errorf("a string that is not base64 where the schema has %s", want)
		}
		if want == connect.Decimal {
			return logical.FromBytes(b, schema.Scale)
		}
		return connect.BytesValue(b), nil
	case connect.Float32, connect.Float64:
		if text == "NaN" || text == "Infinity" || text == "-Infinity" {
			return float(want, text)
		}
	}
	r.at = start
	return v, r.mismatch(want)
}

func float(typ connect.Type, text string) (connect.Value, error) {
	if typ == connect.Float32 {
		f, err := strconv.ParseFloat(text, 32)
		return connect.Float32Value(float32(f)), outOfRange(err, text, typ)
	}
	f, err := strconv.ParseFloat(text, 64)
	return connect.Float64Value(f), outOfRange(err, text, connect.Float64)
}

func outOfRange(err error, text string, typ connect.Type) error {
	if err != nil {
		return fmt.Errorf("%.40s is out of range for %s", text, typ)
	}
	return nil
}

func (r *Reader) fromNumber(want connect.Type, schema *connect.Schema) (v connect.Value, err error) {
	start := r.at
	text, whole, err := r.number()
	if err != nil {
		return v, err
	}
	switch want {
	case connect.Null:
		if !whole {
			return float(connect.Float64, text)
		}
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return connect.Int64Value(n), nil
		}
		return connect.ParseDecimal(text)
	case connect.Float32, connect.Float64:
		return float(want, text)
	case connect.Decimal:
		return r.decimal(text, schema.Scale)
	case connect.Int8, connect.Int16, connect.Int32, connect.Int64, connect.Date, connect.Time, connect.Timestamp:
		if !whole {
			if v, err = r.decimal(text, 0); err != nil {
				return v, fmt.Errorf("%.40s where the schema has %s", text, want)
			}
			text = v.String()
		}
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return v, outOfRange(err, text, want)
		}
		return logical.FromInt(want, n)
	}
	r.at = start
	return v, r.mismatch(want)
}

func (r *Reader) decimal(text string, scale int) (connect.Value, error) {
	const digitsAValue = 8
	v, err := connect.ParseDecimal(text)
	if err != nil {
		return v, err
	}
	// A few bytes such as 1e9999 unfold to many digits.
	_, own := v.Decimal()
	if err := r.count(max(scale-own, own-scale) / digitsAValue); err != nil {
		return v, err
	}
	return logical.Rescale(v, scale)
}

func (r *Reader) array(elem *connect.Schema) (v connect.Value, err error) {
	base := len(r.items)
	for first := true; ; first = false {
		more, err := r.next(first, ']')
		if !more {
			items := slices.Clone(r.items[base:])
			r.items = r.items[:base]
			return connect.ArrayValue(items...), err
		}
		if v, err = r.part(elem); err != nil {
			return v, within(elem, err, "item %d", len(r.items)-base)
		}
		r.items = append(r.items, v)
	}
}

func (r *Reader) part(schema *connect.Schema) (connect.Value, error) {
	if err := r.count(1); err != nil {
		return connect.Value{}, err
	}
	return r.value(schema)
}

// within says where a value did not fit its schema. Without a schema, errors give the byte.
func within[P int | string](schema *connect.Schema, err error, format string, place P) error {
	if schema == nil {
		return err
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, place), err)
}

func (r *Reader) object(elem *connect.Schema) (v connect.Value, err error) {
	base := len(r.entries)
	for first := true; ; first = false {
		name, more, err := r.member(first)
		if !more {
			return r.takeMap(base), err
		}
		if v, err = r.part(elem); err != nil {
			return v, within(elem, err, "entry %.40q", name)
		}
		r.entries = append(r.entries, connect.Pair(name, v))
	}
}

func (r *Reader) pairs(schema *connect.Schema) (v connect.Value, err error) {
	base := len(r.entries)
	for first := true; ; first = false {
		more, err := r.next(first, ']')
		if !more {
			return r.takeMap(base), err
		}
		entry, err := r.pair(schema)
		if err != nil {
			return v, within(schema, err, "entry %d", len(r.entries)-base)
		}
		r.entries = append(r.entries, entry)
	}
}

// pair reads an entry as [key,value] or as {"key":…,"value":…}.
func (r *Reader) pair(schema *connect.Schema) (connect.Entry, error) {
	const shape = "a map's entry is an array of a key and a value"
	if c := r.peek(); c == '{' {
		v, err := r.structure(logical.EntrySchema(schema), schema)
		if err != nil {
			return connect.Entry{}, err
		}
		return connect.Entry{Key: v.Index(0), Value: v.Index(1)}, nil
	} else if c != '[' {
		return connect.Entry{}, errors.New(shape)
	}
	var pair [2]connect.Value
	for i, part := range [...]*connect.Schema{schema.Key, schema.Elem, nil} {
		more, err := r.next(i == 0, ']')
		if err == nil && more != (part != nil) {
			err = errors.New(shape)
		}
		if err == nil && more {
			pair[i], err = r.part(part)
		}
		if err != nil {
			return connect.Entry{}, err
		}
	}
	return connect.Entry{Key: pair[0], Value: pair[1]}, nil
}

// takeMap makes a map of the entries from base on. Of two with one key, the later value counts.
func (r *Reader) takeMap(base int) connect.Value {
	const searchedUpTo = 24
	read := r.entries[base:]
	r.entries = r.entries[:base]
	entries := make([]connect.Entry, 0, len(read))
	var places map[string]int
	if len(read) > searchedUpTo {
		places = make(map[string]int, len(read))
	}
	for i := range read {
		entry, place := &read[i], len(entries)
		if places == nil {
			for place = 0; place < len(entries) && !entries[place].Key.Equal(entry.Key); {
				place++
			}
		} else if known, ok := places[identity(entry.Key)]; ok {
			place = known
		} else {
			places[identity(entry.Key)] = place
		}
		if place == len(entries) {
			entries = entries[:place+1]
		}
		entries[place] = *entry
	}
	return connect.MapValue(entries...)
}

func identity(key connect.Value) string {
	if key.Type() == connect.String {
		return key.String()
	}
	return "\xff" + string(key.AppendJSON(nil)) // no string that was read has this byte
}

// structure reads a struct. Its owner is itself, or the map of which it is an entry.
func (r *Reader) structure(schema, owner *connect.Schema) (v connect.Value, err error) {
	if err := r.count(len(schema.Fields)); err != nil {
		return v, err
	}
	fields := make([]connect.Value, len(schema.Fields))
	for first, next := true, 0; ; first = false {
		name, more, err := r.member(first)
		if err != nil {
			return v, err
		}
		if !more {
			break
		}
		i := next
		if i == len(fields) || schema.Fields[i].Name != name {
			i = schema.FieldIndex(name)
		}
		switch {
		case i >= 0:
			fields[i], err = r.value(schema.Fields[i].Schema)
			next = i + 1
		case r.Matters != nil && r.Matters(owner, name):
			err = ErrNoField
		default:
			_, err = r.skip()
		}
		if err != nil {
			return v, within(schema, err, "field %.80q", name)
		}
	}
	for i := range fields {
		if fields[i].IsNull() {
			if fields[i], err = r.null(schema.Fields[i].Schema); err != nil {
				return v, within(schema, err, "field %.80q", schema.Fields[i].Name)
			}
		}
	}
	return connect.StructValue(schema, fields...), nil
}
