package restproxy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// maxDepth is how deep JSON may nest.
const maxDepth = 1000

// scanner walks JSON and checks it, in one pass and with no copy. With encoding/json,
// reading a request costs more than all else that producing takes.
type scanner struct {
	text []byte
	at   int
	// untidy is set by a blank or an escape.
	untidy bool
}

func newScanner(text []byte) (*scanner, error) {
	if !utf8.Valid(text) {
		return nil, badRequest("the JSON is not UTF-8")
	}
	return &scanner{text: bytes.TrimPrefix(text, []byte("\uFEFF"))}, nil
}

func (s *scanner) expected(what string) error {
	if s.at >= len(s.text) {
		return badRequest("the JSON ends where %s should follow", what)
	}
	return badRequest("the JSON has %.12q at byte %d, where %s belongs", s.text[s.at:min(s.at+12*utf8.UTFMax, len(s.text))], s.at+1, what)
}

func isBlank(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

// peek passes over blanks and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c > ' ' || !isBlank(c) {
			return c
		}
		s.untidy = true
	}
	return 0
}

func (s *scanner) takes(c byte) bool {
	found := s.peek() == c
	if found {
		s.at++
	}
	return found
}

func (s *scanner) atEnd() bool {
	s.peek()
	return s.at == len(s.text)
}

func (s *scanner) end() error {
	if !s.atEnd() {
		return s.expected("nothing more")
	}
	return nil
}

// object calls member at each value, which that must read. Without one it reads them itself.
func (s *scanner) object(depth int, member func(quotedName []byte) error) (err error) {
	if !s.takes('{') {
		return s.expected("an object")
	}
	for first := true; !s.takes('}'); first = false {
		if !first && !s.takes(',') {
			return s.expected("a comma or }")
		}
		if s.peek() != '"' {
			return s.expected("a name in quotes")
		}
		if member == nil && depth < maxDepth {
			if end := plainMembers(s.text, s.at); end > s.at {
				s.at = end
				continue
			}
		}
		var name []byte
		if member == nil {
			err = s.quoted()
		} else {
			name, err = s.take()
		}
		switch {
		case err != nil:
		case !s.takes(':'):
			err = s.expected("a colon")
		case member == nil:
			err = s.value(depth + 1)
		default:
			err = member(name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// array calls item at each value, which that must read.
func (s *scanner) array(item func() error) error {
	if !s.takes('[') {
		return s.expected("an array")
	}
	for first := true; !s.takes(']'); first = false {
		if !first && !s.takes(',') {
			return s.expected("a comma or ]")
		}
		if err := item(); err != nil {
			return err
		}
	}
	return nil
}

// take reads a value and returns its text, or nil for null. It tidies the text in
// place, so that equal keys have equal bytes however a client spaces and escapes them.
func (s *scanner) take() ([]byte, error) {
	first := s.peek()
	start := s.at
	s.untidy = false
	if err := s.value(0); err != nil || first == 'n' {
		return nil, err
	}
	text := s.text[start:s.at:s.at]
	if s.untidy {
		text = tidy(text)
	}
	return text, nil
}

func (s *scanner) value(depth int) error {
	if depth > maxDepth {
		return badRequest("the JSON nests deeper than the limit of %d", maxDepth)
	}
	switch s.peek() {
	case '"':
		return s.quoted()
	case '{':
		return s.object(depth, nil)
	case '[':
		return s.array(func() error { return s.value(depth + 1) })
	case 't':
		return s.word("true")
	case 'f':
		return s.word("false")
	case 'n':
		return s.word("null")
	}
	return s.number()
}

func (s *scanner) word(word string) error {
	if rest := s.text[s.at:]; len(rest) < len(word) || string(rest[:len(word)]) != word {
		return s.expected("a value")
	}
	s.at += len(word)
	return nil
}

func (s *scanner) number() error {
	s.skips('-', '-')
	if !s.skips('0', '0') && !s.digits() {
		return s.expected("a value")
	}
	if s.skips('.', '.') && !s.digits() {
		return s.expected("a digit")
	}
	if s.skips('e', 'E') {
		if s.skips('+', '-'); !s.digits() {
			return s.expected("a digit")
		}
	}
	return nil
}

func (s *scanner) skips(one, other byte) bool {
	found := s.at < len(s.text) && (s.text[s.at] == one || s.text[s.at] == other)
	if found {
		s.at++
	}
	return found
}

func (s *scanner) digits() bool {
	text, start, end := s.text, s.at, s.at
	for end < len(text) && text[end]-'0' <= 9 {
		end++
	}
	s.at = end
	return end > start
}

func (s *scanner) quoted() error {
	for s.at++; ; {
		s.at += plainBytes(s.text[s.at:])
		rest := s.text[s.at:]
		switch {
		case len(rest) == 0 || rest[0] < ' ':
			return s.expected("a closing quote")
		case rest[0] == '"':
			s.at++
			return nil
		}
		_, width := unescape(rest)
		if width == 0 {
			return s.expected("a known escape")
		}
		s.at, s.untidy = s.at+width, true
	}
}

const escapeLetters, escapedBytes = `"\bfnrt`, "\"\\\b\f\n\r\t"

// unescape reads the escape that text starts with. Its width is 0 if it is none.
func unescape(text []byte) (r rune, width int) {
	switch {
	case len(text) < 2 || text[0] != '\\':
	case text[1] == '/':
		return '/', 2
	case text[1] != 'u':
		if i := strings.IndexByte(escapeLetters, text[1]); i >= 0 {
			return rune(escapedBytes[i]), 2
		}
	case len(text) >= 6:
		if n, err := strconv.ParseUint(string(text[2:6]), 16, 16); err == nil {
			return rune(n), 6
		}
	}
	return 0, 0
}

// tidy drops the blanks and the needless escapes of valid JSON. That never makes it
// longer, so it is done in place. Numbers stay as they are written.
func tidy(text []byte) []byte {
	out, inString := text[:0], false
	for i := 0; i < len(text); {
		c := text[i]
		if c != '\\' {
			if inString = inString != (c == '"'); inString || !isBlank(c) {
				out = append(out, c)
			}
			i++
			continue
		}
		r, width := unescape(text[i:])
		if utf16.IsSurrogate(r) {
			low, _ := unescape(text[i+width:])
			if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
				r, width = pair, 2*width
			}
		}
		switch letter := strings.IndexRune(escapedBytes, r); {
		case letter >= 0:
			out = append(out, '\\', escapeLetters[letter])
		case r < ' ' || utf16.IsSurrogate(r):
			out = fmt.Appendf(out, `\u%04X`, r)
		default:
			out = utf8.AppendRune(out, r)
		}
		i += width
	}
	return out
}

// decode reads a value that is off the hot path.
func decode[T any](s *scanner, quotedName []byte, into *T) error {
	text, err := s.take()
	if err == nil && text != nil && json.Unmarshal(text, into) != nil {
		return badRequest("the field %.100s cannot be %.40s", quotedName, text)
	}
	return err
}
