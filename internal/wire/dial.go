package wire

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// FirstPrivateKey is the lowest key of the APIs that only Klamm's nodes speak.
	// Their headers have no tagged fields.
	FirstPrivateKey kmsg.Key = 10_000
	// maxReplyBytes bounds the reply that a [Conn] reads.
	maxReplyBytes = 1 << 30
	// keptBufferBytes is the largest buffer that a [Conn] keeps between requests.
	keptBufferBytes = 32 << 20
)

// Dialer opens a connection to HOST:PORT.
type Dialer func(ctx context.Context, address string) (net.Conn, error)

// Conn is a connection to another node, for one request at a time. After an
// error it must be closed.
type Conn struct {
	socket        net.Conn
	clientID      string
	correlationID int32
	out, in       []byte
}

// Dial connects to a node.
func Dial(ctx context.Context, dial Dialer, address, clientID string) (*Conn, error) {
	socket, err := dial(ctx, address)
	if err != nil {
		return nil, err
	}
	return &Conn{socket: direct(socket), clientID: clientID}, nil
}

// LocalAddr returns this end's address.
func (c *Conn) LocalAddr() net.Addr { return c.socket.LocalAddr() }

// Close ends the connection, and fails the request under way.
func (c *Conn) Close() { _ = c.socket.Close() }

// Request sends one of Kafka's requests, in the version that is set on it. Bytes
// in the response are valid until the next call.
func (c *Conn) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	c.startFrame(kmsg.Key(req.Key()), req.GetVersion())
	if req.IsFlexible() {
		c.out = append(c.out, 0)
	}
	if c.out = req.AppendTo(c.out); c.out == nil {
		return nil, errUnencodable
	}
	body, err := c.exchange(ctx, true)
	if err != nil {
		return nil, err
	}
	r := kbin.Reader{Src: body}
	if req.IsFlexible() && kmsg.Key(req.Key()) != kmsg.ApiVersions {
		SkipTags(&r)
	}
	resp := req.ResponseKind()
	return resp, resp.ReadFrom(r.Src)
}

// Call sends a request of a private API, and returns the reply's body, which is
// valid until the next call.
func (c *Conn) Call(ctx context.Context, key kmsg.Key, version int16, body []byte) ([]byte, error) {
	c.startFrame(key, version)
	c.out = append(c.out, body...)
	reply, err := c.exchange(ctx, true)
	if cause, refused := bytes.CutPrefix(reply, []byte(refusalMark)); refused {
		return nil, RefusalError(cause)
	}
	return reply, err
}

// Send is Call for a request that gets no reply.
func (c *Conn) Send(ctx context.Context, key kmsg.Key, version int16, body []byte) error {
	c.startFrame(key, version)
	c.out = append(c.out, body...)
	_, err := c.exchange(ctx, false)
	return err
}

func (c *Conn) startFrame(key kmsg.Key, version int16) {
	if cap(c.out) > keptBufferBytes || cap(c.in) > keptBufferBytes {
		c.out, c.in = nil, nil
	}
	c.correlationID++
	c.out = kbin.AppendInt16(kbin.AppendInt16(append(c.out[:0], 0, 0, 0, 0), int16(key)), version)
	c.out = kbin.AppendString(kbin.AppendInt32(c.out, c.correlationID), c.clientID)
}

func (c *Conn) exchange(ctx context.Context, wantReply bool) (body []byte, err error) {
	if err := renewLogin(ctx, c.socket); err != nil {
		return nil, err
	}
	interrupt := context.AfterFunc(ctx, func() { _ = c.socket.SetDeadline(time.Unix(1, 0)) })
	defer func() {
		// Once the deadline is set, the connection is of no more use.
		if !interrupt() {
			body, err = nil, context.Cause(ctx)
		}
	}()
	binary.BigEndian.PutUint32(c.out, uint32(len(c.out)-sizeBytes))
	if _, err := c.socket.Write(c.out); err != nil || !wantReply {
		return nil, err
	}
	return c.readReply()
}

func (c *Conn) readReply() ([]byte, error) {
	const headBytes = sizeBytes + 4
	c.in = slices.Grow(c.in[:0], inlineBytes)
	have, err := io.ReadAtLeast(c.socket, c.in[:cap(c.in)], headBytes)
	if err != nil {
		return nil, err
	}
	c.in = c.in[:have]
	size, id := sizeBytes+int(binary.BigEndian.Uint32(c.in)), int32(binary.BigEndian.Uint32(c.in[sizeBytes:]))
	if size < have || size > maxReplyBytes || id != c.correlationID {
		return nil, fmt.Errorf("%s does not answer in Kafka's protocol", c.socket.RemoteAddr())
	}
	c.in = slices.Grow(c.in, size-have)[:size]
	if err := c.readRest(c.in[have:]); err != nil {
		return nil, err
	}
	return c.in[headBytes:], nil
}

// readRest sleeps through the single packets of a large reply.
func (c *Conn) readRest(rest []byte) error {
	patient, ok := c.socket.(patientReader)
	if !ok {
		_, err := io.ReadFull(c.socket, rest)
		return err
	}
	defer patient.Expect(0)
	for len(rest) > 0 {
		patient.Expect(expectedOf(len(rest)))
		n, err := io.ReadAtLeast(c.socket, rest, 1)
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
		rest = rest[n:]
	}
	return nil
}
