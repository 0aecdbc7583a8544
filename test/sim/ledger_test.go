package sim

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

type recordID struct {
	producer
	sequence int32
}

func (id recordID) String() string { return fmt.Sprintf("record %v.%d", id.producer, id.sequence) }

// producer is one epoch of a producer id.
type producer struct {
	id    kafka.ProducerID
	epoch kafka.ProducerEpoch
}

func (p producer) String() string { return fmt.Sprintf("%d.%d", p.id, p.epoch) }

type content struct{ key, value string }

func (c content) isTombstone() bool { return c.value == "" }

// stored is a record as a log has it.
type stored struct {
	offset kafka.Offset
	epoch  kafka.LeaderEpoch
	id     recordID
	content
	transactional bool
}

type storedMarker struct {
	offset kafka.Offset
	record.Marker
}

// extract is all that a log holds from start up to end.
type extract struct {
	start, end kafka.Offset
	records    []stored
	markers    []storedMarker
}

func (e *extract) add(b record.Batch) error {
	if err := b.CheckCRC(); err != nil {
		return err
	}
	if e.end > e.start && b.BaseOffset() < e.end {
		return fmt.Errorf("a batch at offset %d follows offset %d", b.BaseOffset(), e.end-1)
	}
	e.end = max(e.end, b.LastOffset()+1)
	if b.IsControl() {
		if m, has := b.Marker(); has {
			e.markers = append(e.markers, storedMarker{b.BaseOffset(), m})
		}
		return nil
	}
	return b.Each(func(r record.Record) error {
		if r.Offset >= e.start {
			id := recordID{producer{b.ProducerID(), b.ProducerEpoch()}, b.BaseSequence() + int32(r.Offset-b.BaseOffset())}
			e.records = append(e.records, stored{r.Offset, b.LeaderEpoch(), id, content{string(r.Key), string(r.Value)}, b.IsTransactional()})
		}
		return nil
	})
}

// witness says how something came to be known.
type witness struct {
	how  string
	node kafka.NodeID
	at   time.Time
}

func (w witness) String() string { return fmt.Sprintf("%s node %d at %s", w.how, w.node, clock(w.at)) }

type fact struct {
	witness
	id recordID
}

type latestOffset struct {
	witness
	epoch  kafka.LeaderEpoch
	offset kafka.Offset
}

// ledger is the checker of one partition. Whatever a client is told of an offset
// must hold for ever, whichever broker said it.
type ledger struct {
	history *history
	kafka.TopicPartition
	compacted bool
	// mayRevive says that a lost manifest may bring back some deleted records, and not others.
	mayRevive bool

	mu      sync.Mutex
	sent    map[recordID]content
	facts   map[kafka.Offset]fact
	offsets map[recordID]kafka.Offset
	// absent has the offsets that a reader passed without finding a record.
	absent map[kafka.Offset]witness
	// givenUp has the offsets that some replica has reported as damaged beyond repair.
	givenUp map[kafka.Offset]bool
	// latest has the ends that ListOffsets told, for each isolation level.
	latest [2][]latestOffset
	// furthest is the highest end that anyone was told of.
	furthest latestOffset
	// Nothing is deleted until as many pins as pinners have been set.
	pins          map[kafka.ProducerID]kafka.Offset
	pinners       int
	deletedBefore kafka.Offset
	leader        kafka.NodeID
}

func newLedger(h *history, name kafka.TopicPartition, compacted bool) *ledger {
	return &ledger{
		history: h, TopicPartition: name, compacted: compacted, leader: 1, pinners: producersPerPartition,
		sent: map[recordID]content{}, facts: map[kafka.Offset]fact{}, offsets: map[recordID]kafka.Offset{},
		absent: map[kafka.Offset]witness{}, givenUp: map[kafka.Offset]bool{}, pins: map[kafka.ProducerID]kafka.Offset{},
	}
}

func (l *ledger) fail(kind violation, format string, args ...any) {
	l.history.fail(kind, "%v: %s", l.TopicPartition, fmt.Sprintf(format, args...))
}

func (l *ledger) send(id recordID, c content) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sent[id] = c
}

func (l *ledger) acknowledge(first recordID, count int32, base kafka.Offset, by kafka.NodeID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.leader = by
	for i := range count {
		l.learn(base+kafka.Offset(i), fact{witness{"acknowledged by", by, time.Now()}, recordID{first.producer, first.sequence + i}})
	}
}

func (l *ledger) learn(offset kafka.Offset, f fact) {
	if old, known := l.facts[offset]; known {
		if old.id != f.id {
			l.fail(lost, "offset %d had %v, %v, and has %v, %v", offset, old.id, old.witness, f.id, f.witness)
		}
		return
	}
	if other, known := l.offsets[f.id]; known {
		l.fail(duplicated, "%v is at offset %d, %v, and at %d, %v", f.id, other, l.facts[other].witness, offset, f.witness)
	}
	l.facts[offset], l.offsets[f.id] = f, offset
}

func (l *ledger) read(e extract, by witness) {
	l.mu.Lock()
	defer l.mu.Unlock()
	rest := e.records
	for offset := e.start; offset < e.end; offset++ {
		if len(rest) == 0 || rest[0].offset != offset {
			if offset >= l.deletedBefore || !l.mayRevive {
				l.absent[offset] = by
			}
			continue
		}
		r := rest[0]
		if sent := l.sent[r.id]; r.content != sent {
			l.fail(changed, "%v was sent as %q, and is %q at offset %d, %v", r.id, sent, r.content, offset, by)
		}
		l.learn(offset, fact{by, r.id})
		rest = rest[1:]
	}
}

// reach notes that the partition is committed up to end.
func (l *ledger) reach(end kafka.Offset, by witness) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if end > l.furthest.offset {
		l.furthest = latestOffset{witness: by, offset: end}
	}
}

// observe holds an answer against those that came before it was asked for. A
// deposed leader may still answer, as in Kafka, but only under its old epoch.
func (l *ledger) observe(isolation int8, asked time.Time, now latestOffset) {
	l.reach(now.offset, now.witness)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, old := range l.latest[isolation] {
		switch {
		case old.epoch == now.epoch && old.node != now.node:
			l.fail(twoLeaders, "nodes %d and %d both answer in epoch %d", old.node, now.node, now.epoch)
		case !old.at.After(asked) && old.epoch <= now.epoch && old.offset > now.offset:
			l.fail(backwards, "%v was %d in epoch %d, and %v is %d in epoch %d",
				old.witness, old.offset, old.epoch, now.witness, now.offset, now.epoch)
		}
	}
	l.latest[isolation] = append(l.latest[isolation], now)
}

func (l *ledger) giveUp(from, to kafka.Offset) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for offset := from; offset < to; offset++ {
		l.givenUp[offset] = true
	}
}

func (l *ledger) lastLeader() kafka.NodeID {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.leader
}

// pin keeps a producer's last batch from being deleted. Without it a replica made
// anew could not tell that producer's retries from new records, in Kafka either.
func (l *ledger) pin(id kafka.ProducerID, base kafka.Offset) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pins[id] = max(l.pins[id], base)
}

// release gives up some of the oldest records, and returns the offset after them.
func (l *ledger) release(d dice) kafka.Offset {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pins) == l.pinners {
		limit := slices.Min(slices.Collect(maps.Values(l.pins)))
		l.deletedBefore = kafka.Offset(d.from(int(l.deletedBefore), int(limit)))
	}
	return l.deletedBefore
}

// deleted returns the offset below which records may have been deleted.
func (l *ledger) deleted() kafka.Offset {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.deletedBefore
}

// reached returns the highest end that anyone was told of.
func (l *ledger) reached() kafka.Offset {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.furthest.offset
}

// The rest is for a partition without transactions, when all that was sent is
// acknowledged and the clients are done.

func (l *ledger) end() kafka.Offset {
	end := kafka.Offset(len(l.sent))
	for _, offset := range slices.Sorted(maps.Keys(l.givenUp)) {
		if offset < end && l.isVoid(offset) {
			end++
		}
	}
	return end
}

// isVoid reports whether an offset was given up with no client ever told of a record there.
func (l *ledger) isVoid(offset kafka.Offset) bool {
	_, known := l.facts[offset]
	return l.givenUp[offset] && !known
}

func (l *ledger) at(offset kafka.Offset) content { return l.sent[l.facts[offset].id] }

// checkOrder requires that the records fill the offsets from 0, each producer's in order.
func (l *ledger) checkOrder() {
	next := map[producer]int32{}
	for offset := range l.end() {
		f, known := l.facts[offset]
		switch {
		case l.isVoid(offset):
			continue
		case !known:
			l.fail(duplicated, "offset %d holds a record that was acknowledged at another", offset)
		case f.id.sequence != next[f.id.producer]:
			l.fail(reordered, "%v is at offset %d, %v, ahead of sequence %d", f.id, offset, f.witness, next[f.id.producer])
		}
		next[f.id.producer]++
	}
	if l.furthest.offset > l.end() {
		l.fail(backwards, "%v was %d, and the partition ends at %d", l.furthest.witness, l.furthest.offset, l.end())
	}
}

// newest returns the offset of each key's last record.
func (l *ledger) newest() map[string]kafka.Offset {
	newest := map[string]kafka.Offset{}
	for offset := range l.end() {
		newest[l.at(offset).key] = offset
	}
	return newest
}

// checkAbsences requires that only compaction ever made a reader skip an offset.
func (l *ledger) checkAbsences() {
	newest := l.newest()
	for _, offset := range slices.Sorted(maps.Keys(l.absent)) {
		c, f := l.at(offset), l.facts[offset]
		switch {
		case l.isVoid(offset):
		case !l.compacted || !c.isTombstone() && newest[c.key] == offset:
			l.fail(lost, "%v at offset %d, %v, is not among those %v", f.id, offset, f.witness, l.absent[offset])
		case newest[c.key] == offset:
			l.history.count(purgedTombstones, 1)
		}
	}
}

// checkCopy holds a replica's whole log against the ledger.
func (l *ledger) checkCopy(e extract, by witness) {
	if e.start > l.deletedBefore || e.end < l.end() {
		l.fail(lost, "offsets %d to %d are %v, and %d to %d should be", e.start, e.end-1, by, l.deletedBefore, l.end()-1)
	}
	l.read(e, by)
	newest, last := l.newest(), map[string]stored{}
	for _, r := range e.records {
		last[r.key] = r
	}
	for key, r := range last {
		if at := newest[key]; l.compacted && !r.isTombstone() && l.at(at).isTombstone() {
			l.fail(resurrected, "key %s was deleted at offset %d, and its last record %v is the value at %d", key, at, by, r.offset)
		}
	}
}
