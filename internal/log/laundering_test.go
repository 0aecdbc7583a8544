package log

import (
	"testing"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/vfs"
)

func TestNothingIsDecidedByAnIndexOfAbortsThatRottedAfterItsFirstUse(t *testing.T) {
	for name, decide := range map[string]func(l *Log, cut kafka.Offset){
		"truncation": func(l *Log, cut kafka.Offset) { must(t, l.Truncate(cut)) },
		"compaction": func(l *Log, _ kafka.Offset) { compactAll(t, l, testTime, 1<<20) },
	} {
		t.Run(name, func(t *testing.T) {
			for at := int64(9); at < abortedEntryBytes; at += 8 {
				f := open(t, vfs.NewMem())
				l := f.create(spec("t", 1), topicConfig(compacted))
				w := &writer{tb: t, log: l, id: 1}
				want := []item{w.put("a", "committed")}
				w.end(true)
				w.put("a", "aborted")
				w.end(false)
				cut := w.put("b", "aborted").offset
				w.end(false)
				if later := fill(t, l, 30, 100); name == "compaction" {
					want = append(want, later...)
				}
				commitAll(l)
				must(t, f.checkpoint())
				must(t, f.mem.Rot(segmentPath(l.dir, 0, abortedSuffix), at, 2))
				decide(l, cut)
				scrubAll(t, l)
				wantCommitted(t, l, want...)
			}
		})
	}
}
