package log

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// scratchBuffer holds the batch headers between two entries of an index.
type scratchBuffer [defaultIndexIntervalBytes + 2*record.HeaderSize]byte

var scratchBuffers = sync.Pool{New: func() any { return new(scratchBuffer) }}

const (
	defaultIndexIntervalBytes = 4096
	// scanBufferBytes is the read-ahead of a cursor that reads whole batches.
	scanBufferBytes = 256 << 10
)

// damageError says that a segment's bytes are not the batches they should be.
type damageError struct {
	path     string
	position int64
	cause    error
	// fenceEnd is the offset after the fence that was met, if any.
	fenceEnd kafka.Offset
}

func (e *damageError) Error() string {
	return fmt.Sprintf("%s is damaged at byte %d: %v", e.path, e.position, e.cause)
}

// cursor walks the batches of a segment's file, which its user holds open.
type cursor struct {
	file          *Handle
	position, end int64
	buf           []byte // its capacity is the read-ahead
	bufPosition   int64
	fences        []fence
}

func (c *cursor) done() bool { return c.position >= c.end }

func (c *cursor) skip(b record.Batch) { c.position += int64(b.Size()) }

// header returns the header at the cursor, valid until the next read.
func (c *cursor) header() (record.Batch, error) {
	if f, fenced := c.fenceHere(); fenced {
		return f.header(), nil
	}
	b, err := c.peek(record.HeaderSize)
	if err != nil {
		return nil, err
	}
	if err := b.CheckHeader(); err != nil {
		return nil, c.damage(err)
	}
	if c.position+int64(b.Size()) > c.end {
		return nil, c.damage(errCutShort)
	}
	return b, nil
}

// loneHeader is header with no reading ahead.
func (c *cursor) loneHeader() (record.Batch, error) {
	whole := c.buf[:0]
	c.buf = whole[:0:record.HeaderSize]
	b, err := c.header()
	c.buf = whole[:len(c.buf)]
	return b, err
}

// batch returns the whole batch at the cursor, with its checksum checked.
func (c *cursor) batch() (record.Batch, error) {
	if f, fenced := c.fenceHere(); fenced {
		return nil, c.refuse(f)
	}
	b, err := c.header()
	if err == nil {
		b, err = c.peek(b.Size())
	}
	if err != nil {
		return nil, err
	}
	if err := b.CheckCRC(); err != nil {
		return nil, c.damage(err)
	}
	return b, nil
}

// checkInPieces is batch for one who needs none of the bytes. It reads no more at a
// time than its buffer holds, and nothing from limit on. The header must be a copy.
func (c *cursor) checkInPieces(header record.Batch, limit int64) error {
	if f, fenced := c.fenceHere(); fenced {
		return c.refuse(f)
	}
	end := c.position + int64(header.Size())
	pieces := cursor{file: c.file, position: c.position + record.HeaderSize, end: max(limit, end), buf: c.buf, bufPosition: c.bufPosition}
	sum := header.HeaderCRC()
	for pieces.position < end {
		size := pieces.bufPosition + int64(len(pieces.buf)) - pieces.position
		if size <= 0 || pieces.position < pieces.bufPosition {
			size = int64(cap(pieces.buf))
		}
		piece, err := pieces.peek(int(min(size, end-pieces.position)))
		if c.buf, c.bufPosition = pieces.buf, pieces.bufPosition; err != nil {
			if isDamage(err) {
				return c.damage(errCutShort)
			}
			return err
		}
		sum = crc32.Update(sum, castagnoli, piece)
		pieces.position += int64(len(piece))
	}
	if err := header.ExpectCRC(sum); err != nil {
		return c.damage(err)
	}
	return nil
}

var errCutShort = errors.New("the file ends inside a batch")

func (c *cursor) peek(n int) (record.Batch, error) {
	if c.position+int64(n) > c.end {
		return nil, c.damage(errCutShort)
	}
	if at := c.position - c.bufPosition; at >= 0 && at+int64(n) <= int64(len(c.buf)) {
		return c.buf[at:][:n], nil
	}
	if cap(c.buf) < n {
		c.buf = make([]byte, n+n/4)
	}
	c.buf, c.bufPosition = c.buf[:min(int64(cap(c.buf)), c.end-c.position)], c.position
	got, err := c.file.File().ReadAt(c.buf, c.position)
	switch c.buf = c.buf[:got]; {
	case got >= n:
		return c.buf[:n], nil
	case errors.Is(err, io.EOF):
		return nil, c.damage(errCutShort)
	}
	return nil, err
}

func (c *cursor) damage(cause error) error {
	return &damageError{path: c.file.path, position: c.position, cause: cause}
}

// skipWhile moves on to the first batch whose header fails the test, and returns
// that header, or nil at the end.
func (c *cursor) skipWhile(test func(record.Batch) bool) (record.Batch, error) {
	for !c.done() {
		b, err := c.header()
		if err != nil || !test(b) {
			return b, err
		}
		c.skip(b)
	}
	return nil, nil
}

// each calls fn with every remaining batch, whole and checked. The cursor stays
// on the batch that fails.
func (c *cursor) each(fn func(record.Batch) error) error {
	if want := min(scanBufferBytes, c.end-c.position); int64(cap(c.buf)) < want {
		c.buf = make([]byte, 0, want)
	}
	for !c.done() {
		b, err := c.batch()
		if err == nil {
			err = fn(b)
		}
		if err != nil {
			return err
		}
		c.skip(b)
	}
	return nil
}
