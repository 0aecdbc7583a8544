package quorum

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/vfs"
)

func bothForms(t *testing.T, test func(*testing.T, *cluster)) {
	t.Helper()
	t.Run("ids", func(t *testing.T) { withCluster(t, byID(1, 2, 3), test) })
	t.Run("addresses", func(t *testing.T) { withCluster(t, byAddress(1, 2, 3), test) })
}

func (c *cluster) wantNoGroup(cause string) {
	c.t.Helper()
	time.Sleep(5 * time.Second)
	for _, i := range c.up() {
		if formed, err := Exists(c.hosts[i].disk, testDir); formed || err != nil {
			c.t.Fatalf("host %d has a group, or %v", i, err)
		}
	}
	if !strings.Contains(c.logged(), cause) {
		c.t.Errorf("nobody says %q", cause)
	}
}

func TestAGroupFormsInAnyOrderOnceAllVotersAreUp(t *testing.T) {
	for _, order := range [][]int{{1, 2, 3}, {1, 3, 2}, {2, 1, 3}, {2, 3, 1}, {3, 1, 2}, {3, 2, 1}} {
		bothForms(t, func(_ *testing.T, c *cluster) {
			c.start(order[:2]...)
			c.wantNoGroup(addressOf(order[2]) + " does not answer")
			c.start(order[2])
			c.within(500*time.Millisecond, "a leader", func() bool { return c.active(c.up()) != 0 })
			c.commit("a")
			c.converge(1, 2, 3)
		})
	}
}

func TestASoleConfiguredVoterFallsIdle(t *testing.T) {
	for _, voters := range [][]Voter{byID(1), byAddress(1)} {
		withCluster(t, voters, func(t *testing.T, c *cluster) {
			for range 2 {
				c.start(1)
				c.commit("a")
				c.converge(1)
				ticks := func() (now int64) {
					check(t, c.hosts[1].do(t.Context(), func() error { now = c.hosts[1].clock.now; return nil }))
					return now
				}
				before := ticks()
				if time.Sleep(time.Hour); ticks() != before {
					t.Error("it keeps ticking")
				}
				c.kill(1)
			}
		})
	}
}

// Host 1 founds the group. Whenever it or another loses power, or one host loses
// its disk, all must end in one group.
func TestCrashesWhileFormingLeaveOneGroup(t *testing.T) {
	for seed := range uint64(60) {
		bothForms(t, func(_ *testing.T, c *cluster) {
			c.rng = rand.New(rand.NewPCG(seed, 0))
			c.start(1, 2, 3)
			wipeAt := c.rng.IntN(6)
			for step := range 6 {
				time.Sleep(time.Duration(c.rng.Int64N(int64(time.Millisecond) << c.rng.IntN(8))))
				i := 1 + c.rng.IntN(3)
				if step == wipeAt {
					c.wipe(i)
				} else {
					c.kill(i)
				}
				c.start(i)
			}
			c.commit("a")
			c.converge(1, 2, 3)
		})
	}
}

func TestALateAnswerOfAWipedFounderIsNotFollowed(t *testing.T) {
	withCluster(t, byID(1, 2, 3), func(t *testing.T, c *cluster) {
		c.start(2)
		n := c.hosts[2].Node
		old := newRoster([]member{{raftID: 11, nodeID: 1, voter: true}, n.self(), {raftID: 33, nodeID: 3, voter: true}}, "")
		late := answer{stamp: stamp{group: old.group, clusterID: old.clusterID, from: old.members[0]}, founders: old.founders, voters: 3}
		check(t, n.do(t.Context(), func() error {
			n.answer(stamp{from: member{raftID: 12, nodeID: 1}})
			n.conclude([]result{{answer: late}, {err: errAbsent}, {err: errAbsent}})
			return nil
		}))
		c.wantNoGroup("does not answer")
	})
}

func TestVotersWhoseListsDifferFormNothing(t *testing.T) {
	withCluster(t, byID(1, 2, 3), func(_ *testing.T, c *cluster) {
		c.hosts[2].voters, c.hosts[3].voters, c.hosts[4].voters = byID(2, 3, 4), byID(1, 2, 3), byID(2, 3, 4)
		c.start(1, 2, 3, 4)
		c.wantNoGroup("the lists must agree")
	})
}

func TestNewVotersWithOneIDFormNothing(t *testing.T) {
	withCluster(t, byAddress(1, 2, 3), func(_ *testing.T, c *cluster) {
		c.hosts[3].id = 2
		c.start(1, 2, 3)
		c.wantNoGroup("duplicate node id")
	})
}

func TestDirectoriesThatHadALogGetNoEmptyOne(t *testing.T) {
	withCluster(t, byID(1, 2, 3), func(_ *testing.T, c *cluster) {
		c.hosts[2].clusterID = "earlier"
		c.start(1, 2, 3)
		c.wantNoGroup("node 2 has directories of cluster earlier")
	})
}

// runAlone gives a host the log of a lone node.
func (c *cluster) runAlone(i int, entry string) {
	c.t.Helper()
	h := c.hosts[i]
	opts := testOptions(h.disk)
	opts.NodeID = h.id
	n, err := Open(opts, new(list))
	check(c.t, err)
	check(c.t, commit(n, entry))
	h.clusterID = n.status().ClusterID
	check(c.t, n.Close())
}

func TestALoneNodeGrowsIntoACluster(t *testing.T) {
	for _, order := range [][]int{{2, 1, 3}, {1, 3, 2}} {
		bothForms(t, func(t *testing.T, c *cluster) {
			c.runAlone(2, "old")
			c.acked = []string{"old"}
			for _, i := range order {
				c.start(i)
				time.Sleep(time.Second)
			}
			c.converge(1, 2, 3)
			c.kill(2)
			c.commit("new")
			c.converge(1, 2, 3)
			if id := c.hosts[1].status().ClusterID; id != c.hosts[2].clusterID {
				t.Errorf("the cluster is now called %s", id)
			}
			opts := testOptions(c.hosts[2].disk)
			opts.NodeID = 2
			if _, err := Open(opts, new(list)); err == nil || !strings.Contains(err.Error(), "several nodes") {
				t.Errorf("running alone again: %v", err)
			}
		})
	}
}

func TestANodeOfAnotherClusterIsRefusedAndChangesNothing(t *testing.T) {
	for name, estrange := range map[string]func(*cluster){
		"by its directories": func(c *cluster) { c.hosts[3].clusterID = "other" },
		"by a lone log":      func(c *cluster) { c.runAlone(3, "foreign") },
		"by a group's log": func(c *cluster) {
			c.hosts[3].voters, c.hosts[4].voters = byID(3, 4), byID(3, 4)
			c.start(3, 4)
			c.within(time.Second, "another group", func() bool { return c.active([]int{3, 4}) != 0 })
			c.kill(3, 4)
			c.hosts[3].voters = byID(1, 2, 3)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withThree(t, func(t *testing.T, c *cluster) {
				c.wipe(3)
				c.converge(1, 2, 3)
				own := c.hosts[1].status().ClusterID
				before := [][]byte{fileOf(t, c.hosts[1].disk), fileOf(t, c.hosts[2].disk)}
				estrange(c)
				c.start(3)
				c.refused(3, "to cluster "+own)
				if !bytes.Equal(before[0], fileOf(t, c.hosts[1].disk)) || !bytes.Equal(before[1], fileOf(t, c.hosts[2].disk)) {
					t.Error("the cluster's log was changed")
				}
				if !strings.Contains(c.logged(), "refused a controller of another cluster") {
					t.Error("the cluster says nothing of it")
				}
			})
		})
	}
}

func TestASecondNodeWithALiveVotersIDIsRefused(t *testing.T) {
	// In the last case its list leads only to another voter, so the leader must tell.
	for _, voters := range [][]Voter{byID(1, 2, 3), byAddress(1, 2, 3), nil} {
		for _, ofLeader := range []bool{true, false} {
			t.Run(fmt.Sprint(voters, ofLeader), func(t *testing.T) {
				withThree(t, func(t *testing.T, c *cluster) {
					leader := c.leader()
					twin, before := leader, fileOf(t, c.hosts[leader].disk)
					if !ofLeader {
						twin = c.others(leader)[0]
					}
					c.hosts[4].id, c.hosts[4].voters = c.hosts[twin].id, voters
					if voters == nil {
						c.hosts[4].voters = byAddress(c.others(leader)[1], 4)
					}
					c.start(4)
					c.refused(4, "duplicate node id")
					time.Sleep(10 * time.Second)
					if !bytes.Equal(before, fileOf(t, c.hosts[leader].disk)) {
						t.Error("the cluster's log was changed")
					}
				})
			})
		}
	}
}

func TestAnOldCopyOfALogIsRefused(t *testing.T) {
	withThree(t, func(_ *testing.T, c *cluster) {
		i := c.others(c.leader())[0]
		backup := c.hosts[i].disk.Crash(nil)
		c.commit("later")
		c.converge(1, 2, 3)
		c.kill(i)
		c.hosts[i].disk = backup
		c.start(i)
		c.refused(i, "old copy")
		c.hosts[i].disk = vfs.NewMem()
		c.start(i)
		c.converge(1, 2, 3)
	})
}
