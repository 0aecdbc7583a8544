package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/kafka"
)

func TestCheckerNamesEachKindOfWrongHistory(t *testing.T) {
	// Key a is written and deleted, and key b is written twice.
	sent := []content{{"a", "1"}, {"b", "2"}, {"a", ""}, {"b", "4"}}
	only := func(offsets ...int) extract {
		e := extract{end: kafka.Offset(len(sent))}
		for _, i := range offsets {
			e.records = append(e.records, stored{offset: kafka.Offset(i), id: recordID{producer{id: 7}, int32(i)}, content: sent[i]})
		}
		return e
	}
	ack := func(l *ledger, sequence int32, offset kafka.Offset) {
		l.acknowledge(recordID{producer{id: 7}, sequence}, 1, offset, 1)
	}
	onDisk := func(e extract) func(*ledger) {
		return func(l *ledger) { l.acknowledge(recordID{producer{id: 7}, 0}, 4, 0, 1); l.checkCopy(e, witness{}) }
	}
	latest := func(node kafka.NodeID, epoch kafka.LeaderEpoch, offset kafka.Offset) func(*ledger) {
		return func(l *ledger) {
			l.observe(readUncommitted, time.Time{}, latestOffset{witness{node: 1}, 5, 3})
			l.observe(readUncommitted, time.Time{}, latestOffset{witness{node: node}, epoch, offset})
		}
	}
	altered := only(0, 1, 2, 3)
	altered.records[1].value = "two"

	for name, c := range map[string]struct {
		compacted bool
		history   func(*ledger)
		want      violation
	}{
		"a whole log":              {false, onDisk(only(0, 1, 2, 3)), ""},
		"a compacted log":          {true, onDisk(only(3)), ""},
		"a deposed leader's end":   {false, latest(2, 4, 2), ""},
		"a gap":                    {false, onDisk(only(0, 2, 3)), lost},
		"a key's last value gone":  {true, onDisk(only(1, 2)), lost},
		"a short log":              {false, onDisk(extract{end: 2, records: only(0, 1).records}), lost},
		"a start nobody asked for": {false, onDisk(extract{start: 3, end: 4, records: only(3).records}), lost},
		"an offset used twice":     {false, func(l *ledger) { l.read(only(0, 1, 2, 3), witness{}); ack(l, 1, 0) }, lost},
		"a record stored twice":    {false, func(l *ledger) { ack(l, 0, 0); ack(l, 0, 1) }, duplicated},
		"two records swapped":      {false, func(l *ledger) { ack(l, 1, 0); ack(l, 0, 1); ack(l, 2, 2); ack(l, 3, 3) }, reordered},
		"another value":            {false, onDisk(altered), changed},
		"a value without its end":  {true, onDisk(only(0, 3)), resurrected},
		"a later leader's end":     {false, latest(2, 6, 2), backwards},
		"an end never reached":     {false, latest(2, 6, 5), backwards},
		"a second leader":          {false, latest(2, 5, 3), twoLeaders},
	} {
		h := new(history)
		l := newLedger(h, kafka.TopicPartition{}, c.compacted)
		for i, r := range sent {
			l.send(recordID{producer{id: 7}, int32(i)}, r)
		}
		if c.history(l); len(l.facts) == 0 {
			l.acknowledge(recordID{producer{id: 7}, 0}, 4, 0, 1)
		}
		l.checkOrder()
		l.checkAbsences()
		requireVerdict(t, name, h, c.want)
	}
}

func requireVerdict(t *testing.T, name string, h *history, want violation) {
	t.Helper()
	if got, _, _ := strings.Cut(h.violation(), ":"); violation(got) != want {
		t.Errorf("%s: got %q, want %q", name, h.violation(), want)
	}
}
