// Package quorum keeps the metadata log: etcd's Raft, with storage, transport and
// a way to form a group that are our own. docs/metadata.md describes them.
package quorum

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.etcd.io/raft/v3"

	"github.com/klamm-io/klamm/internal/kafka"
)

// Node is a member of the Raft group. It is safe for concurrent use.
//
// One goroutine runs Raft and calls the machine. It waits for the disk, and never
// for the network. While the group has no other member it sets no timer.
type Node struct {
	opts   Options
	raftID uint64

	// These belong to the goroutine in run.
	machine     Machine
	storage     *storage
	raft        *raft.RawNode // nil until the node has a group
	roster      roster        // as of the last entry applied
	applied     uint64
	appliedTerm uint64
	changeIndex uint64 // of the last change of the roster that this leader proposed
	waiters     []waiter
	lastRead    uint64
	clock       clock
	search      search
	contacts    map[uint64]*contact
	peers       map[uint64]*peer
	fault       error // why the node must stop

	published   atomic.Pointer[view]
	inbound     inbound
	warnings    warnings
	calls       chan func()
	ctx         context.Context // ends when the node stops
	halt        context.CancelFunc
	stopWaiting context.CancelFunc
	helpers     sync.WaitGroup // the goroutines that use the network
	stopped     chan struct{}
	failed      chan struct{}
	err         error // set before failed closes
	close       func() error
}

// view is what other goroutines may know of the node.
type view struct {
	Status
	group   uint64
	address string
	voters  []Voter
	changed chan struct{}
}

// Open recovers the log or starts one. A node that is configured to be the only
// voter is active when Open returns, and its machine has seen every entry that
// was ever acknowledged. Any other node goes on to look for its group.
func Open(opts Options, machine Machine) (*Node, error) {
	opts.SnapshotAfterBytes = cmp.Or(opts.SnapshotAfterBytes, defaultSnapshotAfterBytes)
	opts.Group.ElectionTimeout = cmp.Or(opts.Group.ElectionTimeout, defaultElectionTimeout)
	if len(opts.Group.Voters) > maxMembers {
		return nil, fmt.Errorf("%d voters are configured, and the limit is %d: use 1, 3 or 5", len(opts.Group.Voters), maxMembers)
	}
	s, err := openOrSetAside(opts, filepath.Join(opts.Dir, FileName))
	if err != nil {
		return nil, logError(filepath.Join(opts.Dir, FileName), err)
	}
	n := &Node{
		opts:     opts,
		raftID:   s.header.raftID,
		machine:  machine,
		storage:  s,
		clock:    newClock(opts.Group.ElectionTimeout),
		contacts: make(map[uint64]*contact),
		peers:    make(map[uint64]*peer),
		calls:    make(chan func()),
		stopped:  make(chan struct{}),
		failed:   make(chan struct{}),
	}
	n.ctx, n.halt = context.WithCancel(context.Background())
	n.publish()
	if err := n.start(); err != nil {
		n.halt()
		n.helpers.Wait()
		return nil, logError(s.path, errors.Join(err, s.close()))
	}
	patience, stopWaiting := context.WithCancel(n.ctx)
	s.impatient, n.stopWaiting = patience.Done(), stopWaiting
	n.close = sync.OnceValue(func() error {
		n.StopWaiting()
		n.handOver()
		n.Halt()
		return s.close()
	})
	go n.run()
	return n, nil
}

func logError(path string, err error) error { return fmt.Errorf("metadata log %s: %w", path, err) }

func (n *Node) logger() *slog.Logger { return n.opts.Logger }

// alone reports whether the configuration names no node but this one.
func (n *Node) alone() bool {
	return !slices.ContainsFunc(n.opts.Group.Voters, func(v Voter) bool { return v.ID != n.opts.NodeID })
}

func (n *Node) start() error {
	if !n.storage.formed() {
		if !n.alone() {
			return n.storage.create(nil)
		}
		if err := n.storage.create(newRoster([]member{n.self()}, cmp.Or(n.opts.ClusterID, n.opts.Group.FormattedID))); err != nil {
			return err
		}
	}
	if err := n.startRaft(); err != nil {
		return err
	}
	if !n.alone() || !n.roster.soleVoter(n.raftID) {
		if len(n.opts.Group.Voters) == 0 {
			return errNotAlone
		}
		return nil
	}
	if err := n.raft.Campaign(); err != nil {
		return err
	}
	return n.settle()
}

// startRaft replays the log. That comes before any election, so that the machine
// can refuse a log before we add to it.
func (n *Node) startRaft() error {
	snapshot, err := n.storage.memory.Snapshot()
	if err != nil {
		return err
	}
	if err := n.restore(snapshot); err != nil {
		return err
	}
	n.raft, err = raft.NewRawNode(&raft.Config{
		ID:                        n.raftID,
		Storage:                   n.storage.memory,
		Applied:                   n.applied,
		ElectionTick:              electionTicks,
		HeartbeatTick:             1,
		MaxSizePerMsg:             pieceBytes,
		MaxInflightMsgs:           maxQueuedMessages / 4,
		PreVote:                   true,
		CheckQuorum:               true,
		StepDownOnRemoval:         true,
		DisableProposalForwarding: true, // an entry is decided on the leader's state
		Logger:                    raftLogger{n.logger()},
	})
	if err != nil {
		return err
	}
	if err := n.settle(); err != nil {
		return err
	}
	n.campaignInTurn(raft.None)
	return nil
}

func (n *Node) run() {
	for n.ctx.Err() == nil {
		if n.upkeep(); n.fault != nil {
			n.err = n.fault
			close(n.failed)
			break
		}
		select {
		case call := <-n.calls:
			call()
		case <-n.clock.ticks():
			n.tick()
		case <-n.clock.campaign.C:
			n.campaign()
		case <-n.ctx.Done():
		}
	}
	n.halt()
	n.clock.stop()
	n.publish()
	n.helpers.Wait()
	close(n.stopped)
}

// upkeep follows every event. The next one so finds all entries stored, and all
// committed ones applied.
func (n *Node) upkeep() {
	for more := n.raft != nil; more && n.fault == nil; {
		if err := n.settle(); err != nil {
			n.failStorage(err)
			return
		}
		more = n.tendRoster()
	}
	if n.fault == nil {
		unsettled := n.unsettled()
		n.clock.run(unsettled || len(n.roster.members) > 1)
		n.planCampaign()
		if unsettled {
			n.askAround()
		}
	}
}

// failStorage stops the node for good: a sync that is tried again can report
// success for lost bytes.
func (n *Node) failStorage(err error) { n.fault = logError(n.storage.path, err) }

// post hands fn to the node's goroutine, and does not wait for it to finish.
func (n *Node) post(ctx context.Context, fn func()) error {
	select {
	case n.calls <- fn:
		return nil
	case <-n.ctx.Done():
		return n.stopError()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// do runs fn on the node's goroutine.
func (n *Node) do(ctx context.Context, fn func() error) error {
	done := make(chan error, 1)
	if err := n.post(ctx, func() { done <- fn() }); err != nil {
		return err
	}
	return <-done
}

func (n *Node) stopError() error {
	return cmp.Or(n.Err(), kafka.Errorf(kerr.NotController, "the controller has stopped"))
}

// Status returns the node's status, and a channel that closes when it changes.
func (n *Node) Status() (Status, <-chan struct{}) {
	v := n.published.Load()
	return v.Status, v.changed
}

// Voters returns those that the log names, as far as this node has applied it.
func (n *Node) Voters() []Voter { return slices.Clone(n.published.Load().voters) }

func (n *Node) status() Status { return n.published.Load().Status }

func (n *Node) publish() {
	next := view{Status: Status{ClusterID: n.roster.clusterID, Leader: kafka.NoNode}, group: n.roster.group, address: n.address()}
	if n.raft != nil && n.ctx.Err() == nil {
		s := n.raft.BasicStatus()
		next.Term, next.Leading = Term(s.GetTerm()), s.RaftState == raft.StateLeader
		next.Active = next.Leading && n.appliedTerm == s.GetTerm() && s.LeadTransferee == raft.None
		if leader, ok := n.known(s.Lead); ok {
			next.Leader, next.LeaderAddress = leader.nodeID, leader.address
		}
	}
	for _, m := range n.roster.voters() {
		m, _ = n.known(m.raftID)
		next.voters = append(next.voters, Voter{ID: m.nodeID, Address: m.address})
	}
	prev := n.published.Load()
	if prev != nil && prev.Status == next.Status {
		next.changed = prev.changed
		n.published.Store(&next)
		return
	}
	next.changed = make(chan struct{})
	n.published.Store(&next)
	if prev != nil {
		close(prev.changed)
		n.statusChanged(prev.Status, next.Status)
	}
}

// Failed is closed once the node has stopped by itself: its disk or its machine
// has failed, or the group has refused it.
func (n *Node) Failed() <-chan struct{} { return n.failed }

// Err returns why Failed is closed, or nil.
func (n *Node) Err() error {
	select {
	case <-n.failed:
		return n.err
	default:
		return nil
	}
}

// StopWaiting has a write that waits for space fail, and the node with it, now or later.
func (n *Node) StopWaiting() { n.stopWaiting() }

// Halt stops the node with no word to the others. It must still be closed.
func (n *Node) Halt() {
	n.halt()
	<-n.stopped
}

// Close hands leadership to another voter, stops the node and releases the file.
// It writes nothing of its own, so every start is a recovery.
func (n *Node) Close() error { return n.close() }
