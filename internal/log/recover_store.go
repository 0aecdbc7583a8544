package log

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/klamm-io/klamm/internal/vfs"
)

// recover rebuilds the store from its manifest, its journal and the segments'
// bytes that follow the last checkpoint. It ends with all of that durable, since
// after a kill it is only in the page cache, and with an empty journal.
func (s *Store) recover() error {
	if err := s.openVolume(); err != nil {
		return err
	}
	m, torn, err := s.readSoundManifest()
	if err != nil {
		return err
	}
	if torn {
		s.Logger.Warn("the last checkpoint is incomplete, so recovery starts from the one before", "dir", s.Dir)
	}
	// Recovery acts on what the manifest says, so that must not be lost later.
	if m.journal.salt != 0 {
		if err := errors.Join(syncPath(s.FS, m.path), s.FS.SyncDir(s.Dir)); err != nil {
			return err
		}
	}
	s.manifest = m
	s.dropReserve() // the disk may be full
	recoveries, err := s.restoreLogs()
	if err != nil {
		return err
	}
	if err := s.replay(recoveries); err != nil {
		return err
	}

	updates := make([]update, len(recoveries))
	err = inParallel(len(recoveries), func(i int) (err error) {
		if updates[i], err = recoveries[i].run(); err != nil {
			err = fmt.Errorf("recover %s: %w", recoveries[i].dir, err)
		}
		return err
	})
	if err != nil {
		return err
	}
	var written []*Log
	for _, r := range recoveries {
		if r.end > 0 {
			written = append(written, r.Log)
		}
	}
	if err := s.syncMany(written); err != nil {
		return err
	}
	if s.journal, err = createJournal(s.FS, s.Dir, s.JournalBytes); err != nil {
		return err
	}
	// The journal's name must be durable before the manifest that relies on it.
	if err := s.FS.SyncDir(s.Dir); err != nil {
		return err
	}
	m.journal = s.journal.markAt(0)
	return s.commit(updates, 0)
}

// restoreLogs makes a log of each state in the manifest.
func (s *Store) restoreLogs() ([]*recovery, error) {
	entries, err := s.FS.List(s.Dir)
	if err != nil {
		return nil, err
	}
	s.followRenames(entries)
	present := map[string]bool{}
	for _, e := range entries {
		present[e.Name] = true
		if e.IsLink && e.IsDir {
			s.hasLinks.Store(true)
		}
		if tag, ok := parseTrashName(e.Name); ok {
			s.nextTag.Store(max(s.nextTag.Load(), uint64(tag)))
			s.trash = append(s.trash, filepath.Join(s.Dir, e.Name))
		}
	}
	var recoveries []*recovery
	for id, state := range s.manifest.states {
		l, err := s.restoreLog(id, state)
		if err != nil {
			return nil, fmt.Errorf("%w: move it away, and the next start rebuilds it from the segments", s.manifest.damaged(err))
		}
		if !present[l.name.String()] {
			if present[l.trashName()] {
				s.manifest.set(id, nil) // its deletion was cut short
				continue
			}
			if err := s.FS.Mkdir(l.dir); err != nil {
				return nil, err
			}
		}
		s.logs[id] = l
		s.nextTag.Store(max(s.nextTag.Load(), uint64(l.tag)))
		recoveries = append(recoveries, &recovery{Log: l, checkpointEnd: l.end, syncedEnd: l.end})
	}
	return recoveries, nil
}

// replay writes the journal's batches into their segments again.
func (s *Store) replay(recoveries []*recovery) error {
	mark, path := s.manifest.journal, filepath.Join(s.Dir, journalName)
	if mark.salt == 0 {
		// With no manifest, a journal is either unused or impossible to read.
		return nil
	}
	file, err := s.FS.Open(path)
	if err != nil {
		return fmt.Errorf("%w: acknowledged records may be only in the journal; "+
			"to start without them, move %s away", err, s.manifest.path)
	}
	defer closeQuietly(file)

	byTag := make(map[logTag]*recovery, len(recoveries))
	for _, r := range recoveries {
		byTag[r.tag] = r
	}
	writes := newReplayWrites(s.Files)
	defer writes.close()
	damaged, err := replayJournal(file, mark, func(e journalEntry) error {
		r := byTag[e.tag]
		if r == nil || e.batch.LastOffset() < r.checkpointEnd {
			return nil
		}
		// A batch enters the journal only if all before it is durable or there too.
		r.syncedEnd = max(r.syncedEnd, e.batch.LastOffset()+1)
		return writes.add(r.dir, e)
	})
	if err == nil {
		err = writes.flush()
	}
	if err != nil || !damaged {
		return err
	}
	for _, r := range recoveries {
		r.caching = true // for the same effect: any log may lack its last records
	}
	kept, err := s.copyAside(path, 0)
	s.Logger.Error("the journal is damaged; after a power loss, acknowledged records may be missing", "path", path, "copy", kept)
	return err
}

func writeCreating(h *Handle, data []byte, position int64) error {
	if err := h.acquireWith(openOrCreate(h.cache.fs)); err != nil {
		return err
	}
	defer h.Release()
	_, err := h.File().WriteAt(data, position)
	return err
}

func openOrCreate(fsys vfs.FS) func(string) (vfs.File, error) {
	return func(path string) (vfs.File, error) {
		f, err := fsys.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			return fsys.Create(path)
		}
		return f, err
	}
}

// readSoundManifest sets a damaged manifest aside, with the journal that only it can
// explain. Each log is then read from its segments, and counts as not vouched for.
func (s *Store) readSoundManifest() (m *manifest, torn bool, err error) {
	if m, torn, err = readManifest(s.FS, s.Dir); !isDamage(err) {
		return m, torn, err
	}
	s.Counts.Found.Add(1)
	s.Logger.Error("the manifest is damaged, and is rebuilt from the segments; after a power loss, "+
		"acknowledged records that no other replica has may be missing", "dir", s.Dir, "cause", err)
	s.dropReserve()
	// A journal that is left alone is never read, but a manifest needs its journal.
	for _, name := range []string{manifestName, journalName} {
		if err := ignoreMissing(s.moveAside(filepath.Join(s.Dir, name), "the manifest is damaged")); err != nil {
			return nil, false, err
		}
	}
	return readManifest(s.FS, s.Dir)
}
