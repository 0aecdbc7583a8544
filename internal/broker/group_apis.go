package broker

import (
	"iter"

	"github.com/klamm-io/klamm/internal/wire"
)

// groupAPIs lists the APIs of consumer groups and their offsets.
func (b *Broker) groupAPIs() []wire.API {
	return []wire.API{
		wire.Typed(0, 6, b.findCoordinator),
		wire.Typed(0, 9, b.joinGroup),
		wire.Typed(0, 5, b.syncGroup),
		wire.Typed(0, 4, b.heartbeat),
		wire.Typed(0, 5, b.leaveGroup),
		wire.Typed(0, 1, b.consumerGroupHeartbeat),
		wire.Typed(0, 1, b.consumerGroupDescribe),
		wire.Typed(0, 10, b.offsetCommit),
		wire.Typed(0, 10, b.offsetFetch),
		wire.Typed(0, 0, b.offsetDelete),
		wire.Typed(0, 5, b.listGroups),
		wire.Typed(0, 6, b.describeGroups),
		wire.Typed(0, 3, b.deleteGroups),
	}
}

// withoutRepeats yields each value once, in order. Were repeats answered, a small
// request could ask for a reply of any size.
func withoutRepeats[T comparable](values []T) iter.Seq[T] {
	return func(yield func(T) bool) {
		seen := make(map[T]bool)
		for _, v := range values {
			if !seen[v] && !yield(v) {
				return
			}
			seen[v] = true
		}
	}
}
