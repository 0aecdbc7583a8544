package sim

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klamm-io/klamm/internal/kafka"
)

const (
	dataDir        = "/data"
	brokerPort     = ":9092"
	controllerPort = ":9093"
)

const (
	topic       = "events"
	ordersTopic = "orders" // takes the transactions
	groupTopic  = "tasks"  // only there to be assigned
)

// workload is what the clients of a run do beside producing, consuming and committing.
type workload string

const (
	nothingElse    workload = "plain"
	transactions   workload = "transactions"
	classicGroup   workload = "classic"
	consumerGroup  workload = "consumer"
	migratingGroup workload = "migrating"
)

func (w workload) hasGroup() bool {
	return w == classicGroup || w == consumerGroup || w == migratingGroup
}

// shape is what a seed decides before the run starts.
type shape struct {
	// Nodes 1 to Brokers are brokers, and the last Voters of all Nodes are controllers.
	Nodes, Brokers, Voters int
	Partitions             int
	Replicas, MinISR       int
	SegmentBytes           int
	FetchBytes             int
	SnapshotBytes          int64
	Compact, WriteCaching  bool
	Reassign, LoseDisks    bool
	// BadDisks fail their syncs, fill and rot.
	BadDisks, TwoDirs     bool
	AutoRebalance, Jitter bool
	SyncDelay, Latency    time.Duration
	// LagTime is shorter than a session in some runs, so that leaders drop a
	// follower before the controller does.
	LagTime            time.Duration
	Workload           workload
	AssignmentInterval time.Duration
}

// dice are the random choices of one goroutine.
type dice struct{ *rand.Rand }

func (d dice) fork() dice          { return dice{rand.New(rand.NewPCG(d.Uint64(), d.Uint64()))} }
func (d dice) oneIn(n int) bool    { return d.IntN(n) == 0 }
func (d dice) from(lo, hi int) int { return lo + d.IntN(hi-lo+1) }

// millis is as likely to fall between 1 and 10 as between 10 and 100.
func (d dice) millis(lo, hi float64) time.Duration {
	return time.Duration(lo * math.Pow(hi/lo, d.Float64()) * float64(time.Millisecond))
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func newShape(seed uint64) shape {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	s := pick(d,
		shape{Nodes: 3, Brokers: 3, Voters: 3},
		shape{Nodes: 3, Brokers: 3, Voters: 3},
		shape{Nodes: 3, Brokers: 3, Voters: 3},
		shape{Nodes: 4, Brokers: 4, Voters: 3},
		shape{Nodes: 4, Brokers: 3, Voters: 1},
		shape{Nodes: 4, Brokers: 3, Voters: 1},
		shape{Nodes: 5, Brokers: 4, Voters: 1},
		shape{Nodes: 5, Brokers: 4, Voters: 1},
		shape{Nodes: 6, Brokers: 3, Voters: 3},
		shape{Nodes: 5, Brokers: 4, Voters: 5},
	)
	if d.oneIn(50) {
		s = shape{Nodes: 1, Brokers: 1, Voters: 1}
	}
	s.Partitions = d.from(1, 2)
	s.Replicas = min(pick(d, 2, 3, 3, 3, 3, 4), s.Brokers)
	s.MinISR = min(pick(d, 1, 1, 2, 2, 2, 3), s.Replicas)
	s.SegmentBytes = pick(d, 2<<10, 4<<10, 16<<10, 1<<20)
	s.FetchBytes = pick(d, 300, 2<<10, 1<<20, 1<<20)
	s.Compact, s.WriteCaching = d.oneIn(3), d.oneIn(5)
	if s.Compact {
		s.SegmentBytes = 2 << 10
	}
	s.Reassign, s.LoseDisks, s.AutoRebalance = d.oneIn(2), !d.oneIn(3), d.oneIn(2)
	s.SyncDelay = pick(d, 0, 200*time.Microsecond, 2*time.Millisecond, 6*time.Millisecond)
	s.Latency = pick(d, 0, 200*time.Microsecond, 2*time.Millisecond)
	s.LagTime = pick(d, 200*time.Millisecond, 600*time.Millisecond)
	s.SnapshotBytes = pick[int64](d, 1, 1, 1<<20)
	s.Workload = pick(d, nothingElse, nothingElse, transactions, transactions, transactions, transactions,
		classicGroup, consumerGroup, migratingGroup, migratingGroup)
	s.AssignmentInterval = pick(d, 0, 200*time.Millisecond)
	s.Jitter = s.Workload == transactions && d.oneIn(3)
	s.BadDisks = s.Nodes > 1 && d.oneIn(3)
	s.TwoDirs = s.BadDisks && d.oneIn(2)
	return s
}

// topics returns the number of partitions of each topic.
func (s shape) topics() map[string]int {
	topics := map[string]int{topic: s.Partitions, kafka.OffsetsTopic: 2}
	switch {
	case s.Workload == transactions:
		topics[ordersTopic], topics[kafka.TransactionsTopic] = 2, 2
	case s.Workload.hasGroup():
		topics[groupTopic] = 3
	}
	return topics
}

// partitions lists those of some topics, or of all.
func (s shape) partitions(topics ...string) (all []kafka.TopicPartition) {
	counts := s.topics()
	if topics == nil {
		topics = slices.Sorted(maps.Keys(counts))
	}
	for _, name := range topics {
		for i := range counts[name] {
			all = append(all, kafka.TopicPartition{Topic: name, Index: int32(i)})
		}
	}
	return all
}

// compactsInternalTopics reports whether the coordinators load from compacted logs.
func (s shape) compactsInternalTopics() bool { return s.Compact && s.Workload != nothingElse }

// discardsDamage stands in for an operator. Replicas that crash with writes cached are not eligible.
// One that holds the only copy of an uncommitted record may then lead, and followers would wait at its damage.
func (s shape) discardsDamage() bool { return s.WriteCaching && s.BadDisks && s.LoseDisks }

func (s shape) isBroker(id kafka.NodeID) bool { return int(id) <= s.Brokers }
func (s shape) isVoter(id kafka.NodeID) bool  { return int(id) > s.Nodes-s.Voters }

func nodeIP(id kafka.NodeID) string { return "10.0.0." + strconv.Itoa(int(id)) }

// settings are a node's, with the timeouts short enough for many failovers in a
// few seconds. The internal topics get the same guarantee as the test's own.
func (s shape) settings(id kafka.NodeID) []string {
	settings := []string{
		fmt.Sprint("node.id=", id),
		"log.dirs=" + strings.Join(s.dataDirs(), ","),
		"broker.heartbeat.interval.ms=80",
		"broker.session.timeout.ms=300",
		"controller.quorum.election.timeout.ms=200",
		fmt.Sprint("replica.lag.time.max.ms=", s.LagTime.Milliseconds()),
		"replica.fetch.wait.max.ms=100",
		fmt.Sprint("replica.fetch.max.bytes=", s.FetchBytes),
		fmt.Sprint("min.insync.replicas=", s.MinISR),
		fmt.Sprint("auto.leader.rebalance.enable=", s.AutoRebalance),
		"leader.imbalance.check.interval.seconds=1",
		"auto.create.topics.enable=false",
		"log.cleaner.backoff.ms=150",
		fmt.Sprint("offsets.topic.num.partitions=", s.topics()[kafka.OffsetsTopic]),
		fmt.Sprint("offsets.topic.replication.factor=", s.Replicas),
		"offsets.commit.timeout.ms=500",
	}
	switch {
	case s.Workload == transactions:
		settings = append(settings,
			fmt.Sprint("transaction.state.log.num.partitions=", s.topics()[kafka.TransactionsTopic]),
			fmt.Sprint("transaction.state.log.replication.factor=", s.Replicas),
			fmt.Sprint("transaction.state.log.min.isr=", s.MinISR),
		)
	case s.Workload.hasGroup():
		settings = append(settings,
			"group.initial.rebalance.delay.ms=50",
			fmt.Sprint("group.min.session.timeout.ms=", sessionTimeout.Milliseconds()),
			fmt.Sprint("group.consumer.session.timeout.ms=", sessionTimeout.Milliseconds()),
			fmt.Sprint("group.consumer.min.session.timeout.ms=", sessionTimeout.Milliseconds()),
			fmt.Sprint("group.consumer.assignment.interval.ms=", s.AssignmentInterval.Milliseconds()),
			"group.consumer.heartbeat.interval.ms=100",
			"group.consumer.min.heartbeat.interval.ms=100",
		)
	}
	if s.BadDisks {
		settings = append(settings,
			fmt.Sprint("log.dir.min.free.bytes=", minFreeBytes), "log.check.fetches=all",
			fmt.Sprint("log.scrub.interval.ms=", scrubEvery.Milliseconds()), "log.scrub.max.bytes.per.second=100000000",
			fmt.Sprint("log.discard.damage=", s.discardsDamage()),
		)
	}
	var roles, listeners, voters []string
	if s.isBroker(id) {
		roles, listeners = append(roles, "broker"), append(listeners, "PLAINTEXT://"+nodeIP(id)+brokerPort)
	}
	if s.Nodes == 1 {
		return append(settings, "listeners="+listeners[0])
	}
	if s.isVoter(id) {
		roles, listeners = append(roles, "controller"), append(listeners, "CONTROLLER://"+nodeIP(id)+controllerPort)
	}
	for voter := kafka.NodeID(s.Nodes); s.isVoter(voter); voter-- {
		voters = append(voters, fmt.Sprintf("%d@%s%s", voter, nodeIP(voter), controllerPort))
	}
	return append(settings,
		"process.roles="+strings.Join(roles, ","),
		"listeners="+strings.Join(listeners, ","),
		"controller.listener.names=CONTROLLER",
		"controller.quorum.voters="+strings.Join(voters, ","),
	)
}

func (s shape) topicSettings() map[string]string {
	settings := map[string]string{
		"internal.segment.bytes": strconv.Itoa(s.SegmentBytes),
		"index.interval.bytes":   "512",
		"write.caching":          strconv.FormatBool(s.WriteCaching),
	}
	if s.Compact {
		settings["cleanup.policy"] = "compact"
		settings["min.cleanable.dirty.ratio"] = "0.1"
		settings["delete.retention.ms"] = "50"
	}
	return settings
}
