//go:build interop

package parity

import "testing"

func TestPerformanceTestsReportAlike(t *testing.T) {
	onEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.topic(t, 1)
		const quietly = " --reporting-interval 1000000 --throughput -1 --topic "
		sent := masked(`\d+\.\d{6} records/sec \(\d+\.\d\d MB|\d+\.\d\d ms|\d+ ms`)
		for _, flags := range []string{
			"--num-records 2000 --record-size 100 --command-property acks=1 linger.ms=1",
			"--num-records 20 --warmup-records 5 --payload-monotonic --transaction-duration-ms 10",
			"--num-records 20 --key-distribution range --record-key-range 3 --payload-delimiter ; --payload-file " + file(t, "a;b;;c;"),
		} {
			c.same(t, "kafka-producer-perf-test "+flags+quietly+topic, sent)
		}
		// The megabytes and the count stay.
		const read = "kafka-consumer-perf-test --num-records 4000 --timeout 200000 --topic "
		whole := c.topic(t, 1)
		c.ours(t, "kafka-producer-perf-test --num-records 4000 --record-size 100"+quietly+whole)
		c.same(t, read+whole, masked(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d:\d{3}|\d+\.\d{4}, 4000, \d+\.\d{4}, \d+, \d+, \d+\.\d{4}, \d+\.\d{4}`))
		c.same(t, read+whole+" --show-detailed-stats --reporting-interval 1000000")
	})
}
