package log

import (
	"cmp"
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// passRest takes the log to where it is known to have been durable.
func (r *recovery) passRest() error {
	if r.end >= r.syncedEnd {
		return nil
	}
	if err := r.noteLoss(r.syncedEnd); err != nil {
		return err
	}
	if r.end == r.syncedEnd {
		return r.continueAt(r.end) // markers have taken all the lost offsets
	}
	return r.passLoss(r.syncedEnd)
}

// passLoss makes the log end at end, so that the offsets that were lost are not
// given out again. An empty batch at the last of them lets readers get that far.
func (r *recovery) passLoss(end kafka.Offset) error {
	if err := r.continueAt(end - 1); err != nil {
		return err
	}
	seg, filler := r.active(), new(record.Builder).Build()
	filler.Stamp(end-1, max(r.EpochAt(end-1), 0))
	if err := r.writeAt(seg, filler); err != nil {
		return err
	}
	r.note(seg, filler, Now(), defaultIndexIntervalBytes)
	r.sizes[seg.data.path] = seg.size
	if seg.aborted.end > 0 {
		// A reader who is told of an aborted transaction whose marker is lost would take
		// the producer's next ones in the same reply for a part of it.
		return r.continueAt(end)
	}
	return nil
}

// bridge ends a segment that has lost its last offsets with an empty batch. The next one
// may be empty, and no follower could then reach the log's end, and so the ISR.
func (r *recovery) bridge(seg *segment, from, end kafka.Offset) error {
	if from >= end || end-1-seg.base > maxSegmentOffsets {
		return nil
	}
	// The batch hides the gap from a later start that has no manifest.
	if err := r.markDoubt(from); err != nil {
		return err
	}
	filler := record.Filler(end - 1)
	filler.Stamp(end-1, max(r.EpochAt(end-1), 0))
	if err := r.writeAt(seg, filler); err != nil {
		return err
	}
	seg.note(filler, defaultIndexIntervalBytes)
	r.sizes[seg.data.path] = seg.size
	return nil
}

func (r *recovery) noteLoss(end kafka.Offset) error {
	if err := r.markDoubt(r.end); err != nil {
		return err
	}
	r.store.Logger.Error("records that were synced are damaged, and are not served", "partition", r.name, "from", r.end, "to", end)
	return r.abortOpen(end)
}

// abortOpen ends the transactions that are open where the log has lost its records
// up to end. The marker of any may be among those, and the producer's next one
// would then decide it too, which could commit aborted records.
//
// The markers take lost offsets. Any that finds none is only
// listed as aborted.
func (r *recovery) abortOpen(end kafka.Offset) error {
	var open []kafka.ProducerID
	for id, p := range r.producers {
		if p.inTransaction() {
			open = append(open, id)
		}
	}
	slices.SortFunc(open, func(a, b kafka.ProducerID) int { return cmp.Compare(r.producers[a].first, r.producers[b].first) })
	seg, now := r.active(), Now()
	for _, id := range open {
		r.store.Logger.Error("aborting a transaction whose marker may be among the damaged records",
			"partition", r.name, "producer", id, "from", r.producers[id].first)
		marker := r.abortOf(id).Batch(now)
		if r.end == end {
			marker.Stamp(end-1, kafka.NoLeaderEpoch)
			e, _ := r.ledger.note(marker, now)
			seg.aborted.add(e)
			continue
		}
		marker.Stamp(r.end, max(r.EpochAt(r.end), 0))
		if err := r.writeAt(seg, marker); err != nil {
			return err
		}
		r.note(seg, marker, now, defaultIndexIntervalBytes)
		r.sizes[seg.data.path] = seg.size
	}
	return nil
}
