package group

import (
	"encoding/hex"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

func (f *fixture) inspect(look func(*shard, *coordinator.Step)) {
	f.Helper()
	f.err(f.c.runtime.Do(f.Context(), 0, func(s *shard, step *coordinator.Step) error {
		look(s, step)
		return nil
	}), nil)
}

func (f *fixture) eachRecord(fn func(record.Record)) {
	f.Helper()
	for _, batch := range f.log.Batches() {
		f.err(batch.Each(func(r record.Record) error { fn(r); return nil }), nil)
	}
}

// liveKeys counts the keys whose last record is not a tombstone.
func (f *fixture) liveKeys() int {
	live := map[string]bool{}
	f.eachRecord(func(r record.Record) {
		if live[string(r.Key)] = true; r.Value == nil {
			delete(live, string(r.Key))
		}
	})
	return len(live)
}

// compact replaces the log with one that has, below some offset, only the last
// record of each key, and perhaps no tombstones.
func (f *fixture) compact(rng *rand.Rand) {
	last, end := map[string]kafka.Offset{}, kafka.Offset(0)
	f.eachRecord(func(r record.Record) { last[string(r.Key)], end = r.Offset, r.Offset+1 })
	clean, keepTombstones := kafka.Offset(rng.Int64N(int64(end)+1)), rng.IntN(2) == 0
	compacted := coordinatortest.NewLog(2 * maxBatchBytes)
	for _, batch := range f.log.Batches() {
		kept, err := batch.Filter(nil, func(r record.Record) bool {
			return r.Offset >= clean || last[string(r.Key)] == r.Offset && (r.Value != nil || keepTombstones)
		}, batch.MaxTimestamp())
		f.err(err, nil)
		_, err = compacted.Append(kept, kafka.TransactionCheck{})
		f.err(err, nil)
	}
	f.log = compacted
}

func TestStableGroupOutlivesARestartWithoutARebalance(t *testing.T) {
	script(t, func(f *fixture) {
		a, b := f.consumer("a"), f.consumer("b")
		f.stable(a, b)
		f.c.Close()
		f.pass(time.Hour)
		f.restart()
		is(f, b.sync().synced(nil), "b")
		b.commit("t", 1, nil)
		b.beatFor(session, nil)
		f.is("PreparingRebalance b")
	})
}

func TestRebalanceStartsOverAfterARestart(t *testing.T) {
	script(t, func(f *fixture) {
		a, b := f.consumer("a"), f.consumer("b")
		f.stable(a)
		b.join()
		f.restart()
		b.joined(kerr.NotCoordinator)
		f.is("Stable a")
		b.join()
		is(f, len(a.join().joined(nil).Members), 2)
	})
}

func TestMembersRideOutALongLoad(t *testing.T) {
	script(t, func(f *fixture) {
		a := f.consumer("a")
		f.stable(a)
		f.log.Hold()
		a.commit("t", 1, kerr.CoordinatorNotAvailable)
		f.restart()
		a.beatFor(2*session, nil)
		a.commit("t", 2, kerr.CoordinatorLoadInProgress)
		f.code((<-a.sync().syncs).ErrorCode, kerr.RebalanceInProgress)
		_, err := f.c.List(f.Context(), nil, nil)
		f.err(err, kerr.CoordinatorLoadInProgress)
		f.log.Release()
		a.heartbeat(nil)
		f.offsetsAre("t-0@1")
	})
}

func TestListIsNeverSilentlyPartial(t *testing.T) {
	script(t, func(f *fixture) {
		f.log.Fail(coordinatortest.Faults{Replay: kerr.KafkaStorageError})
		f.restart()
		_, err := f.c.List(f.Context(), nil, nil)
		f.err(err, kerr.CoordinatorNotAvailable)
	})
}

// The bytes are the stored format. They must never change.
func TestRecordsHaveKafkasFormat(t *testing.T) {
	script(t, func(f *fixture) {
		f.inspect(func(s *shard, _ *coordinator.Step) { s.newUUID = func() string { return "1" } })
		a := f.static("a")
		f.stable(a)
		c := a.commitOf("t", 7)
		c.Positions[0].Index, c.Positions[0].LeaderEpoch, c.Positions[0].Metadata = 2, 3, "m"
		f.commit(c, nil)
		c.RetentionMs = 1
		f.commit(c, nil)
		a.leave()
		f.err(f.c.Delete(f.Context(), "g"), nil)

		const (
			now       = "000000dc6acfac00"
			topicID   = "01000000000000000000000000000000"
			groupKey  = "0002 000167 = "
			offsetKey = "0001 000167 000174 00000002 = "
			consumer  = "0008636f6e73756d6572"
		)
		want := []string{
			groupKey + "0003" + consumer + "00000001 000572616e6765 0003612d31" + now + "00000001" +
				"0003612d31 000161 000161 000a2f3132372e302e302e31 0000ea60 00002710" +
				"00000017 0003 00000001 000174 ffffffff 00000000 00000000 ffff 0000000161",
			offsetKey + "0004 0000000000000007 00000003 026d" + now + "01 00 10" + topicID,
			offsetKey + "0001 0000000000000007 00016d" + now + "000000dc6acfac01 topic_id:" + topicID,
			groupKey + "0003" + consumer + "00000002 ffff ffff" + now + "00000000",
			offsetKey,
			groupKey,
		}
		var got []string
		f.eachRecord(func(r record.Record) {
			line := hex.EncodeToString(r.Key) + "=" + hex.EncodeToString(r.Value)
			for h := range r.Headers() {
				line += fmt.Sprintf("%s:%x", h.Key, h.Value)
			}
			got = append(got, line)
		})
		is(f, strings.Join(got, "\n"), strings.ReplaceAll(strings.Join(want, "\n"), " ", ""))
	})
}

func TestLoadSkipsUnknownKeysButNotUnreadableRecords(t *testing.T) {
	offsetKey := string(encodeOffsetKey("other", kafka.TopicPartition{Topic: "t"}))
	for _, test := range []struct {
		key, value string
		readable   bool
	}{
		{"\x00\x0awhatever", "whatever", true},
		{"\x00\x05\x00", "", false},
		{string(profileKey.encode("other", "m")), "\x00\x00short", false},
		{string(groupVersionKey.encode("other", "")), "\x00\x01\x00\x00\x00\x01\x00", false},
		{"\x00", "", false},
		{"\x00\x01\x00", "", false},
		{"\x00\x02\x00", "", false},
		{offsetKey, "\x00\x04short", false},
		{offsetKey, "\x00\x05" + strings.Repeat("\x01", 100), false},
		{string(encodeGroupKey("other")), "\x00\x03short", false},
	} {
		script(t, func(f *fixture) {
			var b record.Builder
			b.Add(0, []byte(test.key), []byte(test.value))
			_, err := f.log.Append(b.Build(), kafka.TransactionCheck{})
			f.err(err, nil)
			f.restart()
			_, err = f.c.FetchAll(f.Context(), "g", nil)
			is(f, err == nil, test.readable)
		})
	}
}

// Random clients do all they can, in any order. Whenever the coordinator is
// replaced, on a log compacted at random, the offsets and every group at rest
// are as they were. In the end all expires and the log holds nothing.
func TestReplayRebuildsTheDurableState(t *testing.T) {
	stableGroups := 0
	for seed := range uint64(100) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			script(t, func(f *fixture) {
				rng := rand.New(rand.NewPCG(seed, 0))
				f.config.MaxSize, f.config.InitialRebalanceDelay = 3, time.Duration(rng.IntN(2))*time.Second
				f.restart()
				var members []*consumer
				for i := range 6 {
					m := f.consumer(fmt.Sprint("m", i))
					if m.group = []string{"g", "g", "h"}[i%3]; i >= 3 {
						m.instance = new(fmt.Sprint("i", rng.IntN(2)))
					}
					members = append(members, m)
				}
				for range 400 {
					if rng.IntN(25) > 0 {
						f.act(rng, members)
						f.inspect(func(s *shard, _ *coordinator.Step) { checkTallies(f, s) })
						continue
					}
					before := f.durableState()
					f.c.Close()
					f.compact(rng)
					f.restart()
					after := f.durableState()
					is(f, after["offsets"], before["offsets"])
					for key, state := range before {
						is(f, after[key], state)
						stableGroups += strings.Count(state, string(stable))
					}
				}
				f.pass(3 * retention)
				f.inspect(func(s *shard, _ *coordinator.Step) { is(f, len(s.groups), 0) })
				is(f, f.liveKeys(), 0)
			})
		})
	}
	if stableGroups < 100 {
		t.Errorf("only %d stable groups met a restart", stableGroups)
	}
}

// act has a random member do a random thing, mostly the one it should.
func (f *fixture) act(rng *rand.Rand, members []*consumer) {
	m, topic := members[rng.IntN(len(members))], []string{"t", "u"}[rng.IntN(2)]
	switch rng.IntN(24) {
	case 0:
		_ = m.sendLeave()
	case 1:
		m.id, m.version = "", []int16{0, 5, 9}[rng.IntN(3)]
		m.protocols = [][]string{{"x"}, {"range"}, {"range", "x"}, {"x", "range"}}[rng.IntN(4)]
	case 2:
		m.topics, m.userData = []string{topic}, make([]byte, rng.IntN(2)*rng.IntN(3*maxBatchBytes))
		m.sendJoin()
	case 3:
		f.pass([]time.Duration{time.Second, time.Second, session / 2, session, rebalanceTimeout, retention / 2}[rng.IntN(6)])
	case 4:
		_ = f.c.Delete(f.Context(), m.group)
	case 5:
		_, _ = f.c.DeleteOffsets(f.Context(), m.group, []kafka.TopicPartition{{Topic: topic, Index: rng.Int32N(3)}})
	case 6:
		old, _ := f.topicID(topic)
		if f.createTopic(topic); rng.IntN(2) == 0 {
			f.c.TopicDeleted(topic, old)
		}
	case 7, 8, 9, 10:
		c := m.commitOf(topic, kafka.Offset(rng.IntN(1000)))
		c.Positions[0].Index, c.RetentionMs = rng.Int32N(3), []int64{-1, 5000}[rng.IntN(2)]
		_, _ = f.c.Commit(f.Context(), c)
	default:
		m.followProtocol(members)
	}
	synctest.Wait()
}

func (m *consumer) followProtocol(members []*consumer) {
	select {
	case resp := <-m.joins:
		m.joins, m.id, m.generation = nil, resp.MemberID, resp.Generation
		switch resp.ErrorCode {
		case 0:
			m.sync(members...)
		case kerr.MemberIDRequired.Code:
			m.sendJoin()
		default:
			m.id = ""
		}
	default:
		if m.joins == nil && m.sendHeartbeat() != nil {
			m.sendJoin()
		}
	}
}

// durableState describes the offsets, and each group that is at rest.
func (f *fixture) durableState() map[string]string {
	state := map[string]string{}
	f.inspect(func(s *shard, _ *coordinator.Step) {
		for _, id := range slices.Sorted(maps.Keys(s.groups)) {
			g := s.groups[id]
			for _, p := range g.offsets.inOrder() {
				state["offsets"] += fmt.Sprintln(id, p.TopicPartition, p.Committed)
			}
			if g.state == stable {
				var d kmsg.DescribeGroupsResponseGroup
				g.describe(&d)
				state[id] = fmt.Sprintln(g.state, g.generation, g.protocol, g.leader.id, g.subscribed)
				for i, m := range g.inOrder() {
					state[id] += fmt.Sprintf("%s %s %v %s %x %x\n", m.id, text(m.instanceID), m.client, m.sessionTimeout,
						d.Members[i].ProtocolMetadata, d.Members[i].MemberAssignment)
				}
			} else if g.state == empty && g.generation > 0 {
				state[id] = fmt.Sprint(g.state, g.generation, g.protocolType, g.stateSince)
			}
		}
	})
	return state
}

func checkTallies(f *fixture, s *shard) {
	for _, g := range s.groups {
		var want roster
		for _, m := range g.members {
			want.enroll(m)
			if m.joining != nil {
				want.joined++
				is(f, g.state, preparing)
			}
			if m.syncing != nil {
				is(f, g.state, completing)
			}
			_, running := m.session.Due()
			is(f, running || m.joining != nil || m.syncing != nil, true)
		}
		is(f, g.joined, want.joined)
		is(f, g.bytes, want.bytes)
		is(f, maps.Equal(g.supporters, want.supporters) && maps.Equal(g.static, want.static), true)
		if _, running := g.phaseTimer.Due(); g.state == preparing || g.state == completing {
			is(f, running, true)
		} else {
			is(f, g.state == empty, len(g.members) == 0)
		}
	}
}
