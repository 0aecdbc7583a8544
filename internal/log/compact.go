package log

import (
	"context"
	"errors"
	"math"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// compaction is one pass over a log's oldest segments.
type compaction struct {
	Cleaning
	log      *Log
	tag      logTag
	repairs  uint64
	config   *config.Topic
	segments []segmentView
	// The pass learns the keys from dirtyStart up to end, and cleans all below end.
	dirtyStart, end kafka.Offset
	latest          *keyMap
	live            map[kafka.ProducerID]lastWrites
	aborted         abortedWindow
	// unended has the transactions whose markers the pass has yet to reach, and
	// whether any batch of each stays.
	unended map[kafka.ProducerID]bool
	// purgedEnd is 0 until the pass drops a tombstone or a marker.
	purgedBefore, purgedEnd kafka.Offset
	buf                     []byte
}

// lastWrites are the ends of a live producer's last batch and last marker.
type lastWrites struct{ batchEnd, markerEnd kafka.Offset }

// Cleaning bounds a compaction.
type Cleaning struct {
	Now kafka.Timestamp
	// Limit is the high watermark: only segments below its last stable offset are
	// compacted. Tombstones and markers go only below PurgeLimit.
	Limit, PurgeLimit kafka.Offset
	// MapBytes is the memory for the keys. A pass takes as many new ones as fit.
	MapBytes int64
}

// Compact makes one pass if the topic's settings call for one, and reports whether
// they did. Calls for one log must not overlap.
func (l *Log) Compact(ctx context.Context, bounds Cleaning) (bool, error) {
	c, err := l.planCompaction(bounds)
	if c == nil {
		return false, err
	}
	c.latest = newKeyMap(int64(c.end-c.dirtyStart), c.MapBytes)
	err = c.learnKeys(ctx)
	// Groups are replaced oldest first: a tombstone may go only after its values.
	for rest := c.segments; err == nil && len(rest) > 0 && rest[0].seg.base < c.end; {
		n := c.groupSize(rest)
		err, rest = c.replace(ctx, rest[:n]), rest[n:]
	}
	if errors.Is(err, ErrGone) || l.cutSince(c.tag) {
		return false, nil // retention, truncation, deletion or a scan came first
	}
	return err == nil, err
}

func (l *Log) compacts() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.usable() == nil && l.config.Compact
}

func (l *Log) planCompaction(bounds Cleaning) (*compaction, error) {
	if !l.compacts() {
		return nil, nil
	}
	// The slow lock keeps the plan from coming between the steps of a truncation.
	l.slow.Lock()
	defer l.slow.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	cfg, now := l.config, bounds.Now
	if l.closed {
		return nil, nil
	}
	overdue := func(seg *segment) bool {
		return seg.size > 0 && olderThan(max(seg.firstTime, 0), now, cfg.MaxCompactionLagMs)
	}
	if overdue(l.active()) {
		if err := l.roll(l.end); err != nil {
			return nil, err
		}
	}
	if bounds.PurgeLimit <= l.purgedEnd {
		bounds.PurgeLimit = 0 // any purge moves its end, which must stay within the limit
	}
	var count int
	var cleanBytes, dirtyBytes int64
	var due bool
	limit := l.lastStable(min(bounds.Limit, l.stable))
	for i, seg := range l.segments[:len(l.segments)-1] {
		dirty := l.segmentEnd(i) > l.cleanEnd
		// Records that are fenced off may be any key's, so nothing from there on is compacted.
		if l.segmentEnd(i) > limit || len(seg.fences) > 0 ||
			dirty && cfg.MinCompactionLagMs > 0 && !olderThan(seg.age(), now, cfg.MinCompactionLagMs-1) {
			break
		}
		count++
		if dirty {
			dirtyBytes += seg.size
		} else {
			cleanBytes += seg.size
		}
		due = due || dirty && overdue(seg) || seg.horizon != kafka.NoTimestamp && seg.horizon <= now && l.segmentEnd(i) <= bounds.PurgeLimit
	}
	if !due && (dirtyBytes == 0 || float64(dirtyBytes) < cfg.MinCleanableRatio*float64(cleanBytes+dirtyBytes)) {
		return nil, nil
	}
	c := &compaction{
		Cleaning: bounds, log: l, tag: l.tag, repairs: l.repairs, config: cfg, end: l.segments[count].base, purgedBefore: l.purgedEnd,
		live: map[kafka.ProducerID]lastWrites{}, aborted: abortedWindow{log: l}, unended: map[kafka.ProducerID]bool{},
	}
	c.dirtyStart = min(max(l.cleanEnd, l.start), c.end)
	for i := range count {
		c.segments = append(c.segments, l.view(i))
	}
	for id, p := range l.producers {
		c.live[id] = lastWrites{batchEnd: p.end(), markerEnd: p.markerEnd}
	}
	return c, nil
}

// learnKeys fills the map, and ends the pass where it is full.
func (c *compaction) learnKeys(ctx context.Context) error {
	return c.log.Scan(c.dirtyStart, c.end, func(b record.Batch) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		if _, aborted, err := c.aborted.find(b); err != nil || aborted || b.IsControl() {
			return err
		}
		return b.Each(func(r record.Record) error {
			if r.Key != nil && r.Offset >= c.dirtyStart && !c.latest.put(r.Key, r.Offset) {
				c.end = r.Offset
				return errStop
			}
			return nil
		})
	})
}

// groupSize returns how many of the segments are merged into one.
func (c *compaction) groupSize(segments []segmentView) int {
	n, size := 1, segments[0].size
	for _, v := range segments[1:] {
		// Half the format's limit leaves room for batches that grow when rewritten.
		if size += v.size; v.seg.base >= c.end || size > min(c.config.SegmentBytes, maxSegmentBytes/2) ||
			v.end-segments[0].seg.base > maxSegmentOffsets {
			break
		}
		n++
	}
	return n
}

// clean returns what stays of a batch, or nil, and whether any of that is to go at
// its delete horizon.
func (c *compaction) clean(b record.Batch, aborted bool) (kept record.Batch, expires bool, err error) {
	switch {
	case b.BaseOffset() >= c.end:
		return b, true, nil
	case b.IsControl():
		return c.cleanMarker(b)
	}
	if kept, expires, err = c.cleanRecords(b, aborted); b.IsTransactional() {
		c.unended[b.ProducerID()] = c.unended[b.ProducerID()] || kept != nil
	}
	return kept, expires, err
}

// horizon returns the delete horizon that this pass gives out.
func (c *compaction) horizon() kafka.Timestamp {
	return c.Now + kafka.Timestamp(min(c.config.DeleteRetentionMs, math.MaxInt64/2))
}

// expired reports whether a batch's tombstones, or the marker that it is, may go.
func (c *compaction) expired(b record.Batch) bool {
	horizon, hasHorizon := b.DeleteHorizon()
	return hasHorizon && horizon <= c.Now && b.LastOffset() < c.PurgeLimit
}

// notePurge takes account of a tombstone or a marker that goes. Followers learn of
// that by the purge's end, so it moves even for a marker that has outlasted later ones.
func (c *compaction) notePurge(end kafka.Offset) { c.purgedEnd = max(end, c.purgedBefore+1) }

func (c *compaction) cleanRecords(b record.Batch, aborted bool) (kept record.Batch, hasTombstones bool, err error) {
	expired := c.expired(b)
	keep := func(r record.Record) bool {
		if aborted {
			return false
		}
		stays := r.Offset >= c.end || r.Key != nil && !c.latest.superseded(r.Key, r.Offset)
		if stays && r.Offset < c.end && r.Value == nil && expired {
			stays = false
			c.notePurge(r.Offset + 1)
		}
		hasTombstones = hasTombstones || stays && r.Value == nil
		return stays
	}
	if kept, err = b.Filter(c.buf, keep, c.horizon()); err != nil {
		return nil, false, err
	}
	c.buf = kept
	// An empty batch stays if it carries a live producer's last sequence, or lets
	// a reader pass the end of what was cleaned.
	end := b.LastOffset() + 1
	if kept.Count() == 0 && end < c.end && c.live[b.ProducerID()].batchEnd != end {
		return nil, false, nil
	}
	return kept, hasTombstones, nil
}
