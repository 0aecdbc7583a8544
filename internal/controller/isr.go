package controller

import (
	"context"
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

// ChangeISR takes a leader's proposals. The leader learns what became of them
// from the image alone: one made on the partition's present epochs always leads
// to a new partition epoch, and any other is dropped.
func (c *Controller) ChangeISR(ctx context.Context, from metadata.Member, changes []metadata.ISRChange) error {
	return attempt(ctx, c, func(d *draft) error { return d.changeISR(from, changes) })
}

func (d *draft) changeISR(from metadata.Member, changes []metadata.ISRChange) error {
	if _, err := currentBroker(d.image, from); err != nil {
		return err
	}
	edits := d.editPartitions()
	for _, change := range changes {
		t, index := d.image.TopicByID(change.Partition.Topic), change.Partition.Index
		if t == nil || index < 0 || int(index) >= len(t.Partitions) {
			continue
		}
		p := edits.get(t, index)
		if p.Leader != from.ID || p.LeaderEpoch != change.LeaderEpoch || p.PartitionEpoch != change.PartitionEpoch {
			continue
		}
		isr := keep(p.Replicas, func(id kafka.NodeID) bool {
			i := slices.IndexFunc(change.ISR, func(m metadata.Member) bool { return m.ID == id })
			return id == p.Leader || i >= 0 && (slices.Contains(p.ISR, id) || d.mayJoinISR(change.ISR[i]))
		})
		p.ISR, p.ELR = isr, slices.Concat(p.ELR, p.ISR)
		p.PartitionEpoch++
		edits.set(t, index, p)
	}
	edits.emit()
	return nil
}

// mayJoinISR refuses a member that has restarted since the leader saw it catch
// up, for it may have come back with less.
func (d *draft) mayJoinISR(m metadata.Member) bool {
	b, err := currentBroker(d.image, m)
	return err == nil && b.Active()
}
