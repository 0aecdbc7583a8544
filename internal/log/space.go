package log

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

// A store keeps two margins. Below its minimum of free space it refuses producers'
// records. If something else fills the disk all the same, it gives up its reserve,
// a slice at a time, so that the other writer gets no more than the leftovers.
const (
	reserveName   = "klamm.reserve"
	reserveSlices = 16
	minSliceBytes = 4 << 10

	// The default minimum is a fiftieth of the volume, up to a bound.
	minFreeShare    = 50
	maxMinFreeBytes = 1 << 30

	// The space is looked at again before the fastest writer could use it up.
	fastestBytesPerSecond = 2 << 30
	minSpaceLook          = 250 * time.Millisecond
	maxSpaceLook          = 10 * time.Second
)

// ErrFull is among the causes of a refusal for lack of space.
var ErrFull = errors.New("its disk is nearly full")

// space is what a store knows of the room on its disk.
type space struct {
	// refusal is nil unless the store is full.
	refusal atomic.Pointer[error]
	ahead   aheadBudget
	wanted  chan struct{}
	mu      sync.Mutex // keeps the changes to the reserve and the refusal apart
}

// fullError is a KAFKA_STORAGE_ERROR that matches [ErrFull].
type fullError struct{ error }

func (e fullError) Unwrap() error      { return e.error }
func (fullError) Is(target error) bool { return target == ErrFull }

func (s *Store) reserveBytes() int64 { return s.JournalBytes / 2 }

// MinFree returns the free space below which the store is full.
func (s *Store) MinFree(volume vfs.Usage) int64 {
	if s.MinFreeBytes < 0 {
		return min(volume.TotalBytes/minFreeShare, maxMinFreeBytes)
	}
	return s.MinFreeBytes
}

// Full reports whether the store refuses producers' records for lack of space.
func (s *Store) Full() bool { return s.checkRoom() != nil }

func (s *Store) checkRoom() error {
	if refusal := s.space.refusal.Load(); refusal != nil {
		return *refusal
	}
	return nil
}

// checkRoom lets through, on a full disk, what keeps consumers going and ends
// transactions. That may use half of the reserve.
func (l *Log) checkRoom(b record.Batch) error {
	s := l.store
	refusal := s.checkRoom()
	if refusal == nil || !b.IsControl() && !kafka.IsInternalTopic(l.name.Topic) {
		return refusal
	}
	for !s.hasUsable(int64(len(b)) + s.reserveBytes()/reserveSlices/2) {
		if !s.spendReserve(s.reserveBytes() / 2) {
			return refusal
		}
	}
	return nil
}

func (s *Store) hasUsable(bytes int64) bool {
	usage, err := s.FS.Usage(s.Dir)
	return err != nil || usage.UsableBytes >= bytes
}

// checkRoomToRewrite stops the new copy of a segment before it takes the space that
// the store's own writes need.
func (s *Store) checkRoomToRewrite() error {
	if s.hasUsable(s.reserveBytes() / 2) {
		return nil
	}
	return fmt.Errorf("data directory %s has no room to write a segment anew: %w", s.Dir, ErrFull)
}

// FreeReserve gives up a slice of a data directory's reserve, for a write of the
// metadata log on the same disk. It reports whether any was left.
func FreeReserve(fsys vfs.FS, dir string) bool { return shrinkReserve(fsys, dir, 0) }

func shrinkReserve(fsys vfs.FS, dir string, floor int64) bool {
	f, err := fsys.Open(filepath.Join(dir, reserveName))
	if err != nil {
		return false
	}
	defer closeQuietly(f)
	size, err := f.Size()
	return err == nil && size > floor && f.Truncate(max(floor, size-max(size/reserveSlices, minSliceBytes))) == nil
}

// spendReserve follows a write that found no space, and reports whether it freed any.
func (s *Store) spendReserve(floor int64) bool {
	s.space.mu.Lock()
	defer s.space.mu.Unlock()
	s.refuse("no space is left on it")
	signal(s.space.wanted)
	return shrinkReserve(s.FS, s.Dir, floor)
}

// dropReserve frees all of it, for a recovery.
func (s *Store) dropReserve() { _ = s.FS.Remove(filepath.Join(s.Dir, reserveName)) } // there may be none

// holdReserve makes the reserve at the start, or as much of it as fits.
func (s *Store) holdReserve() {
	for size := s.reserveBytes(); size >= minSliceBytes && s.growReserve(size) != nil; {
		size /= 2
	}
}

// growReserve makes the reserve this large, if some space stays beside it.
func (s *Store) growReserve(size int64) error {
	f, err := openOrCreate(s.FS)(filepath.Join(s.Dir, reserveName))
	if err != nil {
		return err
	}
	defer closeQuietly(f)
	had, err := f.Size()
	if err != nil || had >= size {
		return err
	}
	if !s.hasUsable(size - had + size/4) {
		return ErrFull
	}
	if err := f.Preallocate(size); err != nil {
		return errors.Join(err, f.Truncate(had))
	}
	return nil
}

func (s *Store) refuse(why string) {
	if s.Full() {
		return
	}
	s.space.refusal.Store(new(error(fullError{kafka.Errorf(kerr.KafkaStorageError,
		"data directory %s takes no records, as %v (%s): delete records or free some space, and writes resume", s.Dir, ErrFull, why)})))
	s.Logger.Warn("a data directory is full, and refuses producers' records", "dir", s.Dir, "cause", why)
}

// lookAtSpace decides whether the store is full, and returns when to look again.
func (s *Store) lookAtSpace() time.Duration {
	s.space.mu.Lock()
	defer s.space.mu.Unlock()
	err := s.growReserve(s.reserveBytes())
	if errors.Is(err, ErrFull) || vfs.LacksSpace(err) {
		s.refuse("it cannot hold its reserve")
		return minSpaceLook
	}
	usage, usageErr := s.FS.Usage(s.Dir)
	if err = errors.Join(err, usageErr); err != nil {
		// So a directory that nobody writes to is found out too.
		if vfs.IsBroken(err) || errors.Is(err, fs.ErrNotExist) {
			_ = s.fail(err)
		}
		return minSpaceLook
	}
	least := s.MinFree(usage)
	s.space.ahead.renew(usage, least)
	switch {
	case usage.UsableBytes < least:
		s.refuse(fmt.Sprintf("less than %d bytes are free; see log.dir.min.free.bytes", least))
	case s.Full() && usage.UsableBytes-least >= least/10:
		s.space.refusal.Store(nil)
		s.Logger.Info("a data directory has room again", "dir", s.Dir, "free.bytes", usage.UsableBytes)
	}
	seconds := min(float64(usage.UsableBytes-least)/fastestBytesPerSecond, maxSpaceLook.Seconds())
	return max(time.Duration(seconds*float64(time.Second)), minSpaceLook)
}

// watchSpace looks first after wait.
func (s *Store) watchSpace(wait time.Duration) {
	timer := time.NewTimer(wait)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
			wait = s.lookAtSpace()
			s.returnAhead()
			timer.Reset(wait)
		case <-s.space.wanted:
			if wait > minSpaceLook {
				wait = minSpaceLook
				timer.Reset(wait)
			}
		case <-s.failed:
			return
		case <-s.closing:
			return
		}
	}
}
