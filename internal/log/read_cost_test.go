package log

import (
	"sync/atomic"
	"testing"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

func oneSegment(cfg *config.Topic) { cfg.SegmentBytes = 1 << 30 }

// readsOf returns how many bytes of a log's first segment fn reads, in all and at most at once.
func readsOf(f *fixture, l *Log, fn func()) (total, largest int) {
	var sum, most atomic.Int64
	path := l.segments[0].data.path
	f.mem.SetHook(func(op vfs.Op) error {
		if op.Kind == vfs.OpRead && op.Path == path {
			sum.Add(int64(op.Bytes))
			most.Store(max(most.Load(), int64(op.Bytes)))
		}
		return nil
	})
	defer f.mem.SetHook(nil)
	fn()
	return int(sum.Load()), int(most.Load())
}

func TestAQueryWithNoRoomReadsNothing(t *testing.T) {
	f := open(t, vfs.NewMem())
	l := f.create(spec("orders", 1), topicConfig())
	fill(t, l, 30, 10)
	total, _ := readsOf(f, l, func() {
		if span, err := l.Locate(Query{From: 1, Limit: 30, MaxBytes: record.HeaderSize - 1}); err != nil || span.Length != 0 || !span.Partial {
			t.Errorf("%+v, %v", span, err)
		}
	})
	if total != 0 {
		t.Errorf("%d bytes were read", total)
	}
}

func TestACheckReadsItsSpanOnceAndInPieces(t *testing.T) {
	for _, valueBytes := range []int{5000, scanBufferBytes / 3, 3 * scanBufferBytes} {
		f := open(t, vfs.NewMem())
		l := f.create(spec("orders", 1), topicConfig(oneSegment))
		fill(t, l, 12, valueBytes)
		span, err := l.Locate(Query{From: 2, Limit: 6, MaxBytes: 1 << 30})
		must(t, err)
		total, largest := readsOf(f, l, func() { must(t, span.Check()) })
		if total < span.Length || total > span.Length+4*len(scratchBuffer{}) || largest > scanBufferBytes {
			t.Errorf("for %d bytes, %d were read, and up to %d at once", span.Length, total, largest)
		}
	}
}

func TestACheckFindsAChangedByteInAnyPieceOfALargeBatch(t *testing.T) {
	mem := vfs.NewMem()
	f := open(t, mem)
	l := f.create(spec("orders", 1), topicConfig(oneSegment))
	fill(t, l, 3, 2*scanBufferBytes+1000)
	path, size := l.segments[0].data.path, int(l.Size())/3
	must(t, f.close())
	places := []int{21, record.HeaderSize - 1, record.HeaderSize, size - 1}
	for _, edge := range []int{len(scratchBuffer{}), len(scratchBuffer{}) + scanBufferBytes, 2 * scanBufferBytes} {
		places = append(places, edge-1, edge)
	}
	for _, at := range places {
		f := open(t, mem.Crash(nil))
		l := f.find("orders", topicConfig(oneSegment))
		var spans [2]Span
		for i := range spans {
			var err error
			spans[i], err = l.Locate(Query{From: kafka.Offset(i), Limit: kafka.Offset(i + 1), MaxBytes: 1 << 30})
			must(t, err)
		}
		flip(t, f.mem, path, size+at)
		f.Files.closeIdle() // or the file from before would be read
		if first, second := spans[0].Check(), spans[1].Check(); first != nil || second == nil {
			t.Errorf("with byte %d of the second batch changed, the first gives %v and the second %v", at, first, second)
		}
	}
}
