package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

// errIdle ends a consumer that has waited for as long as it may.
var errIdle = errors.New("no record came in time")

// chosenTopics returns the topics to read, or a [MissingError] for one that is named.
func (c *Cluster) chosenTopics(ctx context.Context, o ConsumeOptions, create bool) ([]kmsg.MetadataResponseTopic, error) {
	if o.Match == nil {
		topic, err := c.lookUp(ctx, o.Topic, create)
		return []kmsg.MetadataResponseTopic{topic}, err
	}
	resp, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, c.client)
	if err != nil {
		return nil, cannot("list the topics", err)
	}
	return slices.DeleteFunc(resp.Topics, func(t kmsg.MetadataResponseTopic) bool {
		return t.Topic == nil || !o.Match(*t.Topic, t.IsInternal)
	}), nil
}

// awaitTopics waits for a topic that does not exist yet, so that the consumer
// may be started before the producer.
func (c *Cluster) awaitTopics(ctx context.Context, o ConsumeOptions) (topics []kmsg.MetadataResponseTopic, areNew bool, err error) {
	for began := time.Now(); ; areNew = true {
		topics, err = c.chosenTopics(ctx, o, areNew && o.CreateTopic)
		absent := IsMissing(err) || areNew && errors.Is(err, kerr.LeaderNotAvailable) || err == nil && len(topics) == 0
		switch {
		case !absent || o.StopAtEnd:
			return topics, areNew, err
		case !areNew && err == nil:
			o.Notify("no topic matches: waiting for one")
		case !areNew:
			o.Notify(err.Error() + ": waiting for it")
		case o.MaxIdle > 0 && time.Since(began) >= o.MaxIdle:
			return nil, false, errIdle
		default:
			if err := sleep(ctx, 5*topicPollInterval); err != nil {
				return nil, false, err
			}
		}
	}
}

// startingSpans returns the partitions to read, each from where to begin it.
func (c *Cluster) startingSpans(ctx context.Context, o ConsumeOptions) (map[kafka.TopicPartition]Span, error) {
	topics, areNew, err := c.awaitTopics(ctx, o)
	if err != nil {
		return nil, err
	}
	if o.Partition != AnyPartition {
		if err := checkPartition(o.Topic, o.Partition, len(topics[0].Partitions)); err != nil {
			return nil, err
		}
	}
	var names []string
	for _, topic := range topics {
		names = append(names, *topic.Topic)
	}
	starts, startErr := c.admin.ListStartOffsets(ctx, names...)
	ends, endErr := c.admin.ListEndOffsets(ctx, names...)
	latest, latestErr := ends, error(nil)
	if !o.Since.IsZero() {
		latest, latestErr = c.admin.ListOffsetsAfterMilli(ctx, max(0, o.Since.UnixMilli()), names...)
	} else if o.ReadCommitted {
		// An open transaction's records are still to come.
		latest, latestErr = c.admin.ListCommittedOffsets(ctx, names...)
	}
	// All that a new topic holds is newer than this command, so it can do without offsets.
	if err := cmp.Or(startErr, endErr, latestErr, starts.Error(), ends.Error(), latest.Error()); err != nil && !areNew {
		return nil, fmt.Errorf("cannot read the offsets of %s: %w", o.subject(), err)
	}
	spans := map[kafka.TopicPartition]Span{}
	for _, tp := range o.partitionsOf(topics) {
		at := func(offsets kadm.ListedOffsets) int64 { return max(0, offsets[tp.Topic][tp.Index].Offset) }
		held, end := Span{at(starts), at(ends)}, at(latest)
		if areNew {
			held.End, end = held.Start, held.Start
		}
		start, err := o.within(tp, held, Span{held.Start, end}.resolve(o.Offset))
		if err != nil {
			return nil, err
		}
		spans[tp] = Span{start, held.End}
	}
	return spans, nil
}

func (o ConsumeOptions) partitionsOf(topics []kmsg.MetadataResponseTopic) (chosen []kafka.TopicPartition) {
	for _, topic := range topics {
		for _, partition := range topic.Partitions {
			if o.Partition == AnyPartition || o.Partition == partition.Partition {
				chosen = append(chosen, kafka.TopicPartition{Topic: *topic.Topic, Index: partition.Partition})
			}
		}
	}
	return chosen
}

// within applies Reset to an offset that the partition does not hold.
func (o ConsumeOptions) within(tp kafka.TopicPartition, held Span, offset int64) (int64, error) {
	if offset >= held.Start && offset <= held.End {
		return offset, nil
	}
	err := fmt.Errorf("offset %d is outside %s-%d, which runs from %d to %d", offset, tp.Topic, tp.Index, held.Start, held.End)
	instead, ok := map[AutoReset]int64{ResetToStart: held.Start, ResetToEnd: held.End}[o.Reset]
	if !ok {
		return 0, err
	}
	o.Notify(fmt.Sprintf("%v: starting at %d", err, instead))
	return instead, nil
}

func (o ConsumeOptions) subject() string {
	if o.Match != nil {
		return "the matching topics"
	}
	return fmt.Sprintf("%q", o.Topic)
}
