package controller

import (
	"errors"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
)

func TestOnlySoManyGroupsHaveSettings(t *testing.T) {
	const key = "consumer.session.timeout.ms"
	cfg, _, err := config.Load(config.Source{})
	if err != nil {
		t.Fatal(err)
	}
	records, configs := make([]metadata.Record, MaxConfiguredGroups), map[string]string{key: "50000"}
	for i := range records {
		records[i] = metadata.GroupConfigsSet{Group: strconv.Itoa(i), Configs: configs}
	}
	d := &draft{image: new(metadata.Image)}
	d.emit(records...)
	change := func(group string, op kmsg.IncrementalAlterConfigOp) ConfigChange {
		return ConfigChange{
			Resource: Resource{Type: kmsg.ConfigResourceTypeGroupConfig, Name: group}, GroupBounds: &cfg.Groups.Consumer,
			Edits: []Edit{{Op: op, Setting: Setting{Key: key, Value: new("55000")}}},
		}
	}
	const set, unset = kmsg.IncrementalAlterConfigOpSet, kmsg.IncrementalAlterConfigOpDelete
	errs := d.alterConfigs([]ConfigChange{change("one too many", set), change("0", set), change("1", unset), change("in its place", set)})
	if !errors.Is(errs[0], kerr.PolicyViolation) || errors.Join(errs[1:]...) != nil || d.image.ConfiguredGroupCount() != MaxConfiguredGroups {
		t.Errorf("got %v, and %d groups", errs, d.image.ConfiguredGroupCount())
	}
}
