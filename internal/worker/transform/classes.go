package transform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/worker/keys"
)

const javaPackage = "org.apache.kafka.connect.transforms."

// step is a transform, which reports whether the record goes on, or a predicate.
type step func(r *connect.Record, origin *connect.Origin) (bool, error)

// Class is a kind of transform or predicate.
type Class struct {
	Name string

	keys func() *keys.Set
	new  func(props map[string]string) (step, []connect.Problem)
}

// Keys returns the definition of the class's config.
func (c *Class) Keys() *keys.Set { return c.keys() }

func class[C any](name string, build func(*C) step) *Class {
	return &Class{Name: javaPackage + name, keys: keys.For[C], new: func(props map[string]string) (step, []connect.Problem) {
		config, problems := keys.Parse[C](props)
		if keys.Err(problems) != nil {
			return nil, problems
		}
		return build(&config), problems
	}}
}

// edit makes a new key or value of a record from the old one.
type edit func(v connect.Value, r *connect.Record, origin *connect.Origin) (connect.Value, error)

// sided makes the two classes of a transform that works on either the key or the value.
func sided[C any](name string, build func(*C) edit) []*Class {
	return []*Class{class(name+"$Key", onKey(build)), class(name+"$Value", onValue(build))}
}

func onKey[C any](build func(*C) edit) func(*C) step {
	return onSide(build, func(r *connect.Record) *connect.Value { return &r.Key })
}

func onValue[C any](build func(*C) edit) func(*C) step {
	return onSide(build, func(r *connect.Record) *connect.Value { return &r.Value })
}

func onSide[C any](build func(*C) edit, side func(*connect.Record) *connect.Value) func(*C) step {
	return func(config *C) step {
		change := build(config)
		return func(r *connect.Record, origin *connect.Origin) (bool, error) {
			v, err := change(*side(r), r, origin)
			if err == nil {
				*side(r) = v
			}
			return true, err
		}
	}
}

// problem returns the error in a key, if there is one.
func problem(key string, err error) []connect.Problem {
	if err == nil {
		return nil
	}
	return []connect.Problem{{Key: key, Message: err.Error()}}
}

// Classes returns all transforms.
func Classes() []*Class {
	return slices.Concat(
		rebuilding("Cast", newCast, bucketsFor),
		[]*Class{class("DropHeaders", newDropHeaders)},
		sided("ExtractField", newExtractField),
		[]*Class{class("Filter", newFilter)},
		sided("Flatten", newFlatten),
		rebuilding("HeaderFrom", newHeaderFrom, bucketsFor),
		sided("HoistField", newHoistField),
		rebuilding("InsertField", newInsertField, bucketsFor),
		[]*Class{class("InsertHeader", newInsertHeader)},
		rebuilding("MaskField", newMaskField, bucketsFor),
		[]*Class{class("RegexRouter", newRegexRouter)},
		rebuilding("ReplaceField", newReplaceField, oneEach),
		sided("SetSchemaMetadata", newSetSchemaMetadata),
		rebuilding("TimestampConverter", newTimestampConverter, bucketsFor),
		[]*Class{class("TimestampRouter", newTimestampRouter), class("ValueToKey", newValueToKey)},
	)
}

// Predicates returns all predicates.
func Predicates() []*Class {
	return []*Class{
		class("predicates.HasHeaderKey", newHasHeaderKey),
		class("predicates.RecordIsTombstone", newRecordIsTombstone),
		class("predicates.TopicNameMatches", newTopicNameMatches),
	}
}

func simpleName(class string) string { return class[strings.LastIndexByte(class, '.')+1:] }

// find takes a class's full or simple name, in any letter case.
func find(classes []*Class, name string) (*Class, []connect.Problem) {
	name = strings.TrimSpace(name)
	fault := connect.Problem{Key: "type", Message: fmt.Sprintf("there is no class %q: Klamm has Kafka's built-in ones, and cannot load Java classes", name)}
	if name == "" {
		fault.Message = "a class is required"
	}
	for _, c := range classes {
		whole, _, hasSide := strings.Cut(simpleName(c.Name), "$")
		switch {
		case strings.EqualFold(name, c.Name) || strings.EqualFold(name, simpleName(c.Name)):
			return c, nil
		case hasSide && strings.EqualFold(simpleName(name), whole):
			// A shell takes $Value for a variable, and leaves nothing of it.
			fault.Message = fmt.Sprintf("%s needs $Key or $Value at its end (in a shell, put it in single quotes)", name)
		}
	}
	return nil, []connect.Problem{fault}
}
