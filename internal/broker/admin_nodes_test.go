package broker_test

import (
	"net"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestTheRootLoggersLevelCanBeSet(t *testing.T) {
	const logger = kmsg.ConfigResourceTypeBrokerLogger
	n := startAdminNode(t)
	for _, level := range []string{"TRACE", "FATAL", "WARN"} {
		n.want("setting", "0", n.set(1, logger, "1", "root", level))
		n.want("the level", level, *n.configs(4, logger, "1")[0].Value)
	}
	n.wantCode("another level", kerr.InvalidConfig, n.set(1, logger, "1", "root", "LOUD"))
	n.wantCode("another logger", kerr.InvalidConfig, n.set(1, logger, "1", "kafka.server", "INFO"))
	n.wantCode("another node", kerr.InvalidRequest, n.set(1, logger, "2", "root", "INFO"))
	n.want("afterwards", "WARN", *n.configs(4, logger, "1")[0].Value)
}

func TestAListenerWithoutSASLRefusesTheHandshake(t *testing.T) {
	n := startAdminNode(t)
	for version := range int16(2) {
		resp := n.send(version, &kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"}).(*kmsg.SASLHandshakeResponse)
		n.wantCode("the handshake", kerr.IllegalSaslState, resp.ErrorCode)
	}
}

func TestOnlyAStoppedControllerWithoutAVoteIsUnregistered(t *testing.T) {
	n := startAdminCluster(t)
	unregister := func() int16 {
		return n.send(0, &kmsg.UnregisterControllerRequest{ControllerID: 3}).(*kmsg.UnregisterControllerResponse).ErrorCode
	}
	n.wantCode("a voter", kerr.InvalidRequest, unregister())
	n.want("removing its vote", "0", n.send(0, &kmsg.RemoveRaftVoterRequest{VoterID: 3}).(*kmsg.RemoveRaftVoterResponse).ErrorCode)
	n.cluster.StopNode(3)
	n.want("a stopped observer", "0", unregister())
	p := n.quorum(2, "__cluster_metadata").Topics[0].Partitions[0]
	n.want("voters and observers", "2 0", len(p.CurrentVoters), len(p.Observers))
	n.wantCode("once more", kerr.ControllerIDNotRegistered, unregister())
}

func TestAControllersListenerServesAdminClients(t *testing.T) {
	n := startAdminCluster(t)
	for _, node := range n.quorum(2, "__cluster_metadata").Nodes {
		n.connectTo(net.JoinHostPort(node.Listeners[0].Host, strconv.Itoa(int(node.Listeners[0].Port))))
		described := n.send(2, &kmsg.DescribeClusterRequest{EndpointType: 2}).(*kmsg.DescribeClusterResponse)
		n.want("error, type and voters", "0 2 3", described.ErrorCode, described.EndpointType, len(described.Brokers))
		n.wantCode("asking for brokers", kerr.MismatchedEndpointType, n.send(2, &kmsg.DescribeClusterRequest{EndpointType: 1}).(*kmsg.DescribeClusterResponse).ErrorCode)
		n.wantFinalized("features", newestFeatures)
		n.want("its own logger", "0", n.set(1, kmsg.ConfigResourceTypeBrokerLogger, strconv.Itoa(int(node.NodeID)), "root", "WARN"))
	}
}
