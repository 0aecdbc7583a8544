//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var consoleTopicID = regexp.MustCompile(`TopicId: \S+`)

// A console runs Kafka's command-line tools. In commands and in output, NAME
// stands for a name of its own, for a topic and a group alike.
type console struct {
	t    *testing.T
	name string
}

// run returns the tool's lines, with each run of white space as one space.
func (c console) run(input, command string) []string {
	c.t.Helper()
	args := append(strings.Fields(strings.ReplaceAll(command, "NAME", c.name)), "--bootstrap-server", subject.Addr)
	if args[0] == "transactions" { // which wants the address before its subcommand
		args = slices.Concat(args[:1], args[len(args)-2:], args[1:len(args)-2])
	}
	lines := outputLines(c.t, input, tools.Kafka, args...)
	for i, line := range lines {
		line = strings.Join(strings.Fields(strings.ReplaceAll(line, c.name, "NAME")), " ")
		lines[i] = consoleTopicID.ReplaceAllString(line, "TopicId: ID")
	}
	return lines
}

func (c console) expect(command, want string) {
	c.t.Helper()
	sameList(c.t, command, c.run("", command), splitLines(want))
}

func TestConsoleProducerAndConsumer(t *testing.T) {
	c := console{t, unique("console")}
	const (
		produce = "console-producer --topic NAME --reader-property parse.key=true --reader-property parse.headers=true --reader-property null.marker=NULL"
		consume = "console-consumer --topic NAME --group NAME --from-beginning --formatter-property print.offset=true" +
			" --formatter-property print.key=true --formatter-property print.headers=true --max-messages "
	)
	c.run("a:1,b:2\tk1\t{'id': 1}\nNULL\tNULL\tno key\nNULL\tk3\tNULL\n", produce)
	c.expect(consume+"2", `
		Offset:0 a:1,b:2 k1 {'id': 1}
		Offset:1 NO_HEADERS null no key`)
	c.run("NULL\tk4\tlast\n", produce+" --compression-codec zstd")
	c.expect(consume+"2", `
		Offset:2 NO_HEADERS k3 null
		Offset:3 NO_HEADERS k4 last`)
	c.expect("console-consumer --topic NAME --partition 0 --offset 3 --max-messages 1", "last")

	c.expect("consumer-groups --group NAME --reset-offsets --shift-by -3 --execute --topic NAME", `
		GROUP TOPIC PARTITION NEW-OFFSET
		NAME NAME 0 1`)
	c.expect("consumer-groups --group NAME --describe", `
		GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID
		NAME NAME 0 1 4 3 - - -`)
	c.expect(consume+"1", "Offset:1 NO_HEADERS null no key")
	c.contains("consumer-groups --list --state", "NAME Empty")
	c.expect("consumer-groups --group NAME --delete", "Deletion of requested consumer groups ('NAME') was successful.")
}

func (c console) contains(command, want string) {
	c.t.Helper()
	if got := strings.Join(c.run("", command), "\n"); !strings.Contains(got, want) {
		c.t.Fatalf("%s: no %q in:\n%.2000s", command, want, got)
	}
}

func TestConsoleAdminTools(t *testing.T) {
	c := console{t, unique("console")}
	c.expect("topics --create --topic NAME --partitions 1 --replication-factor 1 --config retention.ms=-1", "Created topic NAME.")
	c.expect("topics --alter --topic NAME --partitions 2", "")
	c.expect("topics --list --topic NAME", "NAME")
	described := c.run("", "topics --describe --topic NAME")
	// Kafka also lists a cluster-wide min.insync.replicas that it sets itself.
	described[0] = strings.Replace(described[0], "min.insync.replicas=1,", "", 1)
	sameList(t, "topics --describe", described, splitLines(`
		Topic: NAME TopicId: ID PartitionCount: 2 ReplicationFactor: 1 Configs: retention.ms=-1
		Topic: NAME Partition: 0 Leader: 1 Replicas: 1 Isr: 1 Elr: LastKnownElr:
		Topic: NAME Partition: 1 Leader: 1 Replicas: 1 Isr: 1 Elr: LastKnownElr:`))

	c.expect("configs --alter --topic NAME --add-config max.message.bytes=5000 --delete-config retention.ms", "Completed updating config for topic NAME.")
	c.expect("configs --describe --topic NAME", `
		Dynamic configs for topic NAME are:
		max.message.bytes=5000 sensitive=false synonyms={DYNAMIC_TOPIC_CONFIG:max.message.bytes=5000, DEFAULT_CONFIG:message.max.bytes=1048588}`)
	c.contains("configs --describe --all --broker 1", "\nnum.partitions=1 sensitive=false")

	records := newBatch(10, 30, 20).encode()
	req := produceRequest(topic{name: c.name}, 0, records)
	req.Version = 9
	_, err := dial(t, subject).Request(t.Context(), req)
	check(t, err)
	plan := filepath.Join(t.TempDir(), "delete.json")
	check(t, os.WriteFile(plan, fmt.Appendf(nil, `{"version":1,"partitions":[{"topic":%q,"partition":0,"offset":1}]}`, c.name), 0o600))
	c.contains("delete-records --offset-json-file "+plan, "partition: NAME-0 low_watermark: 1")
	c.expect("get-offsets --topic NAME --time earliest", "NAME:0:1\nNAME:1:0")
	c.expect("get-offsets --topic NAME --time latest", "NAME:0:3\nNAME:1:0")
	c.expect("get-offsets --topic NAME --time max-timestamp", "NAME:0:1")
	c.contains("log-dirs --describe --topic-list NAME", fmt.Sprintf(`{"partition":"NAME-0","size":%d,"offsetLag":0,"isFuture":false}`, len(records)))
	c.contains("cluster cluster-id", "Cluster ID: ")
	c.contains("broker-api-versions", "Produce(0): 0 to 13")

	c.expect("topics --delete --topic NAME", "")
	c.expect("topics --list --topic NAME", "")
}
