package log

import (
	"errors"
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/vfs"
)

const atOffsetsLowByte, atLengthsLowByte = 7, 11

func TestNoReaderTakesWhatADamagedHeaderHidesForAGap(t *testing.T) {
	f := open(t, vfs.NewMem())
	l := f.create(spec("t", 1), topicConfig())
	for range 70 {
		put(t, l, item{time: testTime, value: "of one size"})
	}
	_, size := positionOf(t, l, 1)
	length, last := byte(size-12), l.segments[1].base-1
	must(t, f.close())
	for name, c := range map[string]struct {
		damaged, hidden kafka.Offset
		at              int64
		bits            byte
	}{
		"a length that covers the next batch":    {4, 5, atLengthsLowByte, length ^ (length + byte(size))},
		"the same in a batch that has an entry":  {3, 4, atLengthsLowByte, length ^ (length + byte(size))},
		"the same at the end of a segment":       {last - 1, last, atLengthsLowByte, length ^ (length + byte(size))},
		"a lower offset at the end of a segment": {last, last, atOffsetsLowByte, byte(last)},
	} {
		f := open(t, f.mem.Kill())
		l := f.find("t", topicConfig())
		path, position := positionOf(t, l, c.damaged)
		must(t, f.mem.Rot(path, position+c.at, c.bits))
		span, err := l.Locate(Query{From: c.hidden, Limit: 70, MaxBytes: 1000})
		if err == nil {
			err = span.Check()
		}
		if !errors.Is(err, kerr.KafkaStorageError) || !l.NeedsCare() {
			t.Errorf("%s: a consumer gets %v", name, err)
		}
		if _, err := l.ReadChecked(c.hidden, 70, math.MaxInt); !errors.Is(err, kerr.KafkaStorageError) {
			t.Errorf("%s: a follower gets %v", name, err)
		}
	}
}
