package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

const (
	// quorumTimeout is how long the controllers get to name an active one.
	quorumTimeout = 4 * time.Second
	// voterPatience is how long a voter may be silent or behind without remark.
	voterPatience = 5 * time.Second
)

// Quorum is the state of the controllers.
type Quorum struct {
	Leader kafka.NodeID
	Voters []Voter
	// Observers follow the metadata without a vote.
	Observers []kafka.NodeID
}

// Voter is a controller that has a vote.
type Voter struct {
	ID      kafka.NodeID
	Missing bool
	// Behind is how many entries it lacks, if it has lacked some for a while.
	Behind int64
}

func (q *Quorum) votersWhere(match func(Voter) bool) (ids []kafka.NodeID) {
	for _, v := range q.Voters {
		if match(v) {
			ids = append(ids, v.ID)
		}
	}
	return ids
}

// VoterIDs returns the ids of the voters, in order.
func (q *Quorum) VoterIDs() []kafka.NodeID { return q.votersWhere(func(Voter) bool { return true }) }

// Quorum asks the active controller about the voters.
func (c *Cluster) Quorum(ctx context.Context) (*Quorum, error) {
	log, err := c.MetadataLog(ctx)
	if err != nil {
		return nil, err
	}
	return describedQuorum(log.DescribeQuorumResponseTopicPartition), nil
}

// MetadataLog is what the active controller knows of those who copy its log.
type MetadataLog struct {
	kmsg.DescribeQuorumResponseTopicPartition
	Nodes []kmsg.DescribeQuorumResponseNode
}

// MetadataLog asks the active controller how far each voter and observer has come.
func (c *Cluster) MetadataLog(ctx context.Context) (*MetadataLog, error) {
	limited, cancel := context.WithTimeout(ctx, quorumTimeout)
	defer cancel()
	req := kmsg.NewPtrDescribeQuorumRequest()
	req.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}
	resp, err := req.RequestWith(limited, c.one)
	switch {
	case err != nil && ctx.Err() == nil && limited.Err() != nil:
		return nil, fmt.Errorf("no answer within %v", quorumTimeout)
	case err != nil:
		return nil, err
	case resp.ErrorCode != 0:
		return nil, answer(resp.ErrorCode, resp.ErrorMessage)
	case len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1:
		return nil, errors.New("the answer does not describe the metadata log")
	}
	log := resp.Topics[0].Partitions[0]
	if err := answer(log.ErrorCode, log.ErrorMessage); err != nil {
		return nil, err
	}
	return &MetadataLog{log, resp.Nodes}, nil
}

func describedQuorum(log kmsg.DescribeQuorumResponseTopicPartition) *Quorum {
	// The times are the leader's, whose clock may differ from ours.
	var now int64
	for _, v := range log.CurrentVoters {
		now = max(now, v.LastFetchTimestamp)
	}
	longAgo := func(millis int64) bool { return millis <= 0 || now-millis > voterPatience.Milliseconds() }
	q := &Quorum{Leader: kafka.NodeID(log.LeaderID)}
	for _, v := range log.CurrentVoters {
		voter := Voter{ID: kafka.NodeID(v.ReplicaID)}
		if voter.ID != q.Leader {
			voter.Missing = longAgo(v.LastFetchTimestamp)
			if !voter.Missing && longAgo(v.LastCaughtUpTimestamp) {
				voter.Behind = max(0, log.HighWatermark-v.LogEndOffset)
			}
		}
		q.Voters = append(q.Voters, voter)
	}
	for _, o := range log.Observers {
		q.Observers = append(q.Observers, kafka.NodeID(o.ReplicaID))
	}
	slices.Sort(q.Observers)
	slices.SortFunc(q.Voters, func(a, b Voter) int { return int(a.ID) - int(b.ID) })
	return q
}
