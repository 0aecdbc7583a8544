package group

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestStaticMemberRestartsWithoutARebalance(t *testing.T) {
	script(t, func(f *fixture) {
		a, old, b := f.static("a"), f.static("b"), f.static("b")
		f.stable(a, old)
		f.log.Hold()
		b.join().waits()
		f.log.Release()
		is(f, b.joined(nil).Generation, a.generation)
		is(f, b.sync().synced(nil), "b")
		a.heartbeat(nil)

		for range 2 {
			b.heartbeat(nil)
			old.heartbeat(kerr.FencedInstanceID)
			old.commit("t", 1, kerr.FencedInstanceID)
			old.sync().synced(kerr.FencedInstanceID)
			f.err(old.sendLeave(), kerr.FencedInstanceID)
			f.restart()
		}
		old.join().joined(kerr.FencedInstanceID)
		f.is("Stable a b")
	})
}

func TestRestartedStaticLeaderDoesNotAssign(t *testing.T) {
	script(t, func(f *fixture) {
		f.stable(f.static("a"), f.static("b"))
		a := f.static("a")
		resp := a.join().joined(nil)
		is(f, resp.SkipAssignment, true)
		is(f, resp.LeaderID, a.id)
		is(f, len(resp.Members), 2)

		older := f.static("a")
		older.version = 8
		resp = older.join().joined(nil)
		is(f, resp.LeaderID, a.id)
		is(f, len(resp.Members), 0)
		f.is("Stable a b")
	})
}

func TestStaticRestartRebalancesWhenTheProtocolChanges(t *testing.T) {
	script(t, func(f *fixture) {
		a, b := f.static("a"), f.static("b")
		a.protocols = []string{"sticky", "range"}
		f.stable(a, b)
		b = f.static("b")
		b.protocols = a.protocols
		b.join().waits()
		is(f, *a.join().joined(nil).Protocol, "sticky")
	})
}

func TestStaticRestartDuringARebalanceFencesWhatWaits(t *testing.T) {
	script(t, func(f *fixture) {
		a, first, second, third := f.static("a"), f.static("b"), f.static("b"), f.static("b")
		f.stable(a)
		first.join()
		second.join().waits()
		first.joined(kerr.FencedInstanceID)
		a.join().joined(nil)
		second.joined(nil)

		// The leader is assigning to an id that is about to go.
		second.sync()
		third.join().waits()
		second.synced(kerr.FencedInstanceID)
		a.sync(a, second).synced(kerr.RebalanceInProgress)
	})
}

func TestAbsentStaticMemberKeepsItsPlaceUntilItsSessionEnds(t *testing.T) {
	script(t, func(f *fixture) {
		a, b := f.static("a"), f.consumer("b")
		a.session = time.Hour
		f.stable(a)
		b.join()
		f.pass(rebalanceTimeout)
		resp := b.joined(nil)
		is(f, resp.LeaderID, b.id)
		is(f, len(resp.Members), 2)

		b.leave()
		f.pass(time.Hour - time.Second)
		f.is("PreparingRebalance a")
		f.pass(time.Second)
		f.is("Empty")
	})
}

func TestStaticMemberIsRemovedByInstanceID(t *testing.T) {
	script(t, func(f *fixture) {
		f.stable(f.static("a"), f.static("b"))
		f.static("a").leave()
		f.is("PreparingRebalance b")
		f.err(f.static("a").sendLeave(), kerr.UnknownMemberID)
	})
}
