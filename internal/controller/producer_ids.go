package controller

import (
	"context"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

const producerIDBlock = 1000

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
