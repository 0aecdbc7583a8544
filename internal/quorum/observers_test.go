package quorum

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestADroppedObserverStaysAwayUntilItIsStarted(t *testing.T) {
	withThree(t, func(t *testing.T, c *cluster) {
		drop := func() error { return c.ask(func(n *Node) error { return n.DropObserver(t.Context(), 3) }) }
		wantMembers := func(members, voters int) {
			t.Helper()
			time.Sleep(10 * time.Second)
			leader := c.hosts[c.leader()]
			if d, err := leader.Describe(t.Context()); err != nil || len(d.Members) != members || len(leader.Voters()) != voters {
				t.Fatalf("got %+v, %v, want %d members and %d voters", d.Members, err, members, voters)
			}
		}
		if err := c.remove(3, DirectoryID{}); err != nil {
			t.Fatal(err)
		}
		if err := drop(); !errors.Is(err, kerr.InvalidRequest) {
			t.Fatalf("dropping one that runs: %v", err)
		}
		c.kill(3)
		if err := drop(); err != nil {
			t.Fatal(err)
		}
		wantMembers(2, 2)
		c.start(3)
		wantMembers(3, 2)
		c.commit("afterwards")
		c.converge(1, 2)
	})
}
