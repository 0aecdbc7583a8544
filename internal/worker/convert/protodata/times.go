package protodata

import (
	"fmt"
	"time"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/worker/logical"
)

// Package time carries a part that is out of range over to the next, which makes another time of it.

// timestampOf takes any nanoseconds: a division makes them negative before 1970, and the sum is right.
func timestampOf(seconds, nanos int64) (connect.Value, error) {
	t := time.Unix(seconds, nanos)
	v := connect.TimestampValue(t)
	if v.Time().Unix() != t.Unix() {
		return connect.Value{}, fmt.Errorf("%d seconds and %d nanoseconds are not a timestamp", seconds, nanos)
	}
	return v, nil
}

func dateOf(year int, month time.Month, day int) (connect.Value, error) {
	t := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	if y, m, d := t.Date(); y != year || m != month || d != day {
		return connect.Value{}, fmt.Errorf("year %d, month %d and day %d are not a day of the calendar", year, month, day)
	}
	v := connect.DateValue(t)
	return v, v.Check()
}

// timeOf allows a leap second, as the message does.
func timeOf(hours, minutes, seconds, nanos int64) (connect.Value, error) {
	if min(hours, minutes, seconds, nanos) < 0 || minutes > 59 || seconds > 60 || nanos >= 1e9 {
		return connect.Value{}, fmt.Errorf("%d:%d:%d and %d nanoseconds are not a time of day", hours, minutes, seconds, nanos)
	}
	return logical.FromInt(connect.Time, ((hours*60+minutes)*60+seconds)*1000+nanos/1e6)
}
