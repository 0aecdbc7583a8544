package broker

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/wire"
)

// deleteTopics deletes topics. Their data go after the grace period.
//
// v3 adds the error for a cluster that forbids it, v5 error messages, and v6
// deletion by id.
func (b *Broker) deleteTopics(ctx context.Context, _ *wire.Client, req *kmsg.DeleteTopicsRequest) *kmsg.DeleteTopicsResponse {
	if resp := b.serveKept(ctx, req); resp != nil {
		return resp
	}
	var topics []controller.TopicRef
	for _, name := range req.TopicNames {
		topics = append(topics, controller.TopicRef{Name: &name, Grace: b.cfg.DeleteTopicGrace})
	}
	for _, t := range req.Topics {
		topics = append(topics, controller.TopicRef{Name: t.Topic, ID: t.TopicID, Grace: b.cfg.DeleteTopicGrace})
	}
	var results []controller.Deletion
	err := kafka.Errorf(kerr.TopicDeletionDisabled, "topics cannot be deleted while delete.topic.enable is false")
	if b.cfg.DeleteTopicEnable {
		results, err = b.controller.DeleteTopics(ctx, topics)
	}
	if err != nil {
		for _, t := range topics {
			results = append(results, controller.Deletion{TopicRef: t, Err: err})
		}
	}

	resp := kmsg.NewPtrDeleteTopicsResponse()
	for _, r := range results {
		if req.Version < 3 && errors.Is(r.Err, kerr.TopicDeletionDisabled) {
			r.Err = kerr.InvalidRequest
		}
		resp.Topics = append(resp.Topics, kmsg.DeleteTopicsResponseTopic{
			Topic: r.Name, TopicID: r.ID, ErrorCode: kafka.Code(r.Err), ErrorMessage: kafka.Message(r.Err),
		})
	}
	return resp
}
