package cli

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestGroupLagAndDeletion(t *testing.T) {
	s := newShell(t)
	s.feed("produce a", numbered(0, 10))
	s.ok("consume a --group billing --from-beginning --max-messages 4")
	s.prints("groups list", "billing\n")
	s.shows("groups describe billing", "State: Empty", "a 0 4 10 6 - -")
	s.fails("groups describe biling", "", `group "biling" does not exist (the nearest is "billing")`)
	s.fails("groups delete biling billing", "", `group "biling" does not exist`)
	s.prints("groups list", "")
}

func TestResetTargets(t *testing.T) {
	s := newShell(t)
	s.ok("topics create a --partitions 2")
	s.feed("produce a --partition 1", numbered(0, 10))
	s.ok("topics delete-records a --partition 1 --offset 2")
	s.fails("groups reset g --topic a --shift-by 1", "", "has no offset in a-0 to shift")
	s.shows("groups reset g --topic a:1 --to-offset 5 --execute", "a 1 - 5")

	for target, want := range map[string]string{
		"--to-earliest":                              "2",
		"--to-latest":                                "10",
		"--to-offset 0":                              "2",
		"--shift-by -2":                              "3",
		"--shift-by 9223372036854775807":             "10",
		"--shift-by -9223372036854775808":            "2",
		"--to-datetime 1960-01-01":                   "2",
		"--to-datetime 2200-01-01T00:00:00.000":      "10",
		"--to-datetime 2200-01-01T00:00:00.000+0100": "10",
	} {
		s.prints("groups reset g "+target, "TOPIC  PARTITION  OLD-OFFSET  NEW-OFFSET\na      1          5           "+want+"\n")
	}
	s.ok("groups reset g --shift-by -2 --execute")
	s.prints("consume a --group g --max-messages 1", "3\n")
}

func TestResetOfAMisspeltTopicChangesNothing(t *testing.T) {
	s := newShell(t)
	s.feed("produce new_topic", "x\n")
	s.ok("consume new_topic --group g --exit-at-end")
	s.fails("groups reset g --topic new_topic --topic new-topic --to-earliest --execute", "", `the nearest is "new_topic"`)
	s.shows("groups describe g", "new_topic 0 1 1 0 - -")
	s.prints("topics list", "__consumer_offsets\nnew_topic\n")
}

func TestGroupOfTheConsumerProtocolIsDescribedAndReset(t *testing.T) {
	s := newShell(t)
	s.ok("topics create a --partitions 2")
	s.feed("produce a --partition 1", numbered(0, 3))
	consumer, err := kgo.NewClient(kgo.SeedBrokers(s.cluster.Addr()), kgo.ConsumerGroup("g"), kgo.ConsumeTopics("a"), kgo.ServerSideBalancer(), kgo.DisableAutoCommit())
	if err != nil {
		t.Fatal(err)
	}
	defer consumer.Close()
	if err := consumer.CommitRecords(t.Context(), consumer.PollRecords(t.Context(), 1).Records()...); err != nil {
		t.Fatal(err)
	}
	member, _ := consumer.GroupMetadata()
	s.shows("groups describe g", "State: Stable", "a 0 - 0 - "+member+" 127.0.0.1", "a 1 1 3 2 "+member+" 127.0.0.1")
	s.fails("groups reset g --to-earliest", "", "it is active", member)
	s.fails("groups delete g", "", "it is active", member)

	consumer.Close()
	s.shows("groups reset g --to-latest --execute", "a 1 1 3")
	s.shows("groups describe g", "State: Empty", "a 1 3 3 0 - -")
}

func TestActiveGroupIsNeitherResetNorDeleted(t *testing.T) {
	s := newShell(t)
	s.feed("produce a", "x\n")
	s.start("consume a --group g --from-beginning", nil, nil).stdout.await(t, "x\n")
	described := strings.Fields(s.ok("groups describe g"))
	member := described[len(described)-2]
	s.fails("groups reset g --topic a --to-earliest --execute", "", "it is active", member+`" at 127.0.0.1`)
	s.fails("groups delete g", "", "it is active", member)
}
