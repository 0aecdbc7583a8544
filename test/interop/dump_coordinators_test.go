//go:build interop

package interop

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// dumpDecoded returns the records of an internal topic that mention the name, with NAME in its place.
// Other tests store what the tool cannot decode, so its complaints about those do not count.
func dumpDecoded(t *testing.T, topic, decoder, name string) string {
	t.Helper()
	files := slices.DeleteFunc(segmentFiles(t, topic+"-*", ".log"), func(file string) bool {
		content, err := os.ReadFile(file)
		check(t, err)
		return !strings.Contains(string(content), name)
	})
	dump, _ := runProgram(t, "", tools.Kafka, "dump-log", decoder, "--files", strings.Join(files, ","))
	return strings.Join(regexp.MustCompile(`.*NAME.*`).FindAllString(strings.ReplaceAll(dump, name, "NAME"), -1), "\n")
}

func wantRecordsLike(t *testing.T, dump string, patterns ...string) {
	t.Helper()
	missing := slices.DeleteFunc(patterns, func(pattern string) bool { return regexp.MustCompile(pattern).MatchString(dump) })
	if len(missing) > 0 {
		t.Errorf("no records like\n%s\nin\n%s", strings.Join(missing, "\n"), dump)
	}
}

func TestDumpLogDecodesTransactions(t *testing.T) {
	name := createTopic(t, subject, unique("dump"), 1).name
	client := transactionalClient(t, name)
	for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryAbort} {
		beginWith(t, client, "one", "two")
		check(t, client.EndTransaction(t.Context(), end))
	}
	id, _, err := client.ProducerID(t.Context())
	check(t, err)
	awaitNothingOpen(t, name)
	epoch := coordinatorEpoch(t)
	restartKlamm(t, subject.Stop) // until a checkpoint, the newest index entries are only in memory

	batches := regexp.MustCompile(`(?m)^baseOffset: (\d+) .* producerId: (\d+) producerEpoch: (\d+) .* isTransactional: true isControl: true .*\n.* endTxnMarker: (.*)$`)
	var markers []string
	for _, m := range batches.FindAllStringSubmatch(dumpLog(t, segmentFiles(t, name+"-0", ".log"), "--print-data-log"), -1) {
		markers = append(markers, strings.Join(m[1:], " "))
	}
	sameList(t, "markers", markers, splitLines(fmt.Sprintf(`
		2 %[1]d 1 COMMIT coordinatorEpoch: %[2]d
		5 %[1]d 2 ABORT coordinatorEpoch: %[2]d
		8 %[1]d 3 ABORT coordinatorEpoch: %[2]d`, id, epoch)))
	sameList(t, "aborted transactions", splitLines(dumpLog(t, segmentFiles(t, name+"-0", ".txnindex")))[1:], splitLines(fmt.Sprintf(`
		version: 0 producerId: %[1]d firstOffset: 3 lastOffset: 5 lastStableOffset: 6
		version: 0 producerId: %[1]d firstOffset: 6 lastOffset: 8 lastStableOffset: 9`, id)))

	state := func(epoch int, status, partitions string) string {
		return fmt.Sprintf(`key: \{"type":"0","data":\{"transactionalId":"NAME"\}\} payload: .*"producerId":%d,.*"producerEpoch":%d,`+
			`.*"transactionTimeoutMs":600000,"transactionStatus":%q,"transactionPartitions":%s`, id, epoch, status, partitions)
	}
	const one, none = `\[\{"topic":"NAME","partitionIds":\[0\]\}\]`, `(null|\[\])`
	wantRecordsLike(t, dumpDecoded(t, "__transaction_state", "--transaction-log-decoder", name),
		state(0, "Empty", none), state(0, "Ongoing", one), state(1, "PrepareCommit", one), state(1, "CompleteCommit", none),
		state(1, "Ongoing", one), state(2, "PrepareAbort", one), state(2, "CompleteAbort", none))
}

func TestDumpLogDecodesConsumerProtocolGroup(t *testing.T) {
	name := createTopic(t, subject, unique("dump"), 1).name
	check(t, franzClient(t).ProduceSync(t.Context(), &kgo.Record{Topic: name}).FirstErr())
	franzConsume(t, 1, kgo.ServerSideBalancer(), kgo.ConsumerGroup(name), kgo.ConsumeTopics("^"+name+"$"), kgo.ConsumeRegex(), kgo.ClientID("reader"))
	deleted, err := kadm.NewClient(franzClient(t)).DeleteGroup(t.Context(), name)
	check(t, err)
	check(t, deleted.Err)

	var want []string
	const partition = `\[\{"topicId":"[\w-]{22}","partitions":\[0\]`
	for kind, payload := range map[int]string{
		3: `"epoch":[1-9]`,
		5: `"clientId":"reader","clientHost":"/127.0.0.1",.*"subscribedTopicRegex":".*NAME.*"serverAssignor":"uniform"`,
		6: `"assignmentEpoch":[1-9]`,
		7: `"topicPartitions":` + partition,
		8: `"memberEpoch":[1-9].*"assignedPartitions":` + partition,
	} {
		key := fmt.Sprintf(`key: \{"type":"%d","data":\{"groupId":"NAME".*\}\} payload: `, kind)
		want = append(want, key+".*"+payload, key+"<DELETE>")
	}
	wantRecordsLike(t, dumpDecoded(t, "__consumer_offsets", "--offsets-decoder", name), want...)
}
