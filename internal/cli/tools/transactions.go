package tools

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/internal/kafka"
)

func transactions() Tool {
	return Tool{
		Name:    "kafka-transactions",
		Summary: "Look at transactions and their producers, and end those that hang",
		Examples: []string{
			"kafka-transactions --bootstrap-server localhost:9092 list",
			"kafka-transactions --bootstrap-server localhost:9092 find-hanging --topic orders",
			"kafka-transactions --bootstrap-server localhost:9092 forceTerminateTransaction --transactionalId billing-1",
		},
		define: func(f *flags) action {
			if version := f.exact("version"); version != nil {
				version.also("v")
			}
			conn := f.connection()
			add := func(name, summary string, define func(*flags) transactionWork) {
				f.subcommand(name, summary, func(f *flags) action {
					work := define(f)
					return func(ctx context.Context, t *terminal) error {
						return conn.run(ctx, t, func(c *ops.Cluster) error { return work(ctx, t, c) })
					}
				})
			}
			add("list", "print every transactional id", transactionList)
			add("describe", "print the state of a transactional id", transactionDescribe)
			add("describe-producers", "print the producers of a partition", transactionProducers)
			add("find-hanging", "print the open transactions that no coordinator will end", transactionFindHanging)
			add("abort", "abort a hanging transaction in one partition, without its coordinator", transactionAbort)
			add("forceTerminateTransaction", "abort an id's transaction everywhere, and fence its producer", transactionTerminate)
			return nil
		},
	}
}

type transactionWork func(ctx context.Context, t *terminal, c *ops.Cluster) error

// transactionTable ends every cell with a tab.
func transactionTable(t *terminal, titles string, rows [][]string) {
	var columns []column
	for title := range strings.FieldsSeq(titles) {
		columns = append(columns, column{title: title, width: len(title), grows: true})
	}
	for _, line := range layOut(columns, rows, "\t") {
		t.println(line + "\t")
	}
}

func transactionList(f *flags) transactionWork {
	longer := f.number("duration-filter", "MS", "only those that began longer ago; all, if negative", math.MinInt64, math.MaxInt64)
	pattern := f.text("transactional-id-pattern", "PATTERN", "only the ids that match")
	return func(ctx context.Context, t *terminal, c *ops.Cluster) error {
		filter := ops.TransactionFilter{Pattern: pattern.value()}
		if millis := longer.intOr(-1); millis >= 0 {
			filter.LongerThanMillis = &millis
		}
		listed, err := c.ListTransactions(ctx, filter)
		if err != nil {
			return err
		}
		var rows [][]string
		for _, l := range listed {
			rows = append(rows, []string{l.TxnID, numberOr(l.Coordinator, "-1"), numberOr(l.ProducerID, "-1"), l.State})
		}
		transactionTable(t, "TransactionalId Coordinator ProducerId TransactionState", rows)
		return nil
	}
}

func transactionDescribe(f *flags) transactionWork {
	id := f.text("transactional-id", "ID", "the transactional id").required()
	return func(ctx context.Context, t *terminal, c *ops.Cluster) error {
		txn, err := c.DescribeTransaction(ctx, id.value())
		if err != nil {
			return err
		}
		duration := "None"
		if txn.StartTimestamp >= 0 {
			duration = strconv.FormatInt(time.Now().UnixMilli()-txn.StartTimestamp, 10)
		}
		var partitions []string
		for _, p := range javaHashOrder(txn.Partitions, defaultHashCapacity, partitionHashCode) {
			partitions = append(partitions, p.String())
		}
		transactionTable(t, "CoordinatorId TransactionalId ProducerId ProducerEpoch TransactionState TransactionTimeoutMs "+
			"CurrentTransactionStartTimeMs TransactionDurationMs TopicPartitions", [][]string{{
			numberOr(txn.Coordinator, "-1"), txn.TxnID, numberOr(txn.ProducerID, "-1"), numberOr(txn.ProducerEpoch, "-1"), txn.State,
			numberOr(txn.TimeoutMillis, "-1"), numberOr(txn.StartTimestamp, "None"), duration, strings.Join(partitions, ","),
		}})
		return nil
	}
}

// transactionPartition declares the two flags that name a partition.
func transactionPartition(f *flags) func() kafka.TopicPartition {
	topic := f.text("topic", "NAME", "the topic").required()
	index := f.number("partition", "N", "the partition", 0, math.MaxInt32).required()
	return func() kafka.TopicPartition {
		return kafka.TopicPartition{Topic: topic.value(), Index: int32(index.intOr(0))}
	}
}

func transactionProducers(f *flags) transactionWork {
	partition := transactionPartition(f)
	broker := f.number("broker-id", "ID", "ask this replica (default: the leader)", 0, math.MaxInt32)
	return func(ctx context.Context, t *terminal, c *ops.Cluster) error {
		states, err := c.Producers(ctx, partition(), kafka.NodeID(broker.intOr(int64(ops.AtLeader))))
		if err != nil {
			return err
		}
		var rows [][]string
		for _, s := range states {
			rows = append(rows, []string{
				numberOr(s.ProducerID, "-1"), numberOr(s.ProducerEpoch, "-1"), numberOr(s.CoordinatorEpoch, "-1"),
				numberOr(s.LastSequence, "-1"), numberOr(s.LastTimestamp, "-1"), numberOr(s.CurrentTxnStartOffset, "None"),
			})
		}
		transactionTable(t, "ProducerId ProducerEpoch LatestCoordinatorEpoch LastSequence LastTimestamp CurrentTransactionStartOffset", rows)
		return nil
	}
}

func transactionFindHanging(f *flags) transactionWork {
	const defaultMinutes, minuteMillis = 15, 60_000
	topic := f.text("topic", "NAME", "search this topic").checkedBy(notBlank)
	index := f.number("partition", "N", "search only this partition of it", 0, math.MaxInt32)
	broker := f.number("broker-id", "ID", "search this broker's replicas", 0, math.MaxInt32)
	minutes := f.number("max-transaction-timeout", "MINUTES", "pass over producers that have written since (default: 15)", 0, math.MaxInt32)
	return func(ctx context.Context, t *terminal, c *ops.Cluster) error {
		if !topic.given() && !broker.given() {
			return usagef("give %v or %v", topic, broker)
		}
		if err := index.needs(topic); err != nil {
			return err
		}
		states, err := c.HangingTransactions(ctx, ops.HangingSearch{
			Topic: topic.value(), Partition: int32(index.intOr(int64(ops.AnyPartition))),
			Replica: kafka.NodeID(broker.intOr(int64(ops.AtLeader))), IdleMillis: minutes.intOr(defaultMinutes) * minuteMillis,
		})
		if err != nil {
			return err
		}
		var rows [][]string
		for _, s := range states {
			rows = append(rows, []string{
				s.Partition.Topic, numberOr(s.Partition.Index, "-1"), numberOr(s.ProducerID, "-1"), numberOr(s.ProducerEpoch, "-1"),
				numberOr(s.CoordinatorEpoch, "-1"), numberOr(s.CurrentTxnStartOffset, "-1"), numberOr(s.LastTimestamp, "-1"),
				numberOr((time.Now().UnixMilli()-s.LastTimestamp)/minuteMillis, "0"),
			})
		}
		transactionTable(t, "Topic Partition ProducerId ProducerEpoch CoordinatorEpoch StartOffset LastTimestamp Duration(min)", rows)
		return nil
	}
}

func transactionAbort(f *flags) transactionWork {
	partition := transactionPartition(f)
	start := f.number("start-offset", "N", "the offset at which the transaction starts", 0, math.MaxInt64)
	producer := f.number("producer-id", "ID", "name the transaction by its producer instead", 0, math.MaxInt64)
	epoch := f.number("producer-epoch", "N", "that producer's epoch", 0, math.MaxInt16)
	coordinator := f.number("coordinator-epoch", "N", "its coordinator's epoch", math.MinInt32, math.MaxInt32)
	return func(ctx context.Context, _ *terminal, c *ops.Cluster) error {
		_, err := exactlyOne(start, producer)
		if err := cmp.Or(err, producer.needs(epoch), producer.needs(coordinator), start.excludes(epoch, coordinator)); err != nil {
			return err
		}
		target := ops.ProducerState{Partition: partition()}
		if producer.given() {
			target.ProducerID, target.ProducerEpoch, target.CoordinatorEpoch = producer.intOr(0), int32(epoch.intOr(0)), int32(coordinator.intOr(0))
			return c.AbortInPartition(ctx, target)
		}
		states, err := c.Producers(ctx, target.Partition, ops.AtLeader)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(states, func(s ops.ProducerState) bool { return s.CurrentTxnStartOffset == start.intOr(0) })
		if i < 0 {
			return fmt.Errorf("no open transaction starts at offset %s of %v (see describe-producers)", start.value(), target.Partition)
		}
		return c.AbortInPartition(ctx, states[i])
	}
}

func transactionTerminate(f *flags) transactionWork {
	id := f.text("transactionalId", "ID", "the transactional id").also("transactional-id").required()
	return func(ctx context.Context, _ *terminal, c *ops.Cluster) error {
		return c.TerminateTransaction(ctx, id.value())
	}
}
