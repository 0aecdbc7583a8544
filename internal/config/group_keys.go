package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	groupSessionKey   = "consumer.session.timeout.ms"
	groupHeartbeatKey = "consumer.heartbeat.interval.ms"
)

// groupKey is a time that each group may set for itself. Three broker keys give
// its default and its bounds.
type groupKey struct {
	name               string
	lowest             int64
	fallback, min, max string
	help               string
	ofNode             func(*ConsumerGroups) *Bounded
	ofGroup            func(*Group) *time.Duration
}

var groupKeys = [...]groupKey{
	{
		name: "consumer.assignment.interval.ms", fallback: "1000", min: "0", max: "15000",
		help:    "The least time between two assignments of a group's partitions.",
		ofNode:  func(c *ConsumerGroups) *Bounded { return &c.AssignmentInterval },
		ofGroup: func(g *Group) *time.Duration { return &g.AssignmentInterval },
	},
	{
		name: groupHeartbeatKey, lowest: 1, fallback: "5000", min: "5000", max: "15000",
		help:    "How often a member is told to send a heartbeat.",
		ofNode:  func(c *ConsumerGroups) *Bounded { return &c.HeartbeatInterval },
		ofGroup: func(g *Group) *time.Duration { return &g.HeartbeatInterval },
	},
	{
		name: groupSessionKey, lowest: 1, fallback: "45000", min: "45000", max: "60000",
		help:    "A member that is silent for this long is removed from its group.",
		ofNode:  func(c *ConsumerGroups) *Bounded { return &c.SessionTimeout },
		ofGroup: func(g *Group) *time.Duration { return &g.SessionTimeout },
	},
}

func (k *groupKey) rule() rule { return integer(millis, k.lowest) }

// brokerName returns the broker key of the default, or with "min." or "max." of a bound.
func (k *groupKey) brokerName(bound string) string {
	return "group.consumer." + bound + strings.TrimPrefix(k.name, "consumer.")
}

// consumerGroupSettings lists the broker keys of the consumer protocol.
func consumerGroupSettings() []setting {
	settings := []setting{
		own("group.consumer.assignors", listOf().checkedBy(checkAssignors), "uniform,range",
			"The assignors that members may ask for, of uniform and range. The first is the default.",
			func(n *Node, v value) { n.Groups.Consumer.Assignors = assignorNames(v) }),
		own("group.consumer.max.size", integer(things, 1), "2147483647", "The most members in a group of the consumer protocol.",
			func(n *Node, v value) { n.Groups.Consumer.MaxSize = v.int() }),
		own("group.consumer.migration.policy", text().checkedBy(checkMigrationPolicy), "bidirectional",
			"Which way a live group may change its protocol: upgrade (from classic to consumer), downgrade, bidirectional or disabled.",
			func(n *Node, v value) {
				policy := strings.ToLower(v.text)
				n.Groups.Consumer.Upgrade = policy == "upgrade" || policy == "bidirectional"
				n.Groups.Consumer.Downgrade = policy == "downgrade" || policy == "bidirectional"
			}),
	}
	for _, k := range groupKeys {
		settings = append(settings,
			own(k.brokerName(""), k.rule(), k.fallback, fmt.Sprintf("%s A group may set its own, as %s.", k.help, k.name),
				func(n *Node, v value) { k.ofNode(&n.Groups.Consumer).Default = v.duration() }),
			own(k.brokerName("min."), k.rule(), k.min, fmt.Sprintf("The least %s of any group.", k.name),
				func(n *Node, v value) { k.ofNode(&n.Groups.Consumer).Min = v.duration() }),
			own(k.brokerName("max."), k.rule(), k.max, fmt.Sprintf("The greatest %s of any group.", k.name),
				func(n *Node, v value) { k.ofNode(&n.Groups.Consumer).Max = v.duration() }))
	}
	return settings
}

// assignorNames turns the Java classes of Kafka's own assignors into their names.
func assignorNames(v value) []string {
	const javaPackage = "org.apache.kafka.coordinator.group.assignor."
	names := v.list()
	for i, name := range names {
		switch name {
		case javaPackage + "UniformAssignor":
			names[i] = "uniform"
		case javaPackage + "RangeAssignor":
			names[i] = "range"
		}
	}
	return names
}

func checkAssignors(v value) error {
	if v.text == "" {
		return errors.New("no assignor is named (name one, or remove the line)")
	}
	for _, name := range assignorNames(v) {
		if name != "uniform" && name != "range" {
			return fmt.Errorf("%s cannot be honoured: Klamm cannot load Java classes (write uniform or range)", quote(name))
		}
	}
	return nil
}

func checkMigrationPolicy(v value) error {
	if policies := []string{"bidirectional", "upgrade", "downgrade", "disabled"}; !slices.Contains(policies, strings.ToLower(v.text)) {
		return fmt.Errorf("%s is not one of %s", quote(v.text), strings.Join(policies, ", "))
	}
	return nil
}

// checkConsumerGroups checks the broker keys of the consumer protocol against each other.
func (l *loader) checkConsumerGroups(n *Node) error {
	c := &n.Groups.Consumer
	for _, k := range groupKeys {
		name, low, high := k.brokerName(""), k.brokerName("min."), k.brokerName("max.")
		switch b := k.ofNode(c); {
		case b.Default < b.Min:
			return l.firstSet(name, low).errorf("%s is %d, which is less than %s, %d", name, b.Default.Milliseconds(), low, b.Min.Milliseconds())
		case b.Default > b.Max:
			return l.firstSet(name, high).errorf("%s is %d, which is more than %s, %d", name, b.Default.Milliseconds(), high, b.Max.Milliseconds())
		}
	}
	if err := c.For(nil).check(); err != nil {
		return l.firstSet("group."+groupHeartbeatKey, "group."+groupSessionKey).errorf("%w", err)
	}
	return nil
}
