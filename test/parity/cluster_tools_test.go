//go:build interop

package parity

import (
	"crypto/rand"
	"regexp"
	"strings"
	"testing"
)

// onSeveralBrokers runs test on those of the clusters that have more than one.
func onSeveralBrokers(t *testing.T, test func(t *testing.T, c *cluster)) {
	for name := range strings.SplitSeq(*on, ",") {
		if name != "kafka" {
			t.Run(name, func(t *testing.T) {
				c, err := clusters[name]()
				check(t, err)
				test(t, c)
			})
		}
	}
}

// noise does not compress.
func noise(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

func TestLogDirs(t *testing.T) {
	onEachCluster(t, func(t *testing.T, c *cluster) {
		topics := c.topic(t, 3) + "," + c.placedTopic(t, "1")
		await(t, "the replicas", func() bool {
			return strings.Count(c.ours(t, "kafka-log-dirs --describe --topic-list "+topics), `"size"`) == 3*len(c.Brokers)+1
		})
		// Partitions that share a bucket of Java's hash map come in no fixed order.
		asSet := func(output string) string {
			return sorted(regexp.MustCompile(`[][{},]+"?partition"|[]}]+,?`).ReplaceAllString(output, "\n"))
		}
		one, _, _ := strings.Cut(topics, ",")
		c.same(t, "kafka-log-dirs --describe --topic-list "+topics, asSet)
		c.same(t, "kafka-log-dirs --describe --broker-list 1 --topic-list "+strings.TrimPrefix(topics, one+","))
		c.same(t, "kafka-log-dirs --describe --topic-list none")
	})
}

func TestClusterTool(t *testing.T) {
	onEachCluster(t, func(t *testing.T, c *cluster) {
		for _, command := range []string{"cluster-id", "list-endpoints", "api-versions"} {
			c.same(t, "kafka-cluster "+command)
			c.same(t, "kafka-cluster "+command+" --bootstrap-controller "+c.controllerAddr(t))
		}
		c.same(t, "kafka-cluster list-endpoints --include-fenced-brokers")
		// Java lists the brokers in the order of a hash map.
		c.same(t, "kafka-broker-api-versions", sorted)
	})
}

func (c *cluster) controllerAddr(t *testing.T) string {
	t.Helper()
	return regexp.MustCompile(`://([^"]+)"`).FindStringSubmatch(c.ours(t, "kafka-metadata-quorum describe --status"))[1]
}

func TestMetadataQuorum(t *testing.T) {
	onEachCluster(t, func(t *testing.T, c *cluster) {
		const tool = "kafka-metadata-quorum "
		progress := masked(`(HighWatermark|MaxFollowerLag\w*): +-?\d+`)
		status := c.same(t, tool+"describe --status", progress)
		c.same(t, tool+"--bootstrap-controller "+c.controllerAddr(t)+" describe --status", progress)
		figures := masked(`(\t-?\d+( ms ago)? *){4}\t`)
		c.same(t, tool+"describe --replication", figures)
		c.same(t, tool+"describe --replication --human-readable", figures)
		// A quorum whose voters are fixed has no directory ids.
		if voter := regexp.MustCompile(`"id": (\d+), "directoryId": "(\S+?)"`).FindStringSubmatch(status); voter != nil {
			c.same(t, tool+"remove-controller --dry-run --unregister --controller-id "+voter[1]+" --controller-directory-id="+voter[2])
		} else if !c.isKafka {
			t.Errorf("no voter has a directory id:\n%s", status)
		}
	})
}
