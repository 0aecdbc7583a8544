//go:build interop

package interop

import (
	"path"
	"regexp"
	"slices"
	"testing"
)

// A difference is a place where Klamm answers otherwise than Kafka on purpose.
// The patterns must match in full.
type difference struct {
	reason   string
	tests    []string
	question string // a pattern
	field    string // a pattern for the part of a field's name after the last slash
	// klamm is what Klamm must say about that field's topic or partition: by
	// field, a pattern for its value, which is empty for a field left out.
	klamm answer
}

// differences lists them all. An entry that no longer applies fails its tests.
var differences = []difference{
	{
		reason:   "a topic created on first use is in the reply that creates it, which saves the client a retry",
		tests:    []string{"TestRefereeMetadata"},
		question: "create on first use|unknown topic", field: ".*",
		klamm: answer{"ErrorCode": "NONE"},
	},
	{
		reason:   "a refused write does not report the log start offset",
		tests:    []string{"TestRefereeProduceBadBatches", "TestRefereeProduceTopicRules", "TestRefereeIdempotentProduce"},
		question: ".*", field: "LogStartOffset",
		klamm: answer{"BaseOffset": "-1", "LogStartOffset": "-1"},
	},
	{
		reason:   "a batch that cannot be decoded is the client's fault, not UNKNOWN_SERVER_ERROR",
		tests:    []string{"TestRefereeProduceBadBatches"},
		question: "unknown codec(, gzip)?|garbage for records, gzip|offset deltas out of order, gzip", field: "ErrorCode",
		klamm: answer{"ErrorCode": "INVALID_RECORD"},
	},
	{
		reason:   "Kafka drops bytes after the batch unread, and stores records with shuffled offsets; Klamm refuses both",
		tests:    []string{"TestRefereeProduceBadBatches"},
		question: ".* after the batch|offset deltas out of order", field: "ErrorCode|BaseOffset",
		klamm: answer{"ErrorCode": "INVALID_RECORD", "BaseOffset": "-1"},
	},
	{
		reason:   "and so it stores nothing of them",
		tests:    []string{"TestRefereeProduceBadBatches"},
		question: "(.* after the batch|offset deltas out of order), stored", field: "HighWatermark|LastStableOffset|batch0",
		klamm: answer{"HighWatermark": "0", "LastStableOffset": "0", "batch0": ""},
	},
	{
		reason:   "a client's delete horizon is cleared: it would let compaction drop tombstones early",
		tests:    []string{"TestRefereeProduceBadBatches"},
		question: "delete horizon from the client, stored", field: "batch[01]",
		klamm: answer{"batch0": "0-1 epoch 0 attributes 0x0 .*", "batch1": "2-3 epoch 0 attributes 0x1 .*"},
	},
	{
		reason:   "a log never written to wants sequence 0, or a refused first batch would be lost behind the second",
		tests:    []string{"TestRefereeIdempotentProduce"},
		question: "first sequence not 0 on an empty log", field: "ErrorCode|BaseOffset",
		klamm: answer{"ErrorCode": "OUT_OF_ORDER_SEQUENCE_NUMBER", "BaseOffset": "-1"},
	},
	{
		reason:   "a negative byte limit counts as 0, where Kafka answers UNKNOWN_SERVER_ERROR",
		tests:    []string{"TestRefereeFetchByteLimits"},
		question: "negative (partition|request) limit", field: "ErrorCode|HighWatermark|LastStableOffset|LogStartOffset|batch0",
		klamm: answer{"ErrorCode": "NONE", "HighWatermark": "3", "batch1": ""},
	},
	{
		reason:   "a reply that names a leader also gives its address",
		tests:    []string{"TestRefereeFetch"},
		question: "as an unknown replica", field: "NodeID|Host|Port|Rack",
		klamm: answer{"NodeID": "1", "Port": "own"},
	},
	{
		reason:   "the record with the largest timestamp is never a deleted one",
		tests:    []string{"TestRefereeListOffsets"},
		question: "partly deleted, timestamp -3", field: "Offset",
		klamm: answer{"Offset": "5"},
	},
}

// An excuse is a difference, and whether the running test has met it.
type excuse struct {
	difference
	used bool
}

func differencesOf(t *testing.T) []*excuse {
	var excuses []*excuse
	for _, d := range differences {
		if slices.Contains(d.tests, t.Name()) {
			excuses = append(excuses, &excuse{difference: d})
		}
	}
	return excuses
}

func (e *excuse) covers(question, field string, got answer) bool {
	matches := func(pattern, text string) bool { return regexp.MustCompile("^(?:" + pattern + ")$").MatchString(text) }
	owner, name := path.Split(field)
	if !matches(e.question, question) || !matches(e.field, name) {
		return false
	}
	for name, value := range e.klamm {
		if !matches(value, got[owner+name]) {
			return false
		}
	}
	e.used = true
	return true
}
