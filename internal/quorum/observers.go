package quorum

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
)

// dropPatience is for how many election timeouts DropObserver waits for a node
// that has only just stopped to count as gone.
const dropPatience = 3

// DropObserver forgets a member that has no vote and is down, ahead of
// observerTimeout. It joins again if it is started.
func (n *Node) DropObserver(ctx context.Context, id kafka.NodeID) error {
	patience := time.Now().Add(dropPatience * n.opts.Group.ElectionTimeout)
	return n.change(ctx, func() (roster, error) {
		r := n.roster
		if _, ok := r.find(func(m member) bool { return m.nodeID == id && m.voter }); ok {
			return r, kafka.Errorf(kerr.InvalidRequest, "controller %d is a voter: remove it from the voters first", id)
		}
		m, ok := r.find(func(m member) bool { return m.nodeID == id })
		if !ok {
			return r, kafka.Errorf(kerr.ControllerIDNotRegistered, "the quorum has no controller %d", id)
		}
		if n.gone(m) {
			delete(n.contacts, m.raftID) // or an old request would bring it back
			return r.without(m), nil
		}
		err := kafka.Errorf(kerr.InvalidRequest, "controller %d is running, and would join again: stop it first", id)
		if time.Now().Before(patience) {
			err = notYetError{err}
		}
		return r, err
	})
}
