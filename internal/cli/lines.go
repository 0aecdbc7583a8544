package cli

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

const byteOrderMark = "\ufeff"

var errLongLine = errors.New("the line is too long")

// lineReader cuts its input at LF or CRLF. It never holds much more than limit
// bytes, however long a line is.
type lineReader struct {
	in    *bufio.Reader
	limit int
	// number counts the lines returned, and those that were too long.
	number int64
}

// next returns a line that the caller may keep, errLongLine, or the input's
// error. The last line needs no ending.
func (r *lineReader) next() ([]byte, error) {
	line, size := []byte{}, 0
	for {
		piece, err := r.in.ReadSlice('\n')
		if size += len(piece); size <= r.limit+len(byteOrderMark+"\r\n") {
			line = append(line, piece...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err != nil && (size == 0 || !errors.Is(err, io.EOF)) {
			return nil, err
		}
		break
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
