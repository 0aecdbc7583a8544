package broker_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/klammtest"
)

// startAdminCluster starts three nodes and connects to the first.
func startAdminCluster(t *testing.T) *adminNode {
	t.Helper()
	cluster := klammtest.Start(t, klammtest.WithNodes(3), klammtest.WithConfig("auto.leader.rebalance.enable", "false"))
	n := &adminNode{T: t, cluster: cluster}
	n.connect()
	return n
}

// assign creates the topic "t" with the replicas of each partition.
func (n *adminNode) assign(replicas ...[]int32) {
	n.Helper()
	topic := kmsg.CreateTopicsRequestTopic{Topic: "t", NumPartitions: -1, ReplicationFactor: -1}
	for i, ids := range replicas {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: ids})
	}
	created := n.send(7, &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topic}}).(*kmsg.CreateTopicsResponse)
	n.want("creating", "0", created.Topics[0].ErrorCode)
}

func partitionText(p kmsg.MetadataResponseTopicPartition) string {
	return fmt.Sprint("error ", p.ErrorCode, " leader ", p.Leader, " replicas ", p.Replicas, " isr ", p.ISR, " offline ", p.OfflineReplicas)
}

func (n *adminNode) await(partition int, want string) {
	n.Helper()
	deadline, poll := time.After(30*time.Second), time.Tick(5*time.Millisecond)
	for {
		got := partitionText(n.topic("t").Partitions[partition])
		if got == want {
			return
		}
		select {
		case <-poll:
		case <-deadline:
			n.Fatalf("t-%d has %s, want %s", partition, got, want)
		}
	}
}

func (n *adminNode) reassign(version int16, allowCountChange bool, replicas []int32) int16 {
	n.Helper()
	req := &kmsg.AlterPartitionAssignmentsRequest{
		AllowReplicationFactorChange: allowCountChange,
		Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
			Topic: "t", Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: 9, Replicas: []int32{1}}, {Replicas: replicas}},
		}},
	}
	answers := n.send(version, req).(*kmsg.AlterPartitionAssignmentsResponse).Topics[0].Partitions
	n.wantCode("a partition that is not there", kerr.UnknownTopicOrPartition, answers[0].ErrorCode)
	return answers[1].ErrorCode
}

func (n *adminNode) reassignments(topics []kmsg.ListPartitionReassignmentsRequestTopic) (listed []string) {
	n.Helper()
	for _, t := range n.send(0, &kmsg.ListPartitionReassignmentsRequest{Topics: topics}).(*kmsg.ListPartitionReassignmentsResponse).Topics {
		for _, p := range t.Partitions {
			listed = append(listed, fmt.Sprint(t.Topic, "-", p.Partition, " ", p.Replicas, " +", p.AddingReplicas, " -", p.RemovingReplicas))
		}
	}
	return listed
}

// elect returns the request's code and then each partition's. No partitions means all.
func (n *adminNode) elect(version int16, kind int8, partitions ...int32) []int16 {
	n.Helper()
	req := &kmsg.ElectLeadersRequest{ElectionType: kind}
	if len(partitions) > 0 {
		req.Topics = []kmsg.ElectLeadersRequestTopic{{Topic: "t", Partitions: partitions}}
	}
	resp := n.send(version, req).(*kmsg.ElectLeadersResponse)
	codes := []int16{resp.ErrorCode}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			codes = append(codes, p.ErrorCode)
		}
	}
	return codes
}

func (n *adminNode) brokers(fencedToo bool) (listed []string) {
	n.Helper()
	req := &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeFencedBrokers: fencedToo}
	for _, b := range n.send(2, req).(*kmsg.DescribeClusterResponse).Brokers {
		listed = append(listed, fmt.Sprint(b.NodeID, ":", b.IsFenced))
	}
	return listed
}

func (n *adminNode) unregister(id int32) int16 {
	n.Helper()
	return n.send(0, &kmsg.UnregisterBrokerRequest{BrokerID: id}).(*kmsg.UnregisterBrokerResponse).ErrorCode
}

func TestABrokerThatIsDownIsShownAsSuch(t *testing.T) {
	n := startAdminCluster(t)
	n.assign([]int32{3}, []int32{3})
	n.want("adding a replica", "0", n.reassign(0, false, []int32{3, 1}))
	n.await(0, "error 0 leader 3 replicas [3 1] isr [3 1] offline []")
	n.cluster.StopNode(3)
	n.await(1, "error 5 leader -1 replicas [3] isr [] offline [3]")
	n.await(0, "error 0 leader 1 replicas [3 1] isr [1] offline [3]")

	oldest, newest := n.metadata(0, false, "t"), n.metadata(13, false)
	n.want("v0", "error 9 leader 1 replicas [1] isr [1] offline []", partitionText(oldest.Topics[0].Partitions[0]))
	n.want("brokers and controller", "2 1", len(newest.Brokers), newest.ControllerID)
	n.want("the cluster", "[1:false 2:false] [1:false 2:false 3:true]", n.brokers(false), n.brokers(true))
	p := n.send(0, &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 2}).(*kmsg.DescribeTopicPartitionsResponse).Topics[0].Partitions[1]
	n.want("leader, ELR and offline", "-1 [3] [3]", p.LeaderID, p.EligibleLeaderReplicas, p.OfflineReplicas)

	n.want("preferred", "[0 80 80 3]", n.elect(0, 0, 0, 1, 2))
	n.want("unclean", "[0 84 83]", n.elect(1, 1, 0, 1))
	n.want("an unknown kind", "[42 42]", n.elect(2, 7, 0))
	n.wantCode("unregistering a replica", kerr.InvalidRequest, n.unregister(3))

	n.cluster.StartNode(3)
	n.await(0, "error 0 leader 1 replicas [3 1] isr [3 1] offline []")
	n.want("all that need it", "[0 0]", n.elect(2, 0))
	n.await(0, "error 0 leader 3 replicas [3 1] isr [3 1] offline []")
}

func TestAPartitionMovesOffABrokerThatCanThenBeForgotten(t *testing.T) {
	n := startAdminCluster(t)
	n.assign([]int32{1, 3})
	n.cluster.StopNode(3)
	n.await(0, "error 0 leader 1 replicas [1 3] isr [1] offline [3]")
	n.wantCode("an unknown broker", kerr.InvalidReplicaAssignment, n.reassign(0, true, []int32{1, 9}))
	n.wantCode("an empty list", kerr.InvalidReplicaAssignment, n.reassign(1, true, []int32{}))
	n.wantCode("another count", kerr.InvalidReplicationFactor, n.reassign(1, false, []int32{1}))
	n.wantCode("cancelling nothing", kerr.NoReassignmentInProgress, n.reassign(1, false, nil))

	n.want("a move that cannot end", "0", n.reassign(1, false, []int32{2, 3}))
	n.want("all", "[t-0 [2 3 1] +[2] -[1]]", n.reassignments(nil))
	n.want("some", "[t-0 [2 3 1] +[2] -[1]]", n.reassignments([]kmsg.ListPartitionReassignmentsRequestTopic{
		{Topic: "missing", Partitions: []int32{0}}, {Topic: "t", Partitions: []int32{-1, 0, 0, 9}},
	}))
	n.want("none", "[]", n.reassignments([]kmsg.ListPartitionReassignmentsRequestTopic{}))
	n.want("cancelling", "0 []", n.reassign(0, true, nil), n.reassignments(nil))

	n.want("a move that can", "0", n.reassign(1, true, []int32{2}))
	n.await(0, "error 0 leader 2 replicas [2] isr [2] offline []")
	n.wantCode("unregistering a stranger", kerr.BrokerIDNotRegistered, n.unregister(9))
	n.want("unregistering", "0 [1:false 2:false]", n.unregister(3), n.brokers(true))
}

func TestCountsThatAreLeftOutComeFromTheBroker(t *testing.T) {
	n := startAdminNode(t, "num.partitions=6")
	req := &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "t", NumPartitions: -1, ReplicationFactor: -1}}}
	created := n.send(7, req).(*kmsg.CreateTopicsResponse).Topics[0]
	n.want("partitions and replicas", "6 1", created.NumPartitions, created.ReplicationFactor)
}

func TestAppendingStartsFromThePolicyInForce(t *testing.T) {
	for inherited, want := range map[string]string{"compact": "compact", "delete": "delete,compact"} {
		n := startAdminNode(t, "log.cleanup.policy="+inherited)
		n.create(7, "t", 1)
		n.send(1, &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "t",
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "cleanup.policy", Op: kmsg.IncrementalAlterConfigOpAppend, Value: new("compact")}},
		}}})
		n.want("the policy", want+" DYNAMIC_TOPIC_CONFIG", n.setting("t", "cleanup.policy"))
	}
}

func TestANewTopicIsKnownToEveryBrokerOnceAnswered(t *testing.T) {
	n := startAdminCluster(t)
	var others []*adminNode
	for _, addr := range n.cluster.Addrs()[1:] {
		other := &adminNode{T: t, cluster: n.cluster}
		other.connectTo(addr)
		others = append(others, other)
	}
	for i := range 10 {
		name := fmt.Sprint("t", i)
		n.create(7, name, 3)
		for _, other := range others {
			other.want(name, "3", len(other.topic(name).Partitions))
		}
	}
}
