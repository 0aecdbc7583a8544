package log

import (
	"errors"
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// ledgerAt returns the ledger of the log without the batches that reach end, and
// where to cut: at end, or at damage before it that hides what the ledger was.
//
// Undoing turns is enough unless the cut drops committed ones, as after an unclean
// election or damage. Then the whole log is read, so no lock may be held.
func (l *Log) ledgerAt(end kafka.Offset) (ledger, kafka.Offset, error) {
	l.mu.Lock()
	now, start, committed := l.cloneLedger(), l.start, l.committed
	l.mu.Unlock()
	if end >= now.turnsFrom || end <= start {
		now.undo(end)
		return now, end, nil
	}

	l.store.Logger.Warn("reading a partition to find the transactions that a cut opens again", "partition", l.name, "from", start, "to", end)
	var read ledger
	reached, clock := start, Now()
	err := l.Scan(start, end, func(b record.Batch) error {
		if b.LastOffset() < end {
			read.note(b, clock)
			read.commit(committed)
			reached = b.LastOffset() + 1
		}
		return nil
	})
	if _, damaged := errors.AsType[*damageError](err); damaged {
		l.store.Logger.Error("a partition is damaged, and is cut there", "partition", l.name, "offset", reached, "cause", err)
		end, err = reached, nil
	}
	read.merge(now.producers, end)
	return read, end, l.searchError(err)
}

func (g *ledger) cloneLedger() ledger {
	c := *g
	c.producers, c.open, c.turns = make(producers, len(g.producers)), slices.Clone(g.open), slices.Clone(g.turns)
	for id, p := range g.producers {
		c.producers[id] = p.clone()
	}
	return c
}

// undo takes back the batches that reach end. Their turns must all be at hand.
func (g *ledger) undo(end kafka.Offset) {
	for len(g.turns) > 0 && g.turns[len(g.turns)-1].end > end {
		t := g.turns[len(g.turns)-1]
		g.turns = g.turns[:len(g.turns)-1]
		if delete(g.producers, t.id); t.before != nil {
			g.producers[t.id] = t.before.clone()
		}
	}
	g.producers.rewind(end)
	g.listOpen()
}

// forgetBatches is for records that are lost to damage. A later cut must not bring back what was known of them.
func (l *Log) forgetBatches(from, to kafka.Offset) {
	from = max(from, l.start) // deleted records were committed, so their retries are duplicates
	for _, p := range l.producers {
		p.forget(from, to)
	}
	for i, t := range l.turns {
		if t.before != nil {
			l.turns[i].before = t.before.clone()
			l.turns[i].before.forget(from, to)
		}
	}
}

// merge adds to a ledger that was read up to end what the log no longer shows: who
// has expired, and the producers whose records retention or compaction has removed.
func (g *ledger) merge(known producers, end kafka.Offset) {
	merged := producers{}
	for id, p := range g.producers {
		if known[id] != nil || p.inTransaction() {
			merged[id] = p
		}
	}
	for id, p := range known {
		if p.lastEnd <= end {
			merged[id] = p
		}
	}
	g.producers = merged
	g.listOpen()
}
