// Package namematch matches whole names against clients' regular expressions, and
// bounds what such an expression can cost.
package namematch

import (
	"math"
	"regexp"
	"regexp/syntax"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
)

const (
	maxBytes = math.MaxInt16
	// maxWeight bounds the parts of an expression, with its repetitions written out.
	maxWeight = 10_000
	// maxFoldedRanges bounds the ranges that may end beyond ASCII in an expression that
	// ignores case. The parser visits each of their characters.
	maxFoldedRanges = 16
)

var (
	ignoresCase = regexp.MustCompile(`\(\?[a-zA-Z-]*i`)
	wideRange   = regexp.MustCompile(`-(\\x\{|[^\x00-\x7f])`)
)

// A Matcher is a compiled expression.
type Matcher struct {
	re     *regexp.Regexp
	weight int
}

// Compile reads an expression in RE2's syntax. Any error is INVALID_REGULAR_EXPRESSION.
func Compile(expr string) (*Matcher, error) {
	if len(expr) > maxBytes {
		return nil, kafka.Errorf(kerr.InvalidRegularExpression, "a regular expression may have at most %d bytes", maxBytes)
	}
	if ignoresCase.MatchString(expr) && len(wideRange.FindAllStringIndex(expr, maxFoldedRanges+1)) > maxFoldedRanges {
		return nil, kafka.Errorf(kerr.InvalidRegularExpression, "a regular expression that ignores case may have %d ranges that end beyond ASCII", maxFoldedRanges)
	}
	tree, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return nil, kafka.Errorf(kerr.InvalidRegularExpression, "%.255q is not a regular expression in RE2's syntax: %.255v", expr, err)
	}
	m := &Matcher{weight: weigh(tree)}
	if m.weight > maxWeight {
		return nil, kafka.Errorf(kerr.InvalidRegularExpression, "the regular expression %.255q has %d parts with its repetitions written out, and may have %d", expr, m.weight, maxWeight)
	}
	if m.re, err = regexp.Compile(expr); err != nil {
		return nil, kafka.Errorf(kerr.InvalidRegularExpression, "%.255q: %.255v", expr, err)
	}
	m.re.Longest()
	return m, nil
}

// weigh counts the parts of an expression. The parser bounds depth and repetition.
func weigh(tree *syntax.Regexp) int {
	switch tree.Op {
	case syntax.OpLiteral:
		return len(tree.Rune)
	case syntax.OpCharClass:
		return 1 + len(tree.Rune)/16 // for the memory of a class such as \pL
	case syntax.OpRepeat:
		return 1 + max(1, tree.Min, tree.Max)*weigh(tree.Sub[0])
	default:
		weight := 1
		for _, sub := range tree.Sub {
			weight += weigh(sub)
		}
		return weight
	}
}

// Matches tests a whole name. If that matches, it is the leftmost longest match.
func (m *Matcher) Matches(name string) bool {
	at := m.re.FindStringIndex(name)
	return at != nil && at[1]-at[0] == len(name)
}

// Cost bounds the work of matching a name.
func (m *Matcher) Cost(name string) int { return (len(name) + 1) * (m.weight + 1) }
