package log

import (
	"slices"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

const (
	// MaxOpenTransactions bounds the transactions that are open on one partition.
	MaxOpenTransactions = 10_000
	// maxTurns leaves room for each of them to start and end above the high watermark.
	maxTurns = 2 * MaxOpenTransactions
)

// ledger is what follows from a log's batches about producers and transactions.
// It is the same on every replica that has the same batches.
type ledger struct {
	producers producers
	// open has the first offsets of the open transactions, in rising order.
	open []kafka.Offset
	// turns has those above the high watermark, in the log's order. The last one that
	// has left it ended at turnsFrom.
	turns     []turn
	turnsFrom kafka.Offset
	// hold stands in for the turns that had to leave early, to keep to maxTurns.
	hold hold
}

// turn is a batch that starts a transaction, changes its epoch, or is a marker.
// Until it is committed it may be cut off, and a marker decides nothing.
type turn struct {
	end    kafka.Offset
	id     kafka.ProducerID
	before *producer // nil if the producer was unknown; never changed
}

// hold keeps the last stable offset at an offset until the high watermark has
// reached another.
type hold struct{ at, until kafka.Offset }

// note takes account of a batch at the log's end, which is whole if it is a control
// batch. If it aborts a transaction, note returns the entry for the index.
func (g *ledger) note(b record.Batch, now kafka.Timestamp) (e abortedEntry, aborts bool) {
	id := b.ProducerID()
	if id < 0 {
		return e, false
	}
	var marker record.Marker
	if b.IsControl() {
		var ok bool
		if marker, ok = b.Marker(); !ok {
			return e, false
		}
	}
	p := g.producers[id]
	if b.IsControl() || b.IsTransactional() && (!p.inTransaction() || p.epoch != b.ProducerEpoch()) {
		g.addTurn(turn{end: b.LastOffset() + 1, id: id, before: p.clone()})
	}
	if p == nil {
		if g.producers == nil {
			g.producers = producers{}
		}
		g.producers.makeRoom(len(g.open))
		p = newProducer(b.ProducerEpoch())
		g.producers[id] = p
	}
	p.note(b, now)
	if b.IsControl() {
		return g.end(p, marker, b.LastOffset())
	}
	if b.IsTransactional() && !p.inTransaction() {
		p.first = b.BaseOffset()
		g.open = append(g.open, p.first)
	}
	return e, false
}

// end takes account of a producer's marker at an offset.
func (g *ledger) end(p *producer, m record.Marker, offset kafka.Offset) (e abortedEntry, aborts bool) {
	p.markerEnd, p.coordinatorEpoch = offset+1, m.CoordinatorEpoch
	if !p.inTransaction() {
		return e, false
	}
	e = abortedEntry{id: m.ProducerID, first: p.first, marker: offset, lastStable: offset + 1}
	i, _ := slices.BinarySearch(g.open, p.first)
	if g.open, p.first = slices.Delete(g.open, i, i+1), kafka.NoOffset; len(g.open) > 0 {
		e.lastStable = g.open[0]
	}
	return e, !m.Commit
}

// listOpen makes the list of open transactions from the producers.
func (g *ledger) listOpen() {
	g.open = nil
	for _, p := range g.producers {
		if p.inTransaction() {
			g.open = append(g.open, p.first)
		}
	}
	slices.Sort(g.open)
}

func (g *ledger) addTurn(t turn) {
	if len(g.turns) >= maxTurns {
		if oldest := g.dropTurn(); oldest.before.inTransaction() {
			if g.hold.until == 0 || oldest.before.first < g.hold.at {
				g.hold.at = oldest.before.first
			}
			g.hold.until = oldest.end
		}
	}
	g.turns = append(g.turns, t)
}

func (g *ledger) dropTurn() turn {
	oldest := g.turns[0]
	g.turns[0] = turn{}
	if g.turns, g.turnsFrom = g.turns[1:], oldest.end; len(g.turns) == 0 {
		g.turns = nil
	}
	return oldest
}

// commit forgets the turns below the high watermark.
func (g *ledger) commit(highWatermark kafka.Offset) {
	for len(g.turns) > 0 && g.turns[0].end <= highWatermark {
		g.dropTurn()
	}
	if g.hold.until <= highWatermark {
		g.hold = hold{}
	}
}

// lastStable returns the first offset of the oldest transaction that has no marker
// below the high watermark, or else the high watermark.
func (g *ledger) lastStable(highWatermark kafka.Offset) kafka.Offset {
	stable := highWatermark
	if len(g.open) > 0 {
		stable = min(stable, g.open[0])
	}
	if g.hold.until > highWatermark {
		stable = min(stable, g.hold.at)
	}
	for _, t := range g.turns {
		if t.end > highWatermark && t.before.inTransaction() {
			stable = min(stable, t.before.first)
		}
	}
	return stable
}

// LastStable returns the offset below which every transaction is decided, as of the
// last commit. It lies below the log's start if an undecided transaction does.
func (l *Log) LastStable() kafka.Offset {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lastStable(l.committedEnd())
}

// InTransaction reports whether any transaction is open at the log's end.
func (l *Log) InTransaction() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.open) > 0
}
