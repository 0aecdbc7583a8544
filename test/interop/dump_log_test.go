//go:build interop

package interop

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var dumpedRecord = regexp.MustCompile(`(?m)^\| offset: (\d+) CreateTime: (\d+) .* headerKeys: \[(.*?)\] key: (\S+)(?: payload: (\S+))?$`)

// dumpLog runs Kafka's DumpLogSegments, which reports faults in its output and not in its exit status.
func dumpLog(t *testing.T, files []string, options ...string) string {
	t.Helper()
	stdout, stderr := runProgram(t, "", tools.Kafka, append([]string{"dump-log", "--files", strings.Join(files, ",")}, options...)...)
	// It also notes gaps between offsets: compaction leaves those, and it sees one at the start of each file.
	stderr = regexp.MustCompile(`(?m)^(Non-consecutive offsets in .*|\s+-?\d+ is followed by \d+)\n`).ReplaceAllString(stderr, "")
	complaint := regexp.MustCompile(`.*(isvalid: false|invalid bytes|Error at|[Ee]xception).*`).FindString(stdout)
	if stderr != "" || complaint != "" {
		t.Fatalf("dump-log %s complains:\n%.2000s\n%.2000s", options, complaint, stderr)
	}
	return stdout
}

func segmentFiles(t *testing.T, directory, extension string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(subject.DataDir, directory, "*"+extension))
	check(t, err)
	if len(files) == 0 {
		t.Fatalf("no %s files in %s", extension, directory)
	}
	return files
}

func dumpedRecords(t *testing.T, of topic) []string {
	t.Helper()
	var records []string
	for _, m := range dumpedRecord.FindAllStringSubmatch(dumpLog(t, segmentFiles(t, of.name+"-0", ".log"), "--deep-iteration", "--print-data-log"), -1) {
		records = append(records, strings.Join(m[1:], " "))
	}
	return records
}

func asDumped(r *kgo.Record) string {
	return fmt.Sprintf("%d %d %s %s %s", r.Offset, r.Timestamp.UnixMilli(), r.Headers[0].Key, r.Key, r.Value)
}

// fillSegments writes a few megabytes in batches of ten records
// with every codec in turn. Timestamps rise, but not strictly.
func fillSegments(t *testing.T, to topic, key func(i int) string) []*kgo.Record {
	t.Helper()
	var producers []*kgo.Client
	for _, c := range codecs {
		producers = append(producers, franzClient(t, kgo.ProducerBatchCompression(c.codec), kgo.DefaultProduceTopic(to.name)))
	}
	random := rand.NewChaCha8([32]byte{})
	noise := make([]byte, 1000)
	var records []*kgo.Record
	for i := range 2500 {
		_, _ = random.Read(noise)
		r := &kgo.Record{
			Key: []byte(key(i)), Value: fmt.Appendf(nil, "%x%s", noise, strings.Repeat("-", 500)),
			Headers: []kgo.RecordHeader{{Key: "h"}}, Timestamp: atTime(int64(i + 40*(i%7))),
		}
		if i%97 == 0 {
			r.Value = nil
		}
		if records = append(records, r); i%10 == 9 {
			check(t, producers[i/10%len(producers)].ProduceSync(t.Context(), records[i-9:]...).FirstErr())
		}
	}
	return records
}

// checkIndexes has Kafka check the indexes of all segments but the one still written to.
func checkIndexes(t *testing.T, of topic) {
	t.Helper()
	restartKlamm(t, subject.Stop) // until a checkpoint, the newest entries are only in memory
	var files []string
	for _, extension := range []string{".index", ".timeindex"} {
		all := segmentFiles(t, of.name+"-0", extension)
		if len(all) < 2 {
			t.Fatalf("only one %s file: the log has not rolled", extension)
		}
		files = append(files, all[:len(all)-1]...)
	}
	if passed := strings.Count(dumpLog(t, files, "--index-sanity-check"), "passed sanity check"); passed != len(files) {
		t.Errorf("%d of %d indexes passed the sanity check", passed, len(files))
	}
	// This compares every entry with the segment.
	entries := dumpLog(t, files)
	for _, entry := range []string{`offset: \d+ position: [1-9]`, `timestamp: [1-9]\d+ offset: \d+`} {
		if n := len(regexp.MustCompile(entry).FindAllString(entries, -1)); n < 10 {
			t.Errorf("only %d index entries like %q", n, entry)
		}
	}
}

func TestDumpLogReadsSegmentsAndIndexes(t *testing.T) {
	to := createTopic(t, subject, unique("dump"), 1, "segment.bytes=1048576")
	var want []string
	for _, r := range fillSegments(t, to, func(i int) string { return fmt.Sprint("key", i) }) {
		want = append(want, asDumped(r))
	}
	checkEveryCodecStored(t, to)
	sameList(t, "records", dumpedRecords(t, to), want)
	checkIndexes(t, to)
}

func TestDumpLogReadsIndexesRebuiltAfterKill(t *testing.T) {
	to := createTopic(t, subject, unique("rebuilt"), 1, "segment.bytes=1048576")
	fillSegments(t, to, func(int) string { return "key" })
	restartKlamm(t, kill)
	checkIndexes(t, to)
}

func TestDumpLogReadsCompactedSegments(t *testing.T) {
	to := createTopic(t, subject, unique("compacted"), 1, "segment.bytes=1048576", "min.cleanable.dirty.ratio=0")
	written := fillSegments(t, to, func(i int) string {
		if i%3 == 0 {
			return fmt.Sprint("once", i)
		}
		return fmt.Sprint("often", i%50)
	})
	// A record that fills a segment of its own leaves all others open to compaction.
	last := &kgo.Record{
		Topic: to.name, Key: []byte("last"), Value: []byte(strings.Repeat("x", 1048576-100)),
		Headers: []kgo.RecordHeader{{Key: "h"}}, Timestamp: atTime(9000),
	}
	producer := franzClient(t, kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(2<<20))
	check(t, producer.ProduceSync(t.Context(), last).FirstErr())
	written = append(written, last)
	altered, err := kadm.NewClient(producer).AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, to.name)
	check(t, err)
	check(t, altered[0].Err)

	var want []string
	seen := map[string]bool{}
	for _, r := range slices.Backward(written) {
		if !seen[string(r.Key)] {
			seen[string(r.Key)] = true
			want = append(want, asDumped(r))
		}
	}
	slices.Reverse(want)
	eventually(t, "compaction", func() bool {
		count := 0
		for _, b := range storedBatches(t, to) {
			count += int(b.NumRecords)
		}
		return count <= len(want)
	})
	sameList(t, "records", dumpedRecords(t, to), want)
	checkIndexes(t, to)
	if !slices.ContainsFunc(storedBatches(t, to), func(b kmsg.RecordBatch) bool { return b.Attributes&deleteHorizonBit != 0 }) {
		t.Error("no batch with a tombstone has a delete horizon")
	}
	// Compaction encodes batches anew, so each decompressor has to agree.
	var lines []string
	for _, r := range written {
		if slices.Contains(want, asDumped(r)) {
			lines = append(lines, recordLine(r))
		}
	}
	for name, client := range map[string]library{
		"librdkafka":   program(tools.Python, "testdata/records.py", "confluent-kafka"),
		"kafka-python": program(tools.Python, "testdata/records.py", "kafka-python"),
	} {
		sameList(t, "records read by "+name, client.consume(t, to.name, unique("readers"), len(want)), lines)
	}
}

func TestDumpLogDecodesConsumerOffsets(t *testing.T) {
	from, group := createTopic(t, subject, unique("read"), 1), unique("decoded")
	client := franzClient(t)
	check(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: from.name}, &kgo.Record{Topic: from.name}).FirstErr())
	franzConsume(t, 2, kgo.ConsumeTopics(from.name), kgo.ConsumerGroup(group), kgo.ClientID("reader"), kgo.Balancers(kgo.RangeBalancer()))
	deleted, err := kadm.NewClient(client).DeleteGroup(t.Context(), group)
	check(t, err)
	check(t, deleted.Err)

	const (
		offsetKey = `key: \{"type":"1","data":\{"group":"NAME","topic":"TOPIC","partition":0\}\} payload: `
		groupKey  = `key: \{"type":"2","data":\{"group":"NAME"\}\} payload: `
	)
	wantRecordsLike(t, strings.ReplaceAll(dumpDecoded(t, "__consumer_offsets", "--offsets-decoder", group), from.name, "TOPIC"),
		groupKey+`.*"protocolType":"consumer","generation":1,"protocol":"range".*"clientId":"reader".*"assignedPartitions":\[\{"topic":"TOPIC","partitions":\[0\]`,
		offsetKey+`.*"offset":2,"leaderEpoch":0,.*"commitTimestamp":\d{13}`,
		groupKey+`.*"generation":2,.*"members":\[\]`,
		offsetKey+`<DELETE>`,
		groupKey+`<DELETE>`,
	)
}
