package metadata

import "iter"

// GroupConfigsSet replaces all the settings of a group, which need not exist.
type GroupConfigsSet struct {
	Group   string
	Configs map[string]string
}

// GroupConfig returns a group's own settings, or nil.
func (im *Image) GroupConfig(group string) map[string]string {
	if r := im.groupConfigs.get(group); r != nil {
		return r.Configs
	}
	return nil
}

// ConfiguredGroups yields, in order, the groups that have settings of their own.
func (im *Image) ConfiguredGroups() iter.Seq[string] {
	return func(yield func(string) bool) {
		im.groupConfigs.walk("", func(r *GroupConfigsSet) bool { return yield(r.Group) })
	}
}

// ConfiguredGroupCount returns the number of groups that have settings of their own.
func (im *Image) ConfiguredGroupCount() int { return im.configuredGroups }

// Bytes returns what the record adds to [Image.ConfigBytes]. The group's id
// counts, since nothing else bounds it.
func (r GroupConfigsSet) Bytes() int {
	if len(r.Configs) == 0 {
		return 0
	}
	return len(r.Group) + ConfigBytes(r.Configs)
}

func (GroupConfigsSet) recordType() recordType { return typeGroupConfigsSet }

func (r GroupConfigsSet) apply(im *Image) error {
	if old := im.groupConfigs.get(r.Group); old != nil {
		im.groupConfigs = im.groupConfigs.without(im.generation, r.Group)
		im.configBytes -= old.Bytes()
		im.configuredGroups--
	}
	if len(r.Configs) > 0 {
		im.groupConfigs = im.groupConfigs.with(im.generation, r.Group, &r)
		im.configBytes += r.Bytes()
		im.configuredGroups++
	}
	return nil
}

func (r GroupConfigsSet) encode(e *encoder) {
	e.string(r.Group)
	e.configs(r.Configs)
}
