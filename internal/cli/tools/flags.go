package tools

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// flags is what a tool, or one of its subcommands, takes on its command line.
type flags struct {
	name, summary string
	parent        *flags
	all           []*flag
	subcommands   []*flags
	action        action

	// operandName is empty unless words without a flag have a meaning.
	operandName string
	operands    []string
	strays      []string
}

// arity says how many values follow a flag.
type arity int

const (
	noValue arity = iota
	oneValue
	optionalValue
	manyValues
)

// flag is one flag's declaration and, once the line is read, what was given.
type flag struct {
	names             []string // the current one first
	placeholder, help string
	arity             arity
	repeatable        bool
	mandatory         bool
	refusal           string
	check             func(value string) error

	// spelling is the name under which it was last given.
	spelling string
	values   []string
}

func (f *flags) add(name, placeholder, help string, a arity) *flag {
	fl := &flag{names: []string{name}, placeholder: placeholder, help: help, arity: a}
	f.all = append(f.all, fl)
	return fl
}

// toggle declares a flag without a value.
func (f *flags) toggle(name, help string) *flag { return f.add(name, "", help, noValue) }

// text declares a flag with a value.
func (f *flags) text(name, placeholder, help string) *flag {
	return f.add(name, placeholder, help, oneValue)
}

// number declares a flag whose value is a whole number from lowest to highest.
func (f *flags) number(name, placeholder, help string, lowest, highest int64) *flag {
	return f.text(name, placeholder, help).checkedBy(func(value string) error {
		n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
		if errors.Is(err, strconv.ErrSyntax) {
			return usagef("%q is not a whole number", value)
		}
		if err != nil || n < lowest || n > highest {
			return usagef("%s is out of range (%d to %d)", value, lowest, highest)
		}
		return nil
	})
}

// subcommand declares a word that picks an action. The flags of f may stand
// before or after it.
func (f *flags) subcommand(name, summary string, define func(*flags) action) {
	sub := &flags{name: name, summary: summary, parent: f}
	sub.action = define(sub)
	f.subcommands = append(f.subcommands, sub)
}

// takesOperands collects the words without a flag in f.operands. Otherwise they
// are passed over, as Kafka's tools do, with a warning.
func (f *flags) takesOperands(name string) { f.operandName = name }

// also adds older spellings, or a single letter.
func (fl *flag) also(names ...string) *flag { fl.names = append(fl.names, names...); return fl }

// repeats lets the flag be given with several values. Otherwise that is an error.
func (fl *flag) repeats() *flag { fl.repeatable = true; return fl }

// optional lets the value be left out.
func (fl *flag) optional() *flag { fl.arity = optionalValue; return fl }

// many takes every word up to the next flag.
func (fl *flag) many() *flag { fl.arity = manyValues; return fl.repeats() }

func (fl *flag) required() *flag { fl.mandatory = true; return fl }

// refused makes the flag an error that gives the reason.
func (fl *flag) refused(reason string) { fl.refusal = reason }

// checkedBy has each value checked as it is read.
func (fl *flag) checkedBy(check func(value string) error) *flag { fl.check = check; return fl }

func (fl *flag) given() bool { return fl.spelling != "" }

// value is empty if none was given.
func (fl *flag) value() string { return fl.or("") }

func (fl *flag) or(fallback string) string {
	if len(fl.values) == 0 {
		return fallback
	}
	return fl.values[len(fl.values)-1]
}

// intOr returns the value of a flag that number declared.
func (fl *flag) intOr(fallback int64) int64 {
	if n, err := strconv.ParseInt(strings.TrimSpace(fl.value()), 10, 64); err == nil {
		return n
	}
	return fallback
}

// String spells the flag as the user did.
func (fl *flag) String() string {
	if fl.given() {
		return dashed(fl.spelling)
	}
	return dashed(fl.names[0])
}

func dashed(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}

// pairs reads the values as KEY=VALUE.
func (fl *flag) pairs() (map[string]string, error) {
	values := map[string]string{}
	for _, pair := range fl.values {
		key, value, ok := strings.Cut(pair, "=")
		if key, value = strings.TrimSpace(key), strings.TrimSpace(value); !ok || key == "" {
			return nil, usagef("%v: %q is not KEY=VALUE", fl, pair)
		}
		if earlier, ok := values[key]; ok && earlier != value {
			return nil, usagef("%v: %q is given two values", fl, key)
		}
		values[key] = value
	}
	return values, nil
}

func givenOf(all []*flag) []*flag {
	return slices.DeleteFunc(slices.Clone(all), func(fl *flag) bool { return !fl.given() })
}

// atMostOne returns the one that was given, or nil.
func atMostOne(all ...*flag) (*flag, error) {
	switch given := givenOf(all); len(given) {
	case 0:
		return nil, nil
	case 1:
		return given[0], nil
	default:
		return nil, usagef("%v and %v do not go together", given[0], given[1])
	}
}

// exactlyOne returns the one that was given.
func exactlyOne(all ...*flag) (*flag, error) {
	given, err := atMostOne(all...)
	if given == nil && err == nil {
		return nil, usagef("give one of %s", listFlags(all))
	}
	return given, err
}

// needs fails if fl is given without any of others.
func (fl *flag) needs(others ...*flag) error {
	if fl.given() && len(givenOf(others)) == 0 {
		return usagef("%v needs %s", fl, listFlags(others))
	}
	return nil
}

// excludes fails if fl is given with any of others.
func (fl *flag) excludes(others ...*flag) error {
	if given := givenOf(others); fl.given() && len(given) > 0 {
		return usagef("%v and %v do not go together", fl, given[0])
	}
	return nil
}

func listFlags(all []*flag) string {
	names := make([]string, len(all))
	for i, fl := range all {
		names[i] = fl.String()
	}
	return alternatives(names)
}

func alternatives(names []string) string {
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " or " + names[last]
	}
	return strings.Join(names, "")
}
