package controller

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

// keepAnHour deletes topic t, a second after the last, and returns its id.
func (d *draft) keepAnHour(t *testing.T) kafka.TopicID {
	t.Helper()
	d.now = d.now.Add(time.Second)
	result := d.deleteTopics([]TopicRef{{Name: new("t"), Grace: time.Hour}})[0]
	check(t, result.Err)
	return result.ID
}

func TestATopicComesBackOnTheReplicasThatHaveItsRecords(t *testing.T) {
	d := newDraft(t, 4)
	d.mustCreate(t, assigned("t", []kafka.NodeID{0, 1, 2, 3}))
	id := d.keepAnHour(t)
	// Broker 0 is back with an empty disk, and broker 3 is down.
	epoch := d.register(Registration{Broker: metadata.Broker{ID: 0}})
	d.setStanding(metadata.Broker{ID: 0, Epoch: epoch}, metadata.Broker{ID: 3, Epoch: 4, Fenced: true})
	d.refuses(t, kerr.InvalidRequest, "klamm topics purge t", func() error { return d.unregister(3, false) })

	for range 2 {
		check(t, d.undelete(Undeletion{ID: id, Name: "t"}))
		topic := d.image.Topic("t")
		if p := topic.Partitions[0]; fmt.Sprint(p.Leader, p.ISR, p.LeaderEpoch, topic.UndeletedIn) != "1 [1 2] 2 [1]" {
			t.Errorf("got %+v", topic)
		}
	}
}

func TestAnUndeletionIsRefusedWithItsCause(t *testing.T) {
	d := newDraft(t, 1)
	d.mustCreate(t, plain("t", 1))
	id := d.keepAnHour(t)
	namesake := d.mustCreate(t, plain("t", 1))
	d.refuses(t, kerr.TopicAlreadyExists, "already exists", func() error { return d.undelete(Undeletion{ID: id, Name: "t"}) })
	d.refuses(t, kerr.InvalidRequest, "reserved", func() error { return d.undelete(Undeletion{ID: id, Name: kafka.OffsetsTopic}) })
	d.refuses(t, kerr.InvalidRequest, "is not deleted", func() error { return d.undelete(Undeletion{ID: namesake.ID, Name: "t"}) })
	d.expireKept(d.now.Add(time.Hour))
	d.refuses(t, kerr.UnknownTopicID, "no deleted topic", func() error { return d.undelete(Undeletion{ID: id, Name: "u"}) })
}

func TestTheOldestKeptTopicsGoBeyondTheLimits(t *testing.T) {
	for partitions, fit := range map[int32]int{1: MaxKeptTopics, MaxKeptPartitions / 2: 2} {
		d := newDraft(t, 1)
		var deleted []kafka.TopicID
		for range fit + 1 {
			d.mustCreate(t, plain("t", partitions))
			deleted = append(deleted, d.keepAnHour(t))
		}
		if kept := d.image.KeptTopicsByAge(); len(kept) != fit || kept[0].ID != deleted[1] || !d.image.WasDeleted(deleted[0]) {
			t.Errorf("of topics with %d partitions, %d are kept, want the last %d", partitions, len(kept), fit)
		}
	}
}

func TestKeptAndUndeletedTopicsOutlastASnapshot(t *testing.T) {
	d := newDraft(t, 2)
	d.mustCreate(t, assigned("t", []kafka.NodeID{0, 1}))
	check(t, d.undelete(Undeletion{ID: d.keepAnHour(t), Name: "back"}))
	d.mustCreate(t, assigned("t", []kafka.NodeID{1, 0}))
	id := d.keepAnHour(t)
	for _, records := range [][]metadata.Record{d.records, d.image.Snapshot()} {
		image, err := Update{Whole: true, Records: metadata.Encode(records)}.Apply(nil)
		check(t, err)
		got, want := fmt.Sprint(image.KeptTopic(id)), fmt.Sprint(d.image.KeptTopic(id))
		if got != want || !reflect.DeepEqual(image.Topic("back").UndeletedIn, []kafka.LeaderEpoch{1}) || image.TopicCount() != 1 {
			t.Errorf("got %s and %+v, want %s", got, image.Topic("back"), want)
		}
	}
}
