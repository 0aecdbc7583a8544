package wire_test

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestRepliesKeepTheirOrderWhileReadingGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t)
		c := f.dial()
		for _, acks := range []int16{1, -1, 1, -1, 1} {
			c.Send(write(acks, 5000))
		}
		c.Send(ping())
		c.Send(write(1, 0))
		c.Next()
		c.WantSilence(time.Second)
		if n := f.served.Load(); n != 5 {
			t.Errorf("%d writes were served, want the 5 before the request that is not pipelined", n)
		}
		close(f.gate)
		for range 6 {
			c.Next() // checks the order
		}
	})
}

func TestReadingStopsAtTheBoundOfWaitingReplies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const sent, bound = 300, 128 + 2 // one more is awaited, and one waits to be queued
		f := start(t)
		c := f.dial()
		for range sent {
			c.Send(write(-1, 0))
		}
		synctest.Wait()
		if n := f.served.Load(); n != bound {
			t.Errorf("%d requests were served, want %d", n, bound)
		}
		close(f.gate)
		for range sent {
			c.Next()
		}
	})
}

func TestRepliesBeforeOneThatCannotBeEncodedStillLeave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t)
		c := f.dial()
		c.Send(write(-1, 0))
		c.Send(write(acksUnencodable, 0))
		c.Send(write(1, 0))
		synctest.Wait()
		close(f.gate)
		c.Next()
		c.WantClosed()
	})
}

func TestEveryReplyIsEncodedOnceWhenTheClientIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t)
		c := f.dial()
		for range 10 {
			c.Send(write(-1, 0))
		}
		_ = c.Close()
		synctest.Wait()
		close(f.gate)
		synctest.Wait()
		if n := f.encoded.Load(); n != 10 {
			t.Errorf("%d of 10 replies were encoded", n)
		}
	})
}

func TestCloseLetsDueRepliesLeave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t)
		busy, idle := f.dial(), f.dial()
		busy.Send(write(-1, 0))
		synctest.Wait()
		time.AfterFunc(time.Second, func() { close(f.gate) })
		began := time.Now()
		f.Close()
		if took := time.Since(began); took != time.Second {
			t.Errorf("Close took %v", took)
		}
		busy.Next()
		busy.WantClosed()
		idle.WantClosed()
	})
}

func TestCloseGivesUpOnAReplyThatNeverComes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t)
		f.dial().Send(write(-1, 0))
		synctest.Wait()
		began := time.Now()
		f.Close()
		if took := time.Since(began); took != 2*time.Second || f.encoded.Load() != 1 {
			t.Errorf("Close took %v and encoded %d replies", took, f.encoded.Load())
		}
	})
}
