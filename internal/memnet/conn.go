package memnet

import (
	"bytes"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"
)

// BufferBytes is how much a connection holds in each direction before a write waits.
const BufferBytes = 64 << 10

// stream is one direction of a connection.
type stream struct {
	mu             sync.Mutex
	buf            bytes.Buffer
	reader, writer end
	changed        chan struct{} // closed and replaced at each change
}

type end struct {
	closed   bool
	deadline time.Time
}

func (e *end) err() error {
	switch {
	case e.closed:
		return net.ErrClosed
	case !e.deadline.IsZero() && !time.Now().Before(e.deadline):
		return os.ErrDeadlineExceeded
	}
	return nil
}

func newStream() *stream { return &stream{changed: make(chan struct{})} }

func (s *stream) notify() {
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *stream) change(fn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fn()
	s.notify()
}

// wait gives up the mutex until the next change or the end's deadline.
func (s *stream) wait(e *end) {
	var expired <-chan time.Time
	if !e.deadline.IsZero() {
		expired = time.After(time.Until(e.deadline))
	}
	changed := s.changed
	s.mu.Unlock()
	defer s.mu.Lock()
	select {
	case <-changed:
	case <-expired:
	}
}

type conn struct {
	local, remote netip.AddrPort
	in, out       *stream
}

func (c *conn) Read(p []byte) (int, error) {
	s := c.in
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		switch err := s.reader.err(); {
		case err != nil:
			return 0, err
		case s.buf.Len() > 0:
			s.notify()
			return s.buf.Read(p)
		case s.writer.closed:
			return 0, io.EOF
		}
		s.wait(&s.reader)
	}
}

func (c *conn) Write(p []byte) (written int, err error) {
	s := c.out
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		if err := s.writer.err(); err != nil {
			return written, err
		}
		if s.reader.closed {
			return written, syscall.EPIPE
		}
		if n := min(len(p)-written, BufferBytes-s.buf.Len()); n > 0 {
			s.buf.Write(p[written:][:n])
			written += n
			s.notify()
		}
		if written == len(p) {
			return written, nil
		}
		s.wait(&s.writer)
	}
}

func (c *conn) Close() error {
	c.in.change(func() { c.in.reader.closed = true })
	c.out.change(func() { c.out.writer.closed = true })
	return nil
}

func (c *conn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(c.local) }
func (c *conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.remote) }

func (c *conn) SetDeadline(t time.Time) error {
	_ = c.SetReadDeadline(t)
	return c.SetWriteDeadline(t)
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.in.change(func() { c.in.reader.deadline = t })
	return nil
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.out.change(func() { c.out.writer.deadline = t })
	return nil
}
