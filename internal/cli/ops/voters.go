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

// voterTimeout is how long a new voter gets to catch up.
const voterTimeout = 30 * time.Second

// Controller is a controller with one of the directories that it has had.
type Controller struct {
	ID        kafka.NodeID
	Directory [16]byte
}

// Candidate finds a controller that has joined. Without that, the active one
// would wait for it to appear.
func (c *Cluster) Candidate(ctx context.Context, id kafka.NodeID) (Controller, error) {
	log, err := c.MetadataLog(ctx)
	if err == nil {
		var found *kmsg.DescribeQuorumResponseTopicPartitionReplicaState
		for _, m := range slices.Concat(log.Observers, log.CurrentVoters) {
			// A node that was wiped is listed with its old directory too.
			if m.ReplicaID == int32(id) && (found == nil || m.LastFetchTimestamp > found.LastFetchTimestamp) {
				found = &m
			}
		}
		if found != nil {
			return Controller{id, found.ReplicaDirectoryID}, nil
		}
		err = errors.New("no controller with that id has joined (start it, and see it among the observers in klamm cluster status)")
	}
	return Controller{}, cannot(fmt.Sprintf("add voter %d", id), err)
}

// AddVoter gives an observer a vote, once it has caught up. Apache Kafka would
// want its address too, which Klamm knows.
func (c *Cluster) AddVoter(ctx context.Context, id kafka.NodeID) error {
	candidate, err := c.Candidate(ctx, id)
	if err != nil {
		return err
	}
	return c.AddVoterAt(ctx, candidate, nil)
}

// AddVoterAt gives a vote to a candidate that others reach at the listeners.
func (c *Cluster) AddVoterAt(ctx context.Context, candidate Controller, listeners []kmsg.AddRaftVoterRequestListener) error {
	req := kmsg.NewPtrAddRaftVoterRequest()
	req.VoterID, req.VoterDirectoryID, req.Listeners = int32(candidate.ID), candidate.Directory, listeners
	req.TimeoutMillis = int32(voterTimeout.Milliseconds())
	resp, err := req.RequestWith(ctx, c.one)
	if err == nil {
		err = answer(resp.ErrorCode, resp.ErrorMessage)
	}
	if err != nil {
		return cannot(fmt.Sprintf("add voter %d", candidate.ID), err)
	}
	return nil
}

// Voter finds a controller that has a vote.
func (c *Cluster) Voter(ctx context.Context, id kafka.NodeID) (Controller, error) {
	log, err := c.MetadataLog(ctx)
	if err != nil {
		return Controller{}, cannot(fmt.Sprintf("remove voter %d", id), err)
	}
	for _, v := range log.CurrentVoters {
		if v.ReplicaID == int32(id) {
			return Controller{id, v.ReplicaDirectoryID}, nil
		}
	}
	voters := describedQuorum(log.DescribeQuorumResponseTopicPartition).VoterIDs()
	return Controller{}, fmt.Errorf("no voter has the id %d (the quorum has %s)", id, nodes("voter", voters))
}

// RemoveVoter takes a controller's vote away.
func (c *Cluster) RemoveVoter(ctx context.Context, id kafka.NodeID) error {
	voter, err := c.Voter(ctx, id)
	if err != nil {
		return err
	}
	return c.RemoveVoterAt(ctx, voter)
}

// RemoveVoterAt takes the vote away only if the voter still has that directory.
func (c *Cluster) RemoveVoterAt(ctx context.Context, voter Controller) error {
	req := kmsg.NewPtrRemoveRaftVoterRequest()
	req.VoterID, req.VoterDirectoryID = int32(voter.ID), voter.Directory
	resp, err := req.RequestWith(ctx, c.one)
	if err == nil {
		err = answer(resp.ErrorCode, resp.ErrorMessage)
	}
	if err != nil {
		return cannot(fmt.Sprintf("remove voter %d", voter.ID), err)
	}
	return nil
}

// UnregisterController forgets a controller that has no vote.
func (c *Cluster) UnregisterController(ctx context.Context, id kafka.NodeID) error {
	req := kmsg.NewPtrUnregisterControllerRequest()
	req.ControllerID = int32(id)
	resp, err := req.RequestWith(ctx, c.one)
	if err == nil {
		err = answer(resp.ErrorCode, resp.ErrorMessage)
	}
	if err != nil {
		return cannot(fmt.Sprintf("unregister controller %d", id), err)
	}
	return nil
}
