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
	// voterTimeout is how long a new voter gets to catch up.
	voterTimeout = 30 * time.Second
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
	Behind    int64
	directory [16]byte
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
	return describedQuorum(log), nil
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
		voter := Voter{ID: kafka.NodeID(v.ReplicaID), directory: v.ReplicaDirectoryID}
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

// AddVoter gives an observer a vote, once it has caught up. Apache Kafka would
// want its address and directory too, which Klamm knows.
func (c *Cluster) AddVoter(ctx context.Context, id kafka.NodeID) error {
	action := fmt.Sprintf("add voter %d", id)
	q, err := c.Quorum(ctx)
	if err != nil {
		return cannot(action, err)
	}
	// The controller would wait for it to appear.
	if !slices.Contains(q.Observers, id) && !slices.Contains(q.VoterIDs(), id) {
		return cannot(action, errors.New("no controller with that id has joined (start it, and see it among the observers in klamm cluster status)"))
	}
	req := kmsg.NewPtrAddRaftVoterRequest()
	req.VoterID = int32(id)
	req.TimeoutMillis = int32(voterTimeout.Milliseconds())
	resp, err := req.RequestWith(ctx, c.one)
	if err == nil {
		err = answer(resp.ErrorCode, resp.ErrorMessage)
	}
	if err != nil {
		return cannot(action, err)
	}
	return nil
}

// RemoveVoter takes a controller's vote away.
func (c *Cluster) RemoveVoter(ctx context.Context, id kafka.NodeID) error {
	action := fmt.Sprintf("remove voter %d", id)
	q, err := c.Quorum(ctx)
	if err != nil {
		return cannot(action, err)
	}
	at := slices.Index(q.VoterIDs(), id)
	if at < 0 {
		return fmt.Errorf("no voter has the id %d (the quorum has %s)", id, nodes("voter", q.VoterIDs()))
	}
	req := kmsg.NewPtrRemoveRaftVoterRequest()
	req.VoterID, req.VoterDirectoryID = int32(id), q.Voters[at].directory
	resp, err := req.RequestWith(ctx, c.one)
	if err == nil {
		err = answer(resp.ErrorCode, resp.ErrorMessage)
	}
	if err != nil {
		return cannot(action, err)
	}
	return nil
}
