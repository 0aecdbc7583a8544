package controller

import (
	"context"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

const producerIDBlock = 1000

// RegisterBroker notes that a broker has started, and gives it its next epoch.
//
// In the same commit each partition that it leads moves to a new leader epoch.
// The broker may have lost a tail that it had not synced, and what it writes in
// its place must not pass for the same history.
func (c *Controller) RegisterBroker(ctx context.Context, b metadata.Broker) error {
	_, err := submit(ctx, c, func(d *draft) struct{} {
		d.registerBroker(b)
		return struct{}{}
	})
	return err
}

func (d *draft) registerBroker(b metadata.Broker) {
	earlier, _ := d.image.Broker(b.ID)
	b.Epoch = earlier.Epoch + 1
	records := []metadata.Record{metadata.BrokerRegistered{Broker: b}}
	for t := range d.image.Topics() {
		var changes []metadata.PartitionChange
		for i, p := range t.Partitions {
			if p.Leader == b.ID {
				p.LeaderEpoch++
				p.PartitionEpoch++
				changes = append(changes, metadata.PartitionChange{Index: int32(i), Partition: p})
			}
		}
		if len(changes) > 0 {
			records = append(records, metadata.PartitionsSet{Topic: t.ID, Changes: changes})
		}
	}
	d.emit(records...)
}

// AllocateProducerIDs hands out a block of ids that nobody has had or will have.
func (c *Controller) AllocateProducerIDs(ctx context.Context) (first kafka.ProducerID, count int64, err error) {
	if first, err = submit(ctx, c, (*draft).allocateProducerIDs); err != nil {
		return kafka.NoProducerID, 0, err
	}
	return first, producerIDBlock, nil
}

func (d *draft) allocateProducerIDs() kafka.ProducerID {
	first := d.image.NextProducerID()
	d.emit(metadata.ProducerIDsAllocated{Next: first + producerIDBlock})
	return first
}
