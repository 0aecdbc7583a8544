package log

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/vfs"
)

func TestSegmentsRoll(t *testing.T) {
	for name, edit := range map[string]func(*config.Topic){
		"by size":       func(c *config.Topic) { c.SegmentBytes = 1800 },
		"by time":       func(c *config.Topic) { c.SegmentMs = 9 },
		"by index size": func(c *config.Topic) { c.SegmentIndexBytes, c.IndexIntervalBytes = 9*timeEntryBytes, 0 },
	} {
		l := open(t, vfs.NewMem()).create(spec("t", 1), topicConfig(edit))
		wantItems(t, fill(t, l, 25, 100), readAll(t, l))
		if len(l.segments) != 3 || l.segments[1].base != 10 || l.segments[2].base != 20 {
			t.Errorf("%s: %d segments, the last from %d", name, len(l.segments), l.active().base)
		}
	}
}

func TestABatchLargerThanASegmentIsRefused(t *testing.T) {
	l := open(t, vfs.NewMem()).create(spec("t", 1), topicConfig())
	if _, err := l.Append(batchOf(nil, item{value: strings.Repeat("v", 4000)}), 0, testTime, kafka.TransactionCheck{}); !errors.Is(err, kerr.RecordListTooLarge) {
		t.Error(err)
	}
}

func TestRetention(t *testing.T) {
	// Each log has segments from 0, 10 and 20, ends at 25, and gains a millisecond a record.
	for _, tc := range []struct {
		name         string
		edit         func(*config.Topic)
		now          kafka.Timestamp
		limit, start kafka.Offset
	}{
		{"keeps a segment for all its time", func(c *config.Topic) { c.RetentionMs = 100 }, 109, 25, 0},
		{"then deletes it", func(c *config.Topic) { c.RetentionMs = 100 }, 110, 25, 10},
		{"empties the log in the end", func(c *config.Topic) { c.RetentionMs = 100 }, 999, 25, 25},
		{"never passes the high watermark", func(c *config.Topic) { c.RetentionMs = 100 }, 999, 19, 10},
		{"keeps at least retention.bytes", func(c *config.Topic) { c.RetentionBytes = 1800 }, 0, 25, 10},
		{"leaves a compacted topic alone", func(c *config.Topic) { compacted(c); c.RetentionMs = 0 }, 999, 25, 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := open(t, vfs.NewMem())
			cfg := topicConfig(tc.edit, func(c *config.Topic) { c.SegmentBytes = 1800 })
			l := f.create(spec("t", 1), cfg)
			items := fill(t, l, 25, 100)
			must(t, l.ApplyRetention(testTime+tc.now, tc.limit))
			if _, err := f.mem.Open(firstData); (err == nil) != (tc.start == 0) {
				t.Errorf("the first segment: %v", err)
			}
			l = open(t, f.mem.Crash(nil)).find("t", cfg)
			if got := l.Offsets(); got.Start != tc.start || got.End != 25 {
				t.Errorf("%+v", got)
			}
			wantItems(t, readAll(t, l), items[tc.start:])
		})
	}
}

func TestAReaderKeepsASegmentThatIsDeletedUnderIt(t *testing.T) {
	l := open(t, vfs.NewMem()).create(spec("t", 1), topicConfig())
	fill(t, l, 5, 100)
	span, err := l.Locate(Query{Limit: 5, MaxBytes: 1000})
	must(t, err)
	h, err := span.Open()
	must(t, err)
	must(t, l.DeleteBefore(5))
	_, err = h.File().ReadAt(make([]byte, span.Length), span.Position)
	must(t, err)
	h.Release()
	if _, err := span.Open(); !errors.Is(err, ErrGone) {
		t.Error(err)
	}
}

func TestAnOldTimestampDoesNotAgeRecordsThatHaveNone(t *testing.T) {
	f := open(t, vfs.NewMem())
	cfg := topicConfig(func(c *config.Topic) { c.RetentionMs = 1000 })
	l := f.create(spec("t", 1), cfg)
	items := append(put(t, l, item{time: 1, value: "old"}), put(t, l, item{time: kafka.NoTimestamp, value: "new"})...)
	l = f.reopen().find("t", cfg)
	must(t, l.ApplyRetention(testTime+1000, 2))
	wantItems(t, readAll(t, l), items)
	must(t, l.ApplyRetention(testTime+1001, 2))
	wantItems(t, readAll(t, l), nil)
}
