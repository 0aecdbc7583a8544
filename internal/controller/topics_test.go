package controller

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

// newDraft starts from a cluster of the brokers 0 to n-1.
func newDraft(t *testing.T, brokers int) *draft {
	t.Helper()
	d := &draft{image: new(metadata.Image), rng: rand.New(rand.NewPCG(1, 2))}
	for id := range brokers {
		d.setStanding(metadata.Broker{ID: kafka.NodeID(id), Epoch: metadata.BrokerEpoch(id + 1)})
	}
	return d
}

func (d *draft) mustCreate(t *testing.T, topic NewTopic) *metadata.Topic {
	t.Helper()
	result := d.createTopics([]NewTopic{topic})[0]
	check(t, result.Err)
	return result.Topic
}

// refuses checks the code and message of a refusal, and that it changed nothing.
func (d *draft) refuses(t *testing.T, code *kerr.Error, message string, decide func() error) {
	t.Helper()
	before := d.image
	if err := decide(); !errors.Is(err, code) || !strings.Contains(err.Error(), message) {
		t.Errorf("got %v (code %d), want %s with %q", err, kafka.Code(err), code.Message, message)
	}
	if d.image != before {
		t.Errorf("the refusal %q changed the metadata", message)
	}
}

func assigned(name string, replicas ...[]kafka.NodeID) NewTopic {
	t := NewTopic{Name: name, Partitions: Unset, ReplicationFactor: Unset}
	for i, ids := range replicas {
		t.Assignment = append(t.Assignment, Assignment{Partition: int32(i), Replicas: ids})
	}
	return t
}

func with(t NewTopic, key string, value *string) NewTopic {
	t.Configs = append(t.Configs, Setting{Key: key, Value: value})
	return t
}

func offsetsTopic() NewTopic {
	return with(plain(kafka.OffsetsTopic, 3), cleanupPolicy, new("compact"))
}

type ids = []kafka.NodeID

func TestInvalidTopicsAreRefused(t *testing.T) {
	d := newDraft(t, 1)
	d.mustCreate(t, plain("a.b", 1))
	gap, twice, counted := assigned("t", ids{0}, ids{0}), assigned("t", ids{0}, ids{0}), assigned("t", ids{0})
	gap.Assignment[1].Partition, twice.Assignment[1].Partition, counted.Partitions = 2, 0, 1

	for _, c := range []struct {
		topic   NewTopic
		code    *kerr.Error
		message string
	}{
		{plain("", 1), kerr.InvalidTopicException, "empty"},
		{plain("..", 1), kerr.InvalidTopicException, `".."`},
		{plain("../x", 1), kerr.InvalidTopicException, `'/'`},
		{plain("é", 1), kerr.InvalidTopicException, `'é'`},
		{plain(strings.Repeat("x", 250), 1), kerr.InvalidTopicException, "the limit is 249"},
		{plain("a.b", 1), kerr.TopicAlreadyExists, `"a.b"`},
		{plain("a_b", 1), kerr.InvalidTopicException, `beside "a.b"`},
		{plain("__cluster_metadata", 1), kerr.InvalidRequest, "reserved"},
		{plain("__share_group_state", 1), kerr.InvalidRequest, "reserved"},
		{plain(kafka.TransactionsTopic, 1), kerr.PolicyViolation, "cleanup.policy=compact"},
		{plain("__consumer.offsets", 1), kerr.InvalidRequest, "reserved"},
		{plain(kafka.OffsetsTopic, 1), kerr.PolicyViolation, "cleanup.policy=compact"},
		{plain("t", 0), kerr.InvalidPartitions, "0 partitions"},
		{plain("t", math.MaxInt32), kerr.PolicyViolation, "the limit is 10000"},
		{NewTopic{Name: "t", Partitions: 1}, kerr.InvalidReplicationFactor, "0 replicas"},
		{NewTopic{Name: "orders", Partitions: 1, ReplicationFactor: 3}, kerr.InvalidReplicationFactor, `cannot create "orders" with 3 replicas: only 1 broker is up (id 0)`},
		{with(plain("t", 1), "retention.ms", nil), kerr.InvalidConfig, "null"},
		{with(plain("t", 1), "retention.ms", new("soon")), kerr.InvalidConfig, "retention.ms"},
		{gap, kerr.InvalidReplicaAssignment, "2 does not fit"},
		{twice, kerr.InvalidReplicaAssignment, "0 does not fit"},
		{counted, kerr.InvalidRequest, "must be -1"},
		{assigned("t", nil), kerr.InvalidReplicaAssignment, "no broker"},
		{assigned("t", ids{0, 0}), kerr.InvalidReplicaAssignment, "broker 0 twice"},
		{assigned("t", ids{0}, ids{7}), kerr.InvalidReplicaAssignment, `partition 1 of "t" names broker 7`},
	} {
		d.refuses(t, c.code, c.message, func() error { return d.createTopics([]NewTopic{c.topic})[0].Err })
	}
	d.mustCreate(t, plain(strings.Repeat("x", 249), 1))
}

func TestTopicsOfOneRequestSeeEachOther(t *testing.T) {
	d := newDraft(t, 1)
	var got []string
	for _, r := range d.createTopics([]NewTopic{plain("twice", 1), plain("a.b", 1), plain("twice", 2), plain("a_b", 1)}) {
		got = append(got, fmt.Sprint(r.Name, " ", kafka.Code(r.Err)))
	}
	if want := []string{"twice 42", "a.b 0", "a_b 17"}; !slices.Equal(got, want) || d.image.TopicCount() != 1 {
		t.Errorf("got %q and %d topics, want %q and 1", got, d.image.TopicCount(), want)
	}
}

func TestNewPartitionsAreLedByTheirFirstReplica(t *testing.T) {
	d := newDraft(t, 3)
	leads := map[kafka.NodeID]int{}
	for _, p := range d.mustCreate(t, NewTopic{Name: "t", Partitions: 6, ReplicationFactor: 2}).Partitions {
		if len(p.Replicas) != 2 || p.Replicas[0] == p.Replicas[1] || p.Leader != p.Replicas[0] || !slices.Equal(p.ISR, p.Replicas) || p.LeaderEpoch != 0 {
			t.Errorf("a new partition is %+v", p)
		}
		leads[p.Leader]++
	}
	if want := map[kafka.NodeID]int{0: 2, 1: 2, 2: 2}; !maps.Equal(leads, want) {
		t.Errorf("leaderships are %v, want %v", leads, want)
	}
	d.refuses(t, kerr.InvalidReplicaAssignment, "has 1 replicas, and partition 0 has 2", func() error {
		return d.createTopics([]NewTopic{assigned("u", ids{0, 1}, ids{2})})[0].Err
	})
}

func TestARequestThatIsSentAgainFindsItsOwnTopic(t *testing.T) {
	d := newDraft(t, 1)
	topic := plain("t", 1)
	topic.ID = kafka.TopicID{1}
	if first, again := d.mustCreate(t, topic), d.mustCreate(t, topic); first.ID != topic.ID || again.ID != topic.ID {
		t.Errorf("got the ids %s and %s", first.ID, again.ID)
	}
	if topic.Name = "u"; d.mustCreate(t, topic).ID == topic.ID {
		t.Error("two topics have one id")
	}
	topic.Name, topic.ID = "t", kafka.TopicID{2}
	d.refuses(t, kerr.TopicAlreadyExists, `"t"`, func() error { return d.createTopics([]NewTopic{topic})[0].Err })
}

func TestTheClusterHasAPartitionLimit(t *testing.T) {
	d := newDraft(t, 1)
	for i := range MaxPartitions / MaxPartitionsPerRequest {
		d.mustCreate(t, plain(fmt.Sprint("t", i), MaxPartitionsPerRequest))
	}
	d.refuses(t, kerr.PolicyViolation, "its limit is 200000", func() error { return d.createTopics([]NewTopic{plain("more", 1)})[0].Err })
	d.refuses(t, kerr.PolicyViolation, "its limit is 200000", func() error {
		return d.createPartitions([]Growth{{Name: "t0", Count: MaxPartitionsPerRequest + 1}})[0].Err
	})
	d.mustCreate(t, offsetsTopic())
}

func TestAddingPartitions(t *testing.T) {
	d := newDraft(t, 2)
	old := d.mustCreate(t, assigned("t", ids{0}))
	d.mustCreate(t, offsetsTopic())
	d.register(Registration{})
	d.setStanding(metadata.Broker{ID: 0, Epoch: 3})
	for _, c := range []struct {
		growth  Growth
		code    *kerr.Error
		message string
	}{
		{Growth{Name: "missing", Count: 2}, kerr.UnknownTopicOrPartition, `"missing"`},
		{Growth{Name: "t", Count: 1}, kerr.InvalidPartitions, "it has 1"},
		{Growth{Name: "t", Count: math.MinInt32}, kerr.InvalidPartitions, "it has 1"},
		{Growth{Name: "t", Count: math.MaxInt32}, kerr.PolicyViolation, "the limit is 10000"},
		{Growth{Name: "t", Count: 2, Assignment: []ids{}}, kerr.InvalidReplicaAssignment, "is for 0"},
		{Growth{Name: "t", Count: 2, Assignment: []ids{{0, 1}}}, kerr.InvalidReplicaAssignment, "has 2 replicas"},
		{Growth{Name: kafka.OffsetsTopic, Count: 4}, kerr.PolicyViolation, "lose their offsets"},
	} {
		d.refuses(t, c.code, c.message, func() error { return d.createPartitions([]Growth{c.growth})[0].Err })
	}
	check(t, d.createPartitions([]Growth{{Name: "t", Count: 2, Assignment: []ids{{1}}}})[0].Err)
	check(t, d.createPartitions([]Growth{{Name: "t", Count: 4}})[0].Err)
	grown := d.image.Topic("t")
	if p := grown.Partitions; grown.ID != old.ID || len(p) != 4 || p[0].LeaderEpoch != 2 || p[1].Leader != 1 || p[3].LeaderEpoch != 0 {
		t.Errorf("the topic is %+v", grown)
	}
}

func TestDeletingTopics(t *testing.T) {
	d := newDraft(t, 1)
	a, b := d.mustCreate(t, plain("a", 1)), d.mustCreate(t, plain("b", 1))
	d.mustCreate(t, offsetsTopic())
	for _, c := range []struct {
		refs    []TopicRef
		code    *kerr.Error
		message string
	}{
		{[]TopicRef{{Name: new("missing")}}, kerr.UnknownTopicOrPartition, `"missing"`},
		{[]TopicRef{{ID: kafka.TopicID{1}}}, kerr.UnknownTopicID, "no topic"},
		{[]TopicRef{{}}, kerr.InvalidRequest, "either"},
		{[]TopicRef{{Name: &a.Name, ID: a.ID}}, kerr.InvalidRequest, "either"},
		{[]TopicRef{{Name: &a.Name}, {Name: &a.Name}}, kerr.InvalidRequest, "more than once"},
		{[]TopicRef{{Name: &a.Name}, {ID: a.ID}}, kerr.InvalidRequest, "more than once"},
		{[]TopicRef{{Name: new(kafka.OffsetsTopic)}}, kerr.PolicyViolation, "delete the groups"},
	} {
		d.refuses(t, c.code, c.message, func() error { return d.deleteTopics(c.refs)[0].Err })
	}

	want := []Deletion{{TopicRef: TopicRef{Name: &a.Name, ID: a.ID}}, {TopicRef: TopicRef{Name: &b.Name, ID: b.ID}}}
	if got := d.deleteTopics([]TopicRef{{Name: &a.Name}, {ID: b.ID}}); !reflect.DeepEqual(got, want) || d.image.TopicCount() != 1 {
		t.Errorf("got %+v with %d topics left", got, d.image.TopicCount())
	}
	// The same draws that gave the first id must not give it again.
	d.rng = rand.New(rand.NewPCG(1, 2))
	if again := d.mustCreate(t, plain("a", 1)); again.ID == a.ID || !d.image.WasDeleted(a.ID) {
		t.Errorf("the topic came back with the id %s of its namesake", again.ID)
	}
}
