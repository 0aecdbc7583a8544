package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

// transaction is what is known of one.
type transaction struct {
	// serial is also the offset that it commits. Those of one transactional id
	// commit in this order.
	serial int64
	id     string
	producer
	offsets []int32 // the partitions for which it has one
	// A transaction is doomed if a later epoch was given out before it asked to commit.
	asked, doomed bool
	// These say how it first came to be known as committed, as visible, and as not visible.
	acknowledged, shown, missed string
}

func (t *transaction) String() string {
	return fmt.Sprintf("transaction %d of %s (%v)", t.serial, t.id, t.producer)
}

func (t *transaction) committed() bool        { return t.acknowledged != "" || t.shown != "" }
func (t *transaction) mayHaveCommitted() bool { return t.asked && !t.doomed && t.missed == "" }

// write is a record of a transaction.
type write struct {
	partition int32
	recordID
}

// outcomes is the checker of transactions. A transaction has one outcome, and all
// that clients are told of its records and its offsets must agree on that, whether
// or not its producer ever learns it.
type outcomes struct {
	history *history

	mu      sync.Mutex
	ids     []string
	all     []*transaction
	writes  map[write]*transaction
	visible map[write]bool
	granted map[producer]bool
	newest  map[string]producer // by transactional id
}

func newOutcomes(h *history) *outcomes {
	return &outcomes{
		history: h, writes: map[write]*transaction{}, visible: map[write]bool{}, granted: map[producer]bool{}, newest: map[string]producer{},
	}
}

func (o *outcomes) newID() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ids = append(o.ids, fmt.Sprint("app-", len(o.ids)))
	return o.ids[len(o.ids)-1]
}

func (o *outcomes) usedIDs() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.ids)
}

// grant notes an epoch that a coordinator gave out. No run uses up a producer id.
func (o *outcomes) grant(id string, p producer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	newest, known := o.newest[id]
	if o.granted[p] || known && newest.id != p.id {
		o.history.fail(reusedID, "%s gets producer %v, and has had %v", id, p, newest)
	}
	if o.granted[p] = true; !known || p.epoch > newest.epoch {
		o.newest[id] = p
	}
}

func (o *outcomes) begin(id string, p producer) *transaction {
	o.mu.Lock()
	defer o.mu.Unlock()
	t := &transaction{serial: int64(len(o.all)), id: id, producer: p}
	o.all = append(o.all, t)
	return t
}

func (o *outcomes) include(t *transaction, w write) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.writes[w] = t
}

func (o *outcomes) includeOffset(t *transaction, partition int32) {
	o.mu.Lock()
	defer o.mu.Unlock()
	t.offsets = append(t.offsets, partition)
}

// askCommit is for when all of the transaction is acknowledged.
func (o *outcomes) askCommit(t *transaction) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if t.asked, t.doomed = true, o.newest[t.id].epoch > t.epoch; t.doomed {
		o.history.count(zombieCommits, 1)
	}
}

func (o *outcomes) acknowledge(t *transaction, by witness) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if t.acknowledged = by.String(); t.doomed {
		o.history.fail(fencedCommit, "the commit of %v is %v, and epoch %d was given out before it was asked for", t, by, o.newest[t.id].epoch)
	}
	o.reconcile(t)
}

func (o *outcomes) show(t *transaction, what any, by witness) {
	if t.shown != "" {
		return
	}
	t.shown = fmt.Sprintf("%v is visible, %v", what, by)
	switch {
	case !t.asked:
		o.history.fail(abortedRead, "%s, and %v has not asked to commit", t.shown, t)
	case t.doomed:
		o.history.fail(abortedRead, "%s, and %v was fenced before it asked to commit", t.shown, t)
	}
	o.reconcile(t)
}

func (o *outcomes) miss(t *transaction, what any, by witness) {
	if t.missed == "" {
		t.missed = fmt.Sprintf("%v is not visible, %v", what, by)
		o.reconcile(t)
	}
}

func (o *outcomes) reconcile(t *transaction) {
	switch {
	case t.missed == "":
	case t.shown != "":
		o.history.fail(partlyVisible, "of %v, %s, and %s", t, t.shown, t.missed)
	case t.acknowledged != "":
		o.history.fail(lostTransaction, "the commit of %v was %s, and %s", t, t.acknowledged, t.missed)
	}
}

func (w write) String() string { return fmt.Sprintf("%v in partition %d", w.recordID, w.partition) }

// read takes in a reply to a read_committed fetch, whose records are in e.
func (o *outcomes) read(l *ledger, e extract, reply *kmsg.FetchResponseTopicPartition, by witness) {
	stable := kafka.Offset(reply.LastStableOffset)
	switch {
	case e.end > max(e.start, stable):
		l.fail(abortedRead, "offset %d is %v, whose last stable offset is %d", e.end-1, by, stable)
	case stable < 0 || reply.LastStableOffset > reply.HighWatermark:
		l.fail(badReply, "the last stable offset %v is %d, and the high watermark %d", by, stable, reply.HighWatermark)
	case !slices.IsSortedFunc(reply.AbortedTransactions, func(a, b abortedEntry) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) }):
		l.fail(badReply, "the aborted transactions %v are out of order: %v", by, reply.AbortedTransactions)
	}
	// No record of an open transaction is deleted, for the reason given at pin.
	l.pin(kafka.NoProducerID, stable)

	o.mu.Lock()
	defer o.mu.Unlock()
	for _, r := range e.records {
		w := write{l.Index, r.id}
		t, visible := o.writes[w], !e.skips(r, reply.AbortedTransactions)
		before, known := o.visible[w]
		switch {
		case (t != nil) != r.transactional:
			l.fail(changed, "%v, %v, has the transactional flag wrong", r.id, by)
		case t == nil:
		case known && before && !visible && t.acknowledged == "":
			o.history.fail(abortedRead, "%v was visible, and is aborted, %v", w, by)
		case known && !before && visible:
			o.history.fail(abortedRead, "%v was aborted, and is visible, %v", w, by)
		case visible:
			o.show(t, w, by)
		default:
			o.miss(t, w, by)
		}
		o.visible[w] = visible
	}
}

type abortedEntry = kmsg.FetchResponseTopicPartitionAbortedTransaction

// skips decides as a consumer does: it passes over a producer's transactional records
// from the first offset of an aborted transaction up to the next abort marker.
func (e *extract) skips(r stored, aborted []abortedEntry) bool {
	return r.transactional && slices.ContainsFunc(aborted, func(a abortedEntry) bool {
		id, first := kafka.ProducerID(a.ProducerID), kafka.Offset(a.FirstOffset)
		return id == r.id.id && first <= r.offset && !slices.ContainsFunc(e.markers, func(m storedMarker) bool {
			return m.ProducerID == id && !m.Commit && first <= m.offset && m.offset < r.offset
		})
	})
}

// floor has, for each partition, the last transaction that is known to have
// committed an offset.
type floor map[int32]*transaction

func (o *outcomes) floor(id string) floor {
	o.mu.Lock()
	defer o.mu.Unlock()
	f := floor{}
	for _, t := range o.all {
		if t.id == id && t.committed() {
			for _, partition := range t.offsets {
				f[partition] = t
			}
		}
	}
	return f
}

// readOffset takes in what the group of a transactional id has for a partition. A
// stable offset must not be below the floor from before it was asked for.
func (o *outcomes) readOffset(id string, partition int32, offset int64, f floor, by witness) {
	o.mu.Lock()
	defer o.mu.Unlock()
	what := fmt.Sprint("the offset for partition ", partition)
	switch {
	case offset == -1:
	case offset < 0 || offset >= int64(len(o.all)) || o.all[offset].id != id || !slices.Contains(o.all[offset].offsets, partition):
		o.history.fail(changed, "%s of %s, %v, is %d, which nobody sent", what, id, by, offset)
	default:
		o.show(o.all[offset], what, by)
		o.history.count(visibleOffsets, 1)
	}
	if t := f[partition]; t != nil && offset < t.serial {
		o.miss(t, what, by)
	}
}

// The rest is for when the clients are done.

// checkCopy holds a replica's whole log against the ledger.
func (o *outcomes) checkCopy(l *ledger, e extract, by witness) {
	l.read(e, by)
	last := map[string]stored{}
	for _, r := range e.records {
		if t := o.writes[write{l.Index, r.id}]; t == nil || t.committed() {
			last[r.key] = r
		}
	}
	for offset, f := range l.facts {
		c, t := l.sent[f.id], o.writes[write{l.Index, f.id}]
		if offset >= e.end || offset < e.start && offset >= l.deletedBefore {
			l.fail(lost, "offsets %d to %d are %v, and %v is at %d, %v", e.start, e.end-1, by, f.id, offset, f.witness)
		}
		if r, has := last[c.key]; has && !r.isTombstone() && r.offset < offset && c.isTombstone() && (t == nil || t.committed()) {
			l.fail(resurrected, "key %s was deleted at offset %d, and its last record %v is the value at %d", c.key, offset, by, r.offset)
		}
	}
}

// checkAbsences takes a record that a reader did not find as not visible, unless
// compaction may have removed it had it been committed.
func (o *outcomes) checkAbsences(l *ledger) {
	superseded := map[string]bool{}
	for _, offset := range slices.Backward(slices.Sorted(maps.Keys(l.facts))) {
		f := l.facts[offset]
		c, w := l.sent[f.id], write{l.Index, f.id}
		t := o.writes[w]
		switch by, absent := l.absent[offset]; {
		case !absent, l.compacted && (c.isTombstone() || superseded[c.key]):
		case t == nil || !l.compacted && !t.committed():
			l.fail(lost, "%v at offset %d, %v, is not among those %v", f.id, offset, f.witness, by)
		default:
			o.miss(t, w, by)
			o.history.count(cleanedAborts, 1)
		}
		if t == nil || t.mayHaveCommitted() {
			superseded[c.key] = true
		}
	}
}
