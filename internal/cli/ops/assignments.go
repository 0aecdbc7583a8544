package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/klamm-io/klamm/internal/balance"
	"github.com/klamm-io/klamm/internal/kafka"
)

// Assignment says where the replicas of a partition are, or shall be.
type Assignment struct {
	Name     kafka.TopicPartition
	Replicas []kafka.NodeID
	// Dirs has the data directories of those replicas for which it matters.
	Dirs map[kafka.NodeID]string
}

func assignedNames(plan []Assignment) (names []kafka.TopicPartition) {
	for _, a := range plan {
		names = append(names, a.Name)
	}
	return names
}

func assignedBrokers(plan []Assignment) []kafka.NodeID {
	ids := map[kafka.NodeID]bool{}
	for _, a := range plan {
		for _, id := range a.Replicas {
			ids[id] = true
		}
	}
	return slices.Sorted(maps.Keys(ids))
}

func topicNames(partitions []kafka.TopicPartition) []string {
	return slices.Sorted(maps.Keys(byTopic(partitions)))
}

// surveyTopics is a survey of at least one topic, without what only each broker knows.
func (c *Cluster) surveyTopics(ctx context.Context, topics []string) (s *Survey, err error) {
	s = &Survey{throttled: balance.Lists{}}
	if _, s.Brokers, err = c.brokers(ctx); err != nil {
		return nil, err
	}
	if s.Partitions, err = c.partitions(ctx, topics); err != nil {
		return nil, err
	}
	slices.SortFunc(s.Partitions, func(a, b Partition) int { return a.Name.Compare(b.Name) })
	if err := c.addTopicConfigs(ctx, s); err != nil {
		return nil, cannot("read the topics' configs", err)
	}
	return s, nil
}

// byTopic lists each topic's partitions by their index. It is for a survey of topics.
func (s *Survey) byTopic() map[string][]Partition {
	topics := map[string][]Partition{}
	for _, p := range s.Partitions {
		topics[p.Name.Topic] = append(topics[p.Name.Topic], p)
	}
	return topics
}

// MovesUnderWay returns the partitions that are moving, in order. They have only
// Name, Replicas, Adding and Removing.
func (c *Cluster) MovesUnderWay(ctx context.Context) (moving []Partition, _ error) {
	listed, err := c.reassignments(ctx)
	ids := convertIDs[kafka.NodeID, int32]
	for _, name := range slices.SortedFunc(maps.Keys(listed), kafka.TopicPartition.Compare) {
		r := listed[name]
		moving = append(moving, Partition{Name: name, Replicas: ids(r.Replicas), Adding: ids(r.AddingReplicas), Removing: ids(r.RemovingReplicas)})
	}
	return moving, err
}

// standing returns the plan that puts partitions where they are, or were before a
// move that is under way.
func standing(partitions []Partition, dirs replicaDirs) (plan []Assignment) {
	for _, p := range partitions {
		a := Assignment{Name: p.Name, Replicas: p.move().From, Dirs: map[kafka.NodeID]string{}}
		for _, id := range a.Replicas {
			if dir := dirs[Replica{p.Name, id}].Current; dir != "" {
				a.Dirs[id] = dir
			}
		}
		plan = append(plan, a)
	}
	return plan
}

// Propose plans to spread the topics evenly over the brokers, with few moves. It
// also returns where they are now.
func (c *Cluster) Propose(ctx context.Context, topics []string, brokers []kafka.NodeID, byRack bool) (current, proposed []Assignment, _ error) {
	s, err := c.surveyTopics(ctx, topics)
	if err != nil {
		return nil, nil, err
	}
	existing := s.byTopic()
	for _, topic := range topics {
		if existing[topic] == nil {
			return nil, nil, c.missingTopic(ctx, topic)
		}
	}
	layout, err := s.layoutOn(brokers, byRack)
	if err != nil {
		return nil, nil, err
	}
	moved := map[kafka.TopicPartition][]kafka.NodeID{}
	for _, m := range balance.Rebalance(layout).Moves {
		moved[m.Partition] = m.To
	}
	var names []kafka.TopicPartition
	for _, p := range layout.Partitions {
		a := Assignment{Name: p.Name, Replicas: p.Replicas}
		if to, ok := moved[p.Name]; ok {
			a.Replicas = to
		}
		names, proposed = append(names, p.Name), append(proposed, a)
	}
	// The directories of a broker that does not answer are left open.
	dirs, _ := c.askDirs(ctx, s.upAmong(assignedBrokers(standing(s.Partitions, nil))), names)
	return standing(s.Partitions, locate(dirs)), proposed, ctx.Err()
}

func (s *Survey) upAmong(ids []kafka.NodeID) []kafka.NodeID {
	return s.brokersWhere(func(b *Broker) bool { return b.Up && slices.Contains(ids, b.ID) })
}

// ErrMixedRacks says that a plan cannot go by racks.
var ErrMixedRacks = errors.New("some of the brokers have a rack and some have none")

// layoutOn shows the planner a cluster in which all other brokers are to be emptied.
func (s *Survey) layoutOn(brokers []kafka.NodeID, byRack bool) (layout balance.Cluster, _ error) {
	if err := s.checkUp(brokers); err != nil {
		return layout, err
	}
	for _, id := range brokers {
		b := balance.Broker{ID: id, Live: true}
		if byRack {
			b.Rack = s.broker(id).Rack
		}
		if layout.Brokers = append(layout.Brokers, b); (b.Rack == "") != (layout.Brokers[0].Rack == "") {
			return layout, ErrMixedRacks
		}
	}
	others := map[kafka.NodeID]bool{}
	for _, p := range s.Partitions {
		replicas := p.move().To
		if len(replicas) > len(brokers) {
			return layout, fmt.Errorf("cannot put the %d replicas of %s on %s", len(replicas), p.Name, Count(len(brokers), "broker"))
		}
		for _, id := range without(replicas, brokers) {
			others[id] = true
		}
		layout.Partitions = append(layout.Partitions, balance.Partition{Name: p.Name, Replicas: replicas})
	}
	for id := range others {
		layout.Brokers = append(layout.Brokers, balance.Broker{ID: id, Draining: true})
	}
	return layout, nil
}
