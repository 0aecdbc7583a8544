package sim

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
)

// followOffsets reads the offsets of recent transactions.
func (c *client) followOffsets() {
	for c.going() && !c.recovered.Load() {
		c.think(c.millis(40, 250))
		if ids := c.outcomes.usedIDs(); len(ids) > 0 {
			_ = c.readOffsets(pick(c.dice, ids[max(0, len(ids)-4):]...), !c.oneIn(4))
		}
	}
}

// readOffsets returns an error unless it gets the offsets of all partitions.
func (c *client) readOffsets(id string, stable bool) error {
	coordinator, err := c.findCoordinator(ofGroup, id)
	var known floor
	if err == nil && stable {
		// A deposed coordinator may answer from what it last knew, as in Kafka. One
		// that has just stored a commit knows all that came before.
		known = c.outcomes.floor(id)
		err = c.commitOffset(coordinator, group{name: id})
	}
	if err != nil {
		return err
	}
	return c.fetchOffsets(coordinator, id, known)
}

// readOwnOffsets races the marker of a commit, at the coordinator that stored its offsets.
func (p *transactor) readOwnOffsets(t *transaction) {
	own := floor{}
	for _, partition := range t.offsets {
		own[partition] = t
	}
	if len(own) > 0 {
		_ = p.fetchOffsets(p.groupCoordinator, t.id, own)
	}
}

// fetchOffsets asks for stable offsets if it has a floor.
func (c *client) fetchOffsets(coordinator kafka.NodeID, id string, known floor) error {
	resp, err := ask[*kmsg.OffsetFetchResponse](c, coordinator, &kmsg.OffsetFetchRequest{
		Version: 7, Group: id, RequireStable: known != nil,
		Topics: []kmsg.OffsetFetchRequestTopic{{Topic: ordersTopic, Partitions: []int32{0, 1}}},
	})
	if err == nil {
		err = c.outcome(resp.ErrorCode)
	}
	if err != nil {
		return err
	}
	for _, reply := range resp.Topics[0].Partitions {
		refused := c.outcome(reply.ErrorCode)
		c.note(c.name, "%s has %d for partition %d at node %d: %v", id, reply.Offset, reply.Partition, coordinator, refused)
		if err = errors.Join(err, refused); refused == nil {
			c.outcomes.readOffset(id, reply.Partition, reply.Offset, known, witness{"read from", coordinator, time.Now()})
		} else if errors.Is(refused, kerr.UnstableOffsetCommit) {
			c.count(unstableOffsets, 1)
		}
	}
	return err
}

// auditTransactions requires that every transaction ends, on every replica, and
// reads what each then shows.
func (c *client) auditTransactions(deadline time.Time) {
	for _, l := range c.ledgersOf(ordersTopic) {
		positions := map[int32]*kafka.Offset{}
		c.awaitOr(stuck, deadline, "the last stable offset to reach the end", func() error {
			err := c.health()
			if err != nil {
				return err
			}
			placed := c.layout.partitions[l.TopicPartition]
			c.listOffsets(kafka.NodeID(placed.Leader), l.Topic, readUncommitted)
			for _, id := range placed.Replicas {
				if positions[id] == nil {
					positions[id] = new(l.deleted())
				}
				if err = c.readUpTo(l, kafka.NodeID(id), positions[id], l.reached()); err != nil {
					break
				}
			}
			return err
		})
	}
	for _, id := range c.outcomes.usedIDs() {
		c.awaitOr(stuck, deadline, "stable offsets of "+id, func() error { return c.readOffsets(id, true) })
	}
	c.awaitOr(stuck, deadline, "the coordinators to end all transactions", c.checkNoneOpen)
}

func (c *client) checkNoneOpen() error {
	for id := kafka.NodeID(1); c.isBroker(id); id++ {
		resp, err := ask[*kmsg.ListTransactionsResponse](c, id, &kmsg.ListTransactionsRequest{})
		if err == nil {
			err = c.outcome(resp.ErrorCode)
		}
		if err != nil {
			return err
		}
		for _, t := range resp.TransactionStates {
			if t.TransactionState != "Empty" && !strings.HasPrefix(t.TransactionState, "Complete") {
				return fmt.Errorf("%s is %s at node %d", t.TransactionalID, t.TransactionState, id)
			}
		}
	}
	return nil
}
