package log

import (
	"encoding/binary"
	"sort"

	"github.com/klamm-io/klamm/internal/vfs"
)

const (
	// An offset entry is a batch's last offset, from the base, and its position.
	offsetEntryBytes = 4 + 4
	// A time entry is the largest timestamp so far, and the last offset, from the
	// base, of the first batch that has it.
	timeEntryBytes = 8 + 4
	// maxPendingEntries spares all but one append in so many a write to the index.
	maxPendingEntries = 128
	// searchWindowEntries is how many entries a search reads at a time.
	searchWindowEntries = 64
)

// indexEntry is an entry of either index. Both fields rise along the file.
type indexEntry struct{ key, value int64 }

// index is a sparse index in Kafka's format, whose newest entries are in memory.
type index struct {
	file       Handle
	entryBytes int64
	written    int64 // entries in the file
	// pending is only appended to or replaced, so a view can share it.
	pending  []indexEntry
	last     indexEntry
	unsynced bool
}

func (x *index) reset(written int64, last indexEntry) {
	x.written, x.pending, x.last = written, nil, last
}

func (x *index) add(e indexEntry) { x.pending, x.last = append(x.pending, e), e }

func (x *index) size() int64 { return (x.written + int64(len(x.pending))) * x.entryBytes }

func (x *index) flush() error {
	if len(x.pending) == 0 {
		return nil
	}
	buf := make([]byte, 0, int64(len(x.pending))*x.entryBytes)
	for _, e := range x.pending {
		if x.entryBytes == timeEntryBytes {
			buf = binary.BigEndian.AppendUint64(buf, uint64(e.key))
		} else {
			buf = binary.BigEndian.AppendUint32(buf, uint32(e.key))
		}
		buf = binary.BigEndian.AppendUint32(buf, uint32(e.value))
	}
	return x.file.use(func(f vfs.File) error {
		if _, err := f.WriteAt(buf, x.written*x.entryBytes); err != nil {
			return err
		}
		x.reset(x.written+int64(len(x.pending)), x.last)
		x.unsynced = true
		return nil
	})
}

// indexView is an index at one moment, to be searched without the log's mutex.
type indexView struct {
	file       *Handle
	entryBytes int64
	written    int64
	pending    []indexEntry
	last       indexEntry
}

func (x *index) view() indexView {
	return indexView{file: &x.file, entryBytes: x.entryBytes, written: x.written, pending: x.pending, last: x.last}
}

func byKey(e indexEntry) int64   { return e.key }
func byValue(e indexEntry) int64 { return e.value }

// cut is a place between two entries of an index.
type cut struct {
	rank          int64 // the number of entries before it
	before, after indexEntry
	atEnd         bool // there is no entry after it
}

// search returns the cut before the first entry whose field is at least target.
// With no entry before it, that field is the zero entry: the segment's start.
func (v indexView) search(field func(indexEntry) int64, target int64) (cut, error) {
	total := v.written + int64(len(v.pending))
	if total == 0 {
		return cut{atEnd: true}, nil
	}
	if field(v.last) < target {
		return cut{rank: total, before: v.last, atEnd: true}, nil
	}
	i := sort.Search(len(v.pending), func(i int) bool { return field(v.pending[i]) >= target })
	if i > 0 {
		return cut{rank: v.written + int64(i), before: v.pending[i-1], after: v.pending[i]}, nil
	}
	c := cut{after: v.last}
	if len(v.pending) > 0 {
		c.after = v.pending[0]
	}
	if v.written == 0 {
		return c, nil
	}
	if err := v.file.acquire(); err != nil {
		return cut{}, err
	}
	defer v.file.Release()
	return v.searchFile(c, field, target)
}

// searchFile narrows the cut down to one place. Entries are spread evenly as a
// rule, so a guess in proportion finds it in a read or two whatever the size of
// the index. Halving takes turns with that to bound the worst case.
func (v indexView) searchFile(c cut, field func(indexEntry) int64, target int64) (cut, error) {
	scratch := scratchBuffers.Get().(*scratchBuffer)
	defer scratchBuffers.Put(scratch)
	for step, high := 0, v.written; c.rank < high; step++ {
		share := 0.5
		if low, top := float64(field(c.before)), float64(field(c.after)); top > low && (step < 2 || step%2 == 1) {
			share = min(max((float64(target)-low)/(top-low), 0), 1)
		}
		n := min(searchWindowEntries, high-c.rank)
		first := min(max(c.rank+int64(share*float64(high-c.rank))-n/2, c.rank), high-n)
		window := scratch[:n*v.entryBytes]
		if _, err := v.file.File().ReadAt(window, first*v.entryBytes); err != nil {
			return cut{}, err
		}
		i := sort.Search(int(n), func(i int) bool { return field(v.decode(window, i)) >= target })
		if i > 0 {
			c.rank, c.before = first+int64(i), v.decode(window, i-1)
		}
		if i < int(n) {
			high, c.after = first+int64(i), v.decode(window, i)
		}
	}
	return c, nil
}

func (v indexView) decode(entries []byte, i int) indexEntry {
	e := entries[int64(i)*v.entryBytes:]
	if v.entryBytes == timeEntryBytes {
		return indexEntry{key: int64(binary.BigEndian.Uint64(e)), value: int64(binary.BigEndian.Uint32(e[8:]))}
	}
	return indexEntry{key: int64(binary.BigEndian.Uint32(e)), value: int64(binary.BigEndian.Uint32(e[4:]))}
}
