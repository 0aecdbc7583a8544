package transform

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// backtrackingTime bounds one match of a pattern that Go's linear engine cannot run.
const backtrackingTime = time.Second

// pattern is one of Java's regular expressions.
type pattern struct {
	// names has an entry for each group, from group 0 on.
	names []string
	// matches reports whether the whole text matches.
	matches func(text string) (bool, error)
	// first returns the groups of the first match, and the text before and after it.
	first func(text string) (groups []string, before, after string, err error)
}

func compilePattern(text string) (*pattern, error) {
	if combinesClasses(text) {
		return nil, errors.New(`&& and [ inside a class are not supported: list the characters in one class, and write \[ for a bracket`)
	}
	part, err := regexp.Compile(text)
	if err != nil {
		return compileBacktracking(text, err)
	}
	longest := regexp.MustCompile(text)
	longest.Longest()
	return &pattern{
		names: part.SubexpNames(),
		matches: func(text string) (bool, error) {
			return slices.Equal(longest.FindStringIndex(text), []int{0, len(text)}), nil
		},
		first: func(text string) ([]string, string, string, error) {
			span := part.FindStringIndex(text)
			return part.FindStringSubmatch(text), text[:span[0]], text[span[1]:], nil
		},
	}, nil
}

// combinesClasses reports whether Java finds a union or an intersection of classes in a pattern.
// Both engines would take their signs for plain characters. One that Java finds unclosed, as in
// [^[]+, has only their meaning.
func combinesClasses(text string) bool {
	depth, combined := 0, false
	for text != "" {
		switch {
		case strings.HasPrefix(text, `\Q`):
			_, text, _ = strings.Cut(text, `\E`)
		case text[0] == '\\':
			text = text[min(2, len(text)):]
		case depth > 0 && strings.HasPrefix(text, "[:") && strings.Contains(text, ":]"):
			_, text, _ = strings.Cut(text, ":]")
		case text[0] == '[':
			combined, depth = combined || depth > 0, depth+1
			text = strings.TrimPrefix(strings.TrimPrefix(text[1:], "^"), "]")
		case depth > 0 && text[0] == ']':
			depth, text = depth-1, text[1:]
		default:
			combined, text = combined || depth > 0 && strings.HasPrefix(text, "&&"), text[1:]
		}
	}
	return combined && depth == 0
}

// compileBacktracking serves patterns that look ahead or behind, or refer back.
func compileBacktracking(text string, linearErr error) (*pattern, error) {
	part, err := regexp2.Compile(text, regexp2.OptionMaintainCaptureOrder())
	whole, wholeErr := regexp2.Compile(`\A(?:`+text+`)\z`, regexp2.OptionMaintainCaptureOrder())
	if err != nil || wholeErr != nil {
		return nil, linearErr
	}
	part.MatchTimeout, whole.MatchTimeout = backtrackingTime, backtrackingTime
	return &pattern{
		names: part.GetGroupNames(), matches: whole.MatchString,
		first: func(text string) (groups []string, before, after string, err error) {
			match, err := part.FindStringMatch(text)
			if err != nil {
				return nil, "", "", err
			}
			for _, group := range match.Groups() {
				groups = append(groups, group.String())
			}
			start, length := match.ByteRange()
			return groups, text[:start], text[start+length:], nil
		},
	}, nil
}

// expand fills in $1 and ${name} as Java does: a number is as long as names a group.
func (p *pattern) expand(replacement string, groups []string) (string, error) {
	var out strings.Builder
	for rest := replacement; rest != ""; {
		c := rest[0]
		if rest = rest[1:]; c != '$' && c != '\\' {
			out.WriteByte(c)
			continue
		}
		if rest == "" {
			return "", fmt.Errorf("nothing follows the last %c", c)
		}
		group, used := -1, 1
		switch end := strings.IndexByte(rest, '}'); {
		case c == '\\':
			out.WriteByte(rest[0])
			rest = rest[1:]
			continue
		case rest[0] == '{' && end > 1:
			group, used = slices.Index(p.names, rest[1:end]), end+1
		default:
			for digits := 1; digits <= len(rest); digits++ {
				n, err := strconv.ParseUint(rest[:digits], 10, 16)
				if err != nil || int(n) >= len(groups) {
					break
				}
				group, used = int(n), digits
			}
		}
		if group < 0 {
			return "", errors.New("the regular expression has no group $" + rest[:used])
		}
		out.WriteString(groups[group])
		rest = rest[used:]
	}
	return out.String(), nil
}
