package node_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/vfs"
	"github.com/klamm-io/klamm/internal/wire"
	"github.com/klamm-io/klamm/internal/wire/wiretest"
)

const (
	firstSegment = "/t-0/00000000000000000000.log"
	scrubOften   = "log.scrub.interval.ms=5000"
	noScrub      = "log.scrub.interval.ms=0"
)

// These are places in a batch.
const atOffset, atLength, atEpoch, atRecords = 7, 11, 15, 66

func letters() []string { return strings.Split("abcdefgh", "") }

func content(t *testing.T, disk *vfs.Mem, path string) []byte {
	t.Helper()
	data, err := vfs.ReadFile(disk, path, 1<<20)
	must(t, err)
	return data
}

// rot changes a byte of the n-th batch in a segment.
func rot(t *testing.T, disk *vfs.Mem, path string, n, at int) {
	t.Helper()
	data, start := content(t, disk, path), 0
	for range n {
		start += record.Batch(data[start:]).Size()
	}
	must(t, disk.Rot(path, int64(start+at), 2))
}

// awaitSegments waits until each broker's first segment of topic t has this content.
func (c *cluster) awaitSegments(sound []byte) {
	c.t.Helper()
	for n := 1; n <= 3; n++ {
		for !bytes.Equal(content(c.t, c.machine(n).disk, "/data"+firstSegment), sound) {
			if time.Sleep(100 * time.Millisecond); c.ctx.Err() != nil {
				c.t.Fatalf("the segment of broker %d is not as it was written", n)
			}
		}
	}
}

func TestDifferentDamageOnEachReplicaIsRepaired(t *testing.T) {
	for _, at := range []int{atOffset, atLength, atEpoch, atRecords} {
		inCluster(t, func(t *testing.T, c *cluster) {
			c.runZooKeeper()
			c.form(3, toZooKeeper, scrubOften)
			_, err := kadm.NewClient(c.client()).CreateTopic(c.ctx, 1, 3, map[string]*string{"index.interval.bytes": new("0")}, "t")
			must(t, err)
			c.write("t", letters()...)
			before, sound := c.await(allInSync), content(t, c.machine(1).disk, "/data"+firstSegment)
			for n := 1; n <= 3; n++ {
				rot(t, c.machine(n).disk, "/data"+firstSegment, 3*(n-1), at)
			}
			c.awaitSegments(sound)
			want(t, "the leader epoch", c.await(allInSync).LeaderEpoch, fmt.Sprint(before.LeaderEpoch))
			c.wantValues(letters()...)
		})
	}
}

func TestAFollowerThatMeetsDamageHasItsLeaderRepaired(t *testing.T) {
	for _, at := range []int{atOffset, atLength, atEpoch, atRecords} {
		for _, batch := range []int{1, 2, 7} {
			inCluster(t, func(t *testing.T, c *cluster) {
				c.runZooKeeper()
				c.form(3, toZooKeeper, noScrub)
				c.create("t", 3, letters()[0])
				leader := int(c.await(allInSync).Leader)
				c.stop(leader%3 + 1)
				c.write("t", letters()[1:]...)
				sound := content(t, c.machine(leader).disk, "/data"+firstSegment)
				rot(t, c.machine(leader).disk, "/data"+firstSegment, batch, at)
				must(t, c.restart(leader%3+1))
				c.awaitSegments(sound)
				c.wantLogged(leader, "repaired damaged records")
			})
		}
	}
}

func TestDamageThatNoOtherReplicaHasAndNobodyWasPromisedIsDropped(t *testing.T) {
	dropsUncommittedDamage(t, "log.discard.damage=false")
}

func TestANewCopyIsPreferredToGivingRecordsUp(t *testing.T) {
	dropsUncommittedDamage(t, "log.discard.damage=true")
}

func dropsUncommittedDamage(t *testing.T, setting string) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.runZooKeeper()
		c.form(3, toZooKeeper, twoInSync, noScrub, setting)
		c.create("t", 3, "a")
		leader := int(c.await(allInSync).Leader)
		c.stop(leader%3+1, (leader+1)%3+1)
		c.at(leader).Do(wiretest.ProduceRequest("t", 1, wiretest.Batch(nil, "uncommitted")))
		rot(t, c.machine(leader).disk, "/data"+firstSegment, 1, atRecords)
		must(t, c.restart(leader%3+1))
		must(t, c.restart((leader+1)%3+1))
		c.await(allInSync)
		c.write("t", "b")
		c.wantValues("a", "b")
		c.wantLogged(leader, "copying a damaged partition again")
	})
}

func TestOnlyRecordsThatNoReplicaHasAreGivenUp(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.runZooKeeper()
		c.form(3, toZooKeeper, scrubOften, "log.discard.damage=true")
		c.create("t", 3, letters()...)
		leader := int(c.await(allInSync).Leader)
		// The leader's damage hides all from the second batch on.
		rot(t, c.machine(leader).disk, "/data"+firstSegment, 1, atLength)
		for i := range 2 {
			rot(t, c.machine((leader+i)%3+1).disk, "/data"+firstSegment, 3, atRecords)
		}
		time.Sleep(20 * time.Second)
		c.await(allInSync)
		want(t, "records", c.at(leader).Values("t", 0), "[a b c e f g h]")
	})
}

func TestDamageInTheOnlyReplicaIsFencedOffUntilItIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mem := vfs.NewMem()
		f := start(t, mem, scrubOften)
		f.CreateTopic("t", 1)
		f.fill("a", "b", "c")
		rot(t, mem, "/a"+firstSegment, 1, atRecords)
		time.Sleep(10 * time.Second)
		want(t, "reported", strings.Contains(f.output.String(), `level=ERROR msg="records are damaged`), "true")
		for range 2 {
			for offset, code := range []string{"0", "56", "0"} {
				reply := f.Fetch("t", 0, int64(offset))
				if want(t, "the error", reply.ErrorCode, code); code == "0" && record.Batch(reply.RecordBatches).Size() != len(reply.RecordBatches) {
					t.Errorf("offset %d comes with the damage", offset)
				}
			}
			f.stop()
			f = start(t, mem, noScrub)
		}
		f.stop()
		f = start(t, mem, "log.discard.damage=true")
		time.Sleep(time.Second)
		want(t, "records", f.Values("t", 0), "[a c]")
	})
}

func TestDamageIsNeitherConvertedNorSentWithChecksOn(t *testing.T) {
	for _, at := range []int{atOffset, atEpoch, atRecords} {
		for version, checks := range map[int16]string{1: "none", 3: "none", 12: "all"} {
			synctest.Test(t, func(t *testing.T) {
				mem := vfs.NewMem()
				f := start(t, mem, noScrub, fmt.Sprint("log.check.fetches=", checks))
				f.CreateTopic("t", 1)
				f.fill(letters()...)
				rot(t, mem, "/a"+firstSegment, 1, at)
				req := wiretest.FetchRequest("t", 1)
				req.Version = version
				reply := f.Do(req).(*kmsg.FetchResponse).Topics[0].Partitions[0]
				if len(reply.RecordBatches) > 0 || !kerr.IsRetriable(kerr.ErrorForCode(reply.ErrorCode)) {
					t.Errorf("byte %d in v%d: %+v", at, version, reply)
				}
			})
		}
	}
}

func TestDamageInColdRecordsIsNotSentByDefault(t *testing.T) {
	for _, at := range []int{atOffset, atEpoch, atRecords} {
		for _, restarts := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				mem := vfs.NewMem()
				f := start(t, mem, noScrub)
				f.CreateTopic("t", 1)
				if f.fill(letters()...); restarts {
					f.stop()
					f = start(t, mem, noScrub)
				} else {
					time.Sleep(time.Minute + time.Second)
				}
				rot(t, mem, "/a"+firstSegment, 1, at)
				reply := f.Do(wiretest.FetchRequest("t", 1)).(*kmsg.FetchResponse).Topics[0].Partitions[0]
				if len(reply.RecordBatches) > 0 || !kerr.IsRetriable(kerr.ErrorForCode(reply.ErrorCode)) {
					t.Errorf("byte %d, after a restart %v: %+v", at, restarts, reply)
				}
			})
		}
	}
}

func TestADamagedJournalOrManifestOnTheLastLeaderLosesNothing(t *testing.T) {
	for path, at := range map[string]int64{"/data/klamm.journal": 7*512 + 60, "/data/klamm.manifest": 30} {
		inCluster(t, func(t *testing.T, c *cluster) {
			c.runZooKeeper()
			c.form(3, toZooKeeper, twoInSync)
			c.create("t", 3, letters()...)
			leader := int(c.await(allInSync).Leader)
			for _, n := range []int{leader%3 + 1, (leader+1)%3 + 1, leader} {
				wreck := c.machine(n).disk.Crash(nil)
				c.kill(n)
				c.machine(n).disk = wreck
				time.Sleep(time.Second)
			}
			must(t, c.machine(leader).disk.Rot(path, at, 1))
			for _, n := range []int{leader, leader%3 + 1, (leader+1)%3 + 1} {
				must(t, c.restart(n))
				c.ready(n)
			}
			c.await(allInSync)
			c.wantLogged(leader, "is damaged")
			c.wantValues(letters()...)
		})
	}
}

func TestAVoterCopiesItsDamagedLogAgainUnderANewID(t *testing.T) {
	const dir, raftIDEnd = "/data/__cluster_metadata", 24
	inCluster(t, func(t *testing.T, c *cluster) {
		c.form(3, threeVoters)
		c.create("t", 3, precious)
		c.stop(1)
		disk := c.machine(1).disk
		before := content(t, disk, dir+"/metadata.raft")
		must(t, disk.Rot(dir+"/metadata.raft", int64(len(before)/2), 1))
		must(t, c.restart(1))
		c.ready(1)
		c.wantLogged(1, "the metadata log is damaged")
		if bytes.Equal(content(t, disk, dir+"/metadata.raft")[:raftIDEnd], before[:raftIDEnd]) {
			t.Error("it has its old Raft id")
		}
		entries, err := disk.List(dir)
		if must(t, err); !slices.ContainsFunc(entries, func(e vfs.Entry) bool { return e.Size == int64(len(before)) && strings.Contains(e.Name, ".damaged-") }) {
			t.Errorf("the damaged log is not kept: %v", entries)
		}

		// With node 2 gone, a change takes its vote.
		time.Sleep(5 * time.Second)
		c.stop(2)
		c.create("later", 2, "a")
		c.wantValues(precious)
	})
}

func TestOnlyNodesMayAskForACheckedRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mem := vfs.NewMem()
		f := start(t, mem)
		id := f.CreateTopic("t", 1)
		f.fill(precious)
		// Partition 0, under any epochs, from offset 0 up to 1.
		request := slices.Concat(id[:], make([]byte, 4), bytes.Repeat([]byte{0xff}, 8), make([]byte, 15), []byte{1}, make([]byte, 5))
		for superUser, served := range map[string]bool{"User:ANONYMOUS": true, "User:admin": false} {
			f.stop()
			f = start(t, mem, "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users="+superUser)
			conn, err := wire.Dial(t.Context(), f.network.Host("10.0.0.2").Connect, nodeAddr, "test")
			must(t, err)
			reply, err := conn.Call(t.Context(), replica.CheckedReadKey, 0, request)
			if _, refused := errors.AsType[wire.RefusalError](err); refused == served || bytes.Contains(reply, []byte(precious)) != served {
				t.Errorf("with the super user %s: %q, %v", superUser, reply, err)
			}
			conn.Close()
		}
	})
}

func TestACompactedReplicaThatNoPatchFitsIsCopiedAgain(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.runZooKeeper()
		for n := 1; n <= 3; n++ { // only the first compacts
			c.run(n, toZooKeeper, scrubOften, "log.cleaner.backoff.ms=100", fmt.Sprint("log.cleaner.enable=", n == 1))
		}
		c.ready(1, 2, 3)
		_, err := kadm.NewClient(c.client()).CreateTopic(c.ctx, 1, 3, map[string]*string{
			"cleanup.policy": new("compact"), "delete.retention.ms": new("1"), "internal.segment.bytes": new("1000"), "min.cleanable.dirty.ratio": new("0"),
		}, "t")
		must(t, err)
		records := []*kgo.Record{kgo.KeyStringRecord("gone", "v"), kgo.KeyStringRecord("stays", precious), {Key: []byte("gone")}}
		for _, key := range letters() {
			records = append(records, kgo.KeyStringRecord(key, strings.Repeat(key, 500)))
		}
		client := c.client(kgo.DefaultProduceTopic("t"), kgo.ProducerBatchCompression(kgo.NoCompression()))
		for _, r := range records {
			must(t, client.ProduceSync(c.ctx, r).FirstErr())
		}
		time.Sleep(time.Second)
		disk := c.machine(1).disk
		want(t, "the deleted key", bytes.Contains(content(t, disk, "/data"+firstSegment), []byte("gone")), "false")
		rot(t, disk, "/data"+firstSegment, 0, atRecords+10)
		time.Sleep(15 * time.Second)
		c.wantLogged(1, "copying a damaged partition again")
		c.await(allInSync)
		sound := content(t, disk, "/data"+firstSegment)
		if !bytes.Contains(sound, []byte(precious)) || bytes.Contains(sound, []byte("gone")) {
			t.Errorf("it has %q", sound)
		}
	})
}
