package log

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

// send appends a batch of two records from an idempotent producer.
func send(l *Log, id kafka.ProducerID, epoch kafka.ProducerEpoch, sequence int32) (Appended, error) {
	b := batchOf(&record.Producer{ID: id, Epoch: epoch, BaseSequence: sequence}, item{key: "k", value: "a"}, item{key: "k", value: "b"})
	a, err := l.Append(b, 0, testTime, kafka.TransactionCheck{})
	if err == nil {
		err = awaitStable(l, a.End)
	}
	return a, err
}

func TestSequencesAreChecked(t *testing.T) {
	l := open(t, vfs.NewMem()).create(spec("t", 1), topicConfig())
	for _, step := range []struct {
		name     string
		id       kafka.ProducerID
		epoch    kafka.ProducerEpoch
		sequence int32
		base     kafka.Offset
		err      error
	}{
		{"a second batch may not be an empty log's first", 1, 0, 2, 0, kerr.OutOfOrderSequenceNumber},
		{"the first", 1, 0, 0, 0, nil},
		{"the next", 1, 0, 2, 2, nil},
		{"a retry", 1, 0, 0, 0, nil},
		{"a gap", 1, 0, 6, 0, kerr.OutOfOrderSequenceNumber},
		{"an overlap", 1, 0, 3, 0, kerr.OutOfOrderSequenceNumber},
		{"a new epoch starts at 0", 1, 1, 4, 0, kerr.OutOfOrderSequenceNumber},
		{"a new epoch", 1, 1, 0, 4, nil},
		{"the old epoch", 1, 0, 4, 0, kerr.InvalidProducerEpoch},
		{"an unknown producer goes on anywhere", 2, 0, math.MaxInt32 - 1, 6, nil},
		{"but not under an epoch below -1", 3, -2, 0, 0, kerr.InvalidProducerEpoch},
		{"sequences wrap", 2, 0, 0, 8, nil},
	} {
		if a, err := send(l, step.id, step.epoch, step.sequence); !errors.Is(err, step.err) || a.Base != step.base {
			t.Errorf("%s: offset %d, %v", step.name, a.Base, err)
		}
	}
}

func TestTheLastFiveBatchesAreKnownAfterARestart(t *testing.T) {
	f := open(t, vfs.NewMem())
	l := f.create(spec("t", 1), topicConfig())
	for i := range int32(7) {
		_, err := send(l, 1, 0, 2*i)
		if must(t, err); i == 3 {
			must(t, f.checkpoint())
		}
	}
	crashed := open(t, f.mem.Crash(nil))
	for _, l := range []*Log{crashed.find("t", topicConfig()), f.reopen().find("t", topicConfig())} {
		for i := int32(2); i < 7; i++ {
			if a, err := send(l, 1, 0, 2*i); err != nil || !a.Retried || a.Base != kafka.Offset(2*i) {
				t.Errorf("batch %d again: %+v, %v", i, a, err)
			}
		}
		if _, err := send(l, 1, 0, 2); !errors.Is(err, kerr.OutOfOrderSequenceNumber) || l.Offsets().End != 14 {
			t.Errorf("an older batch: %v, and the log ends at %d", err, l.Offsets().End)
		}
	}
}

func TestProducersExpireByOurClockAndAreBounded(t *testing.T) {
	l := openTuned(t, vfs.NewMem(), Tuning{}).create(spec("t", 1), topicConfig(func(c *config.Topic) { c.WriteCaching, c.SegmentBytes = true, 1<<20 }))
	for id := range kafka.ProducerID(MaxProducers + 1) {
		_, err := send(l, id, 0, 0) // the records' timestamps are from 1970
		must(t, err)
	}
	l.ExpireProducers(testTime+1000, time.Second)
	if len(l.producers) > MaxProducers || l.producers[0] != nil || l.producers[MaxProducers/2] == nil {
		t.Errorf("%d producers are left, or not the latest", len(l.producers))
	}
	if l.ExpireProducers(testTime+1001, time.Second); len(l.producers) != 0 {
		t.Errorf("%d producers are left after their time", len(l.producers))
	}
}

func TestTheRetryOfABatchThatAStartFindsLostIsWrittenAgain(t *testing.T) {
	f := open(t, vfs.NewMem())
	l := f.create(spec("t", 1), topicConfig())
	for _, sequence := range []int32{0, 2} {
		_, err := send(l, 1, 0, sequence)
		must(t, err)
	}
	must(t, f.close())
	data := readFile(t, f.mem, firstData)
	must(t, vfs.ReplaceFile(f.mem, firstData, data[:len(data)-1]))
	l = open(t, f.mem).find("t", topicConfig())
	if a, err := send(l, 1, 0, 0); err != nil || !a.Retried {
		t.Errorf("the retry of the batch that stays gives %+v and %v", a, err)
	}
	if a, err := send(l, 1, 0, 2); err != nil || a.Base != 4 {
		t.Errorf("the retry of the lost batch gives %+v and %v", a, err)
	}
}
