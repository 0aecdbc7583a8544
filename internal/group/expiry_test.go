package group

import (
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafka"
)

// patient returns a member whose session outlasts any test.
func (f *fixture) patient(name string) *consumer {
	m := f.consumer(name)
	m.session = 500 * time.Hour
	return m
}

func TestOffsetsWithoutAGroupExpireOneByOne(t *testing.T) {
	script(t, func(f *fixture) {
		a := f.consumer("a")
		a.commit("t", 1, nil)
		f.pass(time.Hour)
		a.commit("u", 2, nil)
		f.restart()
		f.pass(retention - time.Hour - time.Second)
		f.offsetsAre("t-0@1 u-0@2")
		f.pass(time.Second)
		f.offsetsAre("u-0@2")
		f.pass(time.Hour)
		f.is("Dead")
		is(f, f.liveKeys(), 0)
	})
}

func TestRetentionStartsWhenTheLastMemberLeaves(t *testing.T) {
	script(t, func(f *fixture) {
		a := f.patient("a")
		f.stable(a)
		a.commit("t", 1, nil)
		f.pass(3 * retention)
		a.leave()
		f.pass(time.Hour)
		f.restart()
		f.pass(retention - time.Hour - time.Second)
		f.offsetsAre("t-0@1")
		f.pass(time.Second)
		f.is("Dead")
		is(f, f.liveKeys(), 0)
	})
}

func TestOffsetResetInAnEmptyGroupGetsTheFullRetention(t *testing.T) {
	script(t, func(f *fixture) {
		a := f.consumer("a")
		f.stable(a)
		a.commit("t", 1, nil)
		a.leave()
		f.pass(retention - time.Minute)
		f.consumer("operator").commit("t", 0, nil)
		f.pass(retention - time.Second)
		f.offsetsAre("t-0@0")
		f.pass(time.Second)
		f.is("Dead")
	})
}

func TestLiveGroupLosesOnlyTopicsItNoLongerReads(t *testing.T) {
	script(t, func(f *fixture) {
		a := f.patient("a")
		a.topics = []string{"t", "u"}
		f.stable(a)
		a.commit("t", 1, nil)
		a.commit("u", 2, nil)
		f.pass(2 * retention)
		f.offsetsAre("t-0@1 u-0@2")
		a.topics = []string{"t"}
		f.stable(a)
		f.pass(checkInterval)
		f.offsetsAre("t-0@1")
	})
}

func TestLiveGroupWithUnknownTopicsLosesNothing(t *testing.T) {
	for kind, subscription := range map[string]string{
		"connect":        "\x00\x00\x00\x00\x00\x00",
		consumerProtocol: "\x00\x00\x00\x00\x00\x01\x00\x09cut",
	} {
		script(t, func(f *fixture) {
			a := f.patient("a")
			a.version, a.kind = 3, kind
			req := a.joinRequest()
			req.Protocols[0].Metadata = []byte(subscription)
			resp := f.c.Join(f.Context(), Client{}, req)
			a.id, a.generation = resp.MemberID, resp.Generation
			f.settle(a)
			a.commit("u", 1, nil)
			f.pass(2 * retention)
			f.offsetsAre("u-0@1")
		})
	}
}

func TestCommitMayBringItsOwnTimeOrRetention(t *testing.T) {
	script(t, func(f *fixture) {
		a := f.consumer("a")
		brief, old, lasting := a.commitOf("t", 1), a.commitOf("t", 2), a.commitOf("u", 3)
		brief.RetentionMs, lasting.RetentionMs = time.Hour.Milliseconds(), math.MaxInt64
		old.Positions[0].Index, old.Positions[0].Time = 1, kafka.Timestamp(time.Now().Add(2*time.Hour-retention).UnixMilli())
		for _, c := range []Commit{brief, old, lasting} {
			f.commit(c, nil)
		}
		f.restart()
		for _, want := range []string{"t-0@1 t-1@2 u-0@3", "t-1@2 u-0@3", "u-0@3"} {
			f.offsetsAre(want)
			f.pass(time.Hour)
		}
		f.pass(1000 * retention)
		f.offsetsAre("u-0@3")
	})
}

func TestGroupWithNeitherMembersNorOffsetsIsRemoved(t *testing.T) {
	script(t, func(f *fixture) {
		a := f.consumer("a")
		f.stable(a)
		a.leave()
		f.pass(checkInterval)
		f.is("Dead")

		b := f.consumer("b")
		b.session = time.Hour
		b.sendJoin().joined(kerr.MemberIDRequired)
		f.pass(time.Hour)
		f.is("Empty")
		f.pass(checkInterval)
		f.is("Dead")
		is(f, f.liveKeys(), 0)
	})
}

func TestIdleGroupSleepsUntilSomethingIsDue(t *testing.T) {
	script(t, func(f *fixture) {
		start := time.Now()
		f.consumer("a").commit("t", 1, nil)
		f.pass(checkInterval)
		f.inspect(func(s *shard, _ *coordinator.Step) {
			due, _ := s.groups["g"].sweepTimer.Due()
			is(f, due.Sub(start), retention)
		})
	})
}

func FuzzReadTopics(f *testing.F) {
	f.Add([]byte("\x00\x63\x00\x00\x00\x02\x00\x01t\x00\x02uv and more"))
	f.Add([]byte("\x00\x00\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, subscription []byte) {
		topics, size := map[string]bool{}, 6
		if !readTopics(subscription, topics) {
			return
		}
		for topic := range topics {
			size += 2 + len(topic)
		}
		if size > len(subscription) {
			t.Fatalf("%d bytes gave the topics %v", len(subscription), topics)
		}
	})
}
