package controller

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/quorum"
	"github.com/klamm-io/klamm/internal/vfs"
)

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func testConfig(tb testing.TB, overrides ...string) *config.Node {
	tb.Helper()
	cfg, _, err := config.Load(config.Source{Overrides: overrides})
	check(tb, err)
	return cfg
}

func testOptions(tb testing.TB, fsys vfs.FS) Options {
	tb.Helper()
	return Options{FS: fsys, Dir: "/metadata", NodeID: 0, ClusterID: "cluster", Config: testConfig(tb), Logger: slog.New(slog.DiscardHandler)}
}

// start opens a controller and registers its broker, as a node does.
func start(t *testing.T, fsys vfs.FS) *Controller {
	t.Helper()
	c, err := Open(testOptions(t, fsys))
	check(t, err)
	t.Cleanup(func() { check(t, c.Close()) })
	epoch, err := c.Register(t.Context(), Registration{Broker: metadata.Broker{ID: 0, Incarnation: kafka.RandomID()}})
	check(t, err)
	check(t, c.Activate(t.Context(), 0, epoch))
	return c
}

func plain(name string, partitions int32) NewTopic {
	return NewTopic{Name: name, Partitions: partitions, ReplicationFactor: 1}
}

func create(ctx context.Context, c *Controller, topic NewTopic) error {
	results, err := c.CreateTopics(ctx, []NewTopic{topic}, false)
	if err != nil {
		return err
	}
	return results[0].Err
}

func slowSyncs(mem *vfs.Mem) *int {
	syncs := new(0)
	mem.SetHook(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync {
			*syncs++
			time.Sleep(2 * time.Millisecond)
		}
		return nil
	})
	return syncs
}

func TestEveryAnsweredChangeSurvivesPowerLoss(t *testing.T) {
	mem, rng, ctx := vfs.NewMem(), rand.New(rand.NewPCG(1, 1)), t.Context()
	c := start(t, mem)
	snapshots := 0
	mem.SetHook(func(op vfs.Op) error {
		if op.Kind == vfs.OpRename {
			snapshots++
		}
		return nil
	})
	for i := range 60 {
		name := fmt.Sprint("t", i/4)
		var err, outcome error
		switch i % 4 {
		case 0:
			err = create(ctx, c, plain(name, 4000))
		case 1:
			var results []TopicResult
			results, err = c.CreatePartitions(ctx, []Growth{{Name: name, Count: 4001}}, false)
			outcome = results[0].Err
		case 2:
			var errs []error
			errs, err = c.AlterConfigs(ctx, []ConfigChange{edit(topicNamed(name), "set retention.ms=1"), edit(allBrokers, fmt.Sprint("set log.retention.ms=", i))}, false)
			outcome = errors.Join(errs...)
		case 3:
			if _, _, err = c.AllocateProducerIDs(ctx); err == nil && i > 10 {
				var results []Deletion
				results, err = c.DeleteTopics(ctx, []TopicRef{{Name: &name}})
				outcome = results[0].Err
			}
		}
		check(t, errors.Join(err, outcome))

		again, err := Open(testOptions(t, mem.Crash(rng)))
		check(t, err)
		if !bytes.Equal(metadata.Encode(again.Image().Snapshot()), metadata.Encode(c.Image().Snapshot())) {
			t.Fatalf("after step %d a restart finds other metadata", i)
		}
		check(t, again.Close())
	}
	if snapshots == 0 {
		t.Error("no snapshot was taken")
	}
}

func TestEachStartBeginsNewEpochsAndNewProducerIDs(t *testing.T) {
	mem := vfs.NewMem()
	var unused kafka.ProducerID
	for life := range 3 {
		c := start(t, mem)
		if life == 0 {
			check(t, create(t.Context(), c, plain("t", 2)))
		}
		broker, _ := c.Image().Broker(0)
		for _, p := range c.Image().Topic("t").Partitions {
			if int(broker.Epoch) != life+1 || p.Leader != 0 || int(p.LeaderEpoch) != 2*life || int(p.PartitionEpoch) != 2*life {
				t.Errorf("life %d: broker epoch %d, partition %+v", life, broker.Epoch, p)
			}
		}
		first, count, err := c.AllocateProducerIDs(t.Context())
		if err != nil || first != unused || count < 1 {
			t.Errorf("life %d: got %d ids from %d, %v, want some from %d", life, count, first, err, unused)
		}
		unused, mem = first+kafka.ProducerID(count), mem.Crash(nil)
	}
}

func TestSubscribersHearBeforeAnyoneElse(t *testing.T) {
	c := start(t, vfs.NewMem())
	var heard []*metadata.Image
	c.Subscribe(func(prev, next *metadata.Image) {
		if len(heard) == 0 && (prev != nil || next != c.Image()) {
			t.Error("the first call is not with nil and the current image")
		}
		if len(heard) > 0 && (prev != heard[len(heard)-1] || prev != c.Image()) {
			t.Error("a commit was skipped, or published before the call")
		}
		heard = append(heard, next)
	})
	for i := range 3 {
		name := fmt.Sprint("t", i)
		check(t, create(t.Context(), c, plain(name, 1)))
		if len(heard) != i+2 || heard[i+1] != c.Image() || c.Image().Topic(name) == nil {
			t.Fatalf("%s was answered after %d calls", name, len(heard))
		}
	}
}

func TestWaitingRequestsShareACommitAndSeeEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mem := vfs.NewMem()
		c := start(t, mem)
		syncs := slowSyncs(mem)
		var wg sync.WaitGroup
		var created atomic.Int32
		for i := range 200 {
			wg.Go(func() {
				name := fmt.Sprint("t", i/2)
				if err := create(t.Context(), c, plain(name, 1)); err == nil {
					created.Add(1)
				} else if !errors.Is(err, kerr.TopicAlreadyExists) {
					t.Error(err)
				}
				if c.Image().Topic(name) == nil {
					t.Errorf("%s was answered before it was committed", name)
				}
			})
		}
		wg.Wait()
		if created.Load() != 100 || *syncs > 4 {
			t.Errorf("%d topics were created with %d syncs, want 100 with at most 4", created.Load(), *syncs)
		}
	})
}

func TestADryRunWritesNothing(t *testing.T) {
	mem := vfs.NewMem()
	c := start(t, mem)
	check(t, create(t.Context(), c, plain("t", 1)))
	before, syncs := c.Image(), slowSyncs(mem)

	created, err1 := c.CreateTopics(t.Context(), []NewTopic{plain("u", 1)}, true)
	grown, err2 := c.CreatePartitions(t.Context(), []Growth{{Name: "t", Count: 2}}, true)
	altered, err3 := c.AlterConfigs(t.Context(), []ConfigChange{edit(topicNamed("t"), "set retention.ms=1")}, true)
	check(t, errors.Join(err1, err2, err3))
	check(t, errors.Join(created[0].Err, grown[0].Err, altered[0]))
	if c.Image() != before || *syncs != 0 {
		t.Errorf("the image changed, or there were syncs: %d", *syncs)
	}
}

func TestACallerMayGiveUpWhileItsChangeGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mem := vfs.NewMem()
		c := start(t, mem)
		slowSyncs(mem)
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if err := create(ctx, c, plain("t", 1)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want a timeout", err)
		}
		if check(t, c.Close()); c.Image().Topic("t") == nil {
			t.Error("Close did not finish the commit")
		}
		if err := create(t.Context(), c, plain("u", 1)); !errors.Is(err, kerr.NotController) {
			t.Errorf("after Close: %v", err)
		}
	})
}

func TestAFailedSyncStopsTheController(t *testing.T) {
	mem := vfs.NewMem()
	c := start(t, mem)
	check(t, c.Err())
	mem.SetHook(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync {
			mem.SetHook(nil)
			return syscall.EIO
		}
		return nil
	})
	if err := create(t.Context(), c, plain("t", 1)); !errors.Is(err, kerr.KafkaStorageError) {
		t.Errorf("got %v, want a storage error", err)
	}
	<-c.Failed()
	if !errors.Is(c.Err(), syscall.EIO) {
		t.Errorf("the cause is %v", c.Err())
	}
	if err := create(t.Context(), c, plain("u", 1)); err == nil || c.Image().TopicCount() != 0 {
		t.Errorf("afterwards: error %v, %d topics", err, c.Image().TopicCount())
	}
}

func TestALogOfAnotherClusterIsRefusedUntouched(t *testing.T) {
	mem := vfs.NewMem()
	check(t, start(t, mem).Close())
	mem.SetHook(func(op vfs.Op) error {
		if op.Kind == vfs.OpWrite {
			t.Errorf("%s was written to", op.Path)
		}
		return nil
	})
	opts := testOptions(t, mem)
	opts.ClusterID = "other"
	if _, err := Open(opts); err == nil || !strings.Contains(err.Error(), "belongs to cluster cluster, and this node to cluster other") {
		t.Errorf("got %v", err)
	}
}

func TestALogWithARecordOfALaterReleaseIsRefused(t *testing.T) {
	mem := vfs.NewMem()
	opts := testOptions(t, mem)
	log, err := quorum.Open(quorum.Options{FS: mem, Dir: opts.Dir, ClusterID: opts.ClusterID, Logger: opts.Logger}, indifferent{})
	check(t, err)
	status, _ := log.Status()
	check(t, errors.Join(log.Commit(status.Term, []byte{99, 0, 0}), log.Close()))
	if _, err := Open(opts); !errors.Is(err, metadata.ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}

type indifferent struct{}

func (indifferent) Restore(Index, []byte) error { return nil }
func (indifferent) Apply(Index, []byte) error   { return nil }
func (indifferent) Snapshot() []byte            { return nil }
