//go:build interop

package interop

import (
	"regexp"
	"testing"
)

// A difference is a place where Klamm answers otherwise than Kafka on purpose.
// Question, field and klamm are patterns that must match in full; klamm is
// Klamm's value, and empty for a field that Klamm leaves out.
type difference struct {
	test, question, field, klamm string
	reason                       string
}

// differences lists them all. An entry that no longer applies fails its test.
var differences = []difference{}

type excuse struct {
	difference
	used bool
}

func differencesOf(t *testing.T) []*excuse {
	var excuses []*excuse
	for _, d := range differences {
		if d.test == t.Name() {
			excuses = append(excuses, &excuse{difference: d})
		}
	}
	return excuses
}

func (e *excuse) covers(question, field, klamm string) bool {
	matches := func(pattern, text string) bool { return regexp.MustCompile("^(?:" + pattern + ")$").MatchString(text) }
	covered := matches(e.question, question) && matches(e.field, field) && matches(e.klamm, klamm)
	e.used = e.used || covered
	return covered
}
