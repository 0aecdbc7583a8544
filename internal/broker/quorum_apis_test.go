package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (n *adminNode) quorum(version int16, topic string) *kmsg.DescribeQuorumResponse {
	n.Helper()
	return n.send(version, &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{
		Topic: topic, Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}},
	}}}).(*kmsg.DescribeQuorumResponse)
}

func TestALoneNodeDescribesAQuorumOfOne(t *testing.T) {
	n := startAdminNode(t)
	for version := range int16(3) {
		p := n.quorum(version, "__cluster_metadata").Topics[0].Partitions[0]
		if len(p.CurrentVoters) != 1 || p.CurrentVoters[0].ReplicaID != p.LeaderID || p.HighWatermark < 1 || p.CurrentVoters[0].LogEndOffset != p.HighWatermark {
			t.Errorf("v%d: got %+v", version, p)
		}
		n.wantCode("another topic", kerr.UnknownTopicOrPartition, n.quorum(version, "t").Topics[0].Partitions[0].ErrorCode)
	}
}

func TestAVoterIsRemovedAndAddedThroughABroker(t *testing.T) {
	n := startAdminCluster(t)
	described := n.quorum(2, "__cluster_metadata")
	p := described.Topics[0].Partitions[0]
	if len(p.CurrentVoters) != 3 || len(described.Nodes) != 3 || len(described.Nodes[0].Listeners) != 1 {
		t.Fatalf("got %+v", described)
	}
	leader := p.CurrentVoters[p.LeaderID-1]
	remove := func(cluster *string) int16 {
		req := &kmsg.RemoveRaftVoterRequest{ClusterID: cluster, VoterID: leader.ReplicaID, VoterDirectoryID: leader.ReplicaDirectoryID}
		return n.send(0, req).(*kmsg.RemoveRaftVoterResponse).ErrorCode
	}
	add := func(id int32) int16 {
		return n.send(1, &kmsg.AddRaftVoterRequest{VoterID: id, TimeoutMillis: 30_000}).(*kmsg.AddRaftVoterResponse).ErrorCode
	}
	counts := func(want string) {
		t.Helper()
		p := n.quorum(2, "__cluster_metadata").Topics[0].Partitions[0]
		n.want("voters and observers", want, len(p.CurrentVoters), len(p.Observers))
	}
	n.wantCode("in another cluster", kerr.InconsistentClusterID, remove(new("other")))
	n.wantCode("adding a voter", kerr.DuplicateVoter, add(leader.ReplicaID))
	n.wantCode("adding no node", kerr.InvalidRequest, add(-1))
	n.want("removing the leader", "0", remove(nil))
	counts("2 1")
	n.wantCode("removing it again", kerr.VoterNotFound, remove(nil))
	n.want("adding it", "0", add(leader.ReplicaID))
	counts("3 0")
}
