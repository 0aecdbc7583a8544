package metadata

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
)

func topicID(n int) (id kafka.TopicID) {
	binary.BigEndian.PutUint64(id[:], uint64(n)*0x9e3779b97f4a7c15)
	return id
}

func onePartition() []Partition {
	return []Partition{{Replicas: []kafka.NodeID{1}, ISR: []kafka.NodeID{1}, Leader: 1}}
}

func created(name string, id int) TopicCreated {
	return TopicCreated{Topic: Topic{Name: name, ID: topicID(id), Partitions: onePartition()}}
}

func mustApply(t *testing.T, im *Image, records ...Record) *Image {
	t.Helper()
	next, err := im.Apply(records...)
	if err != nil {
		t.Fatal(err)
	}
	return next
}

// model is what an image should hold, in plain maps.
type model map[kafka.TopicID]Topic

// change draws a valid record and makes the same change to a copy of the model.
func (m model) change(rng *rand.Rand, serial int) (Record, model) {
	next := maps.Clone(m)
	name := fmt.Sprintf("%c%d", 'a'+rng.IntN(6), rng.IntN(6))
	for id, topic := range m {
		if topic.Name != name {
			continue
		}
		switch rng.IntN(3) {
		case 0:
			delete(next, id)
			return TopicDeleted{Topic: id}, next
		case 1:
			topic.Configs = map[string]string{"key": strconv.Itoa(serial)}
			next[id] = topic
			return TopicConfigsSet{Topic: id, Configs: topic.Configs}, next
		default:
			index := rng.IntN(len(topic.Partitions) + 1)
			p := Partition{Replicas: []kafka.NodeID{1, 2}, ISR: []kafka.NodeID{2}, Leader: 2, LeaderEpoch: kafka.LeaderEpoch(serial)}
			topic.Partitions = slices.Concat(topic.Partitions[:index], []Partition{p}, topic.Partitions[min(index+1, len(topic.Partitions)):])
			next[id] = topic
			return PartitionsSet{Topic: id, Changes: []PartitionChange{{Index: int32(index), Partition: p}}}, next
		}
	}
	r := created(name, serial)
	next[r.Topic.ID] = r.Topic
	return r, next
}

func (m model) check(t *testing.T, im *Image) {
	t.Helper()
	var names []string
	var partitions, configBytes int
	for id, want := range m {
		if got := im.TopicByID(id); got == nil || got != im.Topic(want.Name) || !reflect.DeepEqual(*got, want) {
			t.Fatalf("topic %s is %+v, want %+v", want.Name, got, want)
		}
		names, partitions, configBytes = append(names, want.Name), partitions+len(want.Partitions), configBytes+ConfigBytes(want.Configs)
	}
	if im.TopicCount() != len(m) || im.PartitionCount() != partitions || im.ConfigBytes() != configBytes {
		t.Fatalf("counts are %d, %d, %d, want %d, %d, %d", im.TopicCount(), im.PartitionCount(), im.ConfigBytes(), len(m), partitions, configBytes)
	}
	slices.Sort(names)
	for _, first := range []string{"", "c"} {
		var got []string
		for topic := range im.TopicsFrom(first) {
			got = append(got, topic.Name)
		}
		if i, _ := slices.BinarySearch(names, first); !slices.Equal(got, names[i:]) {
			t.Fatalf("topics from %q are %v, want %v", first, got, names[i:])
		}
	}
}

func TestEveryImageKeepsItsContentsAndKnowsItsChanges(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		images, models := []*Image{{}}, []model{{}}
		for serial := 1; serial < 100; {
			// Now and then an older image gets a second successor, as in a dry run.
			parent := max(0, len(images)-1-rng.IntN(10)/8)
			m, records := models[parent], make([]Record, 1+rng.IntN(8))
			for i := range records {
				records[i], m = m.change(rng, serial)
				serial++
			}
			images, models = append(images, mustApply(t, images[parent], records...)), append(models, m)
		}
		last, final := images[len(images)-1], models[len(models)-1]

		from := rng.IntN(len(images))
		replayed, othersBegun := maps.Clone(models[from]), false
		for was, is := range last.ChangedSince(images[from]) {
			if is == nil {
				if othersBegun {
					t.Fatalf("the removal of %s comes after another change", was.Name)
				}
				delete(replayed, was.ID)
				continue
			}
			if was == is || was != images[from].TopicByID(is.ID) {
				t.Fatalf("%s is reported with the wrong old state %+v", is.Name, was)
			}
			replayed[is.ID], othersBegun = *is, true
		}
		if !reflect.DeepEqual(replayed, final) {
			t.Fatalf("the changes lead to %v, want %v", replayed, final)
		}

		for i, im := range images {
			models[i].check(t, im)
		}
		records, err := Decode(Encode(last.Snapshot()))
		if err != nil {
			t.Fatal(err)
		}
		final.check(t, mustApply(t, new(Image), records...))
	}
}

func TestChangedSinceNilYieldsAllAndStopsWhenTold(t *testing.T) {
	im := mustApply(t, new(Image), created("a", 1), created("b", 2), created("c", 3))
	for _, stopAt := range []int{1, 2, 3, 4} {
		seen := 0
		for was := range im.ChangedSince(nil) {
			if seen++; was != nil {
				t.Fatalf("old state %+v, want none", was)
			}
			if seen == stopAt {
				break
			}
		}
		if seen != min(stopAt, 3) {
			t.Errorf("saw %d changes, want %d", seen, min(stopAt, 3))
		}
	}
}

func TestOneChangeDoesNotCopyTheOtherTopics(t *testing.T) {
	records := make([]Record, 20_000)
	for i := range records {
		records[i] = created(fmt.Sprintf("topic-%06d", i), i+1)
	}
	im := mustApply(t, new(Image), records...)
	allocations := testing.AllocsPerRun(1, func() {
		next := mustApply(t, im, TopicDeleted{Topic: topicID(7)}, created("new", -1))
		changes := 0
		for range next.ChangedSince(im) {
			changes++
		}
		if changes != 2 {
			t.Errorf("%d changes, want 2", changes)
		}
	})
	if allocations > 1000 {
		t.Errorf("two changes among %d topics took %v allocations", len(records), allocations)
	}
}

func TestOnlyTheLatestDeletionsAreRemembered(t *testing.T) {
	im := new(Image)
	createAndDelete := func(id int) { im = mustApply(t, im, created("t", id), TopicDeleted{Topic: topicID(id)}) }
	for id := 1; id <= RememberedDeletions+1; id++ {
		createAndDelete(id)
	}
	// The order of forgetting must survive a snapshot.
	im = mustApply(t, new(Image), im.Snapshot()...)
	createAndDelete(RememberedDeletions + 2)
	for id := 1; id <= RememberedDeletions+3; id++ {
		if want := id > 2 && id <= RememberedDeletions+2; im.WasDeleted(topicID(id)) != want {
			t.Fatalf("deletion %d remembered: %t, want %t", id, !want, want)
		}
	}
}

func TestCollisionsEndWithTheTopic(t *testing.T) {
	im := mustApply(t, new(Image), created("a.b_c", 1))
	if other, ok := im.Collision("a_b.c"); !ok || other != "a.b_c" {
		t.Errorf("collides with %q, want a.b_c", other)
	}
	if other, ok := mustApply(t, im, TopicDeleted{Topic: topicID(1)}).Collision("a_b.c"); ok {
		t.Errorf("collides with the deleted %q", other)
	}
}

func TestBrokersAndTheirSettings(t *testing.T) {
	one, all := map[string]string{"a": "1"}, map[string]string{"b": "2"}
	before := mustApply(t, new(Image),
		BrokerRegistered{Broker{ID: 5, Epoch: 1}}, BrokerRegistered{Broker{ID: 0, Epoch: 1}},
		BrokerConfigsSet{Broker: 0, Configs: one}, BrokerConfigsSet{Broker: kafka.NoNode, Configs: all})
	after := mustApply(t, before, BrokerRegistered{Broker{ID: 5, Epoch: 2}}, BrokerConfigsSet{Broker: 0})

	for _, c := range []struct {
		image   *Image
		epoch   BrokerEpoch
		dynamic config.Dynamic
		bytes   int
	}{
		{before, 1, config.Dynamic{Broker: one, Cluster: all}, 4},
		{after, 2, config.Dynamic{Cluster: all}, 2},
	} {
		if want := []Broker{{ID: 0, Epoch: 1}, {ID: 5, Epoch: c.epoch}}; !reflect.DeepEqual(c.image.Brokers(), want) {
			t.Errorf("brokers are %+v, want %+v", c.image.Brokers(), want)
		}
		if got := c.image.Dynamic(0); !reflect.DeepEqual(got, c.dynamic) || c.image.ConfigBytes() != c.bytes {
			t.Errorf("settings are %v in %d bytes, want %v in %d", got, c.image.ConfigBytes(), c.dynamic, c.bytes)
		}
	}
}

func TestARecordThatContradictsTheImageIsRefused(t *testing.T) {
	im := mustApply(t, new(Image), ClusterNamed{ID: "c"}, created("a", 1), ProducerIDsAllocated{Next: 1000})
	for name, r := range map[string]Record{
		"a second cluster id":   ClusterNamed{ID: "d"},
		"a name in use":         created("a", 2),
		"an id in use":          created("b", 1),
		"deleting nothing":      TopicDeleted{Topic: topicID(2)},
		"configuring nothing":   TopicConfigsSet{Topic: topicID(2)},
		"a gap in partitions":   PartitionsSet{Topic: topicID(1), Changes: []PartitionChange{{Index: 2}}},
		"a negative partition":  PartitionsSet{Topic: topicID(1), Changes: []PartitionChange{{Index: -1}}},
		"producer ids reissued": ProducerIDsAllocated{Next: 999},
	} {
		if _, err := im.Apply(created("other", 9), r); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
	if im.Topic("other") != nil {
		t.Error("a refused change altered the image")
	}
}
