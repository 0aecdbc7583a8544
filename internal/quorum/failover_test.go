package quorum

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-io/klamm/internal/kafka"
)

// The times here are simulated, so they are those of the timers alone.
func TestALeaderIsReplaced(t *testing.T) {
	for _, size := range []int{3, 5} {
		for name, way := range map[string]struct {
			lose  func(*cluster, int)
			limit time.Duration
		}{
			"closed": {func(c *cluster, i int) { c.stop(i) }, 20 * time.Millisecond},
			"killed": {func(c *cluster, i int) { c.kill(i) }, 100 * time.Millisecond},
			"silent": {(*cluster).cutOff, 1600 * time.Millisecond},
		} {
			t.Run(fmt.Sprint(name, size), func(t *testing.T) {
				hosts, ids := []int{1, 2, 3, 4, 5}[:size], []kafka.NodeID{1, 2, 3, 4, 5}[:size]
				withCluster(t, byID(hosts...), func(t *testing.T, c *cluster) {
					c.start(hosts...)
					for round := range 8 {
						c.commit(fmt.Sprint(round))
						c.converge(ids...)
						old, start := c.leader(), time.Now()
						way.lose(c, old)
						c.within(way.limit-time.Since(start), "a new leader", func() bool { return c.active(c.others(old)) != 0 })
						if waited := time.Since(start); name == "silent" && waited < 600*time.Millisecond {
							t.Errorf("the leader was given up after %v", waited)
						}
						if c.heal(); c.hosts[old].Node == nil {
							c.start(old)
						}
					}
				})
			})
		}
	}
}

func TestADeposedLeaderCommitsAndConfirmsNothing(t *testing.T) {
	withThree(t, func(t *testing.T, c *cluster) {
		i := c.leader()
		old, term := c.hosts[i], c.hosts[i].status().Term
		check(t, old.Confirm(term))
		c.cutOff(i)
		var calls sync.WaitGroup
		for _, call := range []func() error{
			func() error { return old.Commit(term, []byte("never")) },
			func() error { return old.Confirm(term) },
		} {
			calls.Go(func() {
				if err := call(); !errors.Is(err, kerr.NotController) {
					t.Errorf("got %v", err)
				}
			})
		}
		calls.Wait()
		c.commit("instead")
		c.heal()
		c.converge(1, 2, 3)
		if got := old.machine.all(); !slices.Equal(got, []string{"first", "instead"}) {
			t.Errorf("it applied %q", got)
		}
		if err := c.hosts[c.leader()].Commit(term, []byte("stale")); !errors.Is(err, kerr.NotController) {
			t.Errorf("an entry decided in an earlier term: %v", err)
		}
	})
}

func TestAFollowersTroublesUnseatNobody(t *testing.T) {
	withThree(t, func(t *testing.T, c *cluster) {
		leader := c.leader()
		follower, before := c.others(leader)[0], c.hosts[leader].status()
		for _, trouble := range []func(){
			func() { c.cutOff(follower) },
			func() { c.cut(leader, follower) },
			func() { c.cut(follower, leader) },
			func() { c.kill(follower); c.start(follower) },
			func() { check(t, c.hosts[follower].post(t.Context(), func() { time.Sleep(4 * time.Second) })) },
		} {
			trouble()
			time.Sleep(5 * time.Second)
			c.commit("on")
			c.heal()
			c.converge(1, 2, 3)
		}
		if after := c.hosts[leader].status(); after != before {
			t.Errorf("the status went from %+v to %+v", before, after)
		}
	})
}

func TestAPauseOfAllCountsAgainstNobody(t *testing.T) {
	withThree(t, func(t *testing.T, c *cluster) {
		leader := c.hosts[c.leader()]
		before := leader.status()
		for _, i := range c.up() {
			check(t, c.hosts[i].post(t.Context(), func() { time.Sleep(time.Minute) }))
		}
		time.Sleep(time.Minute + 10*time.Second)
		if after := leader.status(); after != before {
			t.Errorf("the status went from %+v to %+v", before, after)
		}
	})
}

func TestSlowDisksStillElect(t *testing.T) {
	withCluster(t, byID(1, 2, 3), func(_ *testing.T, c *cluster) {
		c.syncTime = 100 * time.Millisecond
		c.start(1, 2, 3)
		for round := range 5 {
			c.commit(fmt.Sprint(round))
			old := c.leader()
			c.kill(old)
			c.leader()
			c.start(old)
		}
		c.converge(1, 2, 3)
	})
}

func TestAFollowerCatchesUpFromASnapshot(t *testing.T) {
	for _, entryBytes := range []int{3000, pieceBytes} {
		withThree(t, func(t *testing.T, c *cluster) {
			i := c.others(c.leader())[0]
			c.kill(i)
			for n := range 3 {
				c.commit(fmt.Sprint(n, strings.Repeat("x", entryBytes)))
			}
			c.start(i)
			c.converge(1, 2, 3)
			c.kill(i)
			if applied := c.hosts[i].machine.applied; applied >= len(c.acked) {
				t.Errorf("it applied %d entries one by one", applied)
			}
			c.start(i)
			if got := c.hosts[i].machine.all(); len(got) < 2 {
				t.Errorf("after a restart it has %d entries", len(got))
			}
		})
	}
}

func TestRandomFaultsLoseNothing(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			withThree(t, func(_ *testing.T, c *cluster) {
				c.rng = rand.New(rand.NewPCG(seed, 1))
				for step := range 12 {
					entry, leader := fmt.Sprint(step, strings.Repeat("x", c.rng.IntN(1500))), c.hosts[c.leader()].Node
					done := make(chan error, 1)
					go func() { done <- commit(leader, entry) }()
					time.Sleep(time.Duration(c.rng.IntN(6000)) * time.Microsecond)
					switch i := 1 + c.rng.IntN(3); c.rng.IntN(6) {
					case 0:
						c.kill(1, 2, 3)
						c.start(1, 2, 3)
					case 1:
						c.kill(i)
						c.start(i)
					case 2:
						c.stop(i)
						c.start(i)
					case 3:
						c.cutOff(i)
					case 4:
						c.cut(i, 1+i%3)
					case 5:
						c.wipe(i)
						c.start(i)
						c.converge(1, 2, 3)
					}
					if <-done == nil {
						c.acked = append(c.acked, entry)
					}
					time.Sleep(time.Duration(c.rng.IntN(2000)) * time.Millisecond)
					c.heal()
				}
				c.converge(1, 2, 3)
			})
		})
	}
}

// Tests take the disk as it is at the halt, so a write that ends later never
// happened, and its acknowledgement would be a lie.
func TestAHaltedNodeSendsNothingMore(t *testing.T) {
	withThree(t, func(t *testing.T, c *cluster) {
		leader := c.hosts[c.leader()].Node
		i := c.others(c.leader())[0]
		n := c.hosts[i].Node
		lie := &raftpb.Message{Type: raftpb.MsgAppResp.Enum(), From: &n.raftID, To: &leader.raftID, Term: new(uint64(n.status().Term)), Index: new(uint64(99))}
		check(t, n.do(t.Context(), func() error {
			n.halt()
			for range 20 {
				delete(n.peers, leader.raftID)
				n.send([]*raftpb.Message{lie})
			}
			return nil
		}))
		c.stop(i)
	})
}
