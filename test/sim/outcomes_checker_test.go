package sim

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// script makes up the history of one partition with one transactional producer.
type script struct {
	*outcomes
	ledger *ledger
	log    extract
}

func scripted() producer { return producer{7, 0} }

// write appends a transaction's records, and gives it an offset for partition 0.
func (s *script) write(records ...content) *transaction {
	t := s.begin("app", scripted())
	s.includeOffset(t, 0)
	for _, c := range records {
		r := stored{offset: s.log.end, id: recordID{scripted(), int32(s.log.end)}, content: c, transactional: true}
		s.ledger.send(r.id, c)
		s.include(t, write{0, r.id})
		s.ledger.acknowledge(r.id, 1, r.offset, 1)
		s.log.records = append(s.log.records, r)
		s.log.end++
	}
	return t
}

func (s *script) mark(commit bool) {
	s.log.markers = append(s.log.markers, storedMarker{s.log.end, record.Marker{ProducerID: scripted().id, Commit: commit}})
	s.log.end++
}

func (s *script) two() *transaction { return s.write(content{"a", "1"}, content{"b", "2"}) }

func (s *script) commit(t *transaction) {
	s.askCommit(t)
	s.mark(true)
	s.acknowledge(t, witness{})
}

// fetch reads the log, and is told of aborted transactions that begin at these offsets.
func (s *script) fetch(stable int64, aborted ...int64) {
	reply := kmsg.FetchResponseTopicPartition{HighWatermark: int64(s.log.end), LastStableOffset: stable}
	for _, first := range aborted {
		reply.AbortedTransactions = append(reply.AbortedTransactions, abortedEntry{ProducerID: int64(scripted().id), FirstOffset: first})
	}
	s.ledger.read(s.log, witness{})
	s.read(s.ledger, s.log, &reply, witness{})
}

func (s *script) fetchOffset(offset int64) { s.readOffset("app", 0, offset, s.floor("app"), witness{}) }

func (s *script) drop(i int) { s.log.records = append(s.log.records[:i], s.log.records[i+1:]...) }

func TestCheckerNamesEachKindOfWrongTransaction(t *testing.T) {
	successor := producer{7, 1}
	for name, c := range map[string]struct {
		compacted bool
		history   func(*script)
		want      violation
	}{
		"an abort and a commit": {false, func(s *script) {
			s.two()
			s.mark(false)
			s.commit(s.two())
			s.fetch(6, 0)
			s.fetchOffset(1)
		}, ""},
		"an unknown outcome, all visible":  {false, func(s *script) { s.askCommit(s.two()); s.fetch(2); s.fetchOffset(0) }, ""},
		"an unknown outcome, none visible": {false, func(s *script) { s.askCommit(s.two()); s.fetch(2, 0); s.fetchOffset(-1) }, ""},
		"a record superseded":              {true, func(s *script) { s.commit(s.two()); s.commit(s.two()); s.drop(0) }, ""},
		"an aborted record compacted":      {true, func(s *script) { s.two(); s.mark(false); s.drop(0) }, ""},

		"an aborted record":           {false, func(s *script) { s.two(); s.mark(false); s.fetch(3) }, abortedRead},
		"an aborted offset":           {false, func(s *script) { s.two(); s.mark(false); s.fetchOffset(0) }, abortedRead},
		"a record beyond the stable":  {false, func(s *script) { s.askCommit(s.two()); s.fetch(0) }, abortedRead},
		"visible, and later aborted":  {false, func(s *script) { s.askCommit(s.two()); s.fetch(2); s.fetch(2, 0) }, abortedRead},
		"aborted, and later visible":  {false, func(s *script) { s.askCommit(s.two()); s.fetch(2, 0); s.fetch(2) }, abortedRead},
		"a zombie's record":           {false, func(s *script) { t := s.two(); s.grant("app", successor); s.askCommit(t); s.fetch(2) }, abortedRead},
		"a zombie's commit":           {false, func(s *script) { t := s.two(); s.grant("app", successor); s.commit(t) }, fencedCommit},
		"one record of two":           {false, func(s *script) { s.askCommit(s.two()); s.fetch(2, 1) }, partlyVisible},
		"records without the offset":  {false, func(s *script) { s.askCommit(s.two()); s.fetch(2); s.fetchOffset(-1) }, partlyVisible},
		"the offset without records":  {false, func(s *script) { s.askCommit(s.two()); s.fetchOffset(0); s.fetch(2, 0) }, partlyVisible},
		"one record of two compacted": {true, func(s *script) { s.askCommit(s.two()); s.drop(0); s.fetch(2) }, partlyVisible},
		"a commit read as aborted":    {false, func(s *script) { s.commit(s.two()); s.fetch(3, 0) }, lostTransaction},
		"an abort acknowledged":       {false, func(s *script) { t := s.two(); s.fetch(2, 0); s.commit(t) }, lostTransaction},
		"an earlier offset":           {false, func(s *script) { s.commit(s.two()); s.commit(s.two()); s.fetchOffset(0) }, lostTransaction},
		"superseded by an abort":      {true, func(s *script) { s.commit(s.two()); s.two(); s.mark(false); s.drop(0) }, lostTransaction},
		"an aborted record dropped":   {false, func(s *script) { s.two(); s.mark(false); s.drop(0) }, lost},
		"a short log":                 {false, func(s *script) { s.two(); s.drop(1); s.log.end-- }, lost},
		"an offset that nobody sent":  {false, func(s *script) { s.two(); s.fetchOffset(5) }, changed},
		"an epoch given twice":        {false, func(s *script) { s.grant("app", scripted()) }, reusedID},
		"a value without its end": {true, func(s *script) {
			s.commit(s.two())
			s.commit(s.write(content{"a", ""}))
			s.drop(2)
		}, resurrected},
	} {
		h := new(history)
		s := &script{outcomes: newOutcomes(h), ledger: newLedger(h, kafka.TopicPartition{}, c.compacted)}
		s.grant("app", scripted())
		c.history(s)
		s.checkCopy(s.ledger, s.log, witness{})
		s.checkAbsences(s.ledger)
		requireVerdict(t, name, h, c.want)
	}
}
