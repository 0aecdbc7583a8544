package sim

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/klamm-io/klamm/internal/kafka"
)

// identity is a member's. The instance id is empty unless it is static.
type identity struct{ memberID, instance string }

// moment orders what members do. Many things happen at one simulated time.
type moment int

// hold is a member's ownership of a partition: it begins when the member is told,
// and ends before the member tells the coordinator.
type hold struct {
	identity
	partition kafka.TopicPartition
	// The coordinator assigned it in all epochs, or generations, from first to last.
	first, last int32
	// proven is when the last commit was sent that the coordinator accepted for it.
	began, proven moment
	// provenLate is set if that was after its end.
	ended, provenLate bool
}

func (h *hold) String() string {
	return fmt.Sprintf("%s in epochs %d to %d", h.memberID, h.first, h.last)
}

// owners is the checker of a group.
//
// The clock cannot show two owners, as a member that was removed does not know at
// once. Nor can a heartbeat, which a deposed coordinator may answer. But a commit is
// stored, so one that is accepted proves that its sender was the owner from when it
// was told until it sent that. No two such stretches may overlap, and neither may
// the epochs of two holds.
type owners struct {
	history *history
	// oneCount is unset if epochs may start over, as when an empty group changes its protocol.
	oneCount bool

	mu    sync.Mutex
	clock moment
	holds map[kafka.TopicPartition][]*hold
	// seats has the id of each member that is alive.
	seats map[int]string
}

func newOwners(h *history, oneCount bool) *owners {
	return &owners{history: h, oneCount: oneCount, holds: map[kafka.TopicPartition][]*hold{}, seats: map[int]string{}}
}

func (o *owners) now() moment {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.clock++
	return o.clock
}

func (o *owners) take(who identity, partition kafka.TopicPartition, epoch int32) *hold {
	h := &hold{identity: who, partition: partition, first: epoch, began: o.now()}
	o.keep(h, epoch)
	return h
}

// keep notes that the partition is still assigned in a later epoch.
func (o *owners) keep(h *hold, epoch int32) {
	o.mu.Lock()
	defer o.mu.Unlock()
	h.last = epoch
	others := o.holds[h.partition]
	for _, other := range others {
		// A static member inherits the epoch of its former self.
		same := other.memberID == h.memberID || h.instance != "" && other.instance == h.instance
		if o.oneCount && !same && max(h.first, other.first) <= min(h.last, other.last) {
			o.history.fail(twoOwners, "%v is assigned to %v and to %v", h.partition, other, h)
		}
	}
	if !slices.Contains(others, h) {
		if o.holds[h.partition] = append(others, h); len(others) > 0 && others[len(others)-1].memberID != h.memberID {
			o.history.count(handovers, 1)
		}
	}
}

func (o *owners) end(h *hold) {
	o.mu.Lock()
	defer o.mu.Unlock()
	h.ended = true
}

// prove notes that a commit for the hold was accepted.
func (o *owners) prove(h *hold, sent moment) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if h.proven == 0 {
		o.history.count(provenHolds, 1)
	}
	h.proven, h.provenLate = sent, h.ended
	for _, other := range o.holds[h.partition] {
		switch {
		case other.memberID == h.memberID || max(h.began, other.began) > min(h.proven, other.proven):
		case h.provenLate:
			o.history.fail(fencedCommit, "%v commits for %v, which has gone to %v", h, h.partition, other)
		case other.provenLate:
			o.history.fail(fencedCommit, "%v commits for %v, which has gone to %v", other, h.partition, h)
		default:
			o.history.fail(twoOwners, "%v and %v both hold %v, and both commit for it", other, h, h.partition)
		}
	}
}

func (o *owners) seat(seat int, member string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.seats[seat] = member
}

func (o *owners) seated() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Sorted(maps.Values(o.seats))
}

// current returns the holds that have not ended.
func (o *owners) current(partition kafka.TopicPartition) (held []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, h := range o.holds[partition] {
		if !h.ended {
			held = append(held, h.String())
		}
	}
	return held
}
