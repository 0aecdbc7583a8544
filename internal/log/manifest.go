package log

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/vfs"
)

const (
	manifestName = "klamm.manifest"
	// formatVersion covers the manifest, the journal and the layout of the logs.
	formatVersion    = 1
	maxManifestBytes = 4 << 30
	// The manifest is written anew once it is this much over twice its content.
	manifestSlackBytes = 256 << 10
)

// manifest is the record of which logs the store has, and of each one's state at
// its last checkpoint. Its first frame lists all logs, and each later one those
// that changed.
type manifest struct {
	fs   vfs.FS
	path string

	lock       slowLock
	file       vfs.File
	size       int64
	journal    journalMark
	states     map[kafka.PartitionID][]byte
	stateBytes int64
}

// update is a log's state for the manifest. No state removes the log.
type update struct {
	log *Log
	// revision orders one log's updates: a checkpoint's may be overtaken.
	revision uint64
	state    []byte
	caching  bool // as the state says
}

// removal is the update that no other follows.
func removal(l *Log) update { return update{log: l, revision: math.MaxUint64} }

// readManifest reads a store's manifest, which is empty if there is none. It
// reports whether the file ends in a frame that is not whole.
func readManifest(fsys vfs.FS, dir string) (m *manifest, torn bool, err error) {
	m = &manifest{fs: fsys, path: filepath.Join(dir, manifestName), lock: newSlowLock(), states: map[kafka.PartitionID][]byte{}}
	data, err := vfs.ReadFile(fsys, m.path, maxManifestBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return m, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	for at := 0; at == 0 || at < len(data); {
		payload, ok := openFrame(data[at:], int64(at), 0)
		if !ok {
			next := min(at+frameAlignBytes, len(data))
			// The first frame is renamed into place, so it cannot be torn.
			_, followed := findFrame(data[next:], int64(next), 0)
			if followed || at == 0 || frameHasRotted(data[at:], int64(at), 0, hasNoHole) {
				return nil, false, m.damaged(fmt.Errorf("bad checksum at byte %d", at))
			}
			return m, true, nil
		}
		if err := m.applyFrame(payload); err != nil {
			return nil, false, err
		}
		at += frameBytes(len(payload))
	}
	return m, false, nil
}

// hasNoHole reports whether a payload lacks the zeros of a sector that was never
// written. No state has so many in a row. The last sector may hold fewer, which then
// show in a last state that cannot be read.
func hasNoHole(payload []byte) bool {
	const headBytes = 2 + 3*8
	r := kbin.Reader{Src: payload}
	var id kafka.PartitionID
	var state []byte
	for r.Span(headBytes); len(r.Src) > 0; {
		id, state = kafka.PartitionID{Topic: r.Uuid(), Index: r.Int32()}, r.NullableBytes()
	}
	if state != nil {
		if _, err := new(Store).restoreLog(id, state); err != nil {
			return false
		}
	}
	return r.Ok() && !bytes.Contains(payload, make([]byte, 32))
}

func (m *manifest) damaged(cause error) error {
	return &damageError{path: m.path, cause: cause}
}

func (m *manifest) applyFrame(payload []byte) error {
	r := kbin.Reader{Src: payload}
	if version := r.Int16(); version != formatVersion {
		return fmt.Errorf("%s has format version %d, and this Klamm reads version %d: run a later release", m.path, version, formatVersion)
	}
	m.journal = journalMark{salt: uint64(r.Int64()), size: r.Int64(), start: r.Int64()}
	for len(r.Src) > 0 {
		m.set(kafka.PartitionID{Topic: r.Uuid(), Index: r.Int32()}, r.NullableBytes())
	}
	if !r.Ok() || m.journal.size < 4*frameAlignBytes || m.journal.start < 0 {
		return m.damaged(errors.New("a malformed frame"))
	}
	return nil
}

func (m *manifest) set(id kafka.PartitionID, state []byte) {
	m.stateBytes += int64(len(state) - len(m.states[id]))
	if state == nil {
		delete(m.states, id)
	} else {
		m.states[id] = state
	}
}

func (m *manifest) startFrame() []byte {
	frame := kbin.AppendInt16(newFrame(nil), formatVersion)
	frame = kbin.AppendInt64(frame, int64(m.journal.salt))
	frame = kbin.AppendInt64(frame, m.journal.size)
	return kbin.AppendInt64(frame, m.journal.start)
}

func appendState(frame []byte, id kafka.PartitionID, state []byte) []byte {
	return kbin.AppendNullableBytes(kbin.AppendInt32(kbin.AppendUuid(frame, id.Topic), id.Index), state)
}

// commit makes updates durable, and the news that the journal is covered up to
// journalStart if that is further than before.
func (s *Store) commit(updates []update, journalStart int64) error {
	return s.commitJournal(updates, journalMark{start: journalStart})
}

// commitJournal is commit for news of the journal's size too.
func (s *Store) commitJournal(updates []update, news journalMark) error {
	m := s.manifest
	// Those who wait for the lock together share a frame, and so a sync.
	s.mu.Lock()
	s.updates = append(s.updates, updates...)
	s.mu.Unlock()
	m.lock.Lock()
	defer m.lock.Unlock()
	s.mu.Lock()
	updates, s.updates = s.updates, nil
	s.mu.Unlock()
	if err := s.Err(); err != nil || len(updates) == 0 && news.start <= m.journal.start && news.size <= m.journal.size && m.file != nil {
		return err
	}
	m.journal.start, m.journal.size = max(m.journal.start, news.start), max(m.journal.size, news.size)
	frame := m.startFrame()
	for _, u := range updates {
		if u.revision > u.log.savedRevision {
			u.log.savedRevision = u.revision
			m.set(u.log.id, u.state)
			frame = appendState(frame, u.log.id, u.state)
		}
	}
	err := s.insist(func() error {
		if m.file == nil || m.size+int64(len(frame)) > 2*m.stateBytes+manifestSlackBytes {
			return m.rewrite()
		}
		return m.append(frame)
	})
	if err != nil {
		return s.fail(err)
	}
	return nil
}

func (m *manifest) append(frame []byte) error {
	frame = sealFrame(frame, m.size, 0)
	if _, err := m.file.WriteAt(frame, m.size); err != nil {
		return err
	}
	m.size += int64(len(frame))
	return m.file.Sync()
}

func (m *manifest) rewrite() (err error) {
	frame := m.startFrame()
	for id, state := range m.states {
		frame = appendState(frame, id, state)
	}
	if len(frame) > maxManifestBytes/3 {
		return fmt.Errorf("%s would pass its limit of %d bytes", m.path, maxManifestBytes/3)
	}
	frame = sealFrame(frame, 0, 0)
	if err := errors.Join(m.close(), vfs.ReplaceFile(m.fs, m.path, frame)); err != nil {
		return err
	}
	m.size = int64(len(frame))
	m.file, err = m.fs.Open(m.path)
	return err
}

func (m *manifest) close() error {
	file := m.file
	if m.file = nil; file == nil {
		return nil
	}
	return file.Close()
}
