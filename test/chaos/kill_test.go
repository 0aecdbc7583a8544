package chaos

import (
	"context"
	"flag"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

var (
	roundsFlag = flag.Int("rounds", 40, "how often a lone server is killed under load; a cluster meets each fault once for every 40")
	seedFlag   = flag.Uint64("seed", 1, "chooses the moments of the kills")
)

const (
	topic      = "load"
	partitions = 3
)

// The producers outlive every kill, so they retry the batches whose fate they
// do not know: the restarted server has to tell which of those it stored.
func TestKillUnderLoadLosesNothingAcknowledged(t *testing.T) {
	server := startServer(t,
		"log.segment.bytes=1048576",
		"offsets.topic.segment.bytes=1048576",
		"offsets.topic.num.partitions=2",
		"log.cleaner.backoff.ms=20",
	)
	_, err := kadm.NewClient(newClient(t, server)).CreateTopic(patiently(t), partitions, 1, nil, topic)
	check(t, err)
	// Small and large batches take different paths to the disk, and share each partition.
	small := newWriter(t, server, 0, 20, 200)
	large := newWriter(t, server, 1, 65<<10, 130<<10)
	writers := []*writer{small, large}
	committers := []*committer{{group: "a"}, {group: "b"}}
	random := rand.New(rand.NewPCG(*seedFlag, 0))
	follower := &reader{writers: writers}

	for round := range *roundsFlag {
		ctx, stop := context.WithCancel(patiently(t))
		var load sync.WaitGroup
		for _, w := range writers {
			load.Go(func() { w.write(ctx) })
		}
		for _, c := range committers {
			load.Go(func() { c.commit(ctx, server) })
		}
		small.awaitMore(ctx, t, 1+random.IntN(50))
		large.awaitMore(ctx, t, 1+random.IntN(10))
		for _, c := range committers {
			c.awaitFirst(ctx, t)
		}
		time.Sleep(time.Duration(random.IntN(2000)) * time.Microsecond) // moves the kill away from the last reply
		server.Kill()
		stop()
		load.Wait()

		if round%4 == 3 {
			// Die again, at some point of the recovery.
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.Float64()*float64(server.StartTime)))
			_ = server.Start(ctx)
			<-server.Exited()
			cancel()
		}
		check(t, server.Start(t.Context()))
		for _, w := range writers {
			w.flush(t)
		}
		for _, c := range committers {
			c.verify(t, server)
		}
		follower.verify(t, server)
	}

	// No later recovery may have harmed what an earlier round verified.
	check(t, server.Stop())
	check(t, server.Start(t.Context()))
	(&reader{writers: writers}).verify(t, server)
	for _, c := range committers {
		c.verify(t, server)
	}
	segments, err := filepath.Glob(filepath.Join(server.DataDir, topic+"-*", "*.log"))
	check(t, err)
	t.Logf("%d kills; %d small and %d large records in %d segments; %d offset commits",
		*roundsFlag, small.acknowledged(), large.acknowledged(), len(segments), committers[0].acknowledged.Load()+committers[1].acknowledged.Load())
	if *roundsFlag >= 10 && len(segments) <= partitions {
		t.Error("no segment rolled")
	}
}
