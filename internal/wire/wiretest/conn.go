// Package wiretest is a bare client for tests. It sends exactly the requests it
// is given, also several before it reads a reply, and never retries.
package wiretest

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// patience turns a reply that never comes into a failure.
const patience = time.Minute

// Conn is a connection whose methods fail the test on an error.
type Conn struct {
	net.Conn
	tb             testing.TB
	sent, received int32
}

// New wraps a connection, and closes it when the test ends.
func New(tb testing.TB, socket net.Conn) *Conn {
	tb.Cleanup(func() { _ = socket.Close() })
	return &Conn{Conn: socket, tb: tb}
}

// Frame returns a request as it goes over the wire.
func Frame(req kmsg.Request, correlationID int32) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, req, correlationID)
}

// Send sends a request that will be answered.
func (c *Conn) Send(req kmsg.Request) {
	c.tb.Helper()
	c.sent++
	c.SendBytes(Frame(req, c.sent))
}

// SendBytes sends what expects no reply.
func (c *Conn) SendBytes(data []byte) {
	c.tb.Helper()
	if _, err := c.Write(data); err != nil {
		c.tb.Fatalf("sending: %v", err)
	}
}

// Next returns what follows the correlation id in the next reply, which must
// answer the oldest open request.
func (c *Conn) Next() []byte {
	c.tb.Helper()
	_ = c.SetReadDeadline(time.Now().Add(patience))
	c.received++
	var head [8]byte
	if _, err := io.ReadFull(c, head[:]); err != nil {
		c.tb.Fatalf("reading reply %d: %v", c.received, err)
	}
	if id := int32(binary.BigEndian.Uint32(head[4:])); id != c.received {
		c.tb.Fatalf("got reply %d, want reply %d", id, c.received)
	}
	rest := make([]byte, binary.BigEndian.Uint32(head[:])-4)
	if _, err := io.ReadFull(c, rest); err != nil {
		c.tb.Fatalf("reading reply %d: %v", c.received, err)
	}
	return rest
}

// Body returns the body of the next reply, which answers req.
func (c *Conn) Body(req kmsg.Request) []byte {
	c.tb.Helper()
	if req.IsFlexible() && req.Key() != int16(kmsg.ApiVersions) {
		return c.Next()[1:]
	}
	return c.Next()
}

// Receive decodes the next reply, which answers req.
func (c *Conn) Receive(req kmsg.Request) kmsg.Response {
	c.tb.Helper()
	resp := req.ResponseKind()
	if err := resp.ReadFrom(c.Body(req)); err != nil {
		c.tb.Fatalf("decoding %T: %v", resp, err)
	}
	return resp
}

// Do sends a request and returns its reply.
func (c *Conn) Do(req kmsg.Request) kmsg.Response {
	c.tb.Helper()
	c.Send(req)
	return c.Receive(req)
}

// WantSilence checks that the connection stays open and quiet for a while. It is
// meant for simulated time.
func (c *Conn) WantSilence(d time.Duration) {
	c.tb.Helper()
	_ = c.SetReadDeadline(time.Now().Add(d))
	if n, err := c.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		c.tb.Fatalf("want silence, got %d bytes and error %v", n, err)
	}
}

// WantClosed checks that the far end closes the connection and sends no more.
func (c *Conn) WantClosed() {
	c.tb.Helper()
	_ = c.SetReadDeadline(time.Now().Add(patience))
	if n, err := c.Read(make([]byte, 1)); n > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		c.tb.Fatalf("want a closed connection, got %d bytes and error %v", n, err)
	}
}
