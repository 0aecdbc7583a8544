package sim

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/memnet"
)

// clientIPs are the hosts that clients run on. Faults reach them too.
func clientIPs() []string { return []string{"10.0.1.1", "10.0.1.2"} }

// client speaks to brokers for one goroutine. Unlike a wire.Conn it can have
// several requests in flight, as producers do.
type client struct {
	*world
	dice
	name    string
	host    memnet.Host
	timeout time.Duration
	conns   map[kafka.NodeID]*clientConn
	buf     []byte
	layout  layout // as of the last time that the cluster was healthy
	// prompt is set if no request may arrive after the client has given up on it.
	prompt bool
}

type clientConn struct {
	net.Conn
	in *bufio.Reader
}

func (w *world) newClient(name string, parent dice) *client {
	d := parent.fork()
	return &client{
		world: w, dice: d, name: name, host: w.network.Host(pick(d, clientIPs()...)),
		timeout: 250 * time.Millisecond, conns: map[kafka.NodeID]*clientConn{},
	}
}

// hangUp closes the connections of a client that is done.
func (c *client) hangUp() {
	for _, conn := range c.conns {
		_ = conn.Close()
	}
}

func (c *client) anyBroker() kafka.NodeID { return kafka.NodeID(c.from(1, c.Brokers)) }

// ask sends one request, which must be of a flexible version.
func ask[R kmsg.Response](c *client, to kafka.NodeID, req kmsg.Request) (reply R, err error) {
	err = c.exchange(to, []kmsg.Request{req}, func(_ int, resp kmsg.Response) { reply = resp.(R) })
	return reply, err
}

// exchange sends all the requests before it reads a reply. What it gives up on
// may still reach the broker later.
func (c *client) exchange(to kafka.NodeID, reqs []kmsg.Request, each func(int, kmsg.Response)) error {
	conn, err := c.connect(to)
	if err != nil {
		return err
	}
	_ = conn.SetDeadline(time.Now().Add(c.timeout))
	for i := 0; err == nil && i < len(reqs); i++ {
		c.buf = kmsg.NewRequestFormatter().AppendRequest(c.buf[:0], reqs[i], int32(i))
		_, err = conn.Write(c.buf)
	}
	for i := 0; err == nil && i < len(reqs); i++ {
		resp := reqs[i].ResponseKind()
		if err = c.receive(conn, int32(i), resp); err == nil {
			each(i, resp)
		}
	}
	if err != nil {
		if c.prompt {
			memnet.Recall(conn.Conn)
		}
		_ = conn.Close()
		delete(c.conns, to)
	}
	return err
}

func (c *client) connect(to kafka.NodeID) (*clientConn, error) {
	if c.conns[to] == nil {
		ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
		defer cancel()
		socket, err := c.host.Connect(ctx, nodeIP(to)+brokerPort)
		if err != nil {
			return nil, err
		}
		c.conns[to] = &clientConn{Conn: socket, in: bufio.NewReaderSize(socket, 1<<10)}
	}
	return c.conns[to], nil
}

func (c *client) receive(conn *clientConn, correlationID int32, resp kmsg.Response) error {
	var head [9]byte // the size, the correlation id, and no tags
	if _, err := io.ReadFull(conn.in, head[:]); err != nil {
		return err
	}
	size := int(binary.BigEndian.Uint32(head[:])) - 5
	c.buf = slices.Grow(c.buf[:0], size)[:size]
	if _, err := io.ReadFull(conn.in, c.buf); err != nil {
		return err
	}
	err := resp.ReadFrom(c.buf)
	if got := int32(binary.BigEndian.Uint32(head[4:])); err != nil || got != correlationID {
		c.fail(badReply, "%s got reply %d to request %d: %v", c.name, got, correlationID, err)
	}
	return err
}

// outcome turns a code into an error, and fails the run if that is one at which a
// real client would give up, unless it is expected.
func (c *client) outcome(code int16, expected ...error) error {
	err := kerr.ErrorForCode(code)
	if err != nil && !kerr.IsRetriable(err) && !slices.Contains(expected, err) {
		c.fail(badReply, "%s got %v", c.name, err)
	}
	return refusal(code)
}

func refusal(code int16) error {
	if err := kerr.TypedErrorForCode(code); err != nil {
		return codeError{err}
	}
	return nil
}

// codeError is an error code without its description, which would swamp the history.
type codeError struct{ code *kerr.Error }

func (e codeError) Error() string { return e.code.Message }
func (e codeError) Unwrap() error { return e.code }

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

func (c *client) backOff() { time.Sleep(c.millis(10, 40)) }
