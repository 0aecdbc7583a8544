//go:build interop

package parity

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// copyOfPartitions copies the first broker's files, which it may be changing, and returns those with each ending.
func (c *cluster) copyOfPartitions(t *testing.T, topic string) (byEnding map[string][]string) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(c.Brokers[0].DataDir, topic+"-*", "0*"))
	check(t, err)
	root, byEnding := t.TempDir(), map[string][]string{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		check(t, err)
		to := filepath.Join(root, filepath.Base(filepath.Dir(path)), filepath.Base(path))
		check(t, os.MkdirAll(filepath.Dir(to), 0o700))
		check(t, os.WriteFile(to, data, 0o600))
		byEnding[filepath.Ext(to)] = append(byEnding[filepath.Ext(to)], to)
	}
	return byEnding
}

// sameDump also demands that the output has each of wanted.
func sameDump(t *testing.T, files []string, flags string, wanted ...string) {
	t.Helper()
	line := "kafka-dump-log --files " + strings.Join(files, ",") + " " + flags
	ours := runOurs(t, line, "").output(t)
	equal(t, ours, runJava(t, line, "").output(t))
	for _, text := range wanted {
		if !strings.Contains(ours, text) {
			t.Errorf("%s has no %q", line, text)
		}
	}
}

// transact aborts so many transactions, with rising timestamps, and then commits one.
func (c *cluster) transact(t *testing.T, topic string, aborts int) {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(c.addr), kgo.DisableClientMetrics(), kgo.ProducerLinger(0), kgo.TransactionalID(unique("dumped\"\x01")))
	check(t, err)
	defer client.Close()
	for i := range aborts + 1 {
		check(t, client.BeginTransaction())
		check(t, client.ProduceSync(t.Context(),
			&kgo.Record{Topic: topic, Key: []byte("k\xff"), Headers: []kgo.RecordHeader{{Key: "a"}, {Key: "b"}}},
			&kgo.Record{Topic: topic, Timestamp: time.Now().Add(time.Duration(i+1) * time.Second)}).FirstErr())
		check(t, client.EndTransaction(t.Context(), i == aborts))
	}
}

func TestDumpsOfSegmentsAndIndexes(t *testing.T) {
	onEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.topic(t, 1, "segment.bytes=1048576", "index.interval.bytes=1", fmt.Sprint("min.insync.replicas=", len(c.Brokers)))
		for _, codec := range []string{"gzip", "snappy", "lz4", "zstd"} {
			runOurs(t, c.at("kafka-console-producer --compression-codec "+codec+" --topic "+topic), strings.Repeat(codec+" repeats itself\n", 9)).output(t)
		}
		c.transact(t, topic, 130) // Klamm writes an index in runs of 128 entries
		// The second of these closes the first segment, and so completes its indexes.
		c.ours(t, "kafka-producer-perf-test --num-records 3 --record-size 600000 --throughput -1 --topic "+topic)
		files := c.copyOfPartitions(t, topic)
		first := files[".log"][:1]

		sameDump(t, files[".log"], "", "compresscodec: zstd")
		sameDump(t, first, "--deep-iteration", "endTxnMarker: ABORT", "headerKeys: [a,b]")
		sameDump(t, first, "--print-data-log --max-bytes 5000", "payload: lz4 repeats itself")
		sameDump(t, first, "--print-data-log --skip-record-metadata --max-bytes 5000")
		indexes := []string{files[".index"][0], files[".timeindex"][0]}
		sameDump(t, indexes, "", " position: ", "timestamp: ")
		sameDump(t, indexes, "--verify-index-only")
		sameDump(t, indexes, "--index-sanity-check", "passed")
		sameDump(t, files[".index"][len(files[".index"])-1:], "")
		sameDump(t, files[".txnindex"], "", "lastStableOffset")

		data, err := os.ReadFile(first[0])
		check(t, err)
		data[30] ^= 1
		check(t, os.WriteFile(first[0], data[:len(data)-9], 0o600))
		line := "kafka-dump-log --files " + first[0]
		ours := runOurs(t, line, "")
		if equal(t, ours.stdout, runJava(t, line, "").stdout); ours.status != 1 {
			t.Errorf("damage gives status %d", ours.status)
		}
	})
}

func TestDumpsAndFormattersOfInternalTopics(t *testing.T) {
	onEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.topic(t, 1)
		c.transact(t, topic, 1)
		for _, protocol := range []string{"classic", "consumer"} {
			group := unique("dumped")
			c.ours(t, "kafka-console-consumer --from-beginning --max-messages 1 --group "+group+" --command-property group.protocol="+protocol+" --topic "+topic)
			_, err := c.admin.DeleteGroup(t.Context(), group)
			check(t, err)
		}
		sameDump(t, c.copyOfPartitions(t, "__consumer_offsets")[".log"], "--offsets-decoder", "ownedPartitions", "memberEpoch", "commitTimestamp", "<DELETE>")
		sameDump(t, c.copyOfPartitions(t, "__transaction_state")[".log"], "--transaction-log-decoder", "partitionIds")

		for formatter, internal := range map[string]string{"Offsets": "__consumer_offsets", "GroupMetadata": "__consumer_offsets", "TransactionLog": "__transaction_state"} {
			var printed string
			for partition := range 3 {
				from := fmt.Sprintf(" %s --bootstrap-server %s --partition %d", internal, c.addr, partition)
				count := strings.Count(runOurs(t, "consume"+from+" --from-beginning --exit-at-end --print partition --key-separator <end>", "").output(t), "<end>")
				printed += c.same(t, fmt.Sprintf("kafka-console-consumer --topic%s --offset earliest --max-messages %d --formatter %sconsumer.%sMessageFormatter", from, count, toolsPackage, formatter))
			}
			if !strings.Contains(printed, `"value":{"version":`) {
				t.Errorf("%s printed %q", formatter, printed)
			}
		}
	})
}
