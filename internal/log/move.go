package log

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/vfs"
)

const (
	// A copy is synced whenever this much of it is not, which bounds the wait of
	// the writes that come during the switch.
	maxUnsyncedCopyBytes = 8 << 20
	maxUnsyncedCopyFiles = 24
	// maxSwitchBytes is how much may be left to copy while the log is locked.
	maxSwitchBytes  = 4 << 20
	copyBufferBytes = 256 << 10
)

// ErrMoveEnded means that a move was abandoned, or that its log was deleted.
var ErrMoveEnded = errors.New("the move has ended")

// Move is a copy of a log's files that grows in another store, to take the log's
// place. The log stays in use meanwhile. It is safe for concurrent use.
type Move struct {
	from      *Log
	to        *Store
	dir       string
	size, lag atomic.Int64

	// busy comes before the locks of logs, and guards the rest.
	busy  slowLock
	ended bool
	// copied has how much the copy holds of each of the log's files. For as long as
	// the log has this tag and no more repairs, they only grow.
	copied        map[*Handle]int64
	tag           logTag
	repairs       uint64
	unsynced      map[*Handle]struct{}
	unsyncedBytes int64
	buf           []byte
}

// piece is a part of one of the log's files.
type piece struct {
	file     *Handle
	from, to int64
	// summed says that the file is checked before use, and rebuilt if it falls short.
	summed bool
}

// BeginMove makes an empty copy of a log in this store. Once [Store.KeepMoves] has
// returned, the next start finds it among [Store.InterruptedMoves].
func (s *Store) BeginMove(l *Log) (*Move, error) {
	if err := cmp.Or(s.Err(), l.store.Err()); err != nil {
		return nil, err
	}
	if usage, err := s.FS.Usage(s.Dir); err == nil && usage.UsableBytes < l.Size() {
		return nil, kafka.Errorf(kerr.KafkaStorageError, "%s has %d bytes, and %s has room for %d", l.name, l.Size(), s.Dir, usage.UsableBytes)
	}
	m := &Move{
		from: l, to: s, dir: filepath.Join(s.Dir, futureName(l.id)), busy: newSlowLock(),
		copied: map[*Handle]int64{}, unsynced: map[*Handle]struct{}{},
	}
	if err := s.FS.Mkdir(m.dir); err != nil {
		return nil, kafka.Errorf(kerr.KafkaStorageError, "%v", err)
	}
	offsets := l.Offsets()
	m.lag.Store(int64(offsets.End - offsets.Start))
	return m, nil
}

// KeepMoves makes it durable which moves into the store have begun or been abandoned.
func (s *Store) KeepMoves() error {
	if err := s.insist(func() error { return s.FS.SyncDir(s.Dir) }); err != nil {
		return s.fail(err)
	}
	return nil
}

// Target returns the store that the log is moving to.
func (m *Move) Target() *Store { return m.to }

// Progress returns the bytes of segments that the copy has, and an estimate of
// how many offsets it lacks.
func (m *Move) Progress() (size, lag int64) { return m.size.Load(), m.lag.Load() }

// Abandon ends the move and deletes the copy, unless that has taken over.
func (m *Move) Abandon() error {
	m.busy.Lock()
	defer m.busy.Unlock()
	if m.ended {
		return nil
	}
	m.ended = true
	return m.to.discardCopy(m.from.id, m.dir)
}

// Step copies up to maxBytes, and reports whether that was all that the copy lacked.
func (m *Move) Step(maxBytes int64) (copied int64, caughtUp bool, err error) {
	m.busy.Lock()
	defer m.busy.Unlock()
	m.from.mu.Lock()
	todo, gone, err := m.survey()
	m.from.mu.Unlock()
	if err == nil {
		err = m.to.checkRoom()
	}
	if err == nil {
		err = m.removeCopies(gone)
	}
	if err != nil {
		return 0, false, err
	}
	caughtUp = true
	for _, p := range todo {
		if room := maxBytes - copied; p.to-p.from > room {
			p.to, caughtUp = p.from+room, false
		}
		if err := m.copyPiece(p); errors.Is(err, ErrGone) || m.from.cutSince(m.tag) {
			return copied, false, nil // the next step sees what has changed
		} else if err != nil {
			return copied, false, err
		}
		if copied += p.to - p.from; m.unsyncedBytes >= maxUnsyncedCopyBytes || len(m.unsynced) >= maxUnsyncedCopyFiles {
			return copied, false, m.syncCopies()
		}
		if !caughtUp {
			break
		}
	}
	return copied, caughtUp, nil
}

// survey returns what the copy lacks, and the files of which it must lose its
// copies first. The log's mutex is held.
func (m *Move) survey() (todo []piece, gone []*Handle, err error) {
	l := m.from
	if m.ended || l.closed {
		return nil, nil, ErrMoveEnded
	}
	if err := cmp.Or(l.store.Err(), m.to.Err()); err != nil {
		return nil, nil, err
	}
	left, valid := maps.Clone(m.copied), m.copied
	if l.tag != m.tag || l.repairs != m.repairs {
		m.tag, m.repairs, valid = l.tag, l.repairs, nil
	}
	var size, lag int64
	for i, seg := range l.segments {
		for j, h := range seg.existingFiles() {
			want := seg.fileSizes()[j]
			have, begun := valid[h]
			if begun {
				delete(left, h)
			}
			if !begun || have < want {
				todo = append(todo, piece{file: h, from: have, to: want, summed: h == &seg.aborted.file})
			}
		}
		have := valid[&seg.data]
		if size += have; have < seg.size {
			lag += max(1, int64(float64(l.segmentEnd(i)-max(seg.base, l.start))*float64(seg.size-have)/float64(seg.size)))
		}
	}
	m.size.Store(size)
	m.lag.Store(lag)
	return todo, slices.Collect(maps.Keys(left)), nil
}

// fileSizes returns what the segment has written to each of its files.
func (s *segment) fileSizes() [4]int64 {
	return [...]int64{s.size, s.offsets.written * offsetEntryBytes, s.times.written * timeEntryBytes, s.aborted.size()}
}

func (m *Move) pathOf(h *Handle) string { return filepath.Join(m.dir, filepath.Base(h.path)) }

func (m *Move) removeCopies(files []*Handle) error {
	for _, h := range files {
		delete(m.copied, h)
		delete(m.unsynced, h)
		if err := m.to.FS.Remove(m.pathOf(h)); err != nil {
			return err
		}
	}
	return nil
}

func (m *Move) copyPiece(p piece) error {
	target, err := openOrCreate(m.to.FS)(m.pathOf(p.file))
	if err != nil {
		return err
	}
	defer closeQuietly(target)
	if m.buf == nil {
		m.buf = make([]byte, copyBufferBytes)
	}
	m.copied[p.file], m.unsynced[p.file] = p.from, struct{}{}
	return p.file.use(func(source vfs.File) error {
		n, err := io.CopyBuffer(io.NewOffsetWriter(target, p.from), io.NewSectionReader(source, p.from, p.to-p.from), m.buf)
		if err == nil && p.from+n < p.to && !p.summed {
			err = fmt.Errorf("%s ends after %d bytes, and should have %d", p.file.path, p.from+n, p.to)
		}
		if err == nil {
			m.copied[p.file], m.unsyncedBytes = p.to, m.unsyncedBytes+n
		}
		return err
	})
}

func (m *Move) syncCopies() error {
	files := slices.Collect(maps.Keys(m.unsynced))
	clear(m.unsynced)
	m.unsyncedBytes = 0
	err := inParallel(len(files), func(i int) error {
		return m.to.insist(func() error { return syncPath(m.to.FS, m.pathOf(files[i])) })
	})
	if err != nil {
		return m.to.fail(err)
	}
	return nil
}

// Switch puts the copy in the log's place, unless it has fallen behind, and
// reports whether it did. Nothing may truncate or configure the log meanwhile, and
// whoever appends to it holds writers. With that held, replace is given the new
// log, which takes appends at once. They become stable only when the old log is
// gone for good, so at any moment each log that a crash can leave has all that is
// stable.
//
// After an error beside true, one of the two stores is offline.
func (m *Move) Switch(writers sync.Locker, replace func(*Log)) (switched bool, err error) {
	m.busy.Lock()
	defer m.busy.Unlock()
	if m.ended {
		return false, ErrMoveEnded
	}
	if err := m.prepareSwitch(); err != nil {
		return false, err
	}
	// This also holds back the checkpoint that would free the old log's part of the journal.
	m.from.slow.Lock()
	defer m.from.slow.Unlock()
	writers.Lock()
	fresh, err := m.takeOver()
	if fresh == nil {
		writers.Unlock()
		return false, err
	}
	m.ended = true
	tag, end := fresh.tag, fresh.end
	m.from.onStable.Store(nil)
	fresh.slow.Lock()
	m.to.mu.Lock()
	m.to.logs[fresh.id] = fresh
	m.to.mu.Unlock()
	replace(fresh)
	writers.Unlock()

	if err = fresh.settleIn(); err != nil {
		end = 0
	} else {
		err = m.from.leave()
	}
	fresh.slow.Unlock()
	fresh.markStable(tag, end)
	return true, err
}

// prepareSwitch does what can be done before writes have to wait.
func (m *Move) prepareSwitch() error {
	s, id := m.to, m.from.id
	if err := vfs.ReplaceFile(s.FS, filepath.Join(m.dir, incomingName), []byte(topicIDText(id.Topic))); err != nil {
		return err
	}
	home := filepath.Join(s.Dir, m.from.name.String())
	if _, err := s.FS.List(home); !errors.Is(err, fs.ErrNotExist) {
		if err := s.clearAway(home); err != nil {
			return err
		}
	}
	return m.syncCopies()
}

// takeOver completes the copy and returns it as a log, or nil if it lacks too much.
func (m *Move) takeOver() (*Log, error) {
	l := m.from
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, seg := range l.segments {
		if err := seg.flushIndexes(); err != nil && !l.closed {
			return nil, err
		}
	}
	tag, repairs := m.tag, m.repairs
	todo, gone, err := m.survey()
	var lacking int64
	for _, p := range todo {
		lacking += p.to - p.from
	}
	if err != nil || len(gone) > 0 || lacking > maxSwitchBytes {
		m.tag, m.repairs = tag, repairs // the next step must see a truncation too
		return nil, err
	}
	for _, p := range todo {
		if err := m.copyPiece(p); err != nil {
			return nil, err
		}
	}
	fresh, err := m.to.restoreLog(l.id, l.snapshot().state)
	if err == nil {
		err = m.to.FS.Rename(m.dir, fresh.dir)
	}
	if err != nil {
		return nil, err
	}
	m.inherit(fresh)
	return fresh, nil
}

// inherit gives the new log what the old one has beyond its stored state.
func (m *Move) inherit(fresh *Log) {
	l := m.from
	fresh.tag, fresh.config, fresh.stable = logTag(m.to.nextTag.Add(1)), l.config, l.stable
	// The first append must sync its segment, and so waits for the slow lock.
	fresh.caching, fresh.cached, fresh.newNames = false, true, true
	// No later guard may have the token of one that the old store gave out.
	if given, ours := l.store.nextGuard.Load(), m.to.nextGuard.Load(); given > ours {
		m.to.nextGuard.Add(given - ours)
	}
	fresh.discards.Store(l.discards.Load())
	fresh.syncTo, fresh.guards, l.guards = l.syncTo, l.guards, nil
	for i, seg := range fresh.segments {
		old := l.segments[i]
		seg.aborted.exists = old.aborted.exists
		for j, flag := range [...]*bool{&seg.unsynced, &seg.offsets.unsynced, &seg.times.unsynced, &seg.aborted.unsynced} {
			_, *flag = m.unsynced[old.allFiles()[j]]
		}
	}
}

// settleIn makes a log that has moved here durable. The slow lock is held.
func (l *Log) settleIn() error {
	// A directory that names its topic may be taken for the partition, so it must be whole by then.
	if err := l.syncFiles(true); err != nil {
		return err
	}
	if err := l.store.FS.Rename(filepath.Join(l.dir, incomingName), filepath.Join(l.dir, topicIDName)); err != nil {
		return l.store.fail(err)
	}
	l.mu.Lock()
	l.newDir = true
	l.mu.Unlock()
	return l.save()
}

// leave deletes a log that has moved away. The slow lock is held.
func (l *Log) leave() error {
	s := l.store
	l.retire()
	s.mu.Lock()
	delete(s.logs, l.id)
	s.mu.Unlock()
	path := filepath.Join(s.Dir, l.trashName())
	err := s.insist(func() error { return s.FS.Rename(l.dir, path) })
	if err == nil {
		err = s.insist(func() error { return s.FS.SyncDir(s.Dir) })
	}
	if err != nil {
		return s.fail(err)
	}
	if err := s.commit([]update{removal(l)}, 0); err != nil {
		return err
	}
	s.sweep(path)
	return nil
}
