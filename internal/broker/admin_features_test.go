package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/klammtest"
)

func (n *adminNode) features(version int16) (supported, finalized string, epoch int64) {
	n.Helper()
	req := &kmsg.ApiVersionsRequest{ClientSoftwareName: "test", ClientSoftwareVersion: "1", NodeID: -1}
	resp := n.send(version, req).(*kmsg.ApiVersionsResponse)
	for _, f := range resp.SupportedFeatures {
		supported += fmt.Sprintf("%.5s=%d-%d ", f.Name, f.MinVersion, f.MaxVersion)
	}
	for _, f := range resp.FinalizedFeatures {
		finalized += fmt.Sprintf("%.5s=%d ", f.Name, f.MaxVersionLevel)
	}
	return strings.TrimSpace(supported), strings.TrimSpace(finalized), resp.FinalizedFeaturesEpoch
}

func (n *adminNode) wantFinalized(what, want string) {
	n.Helper()
	_, finalized, _ := n.features(4)
	n.want(what, want, finalized)
}

type featureUpdate = kmsg.UpdateFeaturesRequestFeatureUpdate

func (n *adminNode) updateFeatures(version int16, validateOnly bool, updates ...featureUpdate) *kmsg.UpdateFeaturesResponse {
	n.Helper()
	return n.send(version, &kmsg.UpdateFeaturesRequest{FeatureUpdates: updates, ValidateOnly: validateOnly}).(*kmsg.UpdateFeaturesResponse)
}

const newestFeatures = "eligi=1 group=1 kraft=1 trans=2"

func TestANewClusterHasTheNewestFeatures(t *testing.T) {
	n := startAdminNode(t)
	supported, finalized, _ := n.features(4)
	n.want("supported", "eligi=1-1 group=0-1 kraft=1-1 trans=0-2", supported)
	n.want("finalized", newestFeatures, finalized)
	supported, finalized, _ = n.features(3)
	n.want("supported, for a client that cannot read level 0", "eligi=1-1 kraft=1-1", supported)
	n.want("finalized, for that client", newestFeatures, finalized)
}

func TestFeatureLevelsReachEveryBrokerAndOutliveARestart(t *testing.T) {
	n := &adminNode{T: t, cluster: klammtest.Start(t, klammtest.WithNodes(3))}
	n.connect()
	_, _, before := n.features(4)
	resp := n.updateFeatures(0, false,
		featureUpdate{Feature: "transaction.version", MaxVersionLevel: 1, AllowDowngrade: true},
		featureUpdate{Feature: "group.version", AllowDowngrade: true})
	n.want("the reply", "0 2", resp.ErrorCode, len(resp.Results))
	if _, _, after := n.features(4); after <= before {
		t.Errorf("the epoch went from %d to %d, so clients would pass the change over", before, after)
	}
	n.cluster.Restart()
	for _, addr := range n.cluster.Addrs() {
		n.connectTo(addr)
		n.wantFinalized(addr, "eligi=1 kraft=1 trans=1")
	}
	up := featureUpdate{Feature: "transaction.version", MaxVersionLevel: 2, UpgradeType: 1}
	n.want("a dry run", "0", n.updateFeatures(1, true, up).ErrorCode)
	n.wantFinalized("after the dry run", "eligi=1 kraft=1 trans=1")
	up.UpgradeType = 2
	n.wantCode("upwards as a downgrade", kerr.InvalidUpdateVersion, n.updateFeatures(2, false, up).ErrorCode)
	up.UpgradeType = 1
	n.want("an upgrade", "0", n.updateFeatures(2, false, up).ErrorCode)
	n.wantFinalized("after the upgrade", "eligi=1 kraft=1 trans=2")
}

func TestOneRefusedFeatureChangesNone(t *testing.T) {
	n := startAdminNode(t)
	for cause, bad := range map[string]featureUpdate{
		"not asked for as a downgrade": {Feature: "transaction.version", MaxVersionLevel: 1, UpgradeType: 1},
		"highest level is 2":           {Feature: "transaction.version", MaxVersionLevel: 3, UpgradeType: 1},
		"negative":                     {Feature: "transaction.version", MaxVersionLevel: -1, UpgradeType: 2},
		"no upgrade type 4":            {Feature: "transaction.version", MaxVersionLevel: 2, UpgradeType: 4},
		"cannot run without":           {Feature: "eligible.leader.replicas.version", UpgradeType: 3},
		"neither share groups":         {Feature: "share.version", MaxVersionLevel: 1, UpgradeType: 1},
		"format of its own":            {Feature: "metadata.version", MaxVersionLevel: 30, UpgradeType: 1},
		"no such feature":              {Feature: "other", MaxVersionLevel: 1, UpgradeType: 1},
	} {
		resp := n.updateFeatures(2, false, featureUpdate{Feature: "group.version", UpgradeType: 2}, bad)
		if n.wantCode(cause, kerr.InvalidUpdateVersion, resp.ErrorCode); resp.ErrorMessage != nil && !strings.Contains(*resp.ErrorMessage, cause) {
			t.Errorf("%q does not say %q", *resp.ErrorMessage, cause)
		}
		n.wantFinalized(cause, newestFeatures)
	}
}
