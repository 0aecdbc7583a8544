package group

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

func encodeAssignment(partitions []kafka.TopicPartition, userData []byte) []byte {
	a := kmsg.ConsumerMemberAssignment{UserData: userData}
	for _, tp := range partitions {
		a.Topics = append(a.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: tp.Topic, Partitions: []int32{tp.Index}})
	}
	return a.AppendTo(nil)
}

func (f *fixture) decodeAssignment(raw []byte) (partitions []kafka.TopicPartition) {
	f.Helper()
	var a kmsg.ConsumerMemberAssignment
	if len(raw) > 0 {
		f.err(a.ReadFrom(raw), nil)
	}
	for _, t := range a.Topics {
		for _, index := range t.Partitions {
			partitions = append(partitions, kafka.TopicPartition{Topic: t.Topic, Index: index})
		}
	}
	return partitions
}

func ofT(indexes ...int32) (partitions []kafka.TopicPartition) {
	for _, index := range indexes {
		partitions = append(partitions, kafka.TopicPartition{Topic: "t", Index: index})
	}
	return partitions
}

// leadAlone starts a classic group whose one member assigns itself the bytes.
func (m *consumer) leadAlone(assignment []byte) *consumer {
	m.f.Helper()
	m.join().joined(nil)
	resp := m.f.c.Sync(m.f.Context(), &kmsg.SyncGroupRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: m.id, MemberAssignment: assignment}},
	})
	m.f.code(resp.ErrorCode, nil)
	return m
}

// gets has a guest join and sync, and checks its generation and assignment.
func (m *consumer) gets(want string) []kafka.TopicPartition {
	m.f.Helper()
	resp := m.join().joined(nil)
	is(m.f, fmt.Sprint(resp.LeaderID, len(resp.Members), *resp.Protocol), "0range")
	partitions := m.f.decodeAssignment([]byte(m.sync().synced(nil)))
	is(m.f, fmt.Sprint(m.generation, partitions), want)
	return partitions
}

func TestEagerMemberStaysThroughAnUpgradeAndADowngrade(t *testing.T) {
	script(t, func(f *fixture) {
		old := f.consumer("old").leadAlone(encodeAssignment(ofT(0, 1, 2, 3), nil))
		p := f.peer("p").beat().has("2:")
		f.restart()
		is(f, f.description().Members[0].MemberType, classicMemberType)
		old.heartbeat(kerr.RebalanceInProgress)
		old.commit("t", 9, nil)
		p.beat().has("2:")
		old.gets("2 [t-0 t-1]")
		old.heartbeat(nil)
		p.beat().has("2: t-2 t-3")
		f.consumersAre("Stable old p")

		p.leave(leaveEpoch)
		f.is("PreparingRebalance old")
		// The rebalance that hands out what p had must outlive the coordinator.
		f.restart()
		old.heartbeat(kerr.RebalanceInProgress)
		is(f, old.join().joined(nil).LeaderID, old.id)
		f.settle(old)
		f.is("Stable old")
		f.offsetsAre("t-0@9")
		is(f, f.liveKeys(), 2)
	})
}

func TestCooperativeGuestRevokesBeforeItsPartitionsMove(t *testing.T) {
	script(t, func(f *fixture) {
		old := f.consumer("old").leadAlone(encodeAssignment(ofT(0, 1, 2, 3), nil))
		old.owned = ofT(0, 1, 2, 3)
		p := f.peer("p").beat()
		kept := old.gets("1 [t-0 t-1]")
		p.beat().has("2:")
		old.heartbeat(kerr.RebalanceInProgress)
		old.owned = kept
		old.gets("2 [t-0 t-1]")
		p.beat().has("2: t-2 t-3")
	})
}

func TestUpgradeRespectsWhatACooperativeMemberHasYetToRevoke(t *testing.T) {
	script(t, func(f *fixture) {
		old := f.consumer("old")
		old.owned = ofT(0, 1, 2, 3)
		old.leadAlone(encodeAssignment(ofT(0, 1), nil))
		p := f.peer("p").beat().has("2:")
		old.owned = ofT(0, 1)
		old.gets("2 [t-0 t-1]")
		p.beat().has("2: t-2 t-3")
	})
}

func TestUpgradeDuringARebalanceSendsTheWaitingBack(t *testing.T) {
	script(t, func(f *fixture) {
		old := f.consumer("old").leadAlone(encodeAssignment(ofT(0, 1, 2, 3), nil))
		late := f.consumer("late").join()
		late.waits()
		f.peer("p").beat().has("2:")
		late.joined(kerr.RebalanceInProgress)
		late.gets("2 []")
		// It is not called back until it can have its partitions.
		late.heartbeat(nil)
		old.gets("2 [t-0 t-1]")
		late.heartbeat(kerr.RebalanceInProgress)
		late.gets("2 [t-3]")
	})
}

func TestStaticMembersChangeProtocolOneByOne(t *testing.T) {
	script(t, func(f *fixture) {
		old := f.static("a").leadAlone(encodeAssignment(ofT(0, 1, 2, 3), nil))
		p := f.staticPeer("p", "a").beat().has("1: t-0 t-1 t-2 t-3")
		old.heartbeat(kerr.FencedInstanceID)
		q := f.staticPeer("q", "b")
		f.converge(p, q)

		p.leave(awayEpoch)
		a := f.static("a")
		a.gets("2 [t-0 t-1]")
		q.beat().has("2: t-2 t-3")
		q.leave(awayEpoch)
		b := f.static("b")
		b.protocols = []string{"other", "range"}
		b.join().joined(nil)
		f.is("PreparingRebalance a b")
		resp := f.c.Sync(f.Context(), &kmsg.SyncGroupRequest{Group: "g", MemberID: b.id, Generation: b.generation, Protocol: new("other")})
		f.code(resp.ErrorCode, kerr.RebalanceInProgress)
		b.join()
		a.join().joined(nil)
		b.joined(nil)
		f.settle(a, b)
	})
}

func TestUpgradeByAStaticMemberAssignsWhatTheLeaderHadNot(t *testing.T) {
	script(t, func(f *fixture) {
		f.static("a").leadAlone(encodeAssignment(ofT(0, 1, 2), nil))
		f.staticPeer("p", "a").beat().has("2: t-0 t-1 t-2 t-3")
	})
}

func TestUpgradeBeforeTheFirstGenerationGivesAnEpoch(t *testing.T) {
	script(t, func(f *fixture) {
		f.config.InitialRebalanceDelay = time.Second
		f.restart()
		old := f.consumer("old").join()
		p := f.peer("p")
		p.topics = []string{}
		p.beat().has("1:")
		old.joined(kerr.RebalanceInProgress)
		old.gets("1 [t-0 t-1 t-2 t-3]")
	})
}

func TestGuestIsHeldToItsTimeouts(t *testing.T) {
	script(t, func(f *fixture) {
		f.config.Consumer.SessionTimeout.Default = time.Hour
		f.restart()
		p := f.peer("p").beat()
		silent := f.consumer("silent")
		silent.gets("3 []")
		f.pass(session)
		f.consumersAre("Assigning p")

		neverSyncs := f.consumer("never-syncs")
		neverSyncs.join().joined(nil)
		neverSyncs.beatFor(rebalanceTimeout, nil)
		f.consumersAre("Assigning p")

		neverRejoins := f.consumer("never-rejoins")
		neverRejoins.gets("7 []")
		p.beat().revoke().beat()
		neverRejoins.beatFor(rebalanceTimeout, kerr.RebalanceInProgress)
		f.consumersAre("Assigning p")
	})
}

func TestGuestRequestsAreChecked(t *testing.T) {
	script(t, func(f *fixture) {
		f.peer("p").beat()
		guest := f.consumer("guest")
		guest.gets("3 []")
		written := len(f.log.Batches())
		stranger := f.consumer("x")
		stranger.protocols = []string{"other"}
		stranger.sendJoin().joined(kerr.InconsistentGroupProtocol)
		stranger.protocols, stranger.kind = guest.protocols, "connect"
		stranger.sendJoin().joined(kerr.InconsistentGroupProtocol)
		req := guest.joinRequest()
		req.Protocols[0].Metadata = []byte{0, 3, 1}
		resp := f.c.Join(f.Context(), Client{}, req)
		f.code(resp.ErrorCode, kerr.InconsistentGroupProtocol)
		is(f, resp.MemberID, "")
		stranger.id, stranger.generation = "p", 2
		stranger.heartbeat(kerr.UnknownMemberID)
		guest.generation++
		guest.heartbeat(kerr.IllegalGeneration)
		guest.sync().synced(kerr.IllegalGeneration)
		guest.commit("t", 1, kerr.IllegalGeneration)
		is(f, len(f.log.Batches()), written)
		guest.leave()
		f.consumersAre("Assigning p")
	})
}

func TestRefusedUpgradeLeavesTheClassicGroupAsItWas(t *testing.T) {
	fine := encodeAssignment(ofT(0), nil)
	for name, test := range map[string]struct {
		prepare    func(*fixture, *consumer, *peer)
		assignment []byte
		want       error
	}{
		"policy":        {func(f *fixture, _ *consumer, _ *peer) { f.config.Consumer.Upgrade = false }, fine, kerr.GroupIDNotFound},
		"not consumers": {func(_ *fixture, m *consumer, _ *peer) { m.kind = "connect" }, fine, kerr.GroupIDNotFound},
		"malformed":     {func(*fixture, *consumer, *peer) {}, []byte("odd"), kerr.GroupIDNotFound},
		"user data":     {func(*fixture, *consumer, *peer) {}, encodeAssignment(nil, []byte("tasks")), kerr.GroupIDNotFound},
		"full":          {func(f *fixture, _ *consumer, _ *peer) { f.config.Consumer.MaxSize = 1 }, fine, kerr.GroupMaxSizeReached},
		"bad pattern":   {func(_ *fixture, _ *consumer, p *peer) { p.pattern = new("(") }, fine, kerr.InvalidRegularExpression},
	} {
		t.Run(name, func(t *testing.T) {
			script(t, func(f *fixture) {
				m, p := f.consumer("old"), f.peer("p")
				test.prepare(f, m, p)
				f.restart()
				m.leadAlone(test.assignment)
				p.refused(test.want)
				m.heartbeat(nil)
				f.is("Stable old")
			})
		})
	}
}

func TestGuestsAloneGoOnWhereThePolicyAllowsNoDowngrade(t *testing.T) {
	script(t, func(f *fixture) {
		f.config.Consumer.Downgrade = false
		f.restart()
		old := f.consumer("old").leadAlone(nil)
		f.peer("p").beat().leave(leaveEpoch)
		old.gets("3 [t-0 t-1 t-2 t-3]")
		f.growTopic("t")
		old.heartbeat(kerr.RebalanceInProgress)
		old.gets("4 [t-0 t-1 t-2 t-3 t-4]")
		f.consumersAre("Stable old")
	})
}

func TestGroupTooLargeForAClassicRecordStaysAConsumerGroup(t *testing.T) {
	script(t, func(f *fixture) {
		p := f.peer("p").beat()
		for _, name := range []string{"a", "b"} {
			m := f.consumer(name)
			m.userData = make([]byte, maxBatchBytes/2)
			m.join().joined(nil)
		}
		p.leave(leaveEpoch)
		f.consumersAre("Assigning a b")
	})
}

func TestEmptyGroupChangesProtocolWhateverThePolicy(t *testing.T) {
	script(t, func(f *fixture) {
		f.config.Consumer.Upgrade, f.config.Consumer.Downgrade = false, false
		f.restart()
		old := f.consumer("old").leadAlone(nil)
		old.commit("t", 9, nil)
		old.leave()
		p := f.peer("p").beat().has("2: t-0 t-1 t-2 t-3")
		f.consumer("new").sendJoin().joined(kerr.InconsistentGroupProtocol)
		p.leave(leaveEpoch)
		old.sendJoin().joined(kerr.UnknownMemberID)
		f.consumersAre("Empty")
		// A client that never comes back with its id must not cut the retention short.
		f.pass(retention - time.Hour)
		f.peer("q").beat().leave(leaveEpoch)
		f.consumer("gone").sendJoin().joined(kerr.MemberIDRequired)
		f.pass(2 * time.Hour)
		f.stable(f.consumer("new"))
		f.restart()
		f.is("Stable new")
		f.offsetsAre("t-0@9")
		is(f, f.liveKeys(), 2)
	})
}

func TestConsumerRecordsHaveKafkasFormat(t *testing.T) {
	script(t, func(f *fixture) {
		f.createTopicOf("t", 1)
		p := f.staticPeer("p", "i")
		p.assignor = new("range")
		p.beat().leave(awayEpoch)
		f.config.Consumer.Downgrade = false
		f.restart()
		guest := f.static("i")
		guest.join().joined(nil)
		synctest.Wait()

		const (
			group   = "000167"
			member  = group + "000170 = 0000"
			topicID = "03000000000000000000000000000000"
			host    = "0b2f3132372e302e302e31"
		)
		want := []string{
			"0006" + group + "= 0000 00000001 00",
			"0005" + member + "0269 00 0270" + host + "02 0274 01 0000ea60 0672616e6765 00",
			"0003" + group + "= 0000 00000002 01 00 08" + fmt.Sprintf("%016x", uint64(f.topicsHash())),
			"0007" + member + "02" + topicID + "02 00000000 00 00",
			"0006" + group + "= 0000 00000002 01 00 08 000000dc6acfac00",
			"0008" + member + "00000002 00000000 00 02" + topicID + "02 00000000 01 00 05 02 00000002 01 00",
			"0008" + member + "fffffffe 00000000 00 02" + topicID + "02 00000000 01 00 05 02 00000000 01 00",
			"0008" + group + "000170 =", "0007" + group + "000170 =", "0005" + group + "000170 =",
			"0005" + group + "000169 = 0000 0269 00 0269" + host + "02 0274 01 0000ea60 0672616e6765" +
				"01 00 26 01 00002710 02 0672616e6765 18 0003 00000001 000174 ffffffff 00000000 00000000 ffff 00 00",
		}
		var got []string
		guestID := fmt.Sprintf("%04x%x", len(guest.id), guest.id)
		f.eachRecord(func(r record.Record) {
			got = append(got, strings.Replace(hex.EncodeToString(r.Key), guestID, "000169", 1)+"="+hex.EncodeToString(r.Value))
		})
		is(f, strings.Join(got[:len(want)], "\n"), strings.ReplaceAll(strings.Join(want, "\n"), " ", ""))
	})
}

func (f *fixture) topicsHash() int64 {
	c := newConsumerGroup(nil)
	c.readers["t"] = 1
	return c.hashTopics(f.image.Load())
}
