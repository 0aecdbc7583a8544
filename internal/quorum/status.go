package quorum

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
)

// Status is what a node knows of the group's leadership.
type Status struct {
	ClusterID     string // empty until the node has found its group
	Term          Term
	Leader        kafka.NodeID // or kafka.NoNode
	LeaderAddress string
	// Leading says that this node is the leader.
	Leading bool
	// Active says that it also takes entries, and has applied all earlier leaders'.
	Active bool
}

// NotActive returns the error for a request that only the active node can serve.
func (s Status) NotActive() error {
	if s.Leader == kafka.NoNode || s.Leading {
		return kafka.Errorf(kerr.NotController, "no controller is active: a majority of the voters must be up and in touch to elect one")
	}
	return kafka.Errorf(kerr.NotController, "the active controller is node %d", s.Leader)
}

// DirectoryID tells a member from earlier ones with its node id.
type DirectoryID = [16]byte

// Description is the leader's view of the group.
type Description struct {
	Leader    kafka.NodeID
	Term      Term
	Committed Index
	Members   []MemberState
}

// MemberState is the leader's view of one member. A zero time means never, as
// far as this leader knows.
type MemberState struct {
	ID           kafka.NodeID
	Directory    DirectoryID
	Address      string
	Voter        bool
	Last         Index // of the entries that it is known to have
	LastHeard    time.Time
	LastCaughtUp time.Time
}
