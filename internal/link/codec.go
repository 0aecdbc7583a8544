package link

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
)

// A message is laid out by its Go type:
//
//	bool, integer  a varint, zigzag if signed
//	string         its length, its bytes
//	array          its elements
//	slice, map     0 for nil, else the length plus 1 and the elements or pairs
//	pointer        0 for nil, else 1 and the value
//	error          Kafka's code, and unless that is 0 the message
//	time.Time      Unix nanoseconds, or 0 for the zero time
//	struct         its length in bytes, its fields in order
//
// A reader skips a struct's fields beyond those that it knows, and takes missing
// ones for zero. So a struct may gain fields at its end within one version.

// maxDecodedBytes bounds the memory of one message's slices and maps.
const maxDecodedBytes = 512 << 20

var (
	errMalformed = errors.New("the message is malformed")

	errorType = reflect.TypeFor[error]()
	timeType  = reflect.TypeFor[time.Time]()
)

func encode[T any](message T) []byte { return appendValue(nil, reflect.ValueOf(&message).Elem()) }

func appendValue(b []byte, v reflect.Value) []byte {
	switch kind := v.Kind(); {
	case v.Type() == errorType:
		err, _ := reflect.TypeAssert[error](v)
		if b = binary.AppendVarint(b, int64(kafka.Code(err))); err != nil {
			b = appendText(b, *kafka.Message(err))
		}
		return b
	case v.Type() == timeType:
		if t, _ := reflect.TypeAssert[time.Time](v); !t.IsZero() {
			return binary.AppendVarint(b, t.UnixNano())
		}
		return append(b, 0)
	case v.CanInt():
		return binary.AppendVarint(b, v.Int())
	case v.CanUint():
		return binary.AppendUvarint(b, v.Uint())
	case kind == reflect.String:
		return appendText(b, v.String())
	case kind == reflect.Array:
		return appendElements(b, v)
	case kind == reflect.Struct:
		start := len(b)
		for i := range v.NumField() {
			b = appendValue(b, v.Field(i))
		}
		return slices.Insert(b, start, binary.AppendUvarint(nil, uint64(len(b)-start))...)
	case v.IsZero():
		return append(b, 0)
	case kind == reflect.Bool:
		return append(b, 1)
	case kind == reflect.Pointer:
		return appendValue(append(b, 1), v.Elem())
	case kind == reflect.Slice:
		return appendElements(binary.AppendUvarint(b, uint64(v.Len())+1), v)
	case kind == reflect.Map:
		b = binary.AppendUvarint(b, uint64(v.Len())+1)
		for key, value := range v.Seq2() {
			b = appendValue(appendValue(b, key), value)
		}
		return b
	}
	panic(fmt.Sprintf("link: a %v cannot be sent", v.Type()))
}

func appendText(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

func appendElements(b []byte, v reflect.Value) []byte {
	if isBytes(v) {
		return append(b, v.Bytes()...)
	}
	for i := range v.Len() {
		b = appendValue(b, v.Index(i))
	}
	return b
}

func isBytes(v reflect.Value) bool {
	return v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8
}

// decode reads a message, which shares no memory with data.
func decode[T any](data []byte) (message T, err error) {
	d := decoder{rest: data, budget: maxDecodedBytes}
	if d.value(reflect.ValueOf(&message).Elem()); d.failed || len(d.rest) > 0 {
		var none T
		return none, errMalformed
	}
	return message, nil
}

// decoder reads zeros once it has failed. Its depth is that of the Go type.
type decoder struct {
	rest   []byte
	budget uint64
	failed bool
}

func (d *decoder) check(ok bool) bool {
	if !ok {
		d.rest, d.failed = nil, true
	}
	return ok
}

func (d *decoder) unsigned() uint64 {
	x, n := binary.Uvarint(d.rest)
	if d.check(n > 0) {
		d.rest = d.rest[n:]
	}
	return x
}

func (d *decoder) signed() int64 {
	x := d.unsigned()
	return int64(x>>1) ^ -int64(x&1)
}

func (d *decoder) take(n uint64) (taken []byte) {
	if d.check(n <= uint64(len(d.rest))) {
		taken, d.rest = d.rest[:n], d.rest[n:]
	}
	return taken
}

func (d *decoder) text() string { return string(d.take(d.unsigned())) }

// length reads how many elements of a size follow, and reports false for nil.
func (d *decoder) length(size uintptr) (int, bool) {
	n := d.unsigned()
	if n == 0 || !d.check(n-1 <= uint64(len(d.rest)) && (n-1)*uint64(size) <= d.budget) {
		return 0, false
	}
	d.budget -= (n - 1) * uint64(size)
	return int(n - 1), true
}

// value fills in v, which is zero.
func (d *decoder) value(v reflect.Value) {
	switch t := v.Type(); {
	case t == errorType:
		if code := int16(d.signed()); code != 0 {
			v.Set(reflect.ValueOf(kafka.Errorf(kerr.TypedErrorForCode(code), "%s", d.text())))
		}
	case t == timeType:
		if nanoseconds := d.signed(); nanoseconds != 0 {
			v.Set(reflect.ValueOf(time.Unix(0, nanoseconds)))
		}
	case v.CanInt():
		if x := d.signed(); d.check(!v.OverflowInt(x)) {
			v.SetInt(x)
		}
	case v.CanUint():
		if x := d.unsigned(); d.check(!v.OverflowUint(x)) {
			v.SetUint(x)
		}
	case t.Kind() == reflect.Bool:
		v.SetBool(d.unsigned() != 0)
	case t.Kind() == reflect.String:
		v.SetString(d.text())
	default:
		d.composite(v)
	}
}

func (d *decoder) composite(v reflect.Value) {
	switch t := v.Type(); t.Kind() {
	case reflect.Struct:
		fields := d.take(d.unsigned())
		after := d.rest
		d.rest = fields
		for i := 0; i < v.NumField() && len(d.rest) > 0; i++ {
			d.value(v.Field(i))
		}
		if !d.failed {
			d.rest = after
		}
	case reflect.Array:
		d.elements(v)
	case reflect.Pointer:
		if n, ok := d.length(0); ok && d.check(n == 0) {
			v.Set(reflect.New(t.Elem()))
			d.value(v.Elem())
		}
	case reflect.Slice:
		if n, ok := d.length(t.Elem().Size()); ok {
			v.Set(reflect.MakeSlice(t, n, n))
			d.elements(v)
		}
	case reflect.Map:
		if n, ok := d.length(t.Key().Size() + t.Elem().Size()); ok {
			v.Set(reflect.MakeMap(t))
			for ; n > 0 && !d.failed; n-- {
				key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
				d.value(key)
				d.value(value)
				v.SetMapIndex(key, value)
			}
		}
	default:
		panic(fmt.Sprintf("link: a %v cannot be received", t))
	}
}

func (d *decoder) elements(v reflect.Value) {
	if isBytes(v) {
		copy(v.Bytes(), d.take(uint64(v.Len())))
		return
	}
	for i := 0; i < v.Len() && !d.failed; i++ {
		d.value(v.Index(i))
	}
}
