// Package log stores partitions on a disk. A [Store] is one data directory, with
// its journal and manifest, and a [Log] is one partition in it, in Kafka's
// segment layout. docs/disk-format.md describes the files.
//
// Locks are taken in this order: Store.volumeLock, Log.slow, manifest.lock, Log.mu, then
// Store.mu or FileCache.mu. Only the first three, which are channels, are held across a sync.
package log

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metrics"
	"github.com/klamm-io/klamm/internal/vfs"
)

// Options say where a store lives. A zero in Tuning takes the default.
type Options struct {
	FS     vfs.FS
	Dir    string
	Files  *FileCache
	Logger *slog.Logger
	// SyncTimes, if set, gets the time of each round of syncs.
	SyncTimes *metrics.Durations
	// MinFreeBytes is the free space below which producers' records are refused. -1
	// goes by the size of the volume.
	MinFreeBytes int64
	Tuning
}

// Tuning holds the sizes that tests shrink to reach rare paths quickly.
type Tuning struct {
	// JournalBytes is the first size of the journal, a multiple of 4 KiB.
	JournalBytes int64
	// SmallAppendBytes is the largest append that goes through the journal.
	SmallAppendBytes int
	// CheckpointBytes is how much may be appended before a checkpoint starts,
	// and so roughly how much recovery reads.
	CheckpointBytes int64
}

func (t Tuning) withDefaults() Tuning {
	return Tuning{
		JournalBytes:     cmp.Or(t.JournalBytes, 64<<20),
		SmallAppendBytes: cmp.Or(t.SmallAppendBytes, 64<<10),
		CheckpointBytes:  cmp.Or(t.CheckpointBytes, 64<<20),
	}
}

// Store is one data directory.
type Store struct {
	Options
	journal   *journal
	manifest  *manifest
	volume    vfs.Volume  // nil where it cannot be synced whole
	hasLinks  atomic.Bool // a directory may lie on another volume
	failure   atomic.Pointer[error]
	nextTag   atomic.Uint64
	nextGuard atomic.Uint64
	space     space

	// volumeLock keeps two syncs of the volume apart, until a failure has taken the
	// store offline: the kernel reports a lost write to only one of them.
	volumeLock slowLock

	Counts      DamageCounts
	onSuspicion atomic.Pointer[func(*Log)]

	syncWanted       chan struct{}
	checkpointWanted chan struct{}
	checkpointDone   chan struct{}
	sweepWanted      chan struct{}
	failed           chan struct{}
	closing          chan struct{}
	workers          sync.WaitGroup

	mu         sync.Mutex
	logs       map[kafka.PartitionID]*Log
	round      *round // the appends that the next sync will cover
	dirty      []*Log // changed since the last checkpoint began
	dirtyBytes int64
	dirtyTimer *time.Timer
	updates    []update // wait to be written to the manifest
	trash      []string // directories of deleted logs, yet to be removed
	sweeping   bool     // others are being removed
}

// Open recovers the store in a directory, which must exist and be locked.
func Open(opts Options) (*Store, error) {
	opts.Tuning = opts.withDefaults()
	s := &Store{
		Options:          opts,
		volumeLock:       newSlowLock(),
		syncWanted:       make(chan struct{}, 1),
		checkpointWanted: make(chan struct{}, 1),
		checkpointDone:   make(chan struct{}, 1),
		sweepWanted:      make(chan struct{}, 1),
		space:            space{wanted: make(chan struct{}, 1)},
		failed:           make(chan struct{}),
		closing:          make(chan struct{}),
		logs:             map[kafka.PartitionID]*Log{},
		round:            newRound(),
	}
	if err := s.recover(); err != nil {
		return nil, errors.Join(err, s.closeFiles())
	}
	s.holdReserve()
	nextLook := s.lookAtSpace()
	s.workers.Go(func() { s.watchSpace(nextLook) })
	s.workers.Go(s.runSyncer)
	s.workers.Go(s.runCheckpointer)
	s.workers.Go(s.runSweeper)
	s.workers.Go(s.announceFailure)
	return s, nil
}

// Close makes everything durable and closes the files. No log may be in use.
func (s *Store) Close() error {
	close(s.closing)
	s.workers.Wait()
	for _, l := range s.Logs() {
		l.stopCaching()
	}
	return errors.Join(s.checkpoint(), s.closeFiles())
}

func (s *Store) closeFiles() error {
	for _, l := range s.Logs() {
		l.retire()
	}
	var err error
	if s.journal != nil {
		err = s.journal.file.Close()
	}
	if s.volume != nil {
		err = errors.Join(err, s.volume.Close())
	}
	if s.manifest != nil {
		err = errors.Join(err, s.manifest.close())
	}
	return err
}

// Logs returns the store's logs, in no order.
func (s *Store) Logs() []*Log {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.logs))
}

// Len returns the number of logs.
func (s *Store) Len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.logs)
}

// Err returns the reason why the store is offline, or nil.
func (s *Store) Err() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Failed is closed when the store goes offline.
func (s *Store) Failed() <-chan struct{} { return s.failed }

// fail takes the store offline for good. After a failed sync the kernel may have
// dropped the bytes, and a second try would report success for them.
func (s *Store) fail(cause error) error {
	err := kafka.Errorf(kerr.KafkaStorageError, "data directory %s is offline: %v", s.Dir, cause)
	if s.failure.CompareAndSwap(nil, &err) {
		s.Logger.Error("a data directory is offline until the next start", "dir", s.Dir, "cause", cause)
		close(s.failed)
	}
	return s.Err()
}

// announceFailure tells those who wait for a sync that none will come.
func (s *Store) announceFailure() {
	select {
	case <-s.failed:
		for _, l := range s.Logs() {
			l.markStable(0, 0)
		}
	case <-s.closing:
	}
}

// signal wakes the one goroutine that waits on c, now or when it next looks.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// maxParallelSyncs bounds the threads that one task has waiting for the disk.
const maxParallelSyncs = 8

// inParallel calls fn for 0 to n-1, and returns the first error.
func inParallel(n int, fn func(i int) error) error { return inParallelOf(maxParallelSyncs, n, fn) }

func inParallelOf(width, n int, fn func(i int) error) error {
	if n == 1 {
		return fn(0)
	}
	var (
		next    atomic.Int64
		first   atomic.Pointer[error]
		workers sync.WaitGroup
	)
	for range min(n, width) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < n && first.Load() == nil; i = int(next.Add(1)) - 1 {
				if err := fn(i); err != nil {
					first.CompareAndSwap(nil, new(err))
				}
			}
		})
	}
	workers.Wait()
	if err := first.Load(); err != nil {
		return *err
	}
	return nil
}

// slowLock is a mutex that may be held across a sync. Waiting on a channel,
// unlike on a sync.Mutex, lets a simulated clock move on.
type slowLock chan struct{}

func newSlowLock() slowLock { return make(slowLock, 1) }
func (l slowLock) Lock()    { l <- struct{}{} }
func (l slowLock) Unlock()  { <-l }

func (l slowLock) TryLock() bool {
	select {
	case l <- struct{}{}:
		return true
	default:
		return false
	}
}
