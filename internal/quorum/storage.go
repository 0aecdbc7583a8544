package quorum

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/vfs"
)

// FileName is the one file that a node keeps in its directory.
const FileName = "metadata.raft"

// maxFileBytes is several times what the controller's limits let a file reach.
const maxFileBytes = 1 << 30

// storage keeps Raft's state in memory, where Raft reads it, and in one file: a
// snapshot and the log that follows it. With one file, replacing both is a
// single rename, and no crash can leave them at odds.
//
// After any error the file's state is unknown, and only close may be called.
type storage struct {
	memory *raft.MemoryStorage

	fs          vfs.FS
	path        string
	file        vfs.File
	header      header
	snapshotEnd int64
	state       *raftpb.HardState // the latest, whose commit index the file may lack
}

func openStorage(opts Options) (*storage, error) {
	s := &storage{memory: raft.NewMemoryStorage(), fs: opts.FS, path: filepath.Join(opts.Dir, FileName)}
	if err := vfs.MkdirAll(s.fs, opts.Dir); err != nil {
		return nil, err
	}
	data, err := vfs.ReadFile(s.fs, s.path, maxFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		if data, err = newFile(opts.NodeID); err == nil {
			err = vfs.ReplaceFile(s.fs, s.path, data)
		}
	} else if err == nil {
		// A killed process may have renamed the file into place and no more.
		err = s.fs.SyncDir(opts.Dir)
	}
	if err != nil {
		return nil, err
	}
	if err := s.load(data, opts.NodeID); err != nil {
		return nil, err
	}
	if s.file, err = s.fs.Open(s.path); err != nil {
		return nil, err
	}
	if torn := int64(len(data)) - s.header.syncedBytes; torn > 0 {
		opts.Logger.Info("cutting an unfinished write from the metadata log", "file", s.path, "bytes", torn)
		if err := s.file.Truncate(s.header.syncedBytes); err != nil {
			return nil, errors.Join(err, s.close())
		}
	}
	return s, nil
}

// newFile founds a group of one. The Raft id is drawn afresh with each file, so
// a node that has lost its votes can never cast them again under the same name.
func newFile(node kafka.NodeID) ([]byte, error) {
	h := header{nodeID: node, raftID: 1 + rand.Uint64N(1<<63)}
	first := uint64(1)
	snapshot := &raftpb.Snapshot{Metadata: &raftpb.SnapshotMetadata{
		Index: &first, Term: &first, ConfState: &raftpb.ConfState{Voters: []uint64{h.raftID}},
	}}
	data, _, err := encodeFile(h, snapshot, nil, &raftpb.HardState{Term: &first, Commit: &first})
	return data, err
}

func encodeFile(h header, snapshot *raftpb.Snapshot, entries []*raftpb.Entry, state *raftpb.HardState) (data []byte, snapshotEnd int64, err error) {
	if data, err = appendFrame(make([]byte, headerBytes), frameSnapshot, snapshot); err != nil {
		return nil, 0, err
	}
	snapshotEnd = int64(len(data))
	if data, err = appendUpdate(data, entries, state); err != nil {
		return nil, 0, err
	}
	h.syncedBytes = int64(len(data))
	copy(data, h.encode())
	return data, snapshotEnd, nil
}

func (s *storage) load(data []byte, node kafka.NodeID) error {
	c, err := decodeFile(data)
	if err != nil {
		return err
	}
	if c.nodeID != node {
		return fmt.Errorf("it belongs to node %d, and this is node %d", c.nodeID, node)
	}
	alone := &raftpb.ConfState{Voters: []uint64{c.raftID}}
	members := raftpb.EnsureConfState(c.snapshot.GetMetadata().GetConfState())
	if c.raftID == raft.None || raft.IsLocalMsgTarget(c.raftID) || raftpb.EnsureConfState(alone).Equivalent(members) != nil {
		return errNotAlone
	}
	for _, entry := range c.entries {
		if entry.GetType() != raftpb.EntryNormal {
			return errNotAlone
		}
	}
	s.header, s.snapshotEnd, s.state = c.header, c.snapshotEnd, c.state
	return errors.Join(s.memory.ApplySnapshot(c.snapshot), s.memory.Append(c.entries), s.memory.SetHardState(c.state))
}

var errNotAlone = errors.New("it belongs to a cluster of several nodes, which this Klamm cannot join: run the release that wrote it or a later one")

// save makes durable what Raft needs to be. A commit index alone is not: Raft
// learns it again, and it goes out with the next write.
func (s *storage) save(ready raft.Ready) error {
	if !raft.IsEmptyHardState(ready.HardState) {
		s.state = ready.HardState
	}
	if ready.MustSync {
		frames, err := appendUpdate(nil, ready.Entries, s.state)
		if err != nil {
			return err
		}
		if err := s.writeAndSync(frames, s.header.syncedBytes); err != nil {
			return err
		}
		s.header.syncedBytes += int64(len(frames))
		if err := s.writeAndSync(s.header.encode(), 0); err != nil {
			return err
		}
	}
	return errors.Join(s.memory.Append(ready.Entries), s.memory.SetHardState(s.state))
}

func (s *storage) writeAndSync(data []byte, at int64) error {
	if _, err := s.file.WriteAt(data, at); err != nil {
		return err
	}
	return s.file.Sync()
}

// wantsSnapshot waits until the log outweighs the last snapshot, so that
// snapshots at most double what is written, however large the state.
func (s *storage) wantsSnapshot(minLogBytes int64) bool {
	return s.header.syncedBytes-s.snapshotEnd > max(minLogBytes, s.snapshotEnd)
}

// compact replaces the log up to and including index with a snapshot.
func (s *storage) compact(index uint64, machineState []byte) error {
	snapshot, err := s.memory.CreateSnapshot(index, nil, machineState)
	if err != nil {
		return err
	}
	if err := s.memory.Compact(index); err != nil {
		return err
	}
	var later []*raftpb.Entry
	last, err := s.memory.LastIndex()
	if err == nil && last > index {
		later, err = s.memory.Entries(index+1, last+1, maxFileBytes)
	}
	if err != nil {
		return err
	}
	data, snapshotEnd, err := encodeFile(s.header, snapshot, later, s.state)
	if err != nil {
		return err
	}
	// Not every system can rename over an open file.
	if err := s.close(); err != nil {
		return err
	}
	if err := vfs.ReplaceFile(s.fs, s.path, data); err != nil {
		return err
	}
	s.header.syncedBytes, s.snapshotEnd = int64(len(data)), snapshotEnd
	file, err := s.fs.Open(s.path)
	if err == nil {
		s.file = file
	}
	return err
}

func (s *storage) close() error {
	file := s.file
	if s.file = nil; file == nil {
		return nil
	}
	return file.Close()
}
