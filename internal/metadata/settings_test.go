package metadata

import (
	"slices"
	"testing"

	"github.com/klamm-io/klamm/internal/config"
)

func TestFeaturesAndGroupSettingsSurviveASnapshot(t *testing.T) {
	one := map[string]string{"k": "v"}
	before := mustApply(t, new(Image), GroupConfigsSet{Group: "b", Configs: one}, GroupConfigsSet{Group: "gone", Configs: one})
	after := mustApply(t, before, FeatureSet{Name: GroupVersion}, GroupConfigsSet{Group: "gone"},
		GroupConfigsSet{Group: "a", Configs: one}, GroupConfigsSet{Group: "b", Configs: map[string]string{"k": "long"}})
	for _, im := range []*Image{after, mustApply(t, new(Image), after.Snapshot()...)} {
		if groups := slices.Collect(im.ConfiguredGroups()); !slices.Equal(groups, []string{"a", "b"}) || im.ConfiguredGroupCount() != 2 || im.ConfigBytes() != 9 {
			t.Errorf("groups %v, counted as %d with %d bytes", groups, im.ConfiguredGroupCount(), im.ConfigBytes())
		}
		if im.GroupConfig("b")["k"] != "long" || im.FeatureLevel(GroupVersion) != 0 || im.FeatureLevel(TransactionVersion) != 2 {
			t.Errorf("b has %v, and the features are %v", im.GroupConfig("b"), im.features)
		}
	}
	if before.GroupConfig("b")["k"] != "v" || before.GroupConfig("gone") == nil || before.FeatureLevel(GroupVersion) != 1 {
		t.Error("the earlier image has changed")
	}
}

func TestABrokerIsCordonedOnceAllItsDirectoriesAre(t *testing.T) {
	im := mustApply(t, new(Image), BrokerRegistered{Broker{ID: 1, Dirs: []string{"/a", "/b"}, CordonedDirs: []string{"/a"}}})
	if !im.DirCordoned(1, "/a") || im.DirCordoned(1, "/b") || im.Cordoned(1) {
		t.Error("the broker's file does not count")
	}
	for list, want := range map[string][3]bool{"": {}, "/b/": {false, true, false}, "/b, /a": {true, true, true}, " * ": {true, true, true}} {
		set := mustApply(t, im, BrokerConfigsSet{Broker: 1, Configs: map[string]string{config.CordonKey: list}})
		if got := [3]bool{set.DirCordoned(1, "/a"), set.DirCordoned(1, "/b"), set.Cordoned(1)}; got != want {
			t.Errorf("%q: /a, /b and the broker are cordoned: %v, want %v", list, got, want)
		}
	}
}
