package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/balance"
	"github.com/klamm-io/klamm/internal/kafka"
)

const (
	// The pause between two looks at a wave grows from the first to the second.
	firstMovePoll, lastMovePoll = 20 * time.Millisecond, 500 * time.Millisecond
	// metadataPatience is how long a broker may take to show a change.
	metadataPatience = 3 * time.Second
	// partitionsPerRequest bounds the cancellations or elections asked for at once.
	partitionsPerRequest = 1000
)

// RunProgress is how far a plan has come.
type RunProgress struct {
	MovesDone, Moves   int
	BytesCopied, Bytes int64
	// Stalled says what the moves wait for, if it is not the copying.
	Stalled string
}

type run struct {
	*Cluster
	survey *Survey
	rate   int64
	report func(RunProgress)
	done   RunProgress // by the waves that have ended
	// listed is what this run, or the one before, last put in the topics' lists.
	listed balance.Lists
}

// Run carries out a plan in waves, at rate bytes a second for each broker, or
// with 0 at full speed. If it ends early, the wave under way goes on, throttled.
func (c *Cluster) Run(ctx context.Context, plan *Plan, rate int64, report func(RunProgress)) error {
	r := &run{Cluster: c, survey: plan.Survey, rate: rate, report: report}
	r.done.Moves = len(plan.UnderWay) + len(plan.Moves)
	r.done.Bytes = balance.BytesToCopy(plan.UnderWay...) + balance.BytesToCopy(plan.Moves...)
	if plan.Mark {
		err := c.editBroker(ctx, plan.Drain, configEdit{cordonKey, kmsg.IncrementalAlterConfigOpSet, everything})
		if err != nil && !r.survey.cannotBeSet(plan.Drain, err) {
			return cannot(fmt.Sprintf("close broker %d to new replicas", plan.Drain), err)
		}
	}
	if plan.OldThrottle {
		r.listed = r.survey.throttled
	}
	if plan.OldThrottle && rate != plan.OldRate {
		if err := c.setRates(ctx, r.survey, r.survey.brokersWhere(func(b *Broker) bool { return b.rate != 0 }), rate); err != nil {
			return err
		}
	}
	if err := r.await(ctx, plan.UnderWay); err != nil {
		return err
	}
	for rest := plan.Moves; len(rest) > 0; {
		var wave []balance.Move
		wave, rest = balance.NextWave(rest)
		if err := r.start(ctx, wave); err != nil {
			return err
		}
		if err := r.await(ctx, wave); err != nil {
			return err
		}
	}
	return r.finish(ctx, plan)
}

// placement returns the state of those of the moves' partitions that still exist.
func (r *run) placement(ctx context.Context, moves []balance.Move) (map[kafka.TopicPartition]Partition, error) {
	topics := map[string]bool{}
	for _, m := range moves {
		topics[m.Partition.Topic] = true
	}
	partitions, err := r.partitions(ctx, slices.Sorted(maps.Keys(topics)))
	byName := make(map[kafka.TopicPartition]Partition, len(partitions))
	for _, p := range partitions {
		byName[p.Name] = p
	}
	return byName, err
}

func changedMeanwhile(p Partition) error {
	return fmt.Errorf("stopped: something else has moved %s or cancelled its move (run this again for a new plan)", p.Name)
}

func (r *run) start(ctx context.Context, wave []balance.Move) error {
	now, err := r.placement(ctx, wave)
	if err != nil {
		return err
	}
	targets := map[kafka.TopicPartition][]kafka.NodeID{}
	for _, m := range wave {
		if p, exists := now[m.Partition]; exists {
			if p.moving() || !slices.Equal(p.Replicas, m.From) {
				return changedMeanwhile(p)
			}
			targets[m.Partition] = m.To
		}
	}
	if copying := balance.Copying(wave); r.rate != 0 && len(copying) > 0 {
		lists := balance.Throttled(wave)
		if err := r.editLists(ctx, r.survey, kmsg.IncrementalAlterConfigOpAppend, lists, nil); err != nil {
			return err
		}
		if err := r.editLists(ctx, r.survey, kmsg.IncrementalAlterConfigOpSubtract, r.listed, lists); err != nil {
			return err
		}
		r.listed = lists
		if err := r.setRates(ctx, r.survey, copying, r.rate); err != nil {
			return err
		}
	}
	return r.reassign(ctx, targets)
}

// reassign starts moves, and cancels those whose target is nil.
func (c *Cluster) reassign(ctx context.Context, targets map[kafka.TopicPartition][]kafka.NodeID) error {
	req := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	for topic, indexes := range byTopic(slices.Collect(maps.Keys(targets))) {
		t := kmsg.AlterPartitionAssignmentsRequestTopic{Topic: topic}
		for _, index := range indexes {
			replicas := convertIDs[int32](targets[kafka.TopicPartition{Topic: topic, Index: index}])
			t.Partitions = append(t.Partitions, kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: index, Replicas: replicas})
		}
		req.Topics = append(req.Topics, t)
	}
	resp, err := req.RequestWith(ctx, c.one)
	if err == nil {
		err = answer(resp.ErrorCode, resp.ErrorMessage)
	}
	if err != nil {
		return cannot("reassign partitions", err)
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			err := answer(p.ErrorCode, p.ErrorMessage)
			if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) && !errors.Is(err, kerr.NoReassignmentInProgress) {
				return cannot("reassign "+kafka.TopicPartition{Topic: t.Topic, Index: p.Partition}.String(), err)
			}
		}
	}
	return nil
}

// await returns once every partition of the wave is where it should be.
func (r *run) await(ctx context.Context, wave []balance.Move) error {
	lastSound := time.Now()
	for pause := firstMovePoll; len(wave) > 0; pause = min(2*pause, lastMovePoll) {
		now, err := r.placement(ctx, wave)
		if err != nil {
			return err
		}
		var left []balance.Move
		var astray error
		for _, m := range wave {
			p, exists := now[m.Partition]
			if !exists || !p.moving() && slices.Equal(p.Replicas, m.To) {
				r.done.MovesDone++
				r.done.BytesCopied += balance.BytesToCopy(m)
				continue
			}
			if left = append(left, m); !slices.Equal(p.move().To, m.To) {
				astray = changedMeanwhile(p)
			}
		}
		if astray == nil {
			lastSound = time.Now()
		} else if time.Since(lastSound) > metadataPatience {
			return astray
		}
		if wave = left; len(wave) == 0 {
			r.report(r.done)
			break
		}
		r.report(r.measure(ctx, wave))
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
	return nil
}

// measure adds what the moves under way have copied. A broker that does not
// answer only makes the figure too low.
func (r *run) measure(ctx context.Context, wave []balance.Move) RunProgress {
	progress := r.done
	_, brokers, _ := r.brokers(ctx)
	var down []kafka.NodeID
	for _, b := range brokers {
		if !b.Up {
			if slices.ContainsFunc(wave, func(m balance.Move) bool { return slices.Contains(m.To, b.ID) }) {
				down = append(down, b.ID)
			}
			continue
		}
		incoming := slices.DeleteFunc(slices.Clone(wave), func(m balance.Move) bool { return !slices.Contains(m.Added(), b.ID) })
		if len(incoming) == 0 {
			continue
		}
		var names []kafka.TopicPartition
		for _, m := range incoming {
			names = append(names, m.Partition)
		}
		dirs, _ := r.logDirs(ctx, b.ID, names)
		sizes := map[kafka.TopicPartition]int64{}
		balance.NoteSizes(sizes, dirs)
		for _, m := range incoming {
			progress.BytesCopied += min(sizes[m.Partition], m.Bytes)
		}
	}
	if len(down) > 0 {
		progress.Stalled = nodesAre("broker", down) + " down"
	}
	return progress
}

func (r *run) finish(ctx context.Context, plan *Plan) error {
	s, err := r.Survey(ctx)
	if err != nil {
		return err
	}
	switch {
	case slices.ContainsFunc(s.Partitions, Partition.moving):
		// Those moves are somebody else's, and may rely on the rates.
		err = r.editLists(ctx, s, kmsg.IncrementalAlterConfigOpSubtract, r.listed, nil)
	case r.listed != nil:
		err = r.clearThrottles(ctx, s)
	}
	if err != nil {
		return err
	}
	if err := r.electPreferred(ctx, s.partitionsWhere(Partition.awaitsPreferred)); err != nil {
		return err
	}
	if held := s.heldBy(plan.Drain); len(held) > 0 {
		cause := plan.Obstacles()
		if cause == nil {
			cause = errors.New("they came after the plan was made (run this again)")
		}
		return fmt.Errorf("broker %d still holds %s: %w", plan.Drain, Count(len(held), "replica"), cause)
	}
	return nil
}

// CancelMoves puts every partition that is moving back on its earlier brokers,
// and removes the throttle. It returns how many were moving.
func (c *Cluster) CancelMoves(ctx context.Context) (moves int, throttled bool, err error) {
	s, err := c.Survey(ctx)
	if err != nil {
		return 0, false, err
	}
	moving := s.partitionsWhere(Partition.moving)
	if err := c.cancel(ctx, moving); err != nil {
		return 0, false, err
	}
	if s.hasThrottles() {
		err = c.clearThrottles(ctx, s)
	}
	return len(moving), s.hasThrottles(), err
}

func (c *Cluster) cancel(ctx context.Context, moving []kafka.TopicPartition) error {
	for chunk := range slices.Chunk(moving, partitionsPerRequest) {
		targets := map[kafka.TopicPartition][]kafka.NodeID{}
		for _, name := range chunk {
			targets[name] = nil
		}
		if err := c.reassign(ctx, targets); err != nil {
			return err
		}
	}
	return nil
}
