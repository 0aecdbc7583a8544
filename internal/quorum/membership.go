package quorum

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/klamm-io/klamm/internal/kafka"
)

// observerTimeout is how long a member with no vote may be silent before it is
// dropped. It joins again when it is back.
const observerTimeout = 5 * time.Minute

// addPatience is for how many election timeouts AddVoter waits for its node.
const addPatience = 5

// consider takes note of a hello from a node of this group, and returns a cause if
// the leader refuses it. Its voter field says that its configuration names it.
func (n *Node) consider(from member) (cause string) {
	c := n.contact(from)
	if c == nil || !n.status().Active {
		return ""
	}
	c.wantsVote, c.askingFrom = from.voter, cmp.Or(c.askingFrom, n.clock.now)
	if m, _ := n.roster.member(from.raftID); m.voter {
		return ""
	}
	for _, rival := range n.rivals(from) {
		// Having been heard lately is no proof of life: a node can be wiped and
		// started again within a tick. Being heard well after this one began is.
		if rival.raftID == n.raftID || n.clock.now-n.silence(rival.raftID) > c.askingFrom+electionTicks/2 {
			c.wantsVote, c.askingFrom = false, 0
			return duplicate(from.nodeID, rival.address)
		}
	}
	return ""
}

// rivals returns the other members with the node id of m.
func (n *Node) rivals(m member) []member {
	return slices.DeleteFunc(slices.Clone(n.roster.members), func(o member) bool { return o.nodeID != m.nodeID || o.raftID == m.raftID })
}

func (n *Node) gone(m member) bool { return n.silence(m.raftID) > electionTicks }

func (n *Node) caughtUp(m member) bool {
	caughtUp := false
	n.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		caughtUp = caughtUp || id == m.raftID && p.Match >= n.applied
	})
	return caughtUp && !n.gone(m)
}

// mayChangeRoster holds when the applied roster is the newest in the log.
func (n *Node) mayChangeRoster() bool { return n.status().Active && n.applied >= n.changeIndex }

func (n *Node) proposeRoster(next roster) error {
	change, err := n.roster.changeTo(next)
	if err == nil {
		err = n.raft.ProposeConfChange(change)
	}
	if err == nil {
		n.changeIndex = n.storage.lastIndex() + 1
	}
	return err
}

// tendRoster has the leader take one step towards the roster that the nodes ask
// for, and reports whether it took one.
func (n *Node) tendRoster() bool {
	if !n.mayChangeRoster() {
		return false
	}
	next, about, event := n.nextRoster()
	if event == "" || n.proposeRoster(next) != nil {
		return false
	}
	if _, stays := next.member(about.raftID); !stays {
		delete(n.contacts, about.raftID) // or an old request would bring it back
	}
	n.logger().Info(event, "node", about.nodeID, "address", about.address)
	return true
}

func (n *Node) nextRoster() (next roster, about member, event string) {
	r := n.roster
	for _, m := range r.members {
		c := n.contacts[m.raftID]
		address := n.address()
		if m.raftID != n.raftID {
			now, _ := n.known(m.raftID)
			address = now.address
		}
		switch {
		case address != "" && address != m.address:
			m.address = address
			return r.with(m), m, "recording a controller's address"
		case m.voter:
		case time.Duration(n.silence(m.raftID))*n.clock.interval > observerTimeout:
			return r.without(m), m, "dropping a silent observer from the quorum"
		case c == nil || !c.wantsVote || slices.Contains(r.removed, m.nodeID) || !n.caughtUp(m):
		case len(n.rivals(m)) == 0:
			m.voter = true
			return r.with(m), m, "making a controller a voter"
		case n.gone(n.rivals(m)[0]):
			return r.without(n.rivals(m)[0]), n.rivals(m)[0], "dropping a voter that has come back without its log"
		}
	}
	for id, c := range n.contacts {
		if _, isMember := r.member(id); isMember || c.askingFrom == 0 {
			continue
		}
		m, _ := n.known(id)
		rivals := n.rivals(m)
		if slices.ContainsFunc(rivals, func(o member) bool { return !n.gone(o) }) {
			continue
		}
		if i := slices.IndexFunc(rivals, func(o member) bool { return !o.voter }); i >= 0 {
			return r.without(rivals[i]), rivals[i], "dropping an observer that has come back without its log"
		}
		if len(r.members) >= maxMembers {
			n.warn("a controller cannot join: the quorum is full", "node", m.nodeID, "limit", maxMembers)
			continue
		}
		c.heard = n.clock.now // its silence counts from here
		return r.with(m), m, "adding a controller to the quorum as an observer"
	}
	return r, member{}, ""
}

// notYetError is why a change has to wait.
type notYetError struct{ error }

// change commits the roster that plan returns, which may ask for time.
func (n *Node) change(ctx context.Context, plan func() (roster, error)) error {
	for {
		err := n.await(ctx, func(w *waiter) error {
			s := n.status()
			if !s.Active {
				return s.NotActive()
			}
			if !n.mayChangeRoster() {
				return notYetError{kafka.Errorf(kerr.RequestTimedOut, "an earlier change to the quorum is not committed yet")}
			}
			next, err := plan()
			if err == nil {
				err = n.proposeRoster(next)
			}
			w.term, w.index = s.Term, n.changeIndex
			return err
		})
		wait, ok := errors.AsType[notYetError](err)
		if !ok {
			return err
		}
		select {
		case <-time.After(n.opts.Group.ElectionTimeout / electionTicks):
		case <-ctx.Done():
			return wait.error
		}
	}
}

// AddVoter gives an observer a vote. It waits a few election timeouts for the node
// to join and to catch up.
func (n *Node) AddVoter(ctx context.Context, id kafka.NodeID) error {
	patience := time.Now().Add(addPatience * n.opts.Group.ElectionTimeout)
	return n.change(ctx, func() (roster, error) {
		r := n.roster
		if _, ok := r.find(func(m member) bool { return m.nodeID == id && m.voter }); ok {
			return r, kafka.Errorf(kerr.DuplicateVoter, "node %d is a voter already", id)
		}
		m, ok := r.find(func(m member) bool { return m.nodeID == id })
		if ok && n.caughtUp(m) {
			m.voter = true
			return r.with(m).withRemoved(id, false), nil
		}
		err := kafka.Errorf(kerr.RequestTimedOut, "node %d has not caught up with the quorum: start it as a controller, with the others' addresses in controller.quorum.bootstrap.servers, and try again", id)
		if time.Now().Before(patience) {
			err = notYetError{err}
		}
		return r, err
	})
}

// RemoveVoter makes a voter an observer, whatever its configuration says, until
// AddVoter names it. A zero directory matches any.
//
// The leader cannot remove itself. It hands over and answers NOT_CONTROLLER, so
// that the request is made again of its heir.
func (n *Node) RemoveVoter(ctx context.Context, id kafka.NodeID, directory DirectoryID) error {
	return n.change(ctx, func() (roster, error) {
		r := n.roster
		m, ok := r.find(func(m member) bool { return m.nodeID == id && m.voter })
		if !ok {
			return r, kafka.Errorf(kerr.VoterNotFound, "node %d is not a voter", id)
		}
		if has := r.directory(m); directory != has && directory != (DirectoryID{}) {
			return r, kafka.Errorf(kerr.VoterNotFound, "voter %d has the directory id %s, not %s", id, kafka.TopicID(has), kafka.TopicID(directory))
		}
		m.voter = false
		next := r.with(m).withRemoved(id, true)
		left := len(next.voters())
		if left == 0 {
			return r, kafka.Errorf(kerr.InvalidRequest, "cannot remove node %d: it is the only voter", id)
		}
		if up := len(slices.DeleteFunc(next.voters(), n.gone)); 2*up <= left {
			return r, kafka.Errorf(kerr.InvalidRequest, "cannot remove node %d: only %d of the other %d voters are up, which is no majority", id, up, left)
		}
		if m.raftID == n.raftID {
			n.transfer()
			return r, kafka.Errorf(kerr.NotController, "node %d is handing over to another controller, which can then remove it", id)
		}
		return next, nil
	})
}
