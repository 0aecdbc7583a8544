//go:build interop

package interop

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/harness"
)

// Kafka answers many requests before their work is done. These waits keep that
// work from overtaking the next request.

// eachCoordinator has a key for each of the two partitions of an internal topic.
var eachCoordinator = []string{"a", "b"}

// barrierTopic has its setting changed to see how far Kafka's broker has come.
const barrierTopic = "barrier"

func holdsSoon(done func() bool) bool {
	deadline := time.Now().Add(patience / 4)
	for pause := 200 * time.Microsecond; !done(); pause = min(pause*3/2, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

func awaitCoordinators(t *testing.T, server *harness.Server) {
	t.Helper()
	s := newSide(&probe{t: t, server: server, conn: dial(t, server), suffix: unique("")})
	peek[kmsg.Response](s, 7, &kmsg.CreateTopicsRequest{TimeoutMillis: 60_000, Topics: []kmsg.CreateTopicsRequestTopic{
		{Topic: barrierTopic, NumPartitions: 1, ReplicationFactor: 1},
	}})
	for kind := range int8(2) {
		eventually(t, "coordinators", func() bool {
			resp := peek[*kmsg.FindCoordinatorResponse](s, 4, &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKeys: eachCoordinator})
			return !slices.ContainsFunc(resp.Coordinators, func(c kmsg.FindCoordinatorResponseCoordinator) bool { return c.ErrorCode != 0 })
		})
	}
	eventually(t, "the groups to load", func() bool {
		resp := peek[*kmsg.DescribeGroupsResponse](s, 5, &kmsg.DescribeGroupsRequest{Groups: eachCoordinator})
		return !slices.ContainsFunc(resp.Groups, func(g kmsg.DescribeGroupsResponseGroup) bool { return g.ErrorCode != 0 })
	})
	// This also uses up producer id 0, which a refusal has in the place of none.
	for _, key := range eachCoordinator {
		eventually(t, "the transactions to load", func() bool {
			req := &kmsg.InitProducerIDRequest{TransactionalID: &key, TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1}
			return peek[*kmsg.InitProducerIDResponse](s, 4, req).ErrorCode == 0
		})
	}
}

// catchUp waits until Kafka's broker has acted on every change of metadata so
// far. Klamm gets no such grace: it promises that a change shows once it is answered.
func (s *sequence) catchUp() {
	const key = "retention.ms"
	for _, side := range s.sides {
		if side.server.Name != "kafka" {
			continue
		}
		// The broker shows a change before it acts on it, and one change after another.
		for range 2 {
			value := strconv.FormatInt(time.Now().UnixNano(), 10)
			peek[kmsg.Response](side, 1, setConfigRequest(topicResource, barrierTopic, key, &value))
			show := &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{
				{ResourceType: topicResource, ResourceName: barrierTopic, ConfigNames: []string{key}},
			}}
			eventually(s.t, "Kafka's broker to catch up", func() bool {
				configs := peek[*kmsg.DescribeConfigsResponse](side, 4, show).Resources[0].Configs
				return len(configs) == 1 && configs[0].Value != nil && *configs[0].Value == value
			})
		}
	}
	// A coordinator answers a write after all that it was told before.
	for _, side := range s.sides {
		peek[kmsg.Response](side, 2, &kmsg.DeleteGroupsRequest{Groups: eachCoordinator})
	}
}

// setConfigRequest deletes the setting if value is nil.
func setConfigRequest(kind kmsg.ConfigResourceType, name, key string, value *string) *kmsg.IncrementalAlterConfigsRequest {
	config := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: key, Value: value}
	if value == nil {
		config.Op = kmsg.IncrementalAlterConfigOpDelete
	}
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{
		{ResourceType: kind, ResourceName: name, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{config}},
	}}
}
