package config

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// maxFileBytes is far more than any property file needs.
const maxFileBytes = 1 << 20

// property is one key and value as written.
type property struct {
	key, value string
	// place is file:line, or --override.
	place string
}

func (p property) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s: %w", p.place, p.key, fmt.Errorf(format, args...))
}

func readProperties(path string) ([]property, error) {
	data, err := readUpTo(path, maxFileBytes+1)
	if err != nil {
		return nil, fmt.Errorf("%s: cannot read it: %w", path, err)
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s: a property file may have at most %d bytes", path, maxFileBytes)
	}
	return parseProperties(path, data)
}

// readUpTo's errors leave the path for the caller to name.
func readUpTo(path string, limit int64) (data []byte, err error) {
	f, err := os.Open(path)
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(f, limit))
		err = errors.Join(err, f.Close())
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return data, err
}

// ReadText returns a text file as UTF-8 with LF line ends, however it was saved.
func ReadText(path string, maxBytes int64) (string, error) {
	data, err := readUpTo(path, maxBytes+1)
	if err != nil {
		return "", fmt.Errorf("%s: cannot read it: %w", path, err)
	}
	if int64(len(data)) > maxBytes {
		return "", fmt.Errorf("%s: this file may have at most %d bytes", path, maxBytes)
	}
	return plainText(path, data)
}

func plainText(path string, data []byte) (string, error) {
	content := strings.TrimPrefix(decodeText(data), "\ufeff")
	if strings.ContainsRune(content, 0) {
		return "", fmt.Errorf("%s: this is not a text file (save it as UTF-8)", path)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content), nil
}

func parseProperties(path string, data []byte) ([]property, error) {
	content, err := plainText(path, data)
	if err != nil {
		return nil, err
	}
	properties, err := splitProperties(path, content)
	return trimmed(properties), err
}

// trimmed removes the blanks around each value, in place.
func trimmed(properties []property) []property {
	for i := range properties {
		properties[i].value = strings.TrimFunc(properties[i].value, isBlank)
	}
	return properties
}

// splitProperties reads the syntax of java.util.Properties. It is ours because
// every message needs a line number, which the libraries do not keep. Of the
// blanks around a value, it leaves those that are escaped.
func splitProperties(path, content string) ([]property, error) {
	lines := strings.Split(content, "\n")

	var properties []property
	for i := 0; i < len(lines); i++ {
		line := strings.TrimLeftFunc(lines[i], isBlank)
		if line == "" || line == `\` || line[0] == '#' || line[0] == '!' {
			continue
		}
		place := path + ":" + strconv.Itoa(i+1)
		var joined strings.Builder
		for continues(line) {
			joined.WriteString(line[:len(line)-1])
			line = ""
			if i+1 < len(lines) {
				i++
				line = strings.TrimLeftFunc(lines[i], isBlank)
			}
		}
		joined.WriteString(line)

		rawKey, rawValue := splitProperty(joined.String())
		name, keyOK := unescape(rawKey)
		content, valueOK := unescape(trimUnescaped(rawValue))
		if !keyOK || !valueOK {
			return nil, fmt.Errorf(`%s: \u needs four hex digits after it (in a path write / or \\ for a backslash)`, place)
		}
		properties = append(properties, property{name, content, place})
	}
	return properties, nil
}

func trimUnescaped(raw string) string {
	raw = strings.TrimLeftFunc(raw, isBlank)
	kept := strings.TrimRightFunc(raw, isBlank)
	if continues(kept) {
		_, size := utf8.DecodeRuneInString(raw[len(kept):])
		return raw[:len(kept)+size]
	}
	return kept
}

// isBlank also covers the invisible characters that pasting brings along.
func isBlank(r rune) bool {
	return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' || r == '\x1a'
}

// continues reports whether the line ends in a backslash that is not itself escaped.
func continues(line string) bool {
	return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1
}

// splitProperty cuts a line at its first unescaped =, : or blank.
func splitProperty(line string) (name, rest string) {
	escaped := false
	for i, r := range line {
		if !escaped && (r == '=' || r == ':' || isBlank(r)) {
			rest = strings.TrimLeftFunc(line[i:], isBlank)
			if rest != "" && (rest[0] == '=' || rest[0] == ':') {
				rest = rest[1:]
			}
			return line[:i], rest
		}
		escaped = !escaped && r == '\\'
	}
	return line, ""
}

func unescape(s string) (string, bool) {
	if !strings.Contains(s, `\`) {
		return s, true
	}
	// Escapes count UTF-16 units, so that a pair of them can make one character.
	in := utf16.Encode([]rune(s))
	out := make([]uint16, 0, len(in))
	for i := 0; i < len(in); i++ {
		c := in[i]
		if c == '\\' && i+1 < len(in) {
			i++
			switch c = in[i]; c {
			case 't':
				c = '\t'
			case 'n':
				c = '\n'
			case 'r':
				c = '\r'
			case 'f':
				c = '\f'
			case 'u':
				if i+4 >= len(in) {
					return "", false
				}
				code, err := strconv.ParseUint(string(utf16.Decode(in[i+1:i+5])), 16, 16)
				if err != nil {
					return "", false
				}
				c = uint16(code)
				i += 4
			}
		}
		out = append(out, c)
	}
	return string(utf16.Decode(out)), true
}

// decodeText reads UTF-16 with or without a byte order mark, UTF-8, and failing
// that Latin-1, which is what Java assumes.
func decodeText(data []byte) string {
	if order := utf16Order(data); order != nil {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		return string(utf16.Decode(units))
	}
	// Each line is judged alone, so that one comment saved by another editor
	// does not change what a path on another line means.
	var content strings.Builder
	for line := range bytes.Lines(bytes.TrimPrefix(data, []byte("\ufeff"))) {
		if utf8.Valid(line) {
			content.Write(line)
			continue
		}
		for _, b := range line {
			content.WriteRune(rune(b))
		}
	}
	return content.String()
}

// utf16Order returns nil unless data is UTF-16. Without a mark, it relies on a
// property file starting with an ASCII character.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2 || len(data)%2 != 0:
		return nil
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}
