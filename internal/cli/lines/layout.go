package lines

import (
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Field is a part of a record that can be printed.
type Field string

// The fields.
const (
	Timestamp Field = "timestamp"
	Partition Field = "partition"
	Offset    Field = "offset"
	Delivery  Field = "delivery"
	Epoch     Field = "epoch"
	Headers   Field = "headers"
	Key       Field = "key"
	Value     Field = "value"
)

// Fields lists them in the order in which Kafka's console consumer prints them.
func Fields() []Field {
	return []Field{Timestamp, Partition, Offset, Delivery, Epoch, Headers, Key, Value}
}

// Deserializer appends the text that data stands for.
type Deserializer func(text, data []byte) ([]byte, error)

// Layout is a record's line as Kafka's console consumer prints it.
type Layout struct {
	Fields                                       []Field
	BetweenFields, BetweenHeaders, LineEnd, Null string
	// Without a deserializer, bytes are printed as they are.
	Key, Value, HeaderValue Deserializer
}

// NewLayout has Kafka's defaults, and no fields.
func NewLayout() *Layout {
	return &Layout{BetweenFields: "\t", BetweenHeaders: ",", LineEnd: "\n", Null: "null"}
}

// Append is a [Format].
func (l *Layout) Append(line []byte, r *kgo.Record) (_ []byte, err error) {
	for i, field := range l.Fields {
		switch field {
		case Value:
			line, err = l.appendNullable(line, r.Value, l.Value)
		case Key:
			line, err = l.appendNullable(line, r.Key, l.Key)
		case Headers:
			line, err = l.appendHeaders(line, r.Headers)
		case Timestamp:
			line = appendTimestamp(line, r)
		case Partition:
			line = strconv.AppendInt(append(line, "Partition:"...), int64(r.Partition), 10)
		case Offset:
			line = strconv.AppendInt(append(line, "Offset:"...), r.Offset, 10)
		case Delivery:
			line = append(line, "Delivery:NOT_PRESENT"...) // only share groups count deliveries
		case Epoch:
			if line = append(line, "Epoch:"...); r.LeaderEpoch < 0 {
				line = append(line, "NOT_PRESENT"...)
			} else {
				line = strconv.AppendInt(line, int64(r.LeaderEpoch), 10)
			}
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("its %s: %w", field, err)
		case i < len(l.Fields)-1:
			line = append(line, l.BetweenFields...)
		default:
			line = append(line, l.LineEnd...)
		}
	}
	return line, nil
}

func appendTimestamp(line []byte, r *kgo.Record) []byte {
	label := "CreateTime:"
	switch r.Attrs.TimestampType() {
	case -1:
		return append(line, "NO_TIMESTAMP"...)
	case 1:
		label = "LogAppendTime:"
	}
	return strconv.AppendInt(append(line, label...), r.Timestamp.UnixMilli(), 10)
}

func (l *Layout) appendHeaders(line []byte, headers []kgo.RecordHeader) (_ []byte, err error) {
	if len(headers) == 0 {
		return append(line, "NO_HEADERS"...), nil
	}
	for i, h := range headers {
		if i > 0 {
			line = append(line, l.BetweenHeaders...)
		}
		if line, err = l.appendNullable(append(append(line, h.Key...), ':'), h.Value, l.HeaderValue); err != nil {
			return nil, err
		}
	}
	return line, nil
}

func (l *Layout) appendNullable(line, data []byte, deserialize Deserializer) ([]byte, error) {
	switch {
	case data == nil:
		return append(line, l.Null...), nil
	case deserialize == nil:
		return append(line, data...), nil
	}
	return deserialize(line, data)
}
