package group

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

func TestPartitionMovesOnlyAfterItIsRevoked(t *testing.T) {
	script(t, func(f *fixture) {
		a := f.peer("a").beat().has("2: t-0 t-1 t-2 t-3")
		b := f.peer("b").beat().has("3:")
		a.beat().has("2: t-0 t-1")
		f.consumersAre("Reconciling a b")
		// Neither silence about its partitions nor a report of the old ones frees them.
		a.read(a.send(a.bareRequest()))
		a.beat().has("2: t-0 t-1")
		f.restart()
		b.beat().has("3:")

		a.revoke().beat().has("3: t-0 t-1")
		b.beat().has("3: t-2 t-3")
		f.consumersAre("Stable a b")
	})
}

func TestPreviousEpochIsAcceptedForASubsetOfTheAssignment(t *testing.T) {
	script(t, func(f *fixture) {
		a := f.peer("a").beat()
		f.peer("b").beat()
		all := a.beat().owned
		a.send(a.revoke().request()) // the reply with epoch 3 is lost

		f.code(a.send(a.bareRequest()).ErrorCode, kerr.FencedMemberEpoch)
		a.owned = all
		a.refused(kerr.FencedMemberEpoch)
		a.revoke()
		for _, a.epoch = range []int32{1, 4} {
			a.refused(kerr.FencedMemberEpoch)
		}
		a.epoch, a.owned = 2, a.owned[:1]
		a.beat().has("3: t-0 t-1")
	})
}

func TestFencedMemberRejoinsAndKeepsItsTarget(t *testing.T) {
	script(t, func(f *fixture) {
		a, b := f.peer("a"), f.peer("b")
		f.converge(a, b)
		f.peer("b").beat().has("3: t-2 t-3")
	})
}

func TestHeartbeatThatChangesNothingWritesNothing(t *testing.T) {
	script(t, func(f *fixture) {
		a, b := f.peer("a").beat(), f.peer("b").beat().beat()
		for _, phase := range []func(){func() { a.beat() }, func() { f.converge(a, b) }, f.restart, func() { f.createTopic("u") }} {
			phase()
			written := len(f.log.Batches())
			for _, p := range []*peer{a, b} {
				is(f, p.beat().send(p.bareRequest()).Assignment, nil)
			}
			is(f, len(f.log.Batches()), written)
		}
	})
}

func TestMemberThatWaitsComesBackSoonAndBacksOff(t *testing.T) {
	script(t, func(f *fixture) {
		a := f.peer("a").beat()
		is(f, a.interval, beatInterval)
		b := f.peer("b").beat()
		is(f, b.interval, 50*time.Millisecond)
		is(f, a.beat().interval, beatInterval)
		f.pass(8 * time.Second)
		is(f, b.beat().interval, 160*time.Millisecond)
		f.change(metadata.GroupConfigsSet{Group: "g", Configs: map[string]string{"consumer.heartbeat.interval.ms": "100"}})
		is(f, b.beat().interval, 100*time.Millisecond)
		f.change(metadata.GroupConfigsSet{Group: "g"})
		a.revoke().beat()
		is(f, b.beat().interval, beatInterval)
	})
}

func TestChangesWithinTheAssignmentIntervalShareOneAssignment(t *testing.T) {
	script(t, func(f *fixture) {
		f.change(metadata.GroupConfigsSet{Group: "g", Configs: map[string]string{"consumer.assignment.interval.ms": "1000"}})
		a := f.peer("a").beat().has("2: t-0 t-1 t-2 t-3")
		f.pass(400 * time.Millisecond)
		b, c := f.peer("b").beat().has("2:"), f.peer("c").beat().has("2:")
		f.consumersAre("Assigning a b c")
		is(f, b.interval, 601*time.Millisecond)
		// What a member no longer subscribes to goes at once.
		a.topics = []string{"u"}
		a.beat().has("2:").revoke().beat()
		f.pass(b.interval)
		b.beat().has("5: t-0 t-3")
		c.beat().has("5: t-1 t-2")
	})
}

func TestSilentConsumerIsRemovedWhenTheGroupsSessionEnds(t *testing.T) {
	script(t, func(f *fixture) {
		f.change(metadata.GroupConfigsSet{Group: "g", Configs: map[string]string{"consumer.session.timeout.ms": "20000"}})
		a, b := f.peer("a"), f.peer("b")
		f.converge(a, b)
		f.pass(19 * time.Second)
		f.restart()
		f.pass(19 * time.Second)
		a.beat()
		f.consumersAre("Stable a b")
		f.pass(time.Second)
		f.consumersAre("Assigning a")
		b.refused(kerr.UnknownMemberID)
		a.beat().has("4: t-0 t-1 t-2 t-3")
	})
}

func TestMemberThatNeverRevokesIsRemoved(t *testing.T) {
	script(t, func(f *fixture) {
		a, b := f.peer("a").beat(), f.peer("b").beat()
		for range rebalanceTimeout / time.Second {
			a.beat().has("2: t-0 t-1")
			b.beat().has("3:")
			f.pass(time.Second)
		}
		a.refused(kerr.UnknownMemberID)
		b.beat().has("4: t-0 t-1 t-2 t-3")
	})
}

func TestStaticConsumerKeepsItsPartitionsWhileAway(t *testing.T) {
	script(t, func(f *fixture) {
		a, b := f.staticPeer("a1", "a"), f.peer("b")
		f.converge(a, b)
		next := f.staticPeer("a2", "a")
		next.refused(kerr.UnreleasedInstanceID)
		// The holder itself may join again: it has been fenced, or has missed a reply.
		f.staticPeer("a1", "a").beat().has("3: t-0 t-1")

		a.leave(awayEpoch)
		f.restart()
		b.beat().has("3: t-2 t-3")
		next.beat().has("3: t-0 t-1")
		f.consumersAre("Stable a2 b")
		a.epoch = 3
		a.refused(kerr.FencedInstanceID)
		a.epoch = int32(leaveEpoch)
		a.refused(kerr.FencedInstanceID)
		a.instance = new("other")
		a.refused(kerr.UnknownMemberID)

		next.leave(awayEpoch)
		f.pass(session - time.Second)
		b.beat().has("3: t-2 t-3")
		f.pass(time.Second)
		b.beat().has("4: t-0 t-1 t-2 t-3")
	})
}

func TestOperatorRemovesAStaticConsumerByInstanceID(t *testing.T) {
	script(t, func(f *fixture) {
		f.converge(f.staticPeer("a1", "a"), f.peer("b"))
		errs, err := f.c.Leave(f.Context(), "g", []kmsg.LeaveGroupRequestMember{{InstanceID: new("x")}, {MemberID: "a0", InstanceID: new("a")}, {InstanceID: new("a")}})
		f.err(err, nil)
		for i, want := range []error{kerr.UnknownMemberID, kerr.FencedInstanceID, nil} {
			f.err(errs[i], want)
		}
		f.consumersAre("Assigning b")
	})
}

func TestCrashAmidARemovalOfManyStillAssignsTheirPartitions(t *testing.T) {
	script(t, func(f *fixture) {
		f.createTopicOf("t", 10)
		var leavers []kmsg.LeaveGroupRequestMember
		for i := range 10 {
			leavers = append(leavers, kmsg.LeaveGroupRequestMember{MemberID: f.peer(fmt.Sprintf("%01000d", i)).beat().id})
		}
		before := len(f.log.Batches())
		f.err(only(f.c.Leave(f.Context(), "g", leavers)), nil)
		f.keepBatches(before+1, maxBatchBytes)
		f.restart()
		d := f.description()
		is(f, fmt.Sprintln(d.State, len(d.Members)), "Assigning 7\n")
	})
}

func TestGroupFollowsItsTopics(t *testing.T) {
	script(t, func(f *fixture) {
		a := f.peer("a")
		a.topics = []string{"v"}
		a.beat().has("2:")
		f.createTopicOf("v", 1)
		a.beat().has("3: v-0")
		f.growTopic("v")
		f.restart()
		a.beat().has("4: v-0 v-1")
		f.createTopicOf("v", 2)
		a.beat().has("4:").revoke().beat().has("5: v-0 v-1")
		f.deleteTopic("v")
		a.beat().revoke().beat().has("6:")
	})
}

func TestPatternMatchesWholeNames(t *testing.T) {
	script(t, func(f *fixture) {
		for _, name := range []string{"log", "logs", "blog", "log-1"} {
			f.createTopicOf(name, 1)
		}
		a := f.peer("a")
		a.topics, a.pattern = []string{"blog"}, new(`log|log-\d+?`)
		a.beat().has("2: blog-0 log-0 log-1-0")
		f.createTopicOf("log-22", 1)
		f.deleteTopic("log")
		a.beat().revoke().beat().has("3: blog-0 log-1-0 log-22-0")
		f.restart()
		a.beat().has("3: blog-0 log-1-0 log-22-0")
		a.pattern = new("")
		a.beat().revoke().beat().has("4: blog-0")

		for _, bad := range []string{"(", `(?=a)`, `a)|(b`, strings.Repeat("[ab]{1000}", 11), `\pL{200}`, strings.Repeat("a", maxStringBytes+1)} {
			a.pattern = &bad
			a.refused(kerr.InvalidRegularExpression)
		}
	})
}

func TestCostlyPatternIsMatchedOverManyHeartbeats(t *testing.T) {
	script(t, func(f *fixture) {
		for i := range 50 {
			f.createTopicOf(fmt.Sprintf("%0100d", i), 1)
		}
		a := f.peer("a")
		a.topics, a.pattern = nil, new(`\d+|x{1000}y{1000}z{1000}w{1000}`)
		beats := 1
		for ; len(a.beat().assigned) == 0 && beats < 10; beats++ {
			is(f, a.interval < beatInterval, true)
		}
		is(f, beats, 4)
		is(f, len(a.assigned), 50)
		// The next coordinator takes nothing away while it matches again.
		f.restart()
		for range beats {
			is(f, len(a.beat().assigned), 50)
		}
		is(f, a.interval, beatInterval)
	})
}

func TestMostMembersChooseTheAssignor(t *testing.T) {
	script(t, func(f *fixture) {
		b, a := f.peer("b"), f.peer("a")
		f.converge(b, a)
		a.has("3: t-2 t-3")
		is(f, f.description().AssignorName, "uniform")
		b.assignor = new("range")
		f.converge(b, a)
		a.has("4: t-0 t-1")
		is(f, f.description().AssignorName, "range")
		a.assignor = new("sticky")
		a.refused(kerr.UnsupportedAssignor)
	})
}

func TestImpossibleHeartbeatChangesNothing(t *testing.T) {
	type request = kmsg.ConsumerGroupHeartbeatRequest
	script(t, func(f *fixture) {
		for _, test := range []struct {
			spoil func(*request)
			want  error
		}{
			{func(r *request) { r.MemberID = "" }, kerr.InvalidRequest},
			{func(r *request) { r.MemberID = strings.Repeat("m", maxStringBytes+1) }, kerr.InvalidRequest},
			{func(r *request) { r.Group = " " }, kerr.InvalidRequest},
			{func(r *request) { r.InstanceID = new("") }, kerr.InvalidRequest},
			{func(r *request) { r.RackID = new("") }, kerr.InvalidRequest},
			{func(r *request) { r.RebalanceTimeoutMillis = -1 }, kerr.InvalidRequest},
			{func(r *request) { r.Topics = nil }, kerr.InvalidRequest},
			{func(r *request) { r.Topics = make([]kmsg.ConsumerGroupHeartbeatRequestTopic, 1) }, kerr.InvalidRequest},
			{func(r *request) { r.SubscribedTopicNames = nil }, kerr.InvalidRequest},
			{func(r *request) { r.MemberEpoch = -2 }, kerr.InvalidRequest},
			{func(r *request) { r.MemberEpoch = -3 }, kerr.InvalidRequest},
			{func(r *request) { r.MemberEpoch = -1 }, kerr.GroupIDNotFound},
			{func(r *request) { r.MemberEpoch = 1 }, kerr.GroupIDNotFound},
			{func(r *request) { r.SubscribedTopicRegex = new("[") }, kerr.InvalidRegularExpression},
			{func(r *request) { r.RackID = new(strings.Repeat("r", maxBatchBytes)) }, kerr.UnknownServerError},
		} {
			req := f.peer("a").request()
			test.spoil(req)
			f.code(f.peer("a").send(req).ErrorCode, test.want)
		}
		is(f, len(f.log.Batches()), 0)
		_, err := f.c.DescribeConsumerGroup(f.Context(), "g")
		f.err(err, kerr.GroupIDNotFound)
	})
}

func TestCoordinatorMakesTheMemberIDInVersion0(t *testing.T) {
	script(t, func(f *fixture) {
		a := f.peer("")
		req := a.request()
		req.Version = 0
		resp := a.send(req)
		a.read(resp)
		a.id = *resp.MemberID
		a.beat().has("2: t-0 t-1 t-2 t-3")
	})
}

func TestGroupVersionZeroTurnsTheConsumerProtocolOff(t *testing.T) {
	script(t, func(f *fixture) {
		f.change(metadata.FeatureSet{Name: metadata.GroupVersion})
		f.peer("a").refused(kerr.UnsupportedVersion)
		_, err := f.c.DescribeConsumerGroup(f.Context(), "g")
		f.err(err, kerr.UnsupportedVersion)
	})
}

func TestFullConsumerGroupRefusesNewcomersButNotRestarts(t *testing.T) {
	script(t, func(f *fixture) {
		f.config.Consumer.MaxSize = 1
		f.restart()
		f.staticPeer("a1", "a").beat().leave(awayEpoch)
		f.peer("b").refused(kerr.GroupMaxSizeReached)
		f.consumer("c").sendJoin().joined(kerr.GroupMaxSizeReached)
		f.staticPeer("a2", "a").beat().has("2: t-0 t-1 t-2 t-3")
	})
}

func TestPatternsOfAGroupAreBounded(t *testing.T) {
	script(t, func(f *fixture) {
		for i := range maxPatterns + 1 {
			p := f.peer(fmt.Sprint(i))
			if p.topics, p.pattern = nil, &p.id; i < maxPatterns {
				p.beat()
			} else {
				p.refused(kerr.GroupMaxSizeReached)
			}
		}
	})
}

func TestTargetsMayTakeManyBatchesButAMemberOnlyOne(t *testing.T) {
	script(t, func(f *fixture) {
		f.createTopicOf("t", 10*maxBatchBytes/8)
		f.peer("a").refused(kerr.UnknownServerError)
		f.deleteTopic("t")
		var peers []*peer
		for i := range 20 {
			peers = append(peers, f.peer(fmt.Sprint(i)).beat())
		}
		f.createTopicOf("t", 10*maxBatchBytes/8)
		f.converge(peers...)
		f.restart()
		is(f, f.description().State, string(stable))
		is(f, len(peers[7].beat().assigned), 625)
	})
}

func TestOlderEpochCommitsOnlyWhatTheMemberHasHeldSince(t *testing.T) {
	script(t, func(f *fixture) {
		a, b := f.peer("a").beat(), f.peer("b").beat()
		a.beat().commit(2, 3, nil) // while it revokes
		f.converge(a, b)
		a.commit(2, 0, nil)
		a.commit(2, 3, kerr.StaleMemberEpoch)
		a.commit(1, 0, kerr.StaleMemberEpoch)
		a.commit(4, 0, kerr.StaleMemberEpoch)
		b.leave(leaveEpoch)
		b.commit(3, 3, kerr.UnknownMemberID)
		a.beat().has("4: t-0 t-1 t-2 t-3")
		f.restart()
		a.commit(2, 0, nil)
		a.commit(3, 3, kerr.StaleMemberEpoch)
		a.commit(4, 3, nil)

		c := (&consumer{f: f, group: "g", id: "a", generation: 1}).commitOf("t", 5)
		c.Positions[0].Metadata = strings.Repeat("m", 4097)
		f.commit(c, kerr.OffsetMetadataTooLarge)
	})
}

func TestWhoMayCommitToAConsumerGroup(t *testing.T) {
	script(t, func(f *fixture) {
		a, outsider := f.peer("a").beat(), f.consumer("x")
		outsider.commit("t", 1, kerr.UnknownMemberID)
		c := outsider.commitOf("t", 1)
		c.Transaction = &Transaction{ProducerID: 7}
		f.commit(c, nil)
		c.MemberID, c.Generation = "a", 1
		f.commit(c, kerr.StaleMemberEpoch)
		c.Generation = 2
		f.commit(c, nil)
		c.Transaction, c.PredatesEpochs = nil, true
		f.commit(c, kerr.UnsupportedVersion)
		a.leave(leaveEpoch)
		outsider.commit("t", 1, nil)
	})
}

func TestMemberFetchesOffsetsOnlyUnderItsEpoch(t *testing.T) {
	script(t, func(f *fixture) {
		f.peer("a").beat()
		for reader, want := range map[*Reader]error{
			{nil, -1}: nil, {new("a"), 2}: nil, {new("a"), 1}: kerr.StaleMemberEpoch, {new("b"), 2}: kerr.UnknownMemberID, {nil, 2}: kerr.UnknownMemberID,
		} {
			_, err := f.c.FetchAll(f.Context(), "g", reader)
			f.err(err, want)
			_, err = f.c.Fetch(f.Context(), "g", reader, nil)
			f.err(err, want)
		}
	})
}

func TestConsumerGroupKeepsTheOffsetsThatItSubscribesTo(t *testing.T) {
	script(t, func(f *fixture) {
		f.config.Consumer.SessionTimeout.Default = 10 * retention
		f.restart()
		f.createTopic("v")
		for _, topic := range []string{"t", "u", "v"} {
			f.consumer("x").commit(topic, 1, nil)
		}
		a := f.peer("a")
		a.pattern = new("u+")
		a.beat()
		for topic, want := range map[string]error{"t": kerr.GroupSubscribedToTopic, "u": kerr.GroupSubscribedToTopic, "w": nil} {
			f.err(only(f.c.DeleteOffsets(f.Context(), "g", []kafka.TopicPartition{{Topic: topic}})), want)
		}
		f.pass(2 * retention)
		f.offsetsAre("t-0@1 u-0@1")

		// The retention starts when the last member leaves.
		a.leave(leaveEpoch)
		f.pass(retention - time.Minute)
		f.restart()
		f.offsetsAre("t-0@1 u-0@1")
		f.pass(checkInterval)
		is(f, f.liveKeys(), 0)
	})
}

func TestConsumerGroupIsListedDescribedAndDeleted(t *testing.T) {
	script(t, func(f *fixture) {
		classic := f.consumer("c")
		classic.group = "h"
		f.stable(classic)
		a := f.staticPeer("a", "i").beat()
		b := f.peer("b").beat()
		list := func(states, types []string) (got string) {
			groups, err := f.c.List(f.Context(), states, types)
			f.err(err, nil)
			for _, g := range groups {
				got += fmt.Sprintf("%s %s %s %s;", g.Group, g.GroupType, g.ProtocolType, g.GroupState)
			}
			return got
		}
		is(f, list(nil, []string{"Consumer"}), "g consumer consumer Reconciling;")
		is(f, list([]string{"reconciling"}, nil), "g consumer consumer Reconciling;")
		is(f, list(nil, []string{"classic", "share"}), "h classic consumer Stable;")

		// What a member has yet to revoke still shows as its own.
		a.beat().has("2: t-0 t-1")
		d := f.description()
		m := d.Members[0]
		is(f, fmt.Sprintln(d.Epoch, d.AssignmentEpoch, m.MemberID, *m.InstanceID, m.MemberEpoch, m.MemberType, m.ClientHost, m.SubscribedTopics,
			m.Assignment.TopicPartitions[0].Topic, m.Assignment.TopicPartitions[0].Partitions, m.TargetAssignment.TopicPartitions[0].Partitions),
			"3 3 a i 2 1 /127.0.0.1 [t] t [0 1 2 3] [0 1]\n")
		_, err := f.c.Describe(f.Context(), "g")
		f.err(err, kerr.GroupIDNotFound)
		_, err = f.c.DescribeConsumerGroup(f.Context(), "h")
		f.err(err, kerr.GroupIDNotFound)

		a.commit(2, 0, nil)
		f.err(f.c.Delete(f.Context(), "g"), kerr.NonEmptyGroup)
		a.leave(leaveEpoch)
		b.leave(leaveEpoch)
		f.consumersAre("Empty")
		f.err(f.c.Delete(f.Context(), "g"), nil)
		is(f, list(nil, nil), "h classic consumer Stable;")
		is(f, f.liveKeys(), 1)
	})
}
