package node_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/vfs"
	"github.com/klamm-io/klamm/internal/wire/wiretest"
)

// breakDir fails every operation of a kind in a directory, or of all kinds.
func breakDir(mem *vfs.Mem, dir string, kinds ...vfs.OpKind) {
	mem.SetHook(func(op vfs.Op) error {
		if strings.HasPrefix(op.Path, dir) && (kinds == nil || slices.Contains(kinds, op.Kind)) {
			return syscall.EIO
		}
		return nil
	})
}

// dirErrors returns the error code of each of a broker's data directories.
func (c *cluster) dirErrors(n int) (codes []string) {
	dirs, err := kadm.NewClient(c.client()).DescribeBrokerLogDirs(c.ctx, int32(n), nil)
	must(c.t, err)
	for _, dir := range dirs.Sorted() {
		codes = append(codes, fmt.Sprint(dir.Dir, " ", dir.Err != nil))
	}
	return codes
}

func TestAFailedDirectoryGoesOfflineAndItsLeadersMove(t *testing.T) {
	for _, failing := range []vfs.OpKind{vfs.OpSync, vfs.OpWrite} {
		inCluster(t, func(t *testing.T, c *cluster) {
			c.runZooKeeper()
			c.form(3, toZooKeeper, twoInSync, bothDirs)
			c.create("t", 3, "a")
			c.create("other", 3, "a")
			leader := c.await(allInSync).Leader
			breakDir(c.machine(int(leader)).disk, "/data", failing)

			c.write("t", "b")
			p := c.await(func(p kadm.PartitionDetail) bool { return len(p.OfflineReplicas) > 0 })
			if p.Leader == leader || slices.Contains(p.ISR, leader) || !slices.Equal(p.OfflineReplicas, []int32{leader}) {
				t.Fatalf("%+v", p)
			}
			want(t, "directories that failed", c.dirErrors(int(leader)), "[/b false /data true]")

			// The broker goes on with its other directory, and is not elected for this one.
			one, two := int(leader)%3+1, (int(leader)+1)%3+1
			c.write("other", "b")
			c.stop(one, two)
			c.await(func(p kadm.PartitionDetail) bool { return p.Leader < 0 })
			want(t, "the other topic", c.at(int(leader)).Values("other", 0), "[a b]")
			must(t, c.restart(one))
			must(t, c.restart(two))

			c.machine(int(leader)).disk.SetHook(nil)
			wantError(t, c.machine(int(leader)).node.Close(), "/data is offline")
			must(t, c.restart(int(leader)))
			c.await(func(p kadm.PartitionDetail) bool { return allInSync(p) && len(p.OfflineReplicas) == 0 })
			c.wantValues("a", "b")
		})
	}
}

func TestABrokerStartsWithoutADirectoryThatIsBroken(t *testing.T) {
	for _, failing := range [][]vfs.OpKind{nil, {vfs.OpCreate}, {vfs.OpSync}} {
		inCluster(t, func(t *testing.T, c *cluster) {
			holder, _ := withOnlyCopy(c, bothDirs)
			disk := c.machine(holder).disk
			c.stop(holder)
			breakDir(disk, "/data", failing...)
			must(t, c.restart(holder))
			c.ready(holder)
			c.wantLogged(holder, "a data directory is offline")
			want(t, "directories that failed", c.dirErrors(holder), "[/b false /data true]")
			c.await(func(p kadm.PartitionDetail) bool { return p.Leader < 0 && len(p.OfflineReplicas) == 1 })
			c.create("new", 3, "a")

			// Beside a new directory only, it would pass for a new machine.
			c.stop(holder)
			c.machine(holder).cfg.LogDirs = []string{"/data", "/new"}
			err := c.restart(holder)
			if err == nil {
				err = c.outcome(holder)
			}
			wantError(t, err, "no other data directory is usable")

			disk.SetHook(nil)
			c.run(holder, toZooKeeper, bothDirs)
			c.wantValues(precious)
		})
	}
}

// fillUp writes to topic t until that is refused, and returns the refusal's message.
func (f *fixture) fillUp() (written int, refusal string) {
	for ; written < 10_000; written++ {
		if reply := f.Produce("t", 0, wiretest.Batch(nil, strings.Repeat("x", 1000))); reply.ErrorCode != 0 {
			want(f.tb, "the refusal", kerr.ErrorForCode(reply.ErrorCode), kerr.KafkaStorageError.Error())
			return written, *reply.ErrorMessage
		}
		time.Sleep(50 * time.Millisecond)
	}
	f.tb.Fatal("no write is refused")
	return 0, ""
}

func TestAFullDiskRefusesOnlyProducersAndOnlyWhileItIsFull(t *testing.T) {
	for _, minFree := range []string{"40000", "0"} {
		synctest.Test(t, func(t *testing.T) {
			mem := vfs.NewMem()
			mem.SetCapacity(200_000)
			f := start(t, mem, "log.dir.min.free.bytes="+minFree, "group.initial.rebalance.delay.ms=0")
			f.CreateTopic("t", 1, "internal.segment.bytes=10000")
			client, err := kgo.NewClient(kgo.SeedBrokers(nodeAddr), kgo.Dialer(f.network.Host("10.0.0.3").Dial))
			must(t, err)
			defer client.Close()
			defer func() {
				if t.Failed() {
					t.Log(f.output.String())
				}
			}()
			commit := func(at int64) {
				var offsets kadm.Offsets
				offsets.AddOffset("t", 0, at, -1)
				must(t, kadm.NewClient(client).CommitAllOffsets(t.Context(), "g", offsets))
			}
			f.awaitCoordinator()
			commit(0)

			written, refusal := f.fillUp()
			want(t, "it says why", strings.Contains(refusal, "/a takes no records, as its disk is nearly full"), "true")
			if minFree != "0" && mem.UsedBytes() > 170_000 {
				t.Errorf("%d bytes are used", mem.UsedBytes())
			}
			// Something else takes all that is left, twice.
			mem.SetCapacity(mem.UsedBytes())
			commit(1)
			mem.SetCapacity(mem.UsedBytes())
			f.CreateTopic("made", 1)
			time.Sleep(time.Minute)
			want(t, "records read", len(f.Values("t", 0)), fmt.Sprint(written))
			want(t, "deleting", f.DeleteRecords("t", 0, int64(written)).ErrorCode, "0")

			time.Sleep(time.Second)
			f.fill("resumed")
			want(t, "records", f.Values("t", 0), "[resumed]")
			want(t, "the new topic", f.Produce("made", 0, wiretest.Batch(nil, "x")).ErrorCode, "0")
			f.stop()
		})
	}
}

func TestDeletedTopicsGiveWayBeforeWritesAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mem := vfs.NewMem()
		f := start(t, mem)
		for _, name := range []string{"first", "second"} {
			f.CreateTopic(name, 1)
			f.Produce(name, 0, wiretest.Batch(nil, strings.Repeat("x", 100_000)))
			f.DeleteTopic(name)
		}
		leaveFree := func(percent int64) {
			mem.SetCapacity(mem.UsedBytes() * 100 / (100 - percent))
			time.Sleep(15 * time.Second)
		}
		leaveFree(6)
		want(t, "kept with 6% free", len(f.Deleted()), "2")
		leaveFree(4)
		if kept := f.Deleted(); len(kept) != 1 || kept[0].Name != "second" || strings.Contains(f.output.String(), "is full") {
			t.Errorf("kept with 4%% free: %v\n%s", kept, f.output.String())
		}
	})
}

func TestAFollowerOnAFullDiskHoldsNoProducerUp(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.runZooKeeper()
		c.form(3, toZooKeeper, twoInSync)
		c.create("t", 3, "a")
		disk := c.machine(int(c.await(allInSync).Leader)%3 + 1).disk
		disk.SetCapacity(disk.UsedBytes())
		began := time.Now()
		if c.write("t", "b"); time.Since(began) > time.Second {
			t.Errorf("a write waited for %v", time.Since(began))
		}
		c.await(func(p kadm.PartitionDetail) bool { return len(p.ISR) == 2 })
		disk.SetCapacity(0)
		c.await(allInSync)
	})
}

func TestANodeStopsThoughItsMetadataLogWaitsForSpace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mem := vfs.NewMem()
		f := start(t, mem)
		defer mem.SetHook(nil)
		mem.SetHook(func(op vfs.Op) error {
			if op.Kind == vfs.OpWrite && strings.Contains(op.Path, "__cluster_metadata") {
				return syscall.ENOSPC
			}
			return nil
		})
		f.Send(&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "t", NumPartitions: 1, ReplicationFactor: 1}}})
		time.Sleep(time.Second)
		want(t, "it waits", strings.Contains(f.output.String(), "the metadata log waits for space"), "true")
		closed := make(chan struct{})
		go func() { _ = f.node.Close(); close(closed) }() // whether the stop or the failure comes first varies
		select {
		case <-closed:
		case <-time.After(5 * time.Minute):
			t.Error("it does not stop")
		}
	})
}
