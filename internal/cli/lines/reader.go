// Package lines turns lines of text into records, and records into lines, for
// both faces of the command line.
package lines

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

const (
	byteOrderMark = "\ufeff"
	// blockBytes is how much is read at a time, and set aside for short lines to share.
	blockBytes = 64 << 10
)

var errLongLine = errors.New("the line is too long")

// reader cuts its input at LF or CRLF. It never holds much more than limit
// bytes, however long a line is.
type reader struct {
	in    *bufio.Reader
	limit int
	// number counts the lines returned, and those that were too long.
	number int64
	// partial is set when a failure of the input has cut a line short.
	partial bool
	block   []byte
}

// next returns a line that the caller may keep, errLongLine, or the input's
// error. The last line needs no ending.
func (r *reader) next() ([]byte, error) {
	piece, err := r.in.ReadSlice('\n')
	line, size := r.keep(piece), len(piece)
	for errors.Is(err, bufio.ErrBufferFull) {
		piece, err = r.in.ReadSlice('\n')
		if size += len(piece); size <= r.limit+len(byteOrderMark+"\r\n") {
			line = append(line, piece...)
		}
	}
	if err != nil && (size == 0 || !errors.Is(err, io.EOF)) {
		r.partial = size > 0
		return nil, err
	}
	r.number++
	if size > len(line) {
		return nil, errLongLine
	}
	if r.number == 1 {
		line = bytes.TrimPrefix(line, []byte(byteOrderMark))
	}
	if rest, ok := bytes.CutSuffix(line, []byte("\n")); ok {
		line = bytes.TrimSuffix(rest, []byte("\r"))
	}
	if len(line) > r.limit {
		return nil, errLongLine
	}
	return line, nil
}

func (r *reader) keep(piece []byte) []byte {
	if r.block == nil || len(r.block) < len(piece) {
		r.block = make([]byte, blockBytes)
	}
	n := copy(r.block, piece)
	kept := r.block[:n:n]
	r.block = r.block[n:]
	return kept
}
