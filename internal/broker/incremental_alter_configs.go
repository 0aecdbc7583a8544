package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/wire"
)

// incrementalAlterConfigs changes single settings of topics and brokers. Its
// versions differ only in encoding.
func (b *Broker) incrementalAlterConfigs(ctx context.Context, _ *wire.Client, req *kmsg.IncrementalAlterConfigsRequest) *kmsg.IncrementalAlterConfigsResponse {
	changes := make([]controller.ConfigChange, len(req.Resources))
	for i, r := range req.Resources {
		changes[i].Resource = controller.Resource{Type: r.ResourceType, Name: r.ResourceName}
		for _, s := range r.Configs {
			changes[i].Edits = append(changes[i].Edits, controller.Edit{Op: s.Op, Setting: controller.Setting{Key: s.Name, Value: s.Value}})
		}
	}
	resp := kmsg.NewPtrIncrementalAlterConfigsResponse()
	for i, err := range b.changeConfigs(ctx, changes, req.ValidateOnly) {
		resp.Resources = append(resp.Resources, kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: changes[i].Type, ResourceName: changes[i].Name, ErrorCode: kafka.Code(err), ErrorMessage: kafka.Message(err),
		})
	}
	return resp
}
