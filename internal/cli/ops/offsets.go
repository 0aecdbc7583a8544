package ops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
)

const (
	// AnyPartition stands where no single partition is chosen.
	AnyPartition int32 = -1

	// Latest and Earliest are Kafka's stand-ins for an offset.
	Latest   int64 = -1
	Earliest int64 = -2
)

// Span is the offsets that a partition holds: from Start up to, but not
// including, End.
type Span struct{ Start, End int64 }

// resolve turns [Earliest] and [Latest] into offsets.
func (s Span) resolve(offset int64) int64 {
	switch offset {
	case Earliest:
		return s.Start
	case Latest:
		return s.End
	}
	return offset
}

// spans returns the offsets of each partition. Beside an error it returns those
// that it could get.
func (c *Cluster) spans(ctx context.Context, topic string) (map[int32]Span, error) {
	starts, startErr := c.admin.ListStartOffsets(ctx, topic)
	ends, endErr := c.admin.ListEndOffsets(ctx, topic)
	spans := map[int32]Span{}
	for partition, end := range ends[topic] {
		if start, ok := starts.Lookup(topic, partition); ok && start.Err == nil && end.Err == nil {
			spans[partition] = Span{start.Offset, end.Offset}
		}
	}
	if err := cmp.Or(startErr, endErr, starts.Error(), ends.Error()); err != nil {
		return spans, fmt.Errorf("cannot read the offsets of %q: %w", topic, err)
	}
	return spans, nil
}

// existingSpans is spans with a clear error for a topic that does not exist.
func (c *Cluster) existingSpans(ctx context.Context, topic string) (map[int32]Span, error) {
	if _, err := c.lookUp(ctx, topic, false); err != nil {
		return nil, err
	}
	return c.spans(ctx, topic)
}

// Position is an offset in a partition.
type Position struct {
	Topic     string
	Partition int32
	Offset    int64
}

// DeleteRecords deletes the records before an offset, which may be [Latest], and
// returns where each partition now starts.
func (c *Cluster) DeleteRecords(ctx context.Context, topic string, partition int32, before int64) ([]Position, error) {
	spans, err := c.existingSpans(ctx, topic)
	if err != nil {
		return nil, err
	}
	partitions := slices.Sorted(maps.Keys(spans))
	if partition != AnyPartition {
		if err := checkPartition(topic, partition, len(spans)); err != nil {
			return nil, err
		}
		partitions = []int32{partition}
	}
	if len(partitions) > 1 && before != Latest {
		return nil, fmt.Errorf("an offset belongs to one partition, and %q has %d (name one)", topic, len(partitions))
	}
	var offsets kadm.Offsets
	for _, p := range partitions {
		if before > spans[p].End {
			return nil, fmt.Errorf("offset %d is past the end of %s-%d, which is %d", before, topic, p, spans[p].End)
		}
		offsets.AddOffset(topic, p, before, -1)
	}
	resp, err := c.admin.DeleteRecords(ctx, offsets)
	var starts []Position
	for _, r := range resp.Sorted() {
		if r.Err == nil {
			starts = append(starts, Position{r.Topic, r.Partition, r.LowWatermark})
		}
		err = cmp.Or(err, r.Err)
	}
	if err != nil {
		return starts, fmt.Errorf("cannot delete records of %q: %w", topic, err)
	}
	return starts, nil
}
