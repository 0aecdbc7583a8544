package quorum

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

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

	opts Options
	// impatient ends a wait for space. It is nil until the node runs.
	impatient <-chan struct{}

	fs          vfs.FS
	path        string
	file        vfs.File
	header      header
	snapshotEnd int64
	state       *raftpb.HardState // the latest, whose commit index the file may lack
}

// Exists reports whether dir holds the log of a group.
func Exists(fsys vfs.FS, dir string) (bool, error) {
	entries, err := fsys.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	// A header alone is a node that has yet to find one.
	return slices.ContainsFunc(entries, func(e vfs.Entry) bool { return e.Name == FileName && e.Size != headerBytes }), err
}

func openStorage(opts Options) (*storage, error) {
	s := &storage{memory: raft.NewMemoryStorage(), opts: opts, fs: opts.FS, path: filepath.Join(opts.Dir, FileName)}
	if err := vfs.MkdirAll(s.fs, opts.Dir); err != nil {
		return nil, err
	}
	data, err := vfs.ReadFile(s.fs, s.path, maxFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		// The Raft id is drawn afresh with each file, so a node that has lost its
		// votes can never cast them again under the same name.
		s.header = header{nodeID: opts.NodeID, raftID: randomID()}
		return s, nil
	}
	if err == nil {
		// A killed process may have renamed the file into place and no more.
		err = s.fs.SyncDir(opts.Dir)
	}
	if err != nil {
		return nil, err
	}
	if err := s.load(data, opts); err != nil {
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

// formed reports whether the node has a group, and so a log.
func (s *storage) formed() bool { return s.state != nil }

// create starts the log as it started for the founders of a group. With no group
// it stores only the Raft id, which a founder may be about to count on.
func (s *storage) create(r *roster) error {
	if r == nil {
		if s.file != nil {
			return nil
		}
		s.header.syncedBytes = headerBytes
		return s.replaceFile(s.header.encode())
	}
	first := uint64(1)
	s.state = &raftpb.HardState{Term: &first, Commit: &first}
	snapshot := &raftpb.Snapshot{
		Metadata: &raftpb.SnapshotMetadata{Index: &first, Term: &first, ConfState: r.confState()},
		Data:     r.encode(),
	}
	return s.install(snapshot, nil)
}

// install replaces the whole log.
func (s *storage) install(snapshot *raftpb.Snapshot, entries []*raftpb.Entry) error {
	if err := s.rewrite(snapshot, entries); err != nil {
		return err
	}
	return s.remember(snapshot, entries)
}

func (s *storage) remember(snapshot *raftpb.Snapshot, entries []*raftpb.Entry) error {
	return errors.Join(s.memory.ApplySnapshot(snapshot), s.memory.Append(entries), s.memory.SetHardState(s.state))
}

func (s *storage) lastIndex() uint64 {
	last, _ := s.memory.LastIndex() // cannot fail in memory
	return last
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

func (s *storage) load(data []byte, opts Options) error {
	c, err := decodeFile(data)
	if err != nil {
		return err
	}
	if c.nodeID != opts.NodeID {
		return fmt.Errorf("it belongs to node %d, and this is node %d", c.nodeID, opts.NodeID)
	}
	if !validMembers([]member{{raftID: c.raftID, voter: true}}) {
		return corruptf("%x is not a Raft id", c.raftID)
	}
	if s.header = c.header; c.snapshot == nil {
		return nil
	}
	r, err := c.lastRoster()
	switch {
	case err != nil:
		return err
	case opts.ClusterID != "" && opts.ClusterID != r.clusterID:
		return fmt.Errorf("it belongs to cluster %s, and this node to cluster %s", r.clusterID, opts.ClusterID)
	case len(opts.Group.Voters) == 0 && !r.soleVoter(c.raftID):
		return errNotAlone
	}
	s.snapshotEnd, s.state = c.snapshotEnd, c.state
	return s.remember(c.snapshot, c.entries)
}

var errNotAlone = errors.New("it belongs to a cluster of several nodes, and this node is set up to run alone: name the voters in controller.quorum.voters")

// save makes durable what Raft needs to be. A commit index alone is not: Raft
// learns it again, and it goes out with the next write.
func (s *storage) save(ready raft.Ready) error {
	if !raft.IsEmptyHardState(ready.HardState) {
		s.state = ready.HardState
	}
	if !raft.IsEmptySnap(ready.Snapshot) {
		return s.install(ready.Snapshot, ready.Entries)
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
	return s.withRoom(func() error {
		if _, err := s.file.WriteAt(data, at); err != nil {
			return err
		}
		return s.file.Sync()
	})
}

func (s *storage) snapshotIndex() uint64 {
	first, _ := s.memory.FirstIndex() // cannot fail in memory
	return first - 1
}

// wantsSnapshot waits until the log outweighs the last snapshot, so that
// snapshots at most double what is written, however large the state.
func (s *storage) wantsSnapshot(minLogBytes int64) bool {
	return s.header.syncedBytes-s.snapshotEnd > max(minLogBytes, s.snapshotEnd)
}

// compact replaces the log up to and including index with a snapshot.
func (s *storage) compact(index uint64, r roster, machineState []byte) error {
	snapshot, err := s.memory.CreateSnapshot(index, r.confState(), append(r.encode(), machineState...))
	if err != nil {
		return err
	}
	if err := s.memory.Compact(index); err != nil {
		return err
	}
	var later []*raftpb.Entry
	if last := s.lastIndex(); last > index {
		if later, err = s.memory.Entries(index+1, last+1, math.MaxUint64); err != nil {
			return err
		}
	}
	return s.rewrite(snapshot, later)
}

func (s *storage) rewrite(snapshot *raftpb.Snapshot, entries []*raftpb.Entry) error {
	data, snapshotEnd, err := encodeFile(s.header, snapshot, entries, s.state)
	if err != nil {
		return err
	}
	s.header.syncedBytes, s.snapshotEnd = int64(len(data)), snapshotEnd
	return s.replaceFile(data)
}

func (s *storage) replaceFile(data []byte) error {
	// Not every system can rename over an open file.
	if err := s.close(); err != nil {
		return err
	}
	if err := s.withRoom(func() error { return vfs.ReplaceFile(s.fs, s.path, data) }); err != nil {
		return err
	}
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
