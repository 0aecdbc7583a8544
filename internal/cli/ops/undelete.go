package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/undelete"
)

// sizePatience is how long a broker gets to say what deleted topics take up on it.
const sizePatience = 5 * time.Second

// ErrKeepsNoTopics is the answer of a cluster that is not Klamm.
var ErrKeepsNoTopics = errors.New("only Klamm keeps deleted topics, and this cluster erases them at once")

func askAboutDeleted(ctx context.Context, via kmsg.Requestor, asked undelete.Request) ([]undelete.Topic, error) {
	req := kmsg.NewPtrDeleteTopicsRequest()
	req.TimeoutMillis = changeTimeoutMillis
	undelete.Put(&req.UnknownTags, asked)
	resp, err := req.RequestWith(ctx, via)
	if err != nil {
		return nil, err
	}
	reply, found, err := undelete.Get[undelete.Reply](&resp.UnknownTags)
	switch {
	case err != nil:
		return nil, err
	case !found:
		return nil, ErrKeepsNoTopics
	}
	return reply.Topics, answer(reply.ErrorCode, reply.ErrorMessage)
}

// DeletedTopics lists the topics that can be brought back, in the order of their
// deletion, with the bytes that they take up on all brokers that are up. It also
// returns the brokers that did not say.
func (c *Cluster) DeletedTopics(ctx context.Context) (topics []undelete.Topic, silent []int32, err error) {
	list := undelete.Request{Action: undelete.List}
	if topics, err = askAboutDeleted(ctx, c.one, list); err != nil {
		return nil, nil, cannot("list deleted topics", err)
	}
	cluster, err := c.admin.BrokerMetadata(ctx)
	if err != nil {
		return nil, nil, cannot("list deleted topics", err)
	}
	bytes := map[string]int64{}
	for _, id := range cluster.Brokers.NodeIDs() {
		ctx, cancel := context.WithTimeout(ctx, sizePatience)
		held, err := askAboutDeleted(ctx, c.client.Broker(int(id)), list)
		if cancel(); err != nil {
			silent = append(silent, id)
		}
		for _, t := range held {
			bytes[t.ID] += t.Bytes
		}
	}
	for i, t := range topics {
		topics[i].Bytes = bytes[t.ID]
	}
	return topics, silent, nil
}

// findDeleted returns the kept topics of a name, oldest first and at least one. An id
// that is not empty picks one of them.
func (c *Cluster) findDeleted(ctx context.Context, name, id string) ([]undelete.Topic, error) {
	topics, err := askAboutDeleted(ctx, c.one, undelete.Request{Action: undelete.List})
	topics = slices.DeleteFunc(topics, func(t undelete.Topic) bool { return t.Name != name || id != "" && t.ID != id })
	if err != nil || len(topics) > 0 {
		return topics, err
	}
	which := "of that name"
	if id != "" {
		which += " with the id " + strconv.Quote(id)
	}
	return nil, fmt.Errorf("no deleted topic %s is kept; klamm topics list --deleted shows those that are", which)
}

// UndeleteTopic brings back the topic of a name that was deleted last, or the one
// with an id if that is not empty, under the name as.
func (c *Cluster) UndeleteTopic(ctx context.Context, name, id, as string) error {
	topics, err := c.findDeleted(ctx, name, id)
	if err == nil {
		_, err = askAboutDeleted(ctx, c.one, undelete.Request{Action: undelete.Undelete, ID: topics[len(topics)-1].ID, Name: as})
	}
	if errors.Is(err, kerr.TopicAlreadyExists) {
		err = fmt.Errorf("%w; delete that one first, or give another name with --as", err)
	}
	if err != nil {
		return cannot("undelete "+strconv.Quote(name), err)
	}
	return nil
}

// PurgeDeleted erases the deleted topics of a name, or the one with an id if that is
// not empty, and returns how many. It never touches a topic that is in use.
func (c *Cluster) PurgeDeleted(ctx context.Context, name, id string) (int, error) {
	topics, err := c.findDeleted(ctx, name, id)
	for i := 0; err == nil && i < len(topics); i++ {
		_, err = askAboutDeleted(ctx, c.one, undelete.Request{Action: undelete.Purge, ID: topics[i].ID})
	}
	if err != nil {
		return 0, cannot("purge "+strconv.Quote(name), err)
	}
	return len(topics), nil
}

// EraseTopic deletes a topic so that it cannot be brought back. Earlier topics of
// its name stay kept.
func (c *Cluster) EraseTopic(ctx context.Context, name string) error {
	id, err := c.deleteTopic(ctx, name)
	if err != nil {
		return err
	}
	if _, err := askAboutDeleted(ctx, c.one, undelete.Request{Action: undelete.Purge, ID: id.String()}); err != nil && !errors.Is(err, ErrKeepsNoTopics) {
		return fmt.Errorf("%q is deleted, but may still be kept: %w; try klamm topics purge %s", name, err, name)
	}
	return nil
}
