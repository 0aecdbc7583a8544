package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// never is Kafka's spelling of "no limit" for a count or a time.
const never = "9223372036854775807"

// longestDuration stands for any longer time. It leaves room to add a few such
// durations without overflow.
const longestDuration = 50 * 365 * 24 * time.Hour

// unit is what a whole number counts.
type unit int

const (
	things unit = iota
	byteCount
	millis
	seconds
	minutes
	hours
)

func (u unit) String() string {
	return [...]string{"", "bytes", "milliseconds", "seconds", "minutes", "hours"}[u]
}

// scale is the number of bytes or milliseconds in one u.
func (u unit) scale() int64 {
	return [...]int64{1, 1, 1, 1000, 60_000, 3_600_000}[u]
}

// rule says which texts are values of a key.
type rule struct {
	kind kmsg.ConfigType
	// min and max bound a whole number.
	min, max int64
	// orNone admits -1 as well.
	orNone bool
	unit   unit
	// choices, if any, are the only values of a string or of a list's entries.
	choices []string
	// check, if set, has the last word on a value that is otherwise valid.
	check func(value) error
}

func short(lowest int64) rule {
	return rule{kind: kmsg.ConfigTypeShort, min: lowest, max: math.MaxInt16}
}

func integer(u unit, lowest int64) rule {
	return rule{kind: kmsg.ConfigTypeInt, unit: u, min: lowest, max: math.MaxInt32}
}

func long(u unit, lowest int64) rule {
	return rule{kind: kmsg.ConfigTypeLong, unit: u, min: lowest, max: math.MaxInt64}
}

func boolean() rule                 { return rule{kind: kmsg.ConfigTypeBoolean} }
func ratio() rule                   { return rule{kind: kmsg.ConfigTypeDouble} }
func text(choices ...string) rule   { return rule{kind: kmsg.ConfigTypeString, choices: choices} }
func listOf(choices ...string) rule { return rule{kind: kmsg.ConfigTypeList, choices: choices} }

func (r rule) upTo(highest int64) rule { r.max = highest; return r }
func (r rule) orMinusOne() rule        { r.orNone = true; return r }

func (r rule) checkedBy(check func(value) error) rule { r.check = check; return r }

func (r rule) isWholeNumber() bool {
	return r.kind == kmsg.ConfigTypeShort || r.kind == kmsg.ConfigTypeInt || r.kind == kmsg.ConfigTypeLong
}

// value is a key's text, read by its rule.
type value struct {
	text string
	// number is in bytes or milliseconds where the key has a unit.
	number int64
	ratio  float64
	on     bool
}

func (v value) int() int { return int(v.number) }

// duration treats a negative time as "never".
func (v value) duration() time.Duration {
	if v.number < 0 || v.number > longestDuration.Milliseconds() {
		return longestDuration
	}
	return time.Duration(v.number) * time.Millisecond
}

// list splits the text at its commas.
func (v value) list() []string {
	if v.text == "" {
		return nil
	}
	entries := strings.Split(v.text, ",")
	for i := range entries {
		entries[i] = strings.TrimSpace(entries[i])
	}
	return entries
}

func (v value) has(entry string) bool {
	for e := range strings.SplitSeq(v.text, ",") {
		if strings.TrimSpace(e) == entry {
			return true
		}
	}
	return false
}

// read converts raw to the rule's type without checking its range, so that a
// stored value keeps its meaning if a later release narrows the range.
func (r rule) read(raw string) (value, error) {
	v := value{text: strings.TrimSpace(raw)}
	switch {
	case r.isWholeNumber():
		n, err := strconv.ParseInt(v.text, 10, 64)
		if errors.Is(err, strconv.ErrRange) {
			return v, r.outOfRange(v)
		}
		if err != nil {
			return v, r.notANumber(v)
		}
		v.number = saturatingProduct(n, r.unit.scale())
	case r.kind == kmsg.ConfigTypeDouble:
		f, err := strconv.ParseFloat(v.text, 64)
		if err != nil || math.IsNaN(f) {
			return v, fmt.Errorf("%s is not a number such as 0.5", quote(v.text))
		}
		v.ratio = f
	case r.kind == kmsg.ConfigTypeBoolean:
		v.on = strings.EqualFold(v.text, "true")
		if !v.on && !strings.EqualFold(v.text, "false") {
			return v, fmt.Errorf("%s is neither true nor false", quote(v.text))
		}
	}
	return v, nil
}

// validate reads raw and checks everything that the rule demands.
func (r rule) validate(raw string) (value, error) {
	v, err := r.read(raw)
	if err != nil {
		return v, err
	}
	switch {
	case r.isWholeNumber():
		n, _ := strconv.ParseInt(v.text, 10, 64) // read has accepted it
		if (n < r.min || n > r.max) && (n != -1 || !r.orNone) {
			return v, r.outOfRange(v)
		}
	case r.kind == kmsg.ConfigTypeDouble:
		if v.ratio < 0 || v.ratio > 1 {
			return v, r.outOfRange(v)
		}
	case r.kind == kmsg.ConfigTypeList:
		for _, entry := range v.list() {
			if entry == "" {
				return v, fmt.Errorf("%s has an empty entry (remove the extra comma)", quote(v.text))
			}
			if err := r.validateChoice(entry); err != nil {
				return v, err
			}
		}
	case r.kind == kmsg.ConfigTypeString:
		if err := r.validateChoice(v.text); err != nil {
			return v, err
		}
	}
	if r.check != nil {
		return v, r.check(v)
	}
	return v, nil
}

func (r rule) validateChoice(choice string) error {
	if len(r.choices) == 0 || slices.Contains(r.choices, choice) {
		return nil
	}
	return fmt.Errorf("%s is not one of %s", quote(choice), strings.Join(r.choices, ", "))
}

// canonical spells v as Kafka reports it, which tools compare with what they set.
func (r rule) canonical(v value) string {
	switch {
	case r.isWholeNumber():
		n, _ := strconv.ParseInt(v.text, 10, 64) // read has accepted it
		return strconv.FormatInt(n, 10)
	case r.kind == kmsg.ConfigTypeDouble:
		s := strconv.FormatFloat(v.ratio, 'f', -1, 64)
		if !strings.Contains(s, ".") {
			s += ".0"
		}
		return s
	case r.kind == kmsg.ConfigTypeBoolean:
		return strconv.FormatBool(v.on)
	case r.kind == kmsg.ConfigTypeList:
		seen := map[string]bool{}
		return strings.Join(slices.DeleteFunc(v.list(), func(entry string) bool {
			repeated := seen[entry]
			seen[entry] = true
			return repeated
		}), ",")
	}
	return v.text
}

// bounds describes the range of a number.
func (r rule) bounds() string {
	if r.kind == kmsg.ConfigTypeDouble {
		return "0 to 1"
	}
	s := fmt.Sprintf("%d to %d", r.min, r.max)
	if r.orNone {
		s += ", or -1"
	}
	return s
}

func (r rule) outOfRange(v value) error {
	return fmt.Errorf("%s is out of range (%s)", quote(v.text), r.bounds())
}

func (r rule) notANumber(v value) error {
	what := "a whole number"
	if r.unit != things {
		what = "a number of " + r.unit.String()
	}
	return fmt.Errorf("%s is not %s%s", quote(v.text), what, r.unit.conversionHint(v.text))
}

// conversionHint tells someone who wrote "7d" or "1 GB" which number to write.
func (u unit) conversionHint(written string) string {
	suffix := strings.TrimLeft(written, "0123456789")
	count, err := strconv.ParseInt(strings.TrimSuffix(written, suffix), 10, 32)
	if err != nil || u == things {
		return ""
	}
	name, size := spelledUnit(strings.ToLower(strings.TrimSpace(suffix)), u == byteCount)
	total := count * size
	if size == 0 || total%u.scale() != 0 {
		return ""
	}
	if count != 1 && u != byteCount {
		name += "s"
	}
	return fmt.Sprintf(" (for %d %s write %d)", count, name, total/u.scale())
}

// spelledUnit gives the name and the size, in bytes or milliseconds, of a suffix.
func spelledUnit(suffix string, ofBytes bool) (name string, size int64) {
	if ofBytes {
		switch suffix {
		case "k", "kb", "kib":
			return "KiB", 1 << 10
		case "m", "mb", "mib":
			return "MiB", 1 << 20
		case "g", "gb", "gib":
			return "GiB", 1 << 30
		}
		return "", 0
	}
	switch suffix {
	case "ms":
		return "millisecond", 1
	case "s", "sec", "second", "seconds":
		return "second", 1000
	case "m", "min", "minute", "minutes":
		return "minute", 60_000
	case "h", "hour", "hours":
		return "hour", 3_600_000
	case "d", "day", "days":
		return "day", 86_400_000
	}
	return "", 0
}

// saturatingProduct multiplies by a positive scale. A negative n is a marker,
// such as -1 for "no limit", and stays as it is.
func saturatingProduct(n, scale int64) int64 {
	switch {
	case n < 0:
		return n
	case n > math.MaxInt64/scale:
		return math.MaxInt64
	}
	return n * scale
}

// quote makes a user's text fit in a one-line message.
func quote(s string) string {
	const longest = 120
	if len(s) > longest {
		return strconv.Quote(strings.ToValidUTF8(s[:longest], "") + "…")
	}
	return strconv.Quote(s)
}
