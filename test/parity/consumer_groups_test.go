//go:build interop

package parity

import (
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const groupsTool = "kafka-consumer-groups "

// filledTopic has ten records in each partition.
func (c *cluster) filledTopic(t *testing.T, partitions int32) string {
	t.Helper()
	topic := c.topic(t, partitions)
	var records []*kgo.Record
	for i := range 10 * partitions {
		records = append(records, &kgo.Record{Topic: topic, Partition: i % partitions, Value: []byte("x")})
	}
	check(t, c.client.ProduceSync(t.Context(), records...).FirstErr())
	return topic
}

// idleGroup has the offsets 4 and 5 in the topic's first two partitions.
func (c *cluster) idleGroup(t *testing.T, name, topic string) string {
	t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, 4, 0)
	offsets.AddOffset(topic, 1, 5, -1)
	await(t, "a commit", func() bool { return c.admin.CommitAllOffsets(t.Context(), name, offsets) == nil })
	return name
}

func TestConsumerGroupsListAndDescribe(t *testing.T) {
	onEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.filledTopic(t, 3)
		groups := " --group " + c.idleGroup(t, unique("idle"), topic)
		for _, options := range [][]kgo.Opt{{kgo.InstanceID("static")}, {kgo.ServerSideBalancer()}} {
			group := c.idleGroup(t, unique("a-group-with-a-long-name"), topic)
			member, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.addr), kgo.DisableClientMetrics(),
				kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())...)
			check(t, err)
			defer member.Close()
			await(t, "a stable group", func() bool {
				return regexp.MustCompile(`(?s)Stable.* 3 `).MatchString(
					c.ours(t, groupsTool+"--describe --state --group "+group) + c.ours(t, groupsTool+"--describe --members --group "+group))
			})
			groups += " --group " + group
		}
		for _, view := range []string{"", "--offsets --verbose", "--members", "--members --verbose", "--state", "--state --verbose"} {
			c.same(t, groupsTool+"--describe "+view+groups)
		}
		// Other tests' groups may be changing.
		ownLines := func(output string) string {
			return sorted(strings.Join(regexp.MustCompile(`(?m)^(GROUP|idle-|a-group-).*\n`).FindAllString(output, -1), ""))
		}
		for _, flags := range []string{"--list", "--list --state", "--list --type", "--list --state stable,dead --type Consumer", "--list --type classic"} {
			c.same(t, groupsTool+flags, ownLines)
		}
		c.same(t, groupsTool+"--describe --state --all-groups", ownLines)
		c.same(t, groupsTool+"--validate-regex a.*")
	})
}

func TestConsumerGroupsReset(t *testing.T) {
	onEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.filledTopic(t, 3)
		group, other := c.idleGroup(t, unique("g"), topic), c.idleGroup(t, unique("a-name-of-more-than-24-letters"), topic)
		reset := groupsTool + "--reset-offsets --group " + group
		for _, flags := range []string{
			"--to-earliest", "--to-latest --dry-run", "--to-current", "--to-offset 7", "--to-offset 99", "--to-offset -1",
			"--to-datetime 2001-02-03T04:05:06.000", "--to-datetime 2001-02-03T04:05:06.000+01:00", "--by-duration P1DT2H", "--to-current --export",
		} {
			c.same(t, reset+" --topic "+topic+" "+flags, sorted)
		}
		c.same(t, reset+" --all-topics --shift-by -2", sorted)
		c.same(t, reset+" --topic "+topic+":1 --shift-by 2")
		c.same(t, reset+" --from-file "+file(t, topic+",0,3\n"+topic+",2,77\n"), sorted)
		both := reset + " --group " + other
		saved := c.same(t, both+" --all-topics --to-current --export", sorted)
		c.same(t, both+" --all-topics --to-latest --execute", sorted)
		c.ours(t, both+" --execute --from-file "+file(t, saved))
		equal(t, c.java(t, both+" --all-topics --to-current --export"), saved, sorted)

		c.same(t, groupsTool+"--delete-offsets --group "+group+" --topic "+topic+":0,2")
		c.same(t, groupsTool+"--describe --group "+group)
		deletion := groupsTool + "--delete --group " + other
		ours := c.ours(t, deletion)
		c.idleGroup(t, other, topic)
		equal(t, ours, c.java(t, deletion))
	})
}
