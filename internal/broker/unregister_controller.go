package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/wire"
)

// unregisterController makes the quorum forget a controller that is down and has no vote.
func (b *Broker) unregisterController(ctx context.Context, _ *wire.Client, req *kmsg.UnregisterControllerRequest) *kmsg.UnregisterControllerResponse {
	err := b.controller.DropObserver(ctx, kafka.NodeID(req.ControllerID))
	resp := kmsg.NewPtrUnregisterControllerResponse()
	resp.ErrorCode, resp.ErrorMessage = kafka.Code(err), kafka.Message(err)
	return resp
}
