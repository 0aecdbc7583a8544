package ops

import (
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/kafka"
)

// unknownOffset is the position in a partition whose committed offset has not come yet.
const unknownOffset = -1

var errNoOffset = errors.New("auto.offset.reset is none")

// progress tracks where a consumer is in each partition that it holds. The
// group's callbacks change it from their own goroutine.
type progress struct {
	stopAtEnd bool
	// needsOffsets refuses a partition for which the group has no offset.
	needsOffsets bool
	// spans run from where a partition without a committed offset is begun to
	// where it ended when the command began.
	spans map[kafka.TopicPartition]Span

	mu sync.Mutex
	// assigned is false while a group has yet to say what this member holds.
	assigned bool
	next     map[kafka.TopicPartition]kgo.EpochOffset
}

func nestedByTopic[V any](flat map[kafka.TopicPartition]V) map[string]map[int32]V {
	nested := map[string]map[int32]V{}
	for tp, value := range flat {
		if nested[tp.Topic] == nil {
			nested[tp.Topic] = map[int32]V{}
		}
		nested[tp.Topic][tp.Index] = value
	}
	return nested
}

// begin starts a partition that has no committed offset. One that is newer than
// the command has an empty span, and so is read from 0. The caller holds mu.
func (p *progress) begin(tp kafka.TopicPartition) kgo.Offset {
	offset := p.spans[tp].Start
	p.next[tp] = kgo.EpochOffset{Epoch: -1, Offset: offset}
	return kgo.NewOffset().At(offset)
}

// take starts those of the partitions that are new, for a consumer without a group.
func (p *progress) take(partitions []kafka.TopicPartition) map[string]map[int32]kgo.Offset {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.assigned = true
	offsets := map[kafka.TopicPartition]kgo.Offset{}
	for _, tp := range partitions {
		if _, held := p.next[tp]; !held {
			offsets[tp] = p.begin(tp)
		}
	}
	return nestedByTopic(offsets)
}

// assign notes what the group has given to this member.
func (p *progress) assign(partitions map[string][]int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.assigned = true
	for topic, indexes := range partitions {
		for _, index := range indexes {
			tp := kafka.TopicPartition{Topic: topic, Index: index}
			if _, held := p.next[tp]; !held {
				p.next[tp] = kgo.EpochOffset{Epoch: -1, Offset: unknownOffset}
			}
		}
	}
}

// resume takes in the group's committed offsets, and fills in those it lacks.
func (p *progress) resume(offsets map[string]map[int32]kgo.Offset) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for topic, partitions := range offsets {
		for index, offset := range partitions {
			tp := kafka.TopicPartition{Topic: topic, Index: index}
			switch at := offset.EpochOffset(); {
			case at.Offset >= 0:
				p.next[tp] = at
			case p.needsOffsets:
				return fmt.Errorf("the group has no offset for %s-%d, and %w", topic, index, errNoOffset)
			default:
				partitions[index] = p.begin(tp)
			}
		}
	}
	return nil
}

// release gives up partitions, as a rebalance begins by doing.
func (p *progress) release(which func(kafka.TopicPartition) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.next, func(tp kafka.TopicPartition, _ kgo.EpochOffset) bool { return which(tp) })
	p.assigned = len(p.next) > 0
}

// forget drops a deleted topic, so that a namesake is read from its start.
func (p *progress) forget(topic string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.next, func(tp kafka.TopicPartition, _ kgo.EpochOffset) bool { return tp.Topic == topic })
	maps.DeleteFunc(p.spans, func(tp kafka.TopicPartition, _ Span) bool { return tp.Topic == topic })
}

func partitionOf(record *kgo.Record) kafka.TopicPartition {
	return kafka.TopicPartition{Topic: record.Topic, Index: record.Partition}
}

func (p *progress) wants(record *kgo.Record) bool {
	return !p.stopAtEnd || record.Offset < p.spans[partitionOf(record)].End
}

// pass moves on to next, but never beyond a record that is not wanted.
func (p *progress) pass(tp kafka.TopicPartition, next int64, epoch int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	current, held := p.next[tp]
	if end := p.spans[tp].End; p.stopAtEnd && next > end {
		next, epoch = max(end, current.Offset), current.Epoch
	}
	if held {
		p.next[tp] = kgo.EpochOffset{Epoch: epoch, Offset: next}
	}
}

// positions returns every position that is known.
func (p *progress) positions() map[kafka.TopicPartition]kgo.EpochOffset {
	p.mu.Lock()
	defer p.mu.Unlock()
	known := maps.Clone(p.next)
	maps.DeleteFunc(known, func(_ kafka.TopicPartition, at kgo.EpochOffset) bool { return at.Offset == unknownOffset })
	return known
}

func (p *progress) isAssigned() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.assigned
}

// unfinished returns the position in each partition that is short of its end.
func (p *progress) unfinished() (positions map[kafka.TopicPartition]int64, assigned bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	positions = map[kafka.TopicPartition]int64{}
	for tp, at := range p.next {
		if at.Offset < p.spans[tp].End {
			positions[tp] = at.Offset
		}
	}
	return positions, p.assigned
}

func (p *progress) finished() bool {
	if !p.stopAtEnd {
		return false
	}
	positions, assigned := p.unfinished()
	return assigned && len(positions) == 0
}
