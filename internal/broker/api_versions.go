package broker

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/wire"
)

// apiVersions serves ApiVersions.
//
// v3 names the client's software and lists the features, v4 also those that can be
// turned off, and v5 names the cluster and node that the client means to reach
// (KIP-1242).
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
	listFeatures(resp, req.Version, b.controller.Image())
	return resp
}

func listFeatures(resp *kmsg.ApiVersionsResponse, version int16, image *metadata.Image) {
	// Clients go by the broker whose epoch is highest.
	resp.FinalizedFeaturesEpoch = int64(image.Position().Records)
	for _, f := range metadata.Features() {
		// Clients that ask with v3 fail on a range that starts at 0.
		if f.Min > 0 || version >= 4 {
			resp.SupportedFeatures = append(resp.SupportedFeatures, kmsg.ApiVersionsResponseSupportedFeature{
				Name: string(f.Name), MinVersion: f.Min, MaxVersion: f.Max,
			})
		}
		if level := image.FeatureLevel(f.Name); level > 0 {
			resp.FinalizedFeatures = append(resp.FinalizedFeatures, kmsg.ApiVersionsResponseFinalizedFeature{
				Name: string(f.Name), MinVersionLevel: level, MaxVersionLevel: level,
			})
		}
	}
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
