package wire_test

import (
	"context"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/wire"
)

// budgetedReply is large, and holds a share.
type budgetedReply struct{ released atomic.Int32 }

func (r *budgetedReply) Release() { r.released.Add(1) }

func (r *budgetedReply) Encode(out *wire.Output) error {
	clear(out.Extend(8 << 20))
	out.Hold(r)
	return nil
}

func TestAReplyHoldsItsShareOnlyWhileTheClientReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := new(budgetedReply)
		serve := func(context.Context, *wire.Client, int16, []byte) (wire.Reply, error) { return r, nil }
		c := start(t, wire.API{Key: kmsg.Fetch, Serve: serve}).dial()
		wantReleased := func(when string, want int32) {
			if synctest.Wait(); r.released.Load() != want {
				t.Fatalf("%s: %d releases, want %d", when, r.released.Load(), want)
			}
		}
		c.Send(&kmsg.FetchRequest{})
		c.Next()
		wantReleased("once read", 1)
		c.Send(&kmsg.FetchRequest{})
		for range 4 {
			time.Sleep(20 * time.Second)
			if _, err := io.ReadFull(c, make([]byte, 512<<10)); err != nil {
				t.Fatal(err)
			}
			_ = c.SetReadDeadline(time.Time{})
		}
		wantReleased("while it is read slowly", 1)
		time.Sleep(time.Minute)
		wantReleased("when it is no longer read", 2)
	})
}
