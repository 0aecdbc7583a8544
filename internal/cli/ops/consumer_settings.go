package ops

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/config"
)

const (
	// maxPollRecords bounds how long printing holds up a rebalance.
	maxPollRecords = 10_000
	// maxFetchBytes leaves room in the largest answer that the client reads.
	maxFetchBytes = 64 << 20
)

// ConsumerKeys are the client properties that [Cluster.Consume] acts on.
func ConsumerKeys() config.Vocabulary {
	return config.Vocabulary{Keys: []string{
		"auto.commit.interval.ms", "check.crcs", "client.rack", "enable.auto.commit", "fetch.max.bytes",
		"fetch.max.wait.ms", "fetch.min.bytes", "group.instance.id", "group.protocol", "group.remote.assignor",
		"heartbeat.interval.ms", "max.partition.fetch.bytes", "max.poll.interval.ms", "max.poll.records",
		"metadata.max.age.ms", "partition.assignment.strategy", "session.timeout.ms",
	}}
}

// consumerSettings is what a client's properties ask of a consumer.
type consumerSettings struct {
	opts           []kgo.Opt
	pollRecords    int
	commits        bool
	commitInterval time.Duration
}

func (o ConsumeOptions) settings() (consumerSettings, error) {
	p := o.Client
	size := func(key string, fallback int64) int32 {
		return int32(min(max(p.Int(key, fallback, 0, math.MaxInt32), 1), maxFetchBytes))
	}
	reset := map[AutoReset]kgo.Offset{ResetToEnd: kgo.NewOffset().AtEnd(), ResetNever: kgo.NoResetOffset()}
	s := consumerSettings{
		pollRecords:    int(p.Int("max.poll.records", maxPollRecords, 1, math.MaxInt32)),
		commits:        p.Bool("enable.auto.commit", !o.ThrowawayGroup),
		commitInterval: p.Millis("auto.commit.interval.ms", 0),
	}
	s.opts = append(sharedOptions(p, o.ClientID),
		// A transaction's marker may be all that lies before the end.
		kgo.KeepControlRecords(),
		kgo.ConsumeResetOffset(cmp.Or(reset[o.Reset], kgo.NewOffset().AtStart())),
		kgo.FetchMaxBytes(size("fetch.max.bytes", 8<<20)),
		kgo.FetchMaxPartitionBytes(size("max.partition.fetch.bytes", 1<<20)),
		kgo.FetchMinBytes(size("fetch.min.bytes", 1)),
		kgo.FetchMaxWait(min(max(p.Millis("fetch.max.wait.ms", 500*time.Millisecond), 10*time.Millisecond), maxWireTimeout)),
		kgo.Rack(p.Text("client.rack", "")))
	if o.ReadCommitted {
		s.opts = append(s.opts, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	if !p.Bool("check.crcs", true) {
		s.opts = append(s.opts, kgo.DisableFetchCRCValidation())
	}
	membership, err := groupOptions(p)
	if o.Group != "" {
		s.opts = append(s.opts, membership...)
	}
	return s, cmp.Or(err, p.Err())
}

func groupOptions(p *config.Properties) ([]kgo.Opt, error) {
	opts := []kgo.Opt{kgo.RebalanceTimeout(wireMillis(p, "max.poll.interval.ms", time.Minute))}
	if id := p.Text("group.instance.id", ""); id != "" {
		opts = append(opts, kgo.InstanceID(id))
	}
	if p.Choice("group.protocol", "classic", "classic", "consumer") == "consumer" {
		for _, key := range []string{"heartbeat.interval.ms", "partition.assignment.strategy", "session.timeout.ms"} {
			if p.Has(key) {
				return nil, p.Errorf(key, "with group.protocol=consumer the broker decides this (remove one of them)")
			}
		}
		// The client names the broker's assignor after its own.
		balancers := map[string]kgo.GroupBalancer{"uniform": kgo.CooperativeStickyBalancer(), "range": kgo.RangeBalancer()}
		return append(opts, kgo.ServerSideBalancer(), kgo.Balancers(balancers[p.Choice("group.remote.assignor", "uniform", "uniform", "range")])), nil
	}
	if p.Has("group.remote.assignor") {
		return nil, p.Errorf("group.remote.assignor", "needs group.protocol=consumer")
	}
	session := wireMillis(p, "session.timeout.ms", 45*time.Second)
	heartbeat := wireMillis(p, "heartbeat.interval.ms", min(time.Second, session/3))
	if heartbeat >= session {
		return nil, p.Errorf("heartbeat.interval.ms", "must be below session.timeout.ms, which is %d", session.Milliseconds())
	}
	balancers, err := chosenBalancers(p)
	return append(opts, kgo.SessionTimeout(session), kgo.HeartbeatInterval(heartbeat), kgo.Balancers(balancers...)), err
}

func chosenBalancers(p *config.Properties) (chosen []kgo.GroupBalancer, _ error) {
	const key = "partition.assignment.strategy"
	known := map[string]kgo.GroupBalancer{
		"range": kgo.RangeBalancer(), "roundrobin": kgo.RoundRobinBalancer(),
		"sticky": kgo.StickyBalancer(), "cooperativesticky": kgo.CooperativeStickyBalancer(),
	}
	// The Java client and librdkafka offer the first by default, so all can share a group.
	for class := range strings.SplitSeq(cmp.Or(p.Text(key, ""), "range,roundrobin"), ",") {
		balancer, ok := known[strings.TrimSuffix(strings.ToLower(SimpleName(class)), "assignor")]
		if !ok {
			return nil, p.Errorf(key, "%q is not RangeAssignor, RoundRobinAssignor, StickyAssignor or CooperativeStickyAssignor", class)
		}
		chosen = append(chosen, balancer)
	}
	return chosen, nil
}
