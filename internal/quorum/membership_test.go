package quorum

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
)

// ask makes a request of whichever host is active, as a broker does.
func (c *cluster) ask(request func(*Node) error) (err error) {
	c.t.Helper()
	c.within(10*time.Second, "an answer", func() bool {
		err = request(c.hosts[c.leader()].Node)
		return !errors.Is(err, kerr.NotController)
	})
	return err
}

func (c *cluster) add(id kafka.NodeID) error {
	return c.ask(func(n *Node) error { return n.AddVoter(c.t.Context(), id) })
}

func (c *cluster) remove(id kafka.NodeID, directory DirectoryID) error {
	return c.ask(func(n *Node) error { return n.RemoveVoter(c.t.Context(), id, directory) })
}

func TestWipedVotersAreReplacedOneAfterAnother(t *testing.T) {
	bothForms(t, func(_ *testing.T, c *cluster) {
		c.start(1, 2, 3)
		for _, i := range []int{1, 2, 3} {
			c.commit(addressOf(i))
			c.converge(1, 2, 3)
			c.wipe(i)
			c.start(i)
			c.converge(1, 2, 3)
		}
		if d, err := c.hosts[c.leader()].Describe(c.t.Context()); err != nil || len(d.Members) != 3 {
			c.t.Errorf("got %+v, %v", d, err)
		}
	})
}

func TestAWipedVoterDoesNotHelpElectALeaderThatLacksAnEntry(t *testing.T) {
	withThree(t, func(t *testing.T, c *cluster) {
		leader := c.leader()
		witness, behind := c.others(leader)[0], c.others(leader)[1]
		c.kill(behind)
		c.commit("on-two-disks")
		c.kill(leader)
		c.wipe(witness)
		c.start(witness, behind)
		time.Sleep(time.Minute)
		if i := c.active(c.up()); i != 0 {
			t.Fatalf("host %d leads", i)
		}
		c.start(leader)
		c.converge(1, 2, 3)
	})
}

func TestAReplacedVoterThatComesBackIsRefused(t *testing.T) {
	withThree(t, func(_ *testing.T, c *cluster) {
		c.kill(3)
		c.hosts[4].id, c.hosts[4].voters = 3, append(byID(1, 2), Voter{ID: 3, Address: addressOf(4)})
		c.start(4)
		c.converge(1, 2, 3)
		c.start(3)
		c.refused(3, "duplicate node id")
		c.converge(1, 2, 3)
	})
}

func TestANodeThatNoListNamesObservesUntilItIsAdded(t *testing.T) {
	bothForms(t, func(t *testing.T, c *cluster) {
		c.start(1, 2, 3, 4, 5)
		c.commit("a")
		time.Sleep(10 * time.Second)
		c.converge(1, 2, 3)
		check(t, errors.Join(c.add(4), c.add(5)))
		c.converge(1, 2, 3, 4, 5)
		c.kill(1, 2, 3, 4, 5)
		c.start(3, 4, 5)
		c.commit("b")
		c.converge(1, 2, 3, 4, 5)
	})
}

func TestARemovedVoterStaysOutUntilItIsAdded(t *testing.T) {
	withThree(t, func(t *testing.T, c *cluster) {
		i := c.leader()
		id := c.hosts[i].id
		rest := slices.DeleteFunc([]kafka.NodeID{1, 2, 3}, func(o kafka.NodeID) bool { return o == id })
		d, err := c.hosts[i].Describe(t.Context())
		check(t, err)
		check(t, c.remove(id, d.Members[i-1].Directory))
		for _, lose := range []func(){
			func() { c.kill(i) },
			func() { c.wipe(i) },
			func() { c.kill(i); time.Sleep(observerTimeout + time.Minute) },
		} {
			lose()
			c.commit("meanwhile")
			c.start(i)
			time.Sleep(10 * time.Second)
			c.converge(rest...)
		}
		check(t, c.add(id))
		c.converge(1, 2, 3)
	})
}

func TestASilentObserverIsDropped(t *testing.T) {
	withCluster(t, byID(1), func(t *testing.T, c *cluster) {
		c.start(1, 2)
		c.converge(1)
		c.kill(2)
		time.Sleep(observerTimeout + time.Second)
		if d, err := c.hosts[1].Describe(t.Context()); err != nil || len(d.Members) != 1 {
			t.Errorf("got %+v, %v", d, err)
		}
	})
}

func TestBadChangesToTheVotersAreRefused(t *testing.T) {
	withThree(t, func(t *testing.T, c *cluster) {
		refused := func(what string, err error, want *kerr.Error) {
			t.Helper()
			if !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %s", what, err, want.Message)
			}
		}
		refused("adding a voter", c.add(2), kerr.DuplicateVoter)
		refused("adding a node that is not running", c.add(7), kerr.RequestTimedOut)
		refused("removing a stranger", c.remove(7, DirectoryID{}), kerr.VoterNotFound)
		refused("removing by a wrong directory", c.remove(2, DirectoryID{1}), kerr.VoterNotFound)
		c.kill(3)
		time.Sleep(2 * time.Second)
		refused("removing the last live majority", c.remove(2, DirectoryID{}), kerr.InvalidRequest)
		c.converge(1, 2, 3)
		check(t, errors.Join(c.remove(3, DirectoryID{}), c.remove(2, DirectoryID{})))
		refused("removing the only voter", c.remove(1, DirectoryID{}), kerr.InvalidRequest)
		c.kill(1, 2)
		c.start(1)
		c.commit("alone")
		c.converge(1)
	})
}

func TestAddressesFollowTheConfiguration(t *testing.T) {
	for _, form := range []func(...int) []Voter{byID, byAddress} {
		withThree(t, func(_ *testing.T, c *cluster) {
			move := func(voters []Voter, hosts ...int) {
				for _, i := range hosts {
					c.kill(i)
					c.hosts[i].address, c.hosts[i].voters = voters[i-1].Address, voters
				}
				c.start(hosts...)
				c.commit("moved")
				c.converge(1, 2, 3)
			}
			at := func(hosts ...int) []Voter {
				voters := form(1, 2, 3)
				for i := range voters {
					voters[i].Address = addressOf(hosts[i])
				}
				return voters
			}
			move(at(1, 2, 13), 3) // the others' lists are now out of date
			move(at(21, 22, 23), 1, 2, 3)
		})
	}
}
