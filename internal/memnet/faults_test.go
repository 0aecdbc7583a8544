package memnet_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/memnet"
)

const (
	clientIP, serverIP = "10.0.0.2", "10.0.0.1"
	serverAddr         = serverIP + ":9092"
	silence            = time.Minute
)

// pair is one connection between two hosts.
type pair struct {
	*testing.T
	network        *memnet.Network
	client, server net.Conn
}

func withPair(t *testing.T, fn func(p pair)) {
	synctest.Test(t, func(t *testing.T) {
		p := pair{T: t, network: new(memnet.Network)}
		ln, err := p.network.Host(serverIP).Listen(serverAddr)
		if err != nil {
			t.Fatal(err)
		}
		if p.client, err = p.network.Host(clientIP).Connect(t.Context(), serverAddr); err != nil {
			t.Fatal(err)
		}
		p.server, _ = ln.Accept()
		fn(p)
	})
}

func (p pair) write(c net.Conn, text string) {
	p.Helper()
	if _, err := io.WriteString(c, text); err != nil {
		p.Errorf("writing %q: %v", text, err)
	}
}

func (p pair) read(c net.Conn, text string, want error, after time.Duration) {
	p.Helper()
	start, buf := time.Now(), make([]byte, 100)
	_ = c.SetReadDeadline(start.Add(silence))
	n, err := c.Read(buf)
	if took := time.Since(start); string(buf[:n]) != text || !errors.Is(err, want) || took != after {
		p.Errorf("read %q, %v after %v; want %q, %v after %v", buf[:n], err, took, text, want, after)
	}
}

func (p pair) hearNothing(c net.Conn) {
	p.Helper()
	p.read(c, "", os.ErrDeadlineExceeded, silence)
}

func (p pair) dial(from memnet.Host, want error) {
	p.Helper()
	ctx, cancel := context.WithTimeout(p.Context(), silence)
	defer cancel()
	if _, err := from.Connect(ctx, serverAddr); !errors.Is(err, want) {
		p.Errorf("dialling: got %v, want %v", err, want)
	}
}

func TestCutHoldsBytesAndTheCloseOneWay(t *testing.T) {
	withPair(t, func(p pair) {
		p.network.SetCut(clientIP, serverIP, true)
		p.write(p.client, "held")
		p.write(p.server, "passes")
		p.read(p.client, "passes", nil, 0)
		_ = p.client.Close()
		p.write(p.server, "the close is not known yet")
		p.hearNothing(p.server)
		p.dial(p.network.Host(clientIP), context.DeadlineExceeded)
		time.AfterFunc(time.Second, func() { p.network.SetCut(clientIP, serverIP, false) })
		p.read(p.server, "held", nil, time.Second)
		p.read(p.server, "", io.EOF, 0)
	})
}

func TestIsolatedHostReachesOnlyItself(t *testing.T) {
	withPair(t, func(p pair) {
		p.network.SetIsolated(serverIP, true)
		p.dial(p.network.Host(serverIP), nil)
		p.dial(p.network.Host(clientIP), context.DeadlineExceeded)
		time.AfterFunc(time.Second, func() { p.network.SetIsolated(serverIP, false) })
		p.dial(p.network.Host(clientIP), nil)
	})
}

func TestPausedHostAcceptsButSaysNothing(t *testing.T) {
	withPair(t, func(p pair) {
		p.network.SetPaused(serverIP, true)
		p.dial(p.network.Host(clientIP), nil)
		p.write(p.server, "late")
		p.hearNothing(p.client)
		p.network.SetPaused(serverIP, false)
		p.read(p.client, "late", nil, 0)
	})
}

func TestDelayKeepsTheOrder(t *testing.T) {
	withPair(t, func(p pair) {
		p.network.SetDelay(clientIP, serverIP, time.Second)
		p.write(p.client, "a")
		p.network.SetDelay(clientIP, serverIP, 0)
		p.write(p.client, "b")
		p.read(p.server, "ab", nil, time.Second)
	})
}

func TestResetFailsBothEndsAndStrandNeither(t *testing.T) {
	withPair(t, func(p pair) {
		p.network.Strand(serverIP, clientIP)
		p.write(p.client, "lost")
		p.write(p.server, "lost")
		p.hearNothing(p.server)
		p.hearNothing(p.client)
		p.dial(p.network.Host(clientIP), nil)
		p.network.Reset(serverIP, clientIP)
		p.read(p.server, "", syscall.ECONNRESET, 0)
		p.read(p.client, "", syscall.ECONNRESET, 0)
	})
}

func TestKilledHostClosesItsConnectionsAndStaysDead(t *testing.T) {
	withPair(t, func(p pair) {
		old := p.network.Host(serverIP)
		p.write(p.server, "last")
		old.Kill()
		p.read(p.client, "last", nil, 0)
		p.read(p.client, "", io.EOF, 0)
		p.dial(p.network.Host(clientIP), syscall.ECONNREFUSED)
		if _, err := p.network.Host(serverIP).Listen(serverAddr); err != nil {
			p.Fatal(err)
		}
		p.dial(old, syscall.ENETDOWN)
		old.Vanish()
		p.dial(p.network.Host(clientIP), nil)
	})
}

func TestVanishedHostIsSilentUntilItIsBackAndWrittenTo(t *testing.T) {
	withPair(t, func(p pair) {
		p.network.SetDelay(serverIP, clientIP, time.Second)
		p.write(p.server, "lost")
		p.network.Host(serverIP).Vanish()
		p.hearNothing(p.client)
		p.dial(p.network.Host(clientIP), context.DeadlineExceeded)
		p.network.Host(serverIP)
		p.hearNothing(p.client)
		p.write(p.client, "anyone there?")
		p.read(p.client, "", syscall.ECONNRESET, 0)
	})
}

func TestRecallDropsOnlyWhatIsOnItsWay(t *testing.T) {
	withPair(t, func(p pair) {
		p.write(p.client, "arrived")
		p.network.SetDelay(clientIP, serverIP, time.Second)
		p.write(p.client, "recalled")
		memnet.Recall(p.client)
		p.write(p.client, "next")
		p.read(p.server, "arrived", nil, 0)
		p.read(p.server, "next", nil, time.Second)
	})
}

func TestJitterDelaysEachWriteByItself(t *testing.T) {
	withPair(t, func(p pair) {
		var extra time.Duration
		p.network.SetDelay(clientIP, serverIP, time.Second)
		p.network.SetJitter(clientIP, serverIP, func() time.Duration { extra += time.Second; return extra })
		p.write(p.client, "a")
		p.write(p.client, "b")
		p.read(p.server, "a", nil, 2*time.Second)
		p.read(p.server, "b", nil, time.Second)
	})
}
