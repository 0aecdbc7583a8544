package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

// ConsumerGroups holds a node's settings for groups of the consumer protocol.
type ConsumerGroups struct {
	SessionTimeout, HeartbeatInterval, AssignmentInterval Bounded
	// Assignors are "uniform" and "range", or one of them. The first is the default.
	Assignors []string
	MaxSize   int
	// Upgrade lets a live classic group take up the consumer protocol, and
	// Downgrade lets it go back.
	Upgrade, Downgrade bool
}

// Bounded is a default, and the range within which a group may depart from it.
type Bounded struct{ Default, Min, Max time.Duration }

// Group holds the settings in force for one group of the consumer protocol.
type Group struct {
	SessionTimeout, HeartbeatInterval time.Duration
	// AssignmentInterval is the least time between two target assignments.
	AssignmentInterval time.Duration
}

// For resolves the settings of a group that has the given overrides. They may
// have been set under other bounds, and are held to these.
func (c ConsumerGroups) For(overrides map[string]string) Group {
	var g Group
	for i := range groupKeys {
		k := &groupKeys[i]
		*k.ofGroup(&g) = k.ofNode(&c).Default
		if own, ok := k.override(&c, overrides); ok {
			*k.ofGroup(&g) = own
		}
	}
	return g
}

func (k *groupKey) override(c *ConsumerGroups, overrides map[string]string) (time.Duration, bool) {
	raw, ok := overrides[k.name]
	if !ok {
		return 0, false
	}
	v, err := k.rule().read(raw)
	bounds := k.ofNode(c)
	return min(max(v.duration(), bounds.Min), bounds.Max), err == nil
}

func (g Group) check() error {
	if g.HeartbeatInterval >= g.SessionTimeout {
		return fmt.Errorf("a heartbeat every %v cannot keep up a session of %v (%s must be less than %s)",
			g.HeartbeatInterval, g.SessionTimeout, groupHeartbeatKey, groupSessionKey)
	}
	return nil
}

// Validate checks the whole set of a group's overrides. Its errors carry
// INVALID_CONFIG.
func (c ConsumerGroups) Validate(overrides map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		i := slices.IndexFunc(groupKeys[:], func(k groupKey) bool { return k.name == name })
		if i < 0 {
			return kafka.Errorf(kerr.InvalidConfig, "%v", unknownGroupKey(name))
		}
		bounds := groupKeys[i].ofNode(&c)
		k := key{rule: integer(millis, bounds.Min.Milliseconds()).upTo(bounds.Max.Milliseconds())}
		if err := k.validate(overrides[name]); err != nil {
			return kafka.Errorf(kerr.InvalidConfig, "%s: %v", name, err)
		}
	}
	if err := c.For(overrides).check(); err != nil {
		return kafka.Errorf(kerr.InvalidConfig, "%v", err)
	}
	return nil
}

func unknownGroupKey(name string) error {
	switch family, _, _ := strings.Cut(name, "."); {
	case family == "share" || family == "streams" || family == "errors":
		return fmt.Errorf("%s cannot be honoured: Klamm has neither share groups nor streams groups", quote(name))
	case name == "consumer.assignor.offload.enable":
		return fmt.Errorf("%s is a Kafka setting that Klamm does not have", quote(name))
	}
	var known []string
	for _, k := range groupKeys {
		known = append(known, k.name)
	}
	return fmt.Errorf("unknown group config %s%s", quote(name), nearestHint(name, known))
}

// DescribeGroup lists every group key, by name, as it stands for one group.
func (n *Node) DescribeGroup(overrides map[string]string) []Entry {
	var entries []Entry
	for _, k := range groupKeys {
		e := Entry{Name: k.name, Type: kmsg.ConfigTypeInt, Help: k.help}
		if own, ok := k.override(&n.Groups.Consumer, overrides); ok {
			e.Synonyms = []Synonym{{k.name, new(strconv.FormatInt(own.Milliseconds(), 10)), kmsg.ConfigSourceGroupConfig}}
		}
		for c := range n.brokerCandidates(keys().brokerKeys[k.brokerName("")].setting.broker, Dynamic{}) {
			e.Synonyms = append(e.Synonyms, c.synonym())
		}
		e.Value, e.Source = e.Synonyms[0].Value, e.Synonyms[0].Source
		entries = append(entries, e)
	}
	return sortedByName(entries)
}
