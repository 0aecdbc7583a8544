// Package quorum keeps the metadata log: etcd's Raft on storage of our own. The
// group has one member.
package quorum

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"

	"go.etcd.io/raft/v3"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/vfs"
)

const defaultSnapshotAfterBytes = 256 << 10

// Machine is the state that the log builds. An error from it stops the node.
type Machine interface {
	// Restore replaces the state with a snapshot's. A new log's is empty.
	Restore(snapshot []byte) error
	// Apply takes in the next committed entry.
	Apply(entry []byte) error
	// Snapshot returns the state as of the last entry applied.
	Snapshot() []byte
}

// Options says where a node keeps its log.
type Options struct {
	FS     vfs.FS
	Dir    string // made if it is missing; the caller keeps other processes out
	NodeID kafka.NodeID
	Logger *slog.Logger
	// SnapshotAfterBytes is the least log worth replacing with a snapshot. Zero
	// means 256 KiB.
	SnapshotAfterBytes int64
}

// Node is a member of the Raft group. It has no goroutine and no clock, since a
// lone member needs neither heartbeats nor timeouts: all its work, and every call
// to the machine, happens within its methods. It is not safe for concurrent use.
type Node struct {
	raft               *raft.RawNode
	storage            *storage
	machine            Machine
	snapshotAfterBytes int64
	applied            uint64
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
	if err := n.machine.Restore(snapshot.GetData()); err != nil {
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
func (n *Node) Commit(entry []byte) error {
	if n.err != nil {
		return n.err
	}
	err := n.raft.Propose(entry)
	if err == nil {
		err = n.settle()
	}
	if err != nil {
		n.err = logError(n.storage.path, err)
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
			if data := entry.GetData(); len(data) > 0 {
				if err := n.machine.Apply(data); err != nil {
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
