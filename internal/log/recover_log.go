package log

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

// recovery brings one log from its state in the manifest up to what its files
// hold. Nothing else uses the log yet.
type recovery struct {
	*Log
	checkpointEnd kafka.Offset
	// syncedEnd is how far the log is known to have been durable. A flaw below it
	// is damage, and a flaw above it is what a crash leaves.
	syncedEnd kafka.Offset
	sizes     map[string]int64 // of the directory's files, by path
	cutting   bool             // the directory has the mark of a cut
	adopting  bool             // the manifest does not list the log
	// shortOfAborted has the segments whose lists of aborted transactions lack entries.
	shortOfAborted []*segment
}

func (r *recovery) run() (update, error) {
	later, err := r.survey()
	if err != nil {
		return update{}, err
	}
	for i, seg := range r.segments {
		if err := r.verify(seg, i == len(r.segments)-1); err != nil {
			return update{}, err
		}
	}
	if err := r.readTail(later); err != nil {
		return update{}, err
	}
	for _, seg := range r.shortOfAborted {
		// If this fails, so do the reads that need the index, and nothing else.
		if err := r.checkAborted(seg); err != nil {
			r.store.Logger.Error("cannot rebuild an index", "path", seg.aborted.file.path, "cause", err)
		}
	}
	return r.finish()
}

func (r *recovery) finish() (update, error) {
	if r.stable = r.end; r.caching {
		r.doubtFrom(r.end)
		r.caching = false
	}
	// The directory of a log that never reached a checkpoint may be unsynced.
	if r.checkpointEnd == 0 {
		r.newDir, r.uncheckedID = true, true
		// Reading the id is half of what an empty log costs a start, and can wait.
		if r.end == 0 && !r.cutting {
			if r.adopting || r.sizes[filepath.Join(r.dir, topicIDName)] != int64(len(topicIDText(r.id.Topic))) {
				if err := r.checkTopicID(); err != nil {
					return update{}, err
				}
			}
			return r.snapshot(), nil
		}
	}
	if !r.cutting && !r.adopting {
		return r.describe() // the store syncs all its logs together
	}
	if !r.cutting {
		return r.prepare()
	}
	r.active().unsynced, r.newNames = true, true
	u, err := r.prepare()
	if err != nil {
		return update{}, err
	}
	return u, r.endCut()
}

func (r *recovery) markCut() error {
	r.cutting = true
	return r.beginCut()
}

// adopt takes in a directory that the manifest does not list, by reading it all.
func (l *Log) adopt() (update, error) {
	r := &recovery{Log: l, adopting: true}
	bases, err := r.survey()
	if err != nil {
		return update{}, err
	}
	if len(bases) == 0 {
		bases = []kafka.Offset{0}
	}
	l.start = bases[0]
	for i, base := range bases {
		if base < l.end {
			// A compaction was cut short, and the segment before covers this one.
			if err := r.discard(base, "the segment before it has its offsets"); err != nil {
				return update{}, err
			}
			continue
		}
		if len(l.segments) > 0 {
			// The gap is compaction's, or what only the journal had of the segment before.
			if r.noteGap(l.end, base); l.end < base {
				l.doubtFrom(l.end)
			}
			if i == len(bases)-1 {
				if err := r.bridge(l.active(), l.end, base); err != nil {
					return update{}, err
				}
			}
			l.active().indexMaxTime()
		}
		l.segments, l.end = append(l.segments, l.newSegment(base)), base
		whole, err := r.readOn()
		if err != nil {
			return update{}, err
		}
		if !whole && i+1 < len(bases) {
			if err := r.noteLoss(bases[i+1]); err != nil {
				return update{}, err
			}
		}
	}
	if err := r.passRest(); err != nil {
		return update{}, err
	}
	if l.end > 0 {
		l.store.Logger.Warn("read a partition that the manifest did not list", "dir", l.dir, "start", l.start, "end", l.end)
	}
	// Its last records may have been only in a journal.
	l.doubtFrom(l.end)
	l.newNames = true
	return r.finish()
}

// noteGap takes records that are missing below end for tombstones or markers that
// were dropped, if there is no manifest to say.
func (r *recovery) noteGap(gaplessEnd, end kafka.Offset) {
	if r.adopting && gaplessEnd < end {
		r.purgedEnd = end
	}
}

// survey lists the directory, settles what a compaction or a deletion left half
// done, and returns the bases of the segments that follow the manifest's.
func (r *recovery) survey() (later []kafka.Offset, err error) {
	fsys := r.store.FS
	entries, err := fsys.List(r.dir)
	if err != nil {
		return nil, err
	}
	r.sizes = make(map[string]int64, len(entries))
	unlisted := map[kafka.Offset]bool{}
	var drafts []string
	for _, e := range entries {
		base, suffix, ok := parseSegmentName(e.Name)
		path := filepath.Join(r.dir, e.Name)
		r.sizes[path] = e.Size
		switch {
		case e.Name == cutMarkName:
			r.cutting = true
		case ok && suffix == doubtSuffix:
			r.doubtFrom(base)
			r.doubtMarked = true
		case ok && isDraft(suffix):
			drafts = append(drafts, path)
		case ok && (suffix == dataSuffix || suffix == offsetsSuffix || suffix == timesSuffix):
			unlisted[base] = true
		}
	}
	for _, seg := range r.segments {
		delete(unlisted, seg.base)
		if seg.edition == 0 {
			continue
		}
		for _, h := range seg.allFiles() {
			if i := slices.Index(drafts, seg.draftPath(h)); i >= 0 {
				r.sizes[h.path], r.newNames = r.sizes[drafts[i]], true
				if err := fsys.Rename(drafts[i], h.path); err != nil {
					return nil, err
				}
				drafts = slices.Delete(drafts, i, i+1)
			}
		}
	}
	for _, path := range drafts {
		if err := fsys.Remove(path); err != nil {
			return nil, err
		}
	}
	if err := r.trimAborted(); err != nil {
		return nil, err
	}
	for _, base := range slices.Sorted(maps.Keys(unlisted)) {
		switch {
		case len(r.segments) == 0 || base > r.active().base:
			later = append(later, base)
		case base < max(r.start, r.cleanEnd):
			err = r.newSegment(base).removeFiles(fsys)
		default:
			err = r.discard(base, "the manifest does not list it")
		}
		if err != nil {
			return nil, err
		}
	}
	return later, nil
}

// trimAborted leaves of the lists of aborted transactions what the manifest has.
// The rest comes back as the batches after the checkpoint are read.
func (r *recovery) trimAborted() error {
	listed := map[string]bool{}
	for _, seg := range r.segments {
		x := &seg.aborted
		if x.written == 0 {
			continue
		}
		var size int64
		listed[x.file.path] = true
		if size, x.exists = r.sizes[x.file.path]; size < x.size() {
			r.shortOfAborted = append(r.shortOfAborted, seg)
		} else if size > x.size() {
			if err := x.file.use(func(f vfs.File) error { return f.Truncate(x.size()) }); err != nil {
				return err
			}
		}
	}
	for path := range r.sizes {
		if _, suffix, ok := parseSegmentName(filepath.Base(path)); ok && suffix == abortedSuffix && !listed[path] {
			if err := r.store.FS.Remove(path); err != nil {
				return err
			}
		}
	}
	return nil
}

// verify checks that a listed segment's files have the sizes that the manifest
// gives them, or for the last one at least those. If not, it reads the segment
// again. Bytes are not read otherwise: that would take time for all data kept.
func (r *recovery) verify(seg *segment, last bool) error {
	sound := true
	for i, want := range []int64{seg.size, seg.offsets.size(), seg.times.size()} {
		got, exists := r.sizes[seg.files()[i].path]
		sound = sound && exists && (got == want || last && got > want)
	}
	if sound {
		return nil
	}
	want, horizon, known := seg.size, seg.horizon, seg.soundness
	seg.forget()
	if err := r.trimIndexes(seg); err != nil {
		return err
	}
	next := seg.base
	flaw, err := r.scan(seg, min(want, r.sizes[seg.data.path]), &next, func(b record.Batch) { seg.note(b, defaultIndexIntervalBytes) })
	if err != nil {
		return err
	}
	if seg.horizon = horizon; !last || seg.size < want {
		seg.indexMaxTime()
	}
	if seg.size == want {
		seg.soundness = known // a new sum would vouch for whatever has changed
	}
	if seg.size == want && (last || r.sizes[seg.data.path] == want) {
		if want > 0 {
			r.store.Logger.Warn("rebuilt the indexes of a segment", "path", seg.data.path)
		}
		return nil
	}
	if err := r.markDoubt(next); err != nil {
		return err
	}
	if seg.size < want {
		r.forgetBatches(next, r.segmentEnd(slices.Index(r.segments, seg)))
	}
	kept, err := r.cutAtEnd(seg)
	r.store.Logger.Error("a segment is damaged, and its records from this offset on are not served", "path", seg.data.path,
		"offset", next, "bytes", seg.size, "expected.bytes", want, "cause", flaw, "copy", kept)
	switch {
	case err != nil || seg.size == want:
		return err
	case last:
		return r.passLoss(r.end)
	case seg == r.segments[len(r.segments)-2]:
		return r.bridge(seg, next, r.active().base)
	}
	return nil
}

// readTail takes in the batches after the checkpoint, up to the first flaw.
func (r *recovery) readTail(later []kafka.Offset) error {
	_, err := r.readOn()
	for _, base := range later {
		switch {
		case err != nil:
			return err
		case base <= r.active().base:
		case base == r.end, base > r.end && base <= r.syncedEnd:
			if base > r.end {
				err = r.noteLoss(base)
			}
			if err == nil {
				err = r.bridge(r.active(), r.end, base)
			}
			if err == nil {
				err = r.continueAt(base)
			}
			if err == nil {
				_, err = r.readOn()
			}
		case base < r.end && r.sizes[segmentPath(r.dir, base, dataSuffix)] > 0:
			if err = r.markDoubt(max(r.active().base, r.checkpointEnd)); err == nil {
				err = r.discard(base, "a batch before it has moved over its offsets")
			}
		default:
			err = r.discard(base, "it follows a write that a crash cut short")
		}
	}
	if err != nil {
		return err
	}
	return r.passRest()
}

// continueAt makes the segment at base the active one, with whatever it holds.
func (r *recovery) continueAt(base kafka.Offset) error {
	if base > r.active().base {
		r.active().indexMaxTime()
		r.segments = append(r.segments, r.newSegment(base))
	}
	r.end, r.newNames = base, true
	return r.trimIndexes(r.active())
}

// readOn takes in the rest of the active segment's file, and reports whether it
// was all sound. If not, the rest is cut off.
func (r *recovery) readOn() (whole bool, err error) {
	seg, now := r.active(), Now()
	if err := r.trimIndexes(seg); err != nil {
		return false, err
	}
	next, lastGap := r.end, kafka.NoOffset
	flaw, err := r.scan(seg, r.sizes[seg.data.path], &next, func(b record.Batch) {
		if lastGap = kafka.NoOffset; b.BaseOffset() > r.end && !r.adopting {
			lastGap = r.end
		}
		r.noteGap(r.end+kafka.Offset(b.Count()), b.LastOffset()+1)
		if b.LeaderEpoch() < r.EpochAt(r.end) {
			r.doubtFrom(r.checkpointEnd) // epochs only rise, so this or an earlier one is wrong
		}
		r.note(seg, b, now, defaultIndexIntervalBytes)
	})
	// A gap before the last batch is compaction's, or its offset has changed. Only the
	// journal or a segment that starts at its end can tell.
	if _, followed := r.sizes[segmentPath(r.dir, r.end, dataSuffix)]; lastGap != kafka.NoOffset && r.end != r.syncedEnd && !followed {
		r.doubtFrom(lastGap)
	}
	if err != nil || flaw == nil {
		return true, err
	}
	if rotted := r.rottedEnd(); rotted > 0 || r.adopting {
		r.syncedEnd = max(r.syncedEnd, rotted)
		if err := r.markDoubt(r.end); err != nil {
			return false, err
		}
	}
	kept, err := r.cutAtEnd(seg)
	r.store.Logger.Warn("cut off the end of a segment that a crash left incomplete", "partition", r.name,
		"offset", r.end, "cause", flaw, "copy", kept)
	return false, err
}

// scan hands the batches from the segment's known end up to size to take, and
// returns the flaw that stopped it, if any. Offsets must rise from next.
func (r *recovery) scan(seg *segment, size int64, next *kafka.Offset, take func(record.Batch)) (flaw, err error) {
	if seg.size >= size {
		return nil, nil
	}
	c := cursor{file: &seg.data, position: seg.size, end: size}
	err = seg.data.use(func(vfs.File) error {
		return c.each(func(b record.Batch) error {
			// The checksum does not cover a batch's base offset.
			straddlesStart := c.position == 0 && r.mayStraddleStart(seg)
			if b.BaseOffset() < *next && !straddlesStart || b.LastOffset() < max(*next, b.BaseOffset()) || b.LastOffset()-seg.base > maxSegmentOffsets {
				return c.damage(fmt.Errorf("offset %d follows %d", b.BaseOffset(), *next-1))
			}
			if b.BaseOffset() > *next {
				after := cursor{file: c.file, position: c.position + int64(len(b)), end: c.end}
				if h, err := after.batch(); err == nil && *next < h.BaseOffset() && h.BaseOffset() <= b.LastOffset() {
					return c.damage(errOverlap)
				}
			}
			take(b)
			*next = b.LastOffset() + 1
			return seg.flushFullIndexes()
		})
	})
	if damage, ok := errors.AsType[*damageError](err); ok {
		return damage, nil
	}
	return nil, err
}

// mayStraddleStart reports whether a segment's first batch may begin before it. Only
// one that [Log.Restart] has made takes such a batch, and that has an edition.
func (r *recovery) mayStraddleStart(seg *segment) bool {
	return seg.base <= r.start && (seg.edition != 0 || r.adopting || seg.base < r.checkpointEnd)
}

// trimIndexes makes sure that the segment's files exist, and drops the index
// entries that are not accounted for.
func (r *recovery) trimIndexes(seg *segment) error {
	for _, h := range seg.files() {
		if _, exists := r.sizes[h.path]; !exists {
			if err := writeCreating(h, nil, 0); err != nil {
				return err
			}
			r.sizes[h.path], r.newNames = 0, true
		}
	}
	for _, x := range []*index{&seg.offsets, &seg.times} {
		if size := x.written * x.entryBytes; r.sizes[x.file.path] > size {
			if err := x.file.use(func(f vfs.File) error { return f.Truncate(size) }); err != nil {
				return err
			}
			r.sizes[x.file.path], x.unsynced = size, true
		}
	}
	return nil
}

// cutAtEnd drops what the file holds beyond the segment's known end. It keeps a
// copy, since a torn write cannot be told from damage with certainty.
func (r *recovery) cutAtEnd(seg *segment) (copyPath string, err error) {
	if r.sizes[seg.data.path] <= seg.size {
		return "", nil
	}
	if copyPath, err = r.store.copyAside(seg.data.path, seg.size); err == nil {
		err = r.markCut()
	}
	if err != nil {
		return "", err
	}
	r.sizes[seg.data.path], seg.unsynced = seg.size, true
	return copyPath, seg.data.use(func(f vfs.File) error { return f.Truncate(seg.size) })
}

// discard removes a segment that is no part of the log, and keeps a copy.
func (r *recovery) discard(base kafka.Offset, reason string) error {
	seg := r.newSegment(base)
	if r.sizes[seg.data.path] > 0 {
		kept, err := r.store.copyAside(seg.data.path, 0)
		if err != nil {
			return err
		}
		r.store.Logger.Warn("set aside", "path", seg.data.path, "to", kept, "cause", reason)
	}
	for _, h := range seg.files() {
		delete(r.sizes, h.path)
	}
	if err := r.markCut(); err != nil {
		return err
	}
	return seg.removeFiles(r.store.FS)
}
