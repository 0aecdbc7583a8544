//go:build interop

package parity

import (
	"fmt"
	"strings"
	"testing"
)

func TestGetOffsetsAndDeleteRecords(t *testing.T) {
	onEachCluster(t, func(t *testing.T, c *cluster) {
		a, b := c.filledTopic(t, 11), c.topic(t, 2)
		deletion := "kafka-delete-records --offset-json-file " + file(t, fmt.Sprintf(
			`{"partitions": [{"topic": %q, "partition": 1, "offset": 4}, {"topic": %[1]q, "partition": 2, "offset": -1}], "version": 1}`, a))
		ours := c.ours(t, deletion)
		if got := c.java(t, "kafka-get-offsets --time -2 --partitions 1,2 --topic "+a); got != a+":1:4\n"+a+":2:10\n" {
			t.Errorf("the partitions start at:\n%s", got)
		}
		equal(t, ours, c.java(t, deletion), sorted)

		for _, flags := range []string{
			"--topic A", "--topic A,B --time earliest", "--topic A|B --partitions 0,10 --time max-timestamp", "--topic B --time 1",
			"--topic A --partitions 0 --time 1", "--topic A --time 99999999999999", "--topic A --time earliest-local", "--topic A --time -5",
			"--topic A --time -6", "--topic-partitions A:1-3,B,A:9-", "--topic-partitions A:-2,B:1 --exclude-internal-topics",
		} {
			c.same(t, "kafka-get-offsets "+strings.NewReplacer("A", a, "B", b).Replace(flags))
		}
	})
}
