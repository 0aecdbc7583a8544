package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/balance"
	"github.com/klamm-io/klamm/internal/kafka"
)

const dirRateKey = "replica.alter.log.dirs.io.max.bytes.per.second"

// ErrMovesUnderWay refuses a plan that is not meant to run beside others.
var ErrMovesUnderWay = errors.New("partitions are moving already")

// Reassignment is a user's plan that has been checked against the cluster.
type Reassignment struct {
	// Undo is the plan that takes it back.
	Undo     []Assignment
	DirMoves []DirMove

	cluster *Cluster
	survey  *Survey
	plan    []Assignment
	// moves also has those that are under way.
	moves []balance.Move
}

// PlanRules say what a user's plan may do.
type PlanRules struct{ BesideOthers, KeepReplicaCount bool }

// CheckPlan refuses a plan, which is not empty, if any part of it cannot be
// carried out. It changes nothing.
func (c *Cluster) CheckPlan(ctx context.Context, plan []Assignment, rules PlanRules) (*Reassignment, error) {
	moving, err := c.MovesUnderWay(ctx)
	if err != nil {
		return nil, err
	}
	if len(moving) > 0 && !rules.BesideOthers {
		return nil, ErrMovesUnderWay
	}
	moves, names := map[kafka.TopicPartition]balance.Move{}, assignedNames(plan)
	for _, p := range moving {
		moves[p.Name] = p.move()
	}
	s, err := c.surveyTopics(ctx, topicNames(slices.AppendSeq(slices.Clone(names), maps.Keys(moves))))
	if err != nil {
		return nil, err
	}
	var before []Partition
	topics := s.byTopic()
	for _, a := range plan {
		if topics[a.Name.Topic] == nil {
			return nil, c.missingTopic(ctx, a.Name.Topic)
		}
		p, err := s.checkAssignment(a, topics[a.Name.Topic], rules)
		if err != nil {
			return nil, err
		}
		before, moves[a.Name] = append(before, p), balance.Move{Partition: a.Name, From: p.move().From, To: a.Replicas}
	}
	r := &Reassignment{DirMoves: dirMoves(plan, nil), cluster: c, survey: s, plan: plan, moves: slices.Collect(maps.Values(moves))}
	dirs, unanswered := c.askDirs(ctx, s.upAmong(append(assignedBrokers(standing(before, nil)), dirMoveBrokers(r.DirMoves)...)), names)
	for _, m := range r.DirMoves {
		if err := m.checkTarget(dirs); err != nil {
			return nil, errors.Join(unanswered, err)
		}
	}
	r.Undo = standing(before, locate(dirs))
	return r, ctx.Err()
}

// checkAssignment returns the one of a topic's partitions that a is for.
func (s *Survey) checkAssignment(a Assignment, partitions []Partition, rules PlanRules) (Partition, error) {
	if err := checkPartition(a.Name.Topic, a.Name.Index, len(partitions)); err != nil {
		return Partition{}, err
	}
	p := partitions[a.Name.Index]
	if err := s.checkUp(a.Replicas); err != nil {
		return p, fmt.Errorf("%s: %w", a.Name, err)
	}
	if now := len(p.move().To); rules.KeepReplicaCount && now != len(a.Replicas) {
		return p, fmt.Errorf("%s has %s, and would have %d", a.Name, Count(now, "replica"), len(a.Replicas))
	}
	return p, nil
}

// Throttle limits each broker to so many bytes a second, for the plan's moves and
// those under way.
func (r *Reassignment) Throttle(ctx context.Context, rate int64) error {
	if err := r.cluster.editLists(ctx, r.survey, kmsg.IncrementalAlterConfigOpAppend, balance.Throttled(r.moves), nil); err != nil {
		return err
	}
	return r.cluster.editRates(ctx, r.survey, balance.Copying(r.moves), kmsg.IncrementalAlterConfigOpSet, rate, balance.LeaderRateKey, balance.FollowerRateKey)
}

// ThrottleDirs limits the copying between the directories of each broker.
func (r *Reassignment) ThrottleDirs(ctx context.Context, rate int64) error {
	return r.cluster.editRates(ctx, r.survey, dirMoveBrokers(r.DirMoves), kmsg.IncrementalAlterConfigOpSet, rate, dirRateKey)
}

// Start starts the moves between brokers.
func (r *Reassignment) Start(ctx context.Context) error {
	for chunk := range slices.Chunk(r.plan, partitionsPerRequest) {
		targets := map[kafka.TopicPartition][]kafka.NodeID{}
		for _, a := range chunk {
			targets[a.Name] = a.Replicas
		}
		if err := r.cluster.reassign(ctx, targets); err != nil {
			return err
		}
	}
	return nil
}

// PlanState is how far a user's plan has come.
type PlanState struct {
	// Moving has every partition that is, also those of other plans.
	Moving map[kafka.TopicPartition]bool
	// Replicas lacks the partitions that do not exist.
	Replicas map[kafka.TopicPartition][]kafka.NodeID
	DirMoves []DirMove
	// Brokers and Topics are those whose throttles [PlanState.Unthrottle] removes.
	Brokers []kafka.NodeID
	Topics  []string

	cluster *Cluster
	survey  *Survey
}

// PlanState compares the cluster with a plan, which is not empty.
func (c *Cluster) PlanState(ctx context.Context, plan []Assignment) (*PlanState, error) {
	names := assignedNames(plan)
	state := &PlanState{Moving: map[kafka.TopicPartition]bool{}, Replicas: map[kafka.TopicPartition][]kafka.NodeID{}, Topics: topicNames(names), cluster: c}
	moving, err := c.MovesUnderWay(ctx)
	if err != nil {
		return nil, err
	}
	for _, p := range moving {
		state.Moving[p.Name] = true
	}
	if state.survey, err = c.surveyTopics(ctx, state.Topics); err != nil {
		return nil, err
	}
	for _, p := range state.survey.Partitions {
		state.Replicas[p.Name] = p.Replicas
	}
	named := assignedBrokers(plan)
	state.Brokers = state.survey.brokersWhere(func(b *Broker) bool { return b.Up || slices.Contains(named, b.ID) })
	dirs, err := c.askDirs(ctx, state.survey.upAmong(dirMoveBrokers(dirMoves(plan, nil))), names)
	state.DirMoves = dirMoves(plan, locate(dirs))
	return state, err
}

// Unthrottle removes the brokers' rates, and the lists of the plan's topics.
func (p *PlanState) Unthrottle(ctx context.Context) error {
	if err := p.cluster.editRates(ctx, p.survey, p.Brokers, kmsg.IncrementalAlterConfigOpDelete, 0, balance.LeaderRateKey, balance.FollowerRateKey, dirRateKey); err != nil {
		return err
	}
	return p.cluster.clearLists(ctx, p.survey)
}

// CancelPlan puts those of a plan's partitions that are moving back on their
// earlier brokers, and returns them in order.
func (c *Cluster) CancelPlan(ctx context.Context, plan []Assignment) ([]kafka.TopicPartition, error) {
	moving, err := c.reassignments(ctx)
	if err != nil {
		return nil, err
	}
	names := slices.DeleteFunc(assignedNames(plan), func(name kafka.TopicPartition) bool { _, ok := moving[name]; return !ok })
	slices.SortFunc(names, kafka.TopicPartition.Compare)
	return names, c.cancel(ctx, names)
}
