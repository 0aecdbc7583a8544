package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/balance"
	"github.com/klamm-io/klamm/internal/kafka"
)

// A run's throttle has two parts: entries in the topics' lists, and rates on the
// brokers. Some entry is there from before the first rate is set until after the
// last is removed, so the lists alone tell whether a run has left anything. A
// list of * and the rates set for all brokers at once are never a run's.

// isStanding reports whether a topic's list throttles all of its replicas.
func isStanding(list []string) bool { return slices.Contains(list, everything) }

func (s *Survey) hasThrottles() bool {
	for _, lists := range s.throttled {
		for _, list := range lists {
			if len(list) > 0 && !isStanding(list) {
				return true
			}
		}
	}
	return false
}

// editLists adds entries to the topics' lists, or subtracts them, but for those in except.
func (c *Cluster) editLists(ctx context.Context, s *Survey, op kmsg.IncrementalAlterConfigOp, lists, except balance.Lists) error {
	edits := map[string][]configEdit{}
	for topic, byKey := range lists {
		for key, entries := range byKey {
			entries = without(entries, except[topic][key])
			if len(entries) > 0 && !isStanding(s.throttled[topic][key]) {
				edits[topic] = append(edits[topic], configEdit{key, op, strings.Join(entries, ",")})
			}
		}
	}
	if err := editConfigs(ctx, c.one, kmsg.ConfigResourceTypeTopic, edits); err != nil {
		return fmt.Errorf("cannot change the throttled replicas: %w", err)
	}
	return nil
}

// setRates limits the brokers to so many bytes a second, or with 0 lifts the limit.
func (c *Cluster) setRates(ctx context.Context, s *Survey, ids []kafka.NodeID, rate int64) error {
	op := kmsg.IncrementalAlterConfigOpSet
	if rate == 0 {
		op = kmsg.IncrementalAlterConfigOpDelete
	}
	return c.editRates(ctx, s, ids, op, rate, balance.LeaderRateKey, balance.FollowerRateKey)
}

// editRates sets or deletes some of the rates of each broker.
func (c *Cluster) editRates(ctx context.Context, s *Survey, ids []kafka.NodeID, op kmsg.IncrementalAlterConfigOp, rate int64, keys ...string) error {
	var edits []configEdit
	for _, key := range keys {
		edits = append(edits, configEdit{key, op, strconv.FormatInt(rate, 10)})
	}
	for _, id := range ids {
		err := c.editBroker(ctx, id, edits...)
		if err != nil && !s.cannotBeSet(id, err) {
			return fmt.Errorf("cannot change the throttle of broker %d: %w", id, err)
		}
	}
	return nil
}

// cannotBeSet reports whether err refuses a setting only because its broker is
// gone. Such a broker copies nothing and is given nothing.
func (s *Survey) cannotBeSet(id kafka.NodeID, err error) bool {
	b := s.broker(id)
	return errors.Is(err, kerr.InvalidRequest) && (b == nil || !b.Up)
}

// clearThrottles removes the rates set on single brokers and every list but *.
func (c *Cluster) clearThrottles(ctx context.Context, s *Survey) error {
	if err := c.setRates(ctx, s, s.brokersWhere(func(b *Broker) bool { return b.rate != 0 || !b.Up || b.Silent != nil }), 0); err != nil {
		return err
	}
	return c.clearLists(ctx, s)
}

// clearLists removes every list but * from the surveyed topics.
func (c *Cluster) clearLists(ctx context.Context, s *Survey) error {
	edits := map[string][]configEdit{}
	for topic, lists := range s.throttled {
		for _, key := range slices.Sorted(maps.Keys(lists)) {
			if !isStanding(lists[key]) {
				edits[topic] = append(edits[topic], configEdit{key: key, op: kmsg.IncrementalAlterConfigOpDelete})
			}
		}
	}
	if err := editConfigs(ctx, c.one, kmsg.ConfigResourceTypeTopic, edits); err != nil {
		return fmt.Errorf("cannot remove the throttle: %w", err)
	}
	return nil
}
