package metadata

import "testing"

func TestAnImageKnowsWhichItHasComeFrom(t *testing.T) {
	change := func(im *Image) *Image { return mustApply(t, im, BrokerConfigsSet{Broker: 1}) }
	begin := func(im *Image, era Era) *Image {
		return change(mustApply(t, im, EraBegan{Era: era, After: im.Position()}))
	}
	backup := begin(new(Image), 1)
	lost := change(backup)
	lostLater := begin(lost, 2)
	restored := change(change(change(begin(backup, 3))))
	longAfter := restored
	for i := range Era(RememberedEras + 1) {
		longAfter = begin(longAfter, 10+i)
	}
	for name, c := range map[string]struct {
		earlier, later *Image
		want           Descent
	}{
		"nothing":            {new(Image), restored, Descended},
		"itself":             {lost, lost, Descended},
		"its past":           {backup, restored, Descended},
		"its future":         {lost, backup, Diverged},
		"a lost change":      {lost, restored, Diverged},
		"a lost era":         {lostLater, restored, Diverged},
		"the distant past":   {restored, longAfter, Forgotten},
		"a recent lost era":  {begin(longAfter, 4), change(begin(longAfter, 5)), Diverged},
		"the recent history": {longAfter, begin(longAfter, 4), Descended},
	} {
		for _, later := range []*Image{c.later, mustApply(t, new(Image), c.later.Snapshot()...)} {
			if got := later.DescentFrom(c.earlier.Position()); got != c.want || later.Position() != c.later.Position() {
				t.Errorf("%s: got %d at %v, want %d at %v", name, got, later.Position(), c.want, c.later.Position())
			}
		}
	}
	if _, err := lost.Apply(EraBegan{Era: 3, After: backup.Position()}); err == nil {
		t.Error("an era began on another history")
	}
}
