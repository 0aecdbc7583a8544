package controller

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

var allBrokers = Resource{Type: kmsg.ConfigResourceTypeBroker}

func topicNamed(name string) Resource {
	return Resource{Type: kmsg.ConfigResourceTypeTopic, Name: name}
}

func brokerNamed(name string) Resource {
	return Resource{Type: kmsg.ConfigResourceTypeBroker, Name: name}
}

// edit takes edits such as "append cleanup.policy=compact". A bare key has a null value.
func edit(r Resource, edits ...string) ConfigChange {
	c := ConfigChange{Resource: r}
	for _, text := range edits {
		op, setting, _ := strings.Cut(text, " ")
		key, value, hasValue := strings.Cut(setting, "=")
		e := Edit{Setting: Setting{Key: key}, Inherited: "delete", Op: kmsg.IncrementalAlterConfigOp(slices.Index([]string{"set", "delete", "append", "subtract"}, op))}
		if hasValue {
			e.Value = &value
		}
		c.Edits = append(c.Edits, e)
	}
	return c
}

func replace(r Resource, edits ...string) ConfigChange {
	c := edit(r, edits...)
	c.Replace = true
	return c
}

func TestChangingATopicsSettings(t *testing.T) {
	d, r := newDraft(t, 1), topicNamed("t")
	d.mustCreate(t, with(plain("t", 1), "retention.ms", new("5")))
	for _, step := range []struct {
		change ConfigChange
		want   string
	}{
		{edit(r, "append cleanup.policy=compact"), "map[cleanup.policy:delete,compact retention.ms:5]"},
		{edit(r, "append cleanup.policy= compact , delete"), "map[cleanup.policy:delete,compact retention.ms:5]"},
		{edit(r, "subtract cleanup.policy=delete", "delete retention.ms"), "map[cleanup.policy:compact]"},
		{edit(r, "subtract cleanup.policy=compact", "delete no.such.key"), "map[cleanup.policy:]"},
		{replace(r, "set retention.ms=6"), "map[retention.ms:6]"},
		{replace(r), "map[]"},
	} {
		check(t, d.alterConfigs([]ConfigChange{step.change})[0])
		if got := fmt.Sprint(d.image.Topic("t").Configs); got != step.want {
			t.Errorf("the settings are %s, want %s", got, step.want)
		}
	}
}

func TestABrokersSettingsAreApartFromThoseOfAll(t *testing.T) {
	d := newDraft(t, 2)
	check(t, errors.Join(d.alterConfigs([]ConfigChange{
		edit(allBrokers, "set log.retention.ms=1"), edit(brokerNamed("0"), "set log.retention.ms=2"),
	})...))
	for id, want := range []string{"{map[log.retention.ms:2] map[log.retention.ms:1]}", "{map[] map[log.retention.ms:1]}"} {
		if got := fmt.Sprint(d.image.Dynamic(kafka.NodeID(id))); got != want {
			t.Errorf("broker %d has %s, want %s", id, got, want)
		}
	}
}

func TestInvalidChangesOfSettingsAreRefusedWhole(t *testing.T) {
	d, r, offsets := newDraft(t, 1), topicNamed("t"), topicNamed(kafka.OffsetsTopic)
	d.mustCreate(t, plain("t", 1))
	d.mustCreate(t, offsetsTopic())
	for _, c := range []struct {
		change  ConfigChange
		code    *kerr.Error
		message string
	}{
		{edit(r, "set retention.ms=1", "set segment.ms=soon"), kerr.InvalidConfig, "segment.ms"},
		{edit(r, "set retention.ms=1", "delete retention.ms"), kerr.InvalidRequest, "more than once"},
		{edit(r, "set retention.ms"), kerr.InvalidRequest, "null"},
		{edit(r, "append retention.ms=1"), kerr.InvalidConfig, "not a list"},
		{edit(r, "invert retention.ms=1"), kerr.InvalidRequest, "unknown operation"},
		{edit(topicNamed("missing"), "set retention.ms=1"), kerr.UnknownTopicOrPartition, `"missing"`},
		{edit(topicNamed("a b")), kerr.InvalidTopicException, `' '`},
		{edit(topicNamed("")), kerr.InvalidRequest, "name a topic"},
		{edit(brokerNamed("-1")), kerr.InvalidRequest, "no broker"},
		{edit(brokerNamed("4294967296")), kerr.InvalidRequest, "no broker"},
		{edit(allBrokers, "set log.dirs=/x"), kerr.InvalidRequest, "log.dirs"},
		{edit(Resource{Type: kmsg.ConfigResourceTypeGroupConfig, Name: "g"}), kerr.InvalidRequest, "type 32"},
		{edit(offsets, "append cleanup.policy=delete"), kerr.PolicyViolation, "lose their offsets"},
		{edit(offsets, "delete cleanup.policy"), kerr.PolicyViolation, "lose their offsets"},
		{replace(offsets, "set segment.ms=1000"), kerr.PolicyViolation, "lose their offsets"},
	} {
		d.refuses(t, c.code, c.message, func() error { return d.alterConfigs([]ConfigChange{c.change})[0] })
	}
	d.refuses(t, kerr.InvalidRequest, "more than once", func() error {
		return d.alterConfigs([]ConfigChange{edit(r, "set retention.ms=1"), edit(r, "set retention.ms=2")})[1]
	})
	check(t, d.alterConfigs([]ConfigChange{edit(offsets, "set segment.ms=1000")})[0])
}

func TestAllSettingsTogetherHaveALimit(t *testing.T) {
	d := newDraft(t, 1)
	d.mustCreate(t, with(plain("t", 1), "retention.ms", new("1000")))
	d.emit(metadata.BrokerConfigsSet{Broker: 0, Configs: map[string]string{"ballast": strings.Repeat("x", MaxConfigBytes)}})
	d.refuses(t, kerr.PolicyViolation, "64 MiB", func() error {
		return d.alterConfigs([]ConfigChange{edit(topicNamed("t"), "set retention.ms=10000")})[0]
	})
	check(t, d.alterConfigs([]ConfigChange{edit(topicNamed("t"), "set retention.ms=1")})[0])
	d.mustCreate(t, offsetsTopic())
}
