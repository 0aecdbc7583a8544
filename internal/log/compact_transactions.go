package log

import (
	"sort"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// abortedWindowOffsets bounds the aborted transactions that a compaction has in
// memory: those that start in so many offsets, and those open before them.
const abortedWindowOffsets = 1 << 16

// abortedWindow tells a walk along a log which batches were aborted.
type abortedWindow struct {
	log        *Log
	from, end  kafka.Offset
	byProducer map[kafka.ProducerID][]abortedEntry
}

// find returns the aborted transaction of which a batch or a marker is a part.
func (w *abortedWindow) find(b record.Batch) (e abortedEntry, aborted bool, err error) {
	if !b.IsTransactional() {
		return e, false, nil
	}
	offset := b.LastOffset()
	if offset < w.from || offset >= w.end {
		w.from, w.end, w.byProducer = offset, offset+abortedWindowOffsets, map[kafka.ProducerID][]abortedEntry{}
		err := w.log.eachAborted(w.from, w.end, func(e abortedEntry) { w.byProducer[e.id] = append(w.byProducer[e.id], e) })
		if err != nil {
			return e, false, err
		}
	}
	entries := w.byProducer[b.ProducerID()]
	i := sort.Search(len(entries), func(i int) bool { return entries[i].marker >= offset })
	if i == len(entries) || entries[i].first > offset {
		return e, false, nil
	}
	return entries[i], true, nil
}

// cleanMarker returns what stays of a control batch, or nil, and whether it waits
// only for its delete horizon.
//
// A marker stays as long as any batch of its transaction does, even an empty one: a
// replica that copied the batch without it would keep the transaction open for ever.
// After that it is treated like a tombstone, for the replicas that had the batches.
func (c *compaction) cleanMarker(b record.Batch) (kept record.Batch, expires bool, err error) {
	if _, ok := b.Marker(); !ok {
		return b, false, nil
	}
	keptBatches, hadBatches := c.unended[b.ProducerID()]
	delete(c.unended, b.ProducerID())
	end := b.LastOffset() + 1
	// A live producer's last marker carries its epoch and its coordinator's.
	if keptBatches || end >= c.end || c.live[b.ProducerID()].markerEnd == end {
		return b, false, nil
	}
	if _, hasHorizon := b.DeleteHorizon(); !hasHorizon {
		kept, err = b.WithDeleteHorizon(c.horizon())
		return kept, true, err
	}
	// A reader may be about to open the file that had the batches.
	if hadBatches || !c.expired(b) {
		return b, true, nil
	}
	c.notePurge(end)
	return nil, false, nil
}
