package log

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

const inRecords = record.HeaderSize + 3

// sendEach appends a batch of one record for each sequence, and returns the last one's answer.
func sendEach(l *Log, sequences ...int32) (a Appended, err error) {
	for _, sequence := range sequences {
		b := batchOf(&record.Producer{ID: 1, BaseSequence: sequence}, item{key: "k", value: "v"})
		if a, err = l.Append(b, 0, testTime, kafka.TransactionCheck{}); err == nil {
			err = awaitStable(l, a.End)
		}
		if err != nil {
			break
		}
	}
	return a, err
}

// threeBatches returns a log in which each batch has its sequence for an offset.
func threeBatches(t *testing.T, cfg *config.Topic) (*fixture, *Log) {
	f := open(t, vfs.NewMem())
	l := f.create(spec("t", 1), cfg)
	_, err := sendEach(l, 0, 1, 2)
	must(t, err)
	return f, l
}

func TestAReplicaThatIsPatchedWithAStandInTakesNoRetryForADuplicate(t *testing.T) {
	for _, cfg := range []*config.Topic{topicConfig(), topicConfig(compacted)} {
		var logs [2]*Log
		for i := range logs {
			f, l := threeBatches(t, cfg)
			f.rot(l, 2, inRecords)
			scrubAll(t, l)
			logs[i] = l
		}
		leader, follower := logs[0], logs[1]
		must(t, leader.Repair(t.Context(), from(true)))
		if must(t, follower.Repair(t.Context(), from(false, leader))); len(follower.Damage()) > 0 {
			t.Fatal("the follower is not patched")
		}
		if a, err := sendEach(follower, 1); err != nil || !a.Retried {
			t.Errorf("the retry of a batch that stays gives %+v and %v", a, err)
		}
		if a, err := sendEach(follower, 2); err != nil || a.Base != 3 {
			t.Errorf("the retry of the lost batch gives %+v and %v", a, err)
		}
	}
}

func TestAnAbortMarkerStandsInForTheBatchesBeforeItToo(t *testing.T) {
	var logs [2]*Log
	for i := range logs {
		f := open(t, vfs.NewMem())
		l := f.create(spec("t", 1), topicConfig(compacted))
		w := &writer{tb: t, log: l, id: 2}
		w.put("k", "aborted")
		_, err := sendEach(l, 0)
		must(t, err)
		marker := w.end(false)
		fill(t, l, 1, 10)
		f.rot(l, marker, inRecords)
		f.rot(l, marker-1, inRecords)
		scrubAll(t, l)
		logs[i] = l
	}
	must(t, logs[0].Repair(t.Context(), from(true)))
	must(t, logs[1].Repair(t.Context(), from(false, logs[0])))
	for i, l := range logs {
		if a, err := sendEach(l, 0); err != nil || a.Base != 4 {
			t.Errorf("on replica %d, the retry of the lost batch gives %+v and %v", i, a, err)
		}
	}
}

func TestDeletedRecordsInAFenceAreNotGivenUp(t *testing.T) {
	_, sound := threeBatches(t, topicConfig())
	f, l := threeBatches(t, topicConfig())
	const inLength = 10
	f.rot(l, 1, inLength)
	scrubAll(t, l)
	must(t, l.DeleteBefore(2))
	part, err := sound.ReadChecked(2, 3, 1<<20)
	must(t, err)
	sources := from(true)
	sources.GiveUp = func(Damage) ([]Excerpt, bool) { return []Excerpt{part}, true }
	if must(t, l.Repair(t.Context(), sources)); l.Discards() > 0 || len(l.Damage()) > 0 {
		t.Errorf("%d runs are given up, and %v is left", l.Discards(), l.Damage())
	}
	if a, err := sendEach(l, 1); err != nil || !a.Retried {
		t.Errorf("the retry of the deleted batch gives %+v and %v", a, err)
	}
}

func TestTheRetryOfADeletedBatchStaysADuplicateAfterALoss(t *testing.T) {
	for _, atStart := range []bool{false, true} {
		f, l := threeBatches(t, topicConfig())
		fill(t, l, 1, 10)
		_, position := positionOf(t, l, 2)
		must(t, l.DeleteBefore(3))
		if atStart {
			must(t, f.close())
			must(t, vfs.ReplaceFile(f.mem, firstData, readFile(t, f.mem, firstData)[:position]))
			l = open(t, f.mem).find("t", topicConfig())
		} else {
			const inLength = 10
			must(t, f.mem.Rot(firstData, position+inLength, 1))
			scrubAll(t, l)
			must(t, l.Repair(t.Context(), from(true)))
		}
		if a, err := sendEach(l, 2); err != nil || !a.Retried {
			t.Errorf("found at a start %t: the retry gives %+v and %v", atStart, a, err)
		}
	}
}

func TestACutAfterALossLeavesTheLostBatchInTurn(t *testing.T) {
	for _, lost := range []int32{0, 1} {
		for _, cut := range []int32{lost, lost + 1} {
			f := open(t, vfs.NewMem())
			l := f.create(spec("t", 1), topicConfig())
			const before = 1
			fill(t, l, before, 10)
			_, err := sendEach(l, 0, 1, 2)
			must(t, err)
			f.rot(l, kafka.Offset(before+lost), inRecords)
			scrubAll(t, l)
			must(t, l.Repair(t.Context(), from(true)))
			must(t, l.Truncate(kafka.Offset(before+cut)))
			if a, err := sendEach(l, lost+1); !errors.Is(err, kerr.OutOfOrderSequenceNumber) {
				t.Errorf("cut at %d: the batch after the lost %d gives %+v and %v", cut, lost, a, err)
			}
			if a, err := sendEach(l, lost); err != nil || a.Retried {
				t.Errorf("cut at %d: the retry of the lost %d gives %+v and %v", cut, lost, a, err)
			}
		}
	}
}

func TestAFollowerThatCutsItsLogAtALossExpectsTheLostBatch(t *testing.T) {
	oneBatchEach := topicConfig(func(cfg *config.Topic) { cfg.SegmentBytes = 100 })
	f, _ := threeBatches(t, oneBatchEach)
	must(t, f.close())
	must(t, vfs.ReplaceFile(f.mem, segmentPath("/data/t-0", 1, dataSuffix), nil))
	l := open(t, f.mem).find("t", oneBatchEach)
	doubt, _ := l.Doubt()
	must(t, l.Truncate(doubt))
	if a, err := sendEach(l, 2); !errors.Is(err, kerr.OutOfOrderSequenceNumber) {
		t.Errorf("the batch after the lost one gives %+v and %v", a, err)
	}
	if a, err := sendEach(l, 1); err != nil || a.Retried {
		t.Errorf("the retry of the lost batch gives %+v and %v", a, err)
	}
}
