package protodata

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/serde"
	"github.com/klamm-io/klamm/internal/worker/logical"
)

// Encode appends a struct as the codec's message, which need not be the one that Describe gave:
// fields go by name.
func Encode(dst []byte, codec *serde.Codec, v connect.Value, keepNulls bool) ([]byte, error) {
	message := dynamicpb.NewMessage(codec.Descriptor())
	if err := (encoder{keepNulls}).fill(message, v); err != nil {
		return nil, err
	}
	return codec.Encode(dst, message)
}

type encoder struct{ keepNulls bool }

func (e encoder) orDefault(v connect.Value) connect.Value {
	if e.keepNulls && v.Schema().Optional {
		return v
	}
	return v.OrDefault()
}

func (e encoder) fill(m protoreflect.Message, v connect.Value) (err error) {
	var defaults []protoreflect.FieldDescriptor // those of a oneof that hold only a default
	for i, own := range v.Schema().Fields {
		value, field := e.orDefault(v.Index(i)), m.Descriptor().Fields().ByName(protoreflect.Name(own.Name))
		switch {
		case value.IsNull():
		case field != nil && oneofOf(field) != nil:
			switch other := m.WhichOneof(oneofOf(field)); {
			case other == nil || slices.Contains(defaults, other):
				if err = e.set(m, field, value); v.Index(i).IsNull() {
					defaults = append(defaults, field)
				}
			case !v.Index(i).IsNull():
				err = fmt.Errorf("%s of the same oneof is set too, and only one can be stored", other.Name())
			}
		case field != nil:
			err = e.set(m, field, value)
		case strings.HasPrefix(own.Schema.Name, unionPrefix) && value.Type() == connect.Struct:
			err = e.fill(m, value)
		default:
			err = errors.New("the registered message has no such field")
		}
		if err != nil {
			return logical.InField(own.Name, err)
		}
	}
	return nil
}

func (e encoder) set(m protoreflect.Message, field protoreflect.FieldDescriptor, v connect.Value) error {
	if !field.IsList() && !field.IsMap() {
		value, err := e.single(field, v)
		if err == nil {
			m.Set(field, value)
		}
		return err
	}
	if v.Type() != connect.Map && (v.Type() != connect.Array || field.IsMap()) {
		return fmt.Errorf("%s does not fit a repeated field", v.Type())
	}
	item := logical.Items(v)
	for i := range v.Len() {
		value, err := e.single(field, item(i).OrDefault())
		switch {
		case err != nil:
			return fmt.Errorf("item %d: %w", i, err)
		case field.IsList():
			m.Mutable(field).List().Append(value)
		case field.MapValue().Message() != nil:
			m.Mutable(field).Map().Set(value.Message().Get(field.MapKey()).MapKey(), value.Message().Mutable(field.MapValue()))
		default:
			m.Mutable(field).Map().Set(value.Message().Get(field.MapKey()).MapKey(), value.Message().Get(field.MapValue()))
		}
	}
	return nil
}

func (e encoder) single(field protoreflect.FieldDescriptor, v connect.Value) (protoreflect.Value, error) {
	want, have := plainType(field.Kind()), v.Type()
	integer := have >= connect.Int8 && have <= connect.Int64
	switch unsigned := unsignedBits(field.Kind()); {
	case field.Message() != nil && !v.IsNull():
		m := dynamicpb.NewMessage(field.Message())
		return protoreflect.ValueOfMessage(m), e.message(m, v)
	case field.Enum() != nil && have == connect.String:
		if symbol := field.Enum().Values().ByName(protoreflect.Name(v.String())); symbol != nil {
			return protoreflect.ValueOfEnum(symbol.Number()), nil
		}
		return protoreflect.Value{}, fmt.Errorf("%.40q is not in the enum %s", v, field.Enum().Name())
	case integer && unsigned == 64:
		if v.Int() >= 0 || have == connect.Int64 {
			return protoreflect.ValueOfUint64(uint64(v.Int())), nil
		}
	case integer && unsigned == 32:
		if v.Int() >= 0 && v.Int() <= math.MaxUint32 {
			return protoreflect.ValueOfUint32(uint32(v.Int())), nil
		}
	case integer && want == connect.Int64:
		return protoreflect.ValueOfInt64(v.Int()), nil
	case integer && want == connect.Int32 && v.Int() == int64(int32(v.Int())):
		return protoreflect.ValueOfInt32(int32(v.Int())), nil
	case want == connect.Float64 && (have == connect.Float32 || have == connect.Float64):
		return protoreflect.ValueOfFloat64(v.Float()), nil
	case want != have:
	case want == connect.Float32:
		return protoreflect.ValueOfFloat32(float32(v.Float())), nil
	case want == connect.Bool:
		return protoreflect.ValueOfBool(v.Bool()), nil
	case want == connect.String:
		return protoreflect.ValueOfString(v.String()), nil
	case want == connect.Bytes:
		return protoreflect.ValueOfBytes(v.Bytes()), nil
	}
	return protoreflect.Value{}, fmt.Errorf("this %s does not fit Protobuf's %s", have, field.Kind())
}

func (e encoder) message(m protoreflect.Message, v connect.Value) error {
	var parts []connect.Value
	number := func(n int) connect.Value { return connect.Int64Value(int64(n)) }
	switch name := m.Descriptor().FullName(); {
	case v.Type() == connect.Struct:
		return e.fill(m, v)
	case isWrapper(m.Descriptor()):
		parts = []connect.Value{v}
	case v.Type() == connect.Decimal && name == decimalMessage:
		_, scale := v.Decimal()
		parts = []connect.Value{connect.BytesValue(logical.AppendBytes(nil, v)), number(0), number(scale)}
	case v.Type() == connect.Date && name == dateMessage:
		year, month, day := v.Time().Date()
		parts = []connect.Value{number(year), number(int(month)), number(day)}
	case v.Type() == connect.Time && name == timeMessage:
		millis := int(v.Int())
		parts = []connect.Value{number(millis / 3600_000), number(millis / 60_000 % 60), number(millis / 1000 % 60), number(millis % 1000 * 1e6)}
	case v.Type() == connect.Timestamp && name == timestampMessage:
		parts = []connect.Value{connect.Int64Value(v.Time().Unix()), number(v.Time().Nanosecond())}
	}
	if parts == nil || len(parts) != m.Descriptor().Fields().Len() {
		return fmt.Errorf("%s does not fit the message %s", v.Type(), m.Descriptor().FullName())
	}
	for i, part := range parts {
		if err := e.set(m, m.Descriptor().Fields().Get(i), part); err != nil {
			return err
		}
	}
	return nil
}
