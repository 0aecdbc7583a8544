package marker

import (
	"context"
	"testing"
	"testing/synctest"
)

func TestALaterRoundStopsTheEarlierOnesBeforeItWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rounds{senders: map[uint64]*sender{}}
		events, finish := make(chan string, 10), make(chan struct{})
		note := func(event string) func(context.Context) { return func(context.Context) { events <- event } }
		go r.during(t.Context(), stamp{sender: 1}, func(ctx context.Context) {
			<-ctx.Done()
			<-finish
			events <- "the first ends"
		})
		synctest.Wait()
		r.during(t.Context(), stamp{sender: 1}, note("the same round writes"))
		go r.during(t.Context(), stamp{sender: 1, round: 1}, note("the next round writes"))
		synctest.Wait()
		r.during(t.Context(), stamp{sender: 1}, note("a late one writes"))
		r.during(t.Context(), stamp{sender: 2}, note("another sender writes"))
		close(finish)
		for _, want := range []string{"the same round writes", "another sender writes", "the first ends", "the next round writes"} {
			if got := <-events; got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}

func TestOnlyTheSendersHeardLastAreRemembered(t *testing.T) {
	r := rounds{senders: map[uint64]*sender{}}
	for id := range uint64(maxSenders + 2) {
		r.during(t.Context(), stamp{sender: 0, round: 1}, func(context.Context) {})
		r.during(t.Context(), stamp{sender: id, round: 1}, func(context.Context) {})
	}
	if len(r.senders) != maxSenders || r.senders[0] == nil || r.senders[2] != nil {
		t.Errorf("%d are remembered, with %v and %v", len(r.senders), r.senders[0], r.senders[2])
	}
}
