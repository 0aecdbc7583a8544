package sim

import (
	"testing"

	"github.com/klamm-io/klamm/internal/kafka"
)

func TestCheckerNamesEachKindOfWrongOwnership(t *testing.T) {
	var partition kafka.TopicPartition
	take := func(o *owners, member string, epoch int32) *hold {
		return o.take(identity{memberID: member}, partition, epoch)
	}
	commit := func(o *owners, h *hold) *hold { o.prove(h, o.now()); return h }
	for name, c := range map[string]struct {
		history func(o *owners, a *hold) // a is held from epoch 3
		want    violation
	}{
		"a handover":                    {func(o *owners, a *hold) { o.end(commit(o, a)); commit(o, take(o, "b", 4)) }, ""},
		"a removed member holds on":     {func(o *owners, a *hold) { commit(o, a); commit(o, take(o, "b", 4)) }, ""},
		"a commit's reply comes late":   {func(o *owners, a *hold) { sent := o.now(); commit(o, take(o, "b", 4)); o.prove(a, sent) }, ""},
		"an assignment comes late":      {func(o *owners, a *hold) { take(o, "b", 2); commit(o, a) }, ""},
		"nobody has taken over":         {func(o *owners, a *hold) { o.end(a); commit(o, a) }, ""},
		"one epoch":                     {func(o *owners, _ *hold) { take(o, "b", 3) }, twoOwners},
		"kept through another's epoch":  {func(o *owners, a *hold) { take(o, "b", 4); o.keep(a, 5) }, twoOwners},
		"moved before it was given up":  {func(o *owners, a *hold) { commit(o, take(o, "b", 4)); commit(o, a) }, twoOwners},
		"the same, proven in turn":      {func(o *owners, a *hold) { b := take(o, "b", 4); commit(o, a); commit(o, b) }, twoOwners},
		"a zombie's commit":             {func(o *owners, a *hold) { o.end(a); commit(o, take(o, "b", 4)); commit(o, a) }, fencedCommit},
		"the same, before the next one": {func(o *owners, a *hold) { o.end(a); b := take(o, "b", 4); commit(o, a); commit(o, b) }, fencedCommit},
		"a static member's next life": {func(o *owners, _ *hold) {
			commit(o, o.take(identity{"b", "static"}, partition, 4))
			commit(o, o.take(identity{"c", "static"}, partition, 4))
		}, ""},
		"a static member's last life": {func(o *owners, _ *hold) {
			b := o.take(identity{"b", "static"}, partition, 4)
			o.end(b)
			commit(o, o.take(identity{"c", "static"}, partition, 4))
			commit(o, b)
		}, fencedCommit},
	} {
		h := new(history)
		o := newOwners(h, true)
		c.history(o, take(o, "a", 3))
		requireVerdict(t, name, h, c.want)
	}
}
