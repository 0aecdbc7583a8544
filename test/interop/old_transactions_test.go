//go:build interop

package interop

import (
	"strings"
	"testing"
)

// 2.8 is older than transaction.version=2, and adds its partitions by itself.
func TestOldTransactionsAndOlderReadersOfThem(t *testing.T) {
	to := createTopic(t, subject, unique("old-transactions"), 1)
	sameList(t, "lines", outputLines(t, "", tools.Kafka, "old", "2.8", "java", "testdata/OldTransactions.java", subject.Addr, to.name), splitLines(`
		stable up to 4
		group at 1
		ProducerFencedException
		read_committed [committed, last]
		read_uncommitted [committed, aborted, fenced, last]`))

	// A marker follows each of the four records.
	needOldProtocols(t)
	kcat(t, "plain\n", "-P", "-t", to.name)
	for _, version := range []string{"0.10.0", "0.10.2"} {
		var offsets []string
		for _, line := range program(tools.Kafka, "old", version, "java", "testdata/OldRecords.java").consume(t, to.name, unique("readers"), 5) {
			offsets = append(offsets, strings.Fields(line)[1])
		}
		sameList(t, "the offsets that "+version+" reads", offsets, []string{"0", "2", "4", "6", "8"})
	}
}
