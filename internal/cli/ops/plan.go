package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/balance"
	"github.com/klamm-io/klamm/internal/kafka"
)

// Plan is a rebalance or a drain. It follows from the cluster's state alone, so
// planning again after an interruption gives what is left.
type Plan struct {
	// The moves start from where those under way will end.
	balance.Plan
	UnderWay []balance.Move
	// Elections counts the leaderships that are not with the preferred leader now.
	Elections int
	// OldThrottle says that an earlier run has left its throttle, and OldRate is
	// its bytes a second, or 0.
	OldThrottle bool
	OldRate     int64
	// Drain is the broker to empty, or kafka.NoNode. Mark says that it has yet to
	// be closed to new replicas.
	Drain kafka.NodeID
	Mark  bool

	Survey *Survey
}

// Empty reports whether running the plan would change nothing.
func (p *Plan) Empty() bool {
	return len(p.Moves)+len(p.UnderWay)+p.Elections == 0 && !p.OldThrottle && !p.Mark
}

// layout is the cluster as the planner sees it.
func (s *Survey) layout() (c balance.Cluster) {
	for _, b := range s.Brokers {
		c.Brokers = append(c.Brokers, balance.Broker{ID: b.ID, Rack: b.Rack, Live: b.Up, Draining: b.Drained})
	}
	for _, p := range s.Partitions {
		c.Partitions = append(c.Partitions, balance.Partition{Name: p.Name, Replicas: p.move().To, Bytes: p.Bytes, Offline: p.Leader == kafka.NoNode})
	}
	return c
}

func (p Partition) awaitsPreferred() bool {
	return !p.moving() && p.Leader != kafka.NoNode && p.Leader != p.Replicas[0] && slices.Contains(p.ISR, p.Replicas[0])
}

func (s *Survey) newPlan() (*Plan, error) {
	plan := &Plan{Survey: s, Drain: kafka.NoNode, OldThrottle: s.hasThrottles(), Elections: len(s.partitionsWhere(Partition.awaitsPreferred))}
	for _, b := range s.Brokers {
		if b.Silent != nil {
			return nil, fmt.Errorf("broker %d does not answer at %s: %w", b.ID, b.Address, b.Silent)
		}
		if plan.OldThrottle {
			plan.OldRate = max(plan.OldRate, b.rate)
		}
	}
	for _, p := range s.Partitions {
		if !p.moving() {
			continue
		}
		if down := s.downAmong(p.move().To); len(down) > 0 {
			return nil, fmt.Errorf("the move of %s cannot end while %s down (start what is down, or run klamm cluster cancel)", p.Name, nodesAre("broker", down))
		}
		plan.UnderWay = append(plan.UnderWay, p.move())
	}
	return plan, nil
}

// PlanRebalance plans to even out the brokers, and to empty those that are
// marked as drained.
func (c *Cluster) PlanRebalance(ctx context.Context) (*Plan, error) {
	s, err := c.Survey(ctx)
	if err != nil {
		return nil, err
	}
	// The partitions of a broker that is down could not move, and the others would
	// have to make up for that.
	loads := s.Loads()
	if down := s.brokersWhere(func(b *Broker) bool { return !b.Up && loads[b.ID].Replicas > 0 }); len(down) > 0 {
		return nil, fmt.Errorf("cannot rebalance while %s down (start what is down, or run klamm cluster drain %d)", nodesAre("broker", down), down[0])
	}
	plan, err := s.newPlan()
	if err != nil {
		return nil, cannot("rebalance", err)
	}
	plan.Plan = balance.Rebalance(s.layout())
	return plan, nil
}

// PlanDrain plans to empty a broker. One that is up must be emptied wholly. Of
// one that is down, any replica that can be made anew is worth having.
func (c *Cluster) PlanDrain(ctx context.Context, id kafka.NodeID) (*Plan, error) {
	s, err := c.Survey(ctx)
	if err != nil {
		return nil, err
	}
	b, err := s.known(id)
	if err != nil {
		return nil, err
	}
	action := fmt.Sprintf("drain broker %d", id)
	plan, err := s.newPlan()
	if err != nil {
		return nil, cannot(action, err)
	}
	// A broker that is not registered has no settings.
	plan.Drain, plan.Mark = id, !b.Drained && b.Address != ""
	layout := s.layout()
	for i := range layout.Brokers {
		// Two brokers that are down may share a partition, which can then move only
		// off both at once.
		if other := &layout.Brokers[i]; other.ID == id || !b.Up && !other.Live {
			other.Draining = true
		}
	}
	plan.Plan = balance.Drain(layout, id)
	if len(plan.Stuck) > 0 && (b.Up || len(plan.Moves)+len(plan.UnderWay) == 0) {
		return nil, cannot(action, plan.Obstacles())
	}
	if b.Up && len(s.brokersWhere(func(o *Broker) bool { return o != b && o.Up && !o.Drained })) == 0 {
		return nil, cannot(action, errors.New("no other broker could take new partitions (add a broker)"))
	}
	return plan, nil
}

// Obstacles says why some replicas stay on a drained broker, or is nil.
func (p *Plan) Obstacles() error {
	stuck := map[balance.Obstacle][]kafka.TopicPartition{}
	for _, s := range p.Stuck {
		stuck[s.Obstacle] = append(stuck[s.Obstacle], s.Name)
	}
	var causes []string
	if names := stuck[balance.TooFewBrokers]; len(names) > 0 {
		left := p.Survey.brokersWhere(func(b *Broker) bool { return b.Up && !b.Drained && b.ID != p.Drain })
		causes = append(causes, fmt.Sprintf("%s more replicas than the %s left to hold them (add a broker, or lower the number of replicas)", someDo(names, "has", "have"), Count(len(left), "broker")))
	}
	if names := stuck[balance.NoLeader]; len(names) > 0 {
		causes = append(causes, someDo(names, "has", "have")+" no leader to copy from (see klamm cluster status)")
	}
	if names := stuck[balance.ReplicaDown]; len(names) > 0 {
		causes = append(causes, someDo(names, "has", "have")+" another replica on a broker that is down (start or drain that one first)")
	}
	if len(causes) == 0 {
		return nil
	}
	return errors.New(strings.Join(causes, "; "))
}
