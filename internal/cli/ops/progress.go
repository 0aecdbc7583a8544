package ops

import (
	"maps"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// unknownOffset is the position in a partition whose committed offset has not come yet.
const unknownOffset = -1

// progress tracks where a consumer is in each partition that it holds. The
// group's callbacks change it from their own goroutine.
type progress struct {
	topic     string
	start     int64
	stopAtEnd bool
	// spans are the partitions as they were when the command began.
	spans map[int32]Span

	mu sync.Mutex
	// assigned is false while a group has yet to say what this member holds.
	assigned bool
	next     map[int32]kgo.EpochOffset
}

func newProgress(o ConsumeOptions, spans map[int32]Span) *progress {
	return &progress{topic: o.Topic, start: o.Offset, stopAtEnd: o.StopAtEnd, spans: spans, next: map[int32]kgo.EpochOffset{}}
}

// begin starts a partition that has no committed offset. One that is newer than
// the command has an empty span, and so is read from 0. The caller holds mu.
func (p *progress) begin(partition int32) kgo.Offset {
	offset := p.spans[partition].resolve(p.start)
	p.next[partition] = kgo.EpochOffset{Epoch: -1, Offset: offset}
	return kgo.NewOffset().At(offset)
}

// takeAll starts every partition, for a consumer without a group.
func (p *progress) takeAll() map[string]map[int32]kgo.Offset {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.assigned = true
	offsets := map[int32]kgo.Offset{}
	for partition := range p.spans {
		offsets[partition] = p.begin(partition)
	}
	return map[string]map[int32]kgo.Offset{p.topic: offsets}
}

// takeNew starts the partitions that the topic has gained. It returns nil for none.
func (p *progress) takeNew(count int) map[string]map[int32]kgo.Offset {
	p.mu.Lock()
	defer p.mu.Unlock()
	offsets := map[int32]kgo.Offset{}
	for partition := int32(len(p.next)); int(partition) < count; partition++ {
		offsets[partition] = p.begin(partition)
	}
	if len(offsets) == 0 {
		return nil
	}
	return map[string]map[int32]kgo.Offset{p.topic: offsets}
}

// assign notes what the group has given to this member.
func (p *progress) assign(partitions []int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.assigned = true
	for _, partition := range partitions {
		if _, ok := p.next[partition]; !ok {
			p.next[partition] = kgo.EpochOffset{Epoch: -1, Offset: unknownOffset}
		}
	}
}

// resume takes in the group's committed offsets, and fills in those it lacks.
func (p *progress) resume(offsets map[int32]kgo.Offset) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for partition, offset := range offsets {
		if at := offset.EpochOffset(); at.Offset >= 0 {
			p.next[partition] = at
		} else {
			offsets[partition] = p.begin(partition)
		}
	}
}

// release gives up every partition, as each rebalance begins by doing.
func (p *progress) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.assigned = false
	clear(p.next)
}

func (p *progress) wants(record *kgo.Record) bool {
	return !p.stopAtEnd || record.Offset < p.spans[record.Partition].End
}

// pass moves on to next, but never beyond a record that is not wanted.
func (p *progress) pass(partition int32, next int64, epoch int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	current, held := p.next[partition]
	if end := p.spans[partition].End; p.stopAtEnd && next > end {
		next, epoch = max(end, current.Offset), current.Epoch
	}
	if held {
		p.next[partition] = kgo.EpochOffset{Epoch: epoch, Offset: next}
	}
}

// positions returns every position that is known.
func (p *progress) positions() map[int32]kgo.EpochOffset {
	p.mu.Lock()
	defer p.mu.Unlock()
	known := maps.Clone(p.next)
	maps.DeleteFunc(known, func(_ int32, at kgo.EpochOffset) bool { return at.Offset == unknownOffset })
	return known
}

// unfinished returns the position in each partition that is short of its end.
func (p *progress) unfinished() (positions map[int32]int64, assigned bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	positions = map[int32]int64{}
	for partition, at := range p.next {
		if at.Offset < p.spans[partition].End {
			positions[partition] = at.Offset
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
