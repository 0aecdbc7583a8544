package metadata

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/kafka"
)

// KeptTopic is a deleted topic that can still be brought back. Its partitions have
// no leader, and their ELR lists the replicas that have every committed record.
type KeptTopic struct {
	Topic
	DeletedAt, ExpiresAt kafka.Timestamp
}

type (
	// TopicKept stores a kept topic. It takes the place of the topic with its id, live
	// or kept, if there is one.
	TopicKept struct{ Topic KeptTopic }

	// TopicUndeleted adds a topic with its [Topic.UndeletedIn], in place of the kept one
	// with its id, if there is one.
	TopicUndeleted struct{ Topic Topic }
)

// KeptTopic returns the kept topic with that id, or nil.
func (im *Image) KeptTopic(id kafka.TopicID) *KeptTopic { return im.kept.get(string(id[:])) }

// KeptTopics yields the kept topics, ordered by id.
func (im *Image) KeptTopics() iter.Seq[*KeptTopic] { return im.kept.from("") }

// KeptTopicsByAge returns the kept topics, the one deleted first at the front.
func (im *Image) KeptTopicsByAge() []*KeptTopic {
	return slices.SortedStableFunc(im.KeptTopics(), func(a, b *KeptTopic) int {
		return cmp.Or(cmp.Compare(a.DeletedAt, b.DeletedAt), strings.Compare(a.Name, b.Name))
	})
}

// NoLongerKept yields the topics that prev keeps and this image does not. Each is
// either erased or back.
func (im *Image) NoLongerKept(prev *Image) iter.Seq[*KeptTopic] {
	return func(yield func(*KeptTopic) bool) {
		if prev != nil {
			diff(prev.kept, im.kept, func(was, is *KeptTopic) bool { return is != nil || yield(was) })
		}
	}
}

// StoredTopic returns the topic with that id, live or kept, or nil.
func (im *Image) StoredTopic(id kafka.TopicID) *Topic {
	if k := im.KeptTopic(id); k != nil {
		return &k.Topic
	}
	return im.TopicByID(id)
}

// StoredTopics yields all that brokers hold: the live topics, then the kept ones.
func (im *Image) StoredTopics() iter.Seq[*Topic] {
	return func(yield func(*Topic) bool) {
		if im.byName.walk("", yield) {
			im.kept.walk("", func(k *KeptTopic) bool { return yield(&k.Topic) })
		}
	}
}

func (r TopicKept) apply(im *Image) error {
	if t := im.TopicByID(r.Topic.ID); t != nil {
		im.dropTopic(t)
	}
	im.kept = im.kept.with(im.generation, string(r.Topic.ID[:]), &r.Topic)
	return nil
}

func (r TopicUndeleted) apply(im *Image) error {
	if len(r.Topic.UndeletedIn) == 0 {
		return fmt.Errorf("topic %q comes back without its leader epochs", r.Topic.Name)
	}
	im.dropKept(r.Topic.ID)
	return TopicCreated(r).apply(im)
}

func (im *Image) dropKept(id kafka.TopicID) (found bool) {
	if found = im.KeptTopic(id) != nil; found {
		im.kept = im.kept.without(im.generation, string(id[:]))
	}
	return found
}

// snapshotRecord returns the record that makes the topic as it is.
func (t *Topic) snapshotRecord() Record {
	if len(t.UndeletedIn) > 0 {
		return TopicUndeleted{Topic: *t}
	}
	return TopicCreated{Topic: *t}
}

func (TopicKept) recordType() recordType      { return typeTopicKept }
func (TopicUndeleted) recordType() recordType { return typeTopicUndeleted }

func (r TopicKept) encode(e *encoder) {
	TopicCreated{Topic: r.Topic.Topic}.encode(e)
	e.int(int64(r.Topic.DeletedAt))
	e.int(int64(r.Topic.ExpiresAt))
}

func (r TopicUndeleted) encode(e *encoder) {
	TopicCreated(r).encode(e)
	encodeList(e, r.Topic.UndeletedIn, func(epoch kafka.LeaderEpoch) { e.int(int64(epoch)) })
}

func (d *decoder) topicKept() TopicKept {
	return TopicKept{Topic: KeptTopic{Topic: d.topic(), DeletedAt: kafka.Timestamp(d.int()), ExpiresAt: kafka.Timestamp(d.int())}}
}

func (d *decoder) topicUndeleted() TopicUndeleted {
	t := d.topic()
	t.UndeletedIn = decodeList(d, 1, func() kafka.LeaderEpoch { return kafka.LeaderEpoch(d.int32()) })
	return TopicUndeleted{Topic: t}
}
