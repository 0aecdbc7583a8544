//go:build interop

package interop

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	groupVersion       = "group.version"
	transactionVersion = "transaction.version"
)

// sharedFeatures have the same levels on both servers.
var sharedFeatures = []string{groupVersion, transactionVersion}

// The kinds of feature update.
const upgrade, safeDowngrade, unsafeDowngrade int8 = 1, 2, 3

func clusterTheme(s *sequence) rules {
	s.restoreFeaturesAtEnd()
	s.undo = append(s.undo, func() {
		for _, side := range s.sides {
			for _, key := range brokerSettings.keys() {
				peek[kmsg.Response](side, 1, setConfigRequest(brokerResource, "", key, nil))
				peek[kmsg.Response](side, 1, setConfigRequest(brokerResource, adminNodeName, key, nil))
			}
		}
	})
	broker := func() configured {
		return configured{brokerResource, pick(s, "", "", "", adminNodeName, adminNodeName, adminNodeName, "77", "first"), brokerSettings}
	}
	return rules{
		moves: []move{
			{6, s.apiVersions}, {6, s.updateFeatures}, {1, s.downgradeByFlag}, {2, s.useFeatures}, {3, s.describeCluster}, {6, s.findCoordinator},
			{3, s.describeQuorum}, {1, s.unregisterBroker}, {2, s.addVoter}, {1, s.removeVoter},
			{1, s.unregisterController}, {1, s.saslHandshake}, {2, s.produceOldFormat},
			{3, func() { s.describeConfigs(broker()) }}, {4, func() { s.editConfigs(broker()) }},
			{1, func() { s.replaceConfigs(configured{brokerResource, adminNodeName, brokerSettings}) }},
		},
		look: func() {
			view[kmsg.Response](s, &kmsg.ApiVersionsRequest{ClientSoftwareName: "interop", ClientSoftwareVersion: "1", NodeID: -1})
			view[kmsg.Response](s, &kmsg.DescribeConfigsRequest{IncludeSynonyms: true, Resources: []kmsg.DescribeConfigsRequestResource{
				{ResourceType: brokerResource, ResourceName: adminNodeName, ConfigNames: brokerSettings.keys()},
			}})
		},
	}
}

func featureRequest(name string, level int16, kind int8) *kmsg.UpdateFeaturesRequest {
	return &kmsg.UpdateFeaturesRequest{TimeoutMillis: 60_000, FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{
		{Feature: name, MaxVersionLevel: level, UpgradeType: kind},
	}}
}

func (s *sequence) restoreFeaturesAtEnd() {
	s.undo = append(s.undo, func() {
		for _, side := range s.sides {
			peek[kmsg.Response](side, 1, featureRequest(groupVersion, 1, upgrade))
			peek[kmsg.Response](side, 1, featureRequest(transactionVersion, 2, upgrade))
		}
		s.catchUp()
	})
}

func (s *sequence) updateFeatures() {
	req := featureRequest(pick(s, sharedFeatures...), pick[int16](s, 0, 1, 1, 2), pick(s, upgrade, upgrade, safeDowngrade, unsafeDowngrade))
	req.ValidateOnly = s.oneIn(6)
	first := &req.FeatureUpdates[0]
	also := func(name string) {
		req.FeatureUpdates = append(req.FeatureUpdates, featureRequest(name, pick[int16](s, 0, 1), safeDowngrade).FeatureUpdates...)
	}
	s.spoil(flaws{
		"impossible level":   func() { first.MaxVersionLevel = pick[int16](s, -1, 99) },
		"unknown feature":    func() { first.Feature = pick(s, "no.such.version", "") },
		"unknown kind":       func() { first.UpgradeType = pick[int8](s, 0, 9) },
		"no updates":         func() { req.FeatureUpdates = nil },
		"two updates":        func() { also(pick(s, sharedFeatures...)) },
		"and an unknown one": func() { also("no.such.version") },
	})
	s.tell(req)
	s.catchUp()
}

// downgradeByFlag raises the level again, since only Klamm lowers it.
func (s *sequence) downgradeByFlag() {
	req := featureRequest(groupVersion, 0, safeDowngrade)
	req.FeatureUpdates[0].AllowDowngrade = true
	s.flaws = append(s.flaws, "as a downgrade")
	s.tellIn(0, req)
	s.tell(featureRequest(groupVersion, 1, upgrade))
	s.catchUp()
}

// useFeatures asks for what a lowered level switches off.
func (s *sequence) useFeatures() {
	s.tell(pick[kmsg.Request](s,
		&kmsg.ConsumerGroupDescribeRequest{Groups: []string{"g" + s.mark}},
		&kmsg.ConsumerGroupHeartbeatRequest{Group: "g" + s.mark, MemberID: "nobody", MemberEpoch: 1, RebalanceTimeoutMillis: -1}))
}

func (s *sequence) apiVersions() {
	req := &kmsg.ApiVersionsRequest{ClientSoftwareName: "interop", ClientSoftwareVersion: "1.0", NodeID: -1}
	s.spoil(flaws{
		"bad software name":    func() { req.ClientSoftwareName = pick(s, "", "a b", "-a") },
		"bad software version": func() { req.ClientSoftwareVersion = pick(s, "", "1.", "1_0") },
		"another cluster":      func() { req.ClusterID, req.NodeID = new("other"), 1 },
		"a node alone":         func() { req.NodeID = 1 },
	})
	s.tell(req)
}

func (s *sequence) saslHandshake() {
	s.tell(&kmsg.SASLHandshakeRequest{Mechanism: pick(s, "PLAIN", "")})
}

func (s *sequence) describeCluster() {
	s.tell(&kmsg.DescribeClusterRequest{
		EndpointType: pick[int8](s, 1, 1, 1, 2, 0), IncludeClusterAuthorizedOperations: s.oneIn(2), IncludeFencedBrokers: s.oneIn(2),
	})
}

func (s *sequence) findCoordinator() {
	keys := several(s, "g"+s.mark, "größe", "")
	req := &kmsg.FindCoordinatorRequest{CoordinatorType: pick[int8](s, 0, 1), CoordinatorKey: keys[0], CoordinatorKeys: keys}
	s.spoil(flaws{
		"unknown kind": func() { req.CoordinatorType = 9 },
		"no keys":      func() { req.CoordinatorKeys = nil },
	})
	s.tell(req)
}

func (s *sequence) describeQuorum() {
	wanted := kmsg.DescribeQuorumRequestTopic{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}
	s.spoil(flaws{
		"another topic":     func() { wanted.Topic = "a" + s.mark },
		"another partition": func() { wanted.Partitions[0].Partition = 1 },
	})
	s.tell(&kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{wanted}})
}

// The one node must stay, so these four name only others.

func (s *sequence) unregisterBroker() {
	s.tell(&kmsg.UnregisterBrokerRequest{BrokerID: pick[int32](s, 77, -1)})
}

func (s *sequence) unregisterController() {
	s.tell(&kmsg.UnregisterControllerRequest{ControllerID: pick[int32](s, 77, -1)})
}

func (s *sequence) addVoter() {
	s.tell(&kmsg.AddRaftVoterRequest{
		ClusterID: pick(s, nil, new("other")), TimeoutMillis: 1, VoterID: pick[int32](s, 77, -1), VoterDirectoryID: [16]byte{9: 1},
		AckWhenCommitted: true, // and no listeners, so that Kafka has no address to call
	})
}

func (s *sequence) removeVoter() {
	s.tell(&kmsg.RemoveRaftVoterRequest{ClusterID: pick(s, nil, new("other")), VoterID: pick[int32](s, 77, -1), VoterDirectoryID: [16]byte{9: 1}})
}

// produceOldFormat writes where nothing is stored, as Kafka advertises these versions without serving them.
func (s *sequence) produceOldFormat() {
	s.tellIn(s.versionIn(kmsg.Produce, 0, 2), produceRequest(s.missingTopic(), 0, legacyMessage()))
}
