package config

import (
	"strings"
	"testing"
	"time"
)

func TestAGroupsOwnSettingsAreHeldToTheBoundsOfToday(t *testing.T) {
	n, _ := mustLoad(t, "group.consumer.max.session.timeout.ms=50000")
	expect(t, "in force", n.Groups.Consumer.For(map[string]string{
		groupSessionKey: "60000", groupHeartbeatKey: "unreadable", "consumer.assignment.interval.ms": "0",
	}), Group{SessionTimeout: 50 * time.Second, HeartbeatInterval: 5 * time.Second})
}

func TestConsumerGroupKeysTakeKafkasSpellings(t *testing.T) {
	n, warnings := mustLoad(t, "group.consumer.migration.policy=UPGRADE\n"+
		"group.consumer.assignors=org.apache.kafka.coordinator.group.assignor.RangeAssignor, uniform")
	c := n.Groups.Consumer
	expect(t, "warnings", len(warnings), 0)
	expect(t, "assignors", c.Assignors, []string{"range", "uniform"})
	expect(t, "upgrade and downgrade", []bool{c.Upgrade, c.Downgrade}, []bool{true, false})
}

func TestImpossibleGroupAndCordonKeysStopTheStart(t *testing.T) {
	for content, want := range map[string]string{
		"group.consumer.session.timeout.ms=6000":                                             "less than group.consumer.min.session.timeout.ms, 45000",
		"group.consumer.max.heartbeat.interval.ms=100":                                       "more than group.consumer.max.heartbeat.interval.ms, 100",
		"group.consumer.session.timeout.ms=5000\ngroup.consumer.min.session.timeout.ms=5000": "cannot keep up a session",
		"group.consumer.assignors=com.example.Mine":                                          "cannot load Java classes",
		"group.consumer.assignors=":                                                          "no assignor",
		"group.consumer.migration.policy=both":                                               "not one of bidirectional",
		"cordoned.log.dirs=/c\nlog.dirs=/a,/b":                                               "not among the broker's data directories (/a, /b)",
		"cordoned.log.dirs=*,/a\nlog.dirs=/a,/b":                                             "must stand alone",
	} {
		if _, _, err := loadText(content); err == nil || !strings.HasPrefix(err.Error(), "server.properties:1: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want line 1 and %q", content, err, want)
		}
	}
}
