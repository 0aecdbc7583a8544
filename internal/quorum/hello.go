package quorum

import (
	"context"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/wire"
)

// Rounds of hellos come on every tick at first, and then less often.
const (
	quickRounds    = 30
	slowRoundTicks = 10
)

// answer is the reply to a hello, in which a node says who it is. To the leader
// of its own group, a hello is also a request to be a member.
type answer struct {
	stamp
	// expects is set by a node with no group: the voters that it is configured with.
	expects []kafka.NodeID
	// The rest is set by a node that has one.
	founders      []member
	voters        int8
	leaderAddress string
	refusal       string
}

func (a answer) appendTo(buf []byte) []byte {
	buf = appendList(appendList(a.stamp.appendTo(buf), a.expects, appendNodeID), a.founders, appendMember)
	return kbin.AppendString(kbin.AppendString(kbin.AppendInt8(buf, a.voters), a.leaderAddress), a.refusal)
}

func decodeAnswer(body []byte) (answer, error) {
	in := &kbin.Reader{Src: body}
	a := answer{stamp: readStamp(in), expects: readList(in, readNodeID), founders: readList(in, readMember)}
	a.voters, a.leaderAddress, a.refusal = in.Int8(), in.String(), in.String()
	if !in.Ok() || a.group != 0 && !validMembers(a.founders) {
		return answer{}, errMalformed
	}
	return a, nil
}

func (n *Node) serveHello(ctx context.Context, _ *wire.Client, _ int16, body []byte) (wire.Reply, error) {
	in := &kbin.Reader{Src: body}
	sender := readStamp(in)
	if !in.Ok() || !validMembers([]member{{raftID: sender.from.raftID, voter: true}}) {
		return nil, errMalformed
	}
	var reply wire.Encoded
	// A node that has stopped sends an empty reply, which counts as none.
	_ = n.do(ctx, func() error {
		reply = n.answer(sender).appendTo(nil)
		return nil
	})
	return reply, nil
}

func (n *Node) answer(sender stamp) answer {
	a := answer{stamp: n.stamp()}
	if n.raft == nil {
		n.search.askedBy(sender.from.raftID)
		a.expects = n.expectedVoters()
		return a
	}
	a.founders, a.voters, a.leaderAddress = n.roster.founders, int8(len(n.roster.voters())), n.status().LeaderAddress
	if err := a.conflict(sender); err != nil {
		n.warn("refused a controller of another cluster", "address", sender.from.address, "cause", err)
	} else if sender.group == a.group && sender.from.raftID != n.raftID {
		a.refusal = n.consider(sender.from)
	}
	return a
}

// search is the state of a node's asking around, which goes on for as long as its
// place in the group is not what its configuration says.
type search struct {
	running  bool
	void     bool  // the running round must not be acted on
	due      int64 // the tick of the next round
	inARow   int
	finished int

	askers        map[uint64]bool
	foundAt       string         // the configured address at which this node answered itself
	voterIDs      []kafka.NodeID // at the configured addresses, when all last answered
	leaderAddress string
}

func (s *search) hurry() { s.due, s.inARow = 0, 0 }

// askedBy precedes telling a node that this one has no group. That node may found
// one on the strength of it, having been wiped since it founded another. An answer
// from its earlier life may still be on its way here, and must not be followed.
func (s *search) askedBy(raftID uint64) {
	if s.askers[raftID] {
		return
	}
	if s.askers == nil || len(s.askers) >= maxContacts {
		s.askers = make(map[uint64]bool)
	}
	s.askers[raftID], s.void = true, true
	s.hurry()
}

func (n *Node) unsettled() bool {
	if n.opts.Group.Dial == nil || n.alone() && n.roster.soleVoter(n.raftID) {
		return false
	}
	me, isMember := n.roster.member(n.raftID)
	address := n.address()
	switch {
	case !isMember, n.search.finished == 0, address != "" && address != me.address:
		return true
	case !me.voter && !slices.Contains(n.roster.removed, me.nodeID):
		return true
	case n.status().Leading:
		return len(n.roster.members)+len(n.roster.removed) < len(n.opts.Group.Voters)
	}
	// A node that was dropped from the group while away hears from no leader.
	leader := n.contacts[n.raft.BasicStatus().Lead]
	return n.clock.now > 2*electionTicks && (leader == nil || n.clock.now-leader.heard > 2*electionTicks)
}

// result is the outcome of one hello.
type result struct {
	answer
	address string
	err     error
}

// askAround starts a round if one is due. Its results begin with the configured
// voters', in their order.
func (n *Node) askAround() {
	s := &n.search
	if s.running || n.clock.now < s.due {
		return
	}
	s.running, s.void, s.due = true, false, n.clock.now+1
	if s.inARow++; s.inARow > quickRounds {
		s.due = n.clock.now + slowRoundTicks
	}
	var results []result
	for _, v := range n.opts.Group.Voters {
		results = append(results, result{address: v.Address})
	}
	for _, m := range append(n.roster.voters(), member{address: s.leaderAddress}) {
		if m.address != "" && !slices.ContainsFunc(results, func(r result) bool { return r.address == m.address }) {
			results = append(results, result{address: m.address})
		}
	}
	own := n.stamp()
	own.from.voter = n.named()
	request := own.appendTo(nil)
	n.helpers.Go(func() {
		var hellos sync.WaitGroup
		for i := range results {
			hellos.Go(func() { results[i].answer, results[i].err = n.hello(results[i].address, request) })
		}
		hellos.Wait()
		_ = n.post(n.ctx, func() { n.conclude(results) }) // fails only at a stop
	})
}

func (n *Node) hello(address string, request []byte) (answer, error) {
	ctx, cancel := context.WithTimeout(n.ctx, n.opts.Group.ElectionTimeout)
	defer cancel()
	conn, err := wire.Dial(ctx, n.opts.Group.Dial, address, clientID)
	if err != nil {
		return answer{}, err
	}
	defer conn.Close()
	reply, err := conn.Call(ctx, helloKey, 0, request)
	if err != nil {
		return answer{}, err
	}
	return decodeAnswer(reply)
}
