package link

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/quorum"
)

// These are the controller's methods of the same names. A try whose answer was
// lost may have done the work, so each says here how it knows its own work again.

// CreateTopics chooses the ids itself, by which the controller knows a repeat.
func (l *Link) CreateTopics(ctx context.Context, topics []controller.NewTopic, validateOnly bool) ([]controller.TopicResult, error) {
	topics = slices.Clone(topics)
	for i := range topics {
		topics[i].ID, _ = kafka.ParseTopicID(kafka.RandomID()) // the two have one form
	}
	return createTopicsCall.run(ctx, l, batch[controller.NewTopic]{topics, validateOnly})
}

// CreatePartitions takes a topic that has reached the count meanwhile for grown.
func (l *Link) CreatePartitions(ctx context.Context, topics []controller.Growth, validateOnly bool) ([]controller.TopicResult, error) {
	before, args := l.Image(), batch[controller.Growth]{topics, validateOnly}
	results, retried, err := createPartitionsCall.runOrRepeat(ctx, l, args, args)
	if !retried || validateOnly {
		return results, err
	}
	counts := make(map[string]int, len(topics))
	for _, g := range topics {
		counts[g.Name] = int(g.Count)
	}
	for i, r := range results {
		was, is := before.Topic(r.Name), l.Image().Topic(r.Name)
		if errors.Is(r.Err, kerr.InvalidPartitions) && was != nil && is != nil &&
			len(was.Partitions) < counts[r.Name] && len(is.Partitions) == counts[r.Name] {
			results[i].Topic, results[i].Err = is, nil
		}
	}
	return results, err
}

// DeleteTopics repeats itself by id, so that it cannot hit a namesake made since.
func (l *Link) DeleteTopics(ctx context.Context, topics []controller.TopicRef) ([]controller.Deletion, error) {
	before, byID := l.Image(), slices.Clone(topics)
	for i, ref := range topics {
		if ref.Name == nil || ref.ID != (kafka.TopicID{}) {
			continue
		}
		if t := before.Topic(*ref.Name); t != nil {
			byID[i] = controller.TopicRef{ID: t.ID, Grace: ref.Grace}
		}
	}
	results, retried, err := deleteTopicsCall.runOrRepeat(ctx, l, topics, byID)
	for i, r := range results {
		if t := before.TopicByID(r.ID); retried && t != nil {
			results[i].Name, results[i].Err = new(t.Name), unless(kerr.UnknownTopicID, r.Err)
		}
	}
	return results, err
}

// UndeleteTopic succeeds again if it is repeated.
func (l *Link) UndeleteTopic(ctx context.Context, u controller.Undeletion) error {
	_, err := undeleteTopicCall.run(ctx, l, u)
	return err
}

// PurgeTopic succeeds again if it is repeated.
func (l *Link) PurgeTopic(ctx context.Context, id kafka.TopicID) error {
	_, err := purgeTopicCall.run(ctx, l, id)
	return err
}

// AlterConfigs has the same outcome however often it is done.
func (l *Link) AlterConfigs(ctx context.Context, changes []controller.ConfigChange, validateOnly bool) ([]error, error) {
	return alterConfigsCall.run(ctx, l, batch[controller.ConfigChange]{changes, validateOnly})
}

// UpdateFeatures has the same outcome however often it is done.
func (l *Link) UpdateFeatures(ctx context.Context, updates []controller.FeatureUpdate, validateOnly bool) error {
	_, err := updateFeaturesCall.run(ctx, l, batch[controller.FeatureUpdate]{updates, validateOnly})
	return err
}

// ElectLeaders takes a partition whose leader has changed meanwhile for elected.
func (l *Link) ElectLeaders(ctx context.Context, e controller.Election) ([]controller.PartitionResult, error) {
	before := l.Image()
	results, retried, err := electLeadersCall.runOrRepeat(ctx, l, e, e)
	for i, r := range results {
		if retried && partition(before, r.Partition).Leader != partition(l.Image(), r.Partition).Leader {
			results[i].Err = unless(kerr.ElectionNotNeeded, r.Err)
		}
	}
	return results, err
}

// Reassign takes a move that has been undone meanwhile for cancelled.
func (l *Link) Reassign(ctx context.Context, moves []controller.Reassignment) ([]error, error) {
	before := l.Image()
	errs, retried, err := reassignCall.runOrRepeat(ctx, l, moves, moves)
	if !retried || len(errs) != len(moves) {
		return errs, err
	}
	for i, move := range moves {
		was, is := partition(before, move.Partition), partition(l.Image(), move.Partition)
		if was.Reassigning() && !slices.Equal(was.Target(), is.Replicas) {
			errs[i] = unless(kerr.NoReassignmentInProgress, errs[i])
		}
	}
	return errs, err
}

// UnregisterBroker takes a broker that has gone meanwhile for unregistered.
func (l *Link) UnregisterBroker(ctx context.Context, id kafka.NodeID) error {
	_, known := l.Image().Broker(id)
	_, retried, err := unregisterCall.runOrRepeat(ctx, l, id, id)
	if retried && known {
		return unless(kerr.BrokerIDNotRegistered, err)
	}
	return err
}

// ChangeISR names the epochs that it changes, so a repeat changes nothing.
func (l *Link) ChangeISR(ctx context.Context, from metadata.Member, changes []metadata.ISRChange) error {
	_, err := changeISRCall.run(ctx, l, isrChanges{from, changes})
	return err
}

// AllocateProducerIDs leaves a block whose answer was lost unused.
func (l *Link) AllocateProducerIDs(ctx context.Context) (first kafka.ProducerID, count int64, err error) {
	block, err := producerIDsCall.run(ctx, l, none{})
	return block.First, block.Count, err
}

// DescribeQuorum gives the active controller's view.
func (l *Link) DescribeQuorum(ctx context.Context) (quorum.Description, error) {
	return describeQuorumCall.run(ctx, l, none{})
}

// AddVoter takes a node that a repeat finds voting for added.
func (l *Link) AddVoter(ctx context.Context, id kafka.NodeID) error {
	_, retried, err := addVoterCall.runOrRepeat(ctx, l, id, id)
	if retried {
		return unless(kerr.DuplicateVoter, err)
	}
	return err
}

// RemoveVoter takes a node that a repeat finds without a vote for removed.
func (l *Link) RemoveVoter(ctx context.Context, id kafka.NodeID, directory quorum.DirectoryID) error {
	_, retried, err := removeVoterCall.runOrRepeat(ctx, l, voterRef{id, directory}, voterRef{id, directory})
	if retried {
		return unless(kerr.VoterNotFound, err)
	}
	return err
}

// DropObserver takes a node that a repeat does not find for dropped.
func (l *Link) DropObserver(ctx context.Context, id kafka.NodeID) error {
	_, retried, err := dropObserverCall.runOrRepeat(ctx, l, id, id)
	if retried {
		return unless(kerr.ControllerIDNotRegistered, err)
	}
	return err
}

// unless returns err, unless it says that the work is done already.
func unless(done *kerr.Error, err error) error {
	if errors.Is(err, done) {
		return nil
	}
	return err
}

// partition returns the zero value for one that the image lacks.
func partition(image *metadata.Image, tp kafka.TopicPartition) metadata.Partition {
	if t := image.Topic(tp.Topic); t != nil && tp.Index >= 0 && int(tp.Index) < len(t.Partitions) {
		return t.Partitions[tp.Index]
	}
	return metadata.Partition{}
}
