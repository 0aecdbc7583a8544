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
	config   *config.Topic
	segments []segmentView
	// The pass learns the keys from dirtyStart up to end, and cleans all below end.
	dirtyStart, end kafka.Offset
	latest          *keyMap
	// lastBatches has the end of each live producer's last batch.
	lastBatches map[kafka.ProducerID]kafka.Offset
	purgedEnd   kafka.Offset
	buf         []byte
}

// Cleaning bounds a compaction.
type Cleaning struct {
	Now kafka.Timestamp
	// Only segments below Limit are compacted, and tombstones go only below PurgeLimit.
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
		return false, nil // retention, truncation or deletion came first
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
	var count int
	var cleanBytes, dirtyBytes int64
	var due bool
	for i, seg := range l.segments[:len(l.segments)-1] {
		dirty := l.segmentEnd(i) > l.cleanEnd
		if l.segmentEnd(i) > min(bounds.Limit, l.stable) ||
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
	c := &compaction{Cleaning: bounds, log: l, tag: l.tag, config: cfg, end: l.segments[count].base, lastBatches: map[kafka.ProducerID]kafka.Offset{}}
	c.dirtyStart = min(max(l.cleanEnd, l.start), c.end)
	for i := range count {
		c.segments = append(c.segments, l.view(i))
	}
	for id, p := range l.producers {
		c.lastBatches[id] = p.end()
	}
	return c, nil
}

// learnKeys fills the map, and ends the pass where it is full.
func (c *compaction) learnKeys(ctx context.Context) error {
	return c.log.Scan(c.dirtyStart, c.end, func(b record.Batch) error {
		if err := ctx.Err(); err != nil {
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

// clean returns what stays of a batch, or nil.
func (c *compaction) clean(b record.Batch) (kept record.Batch, hasTombstones bool, err error) {
	horizon, hasHorizon := b.DeleteHorizon()
	if b.BaseOffset() >= c.end {
		return b, hasHorizon, nil
	}
	expired := hasHorizon && horizon <= c.Now && b.LastOffset() < c.PurgeLimit
	keep := func(r record.Record) bool {
		stays := r.Offset >= c.end || r.Key != nil && !c.latest.superseded(r.Key, r.Offset)
		if stays && r.Offset < c.end && r.Value == nil && expired {
			stays, c.purgedEnd = false, r.Offset+1
		}
		hasTombstones = hasTombstones || stays && r.Value == nil
		return stays
	}
	retainMs := min(c.config.DeleteRetentionMs, math.MaxInt64/2)
	if kept, err = b.Filter(c.buf, keep, c.Now+kafka.Timestamp(retainMs)); err != nil {
		return nil, false, err
	}
	c.buf = kept
	// An empty batch stays if it carries a live producer's last sequence, or lets
	// a reader pass the end of what was cleaned.
	end := b.LastOffset() + 1
	if kept.Count() == 0 && end < c.end && c.lastBatches[b.ProducerID()] != end {
		return nil, false, nil
	}
	return kept, hasTombstones, nil
}
