package tools

import (
	"fmt"
	"strings"
	"time"
)

// datePattern is a pattern of Java's SimpleDateFormat, piece by piece.
type datePattern []func(time.Time) string

func (p datePattern) format(t time.Time) string {
	var text strings.Builder
	for _, piece := range p {
		text.WriteString(piece(t))
	}
	return text.String()
}

func parseDatePattern(text string) (p datePattern, _ error) {
	for quoted := false; text != ""; {
		c, size := text[0], 1
		literal := text[:1]
		piece := func(time.Time) string { return literal }
		switch {
		case strings.HasPrefix(text, "''"):
			size = 2
		case c == '\'':
			quoted, literal = !quoted, ""
		case !quoted && (c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z'):
			size = len(text) - len(strings.TrimLeft(text, literal))
			if piece = dateField(c, size); piece == nil {
				return nil, fmt.Errorf("%q is none of the letters yMdEHhmsSazZX (put text in single quotes)", literal)
			}
		}
		p, text = append(p, piece), text[size:]
	}
	return p, nil
}

// dateField returns nil for a letter that it does not know.
func dateField(letter byte, count int) func(time.Time) string {
	// The layouts are by the number of letters, and the last serves for more.
	layouts := map[byte][]string{
		'y': {"2006", "06", "2006"}, 'M': {"1", "01", "Jan", "January"}, 'E': {"Mon", "Mon", "Mon", "Monday"},
		'h': {"3", "03"}, 'a': {"PM"}, 'z': {"MST"}, 'Z': {"-0700"}, 'X': {"Z07", "Z0700", "Z07:00"},
	}[letter]
	if layouts != nil {
		return func(t time.Time) string { return t.Format(layouts[min(count, len(layouts))-1]) }
	}
	number := map[byte]func(time.Time) int{
		'd': time.Time.Day, 'H': time.Time.Hour, 'm': time.Time.Minute, 's': time.Time.Second,
		'S': func(t time.Time) int { return t.Nanosecond() / int(time.Millisecond) },
	}[letter]
	if number == nil {
		return nil
	}
	return func(t time.Time) string { return fmt.Sprintf("%0*d", count, number(t)) }
}
