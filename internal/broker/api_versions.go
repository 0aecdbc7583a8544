package broker

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/wire"
)

// apiVersions serves ApiVersions.
//
// v3 names the client's software, and v5 the cluster and node that the client
// means to reach (KIP-1242).
func (b *Broker) apiVersions(_ context.Context, _ *wire.Client, req *kmsg.ApiVersionsRequest) *kmsg.ApiVersionsResponse {
	resp := kmsg.NewPtrApiVersionsResponse()
	if resp.ErrorCode = kafka.Code(b.checkAPIVersions(req)); resp.ErrorCode != 0 {
		return resp
	}
	for _, api := range b.apis {
		resp.ApiKeys = append(resp.ApiKeys, kmsg.ApiVersionsResponseApiKey{
			ApiKey: int16(api.Key), MinVersion: api.MinVersion, MaxVersion: api.MaxVersion,
		})
	}
	return resp
}

func (b *Broker) checkAPIVersions(req *kmsg.ApiVersionsRequest) error {
	if req.Version >= 3 && (!isSoftwareName(req.ClientSoftwareName) || !isSoftwareName(req.ClientSoftwareVersion)) {
		return kerr.InvalidRequest
	}
	switch node := kafka.NodeID(req.NodeID); {
	case req.Version < 5 || req.ClusterID == nil && node == kafka.NoNode:
	case req.ClusterID == nil || node == kafka.NoNode:
		return kerr.InvalidRequest
	case *req.ClusterID != b.controller.Image().ClusterID() || node != b.cfg.NodeID:
		return kerr.RebootstrapRequired
	}
	return nil
}

// isSoftwareName reports whether s is letters and digits, with dots and dashes inside.
func isSoftwareName(s string) bool {
	return s != "" && strings.Trim(s, ".-") == s && !strings.ContainsFunc(s, func(r rune) bool {
		return r != '.' && r != '-' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	})
}
