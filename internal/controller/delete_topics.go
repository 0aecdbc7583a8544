package controller

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

// TopicRef names a topic. A request gives either the name or the id.
type TopicRef struct {
	Name *string
	ID   kafka.TopicID
	// Grace is how long the topic is kept after its deletion.
	Grace time.Duration
}

// Deletion is the outcome for one topic, with both its name and id if it was found.
type Deletion struct {
	TopicRef
	Err error
}

// DeleteTopics deletes topics. One that the request names more than once is
// refused, in a single result.
func (c *Controller) DeleteTopics(ctx context.Context, topics []TopicRef) ([]Deletion, error) {
	return administer(ctx, c, false, func(d *draft) []Deletion { return d.deleteTopics(topics) })
}

func (d *draft) deleteTopics(topics []TopicRef) []Deletion {
	type identity struct {
		name string
		id   kafka.TopicID
	}
	var (
		results []Deletion
		asked   []TopicRef // how each result's topic was first named
		index   = make(map[identity]int, len(topics))
	)
	for _, ref := range topics {
		found := d.findForDeletion(ref)
		key := identity{id: found.ID}
		if found.Name != nil {
			key.name = *found.Name
		}
		i, repeated := index[key]
		if !repeated {
			index[key], results, asked = len(results), append(results, found), append(asked, ref)
			continue
		}
		// Clients look a result up by whatever they sent.
		asked[i] = TopicRef{Name: cmp.Or(asked[i].Name, ref.Name), ID: cmp.Or(asked[i].ID, ref.ID)}
		results[i] = Deletion{asked[i], kafka.Errorf(kerr.InvalidRequest, "the request names the topic more than once")}
	}
	for i, r := range results {
		if r.Err == nil {
			d.remove(r.ID, asked[i].Grace)
		}
	}
	d.limitKept()
	return results
}

func (d *draft) findForDeletion(ref TopicRef) Deletion {
	var t *metadata.Topic
	switch hasID := ref.ID != (kafka.TopicID{}); {
	case hasID == (ref.Name != nil):
		return Deletion{ref, kafka.Errorf(kerr.InvalidRequest, "give either the name or the id of a topic to delete")}
	case hasID:
		if t = d.image.TopicByID(ref.ID); t == nil {
			return Deletion{ref, kafka.Errorf(kerr.UnknownTopicID, "no topic has the id %s", ref.ID)}
		}
	default:
		if t = d.image.Topic(*ref.Name); t == nil {
			return Deletion{ref, UnknownTopic(*ref.Name)}
		}
	}
	found := Deletion{TopicRef: TopicRef{Name: new(t.Name), ID: t.ID}}
	if kafka.IsInternalTopic(t.Name) {
		found.Err = refuseDeletion(t.Name)
	}
	return found
}
