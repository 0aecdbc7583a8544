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
	link     *link
	buf      bytes.Buffer // what has arrived, and then what is on its way
	arrived  int
	flights  []flight
	ended    bool // the writer's close has arrived
	stranded bool // nothing more arrives

	reader, writer waiter
}

// flight is a write on its way, or with no bytes the writer's close.
type flight struct {
	bytes int
	due   time.Time
}

func newStream(mu *sync.Mutex, l *link) *stream {
	s := &stream{link: l}
	s.reader.woken.L, s.writer.woken.L = mu, mu
	return s
}

func (s *stream) send(p []byte) {
	s.buf.Write(p)
	s.flights = append(s.flights, flight{bytes: len(p), due: time.Now().Add(s.link.transit())})
	if next := s.land(); s.arrived > 0 || s.ended {
		s.reader.woken.Broadcast()
	} else {
		s.reader.wakeBy(next)
	}
}

// land takes in the flights that are due, and returns when the next one is, or zero.
func (s *stream) land() (next time.Time) {
	if len(s.flights) == 0 || s.stranded || s.link.held() {
		return time.Time{}
	}
	now := time.Now()
	for i, f := range s.flights {
		if f.due.After(now) {
			s.flights = s.flights[i:]
			return f.due
		}
		s.arrived, s.ended = s.arrived+f.bytes, f.bytes == 0
	}
	s.flights = s.flights[:0]
	return time.Time{}
}

// waiter is where the reads, or the writes, of one end wait.
type waiter struct {
	woken    sync.Cond
	deadline time.Time
	timer    *time.Timer
	alarm    time.Time // when the timer fires; zero if it is not set
}

func (w *waiter) expired() bool { return !w.deadline.IsZero() && !time.Now().Before(w.deadline) }

// wait gives up the mutex until a change, the deadline, or next if that is set.
func (w *waiter) wait(next time.Time) {
	w.wakeBy(w.deadline)
	w.wakeBy(next)
	w.woken.Wait()
}

func (w *waiter) wakeBy(t time.Time) {
	if t.IsZero() || !w.alarm.IsZero() && !t.Before(w.alarm) {
		return
	}
	if w.alarm = t; w.timer != nil {
		w.timer.Reset(time.Until(t))
		return
	}
	w.timer = time.AfterFunc(time.Until(t), func() {
		w.woken.L.Lock()
		defer w.woken.L.Unlock()
		w.alarm = time.Time{}
		w.woken.Broadcast()
	})
}

func (w *waiter) stop() {
	if w.timer != nil {
		w.timer.Stop()
	}
}

// conn is one end of a connection.
type conn struct {
	network *Network
	life    *life
	local   netip.AddrPort
	in, out *stream
	peer    *conn

	closed, reset bool
	unheard       bool // it has written since the peer vanished
}

func (c *conn) err(w *waiter) error {
	if c.unheard && !c.out.link.to.life.vanished && !c.out.link.down() && !c.in.link.down() {
		c.reset = true
	}
	switch {
	case c.closed:
		return net.ErrClosed
	case w.expired():
		return os.ErrDeadlineExceeded
	case c.reset:
		return syscall.ECONNRESET
	}
	return nil
}

func (c *conn) Read(p []byte) (int, error) {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	for s := c.in; ; {
		next := s.land()
		switch err := c.err(&s.reader); {
		case err != nil:
			return 0, err
		case s.arrived > 0:
			n := copy(p, s.buf.Next(min(len(p), s.arrived)))
			s.arrived -= n
			s.writer.woken.Broadcast()
			return n, nil
		case s.ended:
			return 0, io.EOF
		}
		s.reader.wait(next)
	}
}

func (c *conn) Write(p []byte) (written int, err error) {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	for s := c.out; ; {
		next := c.in.land()
		if err := c.err(&s.writer); err != nil {
			return written, err
		}
		if c.in.ended {
			return written, syscall.EPIPE
		}
		if c.peer.life.vanished {
			c.unheard = true
			c.in.reader.woken.Broadcast()
		}
		if n := min(len(p)-written, BufferBytes-s.buf.Len()); n > 0 {
			s.send(p[written:][:n])
			written += n
		}
		if written == len(p) {
			return written, nil
		}
		s.writer.wait(next)
	}
}

func (c *conn) Close() error {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	c.close()
	return nil
}

func (c *conn) close() {
	if c.closed {
		return
	}
	c.closed = true
	delete(c.network.conns, c)
	c.in.reader.stop()
	c.out.writer.stop()
	c.out.send(nil)
	c.wake()
	c.peer.wake()
}

func (c *conn) wake() {
	c.in.reader.woken.Broadcast()
	c.out.writer.woken.Broadcast()
}

func (c *conn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(c.local) }
func (c *conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.peer.local) }

func (c *conn) SetDeadline(t time.Time) error {
	_ = c.SetReadDeadline(t)
	return c.SetWriteDeadline(t)
}

func (c *conn) SetReadDeadline(t time.Time) error  { return c.in.reader.setDeadline(t) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.out.writer.setDeadline(t) }

func (w *waiter) setDeadline(t time.Time) error {
	w.woken.L.Lock()
	defer w.woken.L.Unlock()
	w.deadline = t
	w.woken.Broadcast()
	return nil
}
