//go:build interop

package interop

import (
	"log/slog"
	"math"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/vfs"
)

// The test writes the log itself, to settle the offsets and when compaction runs.
func TestDumpLogReadsMarkersAndAbortedTransactions(t *testing.T) {
	const now = 1_700_000_000_000
	dir := t.TempDir()
	store, err := log.Open(log.Options{
		FS: vfs.OS{}, Dir: dir, Files: log.NewFileCache(vfs.OS{}, 16), Logger: slog.New(slog.DiscardHandler), Tuning: log.Tuning{JournalBytes: 1 << 20},
	})
	check(t, err)
	logs, err := store.Create([]log.Spec{{ID: kafka.PartitionID{Topic: kafka.TopicID{1}}, Name: kafka.TopicPartition{Topic: "t"}}})
	check(t, err)
	l := logs[0]
	l.Configure(&config.Topic{
		Compact: true, SegmentBytes: 1 << 20, SegmentMs: math.MaxInt64, SegmentIndexBytes: 1 << 20, MaxCompactionLagMs: 10, DeleteRetentionMs: 1000,
	})
	data := func(id kafka.ProducerID, epoch kafka.ProducerEpoch) record.Batch {
		b := record.Builder{Producer: &record.Producer{ID: id, Epoch: epoch, Transactional: true}}
		b.Add(now, []byte("key"), []byte("value"))
		return b.Build()
	}
	marker := func(id kafka.ProducerID, epoch kafka.ProducerEpoch, commit bool) record.Batch {
		return record.Marker{ProducerID: id, ProducerEpoch: epoch, CoordinatorEpoch: 5, Commit: commit}.Batch(now)
	}
	for i, b := range []record.Batch{data(7, 0), data(8, 0), marker(7, 1, false), marker(8, 1, false), data(7, 1), marker(7, 2, true)} {
		b.Stamp(kafka.Offset(i), 0)
		check(t, l.Copy(b, 0, now))
	}
	eventually(t, "the sync", func() bool { return l.Offsets().Stable == 6 })
	_, err = l.Compact(t.Context(), log.Cleaning{Now: now + 100, Limit: 6, PurgeLimit: 6, MapBytes: 1 << 10})
	check(t, err)
	check(t, store.Close())

	segment := filepath.Join(dir, "t-0", "00000000000000000000")
	dump := dumpLog(t, []string{segment + ".txnindex", segment + ".log"}, "--deep-iteration")
	sameList(t, "lines", regexp.MustCompile(`(?m)^version: .*|deleteHorizonMs: OptionalLong\[\d+\]|^\| offset: \d+ CreateTime: \d+|endTxnMarker: .*`).FindAllString(dump, -1), []string{
		"version: 0 producerId: 7 firstOffset: 0 lastOffset: 2 lastStableOffset: 1",
		"version: 0 producerId: 8 firstOffset: 1 lastOffset: 3 lastStableOffset: 4",
		"deleteHorizonMs: OptionalLong[1700000001100]",
		"| offset: 2 CreateTime: 1700000000000", "endTxnMarker: ABORT coordinatorEpoch: 5",
		"| offset: 3 CreateTime: 1700000000000", "endTxnMarker: ABORT coordinatorEpoch: 5",
		"| offset: 4 CreateTime: 1700000000000",
		"| offset: 5 CreateTime: 1700000000000", "endTxnMarker: COMMIT coordinatorEpoch: 5",
	})
}
