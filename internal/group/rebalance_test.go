package group

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestNewMemberStartsARebalance(t *testing.T) {
	script(t, func(f *fixture) {
		a, b := f.consumer("a"), f.consumer("b")
		f.stable(a)
		b.join().waits()
		f.is("PreparingRebalance a b")
		a.heartbeat(kerr.RebalanceInProgress)

		leader, follower := a.join().joined(nil), b.joined(nil)
		is(f, leader.Generation, 2)
		is(f, follower.LeaderID, a.id)
		is(f, len(leader.Members), 2)
		is(f, len(follower.Members), 0)

		b.sync().waits()
		f.log.Hold()
		a.sync(a, b).waits()
		b.waits()
		f.log.Release()
		is(f, a.synced(nil), "a")
		is(f, b.synced(nil), "b")
		f.is("Stable a b")
	})
}

func TestMemberIDIsRequiredFromVersion4(t *testing.T) {
	for version := range int16(10) {
		script(t, func(f *fixture) {
			a := f.consumer("a")
			a.version = version
			if version >= 4 {
				a.sendJoin().joined(kerr.MemberIDRequired)
				f.is("Empty")
			}
			a.sendJoin().joined(nil)
			is(f, strings.HasPrefix(a.id, "a-"), true)
		})
	}
}

func TestRebalanceWaitsForAnIssuedIDUntilItExpires(t *testing.T) {
	script(t, func(f *fixture) {
		a, b := f.consumer("a"), f.consumer("b")
		f.stable(a)
		b.sendJoin().joined(kerr.MemberIDRequired)
		a.join()
		f.pass(session - time.Millisecond)
		a.waits()
		f.pass(time.Millisecond)
		a.joined(nil)
		b.sendJoin().joined(kerr.UnknownMemberID)
	})
}

func TestInitialDelayGrowsWithNewcomersUpToTheRebalanceTimeout(t *testing.T) {
	for newcomers, want := range map[int]time.Duration{0: 3 * time.Second, 1: 6 * time.Second, 29: rebalanceTimeout} {
		script(t, func(f *fixture) {
			earlier := f.consumer("earlier")
			f.stable(earlier)
			earlier.leave()
			f.config.InitialRebalanceDelay = 3 * time.Second
			f.restart()
			start, a := time.Now(), f.consumer("a").join()
			for range newcomers {
				f.pass(2 * time.Second)
				f.consumer("other").join()
			}
			is(f, len((<-a.joins).Members), 1+newcomers)
			is(f, time.Since(start), want)
		})
	}
}

func TestProtocolIsVotedAmongThoseAllOffer(t *testing.T) {
	for _, test := range []struct {
		offers []string
		want   string
	}{
		{[]string{"x y", "y"}, "y"},
		{[]string{"x y", "y x", "y x"}, "y"},
		{[]string{"x y", "y x"}, "x"},
		{[]string{"z x y", "z y x", "y x"}, "y"},
		{[]string{"x x y", "y"}, "y"},
	} {
		script(t, func(f *fixture) {
			var members []*consumer
			for _, offer := range test.offers {
				m := f.consumer("m")
				m.protocols = strings.Fields(offer)
				members = append(members, m)
			}
			f.stable(members...)
			d, _ := f.c.Describe(f.Context(), "g")
			is(f, d.Protocol, test.want)
		})
	}
}

func TestMemberWithNothingInCommonIsRefused(t *testing.T) {
	script(t, func(f *fixture) {
		f.stable(f.consumer("a"))
		b, c := f.consumer("b"), f.consumer("c")
		b.protocols, c.kind = []string{"other"}, "connect"
		b.sendJoin().joined(kerr.InconsistentGroupProtocol)
		c.sendJoin().joined(kerr.InconsistentGroupProtocol)
		f.is("Stable a")
	})
}

// A cooperative consumer starts the second round by rejoining with the
// partitions that it still owns.
func TestFollowerRejoinRebalancesOnlyWithNewMetadata(t *testing.T) {
	script(t, func(f *fixture) {
		a, b := f.consumer("a"), f.consumer("b")
		f.stable(a, b)
		is(f, b.join().joined(nil).Generation, a.generation)
		f.is("Stable a b")
		b.userData = []byte("owns less")
		b.join().waits()
		a.heartbeat(kerr.RebalanceInProgress)
	})
}

func TestRetriedRequestTakesThePlaceOfTheWaitingOne(t *testing.T) {
	script(t, func(f *fixture) {
		a, b := f.consumer("a"), f.consumer("b")
		f.stable(a)
		firstJoin := b.join().joins
		b.join().waits()
		f.code(answer(f, firstJoin).ErrorCode, kerr.RebalanceInProgress)
		a.join().joined(nil)
		b.joined(nil)

		firstSync := b.sync().syncs
		b.sync().waits()
		f.code(answer(f, firstSync).ErrorCode, kerr.RebalanceInProgress)
		a.sync(a, b)
		is(f, b.synced(nil), "b")
	})
}

func TestSilentMemberIsRemovedWhenItsSessionEnds(t *testing.T) {
	script(t, func(f *fixture) {
		a, b := f.consumer("a"), f.consumer("b")
		f.stable(a, b)
		b.beatFor(session, nil)
		f.is("PreparingRebalance b")
		is(f, b.join().joined(nil).LeaderID, b.id)
		a.heartbeat(kerr.UnknownMemberID)
		f.pass(session)
		f.is("Empty")
	})
}

func TestMemberThatOnlyHeartbeatsMissesTheRebalance(t *testing.T) {
	for version, timeout := range map[int16]time.Duration{0: session, 9: rebalanceTimeout} {
		script(t, func(f *fixture) {
			a, b := f.consumer("a"), f.consumer("b")
			a.version, b.version = version, version
			f.stable(a, b)
			a.join()
			b.beatFor(timeout, kerr.RebalanceInProgress)
			a.joined(nil)
			f.is("CompletingRebalance a")
		})
	}
}

func TestLeaderThatNeverAssignsIsRemoved(t *testing.T) {
	script(t, func(f *fixture) {
		a, b := f.consumer("a"), f.consumer("b")
		f.stable(a)
		b.join()
		a.join().joined(nil)
		b.joined(nil)
		b.sync()
		a.beatFor(rebalanceTimeout, nil)
		b.synced(kerr.RebalanceInProgress)
		f.is("PreparingRebalance b")
		f.pass(session)
		f.is("Empty")
	})
}

func TestFollowerThatNeverSyncsIsRemoved(t *testing.T) {
	script(t, func(f *fixture) {
		a, b := f.consumer("a"), f.consumer("b")
		a.session = time.Hour
		f.stable(a)
		b.join()
		a.join().joined(nil)
		b.joined(nil)
		a.sync(a, b).synced(nil)
		b.beatFor(rebalanceTimeout, nil)
		f.is("PreparingRebalance a")
	})
}

func TestLeavingFailsTheMembersWaitingRequest(t *testing.T) {
	script(t, func(f *fixture) {
		a, b := f.consumer("a"), f.consumer("b")
		f.stable(a, b)
		a.join().leave()
		a.joined(kerr.UnknownMemberID)
		is(f, b.join().joined(nil).LeaderID, b.id)
		b.leave()
		f.is("Empty")
	})
}

func TestFirstJoinDoesNotWaitForever(t *testing.T) {
	script(t, func(f *fixture) {
		a, slow := f.consumer("a"), f.consumer("slow")
		slow.version, slow.session = 0, time.Hour
		f.stable(slow)
		a.join()
		f.pass(newMemberTimeout)
		a.joined(kerr.UnknownMemberID)
		f.is("PreparingRebalance slow")
	})
}
