package quorum

import (
	"context"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"
)

// noteProgress keeps the leader's record of when each member was last up to date.
func (n *Node) noteProgress() {
	if !n.status().Leading {
		return
	}
	n.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		if c := n.contacts[id]; c != nil && p.Match >= n.applied {
			c.caughtUpAt = c.heardAt
		}
	})
}

// Describe returns the leader's view of the group. Only the leader has one.
func (n *Node) Describe(ctx context.Context) (Description, error) {
	var d Description
	err := n.do(ctx, func() error {
		s := n.status()
		if !s.Active {
			return s.NotActive()
		}
		n.noteProgress()
		d = Description{Leader: s.Leader, Term: s.Term, Committed: Index(n.applied)}
		progress := n.raft.Status().Progress
		for _, m := range n.roster.members {
			state := MemberState{ID: m.nodeID, Directory: n.roster.directory(m), Address: m.address, Voter: m.voter, Last: Index(progress[m.raftID].Match)}
			if m.raftID == n.raftID {
				state.LastHeard, state.LastCaughtUp = time.Now(), time.Now()
			} else if c := n.contacts[m.raftID]; c != nil {
				state.LastHeard, state.LastCaughtUp = c.heardAt, c.caughtUpAt
			}
			d.Members = append(d.Members, state)
		}
		return nil
	})
	return d, err
}
