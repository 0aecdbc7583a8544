package broker

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/wire"
)

// The Fetch reply has an encoder of its own, as kmsg's needs the records in memory.

// partitionFieldBytes is room for what a reply says of a partition, beside its lists.
const partitionFieldBytes = 128

func (k fetchKey) topicKey() fetchKey { return fetchKey{topic: k.topic, topicID: k.topicID} }

// topicRun returns how many of the items are of the first one's topic, in a row.
func topicRun(items []fetchItem) int {
	n := 1
	for n < len(items) && items[n].topicKey() == items[0].topicKey() {
		n++
	}
	return n
}

// groupByTopic brings each topic's partitions together, since some clients read
// only one entry for a topic. Otherwise the order stays.
func (f *fetch) groupByTopic() {
	if len(f.items) == 0 || topicRun(f.items) == len(f.items) {
		return
	}
	rank := map[fetchKey]int{}
	runs := 0
	for rest := f.items; len(rest) > 0; rest = rest[topicRun(rest):] {
		if runs++; rank[rest[0].topicKey()] == 0 {
			rank[rest[0].topicKey()] = runs
		}
	}
	if runs > len(rank) {
		slices.SortStableFunc(f.items, func(x, y fetchItem) int { return cmp.Compare(rank[x.topicKey()], rank[y.topicKey()]) })
	}
}

// fetchEncoder writes the fields that flexible versions spell differently.
type fetchEncoder struct {
	*wire.Output
	version int16
}

func (e fetchEncoder) flexible() bool { return e.version >= 12 }

func (e fetchEncoder) int32(n int32)         { e.Buf = kbin.AppendInt32(e.Buf, n) }
func (e fetchEncoder) offset(o kafka.Offset) { e.Buf = kbin.AppendInt64(e.Buf, int64(o)) }
func (e fetchEncoder) uvarint(n int)         { e.Buf = kbin.AppendUvarint(e.Buf, uint32(n)) }

// length writes that of an array or of bytes, with -1 for null.
func (e fetchEncoder) length(n int) {
	if e.flexible() {
		e.uvarint(n + 1)
	} else {
		e.int32(int32(n))
	}
}

func (e fetchEncoder) noTags() {
	if e.flexible() {
		e.uvarint(0)
	}
}

// Encode implements [wire.Reply].
func (f *fetch) Encode(out *wire.Output) error {
	defer f.recycle()
	e := fetchEncoder{Output: out, version: f.request.Version}
	if f.conversion != nil {
		f.conversion.handTo(out)
	} else if len(f.items) > 1 {
		out.Grow(len(f.items)*partitionFieldBytes + f.copiedBytes())
	}
	if e.version >= 1 {
		e.int32(f.throttleMillis)
	}
	if e.version >= 7 {
		e.Buf = kbin.AppendInt16(e.Buf, kafka.Code(f.err))
		e.int32(f.sessionID)
	}
	topics := 0
	for rest := f.items; len(rest) > 0; rest = rest[topicRun(rest):] {
		topics++
	}
	e.length(topics)
	for rest := f.items; len(rest) > 0; {
		n := topicRun(rest)
		switch {
		case e.version >= 13:
			e.Buf = kbin.AppendUuid(e.Buf, rest[0].topicID)
		case e.flexible():
			e.Buf = kbin.AppendCompactString(e.Buf, rest[0].topic)
		default:
			e.Buf = kbin.AppendString(e.Buf, rest[0].topic)
		}
		e.length(n)
		for i := range rest[:n] {
			f.encodePartition(e, &rest[i])
			rest[i].result.Sent()
			out.CountError(kafka.Code(rest[i].err))
		}
		e.noTags()
		rest = rest[n:]
	}
	f.encodeEndpoints(e)
	out.CountError(kafka.Code(f.err))
	return nil
}

// encodePartition reads the records only now, so it may have to start over.
func (f *fetch) encodePartition(e fetchEncoder, item *fetchItem) {
	e.Grow(partitionFieldBytes + abortedEntryBytes*len(item.result.Aborted))
	start := len(e.Buf)
	f.encodeFields(e, item)
	if f.wantsMessages() {
		if e.length(item.messages.Len()); item.messages.Len() > 0 {
			copy(e.Extend(item.messages.Len()), f.conversion.writer.Bytes()[item.messages.Start:])
		}
		return
	}
	if err := e.records(item.result); err != nil {
		// If the segment has just been deleted, compacted or cut, the next fetch finds out.
		span := item.result.Span
		changed := errors.Is(err, log.ErrGone) || span.Stale()
		if e.Buf, item.result.Span, item.result.Aborted = e.Buf[:start], (log.Span{}), nil; !changed {
			f.broker.logger.Error("cannot read a segment", "cause", err)
			span.Suspect()
			item.result, item.err = replica.FailedRead(), kerr.KafkaStorageError
		}
		f.encodeFields(e, item)
		e.length(0)
	}
	if e.flexible() {
		e.partitionTags(item)
	}
}

func (f *fetch) encodeFields(e fetchEncoder, item *fetchItem) {
	code := kafka.Code(item.err)
	if code == kerr.KafkaStorageError.Code && e.version < 6 {
		code = kerr.NotLeaderForPartition.Code // the nearest that these clients know
	}
	e.int32(item.index)
	e.Buf = kbin.AppendInt16(e.Buf, code)
	e.offset(item.result.HighWatermark)
	if f.wantsMessages() {
		return
	}
	e.offset(item.result.LastStable)
	if e.version >= 5 {
		e.offset(item.result.Start)
	}
	// Aborted transactions: a list for a reader of committed records, null for others.
	if f.request.IsolationLevel == readCommitted && !item.redirects() ||
		code == kerr.UnknownTopicOrPartition.Code || code == kerr.UnknownTopicID.Code || code == kerr.TopicAuthorizationFailed.Code {
		e.length(len(item.result.Aborted))
		for _, aborted := range item.result.Aborted {
			e.Buf = kbin.AppendInt64(e.Buf, int64(aborted.ProducerID))
			e.offset(aborted.First)
			e.noTags()
		}
	} else {
		e.length(-1)
	}
	if e.version >= 11 {
		e.int32(int32(item.result.Nearer))
	}
}

func (e fetchEncoder) records(result replica.ReadResult) error {
	span := result.Span
	e.length(span.Length)
	if span.Length == 0 {
		return nil
	}
	file, err := span.Open()
	if err != nil {
		return err
	}
	if span.Length >= sendFileBytes {
		piece := wire.FileRange{File: file.File(), Position: span.Position, Length: span.Length, Owner: file}
		if result.Uncommitted {
			piece.Stale = span.Stale
		}
		e.Splice(piece)
		return nil
	}
	defer file.Release()
	if _, err = file.File().ReadAt(e.Extend(span.Length), span.Position); err == nil && result.Uncommitted && span.Stale() {
		err = log.ErrGone
	}
	return err
}

func (e fetchEncoder) partitionTags(item *fetchItem) {
	switch diverging := item.result.Diverging; {
	case diverging.End >= 0:
		e.Buf = append(e.Buf, 1, 0, 4+8+1) // one tag, its number and its size
		e.int32(int32(diverging.Epoch))
		e.offset(diverging.End)
	case item.leader.id != kafka.NoNode:
		e.Buf = append(e.Buf, 1, 1, 4+4+1)
		e.int32(int32(item.leader.id))
		e.int32(int32(item.leader.epoch))
	case item.result.PurgedEnd > 0:
		e.uvarint(1)
		e.uvarint(replica.PurgedEndTag)
		e.uvarint(8)
		e.offset(item.result.PurgedEnd)
		return
	}
	// This ends the tagged structure, or else says that there are no tags.
	e.noTags()
}

func (f *fetch) encodeEndpoints(e fetchEncoder) {
	if len(f.endpoints) == 0 {
		e.noTags()
		return
	}
	field := kbin.AppendCompactArrayLen(nil, len(f.endpoints))
	for _, node := range f.endpoints {
		field = kbin.AppendCompactString(kbin.AppendInt32(field, node.NodeID), node.Host)
		field = append(kbin.AppendCompactNullableString(kbin.AppendInt32(field, node.Port), node.Rack), 0)
	}
	e.Buf = append(e.Buf, 1, 0)
	e.uvarint(len(field))
	e.Buf = append(e.Buf, field...)
}
