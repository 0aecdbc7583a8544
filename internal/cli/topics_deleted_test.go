package cli

import "testing"

func TestADeletedTopicComesBackUntilItIsPurged(t *testing.T) {
	s := newShell(t)
	s.ok("topics create a --partitions 2 --config retention.ms=100000000")
	s.ok("topics delete a")
	s.prints("topics list", "")
	s.shows("topics list --deleted", "TOPIC ID PARTITIONS SIZE DELETED KEPT-UNTIL")
	s.ok("topics create a")
	s.fails("topics undelete a", "", "give another name with --as")
	s.fails("topics undelete a --as a/b", "", "use only ASCII letters")
	s.fails("topics undelete a --id nothing", "", `no deleted topic of that name with the id "nothing" is kept`)
	s.prints("topics undelete a --as old", "Brought back topic old.\n")
	s.shows("topics describe old", "PartitionCount: 2", "Config: retention.ms=100000000")

	s.fails("topics purge a", "", "no deleted topic of that name is kept")
	s.prints("topics delete old --purge", "Deleted topic old.\n")
	s.fails("topics undelete old", "", "no deleted topic of that name is kept")

	s.ok("topics delete a")
	s.ok("topics create a --partitions 3")
	s.ok("topics delete a")
	s.ok("topics undelete a")
	s.shows("topics describe a", "PartitionCount: 3")
	s.ok("topics delete a")
	s.prints("topics purge a", "Erased 2 deleted topics named a.\n")
	s.prints("topics list --deleted", "")
}
