package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/wire"
)

// listPartitionReassignments lists the partitions that are moving between
// brokers. With one broker, none ever is. Kafka's topic tool asks each time it
// describes a topic.
func (b *Broker) listPartitionReassignments(context.Context, *wire.Client, *kmsg.ListPartitionReassignmentsRequest) *kmsg.ListPartitionReassignmentsResponse {
	return kmsg.NewPtrListPartitionReassignmentsResponse()
}
