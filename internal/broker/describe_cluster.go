package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/wire"
)

// The kinds of node that a client may ask about.
const (
	brokerEndpoints     = 1
	controllerEndpoints = 2
)

// describeCluster names the cluster and its brokers.
//
// v1 may ask for the controllers instead, which only their own listeners answer,
// and v2 for fenced brokers too.
func (b *Broker) describeCluster(_ context.Context, c *wire.Client, req *kmsg.DescribeClusterRequest) *kmsg.DescribeClusterResponse {
	resp := kmsg.NewPtrDescribeClusterResponse()
	if req.EndpointType != brokerEndpoints {
		err := kafka.Errorf(kerr.UnsupportedEndpointType, "there is no endpoint type %d", req.EndpointType)
		if req.EndpointType == controllerEndpoints {
			err = kafka.Errorf(kerr.MismatchedEndpointType, "this is a broker's address, not a controller's: use it as a bootstrap server")
		}
		resp.ErrorCode, resp.ErrorMessage = kafka.Code(err), kafka.Message(err)
		return resp
	}
	image := b.controller.Image()
	resp.ClusterID, resp.ControllerID = image.ClusterID(), b.viewCluster(c, image).controllerID
	for _, broker := range image.Brokers() {
		if at, ok := b.describeBroker(c, broker); ok && (!broker.Fenced || req.IncludeFencedBrokers) {
			resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{
				NodeID: at.NodeID, Host: at.Host, Port: at.Port, Rack: at.Rack, IsFenced: broker.Fenced,
			})
		}
	}
	if req.IncludeClusterAuthorizedOperations {
		resp.ClusterAuthorizedOperations = clusterOperations
	}
	return resp
}
