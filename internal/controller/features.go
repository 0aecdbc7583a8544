package controller

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

// UpgradeType says which way a feature's level may move.
type UpgradeType int8

// The protocol's upgrade types. No downgrade loses anything here, so the last two
// are alike.
const (
	Upgrade UpgradeType = 1 + iota
	SafeDowngrade
	UnsafeDowngrade
)

// FeatureUpdate asks for a level of a feature.
type FeatureUpdate struct {
	Name  metadata.Feature
	Level int16
	Type  UpgradeType
}

// UpdateFeatures makes all the updates or none. Of two for one feature, the later counts.
func (c *Controller) UpdateFeatures(ctx context.Context, updates []FeatureUpdate, validateOnly bool) error {
	refusal, err := administer(ctx, c, validateOnly, func(d *draft) error { return d.updateFeatures(updates) })
	if err != nil {
		return err
	}
	return refusal
}

func (d *draft) updateFeatures(updates []FeatureUpdate) error {
	remaining := occurrences(updates, func(u FeatureUpdate) metadata.Feature { return u.Name })
	var records []metadata.Record
	for _, u := range updates {
		if remaining[u.Name]--; remaining[u.Name] > 0 {
			continue
		}
		current := d.image.FeatureLevel(u.Name)
		if cause := u.obstacle(current); cause != "" {
			return kafka.Errorf(kerr.InvalidUpdateVersion, "cannot set %.100q to level %d, so no feature is changed: %s", u.Name, u.Level, cause)
		}
		if u.Level != current {
			records = append(records, metadata.FeatureSet{Name: u.Name, Level: u.Level})
		}
	}
	d.emit(records...)
	return nil
}

// obstacle returns why the update cannot be made, or "".
func (u FeatureUpdate) obstacle(current int16) string {
	switch cause := u.unsupported(); {
	case u.Type < Upgrade || u.Type > UnsafeDowngrade:
		return fmt.Sprintf("there is no upgrade type %d", u.Type)
	case u.Level < 0:
		return "no level is negative"
	case cause != "":
		return cause
	case u.Level < current && u.Type == Upgrade:
		return fmt.Sprintf("it is at level %d, and this is not asked for as a downgrade", current)
	case u.Level > current && u.Type != Upgrade:
		return fmt.Sprintf("it is at level %d, so this is no downgrade", current)
	}
	return ""
}

// unsupported returns why Klamm does not have the level, or "".
func (u FeatureUpdate) unsupported() string {
	features := metadata.Features()
	if i := slices.IndexFunc(features, func(f metadata.FeatureRange) bool { return f.Name == u.Name }); i >= 0 {
		switch f := features[i]; {
		case u.Level < f.Min:
			return "Klamm cannot run without it"
		case u.Level > f.Max:
			return fmt.Sprintf("its highest level is %d", f.Max)
		}
		return ""
	}
	switch u.Name {
	case "metadata.version":
		return "Klamm's metadata has a format of its own, which needs no upgrade step"
	case "share.version", "streams.version":
		if u.Level > 0 {
			return "Klamm has neither share groups nor streams groups"
		}
		return ""
	}
	return "there is no such feature"
}
