package avrodata

import (
	"fmt"
	"math"
	"strconv"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/schema/avro"
)

// timeOf returns the kind of time that a type holds, or Null, and how many of its units make one
// of Connect's.
func timeOf(t *avro.Type) (_ connect.Type, units int64) {
	switch string(t.Kind) + " " + t.Props.Get("logicalType").Str() {
	case "int date":
		return connect.Date, 1
	case "int time-millis":
		return connect.Time, 1
	case "long time-micros":
		return connect.Time, 1e3
	case "long timestamp-millis", "long local-timestamp-millis":
		return connect.Timestamp, 1
	case "long timestamp-micros", "long local-timestamp-micros":
		return connect.Timestamp, 1e3
	case "long timestamp-nanos", "long local-timestamp-nanos":
		return connect.Timestamp, 1e6
	}
	return connect.Null, 1
}

// isOtherTime reports whether a time's number would mean something else under a type.
func isOtherTime(v connect.Value, t *avro.Type) bool {
	if v.Type() < connect.Date {
		return false
	}
	kind, _ := timeOf(t)
	return kind != connect.Null && kind != v.Type()
}

func inUnitOf(v connect.Value, t *avro.Type) (int64, error) {
	if v.Type() < connect.Date {
		return v.Int(), nil
	}
	_, units := timeOf(t)
	if v.Int() > math.MaxInt64/units || v.Int() < math.MinInt64/units {
		return 0, fmt.Errorf("%s is out of range for %s", v, t.Props.Get("logicalType").Str())
	}
	return v.Int() * units, nil
}

// storedScale is decimalScale that also knows a decimal which has only Connect's notes.
func storedScale(t *avro.Type) (int, bool) {
	if scale, ok := decimalScale(t); ok || t.Props.Get("connect.name").Str() != "org.apache.kafka.connect.data.Decimal" {
		return scale, ok
	}
	scale, err := strconv.ParseInt(t.Props.Get("connect.parameters").Get("scale").Str(), 10, 15)
	return int(scale), err == nil
}
