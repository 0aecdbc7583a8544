package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/wire"
)

// heartbeat renews a group member's session.
//
// v3 adds static members.
func (b *Broker) heartbeat(ctx context.Context, _ *wire.Client, req *kmsg.HeartbeatRequest) *kmsg.HeartbeatResponse {
	resp := kmsg.NewPtrHeartbeatResponse()
	resp.ErrorCode = kafka.Code(b.groups.Heartbeat(ctx, req))
	return resp
}
