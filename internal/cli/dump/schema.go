package dump

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/internal/cli/lines"
)

// never is a version that no record reaches.
const never = math.MaxInt16

// A kind reads one value and returns it as JSON.
type kind func(r *wire) string

// wire is the bytes of one record's key or value.
type wire struct {
	kbin.Reader
	version  int16
	flexible bool
}

// field is one member of an object, in the versions from since to until.
type field struct {
	name         string
	kind         kind
	since, until int16
	// tag is -1 unless the field is a tagged one, which is left out while it is fallback.
	tag      int64
	fallback string
}

func plain(name string, k kind) field { return field{name: name, kind: k, until: never, tag: -1} }

func tagged(name string, k kind, tag int64, fallback string) field {
	return field{name: name, kind: k, until: never, tag: tag, fallback: fallback}
}

func (f field) from(version int16) field { f.since = version; return f }
func (f field) only(version int16) field { f.since, f.until = version, version; return f }

// decode fails unless data holds the whole of k.
func decode(k kind, data []byte, version int16, flexible bool) (string, error) {
	r := &wire{Reader: kbin.Reader{Src: data}, version: version, flexible: flexible}
	if text := k(r); r.Ok() {
		return text, nil
	}
	return "", errors.New("it ends too soon")
}

func object(fields ...field) kind {
	return func(r *wire) string {
		values := make([]string, len(fields))
		for i, f := range fields {
			if f.tag < 0 && f.since <= r.version && r.version <= f.until {
				values[i] = f.kind(r)
			}
		}
		if r.flexible {
			r.readTags(fields, values)
		}
		text := []byte{'{'}
		for i, f := range fields {
			if values[i] == "" || values[i] == f.fallback {
				continue
			}
			if len(text) > 1 {
				text = append(text, ',')
			}
			text = fmt.Appendf(text, "%q:%s", f.name, values[i])
		}
		return string(text) + "}"
	}
}

func (r *wire) readTags(fields []field, values []string) {
	for n := r.Uvarint(); n > 0 && r.Ok(); n-- {
		tag := int64(r.Uvarint())
		data := r.Span(int(r.Uvarint()))
		for i, f := range fields {
			if f.tag != tag {
				continue
			}
			var err error
			if values[i], err = decode(f.kind, data, r.version, true); err != nil {
				r.Span(-1) // which fails the reader
			}
		}
	}
}

func list(of kind) kind {
	return func(r *wire) string {
		n := r.length(r.Int32)
		if n < 0 {
			return "null"
		}
		text := []byte{'['}
		for i := 0; i < n && r.Ok(); i++ {
			if i > 0 {
				text = append(text, ',')
			}
			text = append(text, of(r)...)
		}
		return string(text) + "]"
	}
}

// orNull is a tagged object that may be null.
func orNull(k kind) kind {
	return func(r *wire) string {
		if r.Uvarint() == 0 {
			return "null"
		}
		return k(r)
	}
}

// length is negative for null.
func (r *wire) length(fixed func() int32) int {
	if r.flexible {
		return int(r.Uvarint()) - 1
	}
	return int(fixed())
}

func int8Value(r *wire) string  { return strconv.Itoa(int(r.Int8())) }
func int16Value(r *wire) string { return strconv.Itoa(int(r.Int16())) }
func int32Value(r *wire) string { return strconv.Itoa(int(r.Int32())) }
func int64Value(r *wire) string { return strconv.FormatInt(r.Int64(), 10) }
func uuidValue(r *wire) string  { return `"` + base64.RawURLEncoding.EncodeToString(r.Span(16)) + `"` }

func stringValue(r *wire) string {
	n := r.length(func() int32 { return int32(r.Int16()) })
	if n < 0 {
		return "null"
	}
	text := []byte{'"'}
	escapes := map[byte]string{'"': `\"`, '\\': `\\`, '\b': `\b`, '\t': `\t`, '\n': `\n`, '\f': `\f`, '\r': `\r`}
	for _, b := range lines.AppendText(nil, r.Span(n)) {
		switch {
		case escapes[b] != "":
			text = append(text, escapes[b]...)
		case b < ' ':
			text = fmt.Appendf(text, `\u%04X`, b)
		default:
			text = append(text, b)
		}
	}
	return string(text) + `"`
}

func bytesValue(r *wire) string { return embedded(nil)(r) }

// embedded is bytes that may hold a version and then k. Otherwise they show as they are.
func embedded(k kind) kind {
	return func(r *wire) string {
		n := r.length(r.Int32)
		if n < 0 {
			return "null"
		}
		data := r.Span(n)
		if k != nil && len(data) >= 2 {
			if text, err := decode(k, data[2:], int16(data[0])<<8|int16(data[1]), false); err == nil {
				return text
			}
		}
		return `"` + base64.StdEncoding.EncodeToString(data) + `"`
	}
}
