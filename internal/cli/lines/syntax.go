package lines

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Syntax says how a line holds headers, a key and a value, in that order. Its
// zero value takes the whole line as the value.
type Syntax struct {
	// KeyEnd and HeadersEnd are nil if a line has no such part.
	KeyEnd, HeadersEnd []byte
	// BetweenHeaders parts the headers, and HeaderKeyEnd a header's key and value.
	BetweenHeaders *regexp.Regexp
	HeaderKeyEnd   []byte
	// Null, unless it is nil, is the text that stands for null.
	Null []byte
	// Lenient takes a part whose end is missing as absent.
	Lenient bool
}

// parse fills in r, which then shares the line's memory.
func (s *Syntax) parse(line []byte, r *kgo.Record) error {
	if s.HeadersEnd != nil {
		headers, rest, ok := bytes.Cut(line, s.HeadersEnd)
		if !ok && !s.Lenient {
			return fmt.Errorf("it has no %q after its headers", s.HeadersEnd)
		}
		if ok {
			if err := s.parseHeaders(headers, r); err != nil {
				return err
			}
			line = rest
		}
	}
	if s.KeyEnd != nil {
		key, rest, ok := bytes.Cut(line, s.KeyEnd)
		if !ok && !s.Lenient {
			return fmt.Errorf("it has no %q between a key and a value", s.KeyEnd)
		}
		if ok {
			r.Key, line = s.nullable(key), rest
		}
	}
	r.Value = s.nullable(line)
	return nil
}

func (s *Syntax) parseHeaders(text []byte, r *kgo.Record) error {
	if s.nullable(text) == nil {
		return nil
	}
	pairs := s.BetweenHeaders.Split(string(text), -1)
	for len(text) > 0 && len(pairs) > 0 && pairs[len(pairs)-1] == "" {
		pairs = pairs[:len(pairs)-1]
	}
	for _, pair := range pairs {
		key, value, ok := bytes.Cut([]byte(pair), s.HeaderKeyEnd)
		switch {
		case !ok && !s.Lenient:
			return fmt.Errorf("its header %.40q has no %q between a key and a value", pair, s.HeaderKeyEnd)
		case ok && s.nullable(key) == nil:
			return errors.New("the key of a header cannot be null")
		}
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: string(key), Value: s.nullable(value)})
	}
	return nil
}

func (s *Syntax) nullable(field []byte) []byte {
	if s.Null != nil && bytes.Equal(field, s.Null) {
		return nil
	}
	return field
}
