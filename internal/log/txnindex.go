package log

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"sort"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/vfs"
)

// abortedEntryBytes is Kafka's entry: an int16 version of 0, then the four fields.
const abortedEntryBytes = 2 + 4*8

// markedEntries is how many entries are read and checked at once. They fit a scratchBuffer.
const markedEntries = defaultIndexIntervalBytes / abortedEntryBytes

// abortedEntry is a transaction that was aborted.
type abortedEntry struct {
	id            kafka.ProducerID
	first, marker kafka.Offset
	// lastStable is the last stable offset once the marker is committed. No entry
	// that follows starts below it.
	lastStable kafka.Offset
}

func (e abortedEntry) appendTo(buf []byte) []byte {
	buf = append(buf, 0, 0)
	for _, field := range [...]int64{int64(e.id), int64(e.first), int64(e.marker), int64(e.lastStable)} {
		buf = binary.BigEndian.AppendUint64(buf, uint64(field))
	}
	return buf
}

func decodeAborted(buf []byte) abortedEntry {
	field := func(i int) kafka.Offset { return kafka.Offset(binary.BigEndian.Uint64(buf[2+8*i:])) }
	return abortedEntry{id: kafka.ProducerID(field(0)), first: field(1), marker: field(2), lastStable: field(3)}
}

// abortedSummary is what the manifest knows of a txnIndex.
type abortedSummary struct {
	written int64  // entries in the file
	sum     uint32 // their CRC-32C
	// from is the lowest offset that any entry names, and end follows the last marker.
	// With no entries, both are 0.
	from, end kafka.Offset
	// marks are not stored. Once the file is checked, there is one for every markedEntries.
	// They are only appended to or replaced.
	marks []abortedMark
}

// abortedMark sums up a file's first entries.
type abortedMark struct {
	written    int64
	sum        uint32
	lastMarker kafka.Offset
}

func (s *abortedSummary) cover(e abortedEntry) {
	if lowest := min(e.first, e.lastStable); s.end == 0 || lowest < s.from {
		s.from = lowest
	}
	s.end = e.marker + 1
}

func (s *abortedSummary) count(encoded []byte) {
	for entry := range slices.Chunk(encoded, abortedEntryBytes) {
		s.sum = crc32.Update(s.sum, castagnoli, entry)
		if s.written++; s.written%markedEntries == 0 {
			s.marks = append(s.marks, abortedMark{written: s.written, sum: s.sum, lastMarker: decodeAborted(entry).marker})
		}
	}
}

// takeMarks takes them from a reading of the file, which may have grown since.
func (s *abortedSummary) takeMarks(read abortedSummary) {
	later := sort.Search(len(s.marks), func(i int) bool { return s.marks[i].written > read.written })
	s.marks = slices.Concat(read.marks, s.marks[later:])
}

func (s *abortedSummary) size() int64 { return s.written * abortedEntryBytes }

// txnIndex lists the transactions whose abort markers are in one segment, in the
// markers' order. Its file is made with the first entry.
type txnIndex struct {
	abortedSummary
	file Handle
	// pending is only appended to or replaced, so a view can share it.
	pending []abortedEntry
	exists  bool
	// unchecked is set until the file that a start found has been held to its sum.
	unchecked bool
	// broken is the damage in the log that keeps the file from being rebuilt.
	broken            error
	unsynced, newName bool
}

func (x *txnIndex) add(e abortedEntry) {
	x.pending = append(x.pending, e)
	x.cover(e)
}

func (x *txnIndex) flush() error {
	if len(x.pending) == 0 {
		return nil
	}
	buf := make([]byte, 0, len(x.pending)*abortedEntryBytes)
	for _, e := range x.pending {
		buf = e.appendTo(buf)
	}
	if err := writeCreating(&x.file, buf, x.size()); err != nil {
		return err
	}
	x.count(buf)
	x.pending, x.unsynced, x.newName, x.exists = nil, true, x.newName || !x.exists, true
	return nil
}

// txnView is a txnIndex at one moment, to be read without the log's mutex.
type txnView struct {
	abortedSummary
	file    *Handle
	pending []abortedEntry
}

func (x *txnIndex) view() txnView {
	return txnView{abortedSummary: x.abortedSummary, file: &x.file, pending: x.pending}
}

// each calls fn for the entries whose markers lie at from or later. The file must have
// been checked since the start.
func (v txnView) each(from kafka.Offset, fn func(abortedEntry) error) error {
	skip := sort.Search(len(v.pending), func(i int) bool { return v.pending[i].marker >= from })
	if skip == 0 && v.written > 0 {
		if err := v.file.use(func(f vfs.File) error { return v.eachChecked(f, from, fn) }); err != nil {
			return err
		}
	}
	for _, e := range v.pending[skip:] {
		if err := fn(e); err != nil {
			return err
		}
	}
	return nil
}

var errAbortedChanged = errors.New("the index of its aborted transactions has changed")

// eachChecked is each for the file. It holds each run of entries to its marks.
func (v txnView) eachChecked(f vfs.File, from kafka.Offset, fn func(abortedEntry) error) error {
	var before abortedMark
	passed := sort.Search(len(v.marks), func(i int) bool { return v.marks[i].lastMarker >= from })
	if passed > 0 {
		before = v.marks[passed-1]
	}
	return v.eachRun(f, before.written, func(run []byte) error {
		after := abortedMark{sum: v.sum}
		if passed < len(v.marks) {
			after = v.marks[passed]
		}
		if crc32.Update(before.sum, castagnoli, run) != after.sum {
			return errAbortedChanged
		}
		before, passed = after, passed+1
		for encoded := range slices.Chunk(run, abortedEntryBytes) {
			if e := decodeAborted(encoded); e.marker >= from {
				if err := fn(e); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// eachRun reads the file from an entry on, markedEntries at a time.
func (v txnView) eachRun(f vfs.File, rank int64, fn func(run []byte) error) error {
	scratch := scratchBuffers.Get().(*scratchBuffer)
	defer scratchBuffers.Put(scratch)
	for ; rank < v.written; rank += markedEntries {
		run := scratch[:min(v.written-rank, markedEntries)*abortedEntryBytes]
		if _, err := f.ReadAt(run, rank*abortedEntryBytes); err != nil {
			return err
		}
		if err := fn(run); err != nil {
			return err
		}
	}
	return nil
}

// summarize reads the file, and sums up the entries that take accepts, up to the
// first that it does not.
func (v txnView) summarize(take func(abortedEntry) bool) (s abortedSummary, err error) {
	if v.written == 0 {
		return s, nil
	}
	err = v.file.use(func(f vfs.File) error {
		return v.eachRun(f, 0, func(run []byte) error {
			for encoded := range slices.Chunk(run, abortedEntryBytes) {
				e := decodeAborted(encoded)
				if !take(e) {
					return errStop
				}
				s.cover(e)
				s.count(encoded)
			}
			return nil
		})
	})
	if errors.Is(err, errStop) {
		err = nil
	}
	return s, err
}
