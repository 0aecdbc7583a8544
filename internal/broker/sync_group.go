package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/wire"
)

// syncGroup takes the leader's assignment and gives each member its part.
//
// v3 adds static members, and v5 the protocol's type and name.
func (b *Broker) syncGroup(ctx context.Context, _ *wire.Client, req *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	return b.groups.Sync(ctx, req)
}
