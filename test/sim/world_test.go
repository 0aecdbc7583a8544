package sim

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/memnet"
)

const (
	producersPerPartition = 2
	faultTime             = 5 * time.Second
	// recoveryBound is for forming the cluster, and for healing it once the faults end.
	recoveryBound = 20 * time.Second
)

const (
	acknowledgedRecords = "records acknowledged"
	consumedRecords     = "records consumed"
	acknowledgedCommits = "offset commits acknowledged"
	purgedTombstones    = "tombstones purged"
)

// world is one run: a cluster, its clients and its faults.
type world struct {
	shape
	*history
	faultDice dice // the world's own goroutine's
	network   memnet.Network
	machines  []*machine
	ledgers   []*ledger
	outcomes  *outcomes
	owners    *owners
	topicIDs  map[string][16]byte
	losses    *losses
	logFuse   fuse

	processes, clients, operators, members sync.WaitGroup
	producerIDs                            sync.Map
	activeController                       atomic.Int32
	busyCoordinator                        atomic.Int32 // the last to have served a transaction or a member
	rush                                   atomic.Pointer[chan struct{}]
	calm, recovered, over                  atomic.Bool
}

func newWorld(seed uint64, s shape, h *history) *world {
	w := &world{shape: s, history: h, faultDice: dice{rand.New(rand.NewPCG(seed, 1))}, losses: newLosses(s)}
	w.rush.Store(new(make(chan struct{})))
	for i := range s.Nodes {
		w.machines = append(w.machines, newMachine(w, kafka.NodeID(i+1)))
	}
	for _, name := range s.partitions(topic, ordersTopic) {
		l := newLedger(h, name, s.Compact)
		l.mayRevive = s.BadDisks && s.LoseDisks
		w.ledgers = append(w.ledgers, l)
	}
	w.outcomes, w.owners = newOutcomes(h), newOwners(h, s.Workload != migratingGroup)
	w.mend()
	return w
}

func (w *world) ledger(name kafka.TopicPartition) *ledger {
	return w.ledgers[slices.IndexFunc(w.ledgers, func(l *ledger) bool { return l.TopicPartition == name })]
}

func (w *world) ledgersOf(topic string) []*ledger {
	return slices.DeleteFunc(slices.Clone(w.ledgers), func(l *ledger) bool { return l.Topic != topic })
}

func (w *world) going() bool { return !w.over.Load() && w.violation() == "" }

func (w *world) run() {
	defer w.shutDown()
	w.count("workload: "+string(w.Workload), 1)
	inspector := w.newClient("inspector", w.faultDice)
	if !w.form(inspector) {
		return
	}
	w.topicIDs = inspector.layout.topicIDs
	switch {
	case w.Workload == transactions:
		w.startTransactions()
	case w.Workload.hasGroup():
		w.startMembers()
	}
	var groups []group
	for _, l := range w.ledgersOf(topic) {
		for i := range producersPerPartition {
			w.spawn(&w.clients, fmt.Sprintf("writer %d%c", l.Index, 'a'+i), func(c *client) { c.produce(l) })
		}
		w.spawn(&w.clients, fmt.Sprint("reader ", l.Index), func(c *client) { c.consume(l) })
	}
	w.spawn(&w.clients, "prober", (*client).probe)
	w.spawn(&w.clients, "committer", func(c *client) { groups = c.commit() })
	w.spawn(&w.operators, "operator", (*client).operate)
	w.spawn(&w.operators, "watcher", (*client).watch)

	w.injectFaults()
	if w.recover(inspector) {
		w.audit(inspector, groups)
	}
}

func (w *world) spawn(owner *sync.WaitGroup, name string, work func(*client)) {
	c := w.newClient(name, w.faultDice)
	owner.Go(func() { work(c) })
}

// form starts the nodes in any order, at times through a crash, and makes the topics.
func (w *world) form(c *client) bool {
	d := w.faultDice
	for _, m := range w.machines {
		m.startAt = time.Now().Add(d.millis(1, 200))
	}
	if d.oneIn(4) {
		w.pass(d.millis(10, 500))
		m := pick(d, w.machines...)
		m.diskFuse.strike(d.from(1, 20), 100*time.Millisecond, func() { w.crash(m, m.cutPower, "power loss") })
	}
	deadline := time.Now().Add(recoveryBound)
	return w.await(deadline, "all brokers up", func() error { _, err := c.agreedLayout(); return err }) &&
		w.await(deadline, "the topics", c.createTopics) &&
		w.await(deadline, "a healthy start", c.health)
}

// recover ends the faults, and requires a healthy cluster that takes writes.
func (w *world) recover(c *client) bool {
	w.note("FAULT", "none from here on")
	w.calm.Store(true)
	w.mend()
	began := time.Now()
	deadline := began.Add(recoveryBound)
	if !w.await(deadline, "the operator", finished(&w.operators)) || !w.await(deadline, "health", c.health) {
		return false
	}
	w.recovered.Store(true)
	ok := w.await(deadline, "the writes under way, and one more of each client", finished(&w.clients))
	w.recovery = time.Since(began)
	return ok
}

// audit checks what the cluster serves, and then what its disks hold.
func (w *world) audit(c *client, groups []group) {
	deadline := time.Now().Add(recoveryBound)
	switch {
	case w.Workload == transactions:
		c.auditTransactions(deadline)
	case w.Workload.hasGroup():
		c.auditGroup(deadline)
	}
	for _, l := range w.ledgersOf(topic) {
		l.checkOrder()
		position := l.deleted()
		w.await(deadline, "a read of all records", func() error { return c.readUpTo(l, c.anyBroker(), &position, l.end()) })
	}
	for _, g := range groups {
		w.await(deadline, "the committed offsets", func() error { return c.checkCommit(g) })
	}
	if w.BadDisks {
		w.pass(4 * scrubEvery) // what nobody reads, only the scrub finds
	}
	// A repair that has called on a dead broker waits out its timeout.
	if !w.await(deadline, "the repairs", w.checkRepaired) || !w.await(deadline, "lasting health", c.health) {
		return
	}
	for _, m := range w.machines {
		if m.kill(); !w.WriteCaching {
			m.cutPower(nil)
		}
	}
	w.checkDisks(c.layout)
	for _, l := range w.ledgersOf(topic) {
		l.checkAbsences()
	}
	for _, l := range w.ledgersOf(ordersTopic) {
		w.outcomes.checkAbsences(l)
	}
}

func (w *world) shutDown() {
	w.over.Store(true)
	for _, m := range w.machines {
		m.kill()
	}
	w.operators.Wait()
	w.clients.Wait()
	w.members.Wait()
	w.processes.Wait()
}

// pass lets time go by, and starts the nodes that are due.
func (w *world) pass(d time.Duration) {
	for end := time.Now().Add(d); ; time.Sleep(min(10*time.Millisecond, time.Until(end))) {
		for _, m := range w.machines {
			m.tend()
		}
		if !time.Now().Before(end) {
			return
		}
	}
}

// await reports whether check came to pass, with no violation so far.
func (w *world) await(deadline time.Time, what string, check func() error) bool {
	return w.awaitOr(noRecovery, deadline, what, check)
}

func (w *world) awaitOr(kind violation, deadline time.Time, what string, check func() error) bool {
	for w.going() {
		err := check()
		if err == nil {
			return w.going()
		}
		if time.Now().After(deadline) {
			w.fail(kind, "waited %v for %s: %v", recoveryBound, what, err)
		}
		w.pass(50 * time.Millisecond)
	}
	return false
}

func finished(goroutines *sync.WaitGroup) func() error {
	var done atomic.Bool
	go func() { goroutines.Wait(); done.Store(true) }()
	return func() error {
		if !done.Load() {
			return errors.New("not finished")
		}
		return nil
	}
}

// think is a client's pause. It ends early just before a fault, which so finds
// requests under way without the cost of a steady heavy load.
func (w *world) think(d time.Duration) {
	select {
	case <-time.After(d):
	case <-*w.rush.Load():
	}
}

func (w *world) hurryClients() { close(*w.rush.Swap(new(make(chan struct{})))) }
