package wire_test

import (
	"encoding/binary"
	"io"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/wire/wiretest"
)

func badFrames() map[string][]byte {
	cut := func(n int) []byte {
		return append(binary.BigEndian.AppendUint32(nil, uint32(n)), wiretest.Frame(write(1, 10), 9)[4:][:n]...)
	}
	return map[string][]byte{
		"negative size":        {0xff, 0xff, 0xff, 0xff},
		"no room for a header": {0, 0, 0, 3},
		"over the limit":       binary.BigEndian.AppendUint32(nil, maxRequestBytes+1),
		"over its API's limit": {0, 0, 4, 0, 0, byte(kmsg.ApiVersions)},
		"HTTP":                 []byte("GET / HTTP/1.1\r\n"),
		"TLS":                  {0x16, 3, 1, 2, 0},
		"unknown API":          wiretest.Frame(&kmsg.MetadataRequest{}, 9),
		"version too old":      wiretest.Frame(&kmsg.ProduceRequest{Version: 2}, 9),
		"version too new":      wiretest.Frame(&kmsg.ProduceRequest{Version: 13}, 9),
		"header cut short":     cut(11),
		"body cut short":       cut(25),
	}
}

func TestABadFrameClosesOnlyItsConnection(t *testing.T) {
	for name, frame := range badFrames() {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := start(t)
				bad, good := f.dial(), f.dial()
				bad.SendBytes(append(wiretest.Frame(write(1, 0), 1), frame...))
				bad.Next()
				bad.WantClosed()
				good.Do(ping())
			})
		})
	}
}

func TestFramesMayArriveInAnyPieces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t)
		var stream []byte
		sizes := []int{0, 4050, 4055, 4056, 4057, 4058, 4059, 4060, 4061, 4062, 1, 12_300, 90_000, 2} // around the inline buffer's
		for i, size := range sizes {
			stream = append(stream, wiretest.Frame(write(1, size), int32(i+1))...)
		}
		for _, piece := range []int{7, 4096, 5000, len(stream)} {
			c := f.dial()
			for p := range slices.Chunk(stream, piece) {
				c.SendBytes(p)
				synctest.Wait()
			}
			for range sizes {
				c.Next()
			}
			_ = c.Close()
			synctest.Wait()
		}
	})
}

func TestApiVersionsIsAnsweredInAFormThatEveryClientReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := start(t).dial()
		c.Send(&kmsg.ApiVersionsRequest{Version: 4})
		resp := c.Receive(&kmsg.ApiVersionsRequest{Version: 0}).(*kmsg.ApiVersionsResponse)
		if resp.ErrorCode != kerr.UnsupportedVersion.Code || len(resp.ApiKeys) != 1 || resp.ApiKeys[0].MaxVersion != 3 {
			t.Errorf("a version too new got %+v", resp)
		}
		c.Send(ping())
		want := (&kmsg.ApiVersionsResponse{Version: 3, ThrottleMillis: int32(len("test"))}).AppendTo(nil)
		if got := c.Next(); !slices.Equal(got, want) {
			t.Errorf("got %x, want %x with no tags in the header", got, want)
		}
	})
}

// FuzzFraming checks that whatever one client sends, it gets only whole replies,
// and leaves the whole budget to the next.
func FuzzFraming(f *testing.F) {
	for _, frame := range badFrames() {
		f.Add(frame)
	}
	f.Add(slices.Concat(wiretest.Frame(write(-1, 5000), 1), wiretest.Frame(ping(), 2)))
	f.Add(wiretest.Frame(write(1, 9000), 1)[:100])
	f.Fuzz(func(t *testing.T, stream []byte) {
		synctest.Test(t, func(t *testing.T) {
			server := start(t)
			close(server.gate)
			c := server.dial()
			go func() { _, _ = c.Write(stream) }()
			replies, _ := io.ReadAll(c)
			for len(replies) > 0 {
				if len(replies) < 8 || int(binary.BigEndian.Uint32(replies)) > len(replies)-4 {
					t.Fatalf("a reply is cut short: %x", replies)
				}
				replies = replies[4+binary.BigEndian.Uint32(replies):]
			}
			next := server.dial()
			next.Send(write(1, maxRequestBytes-100))
			next.Next()
		})
	})
}
