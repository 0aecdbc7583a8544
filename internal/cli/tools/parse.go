package tools

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/internal/config"
)

// dashes includes what a word processor or a blog makes of two hyphens.
const dashes = "-–—"

// parse reads the line as Kafka's tools do, and returns the subcommand that it
// names, or f. It reads on after a fault, so that --help is always found.
func (f *flags) parse(args []string) (chosen *flags, fault error) {
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		var err error
		switch {
		case arg == "--":
			f.keep(args...)
			args = nil
		case isFlag(arg):
			args, err = f.parseFlag(arg, args)
		case len(f.subcommands) > 0:
			f, err = f.descend(arg)
		default:
			f.keep(arg)
		}
		fault = cmp.Or(fault, err)
	}
	return f, cmp.Or(fault, f.checkComplete())
}

func isFlag(arg string) bool {
	name := strings.TrimLeft(arg, dashes)
	_, notANumber := strconv.ParseFloat(arg, 64)
	return name != arg && name != "" && notANumber != nil
}

func (f *flags) keep(words ...string) {
	if f.operandName != "" {
		f.operands = append(f.operands, words...)
	} else {
		f.strays = append(f.strays, words...)
	}
}

func (f *flags) subcommandNames() (names []string) {
	for _, sub := range f.subcommands {
		names = append(names, sub.name)
	}
	return names
}

func (f *flags) descend(word string) (*flags, error) {
	names := f.subcommandNames()
	if i := slices.Index(names, word); i >= 0 {
		return f.subcommands[i], nil
	}
	if begun := slices.DeleteFunc(slices.Clone(f.subcommands), func(sub *flags) bool { return !strings.HasPrefix(sub.name, word) }); len(begun) == 1 && word != "" {
		return begun[0], nil
	}
	if nearest := config.Nearest(word, names); nearest != "" {
		return f, usagef("unknown command %q (the nearest is %s)", word, nearest)
	}
	return f, usagef("unknown command %q (give one of %s)", word, alternatives(names))
}

// inScope returns the flags of f, and then those of its parents.
func (f *flags) inScope() []*flag {
	if f == nil {
		return nil
	}
	return slices.Concat(f.all, f.parent.inScope())
}

func (f *flags) exact(name string) *flag {
	for _, fl := range f.inScope() {
		if slices.Contains(fl.names, name) {
			return fl
		}
	}
	return nil
}

// find returns the flag that written names or begins, and the name in full.
func (f *flags) find(written string) (*flag, string, error) {
	if fl := f.exact(written); fl != nil {
		return fl, written, nil
	}
	var known, begun []string
	for _, fl := range f.inScope() {
		known = append(known, fl.names...)
		if i := slices.IndexFunc(fl.names, func(name string) bool { return strings.HasPrefix(name, written) }); i >= 0 && written != "" {
			begun = append(begun, fl.names[i])
		}
	}
	switch nearest := config.Nearest(written, known); {
	case len(begun) == 1:
		return f.exact(begun[0]), begun[0], nil
	case len(begun) > 1:
		for i := range begun {
			begun[i] = dashed(begun[i])
		}
		return nil, "", usagef("%s could be %s", dashed(written), alternatives(begun))
	case slices.Contains(f.subcommandNames(), written):
		return nil, "", usagef("unknown flag %s (write %s, without dashes)", dashed(written), written)
	case nearest != "":
		return nil, "", usagef("unknown flag %s (the nearest is %s)", dashed(written), dashed(nearest))
	}
	return nil, "", usagef("unknown flag %s", dashed(written))
}

// parseFlag reads one flag with its values, and returns the words that are left.
func (f *flags) parseFlag(arg string, rest []string) ([]string, error) {
	written, attached, hasAttached := strings.Cut(strings.TrimLeft(arg, dashes), "=")
	fl, name, err := f.find(written)
	if err != nil {
		return rest, err
	}
	fl.spelling = name
	if fl.refusal != "" {
		return rest, usagef("%v cannot be honoured: %s", fl, fl.refusal)
	}
	if fl.arity == noValue {
		if strings.EqualFold(attached, "false") {
			fl.spelling = ""
		} else if hasAttached && !strings.EqualFold(attached, "true") {
			return rest, usagef("%v takes no value", fl)
		}
		return rest, nil
	}

	var values []string
	if hasAttached {
		values = append(values, attached)
	}
	for len(rest) > 0 && (len(values) == 0 || fl.arity == manyValues) && f.isValue(fl, rest[0]) {
		values, rest = append(values, rest[0]), rest[1:]
	}
	if len(values) == 0 && fl.arity != optionalValue {
		return rest, usagef("%v needs a value (%s)", fl, fl.placeholder)
	}
	return rest, fl.accept(values)
}

// isValue lets a value that must be there start with a dash, unless it is a flag's name.
func (f *flags) isValue(fl *flag, word string) bool {
	if !isFlag(word) {
		return true
	}
	name, _, _ := strings.Cut(strings.TrimLeft(word, dashes), "=")
	return fl.arity == oneValue && f.exact(name) == nil
}

func (fl *flag) accept(values []string) error {
	for _, value := range values {
		if fl.check != nil {
			if err := fl.check(value); err != nil {
				return usagef("%v: %v", fl, err)
			}
		}
		if !fl.repeatable && fl.or(value) != value {
			return usagef("%v is given twice, as %q and as %q", fl, fl.value(), value)
		}
		fl.values = append(fl.values, value)
	}
	return nil
}

func (f *flags) checkComplete() error {
	if f.action == nil {
		return usagef("give one of %s", alternatives(f.subcommandNames()))
	}
	for _, fl := range f.inScope() {
		if fl.mandatory && !fl.given() {
			return usagef("%v is missing", fl)
		}
	}
	return nil
}
