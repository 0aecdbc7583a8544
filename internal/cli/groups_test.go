package cli

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// showsLag looks for a row by a pattern, as its seconds vary.
func (s *shell) showsLag(group, row string) {
	s.t.Helper()
	output := s.ok("groups describe " + group)
	if !regexp.MustCompile("(?m)^" + strings.ReplaceAll(row, " ", " +") + "$").MatchString(output) {
		s.t.Errorf("no row %q in:\n%s", row, output)
	}
}

func TestGroupLagAndDeletion(t *testing.T) {
	s := newShell(t)
	s.feed("produce a", numbered(0, 10))
	s.ok("consume a --group billing --from-beginning --max-messages 4")
	s.prints("groups list", "billing\n")
	s.shows("groups describe billing", "State: Empty")
	s.showsLag("billing", `a 0 4 10 6 \d+ - -`)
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
	s.shows("groups describe g", "new_topic 0 1 1 0 0 - -")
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
	s.shows("groups describe g", "State: Stable", "a 0 - 0 - - "+member+" 127.0.0.1")
	s.showsLag("g", `a 1 1 3 2 \d+ `+regexp.QuoteMeta(member)+" 127.0.0.1")
	s.fails("groups reset g --to-earliest", "", "it is active", member)
	s.fails("groups delete g", "", "it is active", member)

	consumer.Close()
	s.shows("groups reset g --to-latest --execute", "a 1 1 3")
	s.shows("groups describe g", "State: Empty", "a 1 3 3 0 0 - -")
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

func TestLagInSecondsIsTheAgeOfTheFirstUnreadRecord(t *testing.T) {
	s := newShell(t)
	s.ok("topics create a --partitions 1")
	producer, err := kgo.NewClient(kgo.SeedBrokers(s.cluster.Addr()), kgo.TransactionalID("t"), kgo.DefaultProduceTopic("a"))
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	if err := producer.BeginTransaction(); err != nil {
		t.Fatal(err)
	}
	for _, age := range []time.Duration{3 * time.Hour, time.Hour, 2 * time.Hour} {
		if err := producer.ProduceSync(t.Context(), &kgo.Record{Timestamp: time.Now().Add(-age)}).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	if err := producer.EndTransaction(t.Context(), kgo.TryCommit); err != nil {
		t.Fatal(err)
	}
	// Offset 3 is the transaction's marker.
	for offset, hours := range map[string]int64{"0": 3, "1": 1, "2": 2, "3": 0, "4": 0} {
		s.ok("groups reset g --topic a --execute --to-offset " + offset)
		var report groupReport
		output := s.ok("groups describe g --json")
		if err := json.Unmarshal([]byte(output), &report); err != nil {
			t.Fatal(err)
		}
		if got := report.Partitions[0].LagSeconds; got == nil || *got/3600 != hours || hours == 0 && *got != 0 {
			t.Errorf("at offset %s the lag is not %d hours: %s", offset, hours, output)
		}
	}
}
