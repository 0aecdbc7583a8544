package log

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"sort"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/vfs"
)

// abortedEntryBytes is Kafka's entry: an int16 version of 0, then the four fields.
const abortedEntryBytes = 2 + 4*8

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
}

func (s *abortedSummary) cover(e abortedEntry) {
	if lowest := min(e.first, e.lastStable); s.end == 0 || lowest < s.from {
		s.from = lowest
	}
	s.end = e.marker + 1
}

func (s *abortedSummary) count(encoded []byte) {
	s.written += int64(len(encoded) / abortedEntryBytes)
	s.sum = crc32.Update(s.sum, castagnoli, encoded)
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

// each calls fn for the entries whose markers lie at from or later.
func (v txnView) each(from kafka.Offset, fn func(abortedEntry) error) error {
	skip := sort.Search(len(v.pending), func(i int) bool { return v.pending[i].marker >= from })
	if skip == 0 && v.written > 0 {
		err := v.file.use(func(f vfs.File) error {
			rank, err := v.search(f, from)
			if err != nil {
				return err
			}
			return v.eachWritten(f, rank, func(encoded []byte) error { return fn(decodeAborted(encoded)) })
		})
		if err != nil {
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

// search counts the entries of the file whose markers lie below from.
func (v txnView) search(f vfs.File, from kafka.Offset) (rank int64, err error) {
	buf := make([]byte, abortedEntryBytes)
	rank = int64(sort.Search(int(v.written), func(i int) bool {
		if err == nil {
			_, err = f.ReadAt(buf, int64(i)*abortedEntryBytes)
		}
		return decodeAborted(buf).marker >= from
	}))
	return rank, err
}

func (v txnView) eachWritten(f vfs.File, rank int64, fn func(encoded []byte) error) error {
	scratch := scratchBuffers.Get().(*scratchBuffer)
	defer scratchBuffers.Put(scratch)
	for rank < v.written {
		window := scratch[:min(v.written-rank, int64(len(scratch)/abortedEntryBytes))*abortedEntryBytes]
		if _, err := f.ReadAt(window, rank*abortedEntryBytes); err != nil {
			return err
		}
		for ; len(window) > 0; window, rank = window[abortedEntryBytes:], rank+1 {
			if err := fn(window[:abortedEntryBytes]); err != nil {
				return err
			}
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
		return v.eachWritten(f, 0, func(encoded []byte) error {
			e := decodeAborted(encoded)
			if !take(e) {
				return errStop
			}
			s.cover(e)
			s.count(encoded)
			return nil
		})
	})
	if errors.Is(err, errStop) {
		err = nil
	}
	return s, err
}
