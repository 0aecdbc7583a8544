package replica

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/mirrored"
	"github.com/klamm-io/klamm/internal/record"
)

// A mirrored topic's offsets are its source's, so nothing but a mirror may take one.
// Its leader epochs are this cluster's, as replication goes by them.

// admitWrite is the first write's way in, and every write's while the topic is
// mirrored. It reports whether to append the batch. The mutex is held.
func (p *Partition) admitWrite(b record.Batch) (bool, error) {
	switch {
	case !p.config.Mirrored:
		err := p.abortOrphans()
		return err == nil, err
	case !b.IsControl() || mirrored.IsForeign(b.ProducerID()):
		return false, p.readOnly()
	}
	// A coordinator ends a transaction also where all its writes were refused, and
	// never gives up. Only one from before the mirroring needs the marker.
	return p.log().HasOpenTransaction(b.ProducerID()), nil
}

func (p *Partition) readOnly() error {
	return kafka.Errorf(kerr.PolicyViolation, "%s is the copy of another cluster's topic, and only its mirror writes to it (klamm mirror promote ends that)",
		p.log().Name().Topic)
}

// Mirror appends batches at the offsets that they have, changing their headers in
// place, and returns the log's landmarks with the commit of its end.
func (p *Partition) Mirror(batches []byte, at mirrored.Place, now kafka.Timestamp) (log.Offsets, Commit, error) {
	// The role keeps out a new leader, a promotion and other mirrors.
	p.role <- struct{}{}
	defer func() { <-p.role }()
	p.mu.Lock()
	epoch, committed, traffic, err := p.state.LeaderEpoch, p.highWatermark, p.traffic, p.admitMirror(at, len(batches) > 0)
	p.mu.Unlock()
	if err == nil {
		err = adopt(batches, at.After, epoch)
	}
	if err != nil {
		return log.Offsets{}, Commit{}, err
	}
	l := p.log()
	discards := l.Discards()
	if len(batches) > 0 {
		err = copyAsLeader(l, batches, epoch, now)
	}
	if start := min(at.Start, committed); err == nil && start > l.Offsets().Start {
		err = l.DeleteBefore(start)
	}
	for rest := record.Batch(batches); err == nil && traffic != nil && len(rest) > 0; rest = rest[rest.Size():] {
		traffic.appended(rest[:rest.Size()], false)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	offsets := l.Offsets()
	if !p.advance(offsets.Stable) {
		p.wakeFollowers()
	}
	return offsets, Commit{partition: p, epoch: epoch, end: offsets.End, discards: discards}, err
}

// admitMirror returns why a mirror may not go on from a place. The mutex is held.
func (p *Partition) admitMirror(at mirrored.Place, writes bool) error {
	if err := p.checkLeader(kafka.NoLeaderEpoch); err != nil {
		return err
	}
	l := p.log()
	switch end := l.Offsets().End; {
	case !p.config.Mirrored:
		return kafka.Errorf(kerr.PolicyViolation, "%s is not mirrored, or has been promoted", l.Name().Topic)
	case at.After != end && (writes || at.After != kafka.NoOffset):
		return kafka.Errorf(kerr.OffsetOutOfRange, "%s ends at %d, and not at %d", l.Name(), end, at.After)
	case !writes:
		return nil
	case len(p.state.ISR) < p.minISR:
		return p.tooFewReplicas(kerr.NotEnoughReplicas)
	case !p.leadership.heldUntil.IsZero() && log.Now() < kafka.Timestamp(p.leadership.heldUntil.UnixMilli()):
		return kerr.NotLeaderForPartition
	case l.OpenTransactions() > log.MaxOpenTransactions:
		return kafka.Errorf(kerr.InvalidRecord, "%s has more than %d open transactions, which is the limit", l.Name(), log.MaxOpenTransactions)
	case !p.leadership.onlyForeignOpen && l.OpenTransactions() > len(l.AbortsOfForeign()):
		// Its marker must not come in between the mirror's batches.
		return kafka.Errorf(kerr.ConcurrentTransactions, "%s has an open transaction of this cluster, which must end first", l.Name())
	}
	p.leadership.onlyForeignOpen = true
	return nil
}

// adopt checks a mirror's batches, and makes them this cluster's.
func adopt(batches []byte, next kafka.Offset, epoch kafka.LeaderEpoch) error {
	for rest := record.Batch(batches); len(rest) > 0; rest = rest[rest.Size():] {
		if err := rest.CheckHeader(); err != nil {
			return err
		}
		if err := rest.CheckCRC(); err != nil {
			return err
		}
		b := rest[:rest.Size()]
		switch {
		case b.BaseOffset() < next || b.LastOffset() >= mirrored.MaxOffset:
			return kafka.Errorf(kerr.InvalidRecord, "a batch with offsets %d to %d cannot follow offset %d", b.BaseOffset(), b.LastOffset(), next-1)
		case b.IsControl() && b.Codec() != record.None:
			return kafka.Errorf(kerr.InvalidRecord, "the control batch at offset %d is compressed", b.BaseOffset())
		}
		next = b.LastOffset() + 1
		b.Stamp(b.BaseOffset(), epoch)
		b.SetProducerID(mirrored.Foreign(b.ProducerID()))
	}
	return nil
}

func copyAsLeader(l *log.Log, batches []byte, epoch kafka.LeaderEpoch, now kafka.Timestamp) error {
	// An epoch must start where the log ended. After a gap it would seem to agree with
	// a replica that has uncommitted batches of the epoch before in that gap.
	if end := l.Offsets().End; record.Batch(batches).BaseOffset() > end && l.EpochAt(end) != epoch {
		filler := record.Filler(end)
		filler.Stamp(end, epoch)
		if err := l.Copy(filler, epoch, now); err != nil {
			return err
		}
	}
	return l.Copy(batches, epoch, now)
}
