package log

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	reserveName = "klamm.reserve"
	// reserveRetry is how often a full store looks whether there is room again.
	reserveRetry = time.Second
	// A step that finds no file descriptor waits this long in all for one.
	descriptorPatience = time.Minute
	descriptorRetry    = 20 * time.Millisecond
)

// reserve is disk space that is set free when the disk fills, and that appends
// then may not take. Deleting data needs it, since the manifest is written first.
type reserve struct {
	spent atomic.Bool

	mu      sync.Mutex
	triedAt time.Time
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

func (s *Store) spendReserve() {
	s.reserve.mu.Lock()
	defer s.reserve.mu.Unlock()
	s.reserve.triedAt = time.Now()
	s.reserve.spent.Store(true)
	_ = s.FS.Remove(filepath.Join(s.Dir, reserveName)) // it may be spent already
}

// checkRoom returns an error while the disk is too full to hold the reserve.
func (s *Store) checkRoom() error {
	if !s.reserve.spent.Load() {
		return nil
	}
	s.reserve.mu.Lock()
	defer s.reserve.mu.Unlock()
	if s.reserve.spent.Load() && time.Since(s.reserve.triedAt) >= reserveRetry {
		s.reserve.triedAt = time.Now()
		s.reserve.spent.Store(s.makeReserve() != nil)
	}
	if s.reserve.spent.Load() {
		return syscall.ENOSPC
	}
	return nil
}

func (s *Store) makeReserve() error {
	path := filepath.Join(s.Dir, reserveName)
	f, err := openOrCreate(s.FS)(path)
	if err != nil {
		return err
	}
	defer closeQuietly(f)
	if err := f.Preallocate(s.JournalBytes / 2); err != nil {
		return errors.Join(err, s.FS.Remove(path))
	}
	return nil
}

// insist runs a step whose failure would take the store offline, and repeats it
// if all that it lacks is space or a file descriptor. A failed sync is final.
func (s *Store) insist(step func() error) error {
	freed := false
	for waited := time.Duration(0); ; {
		err := step()
		if failed, ok := errors.AsType[*fs.PathError](err); ok && strings.Contains(failed.Op, "sync") {
			return err
		}
		switch {
		case isFull(err) && !freed:
			s.spendReserve()
			freed = true
		case (errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)) && waited < descriptorPatience:
			s.Files.closeIdle()
			time.Sleep(descriptorRetry)
			waited += descriptorRetry
		default:
			return err
		}
	}
}
