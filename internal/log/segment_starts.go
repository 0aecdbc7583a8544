package log

import "github.com/klamm-io/klamm/internal/kafka"

// SegmentStarts returns in order the first readable offset of each segment, up
// to the first that is empty or has taken an append after t, by our own clock.
func (l *Log) SegmentStarts(t kafka.Timestamp) (starts []kafka.Offset) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, seg := range l.segments {
		if seg.appendedAt > t || seg.base == l.end {
			break
		}
		starts = append(starts, max(seg.base, l.start))
	}
	return starts
}
