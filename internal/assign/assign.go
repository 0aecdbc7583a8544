// Package assign shares the partitions of topics among the members of a
// consumer group. Its functions are pure, and the order of their input does not
// change who gets what.
package assign

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
)

// An Assignor returns the partitions of each member, ordered by [Compare].
// Every partition that someone subscribes to goes to exactly one subscriber.
type Assignor func(members []Member) [][]kafka.PartitionID

// Named returns the assignor that clients know by the name, or nil.
func Named(name string) Assignor {
	switch name {
	case "uniform":
		return Uniform
	case "range":
		return Range
	default:
		return nil
	}
}

// Topic is a topic to be shared.
type Topic struct {
	ID         kafka.TopicID
	Partitions int32
}

// A Subscription lists topics, each once. Members that read the same topics
// should share one, as the cost follows the distinct subscriptions.
type Subscription struct{ Topics []Topic }

// Member is one consumer.
type Member struct {
	ID string
	// InstanceID is empty unless the member is static.
	InstanceID   string
	Subscription *Subscription
	// Previous is what the member was last assigned. It may name partitions that
	// are gone, or that another member names too.
	Previous []kafka.PartitionID
}

// Compare orders partitions by topic id and index.
func Compare(a, b kafka.PartitionID) int {
	if a.Topic != b.Topic {
		return bytes.Compare(a.Topic[:], b.Topic[:])
	}
	return cmp.Compare(a.Index, b.Index)
}

// lineUp returns the members' places in the input in a fixed order. Static
// members go first and by instance id, so a restart leaves each in its place.
func lineUp(members []Member) []int {
	places := make([]int, len(members))
	for i := range places {
		places[i] = i
	}
	slices.SortFunc(places, func(i, j int) int {
		a, b := &members[i], &members[j]
		if (a.InstanceID == "") != (b.InstanceID == "") {
			return cmp.Compare(b.InstanceID, a.InstanceID)
		}
		return cmp.Or(cmp.Compare(a.InstanceID, b.InstanceID), cmp.Compare(a.ID, b.ID))
	})
	return places
}
