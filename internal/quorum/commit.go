package quorum

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-io/klamm/internal/kafka"
)

// waiter is a caller that waits, for as long as this node leads in a term, until
// an entry is applied or a read is confirmed.
type waiter struct {
	term  Term
	index uint64
	read  uint64 // zero for an entry, and once confirmed
	done  chan error
}

// Commit appends an entry, which must not be empty, if the node is active in that
// term. It returns once the entry is durable on a majority and applied here.
//
// After an error the entry may yet be committed, but only in a later term.
func (n *Node) Commit(term Term, entry []byte) error {
	return n.await(context.Background(), func(w *waiter) error {
		w.term, w.index = term, n.storage.lastIndex()+1
		if err := n.checkActive(term); err != nil {
			return err
		}
		return n.raft.Propose(entry)
	})
}

// Confirm returns once a majority has shown that, when it was called, no later
// leader than that of term could have committed anything. It writes nothing.
func (n *Node) Confirm(term Term) error {
	return n.await(context.Background(), func(w *waiter) error {
		n.lastRead++
		w.term, w.read = term, n.lastRead
		if err := n.checkActive(term); err != nil {
			return err
		}
		n.raft.ReadIndex(binary.BigEndian.AppendUint64(nil, w.read))
		return nil
	})
}

func (n *Node) checkActive(term Term) error {
	if s := n.status(); !s.Active || s.Term != term {
		return s.NotActive()
	}
	return nil
}

// await runs start on the node's goroutine, and waits for what it has set up.
func (n *Node) await(ctx context.Context, start func(*waiter) error) error {
	w := waiter{done: make(chan error, 1)}
	err := n.do(ctx, func() error {
		err := start(&w)
		if err == nil {
			n.waiters = append(n.waiters, w)
		}
		return err
	})
	if err != nil {
		return err
	}
	select {
	case err := <-w.done:
		return err
	case <-n.stopped:
		return n.stopError()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// settle does what Raft asks until it asks no more. Each round's state is durable
// before any of its messages leave.
func (n *Node) settle() error {
	rosterChanged := false
	for n.raft.HasReady() {
		ready := n.raft.Ready()
		start := time.Now()
		if err := n.storage.save(ready); err != nil {
			return err
		}
		if ready.MustSync {
			n.clock.lastSave = time.Since(start)
		}
		if !raft.IsEmptySnap(ready.Snapshot) {
			if err := n.restore(ready.Snapshot); err != nil {
				return err
			}
			n.logger().Info("installed a snapshot of the metadata", "index", n.applied)
		}
		dropped := n.send(ready.Messages)
		for _, entry := range ready.CommittedEntries {
			if err := n.apply(entry); err != nil {
				return fmt.Errorf("entry %d: %w", entry.GetIndex(), err)
			}
			rosterChanged = rosterChanged || entry.GetType() != raftpb.EntryNormal
		}
		for _, read := range ready.ReadStates {
			n.confirmed(binary.BigEndian.Uint64(read.RequestCtx))
		}
		n.raft.Advance(ready)
		for _, m := range dropped {
			n.report(m.GetTo(), m.GetType() == raftpb.MsgSnap, false)
		}
	}
	// A change of the roster goes into a snapshot at once. A new member refuses one
	// from before it joined, and a restart must not bring back voters that are gone.
	if n.applied > n.storage.snapshotIndex() && (rosterChanged || n.storage.wantsSnapshot(n.opts.SnapshotAfterBytes)) {
		if err := n.storage.compact(n.applied, n.roster, n.machine.Snapshot()); err != nil {
			return err
		}
	}
	n.publish()
	n.answerWaiters()
	return nil
}

func (n *Node) restore(snapshot *raftpb.Snapshot) error {
	r, state, err := decodeRoster(snapshot.GetData())
	if err == nil {
		n.roster, n.applied, n.appliedTerm = r, snapshot.GetMetadata().GetIndex(), snapshot.GetMetadata().GetTerm()
		err = n.machine.Restore(Index(n.applied), state)
	}
	if err != nil {
		return fmt.Errorf("snapshot: %w", err)
	}
	return nil
}

func (n *Node) apply(entry *raftpb.Entry) error {
	data := entry.GetData()
	if entry.GetType() != raftpb.EntryNormal {
		next, change, err := n.roster.after(entry)
		if err != nil {
			return err
		}
		n.raft.ApplyConfChange(change)
		n.roster, data = next, nil
	}
	n.applied, n.appliedTerm = entry.GetIndex(), entry.GetTerm()
	return n.machine.Apply(Index(n.applied), data)
}

func (n *Node) confirmed(read uint64) {
	for i := range n.waiters {
		if n.waiters[i].read == read {
			n.waiters[i].read = 0
		}
	}
}

func (n *Node) answerWaiters() {
	s := n.status()
	n.waiters = slices.DeleteFunc(n.waiters, func(w waiter) bool {
		switch {
		case s.Term == w.term && w.read == 0 && n.applied >= w.index:
			w.done <- nil
		case s.Term != w.term || !s.Leading:
			w.done <- kafka.Errorf(kerr.NotController, "node %d ceased to be the active controller, and cannot tell if the request took effect", n.opts.NodeID)
		default:
			return false
		}
		return true
	})
}
