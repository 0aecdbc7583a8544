package controller

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/balance"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
)

// balanceNews is what a review has found.
type balanceNews struct {
	joined, gone []kafka.NodeID
	// overruled says that a person has cancelled or changed one of the moves.
	overruled bool
}

// reviewBalancing brings the state of automatic balancing up to date with the
// brokers and with its wave. overdue are the brokers that are away for too long.
func (d *draft) reviewBalancing(overdue []kafka.NodeID) (news balanceNews) {
	was := d.image.Balancing()
	is := was
	is.Known, is.Absent = nil, nil
	for _, b := range d.image.Brokers() {
		switch {
		case !b.Active() && (slices.Contains(was.Absent, b.ID) || slices.Contains(overdue, b.ID)):
			is.Absent = append(is.Absent, b.ID)
		case !d.image.Cordoned(b.ID) && (b.Active() || slices.Contains(was.Known, b.ID)):
			is.Known = append(is.Known, b.ID)
		}
	}
	news.joined = keep(is.Known, notIn(was.Known))
	unregistered := keep(was.Known, func(id kafka.NodeID) bool { return !isRegistered(d.image, id) })
	news.gone = keep(slices.Concat(keep(is.Absent, notIn(was.Absent)), unregistered), func(id kafka.NodeID) bool {
		return anyPartition(d.image, func(p metadata.Partition) bool { return slices.Contains(p.Replicas, id) })
	})
	is.Moves, news.overruled = d.reviewWave(was.Moves, is.Absent)
	is.Due = was.Due && !news.overruled || len(news.joined)+len(news.gone) > 0

	// A person's move may have come to rely on the throttle.
	unthrottle := len(is.Moves) == 0 && len(is.Throttles)+len(is.Rates) > 0 && !anyPartition(d.image, metadata.Partition.Reassigning)
	if unthrottle {
		d.removeThrottles(is)
		is.Throttles, is.Rates = nil, nil
	}
	if unthrottle || is.Due != was.Due || len(is.Moves) != len(was.Moves) || !slices.Equal(is.Known, was.Known) || !slices.Equal(is.Absent, was.Absent) {
		d.emit(metadata.BalancingSet{Balancing: is})
	}
	return news
}

func isRegistered(image *metadata.Image, id kafka.NodeID) bool {
	_, ok := image.Broker(id)
	return ok
}

func anyPartition(image *metadata.Image, match func(metadata.Partition) bool) bool {
	for t := range image.Topics() {
		if slices.ContainsFunc(t.Partitions, match) {
			return true
		}
	}
	return false
}

// reviewWave returns the moves that are still under way. It gives the ended ones
// their preferred leader, and cancels those that wait for an absent broker.
func (d *draft) reviewWave(moves []metadata.BalancingMove, absent []kafka.NodeID) (left []metadata.BalancingMove, overruled bool) {
	lost := func(id kafka.NodeID) bool { return slices.Contains(absent, id) || !isRegistered(d.image, id) }
	var ended []kafka.TopicPartition
	for _, m := range moves {
		t := d.image.TopicByID(m.Partition.Topic)
		if t == nil {
			continue
		}
		p, name := t.Partitions[m.Partition.Index], kafka.TopicPartition{Topic: t.Name, Index: m.Partition.Index}
		switch {
		case !slices.Equal(p.Target(), m.To):
			overruled = true
		case !p.Reassigning():
			ended = append(ended, name)
		case !slices.ContainsFunc(m.To, lost) || d.reassign(Reassignment{Partition: name, Cancel: true})[0] != nil:
			left = append(left, m)
		}
	}
	// A preferred leader that is not ready gets its partition later, like any other.
	d.electLeaders(Election{Partitions: ended}, nil)
	return left, overruled
}

// mayBalance reports whether a wave may start: nothing is moving, and no broker
// that holds replicas is away and may yet come back.
func mayBalance(image *metadata.Image) bool {
	state := image.Balancing()
	var awaited []kafka.NodeID
	for _, b := range image.Brokers() {
		if !b.Active() && !slices.Contains(state.Absent, b.ID) {
			awaited = append(awaited, b.ID)
		}
	}
	return len(state.Moves)+len(state.Throttles)+len(state.Rates) == 0 && !anyPartition(image, func(p metadata.Partition) bool {
		return p.Reassigning() || slices.ContainsFunc(p.Replicas, in(awaited))
	})
}

// balanceLayout is the cluster as the planner should see it. A broker that a
// person drains is that person's business, so it neither gives nor takes.
func balanceLayout(image *metadata.Image, sizes map[kafka.TopicPartition]int64) (c balance.Cluster) {
	listed := map[kafka.NodeID]bool{}
	for _, b := range image.Brokers() {
		listed[b.ID] = true
		c.Brokers = append(c.Brokers, balance.Broker{
			ID: b.ID, Rack: b.Rack, Live: b.Active() && !image.Cordoned(b.ID), Draining: slices.Contains(image.Balancing().Absent, b.ID),
		})
	}
	for t := range image.Topics() {
		for i, p := range t.Partitions {
			name := kafka.TopicPartition{Topic: t.Name, Index: int32(i)}
			c.Partitions = append(c.Partitions, balance.Partition{Name: name, Replicas: p.Replicas, Bytes: sizes[name], Offline: p.Leader == kafka.NoNode})
			for _, id := range p.Replicas {
				if !listed[id] {
					listed[id], c.Brokers = true, append(c.Brokers, balance.Broker{ID: id, Draining: true})
				}
			}
		}
	}
	return c
}

// planHolds reports whether the cluster is still as the plan's next wave expects.
func (d *draft) planHolds(plan balancePlan, wave []balance.Move) bool {
	state := d.image.Balancing()
	unfit := func(id kafka.NodeID) bool { return !isActive(d.image)(id) || d.image.Cordoned(id) }
	return state.Due && slices.Equal(state.Known, plan.known) && slices.Equal(state.Absent, plan.absent) && mayBalance(d.image) &&
		!slices.ContainsFunc(wave, func(m balance.Move) bool {
			t := d.image.Topic(m.Partition.Topic)
			return t == nil || int(m.Partition.Index) >= len(t.Partitions) ||
				!slices.Equal(t.Partitions[m.Partition.Index].Replicas, m.From) || slices.ContainsFunc(m.To, unfit)
		})
}

// startWave throttles, starts and remembers the moves, all or nothing. An empty
// wave ends the rebalance.
func (d *draft) startWave(wave []balance.Move, rate int64) error {
	trial, state := *d, d.image.Balancing()
	state.Due = len(wave) > 0
	var reassignments []Reassignment
	for _, m := range wave {
		reassignments = append(reassignments, Reassignment{Partition: m.Partition, Replicas: m.To})
		id := kafka.PartitionID{Topic: d.image.Topic(m.Partition.Topic).ID, Index: m.Partition.Index}
		state.Moves = append(state.Moves, metadata.BalancingMove{Partition: id, To: m.To})
	}
	var listErr, rateErr error
	state.Throttles, listErr = trial.addThrottled(balance.Throttled(wave))
	state.Rates, rateErr = trial.addRates(balance.Copying(wave), rate)
	if err := cmp.Or(listErr, rateErr, errors.Join(trial.reassign(reassignments...)...)); err != nil {
		return err
	}
	trial.emit(metadata.BalancingSet{Balancing: state})
	*d = trial
	return nil
}

// addThrottled adds to the topics' lists, and returns what was not there already.
func (d *draft) addThrottled(lists balance.Lists) (added []metadata.BalancingThrottle, _ error) {
	for _, topic := range slices.Sorted(maps.Keys(lists)) {
		for _, key := range slices.Sorted(maps.Keys(lists[topic])) {
			t := d.image.Topic(topic)
			have := listItems(t.Configs[key])
			entries := slices.DeleteFunc(lists[topic][key], func(e string) bool { return slices.Contains(have, e) || slices.Contains(have, "*") })
			if len(entries) == 0 {
				continue
			}
			if err := d.setConfig(Resource{kmsg.ConfigResourceTypeTopic, topic}, key, strings.Join(slices.Concat(have, entries), ",")); err != nil {
				return nil, err
			}
			added = append(added, metadata.BalancingThrottle{Topic: t.ID, Key: key, Entries: entries})
		}
	}
	return added, nil
}

// addRates sets the rates that no person has set, and returns those.
func (d *draft) addRates(ids []kafka.NodeID, rate int64) (added []metadata.BalancingRate, _ error) {
	for _, id := range keep(ids, isActive(d.image)) {
		for _, key := range []string{balance.LeaderRateKey, balance.FollowerRateKey} {
			if d.image.BrokerConfigs(id)[key] != "" || d.image.BrokerConfigs(kafka.NoNode)[key] != "" {
				continue
			}
			r := metadata.BalancingRate{Broker: id, Key: key, Value: strconv.FormatInt(rate, 10)}
			if err := d.setConfig(Resource{kmsg.ConfigResourceTypeBroker, strconv.Itoa(int(id))}, key, r.Value); err != nil {
				return nil, err
			}
			added = append(added, r)
		}
	}
	return added, nil
}

func (d *draft) setConfig(r Resource, key, value string) error {
	edit := Edit{Setting: Setting{Key: key, Value: &value}, Op: kmsg.IncrementalAlterConfigOpSet}
	return d.alterConfigs([]ConfigChange{{Resource: r, Edits: []Edit{edit}}})[0]
}

// removeThrottles takes back what a wave set, unless a person has changed it since.
func (d *draft) removeThrottles(state metadata.Balancing) {
	for _, r := range state.Rates {
		if configs := maps.Clone(d.image.BrokerConfigs(r.Broker)); configs[r.Key] == r.Value {
			delete(configs, r.Key)
			d.emit(metadata.BrokerConfigsSet{Broker: r.Broker, Configs: configs})
		}
	}
	for _, throttle := range state.Throttles {
		t := d.image.TopicByID(throttle.Topic)
		if t == nil || t.Configs[throttle.Key] == "" {
			continue
		}
		configs := maps.Clone(t.Configs)
		left := slices.DeleteFunc(listItems(configs[throttle.Key]), func(e string) bool { return slices.Contains(throttle.Entries, e) })
		if configs[throttle.Key] = strings.Join(left, ","); len(left) == 0 {
			delete(configs, throttle.Key)
		}
		d.emit(metadata.TopicConfigsSet{Topic: t.ID, Configs: configs})
	}
}
