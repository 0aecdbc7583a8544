// Package quorum keeps the metadata log: etcd's Raft on storage of our own. The
// group has one member.
package quorum

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"

	"go.etcd.io/raft/v3"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/wire"
)

// Node is a member of the Raft group. It has no goroutine and no clock, since a
// lone member needs neither heartbeats nor timeouts: all its work, and every call
// to the machine, happens within its methods. It is not safe for concurrent use.
type Node struct {
	raft               *raft.RawNode
	storage            *storage
	machine            Machine
	snapshotAfterBytes int64
	applied            uint64
	status             Status
	failed             chan struct{}
	err                error // why the node has stopped
}

// Open recovers or founds the log. When it returns the node leads the group, and
// the machine has seen every entry that was ever acknowledged.
func Open(opts Options, machine Machine) (*Node, error) {
	s, err := openStorage(opts)
	if err != nil {
		return nil, logError(filepath.Join(opts.Dir, FileName), err)
	}
	n := &Node{storage: s, machine: machine, snapshotAfterBytes: cmp.Or(opts.SnapshotAfterBytes, defaultSnapshotAfterBytes)}
	n.failed, n.status = make(chan struct{}), Status{ClusterID: cmp.Or(opts.ClusterID, kafka.RandomID()), Leader: opts.NodeID, Leading: true, Active: true}
	if err := n.start(opts.Logger); err != nil {
		return nil, logError(s.path, errors.Join(err, s.close()))
	}
	return n, nil
}

func logError(path string, err error) error { return fmt.Errorf("metadata log %s: %w", path, err) }

func (n *Node) start(logger *slog.Logger) error {
	snapshot, err := n.storage.memory.Snapshot()
	if err != nil {
		return err
	}
	if err := n.machine.Restore(Index(snapshot.GetMetadata().GetIndex()), snapshot.GetData()); err != nil {
		return fmt.Errorf("snapshot: %w", err)
	}
	n.applied = snapshot.GetMetadata().GetIndex()
	n.raft, err = raft.NewRawNode(&raft.Config{
		ID:                        n.storage.header.raftID,
		Storage:                   n.storage.memory,
		Applied:                   n.applied,
		ElectionTick:              10,
		HeartbeatTick:             1,
		MaxSizePerMsg:             1 << 20,
		MaxInflightMsgs:           64,
		PreVote:                   true,
		CheckQuorum:               true,
		DisableProposalForwarding: true, // an entry is decided on the leader's state
		Logger:                    raftLogger{logger},
	})
	if err != nil {
		return err
	}
	// Replay comes first, so that the machine can refuse a log before we add to it.
	if err := n.settle(); err != nil {
		return err
	}
	if err := n.raft.Campaign(); err != nil {
		return err
	}
	return n.settle()
}

// Commit appends an entry, which must not be empty, and returns once it is
// durable and the machine has applied it.
//
// After an error the entry may or may not be in the log, and the node refuses
// all later ones: a sync that is tried again can report success for lost bytes.
func (n *Node) Commit(_ Term, entry []byte) error {
	if n.err != nil {
		return n.err
	}
	err := n.raft.Propose(entry)
	if err == nil {
		err = n.settle()
	}
	if err != nil {
		n.err = logError(n.storage.path, err)
		close(n.failed)
	}
	return n.err
}

// settle does what Raft asks until it asks no more.
func (n *Node) settle() error {
	for n.raft.HasReady() {
		ready := n.raft.Ready()
		if err := n.storage.save(ready); err != nil {
			return err
		}
		for _, entry := range ready.CommittedEntries {
			// Each new leader appends an empty entry of Raft's own.
			if data := entry.GetData(); true {
				if err := n.machine.Apply(Index(entry.GetIndex()), data); err != nil {
					return fmt.Errorf("entry %d: %w", entry.GetIndex(), err)
				}
			}
			n.applied = entry.GetIndex()
		}
		n.raft.Advance(ready)
	}
	if n.storage.wantsSnapshot(n.snapshotAfterBytes) {
		return n.storage.compact(n.applied, n.machine.Snapshot())
	}
	return nil
}

// Close releases the file. It writes nothing, so every start is a recovery.
func (n *Node) Close() error {
	if n.err == nil {
		n.err = logError(n.storage.path, errors.New("closed"))
	}
	return n.storage.close()
}

func (n *Node) Status() (Status, <-chan struct{}) { return n.status, nil }
func (n *Node) Confirm(Term) error                { return nil }
func (n *Node) APIs() []wire.API                  { return nil }
func (n *Node) Halt()                             {}
func (n *Node) Failed() <-chan struct{}           { return n.failed }
func (n *Node) Err() error {
	select {
	case <-n.failed:
		return n.err
	default:
		return nil
	}
}
func (n *Node) Describe(context.Context) (Description, error)                { return Description{}, errNotAlone }
func (n *Node) AddVoter(context.Context, kafka.NodeID) error                 { return errNotAlone }
func (n *Node) RemoveVoter(context.Context, kafka.NodeID, DirectoryID) error { return errNotAlone }
