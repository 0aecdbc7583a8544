//go:build interop

package interop

import (
	"path"
	"regexp"
	"slices"
	"strings"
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
	// field, a pattern for its value, which is empty for a field left out. A
	// name that begins with a slash is a field's whole name.
	klamm answer
	kafka answer // likewise
	// parts says that the servers' states differ from here on, which ends a seeded sequence.
	parts bool
	// rare says that the default seeds need not meet it.
	rare bool
}

// differential is the test whose questions are an API, its version and the request's flaw, if any: "Fetch v12 (rack)".
const differential = "TestDifferential"

// differences lists them all. An entry that no longer applies fails its tests.
var differences = []difference{
	{
		reason:   "a topic created on first use is in the reply that creates it, which saves the client a retry",
		tests:    []string{"TestRefereeMetadata", differential},
		question: `create on first use|unknown topic|Metadata v\d+ \(first use\)`, field: ".*",
		klamm: answer{"ErrorCode": "NONE"},
	},
	{
		reason:   "a refused write does not report the log start offset",
		tests:    []string{"TestRefereeProduceBadBatches", "TestRefereeProduceTopicRules", "TestRefereeIdempotentProduce", differential},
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
	{
		reason:   "Produce v0 to v2 are served, where Kafka advertises them and closes the connection",
		tests:    []string{differential},
		question: "Produce v[012]", field: ".*",
		klamm: answer{"/missing/0/ErrorCode": "UNKNOWN_TOPIC_OR_PARTITION"}, kafka: answer{"/connection": "closed"},
	},
	{
		reason:   "a negative producer epoch makes no difference to recompressing a batch, where Kafka answers UNKNOWN_SERVER_ERROR",
		tests:    []string{differential},
		question: `Produce v\d+ \(negative epoch\)`, field: "ErrorCode|BaseOffset|LogAppendTime", parts: true,
		kafka: answer{"ErrorCode": "UNKNOWN_SERVER_ERROR"},
	},
	{
		reason:   "a deleted topic's id is unknown in a fetch session too, where Kafka goes on by the name that it had",
		tests:    []string{differential},
		question: `Fetch v1[3-9].*`, field: "ErrorCode|AbortedTransactions",
		klamm: answer{"ErrorCode": "UNKNOWN_TOPIC_ID"}, kafka: answer{"ErrorCode": "UNKNOWN_TOPIC_OR_PARTITION|INCONSISTENT_TOPIC_ID"},
	},
	{
		reason:   "a new voter needs no listeners in the request, as it tells the quorum its address: Klamm waits for it to do so",
		tests:    []string{differential},
		question: "AddRaftVoter v[01]", field: "ErrorCode",
		klamm: answer{"ErrorCode": "REQUEST_TIMED_OUT"}, kafka: answer{"ErrorCode": "INVALID_REQUEST"},
	},
	{
		reason:   "the voters can be changed in any quorum, where Kafka has static ones",
		tests:    []string{differential},
		question: "RemoveRaftVoter v0", field: "ErrorCode",
		klamm: answer{"ErrorCode": "VOTER_NOT_FOUND"}, kafka: answer{"ErrorCode": "UNSUPPORTED_VERSION"},
	},
	{
		reason:   "the flag that allows a downgrade in UpdateFeatures v0 is heeded, as KIP-584 has it",
		tests:    []string{differential},
		question: `UpdateFeatures v0 \(as a downgrade\)`, field: "ErrorCode|Feature",
		klamm: answer{"/ErrorCode": "NONE"}, kafka: answer{"/ErrorCode": "INVALID_UPDATE_VERSION"},
	},
	{
		reason:   "a static member may join again under its own member id",
		tests:    []string{differential},
		question: `ConsumerGroupHeartbeat v\d \(own id.*\)`, field: ".*", parts: true,
		klamm: answer{"/ErrorCode": "NONE"}, kafka: answer{"/ErrorCode": "UNRELEASED_INSTANCE_ID"},
	},
	{
		reason:   "a downgraded group's members keep what they were assigned, where Kafka notes their targets",
		tests:    []string{differential},
		question: `DescribeGroups v\d \(downgraded\).*`, field: "MemberAssignment", parts: true,
		klamm: answer{"/Groups0/State": "PreparingRebalance"},
	},
	{
		reason:   "a group is upgraded even if its newest member lacks its protocol, where Kafka answers UNKNOWN_SERVER_ERROR",
		tests:    []string{differential},
		question: `ConsumerGroupHeartbeat v\d \(into a rebalance.*\)`, field: ".*", parts: true,
		klamm: answer{"/ErrorCode": "NONE"}, kafka: answer{"/ErrorCode": "UNKNOWN_SERVER_ERROR"},
	},
	{
		reason:   "a member epoch without a member id is an unknown member's, not UNKNOWN_SERVER_ERROR",
		tests:    []string{differential},
		question: `OffsetFetch v(9|10) \(no member id\)`, field: "ErrorCode",
		klamm: answer{"ErrorCode": "UNKNOWN_MEMBER_ID"}, kafka: answer{"ErrorCode": "UNKNOWN_SERVER_ERROR"},
	},
	{
		reason:   "a downgrade starts a rebalance even if a static member only changes its protocol",
		tests:    []string{differential},
		question: `JoinGroup v\d \(for the last consumer\)`, field: "Generation", parts: true, rare: true,
		klamm: answer{"ErrorCode": "NONE"}, kafka: answer{"ErrorCode": "NONE", "Generation": "0"},
	},
	{
		reason:   "and so the group is not stable afterwards",
		tests:    []string{differential},
		question: `DescribeGroups v\d \(downgraded\).*`, field: "State|Protocol|ProtocolMetadata", parts: true, rare: true,
		klamm: answer{"/Groups0/State": "PreparingRebalance"}, kafka: answer{"/Groups0/State": "Stable"},
	},
	{
		reason:   "the commit of a transaction that timed out gets the error from which applications recover",
		tests:    []string{differential},
		question: `EndTxn v5 \(after the timeout.*\)`, field: "ErrorCode",
		klamm: answer{"ErrorCode": "PRODUCER_FENCED"}, kafka: answer{"ErrorCode": "INVALID_TXN_STATE"},
	},
	{
		reason:   "a fenced producer's EndTxn is not taken for a retry because its epoch is one behind",
		tests:    []string{differential},
		question: `EndTxn v5 \(.*fenced by one epoch\)`, field: "ErrorCode|ProducerID|ProducerEpoch", rare: true,
		klamm: answer{"ErrorCode": "PRODUCER_FENCED"}, kafka: answer{"ErrorCode": "NONE|INVALID_TXN_STATE"},
	},
	{
		reason:   "a producer whose own InitProducerId aborts its transaction goes on, at every feature level",
		tests:    []string{differential},
		question: `InitProducerID v\d \(.*aborting below level 2\)`, field: "ErrorCode|ProducerID|ProducerEpoch", parts: true, rare: true,
		klamm: answer{"ErrorCode": "NONE"}, kafka: answer{"ErrorCode": "PRODUCER_FENCED|INVALID_PRODUCER_EPOCH"},
	},
	{
		reason:   "a refused transactional write is forgotten, where Kafka goes on to refuse every higher sequence",
		tests:    []string{differential},
		question: `Produce v\d+ \(.*after a refused lower sequence\)`, field: "ErrorCode|BaseOffset|LogAppendTime", parts: true,
		klamm: answer{"ErrorCode": "NONE"}, kafka: answer{"ErrorCode": "OUT_OF_ORDER_SEQUENCE_NUMBER"},
	},
	{
		reason:   "a member that waits for partitions is told to come back sooner",
		tests:    []string{differential},
		question: `ConsumerGroupHeartbeat v.*`, field: "HeartbeatIntervalMillis",
		klamm: answer{"ErrorCode": "NONE", "HeartbeatIntervalMillis": `[1-9]\d{0,2}`},
	},
}

// An excuse is a difference, and how often the running test has met it.
type excuse struct {
	difference
	uses int
}

func differencesOf(t *testing.T) []*excuse { return excusesFor(t.Name()) }

func excusesFor(test string) []*excuse {
	var excuses []*excuse
	for _, d := range differences {
		if slices.Contains(d.tests, test) {
			excuses = append(excuses, &excuse{difference: d})
		}
	}
	return excuses
}

func (e *excuse) covers(question, field string, got, want answer) bool {
	matches := func(pattern, text string) bool { return regexp.MustCompile("^(?:" + pattern + ")$").MatchString(text) }
	owner, name := path.Split(field)
	if !matches(e.question, question) || !matches(e.field, name) {
		return false
	}
	says := func(a, patterns answer) bool {
		for name, pattern := range patterns {
			name, fromTop := strings.CutPrefix(name, "/")
			if !fromTop {
				name = owner + name
			}
			if !matches(pattern, a[name]) {
				return false
			}
		}
		return true
	}
	if !says(got, e.klamm) || !says(want, e.kafka) {
		return false
	}
	e.uses++
	return true
}
