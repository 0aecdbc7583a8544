package log

import (
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// Appended says where a batch lies.
type Appended struct {
	Base, End kafka.Offset
	// MaxTimestamp is the stored batch's, which for a retry is the original's.
	MaxTimestamp kafka.Timestamp
	Retried      bool
	// Offsets are the log's, just after the append.
	Offsets Offsets
}

// Append gives a checked batch its offsets, in place, and writes it. It is safe
// once the stable offset has reached its end. An idempotent producer's retry
// writes nothing, and returns where the first try went. Only a transactional
// batch or a marker needs a check.
func (l *Log) Append(b record.Batch, epoch kafka.LeaderEpoch, now kafka.Timestamp, check kafka.TransactionCheck) (Appended, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.usable(); err != nil {
		return Appended{}, err
	}
	if int64(len(b)) > l.config.SegmentBytes {
		return Appended{}, kafka.Errorf(kerr.RecordListTooLarge,
			"a batch of %d bytes is larger than segment.bytes of %s, which is %d", len(b), l.name.Topic, l.config.SegmentBytes)
	}
	a, err := l.admit(b, check)
	if err != nil {
		return Appended{}, err
	}
	if !a.Retried {
		b.Stamp(l.end, epoch)
		if err := l.write(b, now); err != nil {
			return Appended{}, err
		}
		if b.IsTransactional() {
			l.spendGuard(b, check.BumpsEpoch)
		}
		a = Appended{Base: b.BaseOffset(), End: l.end, MaxTimestamp: b.MaxTimestamp()}
	}
	a.Offsets = Offsets{Start: l.start, Stable: l.stable, End: l.end}
	return a, nil
}

// write puts a batch that has its offsets at the end of the log. If that fails,
// the log is as it was.
func (l *Log) write(b record.Batch, now kafka.Timestamp) error {
	if err := l.checkRoom(b); err != nil {
		return err
	}
	var err error
	if l.mustRoll(b, now) {
		err = l.roll(l.end)
	}
	seg := l.active()
	position := seg.size
	if err == nil {
		l.allocateAhead(seg, int64(len(b)))
		err = l.writeAt(seg, b)
	}
	if err != nil {
		return l.storageError(err)
	}
	if l.recent == nil {
		l.recent = new(recentAppends)
	}
	l.recent.add(place{offset: l.end, segment: seg, position: position})
	seg.warmth.note(position, now)
	l.note(seg, b, now, l.config.IndexIntervalBytes)
	if b.IsTransactional() {
		l.syncTo = l.end
	}
	cache := l.caching && l.stable >= l.syncTo
	if cache {
		l.stable = l.end
	}
	l.store.enqueue(l, journalEntry{tag: l.tag, segment: seg.base, position: position, batch: b}, cache)
	return nil
}

func (l *Log) writeAt(seg *segment, b record.Batch) error {
	if err := seg.flushFullIndexes(); err != nil {
		return err
	}
	if err := seg.data.acquire(); err != nil {
		return err
	}
	defer seg.data.Release()
	_, err := seg.data.File().WriteAt(b, seg.size)
	if err != nil {
		// A full disk passes, so only a file that cannot be put right is fatal.
		if undoErr := seg.data.File().Truncate(seg.size); undoErr != nil {
			return l.store.fail(undoErr)
		}
	}
	return err
}

// note takes account of a batch that lies at the end of the active segment.
func (l *Log) note(seg *segment, b record.Batch, now kafka.Timestamp, indexIntervalBytes int64) {
	if seg.size == 0 {
		seg.startedAt = now
	}
	seg.note(b, indexIntervalBytes)
	if seg.appendedAt = now; b.MaxTimestamp() < 0 && b.Count() > 0 {
		seg.untimedAt = now
	}
	if !l.epochs.note(b.LeaderEpoch(), b.BaseOffset()) {
		seg.mixedEpochs = true
	}
	if e, aborts := l.ledger.note(b, now); aborts {
		seg.aborted.add(e)
	}
	l.end = b.LastOffset() + 1
}

func (l *Log) mustRoll(b record.Batch, now kafka.Timestamp) bool {
	seg, cfg := l.active(), l.config
	if seg.size == 0 {
		return false
	}
	if seg.size+int64(len(b)) > min(cfg.SegmentBytes, maxSegmentBytes) || b.LastOffset()-seg.base > maxSegmentOffsets ||
		seg.offsets.size()+offsetEntryBytes > cfg.SegmentIndexBytes || seg.times.size()+timeEntryBytes > cfg.SegmentIndexBytes {
		return true
	}
	// Time goes by the records, so that loading old ones does not roll at every
	// batch. Only records without a timestamp go by the clock.
	first, latest := seg.firstTime, b.MaxTimestamp()
	if first < 0 {
		first, latest = seg.startedAt, now
	}
	limitMs := cfg.SegmentMs
	if cfg.Compact {
		limitMs = min(limitMs, cfg.MaxCompactionLagMs)
	}
	return olderThan(first, latest, limitMs-l.jitter(min(cfg.SegmentJitterMs, limitMs)))
}

// jitter is a number below limit that is fixed for the active segment.
func (l *Log) jitter(limit int64) int64 {
	if limit <= 0 {
		return 0
	}
	return int64(rand.NewPCG(uint64(l.tag), uint64(l.active().base)).Uint64() % uint64(limit))
}

// roll starts a new segment. The mutex is held.
func (l *Log) roll(base kafka.Offset) error {
	old := l.active()
	next := l.newSegment(base)
	if err := next.createFiles(l.store.FS); err != nil {
		return err
	}
	old.indexMaxTime()
	l.freeAhead(old)
	l.segments = append(l.segments, next)
	l.newNames = true
	l.touch()
	return nil
}
