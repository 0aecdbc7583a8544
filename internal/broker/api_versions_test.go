package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAdvertisedVersionsHoldThoseThatClientsInferFeaturesFrom(t *testing.T) {
	n := startAdminNode(t)
	served := map[kmsg.Key]kmsg.ApiVersionsResponseApiKey{}
	for _, api := range n.send(0, &kmsg.ApiVersionsRequest{}).(*kmsg.ApiVersionsResponse).ApiKeys {
		served[kmsg.Key(api.ApiKey)] = api
	}
	for key, needed := range map[kmsg.Key][2]int16{
		kmsg.Produce: {0, 13}, kmsg.Fetch: {4, 13}, kmsg.Metadata: {0, 10}, kmsg.ListOffsets: {1, 1},
		kmsg.OffsetCommit: {1, 2}, kmsg.OffsetFetch: {1, 1}, kmsg.FindCoordinator: {}, kmsg.InitProducerID: {},
		kmsg.JoinGroup: {}, kmsg.SyncGroup: {}, kmsg.Heartbeat: {}, kmsg.LeaveGroup: {},
	} {
		if api, ok := served[key]; !ok || api.MinVersion > needed[0] || api.MaxVersion < needed[1] {
			t.Errorf("%s: got %+v, want versions %v", key.Name(), api, needed)
		}
	}
}

func TestApiVersionsChecksWhoAsksAndForWhom(t *testing.T) {
	n := startAdminNode(t)
	ask := func(software string, cluster *string, node int32) int16 {
		req := &kmsg.ApiVersionsRequest{ClientSoftwareName: software, ClientSoftwareVersion: "1.0", ClusterID: cluster, NodeID: node}
		return n.send(5, req).(*kmsg.ApiVersionsResponse).ErrorCode
	}
	self := n.metadata(12, false)
	n.want("sound requests", "0 0", ask("kgo", nil, -1), ask("kgo", self.ClusterID, self.Brokers[0].NodeID))
	n.wantCode("a bad name", kerr.InvalidRequest, ask("a b", nil, -1))
	n.wantCode("no node", kerr.InvalidRequest, ask("kgo", self.ClusterID, -1))
	n.wantCode("another cluster", kerr.RebootstrapRequired, ask("kgo", new("other"), self.Brokers[0].NodeID))
}
