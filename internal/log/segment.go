package log

import (
	"errors"
	"math"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

// The endings of a segment's files.
const (
	dataSuffix    = ".log"
	offsetsSuffix = ".index"
	timesSuffix   = ".timeindex"
	abortedSuffix = ".txnindex"
)

// The indexes hold positions, and offsets from the base, in 32 bits.
const (
	maxSegmentBytes   = math.MaxInt32
	maxSegmentOffsets = math.MaxInt32
)

// segment is a run of batches in one file, with an index by offset, one by time and
// one of aborted transactions. The mutex of its log guards it.
type segment struct {
	base     kafka.Offset
	data     Handle
	size     int64
	unsynced bool
	// allocated is how far the data's blocks have been asked for since the start, and
	// trimmed says that it is known to have none beyond its end.
	trimmed   bool
	allocated uint32
	offsets   index
	times     index
	aborted   txnIndex

	firstTime     kafka.Timestamp // the largest of the first batch
	maxTime       kafka.Timestamp
	maxTimeOffset kafka.Offset // the last of the first batch that has maxTime
	// The times of the first and the last append, by our own clock.
	startedAt, appendedAt kafka.Timestamp
	// untimedAt is that of the last append whose records have no timestamp, or 0.
	untimedAt kafka.Timestamp
	// horizon is when the first tombstone or marker that compaction has kept may go.
	horizon kafka.Timestamp
	// edition is 0 as first written, and names the output of a compaction.
	edition int64
	warmth  warmth

	soundness
}

// segmentPath takes a clean directory.
func segmentPath(dir string, base kafka.Offset, suffix string) string {
	const zeros = "00000000000000000000"
	digits := strconv.FormatInt(int64(base), 10)
	return dir + string(filepath.Separator) + zeros[len(digits):] + digits + suffix
}

// parseSegmentName splits a file's name into a base offset and all that follows.
func parseSegmentName(name string) (base kafka.Offset, suffix string, ok bool) {
	digits, _, _ := strings.Cut(name, ".")
	n, err := strconv.ParseUint(digits, 10, 63)
	return kafka.Offset(n), name[len(digits):], err == nil && len(digits) == 20
}

// newSegment describes an empty segment, and touches no file.
func (l *Log) newSegment(base kafka.Offset) *segment {
	handle := func(suffix string) Handle {
		return Handle{cache: l.store.Files, path: segmentPath(l.dir, base, suffix)}
	}
	seg := &segment{base: base, data: handle(dataSuffix), horizon: kafka.NoTimestamp}
	seg.offsets = index{file: handle(offsetsSuffix), entryBytes: offsetEntryBytes}
	seg.times = index{file: handle(timesSuffix), entryBytes: timeEntryBytes}
	seg.aborted.file = handle(abortedSuffix)
	seg.forget()
	return seg
}

// forget makes the segment count as empty, whatever its files hold. Its aborted
// transactions stay, as their records may lie in earlier segments.
func (s *segment) forget() {
	s.size, s.firstTime, s.maxTime, s.maxTimeOffset = 0, kafka.NoTimestamp, kafka.NoTimestamp, s.base
	s.cutAt(0, 0)
	s.offsets.reset(0, indexEntry{})
	s.times.reset(0, indexEntry{key: int64(kafka.NoTimestamp)})
}

// files returns those that every segment has.
func (s *segment) files() [3]*Handle { return [3]*Handle{&s.data, &s.offsets.file, &s.times.file} }

func (s *segment) allFiles() [4]*Handle {
	return [4]*Handle{&s.data, &s.offsets.file, &s.times.file, &s.aborted.file}
}

// existingFiles leaves out the index of aborted transactions if it has no file.
func (s *segment) existingFiles() []*Handle {
	all := s.allFiles()
	if !s.aborted.exists {
		return all[:3]
	}
	return all[:]
}

// createFiles makes the segment's three files, empty.
func (s *segment) createFiles(fsys vfs.FS) error {
	for _, h := range s.files() {
		f, err := fsys.Create(h.path)
		if err != nil {
			return errors.Join(err, s.removeFiles(fsys))
		}
		closeQuietly(f)
	}
	return nil
}

func (s *segment) removeFiles(fsys vfs.FS) error {
	for _, h := range s.allFiles() {
		if err := ignoreMissing(fsys.Remove(h.path)); err != nil {
			return err
		}
	}
	return nil
}

func (s *segment) retire() {
	for _, h := range s.allFiles() {
		h.retire()
	}
}

// note takes account of a batch that lies at the segment's end.
func (s *segment) note(b record.Batch, indexIntervalBytes int64) {
	if s.size == 0 {
		s.firstTime = b.MaxTimestamp()
	}
	if t := b.MaxTimestamp(); t > s.maxTime {
		s.maxTime, s.maxTimeOffset = t, b.LastOffset()
	}
	if horizon, ok := b.DeleteHorizon(); ok && b.Count() > 0 && (s.horizon == kafka.NoTimestamp || horizon < s.horizon) {
		s.horizon = horizon
	}
	if s.size-s.offsets.last.value > indexIntervalBytes {
		s.offsets.add(indexEntry{key: int64(b.LastOffset() - s.base), value: s.size})
		s.indexMaxTime()
	}
	s.size += int64(b.Size())
	s.stampSum = addStamp(s.stampSum, b)
	s.unsynced = true
}

// indexMaxTime brings the time index up to date. Kafka's tools expect that of a
// segment that takes no more appends.
func (s *segment) indexMaxTime() {
	if int64(s.maxTime) > s.times.last.key {
		s.times.add(indexEntry{key: int64(s.maxTime), value: int64(s.maxTimeOffset - s.base)})
	}
}

func (s *segment) flushIndexes() error {
	return errors.Join(s.offsets.flush(), s.times.flush(), s.aborted.flush())
}

// flushFullIndexes bounds the index entries that wait in memory.
func (s *segment) flushFullIndexes() error {
	if len(s.offsets.pending) < maxPendingEntries && len(s.aborted.pending) < maxPendingEntries {
		return nil
	}
	return s.flushIndexes()
}

// takeUnsynced appends the files that need a sync, which the caller now owes.
func (s *segment) takeUnsynced(files []*Handle, indexesToo bool) []*Handle {
	take := func(h *Handle, unsynced *bool) {
		if *unsynced {
			files, *unsynced = append(files, h), false
		}
	}
	take(&s.data, &s.unsynced)
	if indexesToo {
		take(&s.offsets.file, &s.offsets.unsynced)
		take(&s.times.file, &s.times.unsynced)
		take(&s.aborted.file, &s.aborted.unsynced)
	}
	return files
}

// age is the time by which retention goes: the newest record's. Records without a
// timestamp count as of their append.
func (s *segment) age() kafka.Timestamp {
	if s.maxTime >= 0 {
		return max(s.maxTime, s.untimedAt)
	}
	return s.appendedAt
}
