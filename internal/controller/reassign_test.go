package controller

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
)

func (s *script) move(replicas ...kafka.NodeID) {
	s.t.Helper()
	check(s.t, s.reassign(Reassignment{Partition: t0, Replicas: replicas})[0])
}

func (s *script) cancel() error { return s.reassign(Reassignment{Partition: t0, Cancel: true})[0] }

func TestAReassignmentEndsOnlyWhenEveryTargetIsInSync(t *testing.T) {
	s := newScript(t, 4)
	s.topic(1, ids{1, 2})
	s.move(4, 3, 2)
	s.wantReplicas(4, 3, 2, 1)
	s.propose(1, 2, 3)
	s.want("leader 1, isr [3 2 1], adding [4 3], removing [1]")
	s.propose(1, 3, 4)
	s.want("leader 1, isr [4 3 1], adding [4 3], removing [1]")
	s.propose(1, 2, 3, 4)
	s.want("leader 4, isr [4 3 2]")
	s.wantReplicas(4, 3, 2)
}

func TestReplicasAreNotDroppedInFavourOfOneThatIsBehind(t *testing.T) {
	s := newScript(t, 3)
	s.topic(1, ids{1, 2, 3})
	s.propose(1, 3)
	s.move(1, 2)
	s.want("leader 1, isr [1 3], adding [], removing [3]")
	before := s.first().LeaderEpoch
	s.propose(1, 2, 3)
	if s.want("leader 1, isr [1 2]"); s.first().LeaderEpoch <= before {
		t.Error("a replica was removed within a leader epoch")
	}
}

func TestReorderingEndsAtOnceAndKeepsTheLeader(t *testing.T) {
	s := newScript(t, 2)
	s.topic(1, ids{1, 2})
	s.propose(1)
	s.move(2, 1)
	s.want("leader 1, isr [1]")
	s.wantReplicas(2, 1)
}

func TestAReassignmentCanBeReplacedAndStillCancelled(t *testing.T) {
	s := newScript(t, 5)
	s.topic(1, ids{1, 2})
	s.move(3, 4)
	s.propose(1, 2, 3)
	s.move(1, 5)
	s.want("leader 1, isr [3 1 2], adding [5 3], removing [3 2]")
	check(t, s.cancel())
	s.want("leader 1, isr [1 2]")
	s.wantReplicas(1, 2)
}

func TestCancellingNeverDropsTheOnlyCompleteReplica(t *testing.T) {
	s := newScript(t, 3)
	s.topic(1, ids{1})
	s.move(2, 3)
	s.propose(1, 2)
	s.kill(1)
	s.want("leader 2, isr [2], adding [2 3], removing [1]")
	s.refuses(t, kerr.InvalidReplicaAssignment, "could be lost", s.cancel)
	s.kill(2)
	s.refuses(t, kerr.InvalidReplicaAssignment, "could be lost", s.cancel)

	s.move(1)
	s.want("no leader, elr [2], adding [2], removing [2]")
	s.start(1, 2)
	s.propose(1, 2)
	s.want("leader 1, isr [1]")
}

func TestCancellingLeavesAsManyCopiesAsTheMinimumISR(t *testing.T) {
	s := newScript(t, 4)
	s.topic(2, ids{1, 2})
	s.move(1, 3, 4)
	s.propose(1, 2, 3)
	s.kill(2)
	// What is committed now is on 1 and 3 alone.
	s.refuses(t, kerr.InvalidReplicaAssignment, "min.insync.replicas is 2", s.cancel)
	s.kill(3)
	s.refuses(t, kerr.InvalidReplicaAssignment, "min.insync.replicas is 2", s.cancel)

	// After a crash with writes cached it is not eligible, but may have the only other copy.
	s.startDamaged(3)
	s.move(1, 4)
	s.wantReplicas(1, 4, 3, 2)
	s.start(2)
	s.propose(1, 2)
	check(t, s.cancel())
	s.wantReplicas(1, 2)
}

func TestInvalidReassignmentsAreRefusedWithTheCause(t *testing.T) {
	s := newScript(t, 2)
	s.topic(1, ids{1})
	for _, c := range []struct {
		move    Reassignment
		code    *kerr.Error
		message string
	}{
		{Reassignment{Partition: t0, Replicas: ids{2, 9}}, kerr.InvalidReplicaAssignment, "t-0 names broker 9, which is not in the cluster"},
		{Reassignment{Partition: t0, Replicas: ids{2, 2}}, kerr.InvalidReplicaAssignment, "broker 2 twice"},
		{Reassignment{Partition: t0}, kerr.InvalidReplicaAssignment, "no broker"},
		{Reassignment{Partition: t0, Replicas: ids{1, 2}, KeepCount: true}, kerr.InvalidReplicationFactor, "from 1 to 2"},
		{Reassignment{Partition: t0, Cancel: true}, kerr.NoReassignmentInProgress, "t-0"},
		{Reassignment{Partition: kafka.TopicPartition{Topic: "u"}, Replicas: ids{1}}, kerr.UnknownTopicOrPartition, `"u"`},
		{Reassignment{Partition: kafka.TopicPartition{Topic: "t", Index: -1}, Replicas: ids{1}}, kerr.UnknownTopicOrPartition, "no partition -1"},
	} {
		s.refuses(t, c.code, c.message, func() error { return s.reassign(c.move)[0] })
	}
}
