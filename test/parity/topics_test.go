//go:build interop

package parity

import (
	"regexp"
	"strings"
	"testing"
)

func TestTopicsChange(t *testing.T) {
	onEachCluster(t, func(t *testing.T, c *cluster) {
		for _, name := range []string{unique("plain"), unique("with.dot")} {
			lives := map[string]*strings.Builder{"java": {}, "ours": {}}
			for side, run := range map[string]func(*testing.T, string) string{"java": c.java, "ours": c.ours} {
				for _, step := range []struct {
					flags      string
					partitions int
				}{
					{"--create --replica-assignment 1,1 --config retention.ms=1000000 --config cleanup.policy=compact,delete", 2},
					{"--create --if-not-exists", 2},
					{"--alter --partitions 3 --replica-assignment 1,1,1", 3},
					{"--describe", 3},
					{"--delete", 0},
					{"--delete --if-exists", 0},
					{"--alter --partitions 4 --if-exists", 0},
					{"--create --partitions 2 --replication-factor 1", 2},
					{"--alter --partitions 5", 5},
					{"--delete", 0},
				} {
					lives[side].WriteString(run(t, "kafka-topics --topic "+name+" "+step.flags))
					c.awaitPartitions(t, name, step.partitions)
				}
			}
			equal(t, lives["ours"].String(), lives["java"].String(), masked(`TopicId: \S+`))
		}
	})
}

func TestTopicsListAndDescribe(t *testing.T) {
	onEachCluster(t, func(t *testing.T, c *cluster) {
		names := []string{
			c.topic(t, 3), c.topic(t, 1, "min.insync.replicas=3"), c.topic(t, 12, "min.insync.replicas=4"), c.topic(t, 1),
			c.topic(t, 2, "retention.ms=5000000", "cleanup.policy=compact", "segment.bytes=2097152", "max.message.bytes=2000", "compression.type=zstd"),
		}
		some := " --topic " + strings.Join(names, ",")
		id := regexp.MustCompile(`TopicId: (\S+)`).FindStringSubmatch(c.same(t, "kafka-topics --describe"+some))[1]
		for _, flags := range []string{
			"--list", "--list --exclude-internal", "--list --topic topic-.*", "--list --topic none",
			"--describe --topic " + names[0] + "|" + names[1], "--describe --topic none --if-exists", "--describe --topic-id=" + id,
			"--describe --partition-size-limit-per-response 5" + some, "--describe --topics-with-overrides" + some,
			"--describe --under-replicated-partitions" + some, "--describe --unavailable-partitions" + some,
			"--describe --under-min-isr-partitions" + some, "--describe --at-min-isr-partitions" + some,
		} {
			c.same(t, "kafka-topics "+flags)
		}
		for _, flags := range []string{"--describe --topic none", "--delete --topic none", "--create --topic " + names[0], "--alter --partitions 1 --topic " + names[0]} {
			line := c.at("kafka-topics " + flags)
			if ours, theirs := runOurs(t, line, "").status, runJava(t, line, "").status; ours != 1 || theirs != 1 {
				t.Errorf("%s: our status is %d, and Java's %d", line, ours, theirs)
			}
		}
	})
}

func TestVersion(t *testing.T) {
	const line = "kafka-topics --version"
	equal(t, runOurs(t, line, "").output(t), runJava(t, line, "").output(t))
}
