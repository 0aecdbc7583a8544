package avrodata

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/worker/logical"
)

// AppendDescribed appends the bare datum of a value under the schema that Describe gives for its own.
func AppendDescribed(dst []byte, v connect.Value) ([]byte, error) {
	if err := v.Check(); err != nil {
		return nil, err
	}
	return appendDatum(dst, v)
}

func appendDatum(dst []byte, v connect.Value) ([]byte, error) {
	s := v.Schema()
	if v.IsNull() {
		v = logical.Default(s)
	}
	switch {
	case s.Name == unionName:
		return appendBranch(dst, v, s)
	case v.IsNull():
		return append(dst, 0), nil
	case s.Optional && s.Default.IsNull():
		dst = binary.AppendVarint(dst, 1)
	case s.Optional:
		dst = append(dst, 0)
	}
	return appendRequired(dst, v)
}

func appendBranch(dst []byte, union connect.Value, s *connect.Schema) ([]byte, error) {
	if err := checkUnion(union); err != nil {
		return nil, err
	}
	for i := range union.Len() {
		if branch := union.Index(i); !branch.IsNull() {
			return appendRequired(binary.AppendVarint(dst, describedBranch(s, i)), branch)
		}
	}
	if !s.Optional {
		return nil, errors.New("no branch of a union is set")
	}
	return append(dst, 0), nil
}

func appendRequired(dst []byte, v connect.Value) ([]byte, error) {
	switch v.Type() {
	case connect.Bool:
		if v.Bool() {
			return append(dst, 1), nil
		}
		return append(dst, 0), nil
	case connect.Float32:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v.Float()))), nil
	case connect.Float64:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Float())), nil
	case connect.String:
		return appendSized(dst, v.String()), nil
	case connect.Bytes:
		return appendSized(dst, v.Bytes()), nil
	case connect.Decimal:
		return appendSized(dst, logical.AppendBytes(make([]byte, 0, 32), v)), nil
	case connect.Struct:
		return appendParts(dst, v)
	case connect.Array, connect.Map:
		if v.Len() > 0 {
			dst = binary.AppendVarint(dst, int64(v.Len()))
		}
		dst, err := appendParts(dst, v)
		return append(dst, 0), err
	}
	return binary.AppendVarint(dst, v.Int()), nil
}

func appendSized[T string | []byte](dst []byte, data T) []byte {
	return append(binary.AppendVarint(dst, int64(len(data))), data...)
}

// appendParts writes a map's entries alike whether Avro takes it for a map or for an array of records.
func appendParts(dst []byte, v connect.Value) (_ []byte, err error) {
	for i := 0; i < v.Len() && err == nil; i++ {
		if v.Type() != connect.Map {
			dst, err = appendDatum(dst, v.Index(i))
			continue
		}
		key, value := v.Entry(i)
		if dst, err = appendDatum(dst, key); err == nil {
			dst, err = appendDatum(dst, value)
		}
	}
	return dst, err
}
