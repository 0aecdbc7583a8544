package group

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/record"
)

// A shard holds the groups of one partition of the offsets topic.
type shard struct {
	Options
	maxGroups int
	newUUID   func() string

	groups map[string]*group
	// transactions lists where each open transaction has committed offsets.
	transactions map[kafka.ProducerID]map[groupPartition]bool
	// full is set once the refusal of new groups has been logged.
	full bool
}

func newShard(opts Options, maxGroups int, newUUID func() string) *shard {
	return &shard{
		Options: opts, maxGroups: maxGroups, newUUID: newUUID,
		groups: make(map[string]*group), transactions: make(map[kafka.ProducerID]map[groupPartition]bool),
	}
}

// Apply implements [coordinator.Machine]. Compaction may have removed any
// record that a later one replaces, so none relies on an earlier one.
func (s *shard) Apply(r record.Record) error {
	key, err := decodeKey(r.Key)
	if err != nil {
		return err
	}
	switch g := s.groups[key.group]; {
	case key.kind == unknownKey, g == nil && r.Value == nil:
	case key.kind == offsetKey && r.Value == nil:
		g.offsets.remove(key.partition)
		delete(g.undecided, key.partition)
	case key.kind == offsetKey:
		c, err := decodeOffset(r)
		if err != nil {
			return err
		}
		g = s.ensure(key.group)
		g.offsets.put(key.partition, c)
		overtake(g.undecided[key.partition])
	case key.kind == consumerKey:
		return s.ensure(key.group).applyConsumerRecord(key, r)
	case r.Value == nil:
		g.stored = nil
		if g.consumers == nil && len(g.offsets) == 0 && len(g.undecided) == 0 {
			delete(s.groups, g.id)
		}
	default:
		stored, err := decodeGroup(r.Value)
		if err != nil {
			return err
		}
		s.ensure(key.group).stored = stored
	}
	return nil
}

// Start implements [coordinator.Machine]. Each group takes up its last stored
// generation or epoch, so its members go on without a rebalance.
func (s *shard) Start(step *coordinator.Step) {
	for _, g := range s.groups {
		if c := g.consumers; c != nil && c.version != nil && c.plan != nil {
			c.start(step)
		} else if c != nil {
			step.Delete(c.keys()...) // the remains of a conversion or a deletion
		}
		if g.stored != nil {
			g.restore(step, g.stored)
		}
		g.planSweep(step)
	}
}

// ensure returns a group, which starts out empty if it is new.
func (s *shard) ensure(id string) *group {
	g := s.groups[id]
	if g == nil {
		g = &group{shard: s, id: id, state: empty}
		s.groups[id] = g
	}
	return g
}

// checkRoom refuses a new group when the shard has its share of them.
func (s *shard) checkRoom(id string) error {
	if len(s.groups) < s.maxGroups {
		s.full = false
		return nil
	}
	if !s.full {
		s.full = true
		s.Logger.Warn("new groups are refused until others are deleted or expire", "group", clip(id), "groups_in_partition", len(s.groups))
	}
	return kafka.Errorf(kerr.PolicyViolation, "this partition of %s already holds %d groups", kafka.OffsetsTopic, len(s.groups))
}
