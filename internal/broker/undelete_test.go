package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/wire/wiretest"
)

// abortedFrom returns where the aborted transactions of t-0 start.
func (x *rawTransactor) abortedFrom() (starts []int64) {
	x.Helper()
	req := wiretest.FetchRequest("t", 0)
	req.IsolationLevel = 1
	for _, a := range x.Do(req).(*kmsg.FetchResponse).Topics[0].Partitions[0].AbortedTransactions {
		starts = append(starts, a.FirstOffset)
	}
	return starts
}

func TestATransactionThatMissedItsMarkerIsAbortedWhenItsTopicComesBack(t *testing.T) {
	x := startRawTransactor(t)
	// The older protocol keeps the epoch, so the next commit would take the record in.
	x.want("adding", "[0]", x.add(3, 0))
	x.succeeds("writing", x.produce(11, 0))
	x.DeleteTopic("t")
	x.succeeds("aborting", x.end(4, false))
	x.awaitState("CompleteAbort")
	x.Undelete("t")
	x.want("adding", "[0]", x.add(3, 0))
	x.succeeds("writing", x.produce(11, 1))
	// A new leader must tell this transaction from an orphan.
	x.restart()
	x.wantEnds("2 3")
	x.succeeds("committing", x.end(4, true))
	x.awaitState("CompleteCommit")
	x.wantEnds("4 4")
	x.want("the aborted", "[0]", x.abortedFrom())
}

func TestAnOrphanedTransactionHoldsNoReaderUp(t *testing.T) {
	x := startRawTransactor(t)
	x.succeeds("writing", x.produce(12, 0))
	x.DeleteTopic("t")
	x.restart()
	x.Undelete("t")
	x.await("the abort", func() bool { return len(x.abortedFrom()) == 1 })
	x.succeeds("aborting", x.end(5, false))
	x.awaitState("CompleteAbort")
	x.wantEnds("3 3")
}

func TestGroupsOffsetsComeBackWithTheirTopic(t *testing.T) {
	x := startRawTransactor(t)
	x.succeeds("committing an offset", x.commitOffset(5, 7))
	x.succeeds("committing", x.end(5, true))
	x.awaitState("CompleteCommit")
	x.DeleteTopic("t")
	x.want("while it is deleted", "-1", x.committedOffset())
	x.restart()
	x.CreateTopic("t", 1)
	x.want("in a namesake", "-1", x.committedOffset())
	x.DeleteTopic("t")
	x.Undelete("t")
	x.await("the offset", func() bool { return x.committedOffset() == 7 })
}
