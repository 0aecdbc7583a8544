package ops

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/internal/kafka"
)

// Count spells "1 replica" or "2 replicas".
func Count(n int, noun string) string { return strconv.Itoa(n) + " " + agree(n, noun, noun+"s") }

// Size spells a number of bytes to about three digits.
func Size(bytes int64) string {
	const units = "KMGTPE"
	if bytes < 1024 {
		return strconv.FormatInt(bytes, 10) + "B"
	}
	value, unit := float64(bytes)/1024, 0
	for ; value >= 1024; unit++ {
		value /= 1024
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0") + units[unit:unit+1] + "iB"
}

// agree picks the form that goes with n.
func agree(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

func joined(items []string, conjunction string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
	}
	return strings.Join(items, "")
}

func idList(ids []kafka.NodeID, conjunction string) string {
	items := make([]string, len(ids))
	for i, id := range ids {
		items[i] = strconv.Itoa(int(id))
	}
	return joined(items, conjunction)
}

// nodes spells "broker 1" or "brokers 1, 2 and 3".
func nodes(kind string, ids []kafka.NodeID) string {
	return agree(len(ids), kind, kind+"s") + " " + idList(ids, "and")
}

// nodesAre spells "broker 1 is" or "brokers 1 and 2 are".
func nodesAre(kind string, ids []kafka.NodeID) string {
	return nodes(kind, ids) + agree(len(ids), " is", " are")
}

// some counts partitions and names the first few: "5 partitions (a-0, a-1, a-2, ...)".
func some(partitions []kafka.TopicPartition) string {
	const named = 3
	var names []string
	for _, p := range partitions[:min(len(partitions), named)] {
		names = append(names, p.String())
	}
	if len(partitions) > named {
		names = append(names, "...")
	}
	return Count(len(partitions), "partition") + " (" + strings.Join(names, ", ") + ")"
}

// someDo is some with the verb that agrees.
func someDo(partitions []kafka.TopicPartition, one, many string) string {
	return some(partitions) + " " + agree(len(partitions), one, many)
}
