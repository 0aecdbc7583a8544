package node_test

import (
	"context"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
	"github.com/klamm-io/klamm/internal/wire/wiretest"
)

func onSync(mem *vfs.Mem, fn func() error) {
	mem.SetHook(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync {
			return fn()
		}
		return nil
	})
}

// holdSyncs makes every sync wait until release is called or the test ends.
func holdSyncs(t *testing.T, mem *vfs.Mem) (release func()) {
	synctest.Wait()
	held, release := context.WithCancel(t.Context())
	onSync(mem, func() error { <-held.Done(); return nil })
	return release
}

func produced(c *wiretest.Conn, req *kmsg.ProduceRequest) [2]int64 {
	p := c.Receive(req).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
	return [2]int64{int64(p.ErrorCode), p.BaseOffset}
}

func TestNothingIsAcknowledgedOrSeenBeforeItsSync(t *testing.T) {
	for name, size := range map[string]int{"journalled": 10, "large": 5000} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				mem := vfs.NewMem()
				f := start(t, mem)
				f.CreateTopic("t", 1)
				release := holdSyncs(t, mem)
				retrier, consumer, hasty := f.dial(), f.dial(), f.dial()
				req := wiretest.ProduceRequest("t", -1, wiretest.Batch(&record.Producer{ID: 1}, string(make([]byte, size))))
				poll := wiretest.FetchRequest("t", 0)
				poll.MaxWaitMillis = 60_000
				f.Send(req)
				retrier.Send(req)
				consumer.Send(poll)
				for _, c := range []*wiretest.Conn{f.Conn, retrier, consumer} {
					c.WantSilence(time.Second)
				}
				leaderOnly := wiretest.ProduceRequest("t", 1, wiretest.Batch(nil, "b"))
				hasty.Send(leaderOnly)
				want(t, "acks=1", produced(hasty, leaderOnly), "[0 1]")
				want(t, "the latest offset", hasty.ListOffset("t", 0, -1).Offset, "0")

				release()
				released := time.Now()
				want(t, "acks=all", produced(f.Conn, req), "[0 0]")
				want(t, "the retry", produced(retrier, req), "[0 0]")
				got := consumer.Receive(poll).(*kmsg.FetchResponse).Topics[0].Partitions[0]
				want(t, "the poll has the record", len(got.RecordBatches) > size, "true")
				want(t, "the time from the sync to the replies", time.Since(released), "0s")
			})
		})
	}
}

func TestWriteCachingDoesNotWaitForTheSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mem := vfs.NewMem()
		f := start(t, mem)
		f.CreateTopic("t", 1, "write.caching=true")
		holdSyncs(t, mem)
		want(t, "acks=all", f.Produce("t", 0, wiretest.Batch(nil, "a")).ErrorCode, "0")
		want(t, "records", f.Values("t", 0), "[a]")
	})
}

func TestAWaitingWriteEndsWithItsTimeoutOrItsTopic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mem := vfs.NewMem()
		f := start(t, mem)
		f.CreateTopic("t", 1)
		onSync(mem, func() error { time.Sleep(2 * time.Millisecond); return nil })
		req := wiretest.ProduceRequest("t", -1, wiretest.Batch(nil, "a"))
		req.TimeoutMillis = 0
		f.Send(req)
		want(t, "no timeout, on a sound disk", produced(f.Conn, req), "[0 0]")

		// The first sync hangs, which is the write's. Those of the metadata pass.
		var hung atomic.Bool
		onSync(mem, func() error {
			if !hung.Swap(true) {
				<-t.Context().Done()
			}
			return nil
		})
		f.Send(req)
		want(t, "REQUEST_TIMED_OUT", produced(f.Conn, req), "[7 -1]")
		req.TimeoutMillis = 30_000
		f.Send(req)
		synctest.Wait()
		admin := f.dial()
		admin.DeleteTopic("t")
		want(t, "UNKNOWN_TOPIC_OR_PARTITION", produced(f.Conn, req), "[3 -1]")
	})
}

func TestProducersShareSyncs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const producers, writes = 20, 10
		mem := vfs.NewMem()
		f := start(t, mem)
		f.CreateTopic("t", 4)
		var syncs atomic.Int32
		onSync(mem, func() error { syncs.Add(1); time.Sleep(2 * time.Millisecond); return nil })
		var group sync.WaitGroup
		for i := range int32(producers) {
			client, err := kgo.NewClient(kgo.SeedBrokers(nodeAddr), kgo.Dialer(f.network.Host("10.0.0.2").Dial), kgo.ProducerLinger(0),
				kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
			must(t, err)
			group.Go(func() {
				defer client.Close()
				for range writes {
					want(t, "producing", client.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Partition: i % 4}).FirstErr(), "<nil>")
				}
			})
		}
		group.Wait()
		if n := syncs.Load(); n < writes || n > producers*writes/3 {
			t.Errorf("%d writes took %d syncs", producers*writes, n)
		}
	})
}

func TestAFailedSyncFailsTheWriteAndTheNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mem := vfs.NewMem()
		f := start(t, mem)
		f.CreateTopic("t", 1)
		f.Produce("t", 0, wiretest.Batch(nil, "safe"))
		onSync(mem, func() error { mem.SetHook(nil); return syscall.EIO })
		for range 2 { // the disk works again for the second, and must not be trusted
			want(t, "the write", kerr.ErrorForCode(f.Produce("t", 0, wiretest.Batch(nil, "lost")).ErrorCode), kerr.KafkaStorageError.Error())
		}
		<-f.node.Failed()
		wantError(t, f.node.Close(), syscall.EIO.Error())
		want(t, "records", start(t, mem.Crash(nil)).Values("t", 0), "[safe]")
	})
}

func TestRetentionAndCompactionLeaveWhatIsNotCommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mem := vfs.NewMem()
		f := start(t, mem)
		f.CreateTopic("t", 1, "cleanup.policy=compact,delete", "retention.bytes=0", "internal.segment.bytes=100")
		var hung atomic.Bool
		held, release := context.WithCancel(t.Context())
		synctest.Wait()
		onSync(mem, func() error {
			if !hung.Swap(true) {
				<-held.Done()
			}
			return nil
		})
		for _, value := range []string{"a", "b", "c"} {
			var b record.Builder
			b.Add(-1, []byte("key"), []byte(value))
			f.Do(wiretest.ProduceRequest("t", 1, b.Build()))
		}
		time.Sleep(2500 * time.Millisecond)
		release()
		synctest.Wait()
		want(t, "records", f.Values("t", 0), "[a b c]")
		time.Sleep(time.Second)
		want(t, "the start once they are committed", f.ListOffset("t", 0, -2).Offset, "3")
	})
}

func TestAPartitionThatAFullDiskRefusedComesLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mem := vfs.NewMem()
		f := start(t, mem)
		mem.SetHook(func(op vfs.Op) error {
			if op.Kind == vfs.OpMkdir {
				return syscall.ENOSPC
			}
			return nil
		})
		f.CreateTopic("t", 1)
		want(t, "KAFKA_STORAGE_ERROR", f.Produce("t", 0, wiretest.Batch(nil, "a")).ErrorCode, "56")
		mem.SetHook(nil)
		time.Sleep(1500 * time.Millisecond)
		want(t, "with room again", f.Produce("t", 0, wiretest.Batch(nil, "a")).ErrorCode, "0")
	})
}
