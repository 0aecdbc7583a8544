package broker_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/wire/wiretest"
)

// crowdedPartitions are more than a consumer's fetch starts with.
const crowdedPartitions = 700

func TestAConsumerThatIsBehindInManyPartitionsIsServedFromEachInTurn(t *testing.T) {
	const perReply = 50
	n := startDataNode(t, "replica.lag.time.max.ms=3600000")
	n.CreateTopic("crowd", crowdedPartitions)
	req := n.openSession("crowd", crowdedPartitions)
	for p := range int32(crowdedPartitions) {
		n.write("crowd", p, "a")
	}
	req.MaxBytes = int32(perReply*len(wiretest.Batch(nil, "a")) + 1)
	// The consumer never moves on, so every partition has its batch for every lap.
	for reply := range 2 * crowdedPartitions / perReply {
		var got, want []int32
		told := n.Do(req).(*kmsg.FetchResponse).Topics[0].Partitions
		for _, p := range told {
			if len(p.RecordBatches) > 0 {
				got = append(got, p.Partition)
			}
		}
		for i := range perReply {
			want = append(want, int32((reply*perReply+i)%crowdedPartitions))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("reply %d has records of %v, want %v", reply, got, want)
		}
		if len(told) == crowdedPartitions {
			t.Fatalf("reply %d has looked at every partition", reply)
		}
		req.SessionEpoch++
	}
}

func TestAReplyWithRoomReachesTheLastOfManyPartitions(t *testing.T) {
	n := startDataNode(t, "replica.lag.time.max.ms=3600000")
	n.CreateTopic("crowd", crowdedPartitions)
	req := n.openSession("crowd", crowdedPartitions)
	n.write("crowd", crowdedPartitions-1, "a")
	// Naming the partitions makes them all due.
	req.Topics, req.MaxWaitMillis = wiretest.FetchRequest("crowd", make([]int64, crowdedPartitions)...).Topics, 600_000
	n.want("the one with a record", fmt.Sprintf("[%d:1]", crowdedPartitions-1), summary(n.Do(req)))
}

// The first entries fit the budget, and all of them do not.
func TestAFetchWhoseBacklogGoesBeyondTheBudgetDoesNotWait(t *testing.T) {
	n := startDataNode(t, "socket.request.max.bytes=100000", fmt.Sprint("queued.max.request.bytes=", 500<<10))
	n.CreateTopic("crowd", 1000)
	req := n.openSession("crowd", 1000)
	n.CreateTopic("other", 1) // which makes them all due
	req.MaxWaitMillis = 600_000
	n.want("the reply", "[]", summary(n.Do(req)))
}
