package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/wire"
)

// consumerGroupDescribe returns the members and assignments of groups of the
// consumer protocol. For a classic group, clients go on to DescribeGroups.
//
// v1 adds which protocol each member speaks.
func (b *Broker) consumerGroupDescribe(ctx context.Context, _ *wire.Client, req *kmsg.ConsumerGroupDescribeRequest) *kmsg.ConsumerGroupDescribeResponse {
	resp := kmsg.NewPtrConsumerGroupDescribeResponse()
	for id := range withoutRepeats(req.Groups) {
		described, err := b.groups.DescribeConsumerGroup(ctx, id)
		described.ErrorCode, described.ErrorMessage = kafka.Code(err), kafka.Message(err)
		if err == nil && req.IncludeAuthorizedOperations {
			described.AuthorizedOperations = groupOperations
		}
		resp.Groups = append(resp.Groups, described)
	}
	return resp
}
