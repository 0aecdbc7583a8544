//go:build interop

package interop

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/harness"
)

// A cluster is three nodes of the server under test.
type cluster struct {
	*harness.Cluster
	client *kgo.Client
}

func TestCluster(t *testing.T) {
	c := startCluster(t)
	t.Run("MetadataQuorum", c.testMetadataQuorum)
	t.Run("ReassignPartitions", c.testReassignPartitions)
	t.Run("PlanWithUnknownBroker", c.testPlanWithUnknownBroker)
	t.Run("FetchFromFollower", c.testFetchFromFollower)
	t.Run("LeaderElection", c.testLeaderElection)
}

func startCluster(t *testing.T) cluster {
	more := []string{"auto.leader.rebalance.enable=false", "replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector"}
	var c cluster
	var err error
	if subject == referee {
		c.Cluster, err = harness.NewKafkaCluster(t.Context(), tools, t.TempDir(), more...)
	} else {
		c.Cluster, err = harness.NewKlammCluster(klammBinary, t.TempDir(), more...)
	}
	check(t, err)
	check(t, c.Start(t.Context()))
	t.Cleanup(func() {
		c.Kill()
		if t.Failed() {
			t.Log(c.Log())
		}
	})
	c.client, err = kgo.NewClient(kgo.SeedBrokers(c.Addrs()...), kgo.DisableClientMetrics(), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	check(t, err)
	t.Cleanup(c.client.Close)
	return c
}

const filledRecords, filledRecordBytes = 40, 100_000

// filledTopic makes a topic whose one partition has these replicas and 4 MB.
func (c cluster) filledTopic(t *testing.T, name string, replicas ...int32) {
	t.Helper()
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = []kmsg.CreateTopicsRequestTopic{{
		Topic: name, NumPartitions: -1, ReplicationFactor: -1,
		ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}},
	}}
	resp, err := req.RequestWith(t.Context(), c.client)
	check(t, err)
	check(t, kerr.ErrorForCode(resp.Topics[0].ErrorCode))
	for number := range filledRecords {
		check(t, c.client.ProduceSync(t.Context(), &kgo.Record{Topic: name, Value: filledValue(number)}).FirstErr())
	}
}

// filledValue does not compress.
func filledValue(number int) []byte {
	value := make([]byte, filledRecordBytes)
	_, _ = rand.NewChaCha8([32]byte{byte(number)}).Read(value)
	return value
}

// tool runs one of Kafka's tools against the first broker, and wants a line to
// match each line of patterns. In those a space stands for any white space.
func (c cluster) tool(t *testing.T, command, patterns string) {
	t.Helper()
	args := strings.Fields(command)
	printed, _ := runProgram(t, "", tools.Kafka, slices.Insert(args, 1, "--bootstrap-server", c.Brokers[0].Addr)...)
	for _, pattern := range splitLines(patterns) {
		if !regexp.MustCompile(`(?m)^\s*` + strings.ReplaceAll(pattern, " ", `[ \t]+`) + `\s*$`).MatchString(printed) {
			t.Fatalf("%s printed no line like %q:\n%s", command, pattern, printed)
		}
	}
}

// awaitState waits until the running brokers all describe the topic's partition so.
func (c cluster) awaitState(t *testing.T, name string, leader int32, replicas, isr []int32) {
	t.Helper()
	for _, broker := range c.Brokers {
		eventually(t, fmt.Sprintf("%s to have leader %d, replicas %v and ISR %v", name, leader, replicas, isr), func() bool {
			if !broker.Running() {
				return true
			}
			view, err := broker.Metadata(t.Context())
			check(t, err)
			return slices.ContainsFunc(view.Topics, func(topic kmsg.MetadataResponseTopic) bool {
				p := topic.Partitions[0]
				return *topic.Topic == name && p.Leader == leader && slices.Equal(p.Replicas, replicas) && slices.Equal(slices.Sorted(slices.Values(p.ISR)), isr)
			})
		})
	}
}

func (c cluster) testMetadataQuorum(t *testing.T) {
	active, err := c.ActiveController(t.Context())
	check(t, err)
	id := slices.Index(c.Brokers, active) + 1
	view, err := active.Metadata(t.Context())
	check(t, err)
	c.tool(t, "metadata-quorum describe --status", fmt.Sprintf(`
		ClusterId: %s
		LeaderId: %d
		LeaderEpoch: [1-9]\d*
		HighWatermark: [1-9]\d*
		MaxFollowerLag: \d+
		CurrentVoters: \[(\{"id": [123],.*?"endpoints": \["CONTROLLER://127.0.0.1:\d+"\]\}(, )?){3}\]
		CurrentObservers: \[\]`, *view.ClusterID, id))
	c.tool(t, "metadata-quorum describe --replication", fmt.Sprintf(`
		%d \S+ [1-9]\d* 0 \d+ \d+ Leader
		%d \S+ [1-9]\d* \d+ \d+ \d+ Follower
		%d \S+ [1-9]\d* \d+ \d+ \d+ Follower`, id, id%3+1, (id+1)%3+1))
}

// plan returns the arguments that name a file with one move.
func plan(t *testing.T, name, replicas string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "plan.json")
	check(t, os.WriteFile(file, fmt.Appendf(nil, `{"version":1,"partitions":[{"topic":%q,"partition":0,"replicas":[%s]}]}`, name, replicas), 0o600))
	return "reassign-partitions --reassignment-json-file " + file
}

func (c cluster) testReassignPartitions(t *testing.T) {
	c.filledTopic(t, "moved", 1, 2)
	move := plan(t, "moved", "3,2")

	// At this rate the move would take more than an hour.
	c.tool(t, move+" --execute --throttle 1000", `
		The inter-broker throttle limit was set to 1000 B/s
		Successfully started partition reassignment for moved-0`)
	c.tool(t, move+" --verify", `Reassignment of partition moved-0 is still in progress\.`)
	c.tool(t, "reassign-partitions --list", `moved-0: replicas: 3,2,1\. adding: 3\. removing: 1\.`)
	c.tool(t, "topics --describe --topic moved", `Topic: moved Partition: 0 Leader: 1 Replicas: 3,2,1 Isr: 1,2 Adding Replicas: 3 Removing Replicas: 1 Elr:.*`)
	c.tool(t, move+" --cancel", `Successfully cancelled partition reassignment for: moved-0`)
	c.awaitState(t, "moved", 1, []int32{2, 1}, []int32{1, 2})
	c.wantNoThrottle(t, "moved")

	c.tool(t, move+" --execute --throttle 2000000", `Successfully started partition reassignment for moved-0`)
	c.awaitState(t, "moved", 3, []int32{3, 2}, []int32{2, 3})
	c.tool(t, move+" --verify", `
		Reassignment of partition moved-0 is completed\.
		Clearing broker-level throttles on brokers .*
		Clearing topic-level throttles on topic moved`)
	c.wantNoThrottle(t, "moved")

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	c.client.AddConsumeTopics("moved")
	for number := 0; number < filledRecords; {
		fetches := c.client.PollFetches(ctx)
		check(t, fetches.Err())
		for _, record := range fetches.Records() {
			sameList(t, "the bytes of a moved record", record.Value, filledValue(number))
			number++
		}
	}
	c.client.PurgeTopicsFromConsuming("moved")
}

func (c cluster) wantNoThrottle(t *testing.T, name string) {
	t.Helper()
	admin := kadm.NewClient(c.client)
	eventually(t, "the throttles to go", func() bool {
		ofTopic, err := admin.DescribeTopicConfigs(t.Context(), name)
		check(t, err)
		ofBrokers, err := admin.DescribeBrokerConfigs(t.Context(), 1, 2, 3)
		check(t, err)
		return !slices.ContainsFunc(append(ofTopic, ofBrokers...), func(resource kadm.ResourceConfig) bool {
			check(t, resource.Err)
			return slices.ContainsFunc(resource.Configs, func(config kadm.Config) bool {
				return strings.Contains(config.Key, "throttled") && config.Source != kmsg.ConfigSourceDefaultConfig
			})
		})
	})
}

func (c cluster) testPlanWithUnknownBroker(t *testing.T) {
	c.filledTopic(t, "unmoved", 1, 2)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	args := append(strings.Fields(plan(t, "unmoved", "3,9")), "--execute", "--bootstrap-server", c.Brokers[0].Addr)
	if printed, err := harness.Run(ctx, exec.Command(tools.Kafka, args...)); err == nil || !strings.Contains(printed+err.Error(), "Unknown broker id 9") {
		t.Errorf("the tool gave %v and printed:\n%s", err, printed)
	}

	// The tool checks the plan itself. So must the server.
	var moves kadm.AlterPartitionAssignmentsReq
	moves.Assign("unmoved", 0, []int32{3, 9})
	results, err := kadm.NewClient(c.client).AlterPartitionAssignments(ctx, moves)
	check(t, err)
	if got := results["unmoved"][0]; !errors.Is(got.Err, kerr.InvalidReplicaAssignment) || !strings.Contains(got.ErrMessage, "9") {
		t.Errorf("the server answered %v: %s", got.Err, got.ErrMessage)
	}
	c.tool(t, "topics --describe --topic unmoved", `Topic: unmoved Partition: 0 Leader: 1 Replicas: 1,2 Isr: 1,2 Elr:.*`)
}

func (c cluster) testFetchFromFollower(t *testing.T) {
	c.filledTopic(t, "nearby", 1, 2)
	got := outputLines(t, "", tools.Kafka, "java", "testdata/Nearby.java", c.Brokers[0].Addr, "nearby", fmt.Sprint(filledRecords), "rack-1", "rack-2", "rack-3")
	sameList(t, "lines", got, splitLines(`
		rack-1 read 4000000 bytes from [node-1]
		rack-2 read 4000000 bytes from [node-2]
		rack-3 read 4000000 bytes from [node-1]`))
}

func (c cluster) testLeaderElection(t *testing.T) {
	replicas := []int32{2, 3, 1}
	c.filledTopic(t, "elected", replicas...)
	const elect = "leader-election --election-type preferred --topic elected --partition 0"
	c.tool(t, elect, `Valid replica already elected for partitions elected-0`)

	check(t, c.Brokers[1].Stop())
	c.awaitState(t, "elected", 3, replicas, []int32{1, 3})
	c.tool(t, "topics --describe --under-replicated-partitions", `Topic: elected Partition: 0 Leader: 3 Replicas: 2,3,1 Isr: (3,1|1,3) Elr:.*`)
	check(t, c.Brokers[1].Start(t.Context()))
	c.awaitState(t, "elected", 3, replicas, []int32{1, 2, 3})

	c.tool(t, elect, `Successfully completed leader election \(PREFERRED\) for partitions elected-0`)
	c.awaitState(t, "elected", 2, replicas, []int32{1, 2, 3})
	c.tool(t, "topics --describe --topic elected", `
		Topic: elected TopicId: \S{22} PartitionCount: 1 ReplicationFactor: 3 Configs:.*
		Topic: elected Partition: 0 Leader: 2 Replicas: 2,3,1 Isr: [123],[123],[123] Elr: LastKnownElr:`)
}
