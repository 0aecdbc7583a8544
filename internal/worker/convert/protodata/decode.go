package protodata

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/serde"
	"github.com/klamm-io/klamm/internal/worker/javatext"
	"github.com/klamm-io/klamm/internal/worker/logical"
	"github.com/klamm-io/klamm/internal/worker/memo"
)

// maxValues bounds what a record unfolds to, as two bytes can stand for a message of many fields.
const maxValues = 1 << 22

// Decoder returns what reads the records of a file's messages.
func Decoder(codec *serde.Codec) (func([]byte) (connect.Value, error), error) {
	var schemas memo.Table[protoreflect.FullName, *connect.Schema]
	return func(record []byte) (connect.Value, error) {
		datum, own, err := codec.Decode(record)
		if err != nil {
			return connect.Value{}, err
		}
		schema, err := schemas.Get(own.Descriptor().FullName(), func(protoreflect.FullName) (*connect.Schema, error) {
			return structOf(new(logical.Walk), own.Descriptor())
		})
		if err != nil {
			return connect.Value{}, err
		}
		return new(decoder).message(datum.(proto.Message).ProtoReflect(), schema)
	}, nil
}

type decoder struct{ values int }

func (d *decoder) count(values int) error {
	if d.values += values; d.values > maxValues {
		return fmt.Errorf("the record has more than %d values", maxValues)
	}
	return nil
}

func (d *decoder) message(m protoreflect.Message, s *connect.Schema) (v connect.Value, err error) {
	if err := d.count(len(s.Fields)); err != nil {
		return v, err
	}
	values := make([]connect.Value, len(s.Fields))
	for i, own := range s.Fields {
		if oneofs := m.Descriptor().Oneofs(); i >= oneofs.Len() || oneofs.Get(i).IsSynthetic() {
			values[i], err = d.field(m, m.Descriptor().Fields().ByName(protoreflect.Name(own.Name)), own.Schema)
		} else if field := m.WhichOneof(oneofs.Get(i)); field != nil {
			choices, place := make([]connect.Value, len(own.Schema.Fields)), own.Schema.FieldIndex(string(field.Name()))
			choices[place], err = d.field(m, field, own.Schema.Fields[place].Schema)
			values[i] = connect.StructValue(own.Schema, choices...)
		}
		if err != nil {
			return v, logical.InField(own.Name, err)
		}
	}
	return connect.StructValue(s, values...), nil
}

func (d *decoder) field(m protoreflect.Message, field protoreflect.FieldDescriptor, s *connect.Schema) (v connect.Value, err error) {
	switch {
	case field.IsMap():
		return d.mapping(m.Get(field).Map(), field, s)
	case field.IsList():
		return d.list(m.Get(field).List(), field, s)
	case field.HasPresence() && !m.Has(field) && !field.HasDefault():
		return v, nil
	}
	return d.single(m.Get(field), field, s)
}

func (d *decoder) mapping(m protoreflect.Map, field protoreflect.FieldDescriptor, s *connect.Schema) (_ connect.Value, err error) {
	entries := make([]connect.Entry, 0, m.Len())
	m.Range(func(key protoreflect.MapKey, value protoreflect.Value) bool {
		var entry connect.Entry
		if entry.Key, err = d.single(key.Value(), field.MapKey(), s.Key); err == nil {
			entry.Value, err = d.single(value, field.MapValue(), s.Elem)
		}
		entries = append(entries, entry)
		return err == nil
	})
	slices.SortFunc(entries, func(a, b connect.Entry) int { return strings.Compare(a.Key.String(), b.Key.String()) })
	return connect.MapValue(entries...), err
}

func (d *decoder) list(list protoreflect.List, field protoreflect.FieldDescriptor, s *connect.Schema) (v connect.Value, err error) {
	items, elem := make([]connect.Value, list.Len()), s.Elem
	if s.Type == connect.Map {
		elem = logical.EntrySchema(s)
	}
	for i := range items {
		if items[i], err = d.single(list.Get(i), field, elem); err != nil {
			return v, fmt.Errorf("item %d: %w", i, err)
		}
	}
	return logical.Collect(s, items), nil
}

func (d *decoder) single(value protoreflect.Value, field protoreflect.FieldDescriptor, s *connect.Schema) (connect.Value, error) {
	switch {
	case s.Type == connect.Struct:
		return d.message(value.Message(), s)
	case field.Message() != nil:
		return d.wellKnown(value.Message(), s)
	case field.Enum() != nil:
		if symbol := field.Enum().Values().ByNumber(value.Enum()); symbol != nil {
			return connect.StringValue(string(symbol.Name())), nil
		}
		return connect.StringValue(strconv.Itoa(int(value.Enum()))), nil
	case unsignedBits(field.Kind()) > 0:
		return connect.Int64Value(int64(value.Uint())), nil
	}
	switch s.Type {
	case connect.Bool:
		return connect.BoolValue(value.Bool()), nil
	case connect.Float32:
		return connect.Float32Value(float32(value.Float())), nil
	case connect.Float64:
		return connect.Float64Value(value.Float()), nil
	case connect.String:
		return connect.StringValue(value.String()), nil
	case connect.Bytes:
		return connect.BytesValue(value.Bytes()), nil
	}
	return logical.FromInt(s.Type, value.Int())
}

func (d *decoder) wellKnown(m protoreflect.Message, s *connect.Schema) (connect.Value, error) {
	fields := m.Descriptor().Fields()
	part := func(i int) int64 { return m.Get(fields.Get(i)).Int() }
	switch {
	case isWrapper(m.Descriptor()):
		return d.single(m.Get(fields.Get(0)), fields.Get(0), s)
	case s.Type == connect.Timestamp:
		return timestampOf(part(0), part(1))
	case s.Type == connect.Date:
		return dateOf(int(part(0)), time.Month(part(1)), int(part(2)))
	case s.Type == connect.Time:
		return timeOf(part(0), part(1), part(2), part(3))
	case part(2) > javatext.MaxDigits || part(2) < -javatext.MaxDigits:
		return connect.Value{}, fmt.Errorf("a decimal's scale of %d is beyond the limit of %d", part(2), javatext.MaxDigits)
	}
	digits := m.Get(fields.Get(0)).Bytes()
	if len(digits) == 0 {
		digits = []byte{0}
	}
	v, err := logical.FromBytes(digits, int(part(2)))
	if err != nil || s.Type == connect.String {
		return connect.StringValue(v.String()), err
	}
	// A few bytes with a scale far from the schema's unfold to many digits.
	const digitsAValue = 8
	shift := s.Scale - int(part(2))
	if err := d.count(max(shift, -shift) / digitsAValue); err != nil {
		return connect.Value{}, err
	}
	return logical.Rescale(v, s.Scale)
}
