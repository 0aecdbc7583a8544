package tools

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
)

const (
	maxJSONBytes    = 32 << 20
	maxJSONWarnings = 10
)

// jsonFile keeps the first fault found in a file, so that its reader need not
// check every step.
type jsonFile struct {
	path     string
	fault    error
	warnings []string
}

// jsonValue is a value that knows its line.
type jsonValue struct {
	file *jsonFile
	line int
	name string // what messages call it
	// token is the value itself, or its opening bracket.
	token  json.Token
	items  []*jsonValue
	fields map[string]*jsonValue
}

// readJSON hands a file's outer value to read, and returns the first fault. The
// file may have a "version", which must be 1, and the given fields.
func (t *terminal) readJSON(path string, fields []string, read func(root *jsonValue)) error {
	text, err := config.ReadText(path, maxJSONBytes)
	if err != nil {
		return err
	}
	file := &jsonFile{path: path}
	root, err := file.parse(plainBlanks(text))
	if err != nil {
		return err
	}
	root.object(append([]string{"version"}, fields...)...)
	if version := root.fields["version"]; version != nil && version.token != json.Number("1") {
		version.failf(`"version" must be 1`)
	}
	read(root)
	t.warnAll(file.warnings)
	return file.fault
}

// plainBlanks replaces the odd blanks that text copied from a page has between values.
func plainBlanks(text string) string {
	var quoted, escaped bool
	return strings.Map(func(r rune) rune {
		switch {
		case escaped:
			escaped = false
		case r == '"':
			quoted = !quoted
		case quoted:
			escaped = r == '\\'
		case r != '\n' && (unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff'):
			return ' '
		}
		return r
	}, text)
}

func (f *jsonFile) parse(text string) (*jsonValue, error) {
	if text = strings.TrimRight(text, " \n"); text == "" {
		return nil, fmt.Errorf("%s: the file is empty", f.path)
	}
	// This also bounds the depth.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok {
		at, cause := max(0, min(int(syntax.Offset), len(text))-1), syntax.Error()
		if r, size := utf8.DecodeRuneInString(text[at:]); size > 1 {
			cause = fmt.Sprintf("invalid character %q", r)
		}
		return nil, fmt.Errorf("%s:%d: this is not JSON: %s", f.path, 1+strings.Count(text[:at], "\n"), cause)
	}
	p := &jsonParser{file: f, text: text, tokens: json.NewDecoder(strings.NewReader(text)), line: 1}
	p.tokens.UseNumber()
	return p.value("the file"), nil
}

// jsonParser walks text whose syntax is sound.
type jsonParser struct {
	file         *jsonFile
	text         string
	tokens       *json.Decoder
	offset, line int
}

func (p *jsonParser) next() json.Token {
	token, err := p.tokens.Token()
	p.file.fault = cmp.Or(p.file.fault, err)
	end := int(p.tokens.InputOffset())
	p.line += strings.Count(p.text[p.offset:end], "\n")
	p.offset = end
	return token
}

func (p *jsonParser) value(name string) *jsonValue {
	v := &jsonValue{file: p.file, name: name, token: p.next()}
	v.line = p.line
	switch v.token {
	case json.Delim('['):
		for p.file.fault == nil && p.tokens.More() {
			v.items = append(v.items, p.value("an entry"))
		}
		p.next()
	case json.Delim('{'):
		v.fields = map[string]*jsonValue{}
		for p.file.fault == nil && p.tokens.More() {
			key, _ := p.next().(string)
			field := p.value(fmt.Sprintf("%.60q", key))
			if v.fields[key] != nil {
				field.failf("%s is given twice", field.name)
			}
			v.fields[key] = field
		}
		p.next()
	}
	return v
}

func (v *jsonValue) failf(format string, args ...any) {
	if v.file.fault == nil {
		v.file.fault = fmt.Errorf("%s:%d: %s", v.file.path, v.line, fmt.Sprintf(format, args...))
	}
}

// object demands an object, and warns of its fields that are not known.
func (v *jsonValue) object(known ...string) *jsonValue {
	if v.fields == nil {
		v.failf("%s must be an object, in { }", v.name)
	}
	for _, key := range slices.Sorted(maps.Keys(v.fields)) {
		if field := v.fields[key]; !slices.Contains(known, key) && len(v.file.warnings) < maxJSONWarnings {
			warning := fmt.Sprintf("%s:%d: the field %s is unknown and ignored", v.file.path, field.line, field.name)
			if nearest := config.Nearest(key, known); nearest != "" {
				warning += fmt.Sprintf(" (the nearest is %q)", nearest)
			}
			v.file.warnings = append(v.file.warnings, warning)
		}
	}
	return v
}

// field demands a field.
func (v *jsonValue) field(key string) *jsonValue {
	if field := v.fields[key]; field != nil {
		return field
	}
	v.failf("%q is missing", key)
	return &jsonValue{file: v.file}
}

// list demands a list that is not empty.
func (v *jsonValue) list() []*jsonValue {
	if v.token != json.Delim('[') {
		v.failf("%s must be a list, in [ ]", v.name)
	} else if len(v.items) == 0 {
		v.failf("%s is empty", v.name)
	}
	for _, item := range v.items {
		item.name = "an entry of " + v.name
	}
	return v.items
}

func (v *jsonValue) text() string {
	text, ok := v.token.(string)
	if !ok {
		v.failf("%s must be text, in double quotes", v.name)
	}
	return text
}

func (v *jsonValue) number(lowest, highest int64) int64 {
	digits, _ := v.token.(json.Number)
	n, err := digits.Int64()
	if err != nil || n < lowest || n > highest {
		v.failf("%s must be a whole number from %d to %d, without quotes", v.name, lowest, highest)
	}
	return n
}

// topic reads the field "topic". No topic's name has a blank.
func (v *jsonValue) topic() string {
	name := strings.TrimSpace(v.field("topic").text())
	if name == "" {
		v.failf(`"topic" is empty`)
	}
	return name
}

// readPartitionsJSON reads {"partitions": [{"topic": ..., "partition": ...}]}, in
// which no partition comes twice. An entry may also have the given fields.
func (t *terminal) readPartitionsJSON(path string, fields []string, each func(kafka.TopicPartition, *jsonValue)) error {
	fields = append([]string{"topic", "partition"}, fields...)
	return t.readJSON(path, []string{"partitions"}, func(root *jsonValue) {
		lines := map[kafka.TopicPartition]int{}
		for _, entry := range root.field("partitions").list() {
			name := kafka.TopicPartition{Topic: entry.object(fields...).topic(), Index: int32(entry.field("partition").number(0, math.MaxInt32))}
			if earlier, ok := lines[name]; ok {
				entry.failf("partition %s is also on line %d", strconv.Quote(name.String()), earlier)
			}
			lines[name] = entry.line
			each(name, entry)
		}
	})
}
