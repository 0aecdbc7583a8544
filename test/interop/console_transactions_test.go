//go:build interop

package interop

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// transactionalClient writes to the topic of the same name as its transactional id.
func transactionalClient(t *testing.T, name string) *kgo.Client {
	t.Helper()
	return franzClient(t, kgo.TransactionalID(name), kgo.DefaultProduceTopic(name), kgo.TransactionTimeout(10*time.Minute))
}

// beginWith opens a transaction that holds these values.
func beginWith(t *testing.T, client *kgo.Client, values ...string) {
	t.Helper()
	check(t, client.BeginTransaction())
	for _, value := range values {
		check(t, client.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr())
	}
}

// coordinatorEpoch rises with each restart of the lone server, in all the partitions of the transaction log alike.
func coordinatorEpoch(t *testing.T) int32 {
	t.Helper()
	const name = "__transaction_state"
	described, err := kadm.NewClient(franzClient(t)).Metadata(t.Context(), name)
	check(t, err)
	check(t, described.Topics[name].Err)
	return described.Topics[name].Partitions[0].LeaderEpoch
}

// match wants the tool's lines to match those of the pattern.
func (c console) match(command, pattern string) {
	c.t.Helper()
	got, want := strings.Join(c.run("", command), "\n"), strings.Join(splitLines(pattern), "\n")
	if !regexp.MustCompile("^" + want + "$").MatchString(got) {
		c.t.Fatalf("%s:\n%.2000s\nis not like\n%s", command, got, want)
	}
}

func TestConsoleTransactionsTool(t *testing.T) {
	c := console{t, createTopic(t, subject, unique("console"), 1).name}
	client := transactionalClient(t, c.name)
	beginWith(t, client, "first")
	check(t, client.EndTransaction(t.Context(), kgo.TryCommit))
	beginWith(t, client, "stuck", "stuck")
	check(t, franzClient(t).ProduceSync(t.Context(), &kgo.Record{Topic: c.name, Value: []byte("behind")}).FirstErr())
	id, _, err := client.ProducerID(t.Context())
	check(t, err)

	c.contains("transactions list", fmt.Sprintf("\nNAME 1 %d Ongoing", id))
	c.match("transactions describe --transactional-id NAME", fmt.Sprintf(`
		CoordinatorId TransactionalId ProducerId ProducerEpoch TransactionState TransactionTimeoutMs CurrentTransactionStartTimeMs TransactionDurationMs TopicPartitions
		1 NAME %d 1 Ongoing 600000 \d{13} \d{1,6} NAME-0`, id))
	producers := c.run("", "transactions describe-producers --topic NAME --partition 0")
	if want := regexp.MustCompile(fmt.Sprintf(`^%d 1 %d 1 \d{13} 2$`, id, coordinatorEpoch(t))); len(producers) != 3 || !slices.ContainsFunc(producers, want.MatchString) {
		t.Fatalf("describe-producers: want two producers, one like %s, in %q", want, producers)
	}
	// The tool looks into every open transaction, and finds that the coordinator knows this one.
	c.expect("transactions find-hanging --topic NAME --max-transaction-timeout 0",
		"Topic Partition ProducerId ProducerEpoch CoordinatorEpoch StartOffset LastTimestamp Duration(min)")
	c.expect("transactions abort --topic NAME --partition 0 --start-offset 2", "")
	c.expect("console-consumer --topic NAME --partition 0 --offset 0 --isolation-level read_committed --max-messages 2", "first\nbehind")
}

func TestConsoleDescribesConsumerProtocolGroup(t *testing.T) {
	c := console{t, createTopic(t, subject, unique("console"), 1).name}
	member := franzClient(t, kgo.ServerSideBalancer(), kgo.ConsumerGroup(c.name), kgo.ConsumeTopics(c.name),
		kgo.ClientID("reader"), kgo.DisableAutoCommit())
	check(t, member.ProduceSync(t.Context(), &kgo.Record{Topic: c.name}, &kgo.Record{Topic: c.name}, &kgo.Record{Topic: c.name}).FirstErr())
	takeOne(t, member)
	check(t, member.CommitUncommittedOffsets(t.Context()))
	id, epoch := member.GroupMetadata()

	c.contains("consumer-groups --list --type consumer --state", "NAME Consumer Stable")
	c.expect("consumer-groups --group NAME --describe", fmt.Sprintf(`
		GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID
		NAME NAME 0 1 3 2 %s /127.0.0.1 reader`, id))
	c.expect("consumer-groups --group NAME --describe --members --verbose", fmt.Sprintf(`
		GROUP CONSUMER-ID HOST CLIENT-ID #PARTITIONS CURRENT-EPOCH CURRENT-ASSIGNMENT TARGET-EPOCH TARGET-ASSIGNMENT
		NAME %s /127.0.0.1 reader 1 %[2]d NAME:0 %[2]d NAME:0`, id, epoch))
	c.expect("consumer-groups --group NAME --describe --state --verbose", fmt.Sprintf(`
		GROUP COORDINATOR (ID) ASSIGNMENT-STRATEGY STATE GROUP-EPOCH TARGET-ASSIGNMENT-EPOCH #MEMBERS
		NAME %s (1) uniform Stable %[2]d %[2]d 1`, subject.Addr, epoch))
	c.contains("consumer-groups --group NAME --delete", "GroupNotEmptyException")

	check(t, member.LeaveGroupContext(t.Context()))
	c.expect("consumer-groups --group NAME --reset-offsets --to-latest --execute --topic NAME", `
		GROUP TOPIC PARTITION NEW-OFFSET
		NAME NAME 0 3`)
	c.expect("consumer-groups --group NAME --delete", "Deletion of requested consumer groups ('NAME') was successful.")
}

func takeOne(t *testing.T, member *kgo.Client) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	check(t, member.PollRecords(ctx, 1).Err())
}
