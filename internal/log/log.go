package log

import (
	"cmp"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/vfs"
)

var errClosed = kafka.Errorf(kerr.NotLeaderForPartition, "the partition is no longer on this broker")

// logTag stands for a log in the journal. The manifest ties it to a topic id and
// a partition, and a log that is made again gets another, so that no entry is
// ever replayed into a namesake.
type logTag uint64

// Log is one partition's records. It is safe for concurrent use.
type Log struct {
	store    *Store
	id       kafka.PartitionID
	name     kafka.TopicPartition
	dir      string
	onStable atomic.Pointer[func(kafka.Offset)]
	discards atomic.Uint64 // changes under the mutex

	// slow is held to sync files, and to remove or replace segments.
	slow slowLock

	savedRevision uint64 // guarded by the manifest's lock
	dirty         bool   // guarded by the store's mutex, as is claim
	claim         int    // the log's place in the store's round, if it has one

	mu       sync.Mutex
	config   *config.Topic
	tag      logTag
	revision uint64
	closed   bool
	// segments is never empty, and the last one takes the appends.
	segments           []*segment
	start, stable, end kafka.Offset
	// cleanEnd is how far compaction has come.
	cleanEnd kafka.Offset
	// syncTo is the end of the last transactional batch or marker. Until that is
	// synced no write is cached, as its loss would break a transaction apart.
	syncTo kafka.Offset
	// These are explained at their accessors.
	committed, purgedEnd, doubt kafka.Offset

	epochs epochs
	ledger
	guards map[guardKey]guard
	recent *recentAppends
	scans  int // under way
	// repairs counts those since the start, each of which changes stored bytes.
	repairs uint64

	doubtMarked bool // the directory has marks of doubt
	commitLags  bool // the manifest has a high watermark below the log's end
	caching     bool // the topic caches writes, and the manifest says so
	cached      bool // some bytes are neither synced nor in the journal nor claimed
	newDir      bool // the directory has not been synced since it was made
	newNames    bool // nor since a file was made in it
	uncheckedID bool // the file with the topic's id has not been read since the start
}

func (s *Store) newLog(id kafka.PartitionID, name kafka.TopicPartition) *Log {
	return &Log{store: s, id: id, name: name, dir: filepath.Join(s.Dir, name.String()), slow: newSlowLock(), doubt: kafka.NoOffset}
}

// ID returns the partition's id.
func (l *Log) ID() kafka.PartitionID { return l.id }

// Name returns the partition's name.
func (l *Log) Name() kafka.TopicPartition { return l.name }

// Store returns the store that holds the log.
func (l *Log) Store() *Store { return l.store }

// OnStable has fn called with the stable offset after each sync, and when the
// store goes offline. It is called with no mutex held, and must not block.
func (l *Log) OnStable(fn func(stable kafka.Offset)) { l.onStable.Store(&fn) }

// Offsets are the landmarks of a log.
type Offsets struct {
	// Start is the first offset that may be read.
	Start kafka.Offset
	// Stable is the end of what is as safe as the topic asks: synced, or just
	// written if the topic caches writes.
	Stable kafka.Offset
	// End is the next offset to be written.
	End kafka.Offset
}

// Offsets returns the log's landmarks.
func (l *Log) Offsets() Offsets {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Offsets{Start: l.start, Stable: l.stable, End: l.end}
}

// Size returns the bytes of all segments, without their indexes.
func (l *Log) Size() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return sizeOf(l.segments)
}

func sizeOf(segments []*segment) (size int64) {
	for _, seg := range segments {
		size += seg.size
	}
	return size
}

func (l *Log) markStable(tag logTag, end kafka.Offset) {
	l.mu.Lock()
	if tag == l.tag && !l.closed {
		l.stable = max(l.stable, end)
	}
	stable := l.stable
	l.mu.Unlock()
	if fn := l.onStable.Load(); fn != nil {
		(*fn)(stable)
	}
}

// usable returns why the log cannot be used. The mutex is held.
func (l *Log) usable() error {
	if l.closed {
		return errClosed
	}
	return l.store.Err()
}

// cutSince reports whether the log has been truncated or closed since it had tag.
func (l *Log) cutSince(tag logTag) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closed || l.tag != tag
}

// retire ends all use of the log.
func (l *Log) retire() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	for _, seg := range l.segments {
		seg.retire()
	}
}

func (l *Log) active() *segment { return l.segments[len(l.segments)-1] }

// segmentEnd returns the offset at which the i-th segment's successor starts.
func (l *Log) segmentEnd(i int) kafka.Offset {
	if i+1 < len(l.segments) {
		return l.segments[i+1].base
	}
	return l.end
}

// storageError is how a client hears of a failed read or write.
func (l *Log) storageError(cause error) error {
	switch s := l.store; {
	case vfs.LacksSpace(cause):
		s.spendReserve(s.reserveBytes() / 2)
		return cmp.Or(s.checkRoom(), kafka.Errorf(kerr.KafkaStorageError, "%s: %v", l.name, cause))
	case vfs.IsBroken(cause) && !vfs.IsUnreadable(cause):
		return s.fail(cause)
	case !isFenced(cause): // a fence was reported when it was set
		s.Logger.Error("cannot use a partition's files", "partition", l.name, "cause", cause)
	}
	return kafka.Errorf(kerr.KafkaStorageError, "%s: %v", l.name, cause)
}

// Now returns the clock's time as records carry it.
func Now() kafka.Timestamp { return kafka.Timestamp(time.Now().UnixMilli()) }

// olderThan reports whether t lies more than ms before now, without overflow.
func olderThan(t, now kafka.Timestamp, ms int64) bool {
	return t < now && uint64(now)-uint64(t) > uint64(max(ms, 0))
}
