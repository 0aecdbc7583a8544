package log

import (
	"cmp"
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// AbortsUpTo returns a marker that aborts each open transaction to which no leader
// after the epoch has added a record. It changes neither of a producer's epochs.
func (l *Log) AbortsUpTo(epoch kafka.LeaderEpoch) (markers []record.Marker) {
	_, end := l.EndOfEpoch(epoch)
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, p := range l.producers {
		if p.inTransaction() && p.lastEnd <= end {
			markers = append(markers, record.Marker{ProducerID: id, ProducerEpoch: p.epoch, CoordinatorEpoch: max(p.coordinatorEpoch, 0)})
		}
	}
	slices.SortFunc(markers, func(a, b record.Marker) int { return cmp.Compare(a.ProducerID, b.ProducerID) })
	return markers
}
