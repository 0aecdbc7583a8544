package metadata

import (
	"maps"
	"slices"
)

// Feature is something that a whole cluster has at one level, by Kafka's name.
type Feature string

// The features that Klamm has.
const (
	// TransactionVersion is 2 where every transaction raises its producer's epoch.
	TransactionVersion Feature = "transaction.version"
	// GroupVersion is 1 where groups may use the consumer protocol.
	GroupVersion Feature = "group.version"
	// KRaftVersion is 1 where voters can be added and removed.
	KRaftVersion Feature = "kraft.version"
	// ELRVersion is 1 where eligible leader replicas are kept.
	ELRVersion Feature = "eligible.leader.replicas.version"
)

// FeatureRange is the levels of a feature that this release has.
type FeatureRange struct {
	Name     Feature
	Min, Max int16
	// initial is the level until a record sets one. Logs rely on it, so it stays
	// when Max rises.
	initial int16
}

var featureRanges = [...]FeatureRange{
	{Name: ELRVersion, Min: 1, Max: 1, initial: 1},
	{Name: GroupVersion, Min: 0, Max: 1, initial: 1},
	{Name: KRaftVersion, Min: 1, Max: 1, initial: 1},
	{Name: TransactionVersion, Min: 0, Max: 2, initial: 2},
}

// Features returns the features of this release, ordered by name.
func Features() []FeatureRange { return slices.Clone(featureRanges[:]) }

// FeatureLevel returns the level in force, which is 0 for an unknown feature.
func (im *Image) FeatureLevel(name Feature) int16 {
	if level, ok := im.features[name]; ok {
		return level
	}
	for _, f := range featureRanges {
		if f.Name == name {
			return f.initial
		}
	}
	return 0
}

// FeatureSet gives a feature its level.
type FeatureSet struct {
	Name  Feature
	Level int16
}

func (FeatureSet) recordType() recordType { return typeFeatureSet }

func (r FeatureSet) apply(im *Image) error {
	all := make(map[Feature]int16, len(im.features)+1)
	maps.Copy(all, im.features)
	all[r.Name], im.features = r.Level, all
	return nil
}

func (r FeatureSet) encode(e *encoder) {
	e.string(string(r.Name))
	e.int(int64(r.Level))
}

func (d *decoder) featureSet() FeatureSet {
	name, level := Feature(d.string()), d.int()
	if level != int64(int16(level)) {
		d.fail()
	}
	return FeatureSet{Name: name, Level: int16(level)}
}
