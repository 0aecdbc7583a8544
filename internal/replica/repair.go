package replica

import (
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/metadata"
)

// The pause between tries to repair a partition doubles between these.
const minRepairPause, maxRepairPause = 50 * time.Millisecond, time.Minute

// suspect has the partition of a log seen to.
func (m *Manager) suspect(l *log.Log) {
	if t, err := m.TopicByID(l.ID().Topic); err == nil {
		if p, err := t.Partition(l.ID().Index); err == nil {
			m.disks.caring.add(p)
		}
	}
}

// runCare checks and repairs one partition at a time, and tries again for as long
// as any of it is fenced off.
func (m *Manager) runCare(ctx context.Context) {
	type retry struct {
		pause time.Duration
		timer *time.Timer
	}
	retries := map[*Partition]retry{}
	for partitions := range m.disks.caring.batches(ctx) {
		for _, p := range partitions {
			l, last := p.log(), retries[p]
			if delete(retries, p); last.timer != nil {
				last.timer.Stop()
			}
			if p.usable() != nil {
				continue
			}
			if err := p.care(ctx, l); err != nil && ctx.Err() == nil && p.uses(l) {
				m.opts.Logger.Warn("cannot repair a partition", "partition", l.Name(), "cause", err)
			}
			if p.log().NeedsCare() {
				pause := min(max(2*last.pause, minRepairPause), maxRepairPause)
				retries[p] = retry{pause, time.AfterFunc(pause, func() { m.disks.caring.add(p) })}
			}
		}
	}
	for _, r := range retries {
		r.timer.Stop()
	}
}

// repair is one try at a log's damage.
type repair struct {
	*Partition
	log    *log.Log
	others []kafka.NodeID
	lines  lines
	// lacking counts the replicas that have said that they do not have some damaged records.
	lacking map[log.Damage]int
}

func (p *Partition) care(ctx context.Context, l *log.Log) error {
	if err := l.CheckSuspects(ctx); err != nil {
		return err
	}
	p.mu.Lock()
	state := p.state
	p.mu.Unlock()
	isSelf := func(id kafka.NodeID) bool { return id == p.self() }
	r := repair{Partition: p, log: l, others: slices.DeleteFunc(slices.Clone(state.Replicas), isSelf), lines: lines{manager: p.manager}, lacking: map[log.Damage]int{}}
	defer r.lines.close()
	err := l.Repair(ctx, log.Sources{
		Copies: func(d log.Damage) iter.Seq[log.Excerpt] { return r.copies(ctx, d) },
		GiveUp: func(d log.Damage) ([]log.Excerpt, bool) {
			if !p.manager.opts.Config.Disks.DiscardDamage || !isSelf(state.Leader) || r.lacking[d] < len(r.others) || r.canCopy(ctx, state) {
				return nil, false
			}
			return r.parts(ctx, d)
		},
	})
	p.mu.Lock()
	p.wake() // followers wait at a fence
	p.mu.Unlock()
	if r.canCopy(ctx, state) {
		p.copyAgain(ctx, l, state.LeaderEpoch)
	}
	return err
}

// canCopy reports whether there is damage, and a complete replica that is sound from there on.
func (r *repair) canCopy(ctx context.Context, state metadata.Partition) bool {
	damage := r.log.Damage()
	if len(damage) == 0 || r.manager.opts.Reports == nil {
		return false
	}
	from := damage[0].From
	if r.log.PurgedEnd() > 0 || r.compacts() {
		from = 0 // the copying may have to start afresh
	}
	return slices.ContainsFunc(slices.Concat(state.ISR, state.ELR), func(id kafka.NodeID) bool { return id != r.self() && r.isSound(ctx, id, from) })
}

func (p *Partition) compacts() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.config != nil && p.config.Compact
}

// copies yields what each other replica has of the damaged offsets.
func (r *repair) copies(ctx context.Context, d log.Damage) iter.Seq[log.Excerpt] {
	return func(yield func(log.Excerpt) bool) {
		for _, id := range r.others {
			e, err := r.copyFrom(ctx, id, d)
			if lacks(err) {
				r.lacking[d]++
			}
			if err == nil && !yield(e) {
				return
			}
		}
	}
}

// lacks reports whether a replica's answer says that it does not have some records.
func lacks(err error) bool {
	return errors.Is(err, kerr.KafkaStorageError) || errors.Is(err, kerr.OffsetOutOfRange)
}

// parts returns all that the other replicas have of the damaged offsets, and false if one has not said.
func (r *repair) parts(ctx context.Context, d log.Damage) (parts []log.Excerpt, ok bool) {
	for _, id := range r.others {
		q := checkedRead{Partition: r.log.ID(), Leader: kafka.NoLeaderEpoch, LastEpoch: kafka.NoLeaderEpoch, From: max(d.From, r.log.Offsets().Start), To: d.To}
		for size := 0; q.From < q.To; {
			e, err := r.lines.read(ctx, id, q)
			if size += len(e.Batches); err != nil && !lacks(err) || size > log.MaxPatchBytes {
				return nil, false
			}
			if e.Next <= q.From && errors.Is(err, kerr.KafkaStorageError) {
				return nil, false // a broker of an earlier version does not say where its fence ends
			}
			if e.Next <= q.From {
				break
			}
			e.Batches, q.From = slices.Clone(e.Batches), e.Next
			parts = append(parts, e)
		}
	}
	return parts, true
}

var errPatchTooLarge = errors.New("the copy is too large for a patch")

func (r *repair) copyFrom(ctx context.Context, id kafka.NodeID, d log.Damage) (whole log.Excerpt, err error) {
	q := checkedRead{Partition: r.log.ID(), Leader: kafka.NoLeaderEpoch, LastEpoch: r.log.EpochAt(d.To - 1), From: max(d.From, r.log.Offsets().Start), To: d.To}
	for q.From < q.To {
		e, err := r.lines.read(ctx, id, q)
		switch {
		case err != nil:
			return whole, err
		case e.Next <= q.From || len(whole.Batches) > log.MaxPatchBytes:
			return whole, errPatchTooLarge
		}
		whole.Batches, whole.PurgedEnd, q.From = append(whole.Batches, e.Batches...), max(whole.PurgedEnd, e.PurgedEnd), e.Next
	}
	return whole, nil
}

// isSound has another replica check all that it has from an offset on.
func (r *repair) isSound(ctx context.Context, id kafka.NodeID, from kafka.Offset) bool {
	q := checkedRead{Partition: r.log.ID(), Leader: kafka.NoLeaderEpoch, LastEpoch: kafka.NoLeaderEpoch, From: from, To: math.MaxInt64, CheckOnly: true}
	for end := r.log.Offsets().End; q.From < end; {
		e, err := r.lines.read(ctx, id, q)
		if err != nil || e.Next <= q.From {
			return err == nil
		}
		q.From = e.Next
	}
	return true
}

// copyAgain is for damage that no patch fits. The replica drops its log from there
// on, but only once nobody counts on it: it must be out of the ISR and the ELR under
// a leader that has never heard from it.
//
// Another replica was found sound in the epoch. In a later one it may have dropped its own log.
func (p *Partition) copyAgain(ctx context.Context, l *log.Log, epoch kafka.LeaderEpoch) {
	p.silent.Store(true)
	defer p.silent.Store(false)
	p.mu.Lock()
	outdated := p.state.LeaderEpoch != epoch
	p.mu.Unlock()
	if outdated {
		return
	}
	p.manager.withdraw(ctx, metadata.Withdrawal{Partition: l.ID(), LeaderEpoch: epoch, Damaged: true})
	_ = p.await(ctx, time.Now().Add(proposalInterval), func() (bool, error) { return p.state.LeaderEpoch > epoch, nil }) // else the next try asks again

	p.role <- struct{}{}
	defer func() { <-p.role }()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state.LeaderEpoch > epoch && p.state.Leader != kafka.NoNode && !p.isCountedOn() {
		p.log().DoubtDamage()
	}
}

// isCountedOn reports whether the replica could be elected as it is. The mutex is held.
func (p *Partition) isCountedOn() bool {
	return p.inISR(p.self()) || slices.Contains(p.state.ELR, p.self())
}

// damageAround returns the damage that a cut would fall inside.
func (p *Partition) damageAround(end kafka.Offset) (d log.Damage, inside bool) {
	for _, d := range p.log().Damage() {
		if d.From < end && end < d.To {
			return d, true
		}
	}
	return d, false
}

// checkCut refuses a truncation inside damage, which would have to drop more than was asked for.
func (p *Partition) checkCut(end kafka.Offset) error {
	if _, inside := p.damageAround(end); inside {
		return errors.New("the log is damaged where it has to be cut, and waits for its repair")
	}
	return nil
}
