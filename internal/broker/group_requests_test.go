package broker_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/harness"
)

// send sends a request as it is, in the given version and on a new connection.
func (n *groupNode) send(version int16, req kmsg.Request) kmsg.Response {
	n.Helper()
	conn, err := harness.Dial(n.ctx, n.cluster.Addr())
	n.must(err)
	defer conn.Close()
	req.SetVersion(version)
	resp, err := conn.Request(n.ctx, req)
	n.must(err)
	return resp
}

func (n *groupNode) wantCode(what string, got int16, want error) {
	n.Helper()
	if err := kerr.ErrorForCode(got); err != want { //nolint:errorlint // both are kerr's own values
		n.Fatalf("%s: got %v, want %v", what, err, want)
	}
}

// awaitCoordinator returns once the group "g" is served.
func (n *groupNode) awaitCoordinator() {
	n.Helper()
	n.wantCode("find", n.send(0, &kmsg.FindCoordinatorRequest{CoordinatorKey: "g"}).(*kmsg.FindCoordinatorResponse).ErrorCode, nil)
	for n.send(0, &kmsg.ListGroupsRequest{}).(*kmsg.ListGroupsResponse).ErrorCode != 0 {
		n.Log("still loading")
	}
}

func (n *groupNode) topicID() [16]byte {
	n.Helper()
	req := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("t")}}}
	return n.send(12, req).(*kmsg.MetadataResponse).Topics[0].TopicID
}

// commit commits an offset for t-1 from outside the group.
func (n *groupNode) commit(version int16, offset int64) int16 {
	n.Helper()
	req := &kmsg.OffsetCommitRequest{Group: "g", Generation: -1, RetentionTimeMillis: -1, Topics: []kmsg.OffsetCommitRequestTopic{{
		Topic: "t", TopicID: n.topicID(),
		Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: 1, Offset: offset, Timestamp: -1, Metadata: new(fmt.Sprint("at ", offset))}},
	}}}
	return n.send(version, req).(*kmsg.OffsetCommitResponse).Topics[0].Partitions[0].ErrorCode
}

// committed fetches the offset for t-1.
func (n *groupNode) committed(version int16) kmsg.OffsetFetchResponseTopicPartition {
	n.Helper()
	resp := n.send(version, &kmsg.OffsetFetchRequest{
		Group: "g", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "t", Partitions: []int32{1}}},
		Groups: []kmsg.OffsetFetchRequestGroup{{Group: "g", Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: "t", TopicID: n.topicID(), Partitions: []int32{1}}}}},
	}).(*kmsg.OffsetFetchResponse)
	if version >= 8 {
		return kmsg.OffsetFetchResponseTopicPartition(resp.Groups[0].Topics[0].Partitions[0])
	}
	return resp.Topics[0].Partitions[0]
}

func groupJoinRequest() *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Group: "g", SessionTimeoutMillis: 60_000, RebalanceTimeoutMillis: 60_000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: (&kmsg.ConsumerMemberMetadata{Topics: []string{"t"}}).AppendTo(nil)}},
	}
}

// joinAlone makes a stable group of one.
func (n *groupNode) joinAlone(joinVersion, syncVersion int16) *kmsg.JoinGroupResponse {
	n.Helper()
	join := groupJoinRequest()
	joined := n.send(joinVersion, join).(*kmsg.JoinGroupResponse)
	if joinVersion >= 4 {
		n.wantCode("first join", joined.ErrorCode, kerr.MemberIDRequired)
		join.MemberID = joined.MemberID
		joined = n.send(joinVersion, join).(*kmsg.JoinGroupResponse)
	}
	n.wantCode("join", joined.ErrorCode, nil)
	synced := n.send(syncVersion, &kmsg.SyncGroupRequest{
		Group: "g", MemberID: joined.MemberID, Generation: joined.Generation, ProtocolType: &join.ProtocolType, Protocol: joined.Protocol,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: []byte("all")}},
	}).(*kmsg.SyncGroupResponse)
	if n.wantCode("sync", synced.ErrorCode, nil); string(synced.MemberAssignment) != "all" {
		n.Fatalf("assigned %q", synced.MemberAssignment)
	}
	return joined
}

func (n *groupNode) heartbeat(version int16, member *kmsg.JoinGroupResponse) int16 {
	n.Helper()
	return n.send(version, &kmsg.HeartbeatRequest{Group: "g", MemberID: member.MemberID, Generation: member.Generation}).(*kmsg.HeartbeatResponse).ErrorCode
}

func TestCommitIsVisibleAtOnceInEveryVersion(t *testing.T) {
	n := startGroupNode(t)
	n.awaitCoordinator()
	for commitVersion := range int16(11) {
		offset := 100 + int64(commitVersion)
		n.wantCode("commit", n.commit(commitVersion, offset), nil)
		for fetchVersion := range int16(11) {
			if got := n.committed(fetchVersion); got.Offset != offset || *got.Metadata != fmt.Sprint("at ", offset) {
				t.Fatalf("commit v%d, fetch v%d: got %d, %q", commitVersion, fetchVersion, got.Offset, *got.Metadata)
			}
		}
	}
}

func TestGroupLivesAndDiesInEveryVersion(t *testing.T) {
	n := startGroupNode(t)
	n.awaitCoordinator()
	for v := range int16(10) {
		member := n.joinAlone(v, min(v, 5))
		n.wantCode("heartbeat", n.heartbeat(min(v, 4), member), nil)
		describe := func() kmsg.DescribeGroupsResponseGroup {
			return n.send(min(v, 6), &kmsg.DescribeGroupsRequest{Groups: []string{"g"}}).(*kmsg.DescribeGroupsResponse).Groups[0]
		}
		if d := describe(); d.State != "Stable" || d.Members[0].ClientHost != "/127.0.0.1" || string(d.Members[0].MemberAssignment) != "all" {
			t.Fatalf("v%d: described as %+v", v, d)
		}
		if l := n.send(min(v, 5), &kmsg.ListGroupsRequest{}).(*kmsg.ListGroupsResponse).Groups; len(l) != 1 || l[0].ProtocolType != "consumer" {
			t.Fatalf("v%d: listed as %+v", v, l)
		}
		remove := &kmsg.DeleteGroupsRequest{Groups: []string{"g"}}
		n.wantCode("early deletion", n.send(min(v, 3), remove).(*kmsg.DeleteGroupsResponse).Groups[0].ErrorCode, kerr.NonEmptyGroup)
		leave := &kmsg.LeaveGroupRequest{Group: "g", MemberID: member.MemberID, Members: []kmsg.LeaveGroupRequestMember{{MemberID: member.MemberID}}}
		n.wantCode("leave", n.send(min(v, 5), leave).(*kmsg.LeaveGroupResponse).ErrorCode, nil)
		n.wantCode("deletion", n.send(min(v, 3), remove).(*kmsg.DeleteGroupsResponse).Groups[0].ErrorCode, nil)
		if d := describe(); d.State != "Dead" || (d.ErrorCode != 0) != (v >= 6) {
			t.Fatalf("v%d: described as %+v after its deletion", v, d)
		}
	}
}

func TestMemberKeepsItsGenerationAcrossANodeRestart(t *testing.T) {
	n := startGroupNode(t)
	n.awaitCoordinator()
	member := n.joinAlone(9, 5)
	n.cluster.Restart()
	n.awaitCoordinator()
	n.wantCode("heartbeat", n.heartbeat(4, member), nil)
}

func TestWaitingJoinIsAnsweredWhenTheNodeStops(t *testing.T) {
	n := startGroupNode(t)
	n.awaitCoordinator()
	member := n.joinAlone(9, 5)
	conn, err := harness.Dial(n.ctx, n.cluster.Addr())
	n.must(err)
	defer conn.Close()
	replies := make(chan kmsg.Response, 1)
	go func() {
		resp, _ := conn.Request(n.ctx, groupJoinRequest()) // nil fails below
		replies <- resp
	}()
	for n.heartbeat(4, member) == 0 {
		n.Log("the join has not arrived yet")
	}
	n.cluster.Restart()
	resp, ok := (<-replies).(*kmsg.JoinGroupResponse)
	if !ok {
		t.Fatal("the connection was closed without a reply")
	}
	n.wantCode("join", resp.ErrorCode, kerr.NotCoordinator)
}

func TestRecreatedTopicHasNoOffsets(t *testing.T) {
	n := startGroupNode(t)
	n.awaitCoordinator()
	n.wantCode("commit", n.commit(9, 5), nil)
	_, err := n.admin.DeleteTopic(n.ctx, "t")
	n.must(err)
	n.createTopic()
	for range 2 {
		if byName, byID := n.committed(9).Offset, n.committed(10).Offset; byName != -1 || byID != -1 {
			t.Fatalf("the new topic has the offsets %d and %d", byName, byID)
		}
		n.cluster.Restart()
		n.awaitCoordinator()
	}
}

func TestOffsetDeleteAnswersEachPartition(t *testing.T) {
	n := startGroupNode(t)
	n.awaitCoordinator()
	n.wantCode("commit", n.commit(9, 5), nil)
	resp := n.send(0, &kmsg.OffsetDeleteRequest{Group: "g", Topics: []kmsg.OffsetDeleteRequestTopic{{
		Topic: "t", Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: groupTopicPartitions}, {Partition: 1}},
	}}}).(*kmsg.OffsetDeleteResponse)
	n.wantCode("unknown partition", resp.Topics[0].Partitions[0].ErrorCode, kerr.UnknownTopicOrPartition)
	n.wantCode("known partition", resp.Topics[0].Partitions[1].ErrorCode, nil)
	if got := n.committed(9).Offset; got != -1 {
		t.Errorf("the offset is still %d", got)
	}
}

func TestClientIsSentToFindItsCoordinatorFirst(t *testing.T) {
	n := startGroupNode(t)
	n.wantCode("commit", n.commit(9, 5), kerr.NotCoordinator)
	n.wantCode("fetch with no error field for the group", n.committed(1).ErrorCode, kerr.NotCoordinator)
	n.awaitCoordinator()
	n.wantCode("commit", n.commit(9, 5), nil)
}

func TestOtherCoordinatorsAreRefusedForGood(t *testing.T) {
	n := startGroupNode(t)
	for kind, cause := range map[int8]string{2: "share groups", 3: "type 3"} {
		got := n.send(6, &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKeys: []string{"x"}}).(*kmsg.FindCoordinatorResponse).Coordinators[0]
		if err := kerr.ErrorForCode(got.ErrorCode); err == nil || kerr.IsRetriable(err) || !strings.Contains(*got.ErrorMessage, cause) {
			t.Errorf("type %d: got %v, %+v", kind, err, got)
		}
	}
}

func TestRepeatsDoNotMultiplyAGroupReply(t *testing.T) {
	n := startGroupNode(t)
	n.awaitCoordinator()
	if got := n.send(5, &kmsg.DescribeGroupsRequest{Groups: []string{"g", "h", "g"}}).(*kmsg.DescribeGroupsResponse).Groups; len(got) != 2 {
		t.Errorf("described %+v", got)
	}
	topics := slices.Repeat([]kmsg.OffsetFetchRequestGroupTopic{{Topic: "t", Partitions: []int32{1, 1}}}, 2)
	groups := slices.Repeat([]kmsg.OffsetFetchRequestGroup{{Group: "g", Topics: topics}}, 2)
	got := n.send(9, &kmsg.OffsetFetchRequest{Groups: groups}).(*kmsg.OffsetFetchResponse).Groups
	if len(got[0].Topics) != 1 || len(got[0].Topics[0].Partitions) != 1 {
		t.Errorf("fetched %+v", got[0])
	}
	n.wantCode("the group's second entry", got[1].ErrorCode, kerr.InvalidRequest)
}
