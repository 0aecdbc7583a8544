package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/group"
	"github.com/klamm-io/klamm/internal/wire"
)

// consumerGroupHeartbeat is the one request of a member of the consumer protocol.
//
// v1 adds regular expressions, and has the client make its own member id.
func (b *Broker) consumerGroupHeartbeat(ctx context.Context, c *wire.Client, req *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	return b.groups.ConsumerHeartbeat(ctx, group.Client{ID: c.ID, Host: javaHost(c.Remote)}, req)
}
