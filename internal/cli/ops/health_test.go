package ops

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/balance"
	"github.com/klamm-io/klamm/internal/kafka"
)

type (
	ids   = []kafka.NodeID
	voter = kmsg.DescribeQuorumResponseTopicPartitionReplicaState
)

// TestDiagnoses covers the states that are hard to hold a real cluster in.
func TestDiagnoses(t *testing.T) {
	const now = 1e12
	for want, damage := range map[string]func(s *Survey, p *Partition, voters []voter){
		"": func(*Survey, *Partition, []voter) {},
		"true brokers 1 and 2 are down [1 partition (t-0) has no leader, and cannot be read or written until broker 1 or 2 is back]": func(s *Survey, p *Partition, _ []voter) {
			s.Brokers[0].Up, s.Brokers[1].Up = false, false
			p.Leader, p.ISR, p.ELR = kafka.NoNode, nil, ids{2, 1}
		},
		"true broker 2 is down [1 partition (t-0) has no leader, and cannot be read or written until broker 2 is back, as any replica may be the only one with the last records]": func(s *Survey, p *Partition, _ []voter) {
			s.Brokers[1].Up = false
			p.Leader, p.ISR = kafka.NoNode, nil
		},
		"true broker 3 is up, but not in sync [1 partition (t-0) is under-replicated, but can be read and written]": func(_ *Survey, p *Partition, _ []voter) {
			p.ISR = ids{1, 2}
		},
		`true the data directory "/b" of broker 2 is offline (KAFKA_STORAGE_ERROR) []`: func(s *Survey, _ *Partition, _ []voter) {
			s.Brokers[1].dirs = []kmsg.DescribeLogDirsResponseDir{{Dir: "/a"}, {Dir: "/b", ErrorCode: kerr.KafkaStorageError.Code}}
		},
		"true broker 1 counts as up, but does not answer at a:1: refused []": func(s *Survey, _ *Partition, _ []voter) {
			s.Brokers[0].Address, s.Brokers[0].Silent = "a:1", errors.New("refused")
		},
		"true voter 3 is not answering the active controller [the quorum has 2 of its 3 voters, and cannot lose another]": func(_ *Survey, _ *Partition, voters []voter) {
			voters[2].LastFetchTimestamp = now - 6000
		},
		"true voter 2 lacks 40 changes to the metadata []": func(_ *Survey, _ *Partition, voters []voter) {
			voters[1].LogEndOffset, voters[1].LastCaughtUpTimestamp = 60, now-6000
			voters[2].LogEndOffset = 99
		},
		"false a replication throttle is set, though nothing is moving [a replica that falls behind catches up slowly]": func(s *Survey, _ *Partition, _ []voter) {
			s.throttled = balance.Lists{"t": {balance.LeaderReplicasKey: {"0:1"}}}
		},
		"true broker 1 has no log for partitions that it leads [1 partition (t-0) cannot be read or written]": func(s *Survey, _ *Partition, _ []voter) {
			s.Brokers[0].dirs = []kmsg.DescribeLogDirsResponseDir{{Dir: "/a"}}
		},
		`false the disk under "/a" on broker 2 has only 1.5GiB of 100GiB free []`: func(s *Survey, _ *Partition, _ []voter) {
			s.Brokers[1].dirs = []kmsg.DescribeLogDirsResponseDir{{Dir: "/a", TotalBytes: 100 << 30, UsableBytes: 3 << 29}}
		},
		"false the cluster is out of balance [1 partition could be spread better over the racks]": func(s *Survey, p *Partition, _ []voter) {
			s.Brokers[2].Rack, p.Replicas, p.ISR = "b", ids{1, 2}, ids{1, 2}
		},
	} {
		s := &Survey{Partitions: []Partition{{Name: kafka.TopicPartition{Topic: "t"}, Leader: 1, Replicas: ids{1, 2, 3}, ISR: ids{1, 2, 3}, MinISR: 2}}}
		log := kmsg.DescribeQuorumResponseTopicPartition{LeaderID: 1, HighWatermark: 100}
		for id := int32(1); id <= 3; id++ {
			s.Brokers = append(s.Brokers, &Broker{ID: kafka.NodeID(id), Up: true})
			log.CurrentVoters = append(log.CurrentVoters, voter{ReplicaID: id, LogEndOffset: 100, LastFetchTimestamp: now, LastCaughtUpTimestamp: now})
		}
		damage(s, &s.Partitions[0], log.CurrentVoters)
		var lines []string
		for _, f := range s.Diagnose(describedQuorum(log), nil) {
			lines = append(lines, fmt.Sprintf("%t %s %v", f.Problem, f.Cause, f.Effects))
		}
		if got := strings.Join(lines, "\n"); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
