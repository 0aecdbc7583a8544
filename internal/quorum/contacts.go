package quorum

import (
	"cmp"
	"net"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/kafka"
)

const (
	maxContacts = 4 * maxMembers
	// strangerTicks is how long a node that is not a member is kept in mind.
	strangerTicks = 4 * slowRoundTicks
)

// contact is what this process has heard from another node of its group, which
// the roster as applied here may not have yet.
type contact struct {
	nodeID  kafka.NodeID
	address string
	seen    int64 // the tick of its last word of any kind

	heard      int64   // the tick of its last Raft message
	stream     *stream // on which that came
	heardAt    time.Time
	caughtUpAt time.Time

	askingFrom int64 // the tick of its first hello to this leader, or 0
	wantsVote  bool
}

// contact notes a word from a node, and returns nil if there are too many.
func (n *Node) contact(from member) *contact {
	c := n.contacts[from.raftID]
	if c == nil {
		if _, ok := n.roster.member(from.raftID); !ok && len(n.contacts) >= maxContacts {
			return nil
		}
		c = &contact{nodeID: from.nodeID}
		n.contacts[from.raftID] = c
	}
	c.address, c.seen = cmp.Or(from.address, c.address), n.clock.now
	return c
}

func (n *Node) forgetStrangers() {
	for id, c := range n.contacts {
		if _, ok := n.roster.member(id); !ok && n.clock.now-c.seen > strangerTicks {
			delete(n.contacts, id)
		}
	}
	for id, p := range n.peers {
		if _, ok := n.known(id); !ok {
			p.stop()
			delete(n.peers, id)
		}
	}
}

// silence is for how many ticks of this node's leadership a member has sent nothing.
func (n *Node) silence(raftID uint64) int64 {
	if raftID == n.raftID {
		return 0
	}
	last := n.clock.leadingFrom
	if c := n.contacts[raftID]; c != nil {
		last = max(last, c.heard)
	}
	return n.clock.now - last
}

// known returns a member or a contact, at the address it last gave.
func (n *Node) known(raftID uint64) (member, bool) {
	m, ok := n.roster.member(raftID)
	if c := n.contacts[raftID]; c != nil {
		m.raftID, m.nodeID, m.address, ok = raftID, c.nodeID, cmp.Or(c.address, m.address), true
	}
	if ok {
		m.address = cmp.Or(m.address, n.configured(m.nodeID))
	}
	return m, ok
}

// routes lists the addresses to try for a node. Either configuration, its own or
// ours, may be the one that is out of date.
func (n *Node) routes(raftID uint64) []string {
	m, ok := n.known(raftID)
	if !ok {
		return nil
	}
	return slices.DeleteFunc(slices.Compact([]string{n.configured(m.nodeID), m.address}), func(a string) bool { return a == "" })
}

// configured returns where this node's configuration puts a node, or "".
func (n *Node) configured(id kafka.NodeID) string {
	for _, v := range n.opts.Group.Voters {
		if v.ID == id {
			return v.Address
		}
	}
	return ""
}

// named reports whether the configuration makes this node a voter.
func (n *Node) named() bool { return n.configured(n.opts.NodeID) != "" || n.search.foundAt != "" }

// address is where the others can reach this node, or "" if it cannot say.
func (n *Node) address() string {
	own := cmp.Or(n.configured(n.opts.NodeID), n.search.foundAt)
	if own == "" && n.search.finished == 0 {
		return "" // it may yet find itself among the configured addresses
	}
	for _, address := range []string{own, n.opts.Group.Address} {
		// ZooKeeper's files often give a node's own entry as 0.0.0.0.
		if host, _, _ := net.SplitHostPort(address); host != "" && !net.ParseIP(host).IsUnspecified() {
			return address
		}
	}
	return ""
}

func (n *Node) self() member {
	return member{raftID: n.raftID, nodeID: n.opts.NodeID, address: n.address(), voter: true}
}
