package replica

import (
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
)

// Kafka's keys for throttling, which start with the side that they apply to.
const (
	leaderSide           = "leader"
	followerSide         = "follower"
	throttledRateKey     = ".replication.throttled.rate"
	throttledReplicasKey = ".replication.throttled.replicas"
)

// throttleCredit is how much unused time a throttle saves up, which makes up for
// the moments between its users' turns.
const throttleCredit = 100 * time.Millisecond

// throttle holds the bytes that are copied to a rate. Batches are
// whole, so bytes are spent first and waited off afterwards.
type throttle struct {
	mu             sync.Mutex
	bytesPerSecond float64 // 0 for no limit
	freeAt         time.Time
}

func (t *throttle) configure(key string, dynamic config.Dynamic) {
	raw, ok := dynamic.Broker[key]
	if !ok {
		raw = dynamic.Cluster[key]
	}
	rate, err := strconv.ParseFloat(strings.TrimSpace(raw), 64)
	if err == nil {
		rate = max(rate, 1)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if rate != t.bytesPerSecond {
		t.bytesPerSecond, t.freeAt = rate, time.Time{}
	}
}

// delay returns how long it is until more may be spent.
func (t *throttle) delay(now time.Time) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return max(t.freeAt.Sub(now), 0)
}

// allowance returns what may be spent in a stretch of time, from 1 up to most.
func (t *throttle) allowance(stretch time.Duration, most int64) int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bytesPerSecond == 0 {
		return most
	}
	return int64(min(max(t.bytesPerSecond*stretch.Seconds(), 1), float64(most)))
}

func (t *throttle) spend(bytes int, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bytesPerSecond == 0 {
		return
	}
	if earliest := now.Add(-throttleCredit); t.freeAt.Before(earliest) {
		t.freeAt = earliest
	}
	t.freeAt = t.freeAt.Add(time.Duration(float64(bytes) / t.bytesPerSecond * float64(time.Second)))
}

// throttledPartitions returns a test for the partitions whose replica on a broker
// the topic's settings list: all for "*", else pairs of partition:broker.
func throttledPartitions(side string, configs map[string]string, broker kafka.NodeID) func(index int) bool {
	list := strings.TrimSpace(configs[side+throttledReplicasKey])
	if list == "" || list == "*" {
		return func(int) bool { return list == "*" }
	}
	listed := map[int]bool{}
	for pair := range strings.SplitSeq(list, ",") {
		partition, node, _ := strings.Cut(strings.TrimSpace(pair), ":")
		index, err := strconv.Atoi(partition)
		if id, nodeErr := strconv.Atoi(node); err == nil && nodeErr == nil && id == int(broker) {
			listed[index] = true
		}
	}
	return func(index int) bool { return listed[index] }
}
