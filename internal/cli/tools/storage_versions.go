package tools

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// These are facts about Kafka's releases, which scripts look up. Klamm itself
// has no metadata.version.
const (
	metadataVersion = "metadata.version"
	// metadataVersions names the levels from firstMetadataLevel on.
	metadataVersions = `3.3-IV3 3.4-IV0 3.5-IV0 3.5-IV1 3.5-IV2 3.6-IV0 3.6-IV1 3.6-IV2 3.7-IV0 3.7-IV1 3.7-IV2 3.7-IV3 3.7-IV4
		3.8-IV0 3.9-IV0 4.0-IV0 4.0-IV1 4.0-IV2 4.0-IV3 4.1-IV0 4.1-IV1 4.2-IV0 4.2-IV1 4.3-IV0 4.4-IV0 4.4-IV1 4.4-IV2`
	firstMetadataLevel = 7

	eligibleLeaders = "eligible.leader.replicas.version"
	// eligibleLeadersNeed is the one dependency that a feature has.
	eligibleLeadersNeed = 23
)

type kafkaFeature struct {
	name string
	// defaultFrom has, for each level from 1, the metadata level from which it is the default.
	defaultFrom []int
}

func kafkaFeatures() []kafkaFeature {
	return []kafkaFeature{
		{"kraft.version", []int{21}}, {"transaction.version", []int{24, 24}}, {"group.version", []int{22}},
		{eligibleLeaders, []int{26}}, {"share.version", []int{28, 31}}, {"streams.version", []int{29}},
	}
}

func metadataVersionName(level int) string {
	return strings.Fields(metadataVersions)[level-firstMetadataLevel]
}

// releaseLevel reads 3.9, 3.9.1 or 3.9-IV0. Without a value it gives the latest.
func releaseLevel(release *flag) (int, error) {
	names := strings.Fields(metadataVersions)
	parts := strings.Split(release.or(kafkaVersion), ".")
	want := strings.Join(parts[:min(len(parts), 2)], ".")
	for i, name := range slices.Backward(names) {
		if name == want || strings.HasPrefix(name, want+"-") {
			return firstMetadataLevel + i, nil
		}
	}
	return 0, usagef("%v: %q is not a release from %s to %s", release, release.value(), names[0], names[len(names)-1])
}

func parseFeature(pair string) (name string, level int, err error) {
	name, digits, _ := strings.Cut(strings.ReplaceAll(pair, " ", ""), "=")
	if level, err = strconv.Atoi(digits); err != nil {
		return "", 0, fmt.Errorf("%q is not NAME=LEVEL, such as group.version=1", pair)
	}
	lowest, highest := firstMetadataLevel, firstMetadataLevel+len(strings.Fields(metadataVersions))-1
	known := []string{metadataVersion}
	for _, feature := range kafkaFeatures() {
		if known = append(known, feature.name); feature.name == name {
			lowest, highest = 0, len(feature.defaultFrom)
		}
	}
	if !slices.Contains(known, name) {
		return "", 0, fmt.Errorf("%q is not one of %s", name, alternatives(known))
	}
	if level < lowest || level > highest {
		return "", 0, fmt.Errorf("%s has the levels %d to %d", name, lowest, highest)
	}
	return name, level, nil
}

func checkFeature(pair string) error {
	_, _, err := parseFeature(pair)
	return err
}

func defineVersionMapping(f *flags) action {
	release := f.text("release-version", "VERSION", "the release (default: "+kafkaVersion+")").also("r")
	return func(_ context.Context, t *terminal) error {
		level, err := releaseLevel(release)
		if err != nil {
			return err
		}
		t.printf("%s=%d (%s)\n", metadataVersion, level, release.or(metadataVersionName(level)))
		for _, feature := range kafkaFeatures() {
			reached, _ := slices.BinarySearch(feature.defaultFrom, level+1)
			t.printf("%s=%d\n", feature.name, reached)
		}
		return nil
	}
}

func defineFeatureDependencies(f *flags) action {
	features := f.text("feature", "NAME=LEVEL", "the feature").also("f").repeats().required().checkedBy(checkFeature)
	return func(_ context.Context, t *terminal) error {
		for _, pair := range features.values {
			switch name, level, _ := parseFeature(pair); { // it has been checked
			case name == metadataVersion:
				t.printf("%s=%d (%s) has no dependencies.\n", name, level, metadataVersionName(level))
			case name == eligibleLeaders && level > 0:
				t.printf("%s=%d requires:\n    %s=%d (%s)\n", name, level, metadataVersion, eligibleLeadersNeed, metadataVersionName(eligibleLeadersNeed))
			default:
				t.printf("%s=%d has no dependencies.\n", name, level)
			}
		}
		return nil
	}
}
