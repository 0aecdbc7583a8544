package log

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"sync/atomic"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

const (
	journalName = "klamm.journal"
	// maxJournalFrameBytes bounds what waits in memory for the next sync. Appends
	// that do not fit sync their segments instead.
	maxJournalFrameBytes = 4 << 20
	// An entry is a log's tag, a segment's base offset and a position in that
	// segment, then the batch that belongs there.
	entryHeaderBytes = 8 + 8 + 4
)

// journalMark is what the manifest knows of the journal.
type journalMark struct {
	// salt is new at each start. It keeps an earlier run's frames, and anything
	// in a record that looks like a frame, from being taken for one.
	salt uint64
	size int64
	// start is the position of the first frame that a checkpoint has not covered.
	// Positions only grow; the file holds position p at p modulo size.
	start int64
}

// journal is a ring of frames, which makes many small appends to many segments
// durable with one sync.
type journal struct {
	file       vfs.File
	salt       uint64
	size       int64 // the syncer's own, as is crowded
	crowded    bool
	start, end atomic.Int64
	// covering is where the end was when the last checkpoint began.
	covering atomic.Int64
}

// createJournal readies an empty journal, in the existing file if there is one.
// Frames of the last run stay readable until the first write.
func createJournal(fsys vfs.FS, dir string, size int64) (*journal, error) {
	file, err := openOrCreate(fsys)(filepath.Join(dir, journalName))
	if err != nil {
		return nil, err
	}
	if err = file.Preallocate(size); err == nil {
		err = file.Sync()
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &journal{file: vfs.AsRing(file, size), salt: rand.Uint64() | 1, size: size}, nil
}

func (j *journal) markAt(start int64) journalMark {
	return journalMark{salt: j.salt, size: j.size, start: start}
}

// hasRoom reports whether a frame can be written, with the rest of its last block.
func (j *journal) hasRoom(frame []byte) bool {
	end := j.end.Load() + int64(frameBytes(len(frame)))
	return end+(-end&(vfs.RingBlockBytes-1))-j.start.Load() <= j.size
}

func frameLimit(journalBytes int64) int { return int(min(maxJournalFrameBytes, journalBytes/4)) }

// write makes a frame durable. There must be room for it.
func (j *journal) write(frame []byte) error {
	position := j.end.Load()
	frame = sealFrame(frame, position, j.salt)
	if err := inRing(j.file.WriteAt, frame, position, j.size); err != nil {
		return err
	}
	if err := j.file.Sync(); err != nil {
		return err
	}
	j.end.Add(int64(len(frame)))
	return nil
}

// inRing reads or writes p at a position in a ring, in two parts where it wraps.
func inRing(do func([]byte, int64) (int, error), p []byte, position, size int64) error {
	for len(p) > 0 {
		at := position % size
		part := p[:min(int64(len(p)), size-at)]
		if n, err := do(part, at); n < len(part) {
			return errors.Join(err, io.ErrUnexpectedEOF)
		}
		p, position = p[len(part):], position+int64(len(part))
	}
	return nil
}

// journalEntry is one batch and its place.
type journalEntry struct {
	tag      logTag
	segment  kafka.Offset
	position int64
	batch    record.Batch
}

func (e journalEntry) appendTo(frame []byte) []byte {
	frame = binary.BigEndian.AppendUint64(frame, uint64(e.tag))
	frame = binary.BigEndian.AppendUint64(frame, uint64(e.segment))
	frame = binary.BigEndian.AppendUint32(frame, uint32(e.position))
	return append(frame, e.batch...)
}

func eachEntry(payload []byte, fn func(journalEntry) error) error {
	for len(payload) > 0 {
		batch := record.Batch(payload[min(entryHeaderBytes, len(payload)):])
		if batch.CheckHeader() != nil || batch.Size() > len(batch) {
			return errors.New("a frame with a sound checksum holds a malformed entry")
		}
		err := fn(journalEntry{
			tag:      logTag(binary.BigEndian.Uint64(payload)),
			segment:  kafka.Offset(binary.BigEndian.Uint64(payload[8:])),
			position: int64(binary.BigEndian.Uint32(payload[16:])),
			batch:    batch[:batch.Size()],
		})
		if err != nil {
			return err
		}
		payload = batch[batch.Size():]
	}
	return nil
}

func entriesAreSound(payload []byte) bool {
	return eachEntry(payload, func(e journalEntry) error { return e.batch.CheckCRC() }) == nil
}

// replayJournal calls fn for each entry from the mark on. It reports damage if
// it had to pass over frames that a later one proves were synced, or that have rotted.
func replayJournal(file vfs.File, mark journalMark, fn func(journalEntry) error) (damaged bool, err error) {
	var buf []byte
	read := func(position int64, n int) ([]byte, error) {
		if cap(buf) < n {
			buf = make([]byte, n)
		}
		return buf[:n], inRing(file.ReadAt, buf[:n], position, mark.size)
	}
	limit := frameBytes(frameLimit(mark.size))
	for position := mark.start; position < mark.start+mark.size; {
		data, err := read(position, frameAlignBytes)
		if n, ok := frameLength(data, position, mark.salt); err == nil && ok && n <= limit {
			data, err = read(position, frameBytes(n))
		}
		if err != nil {
			return damaged, fmt.Errorf("read the journal: %w", err)
		}
		if payload, ok := openFrame(data, position, mark.salt); ok {
			if err := eachEntry(payload, fn); err != nil {
				return damaged, fmt.Errorf("replay the journal: %w", err)
			}
			position += int64(len(data))
			continue
		}
		if mayBeFrame(data, position, mark.salt) {
			if data, err = read(position, limit); err != nil {
				return damaged, fmt.Errorf("read the journal: %w", err)
			}
			damaged = damaged || frameHasRotted(data, position, mark.salt, entriesAreSound)
		}
		// This is the end, unless another frame follows within a frame's reach.
		const stepBytes = 64 << 10
		found := false
		for reach := position + int64(limit); position < reach && !found; position += stepBytes {
			if data, err = read(position+frameAlignBytes, stepBytes); err != nil {
				return damaged, fmt.Errorf("read the journal: %w", err)
			}
			if at, ok := findFrame(data, position+frameAlignBytes, mark.salt); ok {
				found, position = true, position+frameAlignBytes+int64(at)-stepBytes
			}
		}
		if !found {
			break
		}
		damaged = true
	}
	return damaged, nil
}
