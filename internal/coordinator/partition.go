package coordinator

import (
	"math"
	"unicode/utf16"
)

// PartitionFor returns the partition of an internal topic that holds key. Like
// Kafka it takes the absolute value of Java's String.hashCode, so that tools
// which compute the partition themselves find the records.
func PartitionFor(key string, partitionCount int32) int32 {
	var hash int32
	for _, r := range key {
		if utf16.RuneLen(r) == 2 {
			high, low := utf16.EncodeRune(r)
			hash, r = 31*hash+high, low
		}
		hash = 31*hash + r
	}
	if hash == math.MinInt32 {
		return 0
	}
	return max(hash, -hash) % partitionCount
}
