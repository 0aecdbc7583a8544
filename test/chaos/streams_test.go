//go:build interop && unix

package chaos

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/harness"
)

// The names in testdata/WordCount.java.
const (
	wordsTopic   = "words"
	countsTopic  = "counts"
	streamsGroup = "word-count"
)

// A wordCount is a Kafka Streams application of two instances, to which words keep coming.
type wordCount struct {
	t         *testing.T
	tools     harness.Tools
	cluster   *harness.Cluster
	admin     *kadm.Client
	instances [2]*harness.Process
	sent      atomic.Int64
	seen      *tally
}

func TestJavaStreamsCountsExactlyOnce(t *testing.T) {
	tools, err := harness.FindTools()
	check(t, err)
	cluster := startCluster(t, harness.NewKlammCluster, "min.insync.replicas=2", "log.cleaner.backoff.ms=100",
		"offsets.topic.num.partitions=3", "transaction.state.log.num.partitions=3", "group.initial.rebalance.delay.ms=0")
	createTopic(t, cluster, wordsTopic)
	createTopic(t, cluster, countsTopic)
	w := &wordCount{t: t, tools: tools, cluster: cluster, admin: kadm.NewClient(newClient(t, cluster)), seen: newTally(t, cluster, kgo.ReadCommitted())}
	for i := range w.instances {
		w.launch(i)
	}
	written, producer := map[string]int{}, newClient(t, cluster, kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.ProducerLinger(0))
	stopWriting := inBackground(t, func(ctx context.Context) { w.write(ctx, producer, written) })

	for range passes() {
		w.killBroker("a transaction's coordinator", func() *harness.Server { return cluster.Brokers[w.awaitTransaction(0).Coordinator-1] })
		w.killInstance(0)
		w.killBroker("the group's coordinator", w.groupCoordinator)
		w.killBroker("the active controller", w.activeController)
		w.killInstance(1)
		w.killEveryBroker()
	}
	stopWriting()
	check(t, producer.Flush(patiently(t)))
	w.awaitCounts()
	w.awaitCommittedOffsets()
	for i, instance := range w.instances {
		instance.Kill()
		w.instances[i] = nil
	}

	for partition := range int32(partitions) {
		last := &kgo.Record{Topic: countsTopic, Partition: partition}
		check(t, newClient(t, cluster, kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(patiently(t), last).FirstErr())
	}
	committed, all := newTally(t, cluster, kgo.ReadCommitted()), newTally(t, cluster, kgo.ReadUncommitted())
	all.lenient = true
	for _, reader := range []*tally{w.seen, committed, all} {
		w.await("the end of the counts", func() bool { reader.poll(); return reader.ends == partitions })
	}
	if !maps.Equal(w.seen.counts, written) || !maps.Equal(committed.counts, written) {
		t.Errorf("the counts are\n%v as read meanwhile, and\n%v as read afterwards, but the words were\n%v", w.seen.counts, committed.counts, written)
	}
	if all.total == committed.total {
		t.Error("no count was aborted, so the kills met no work")
	}
	t.Logf("%d words were counted, and %d counts aborted", committed.total, all.total-committed.total)
}

func (w *wordCount) write(ctx context.Context, producer *kgo.Client, written map[string]int) {
	const vocabulary = 30
	for random := rand.New(rand.NewPCG(*seedFlag, 0)); ctx.Err() == nil; time.Sleep(3 * time.Millisecond) {
		word := fmt.Sprint("word", random.IntN(vocabulary))
		producer.Produce(context.Background(), &kgo.Record{Topic: wordsTopic, Value: []byte(word)}, func(_ *kgo.Record, err error) {
			if err != nil && w.t.Context().Err() == nil {
				w.t.Error(err)
			}
		})
		written[word]++
		w.sent.Add(1)
	}
}

func (w *wordCount) launch(i int) {
	cmd := exec.Command(w.tools.Kafka, "java", "testdata/WordCount.java", strings.Join(w.cluster.Addrs(), ","), w.t.TempDir())
	instance, err := harness.StartProcess(w.t.Context(), cmd)
	check(w.t, err)
	w.instances[i] = instance
	w.t.Cleanup(func() {
		instance.Kill()
		if log := instance.Stderr(); w.t.Failed() {
			w.t.Logf("the log of instance %d ends:\n%s", i, log[max(0, len(log)-6000):])
		}
	})
}

// await allows for a JVM that first compiles the program on a busy machine.
func (w *wordCount) await(what string, done func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(5 * patience); !done(); time.Sleep(10 * time.Millisecond) {
		for i, instance := range w.instances {
			if instance != nil && !instance.Running() {
				w.t.Fatalf("instance %d has ended: %v", i, instance.Wait())
			}
		}
		if time.Now().After(deadline) {
			w.t.Fatalf("no sign of %s; %d of %d words are counted", what, w.seen.total, w.sent.Load())
		}
	}
}

// awaitCounts waits for as many committed counts as there are words by now.
func (w *wordCount) awaitCounts() {
	w.t.Helper()
	goal := int(w.sent.Load())
	w.await("the counts", func() bool { w.seen.poll(); return w.seen.total >= goal })
}

// awaitCommittedOffsets waits until no word is left that could be counted again.
func (w *wordCount) awaitCommittedOffsets() {
	w.await("the last offsets", func() bool {
		offsets, err := w.admin.FetchOffsets(patiently(w.t), streamsGroup)
		check(w.t, err)
		var total int64
		for _, offset := range offsets[wordsTopic] {
			total += offset.At
		}
		return total == w.sent.Load()
	})
}

// transaction reports whether the instance has written counts that it has not yet committed.
func (w *wordCount) transaction(instance *harness.Process) (d kadm.DescribedTransaction, open bool) {
	id, started := strings.CutSuffix(instance.Stdout(), "\n")
	if !started {
		return d, false
	}
	described, err := w.admin.DescribeTransactions(patiently(w.t), id)
	d = described[id]
	return d, err == nil && d.State == "Ongoing" && len(d.Topics[countsTopic]) > 0
}

func (w *wordCount) awaitTransaction(i int) (d kadm.DescribedTransaction) {
	w.t.Helper()
	w.await(fmt.Sprint("a transaction of instance ", i), func() (open bool) {
		d, open = w.transaction(w.instances[i])
		return open
	})
	return d
}

// prepare waits until every broker leads partitions and both instances are at work.
func (w *wordCount) prepare() {
	check(w.t, w.cluster.AwaitFullISR(patiently(w.t)))
	check(w.t, w.cluster.RestoreLeaders(patiently(w.t)))
	w.awaitTransaction(0)
	w.awaitTransaction(1)
	w.awaitCounts()
}

func (w *wordCount) groupCoordinator() *harness.Server {
	found := w.admin.FindGroupCoordinators(patiently(w.t), streamsGroup)[streamsGroup]
	check(w.t, found.Err)
	return w.cluster.Brokers[found.NodeID-1]
}

func (w *wordCount) activeController() *harness.Server {
	active, err := w.cluster.ActiveController(patiently(w.t))
	check(w.t, err)
	return active
}

// killBroker wants the counting to go on while the victim is dead.
func (w *wordCount) killBroker(role string, choose func() *harness.Server) {
	w.prepare()
	victim := choose()
	w.awaitTransaction(0)
	victim.Kill()
	w.t.Logf("killed %s (%s) after %d words", role, victim.Addr, w.sent.Load())
	wantNoErrorLogged(w.t, victim)
	w.awaitCounts()
	check(w.t, victim.Start(w.t.Context()))
}

func (w *wordCount) killEveryBroker() {
	w.prepare()
	w.awaitTransaction(1)
	w.cluster.Kill()
	w.t.Logf("killed every broker after %d words", w.sent.Load())
	for _, broker := range w.cluster.Brokers {
		wantNoErrorLogged(w.t, broker)
	}
	check(w.t, w.cluster.Start(w.t.Context()))
	// franz-go looks a coordinator up only once for an admin request, perhaps on a connection that has died.
	w.admin = kadm.NewClient(newClient(w.t, w.cluster))
	w.awaitCounts()
}

// killInstance leaves a transaction open. The instance is held still while
// that is made sure of. The other has to take over its counts.
func (w *wordCount) killInstance(i int) {
	w.prepare()
	victim := w.instances[i]
	w.await("a transaction to cut short", func() bool {
		check(w.t, victim.Pause())
		time.Sleep(50 * time.Millisecond) // lets a commit that is on its way arrive
		_, open := w.transaction(victim)
		if !open {
			check(w.t, victim.Resume())
			time.Sleep(100 * time.Millisecond)
		}
		return open
	})
	victim.Kill()
	w.t.Logf("killed instance %d after %d words", i, w.sent.Load())
	w.launch(i)
	w.awaitCounts()
}

// A tally reads the counts. Those of each word must come as 1, 2, 3, ...
type tally struct {
	t       *testing.T
	client  *kgo.Client
	lenient bool
	counts  map[string]int
	total   int
	ends    int // records without a key, with which the test ends each partition
}

func newTally(t *testing.T, cluster *harness.Cluster, isolation kgo.IsolationLevel) *tally {
	client := newClient(t, cluster, kgo.ConsumeTopics(countsTopic), kgo.FetchIsolationLevel(isolation), kgo.FetchMaxWait(200*time.Millisecond))
	return &tally{t: t, client: client, counts: map[string]int{}}
}

func (r *tally) poll() {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), 20*time.Millisecond)
	defer cancel()
	fetches := r.client.PollFetches(ctx)
	fetches.EachError(func(_ string, _ int32, err error) {
		if ctx.Err() == nil {
			r.t.Fatalf("reading the counts: %v", err)
		}
	})
	for record := range fetches.RecordsAll() {
		word := string(record.Key)
		if word == "" {
			r.ends++
			continue
		}
		r.total++
		if r.counts[word]++; string(record.Value) != fmt.Sprint(r.counts[word]) && !r.lenient {
			r.t.Fatalf("partition %d, offset %d: %s has the count %s where %d is due", record.Partition, record.Offset, word, record.Value, r.counts[word])
		}
	}
}
