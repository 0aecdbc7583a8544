package broker

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/wire"
)

// alterConfigs replaces all the settings of topics and brokers: a key that the
// request leaves out returns to its default. Its versions differ only in encoding.
func (b *Broker) alterConfigs(ctx context.Context, _ *wire.Client, req *kmsg.AlterConfigsRequest) *kmsg.AlterConfigsResponse {
	changes := make([]controller.ConfigChange, len(req.Resources))
	for i, r := range req.Resources {
		changes[i] = controller.ConfigChange{Resource: controller.Resource{Type: r.ResourceType, Name: r.ResourceName}, Replace: true}
		for _, s := range r.Configs {
			changes[i].Edits = append(changes[i].Edits, controller.Edit{
				Op: kmsg.IncrementalAlterConfigOpSet, Setting: controller.Setting{Key: s.Name, Value: s.Value},
			})
		}
	}
	resp := kmsg.NewPtrAlterConfigsResponse()
	for i, err := range b.changeConfigs(ctx, changes, req.ValidateOnly) {
		resp.Resources = append(resp.Resources, kmsg.AlterConfigsResponseResource{
			ResourceType: changes[i].Type, ResourceName: changes[i].Name, ErrorCode: kafka.Code(err), ErrorMessage: kafka.Message(err),
		})
	}
	return resp
}

// changeConfigs returns the error of each change.
func (b *Broker) changeConfigs(ctx context.Context, changes []controller.ConfigChange, validateOnly bool) []error {
	errs, err := b.controller.AlterConfigs(ctx, changes, validateOnly)
	if err != nil {
		return slices.Repeat([]error{err}, len(changes))
	}
	return errs
}
