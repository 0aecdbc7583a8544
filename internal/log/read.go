package log

import (
	"errors"
	"io"
	"sort"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// place is where the batch that follows an offset starts.
type place struct {
	offset   kafka.Offset
	segment  *segment
	position int64
}

// recentAppends lets a reader at the tail find its place without the index.
type recentAppends struct {
	places [16]place
	next   uint8
}

func (r *recentAppends) add(p place) {
	r.places[int(r.next)%len(r.places)] = p
	r.next++
}

// find returns the position of offset in seg, or -1.
func (r *recentAppends) find(seg *segment, offset kafka.Offset) int64 {
	if r != nil {
		for i := range r.places {
			if p := &r.places[i]; p.offset == offset && p.segment == seg {
				return p.position
			}
		}
	}
	return -1
}

// segmentView is a segment at one moment, to be read without the log's mutex.
type segmentView struct {
	log            *Log
	tag            logTag
	seg            *segment
	end            kafka.Offset
	size           int64
	maxTime        kafka.Timestamp
	maxTimeOffset  kafka.Offset
	offsets, times indexView
	fences         []fence
	stampSum       int64
}

func (l *Log) view(i int) segmentView {
	seg := l.segments[i]
	return segmentView{
		log: l, tag: l.tag, seg: seg, end: l.segmentEnd(i), size: seg.size, maxTime: seg.maxTime, maxTimeOffset: seg.maxTimeOffset,
		offsets: seg.offsets.view(), times: seg.times.view(), fences: seg.fences, stampSum: seg.stampSum,
	}
}

// segmentAt returns the index of the segment that covers offset.
func (l *Log) segmentAt(offset kafka.Offset) int {
	return max(0, sort.Search(len(l.segments), func(i int) bool { return l.segments[i].base > offset })-1)
}

// walk calls fn with a cursor on the segment's start.
func (v *segmentView) walk(fn func(*cursor) error) error {
	if err := v.seg.data.acquire(); err != nil {
		return err
	}
	defer v.seg.data.Release()
	scratch := scratchBuffers.Get().(*scratchBuffer)
	defer scratchBuffers.Put(scratch)
	err := fn(&cursor{file: &v.seg.data, end: v.size, buf: scratch[:0], fences: v.fences})
	if err != nil && (isDamage(err) || errors.Is(err, io.EOF)) && !isFenced(err) {
		v.suspect()
	}
	return err
}

// jump moves the cursor to an entry of the offset index. Indexes have no
// checksum, so an entry counts only if its batch agrees.
func (v *segmentView) jump(c *cursor, e indexEntry) {
	if c.position = e.value; e.value == 0 {
		return
	}
	if _, fenced := c.fenceHere(); fenced {
		return
	}
	if b, err := c.header(); err != nil || b.LastOffset() != v.seg.base+kafka.Offset(e.key) {
		c.position = 0
		v.suspect()
	}
}

// seek moves the cursor to the first batch that reaches offset, or to the end.
func (v *segmentView) seek(c *cursor, offset kafka.Offset) error {
	if offset <= v.seg.base {
		c.position = 0
		return nil
	}
	at, err := v.offsets.search(byKey, int64(offset-v.seg.base))
	if err != nil {
		return err
	}
	// Large batches each have an entry, so the one after is often the very batch.
	if !at.atEnd && at.after.value-at.before.value > 2*defaultIndexIntervalBytes {
		c.position = at.after.value
		b, err := c.loneHeader()
		if err == nil && b.BaseOffset() <= offset && b.LastOffset() == v.seg.base+kafka.Offset(at.after.key) && b.LastOffset() >= offset {
			return nil
		}
	}
	v.jump(c, at.before)
	_, err = c.skipWhile(func(b record.Batch) bool { return b.LastOffset() < offset })
	return err
}

// Span is a run of whole batches in one file.
type Span struct {
	Position int64
	Length   int
	// Partial means that more could be read at once after the span.
	Partial bool

	log     *Log
	tag     logTag
	segment *segment
	// The records that the reader takes from the span lie between these.
	from, end kafka.Offset
}

// Stale reports whether the log has been truncated since the span was found. What
// was read of it meanwhile may then be anything.
func (s Span) Stale() bool { return s.log.cutSince(s.tag) }

func (v *segmentView) span(first, last int64) Span {
	return Span{Position: first, Length: int(max(last-first, 0)), log: v.log, tag: v.tag, segment: v.seg, end: v.end}
}

// Open returns the span's file, which the caller must release. It fails with
// [ErrGone] if the file has been deleted or replaced meanwhile.
func (s Span) Open() (*Handle, error) { return &s.segment.data, s.segment.data.acquire() }

// Query asks for the batches from the one that holds From, up to Limit.
type Query struct {
	From, Limit kafka.Offset
	MaxBytes    int
	// AtLeastOne lets the first batch through even if it is over MaxBytes, so
	// that a reader with a small limit does not stall.
	AtLeastOne bool
}

// Locate finds the bytes that answer a query. It reads none of the records.
func (l *Log) Locate(q Query) (Span, error) {
	q.MaxBytes = max(q.MaxBytes, 0)
	for from := q.From; ; {
		l.mu.Lock()
		if err := l.checkRange(q.From); err != nil || from >= min(q.Limit, l.end) {
			l.mu.Unlock()
			return Span{}, err
		}
		if q.MaxBytes < record.HeaderSize && !q.AtLeastOne {
			l.mu.Unlock()
			return Span{Partial: true}, nil
		}
		v := l.view(l.segmentAt(from))
		first, last := l.recent.find(v.seg, from), v.size
		if q.Limit < v.end {
			last = l.recent.find(v.seg, q.Limit)
		}
		l.mu.Unlock()

		span := v.span(first, last)
		if first < 0 || last < 0 || span.Length > q.MaxBytes {
			within := q
			within.From = from
			err := v.walk(func(c *cursor) (err error) {
				if span, err = v.locate(c, within, first, last); err == nil && span.Position >= v.size {
					// No check of the span that is found would cover what is passed here.
					c.position = 0
					_, err = v.checkerFrom(c, from)
				}
				return err
			})
			if errors.Is(err, ErrGone) || l.cutSince(v.tag) {
				from = q.From
				continue
			}
			if err != nil {
				return Span{}, l.storageError(err)
			}
		}
		if span.Position < v.size {
			span.Partial = span.Partial || v.end < q.Limit
			span.from, span.end = from, min(span.end, q.Limit)
			if len(v.fences) > 0 {
				return v.stopAtFence(span)
			}
			return span, nil
		}
		from = v.end // compaction has left nothing in the rest of this segment
	}
}

// checkRange returns why offset cannot be read from. The mutex is held.
func (l *Log) checkRange(offset kafka.Offset) error {
	if err := l.usable(); err != nil {
		return err
	}
	if offset < l.start || offset > l.end {
		return kafka.Errorf(kerr.OffsetOutOfRange, "%s has offsets %d to %d, and not %d", l.name, l.start, l.end, offset)
	}
	return nil
}

// locate is Locate within one segment. The positions of the query's two offsets
// are given if known, and are -1 if not.
func (v *segmentView) locate(c *cursor, q Query, first, last int64) (Span, error) {
	if first < 0 {
		if err := v.seek(c, q.From); err != nil {
			return Span{}, err
		}
		first = c.position
	}
	if last < 0 {
		if err := v.seek(c, q.Limit); err != nil {
			return Span{}, err
		}
		last = c.position
	}
	span := v.span(first, last)
	if span.Length <= q.MaxBytes {
		return span, nil
	}
	// A part of a batch is of no use to the reader, so the span ends on a whole one.
	bound := first + int64(q.MaxBytes)
	if c.position = first; q.MaxBytes > defaultIndexIntervalBytes {
		at, err := v.offsets.search(byValue, bound+1)
		if err != nil {
			return Span{}, err
		}
		if at.before.value > first && at.before.value <= bound {
			v.jump(c, at.before)
			c.position = max(c.position, first)
		}
	}
	next, err := c.skipWhile(func(b record.Batch) bool { return c.position+int64(b.Size()) <= bound })
	if err != nil && c.position == first {
		return Span{}, err
	}
	if c.position == first && q.AtLeastOne {
		c.skip(next)
		span.end = next.LastOffset() + 1
	} else if next != nil {
		span.end = next.BaseOffset()
	}
	span.Length, span.Partial = int(c.position-first), c.position < last
	return span, nil
}

// eachSegment calls fn for each segment that has offsets from from up to limit,
// with the first of them. If fn finds the segment gone, it is called again with
// the one that took its place.
func (l *Log) eachSegment(from, limit kafka.Offset, fn func(v *segmentView, from kafka.Offset) error) error {
	for {
		l.mu.Lock()
		from = max(from, l.start)
		if err := l.usable(); err != nil || from >= min(limit, l.end) {
			l.mu.Unlock()
			return err
		}
		v := l.view(l.segmentAt(from))
		l.mu.Unlock()
		switch err := fn(&v, from); {
		case err == nil:
			from = v.end
		case errors.Is(err, errStop):
			return nil
		case !errors.Is(err, ErrGone):
			return err
		}
	}
}

// errStop ends a walk early, and without failure.
var errStop = errors.New("stop")

func (l *Log) countScans(more int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.scans += more
}

// Scan calls fn with each batch that has offsets from from up to limit, whole
// and checked. A batch is valid only during the call. Meanwhile compaction drops no
// tombstone or marker, as fn may have seen the records that it is for.
func (l *Log) Scan(from, limit kafka.Offset, fn func(record.Batch) error) error {
	l.countScans(1)
	defer l.countScans(-1)
	return l.eachSegment(from, limit, func(v *segmentView, from kafka.Offset) error {
		return v.eachFrom(from, func(b record.Batch, _ int64) error {
			if b.BaseOffset() >= limit {
				return errStop
			}
			if err := fn(b); err != nil || b.LastOffset()+1 < limit || limit >= v.end {
				return err
			}
			return errStop // before the next batch, which may be damaged
		})
	})
}
