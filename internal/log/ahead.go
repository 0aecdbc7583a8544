package log

import (
	"sync/atomic"

	"github.com/klamm-io/klamm/internal/vfs"
)

// A growing segment has its blocks allocated ahead of its writes. That takes a quarter
// off their cost on ext4, and keeps the file in few pieces. Its length does not change.
const (
	// The step is a share of the segment's size, within bounds.
	aheadShare    = 8
	minAheadBytes = 128 << 10
	maxAheadBytes = 8 << 20
)

// aheadBudget keeps that from being what fills a disk.
type aheadBudget struct {
	gains atomic.Bool
	// bytes may be taken until the next look at the disk.
	bytes atomic.Int64
	// short says that what was taken is wanted back, and returned that all of it is.
	short, returned atomic.Bool
}

// renew allows half of the free space beyond twice the least that is to stay free.
func (b *aheadBudget) renew(usage vfs.Usage, leastFree int64) {
	b.gains.Store(usage.GainsAhead)
	b.bytes.Store(usage.UsableBytes/2 - leastFree)
	b.short.Store(usage.UsableBytes-leastFree < leastFree/2)
}

func (s *Store) allocatesAhead(segmentBytes int64) bool {
	return segmentBytes >= aheadShare*minAheadBytes && s.space.ahead.gains.Load() && !s.hasLinks.Load()
}

// allocateAhead comes before a write to the segment, which reports any trouble. The mutex is held.
func (l *Log) allocateAhead(seg *segment, bytes int64) {
	s, end := l.store, seg.size+bytes
	if end <= int64(seg.allocated) || !s.allocatesAhead(end) {
		return
	}
	to := min(end+min(end/aheadShare, maxAheadBytes), l.config.SegmentBytes, maxSegmentBytes)
	if to > end && !s.Full() && s.space.ahead.bytes.Add(end-to) >= 0 {
		seg.allocated, seg.trimmed = uint32(to), false
		s.space.ahead.returned.Store(false)
		if seg.data.acquire() == nil {
			defer seg.data.Release()
			vfs.AllocateAhead(seg.data.File(), seg.size, to-seg.size)
		}
	}
}

// returnAhead has all logs give back their blocks if space is short. It waits for none
// whose slow lock is held, as the holder may be waiting for space.
func (s *Store) returnAhead() {
	b := &s.space.ahead
	if !b.gains.Load() || !b.short.Load() && !s.Full() || b.returned.Swap(true) {
		return
	}
	for _, l := range s.Logs() {
		if !l.slow.TryLock() {
			b.returned.Store(false)
			continue
		}
		l.mu.Lock()
		if l.usable() == nil {
			l.freeAhead(l.active())
		}
		l.mu.Unlock()
		l.slow.Unlock()
	}
}

// freeAhead gives back the blocks beyond a segment's end, also those from before the
// start. A failure leaves them. The mutex is held, and no truncation is under way.
func (l *Log) freeAhead(seg *segment) {
	if !seg.trimmed && l.store.allocatesAhead(seg.size) {
		seg.allocated, seg.trimmed = 0, true
		_ = seg.data.use(func(f vfs.File) error { return f.Truncate(seg.size) })
	}
}
