package harness

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	requestTimeout = time.Minute
	maxReplyBytes  = 256 << 20
)

// A Conn sends requests exactly as given, in the version they carry: unlike a
// client, it never negotiates, routes or retries. It is a kmsg.Requestor.
type Conn struct {
	conn          net.Conn
	correlationID int32
}

// Dial connects to a broker.
func Dial(ctx context.Context, addr string) (*Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	return &Conn{conn: conn}, nil
}

// Close closes the connection.
func (c *Conn) Close() error { return c.conn.Close() }

// Send sends a request that gets no reply.
func (c *Conn) Send(ctx context.Context, req kmsg.Request) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	deadline, _ := ctx.Deadline()
	if err := c.conn.SetDeadline(deadline); err != nil {
		return err
	}
	c.correlationID++
	_, err := c.conn.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("harness")).AppendRequest(nil, req, c.correlationID))
	return err
}

// Request sends req and reads its reply.
func (c *Conn) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	if err := c.Send(ctx, req); err != nil {
		return nil, err
	}
	var header [8]byte
	if _, err := io.ReadFull(c.conn, header[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size <= 4 || size > maxReplyBytes {
		return nil, fmt.Errorf("a reply of %d bytes", size)
	}
	if id := int32(binary.BigEndian.Uint32(header[4:])); id != c.correlationID {
		return nil, fmt.Errorf("a reply to request %d, not to %d", id, c.correlationID)
	}
	body := make([]byte, size-4)
	if _, err := io.ReadFull(c.conn, body); err != nil {
		return nil, err
	}

	resp := req.ResponseKind()
	const unsupportedVersion = 35
	switch {
	case req.Key() == kmsg.ApiVersions.Int16():
		// Its header never has tags, and a refusal of the version comes in version 0.
		if len(body) >= 2 && binary.BigEndian.Uint16(body) == unsupportedVersion {
			resp.SetVersion(0)
		}
	case resp.IsFlexible():
		if body[0] != 0 {
			return nil, errors.New("a reply with tagged fields in its header")
		}
		body = body[1:]
	}
	if err := resp.ReadFrom(body); err != nil {
		return nil, err
	}
	return resp, nil
}
