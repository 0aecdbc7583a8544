package cli

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/klammtest"
)

func TestLinesAreStoredByteForByte(t *testing.T) {
	s := newShell(t)
	long := strings.Repeat("0123456789", 100_000)
	s.feed("produce a", "\ufeff{'id': 1}\r\n\n \xff\x00\r\x1b \n"+long+"\nlast")
	s.prints("consume a --from-beginning --exit-at-end", "{'id': 1}\n\n \xff\x00\r\x1b \n"+long+"\nlast\n")
}

func TestEveryCodecAndAcksSetting(t *testing.T) {
	s := newShell(t)
	line := strings.Repeat("a", 1000) + "\n"
	flags := []string{"--compression-codec gzip", "--compression-codec snappy", "--compression-codec lz4", "--compression-codec zstd", "--acks 1", "--acks 0"}
	for _, flag := range flags {
		s.feed("produce a "+flag, line)
	}
	s.prints("consume a --from-beginning --max-messages 6", strings.Repeat(line, len(flags)))
}

func TestKeysHeadersAndNulls(t *testing.T) {
	s := newShell(t)
	s.feed(`produce a --key-separator \t --null-marker - --header h=1=2 --header h=`, "k\tv\tw\n\t\n-\t-\n")
	s.feed("produce a", "plain\n")
	s.prints("consume a --from-beginning --exit-at-end --print key,headers,offset,partition --key-separator |",
		"Partition:0|Offset:0|h:1=2,h:|k|v\tw\nPartition:0|Offset:1|h:1=2,h:||\nPartition:0|Offset:2|h:1=2,h:|null|null\n"+
			"Partition:0|Offset:3|NO_HEADERS|null|plain\n")
	if got := s.ok("consume a --partition 0 --offset 3 --max-messages 1 --print timestamp"); !regexp.MustCompile(`^CreateTime:\d{13}\tplain\n$`).MatchString(got) {
		t.Errorf("got %q", got)
	}
}

func TestKeysGoWhereTheJavaClientSendsThem(t *testing.T) {
	s := newShell(t)
	s.ok("topics create a --partitions 7")
	s.feed("produce a --key-separator ,", "apple,x\nbanana,x\ncherry,x\nzürich,x\n,x\n")
	// The partitions come from Kafka's own Utils.murmur2.
	s.shows("consume a --from-beginning --exit-at-end --print partition,key",
		"Partition:1 apple x", "Partition:4 banana x", "Partition:3 cherry x", "Partition:4 zürich x", "Partition:2 x")
}

func TestLinesThatCannotBeRecordsFailTheCommandButNotTheRest(t *testing.T) {
	s := newShell(t)
	s.ok("topics create a --config max.message.bytes=1096")
	fits := "k," + strings.Repeat("x", 998)
	s.fails("produce a --key-separator ,", fits+"\r\nno separator\n"+fits+"x\n"+strings.Repeat(fits, 200)+"\nk,end",
		`line 2 is skipped: it has no ","`, "line 3 is skipped: it is longer than the 1000 bytes", "line 4 is skipped", "3 of 5 lines were not stored")
	s.prints("consume a --from-beginning --exit-at-end --print key --key-separator ,", fits+"\nk,end\n")
}

func TestLineMayBeAsLongAsTheTopicAllows(t *testing.T) {
	s := newShell(t)
	s.ok("topics create a --config max.message.bytes=4000000")
	line := strings.Repeat("x", 3_000_000) + "\n"
	s.feed("produce a", line)
	s.prints("consume a --from-beginning --exit-at-end", line)
}

func TestRefusalEndsTheCommandWhileItsInputIsOpen(t *testing.T) {
	s := newShell(t)
	s.ok("topics create a --config cleanup.policy=compact")
	open, closer := io.Pipe()
	defer func() { _ = closer.Close() }()
	j := s.start("produce a", io.MultiReader(strings.NewReader("no key\n"), open), nil)
	if j.wait() != exitFailure || !strings.Contains(j.stderr.String(), "line 1: ") || !strings.Contains(j.stderr.String(), "INVALID_RECORD") {
		t.Errorf("status %d, %q", j.wait(), j.stderr.String())
	}
}

func TestInterruptedProducerSaysHowFarItGot(t *testing.T) {
	s := newShell(t)
	s.ok("topics create a")
	open, closer := io.Pipe()
	defer func() { _ = closer.Close() }()
	j := s.start("produce a", io.MultiReader(strings.NewReader("1\n2\nhalf a li"), open), nil)
	s.prints("consume a --from-beginning --max-messages 2", "1\n2\n")
	j.interrupt()
	if j.wait() != exitFailure || !strings.Contains(j.stderr.String(), "the first 2 lines were stored") {
		t.Errorf("status %d, %q", j.wait(), j.stderr.String())
	}
	s.prints("consume a --from-beginning --exit-at-end", "1\n2\n")
}

func TestProducerNamesWhatIsMissing(t *testing.T) {
	s := newShell(t, klammtest.WithConfig("auto.create.topics.enable", "false"))
	s.ok("topics create orders")
	s.fails("produce order", "x\n", `the nearest is "orders"`, "does not create topics on first use")
	s.fails("produce orders --partition 1", "x\n", "has no partition 1")
}
