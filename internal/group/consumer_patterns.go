package group

import (
	"maps"
	"regexp"
	"regexp/syntax"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

// A pattern is a regular expression that members subscribe to, with the topics
// that it matches. These follow from the metadata and are not stored.
type pattern struct {
	re *regexp.Regexp
	// weight is the most work that one byte of a name can cost.
	weight  int
	matched map[string]bool

	// matched is on its way from the topics of seen to those of goal, and has
	// taken in the first done of their differences. seen starts out nil.
	seen, goal *metadata.Image
	done       int
}

func compilePattern(expr string) (*pattern, error) {
	if len(expr) > maxStringBytes {
		return nil, kafka.Errorf(kerr.InvalidRegularExpression, "a regular expression may have at most %d bytes", maxStringBytes)
	}
	tree, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return nil, kafka.Errorf(kerr.InvalidRegularExpression, "%q is not a regular expression in RE2's syntax: %v", clip(expr), err)
	}
	p := &pattern{weight: weigh(tree), matched: make(map[string]bool)}
	if p.weight > maxPatternWeight {
		return nil, kafka.Errorf(kerr.InvalidRegularExpression, "the regular expression %q has %d parts with its repetitions written out, and may have %d", clip(expr), p.weight, maxPatternWeight)
	}
	if p.re, err = regexp.Compile(expr); err != nil {
		return nil, kafka.Errorf(kerr.InvalidRegularExpression, "%q: %v", clip(expr), err)
	}
	p.re.Longest()
	return p, nil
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

// matches tests a whole name. If that matches, it is the leftmost longest match.
func (p *pattern) matches(name string) bool {
	at := p.re.FindStringIndex(name)
	return at != nil && at[1]-at[0] == len(name)
}

func (p *pattern) mayMatch(name string) bool { return p.seen == nil || p.matched[name] }

// follow matches the topics that are new in the image, and reports whether the
// budget lasted.
func (p *pattern) follow(image *metadata.Image, budget *int) bool {
	for p.seen != image {
		if p.goal == nil {
			p.goal = image
		}
		skip := p.done
		for was, is := range p.goal.ChangedSince(p.seen) {
			if skip--; skip >= 0 {
				continue
			}
			if *budget <= 0 {
				return false
			}
			if p.done++; is == nil {
				delete(p.matched, was.Name)
			} else if was == nil {
				*budget -= (len(is.Name) + 1) * (p.weight + 1)
				if p.matches(is.Name) {
					p.matched[is.Name] = true
				}
			}
		}
		p.seen, p.goal, p.done = p.goal, nil, 0
	}
	return true
}

// admitPattern checks an expression that a member is about to subscribe to.
func (c *consumerGroup) admitPattern(expr string) error {
	if expr == "" || c.patternUsers[expr] > 0 {
		return nil
	}
	if _, err := compilePattern(expr); err != nil {
		return err
	}
	if len(c.patternUsers) >= maxPatterns {
		return kafka.Errorf(kerr.GroupMaxSizeReached, "the members of a group may have %d different regular expressions", maxPatterns)
	}
	return nil
}

// matchPatterns brings the members' patterns up to date with the image, and
// reports whether one step's budget was enough. Later heartbeats do the rest.
func (c *consumerGroup) matchPatterns(image *metadata.Image) bool {
	maps.DeleteFunc(c.patterns, func(expr string, _ *pattern) bool { return c.patternUsers[expr] == 0 })
	budget, finished := maxMatchingWork, true
	for _, expr := range slices.Sorted(maps.Keys(c.patternUsers)) {
		if c.patterns[expr] == nil {
			p, err := compilePattern(expr)
			if err != nil {
				// Only a record that this code did not write can hold such a one.
				p, _ = compilePattern("")
			}
			c.patterns[expr] = p
		}
		finished = c.patterns[expr].follow(image, &budget) && finished
	}
	return finished
}

// patternsReady reports whether each pattern has been through all topics once.
func (c *consumerGroup) patternsReady() bool {
	for expr := range c.patternUsers {
		if p := c.patterns[expr]; p == nil || p.seen == nil {
			return false
		}
	}
	return true
}
