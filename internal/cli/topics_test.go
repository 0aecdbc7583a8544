package cli

import (
	"net"
	"strings"
	"testing"
)

func TestTopicLifeCycle(t *testing.T) {
	s := newShell(t)
	s.prints("topics create new_topic -partitions 2 --config cleanup.policy=compact,delete --config retention.ms=100000000", "Created topic new_topic.\n")
	s.fails("topics create new_topic", "", "TOPIC_ALREADY_EXISTS")
	s.prints("topics create new_topic --if-not-exists", "")
	s.prints("topics list", "new_topic\n")
	s.shows("topics describe", "Topic: new_topic", "PartitionCount: 2", "Config: cleanup.policy=compact,delete", "1 1 1 1 0 0")

	s.ok("topics alter new_topic --partitions 010 --config segment.ms=60000 --delete-config retention.ms")
	s.shows("topics describe new_topic --all", "PartitionCount: 10", "Config: segment.ms=60000", "Config: retention.ms=604800000 (default)")

	s.fails("topics delete new-topic", "", `topic "new-topic" does not exist (the nearest is "new_topic")`)
	s.prints("topics delete gone new_topic --if-exists", "Deleted topic new_topic.\n")
	s.prints("topics list", "")
}

func TestRefusedChangeChangesNothing(t *testing.T) {
	s := newShell(t)
	s.fails("topics create a --replication-factor 2", "", `klamm: cannot create "a" with 2 replicas`, "INVALID_REPLICATION_FACTOR")
	s.fails("topics create a --config retension.ms=1", "", "the nearest is retention.ms")
	s.fails("topics describe a", "", "does not exist")

	s.ok("topics create a --partitions 2")
	before := s.ok("topics describe a")
	s.fails("topics alter a --partitions 1 --config segment.ms=5", "", "INVALID_PARTITIONS")
	s.fails("topics alter a --partitions 3 --config segment.ms=soon", "", "INVALID_CONFIG")
	s.fails("topics alter a --partitions 3 --delete-config segmnet.ms", "", `the nearest is "segment.ms"`)
	s.prints("topics describe a", before)
}

func TestDeleteRecords(t *testing.T) {
	s := newShell(t)
	s.ok("topics create a --partitions 2")
	s.feed("produce a --partition 1", "x\ny\nz\n")
	s.fails("topics delete-records a --offset 2", "", "an offset belongs to one partition")
	s.fails("topics delete-records a --partition 1 --offset 4", "", "past the end of a-1, which is 3")
	s.prints("topics delete-records a --partition 1 --offset 2", "a-1 now starts at offset 2.\n")
	s.prints("consume a --from-beginning --exit-at-end", "z\n")
	s.prints("topics delete-records a --offset latest", "a-0 now starts at offset 0.\na-1 now starts at offset 3.\n")
	s.prints("consume a --from-beginning --exit-at-end", "")
}

func TestBrokerAddressMayBeWrittenAsAListener(t *testing.T) {
	s := newShell(t)
	s.ok("topics create a")
	_, port, _ := net.SplitHostPort(s.cluster.Addr())
	for _, address := range []string{"0.0.0.0:PORT", "PLAINTEXT://:PORT", " localhost:PORT ,"} {
		if _, stdout, stderr := runAlone(t, "topics", "-bootstrap-server", strings.ReplaceAll(address, "PORT", port), "list"); stdout != "a\n" {
			t.Errorf("%s: %q, %q", address, stdout, stderr)
		}
	}
}
